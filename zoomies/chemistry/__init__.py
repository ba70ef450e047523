"""Ages of red giants from their abundances."""

from importlib import import_module
from typing import Any

# Names load on first use. CatBoost loads with a model, and JAX only to train one.
_HOMES = {
    "estimate_ages": "prediction",
    "train": "training",
    "load_model": "files",
    "ChemFlag": "selection",
    "compute_features": "features",
    "rank_clocks": "samples",
    "compare_samples": "samples",
    "simulate_giants": "simulation",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
