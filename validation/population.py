"""Measure population ages on simulated stars, each sample from one draw of the shipped calibration."""

import itertools

import numpy as np
from scipy import stats
from stamp import write_results

import zoomies
from zoomies.summaries import GRID

DISC = zoomies.load_calibration("disc")
SHAPES = {
    "young": stats.gamma(3, scale=0.6).pdf,
    "old": stats.norm(10, 2).pdf,
    "flat": np.ones_like,
    "two peaks": lambda age: stats.norm(2, 1).pdf(age) + stats.norm(10, 1.5).pdf(age),
}
SEEDS = itertools.count()


def truth():
    return DISC.one_draw(np.random.default_rng(next(SEEDS)).integers(len(DISC.pooled["ln_scale"])))


def coverage(shape, size, samples, **options):
    """The share of 68% intervals that hold each true mean, and the mean error."""
    local, found = np.trapezoid(shape(GRID) * GRID, GRID) / np.trapezoid(shape(GRID), GRID), []
    for _ in range(samples):
        stars = zoomies.simulate(size, ages=shape, calibration=truth(), seed=next(SEEDS))
        population = zoomies.infer_population(stars, **options)
        found.append(
            [population.mean_age - stars["true_age"].value.mean(), population.local_mean_age - local]
        )
    inside, bias = (
        np.mean(np.abs(np.mean(np.array(found) < 0, axis=2) - 0.5) < 0.34, axis=0),
        np.mean(found, (0, 2)),
    )
    return {
        "samples": samples,
        "mean_age": inside[0],
        "local_mean_age": inside[1],
        "bias": bias[0],
        "local_bias": bias[1],
    }


def significant(first, second, size, samples):
    """The shares of comparisons in which `a` is younger, and older, outside the central 95% interval."""
    chances = []
    for _ in range(samples):
        calibration = truth()
        pair = [
            zoomies.simulate(size, calibration=calibration, seed=next(SEEDS), **x) for x in (first, second)
        ]
        chances.append(zoomies.compare_populations(*pair).probability_younger)
    return {
        "samples": samples,
        "younger": np.mean(np.array(chances) > 0.975),
        "older": np.mean(np.array(chances) < 0.025),
    }


if __name__ == "__main__":
    ages = stats.norm(5, 2)
    results = {
        "coverage": {
            f"{name}, {size:,} stars": coverage(shape, size, samples)
            for name, shape in SHAPES.items()
            for size, samples in [(30, 50), (10_000, 25)]
        },
        "no_velocities": coverage(ages.pdf, 300, 30, without_radial_velocity=True),
        "same_population": {
            f"{a} and {b}": significant(
                {"ages": ages, "footprint": a}, {"ages": ages, "footprint": b}, 1000, 15
            )
            for a, b in itertools.combinations(["sphere", "kepler", "pole"], 2)
        },
        "one_gyr_apart": significant({"ages": ages}, {"ages": stats.norm(6, 2)}, 2000, 15),
    }
    write_results("population", results)
