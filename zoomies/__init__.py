"""Stellar ages from Galactic orbits."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that importing zoomies does not import JAX or astropy.
_HOMES = {
    "read_stars": "catalog.stars",
    "InputError": "errors",
    "Flag": "flags",
    "compute_actions": "actions.compute",
    "estimate_ages": "prediction",
    "calibrate": "model.fit",
    "load_calibration": "model.files",
    "ConvergenceError": "diagnostics",
    "infer_population": "population.inference",
    "compare_populations": "population.comparison",
    "estimate_group_age": "population.groups",
    "query_stars": "catalog.query",
    "simulate": "simulation",
}
_MODULES = ["chemistry", "datasets"]
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
