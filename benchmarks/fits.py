"""Calibrations and populations, beside PyPI's zoomies. Each of ours runs in a new process, so it compiles.

python benchmarks/fits.py
"""

import os
import sys
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from _timing import report, seconds
from scipy import stats

import zoomies

AGES = stats.gamma(3, scale=2)


def dated(size, calibration):
    """Simulated stars with labels 25% in error."""
    stars = zoomies.simulate(size, ages=AGES, calibration=calibration)
    stars["label"] = stars["true_age"] * np.exp(0.25 * np.random.default_rng(1).normal(size=size))
    stars["error"] = 0.25 * stars["label"]
    return stars


def twice(name, stars, options, repeat):
    """The first call's time and smallest effective sample size, and a second call's time."""
    function, found = getattr(zoomies, name), []
    times = [seconds(lambda: found.append(function(stars, **options))) for _ in range(1 + repeat)]
    return times, found[0].diagnostics.ess_bulk


def ours(label, name, stars, repeat=False, **options):
    with get_context("spawn").Pool(1) as fresh:
        times, ess = fresh.apply(twice, [name, stars, options, repeat])
    return dict(zip([f"{label} (ESS {ess:.0f})", f"{label}, again"], times, strict=False))


def theirs(Jz, ages):
    sys.path.append(str(Path(__file__).parent.parent / "validation"))
    from peer import peer_fit

    fit, fitting, dating = peer_fit(Jz.value, ages.value, 2500)
    label = f"PyPI's zoomies, {len(Jz):,} stars (ESS {fit.diagnostics.ess_bulk:.0f})"
    return {label: fitting}, {"PyPI's zoomies, dating 2,500 stars": dating}


def compare(title, peer, *jobs):
    """Each job is its times and the target for its first."""
    times = peer | {name: took for each, _ in jobs for name, took in each.items()}
    report(title, times, {next(iter(each)): target for each, target in jobs})


def main():
    if not Path(os.environ.get("ZOOMIES_PEER", "")).is_file():
        return print("ZOOMIES_PEER names no Python that has PyPI's zoomies, so this benchmark is skipped.")
    stars, errors = dated(20_917, "sagear2024-rgb"), {"age": "label", "age_error": "error"}
    fitting, dating = theirs(stars["Jz"], stars["true_age"])
    exact = ours("Exact labels", "calibrate", stars, True, age="true_age", model="spline")
    uncertain = ours("With label errors", "calibrate", stars, **errors, model="spline")
    compare("The spline model, simulated stars", fitting, (exact, 20), (uncertain, 4))
    many = ours(
        "1,000,000 stars", "calibrate", dated(10**6, "sagear2024-rgb"), age="true_age", model="spline"
    )
    compare("Exact labels, against 20,917 stars", dict([next(iter(exact.items()))]), (many, 0.5))

    stars = dated(10_000, "disc")
    fitting = theirs(zoomies.compute_actions(stars)["Jz"], stars["true_age"])[0]
    compare("The disc model", fitting, (ours("With label errors", "calibrate", stars, **errors), 1))

    stars = zoomies.simulate(100_000, ages=AGES)
    compare("A population", dating, (ours("100,000 stars with errors", "infer_population", stars, True), 1))


if __name__ == "__main__":
    main()
