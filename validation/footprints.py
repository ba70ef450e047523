"""One simulated population, seen through three footprints and under a flux limit."""

import numpy as np
from scipy import stats
from stamp import write_results

import zoomies
from zoomies.model.basis import LN_RADIAL, LN_VERTICAL
from zoomies.model.disc import weights_of
from zoomies.smoothing import AGE_NODES

PARENT = stats.truncnorm(-5 / 3.5, 9 / 3.5, 5, 3.5)
FOOTPRINTS = ("sphere", "kepler", "pole")
NODES = [5, 9, 12]  # of `AGE_NODES`


def heating(calibration):
    """For 100 draws: the mean ln scale of Jr and of Jz at three ages, at the Sun's guiding radius."""
    found = []
    for index in np.linspace(0, len(calibration.pooled["ln_scale"]) - 1, 100).astype(int):
        draw = {name: values[index] for name, values in calibration.pooled.items()}
        radial, vertical = (x[1, NODES] for x in weights_of(np, draw, calibration.constants)[:2])
        found.append([*radial @ LN_RADIAL, *vertical @ LN_VERTICAL / vertical.sum(axis=1)])
    return np.array(found)


def means(stars, **options):
    population = zoomies.infer_population(stars, **options)
    return {
        "true_mean_age": stars["true_age"].value.mean(),
        **{
            name: [getattr(population, name).mean(), getattr(population, name).std()]
            for name in ("mean_age", "local_mean_age")
        },
    }


def through(footprint, seed):
    """A calibration from 4,000 stars with 20% label errors, which then dates 4,000 from each footprint."""
    stars = zoomies.simulate(4000, ages=PARENT, footprint=footprint, seed=seed)
    stars["age"] = stars["true_age"] * np.exp(0.2 * np.random.default_rng([seed, 1]).normal(size=len(stars)))
    stars["error"] = 0.2 * stars["age"]
    fit = zoomies.calibrate(stars, age="age", age_error="error")
    others = {
        name: zoomies.simulate(4000, ages=PARENT, footprint=name, seed=10 * seed + k)
        for k, name in enumerate(FOOTPRINTS)
    }
    return {
        "heating": heating(fit).mean(axis=0),
        "heating_error": heating(fit).std(axis=0),
        "dates": {name: means(unseen, calibration=fit) for name, unseen in others.items()},
    }


def flux_limited(fading, seed=0):
    """The brightest quarter of 40,000 stars that fade by `fading` magnitudes as their age grows tenfold."""
    stars = zoomies.simulate(40_000, ages=PARENT, seed=seed)
    scatter = 0.7 * np.random.default_rng([seed, 1]).normal(size=len(stars))
    magnitude = (
        fading * np.log10(stars["true_age"].value) + scatter - 5 * np.log10(np.abs(stars["parallax"].value))
    )
    return means(stars[magnitude < np.quantile(magnitude, 0.25)])


if __name__ == "__main__":
    results = {
        "ages": AGE_NODES[NODES],
        "true_local_mean_age": PARENT.mean(),
        "true_heating": heating(zoomies.load_calibration("disc")).mean(axis=0),
        "footprints": {name: through(name, seed) for seed, name in enumerate(FOOTPRINTS, 1)},
        "flux_limit": {fading: flux_limited(fading) for fading in (0, 1, 2)},
    }
    write_results("footprints", results)
