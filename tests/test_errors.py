"""Measurement errors and missing radial velocities, against brute force. The stars are simulated."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import zoomies
from zoomies import Flag, InputError, compute_actions, estimate_ages
from zoomies.catalog.cells import floats
from zoomies.catalog.columns import KINEMATICS
from zoomies.summaries import GRID

COUNT, DRAWS = 60, 3000
STARS = {name: floats(column) for name, column in zoomies.simulate(COUNT, errors=False)[KINEMATICS].items()}
CORRELATIONS = {"parallax_pmra_corr": 0.5, "parallax_pmdec_corr": -0.3, "pmra_pmdec_corr": 0.2}


def with_errors(parallax, motion, velocity):
    """The table, and `DRAWS` noisy copies of it. The parallax's error is a fraction."""
    errors = np.array(np.broadcast_arrays(parallax * STARS["parallax"], motion, motion, velocity))
    matrix = np.eye(4)
    matrix[[0, 0, 1], [1, 2, 2]] = matrix[[1, 2, 2], [0, 0, 1]] = list(CORRELATIONS.values())
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(4), matrix, (DRAWS, COUNT))
    copies = {name: np.tile(column, DRAWS) for name, column in STARS.items()}
    for index, name in enumerate(KINEMATICS[2:]):
        copies[name] += (noise[..., index] * errors[index]).ravel()
    columns = {f"{name}_error": error for name, error in zip(KINEMATICS[2:], errors, strict=True)}
    return STARS | columns | CORRELATIONS, copies


def medians(copies):
    """Each star's median age, with its likelihood summed over its copies."""
    disc, ages = zoomies.load_calibration("disc"), GRID[::5]
    orbits = compute_actions(copies, frame=disc.frame)
    actions = (floats(orbits[name]).astype(float) for name in ("Jr", "Jz", "Lz"))
    each = np.exp(disc.module.log_likelihood(np, disc.coefficients(ages), *actions))
    below = cumulative_trapezoid(np.nansum(each.reshape(len(ages), -1, COUNT), axis=1).T, ages, initial=0)
    return np.array([np.interp(0.5, row / row[-1], ages) for row in below])


def test_errors_of_actions():
    stars, copies = with_errors(0.02, 0.05, 2.0)
    found, scattered = compute_actions(stars), compute_actions(copies)
    for name in ("Jr", "Jz", "Lz"):
        ratios = floats(found[f"{name}_error"]) / floats(scattered[name]).reshape(DRAWS, COUNT).std(axis=0)
        assert abs(np.median(ratios) - 1) < 0.02 and np.percentile(np.abs(ratios - 1), 90) < 0.1


@pytest.mark.parametrize("errors", [(0.02, 0.05, 2.0), (0.1, 0.3, 8.0), (0.35, 0.5, 15.0)])
def test_errors_enter_the_age(errors):
    stars, copies = with_errors(*errors)
    misses = np.abs(floats(estimate_ages(stars).table["dyn_age"]) - medians(copies))
    assert np.median(misses) < 0.08 and np.percentile(misses, 90) < 0.25


def test_a_parallax_that_is_mostly_noise_gives_an_age_and_one_below_zero_does_not():
    table = estimate_ages(STARS | {"parallax_error": 2 * STARS["parallax"]}).table
    assert np.isfinite(floats(table["dyn_age"])).all() and not table["dyn_ok"].any()
    assert estimate_ages(STARS | {"parallax": -0.1, "parallax_error": 1}).table["dyn_age"].mask.all()


def test_the_radial_velocity_is_integrated_out():
    velocities = np.arange(-600, 600, 1.5)
    copies = {name: np.tile(column, len(velocities)) for name, column in STARS.items()}
    expected = medians(copies | {"radial_velocity": np.repeat(velocities, COUNT)})
    table = estimate_ages(STARS | {"radial_velocity": np.nan}).table
    assert np.abs(floats(table["dyn_age"]) - expected).max() < 0.15
    assert (table["dyn_flag"] & Flag.NO_RADIAL_VELOCITY).all() and table["dyn_ok"].all()
    assert table["Jz"].mask.all() and table["Jr"].mask.all() and table["Lz"].mask.all()


def test_a_table_with_no_such_column():
    five = {name: STARS[name] for name in KINEMATICS[:5]}
    with pytest.raises(InputError, match="radial_velocity.*without_radial_velocity=True"):
        estimate_ages(five)
    found, empty = estimate_ages(five, without_radial_velocity=True), five | {"radial_velocity": np.nan}
    assert (found.table["dyn_age"] == estimate_ages(empty).table["dyn_age"]).all()


def test_intervals_keep_their_coverage_without_velocities():
    stars = zoomies.simulate(5000, seed=3)
    table = estimate_ages(stars, without_radial_velocity=True).table
    inside = (table["dyn_age_p16"] < stars["true_age"]) & (stars["true_age"] < table["dyn_age_p84"])
    assert abs(inside.unmasked.mean() - 0.68) < 0.02
