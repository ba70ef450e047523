"""Measure the spline model's fit: on simulated truth, beside PyPI's zoomies, and by cross-validation."""

import numpy as np
from astropy import units as u
from fields import LABELS, labelled, scored
from peer import peer_fit
from scipy import stats
from stamp import write_results

import zoomies
from zoomies.diagnostics import scalars
from zoomies.model.spline import curve_design

TRUTH = zoomies.load_calibration("sagear2024-rgb")
AGES = np.array([1.0, 4, 7, 10, 13])


def curves(calibration, ages=AGES):
    return calibration.pooled["curve"] @ curve_design(ages).T


def simulated(size, seed, error=0.0):
    stars = zoomies.simulate(size, ages=stats.gamma(3, scale=2), calibration=TRUTH, seed=seed)
    stars["age"] = stars["true_age"] * np.exp(error * np.random.default_rng([seed, 1]).normal(size=size))
    stars["error"] = error * stars["age"]
    return stars


def recovery(samples=100):
    """How often 68% intervals hold the true curve at `AGES`, and the true variance."""
    inside = []
    for seed in range(samples):
        fit = zoomies.calibrate(simulated(5000, seed), age="age", model="spline", seed=seed)
        draws, truth = (np.column_stack([curves(x), x.pooled["ln_variance"]]) for x in (fit, TRUTH))
        inside.append(np.abs(np.mean(draws < truth, axis=0) - 0.5) < 0.34)
    *curve, variance = np.mean(inside, axis=0)
    return {"samples": samples, "ages": AGES, "curve": curve, "variance": variance}


def label_errors(samples=5):
    """The curve's rise from 1 to 10 Gyr, when labels are 30% in error."""
    rises = {"with_errors": [], "as_exact": []}
    for seed in range(samples):
        stars = simulated(20_000, seed, 0.3)
        for name, error in {"with_errors": "error", "as_exact": None}.items():
            fit = zoomies.calibrate(stars, age="age", age_error=error, model="spline")
            rises[name].append(curves(fit)[:, 3] - curves(fit)[:, 0])
    found = {name: {"mean": np.mean(x), "error": np.std(x, axis=1).mean()} for name, x in rises.items()}
    return {"samples": samples, "truth": curves(TRUTH)[0, 3] - curves(TRUTH)[0, 0], **found}


def beside_the_peer():
    """Both posteriors for the Kepler giants, with labels taken as exact."""
    stars = scored("kepler")[1]
    theirs = peer_fit(stars["Jz"], stars["age"])[0]
    ours = zoomies.calibrate(
        {"Jz": stars["Jz"] * u.kpc * u.km / u.s, "age": stars["age"]}, age="age", model="spline"
    )
    found = {}
    for name in scalars({name: ours.draws[name] for name in ("curve", "ln_variance")}):
        a, b = (scalars(fit.draws)[name] for fit in (ours, theirs))
        sizes = [fit.diagnostics.parameters[name][1] for fit in (ours, theirs)]
        found[name] = {
            "ours": [a.mean(), a.std()],
            "theirs": [b.mean(), b.std()],
            "monte_carlo_error": np.sqrt(a.var() / sizes[0] + b.var() / sizes[1]),
        }
    return found


def cross_validation(**options):
    scores = zoomies.calibrate(labelled()[labelled()["survey"] == "kepler"], **options).cross_validate()
    return {
        "ln_Jz_residual": scores.ln_Jz_residual.std(),
        "age_residual": scores.age_residual.std(),
        "information": scores.information,
        **{f"coverage_{level}": share for level, share in scores.coverage.items()},
    }


if __name__ == "__main__":
    kepler = {
        "spline, exact labels": cross_validation(age="age", model="spline"),
        "spline": cross_validation(**LABELS, model="spline"),
        "disc": cross_validation(**LABELS),
    }
    results = {"recovery": recovery(), "label_errors": label_errors(), "peer": beside_the_peer()}
    write_results("spline", results | {"kepler": kepler})
