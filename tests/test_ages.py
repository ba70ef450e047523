"""Ages of single stars, against the paper's formulae on a fine grid. The stars are simulated or credited."""

from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import zoomies
from zoomies import Flag, InputError, estimate_ages
from zoomies.actions.frame import to_sky
from zoomies.catalog.cells import floats
from zoomies.catalog.columns import KINEMATICS
from zoomies.demo import known_stars

STARS = Table.read(Path(__file__).parent / "data" / "agama_actions.csv")[KINEMATICS][::10]
FINE = np.linspace(0, 14, 2000)
ACTION = u.kpc * u.km / u.s
PUBLISHED = {  # the value at -1 Gyr, the slopes at 3, 7, 11 and 15 Gyr, and the variance
    "sagear2024-rgb": (1.340, [0.172, 0.119, 0.084, 0.016], 1.325),
    "sagear2024-msto": (-0.648, [0.295, 0.161, 0.102, 0.014], 1.244),
}


def brute_force(density):
    density = density / np.trapezoid(density, FINE)
    low, median, high = np.interp([0.16, 0.5, 0.84], cumulative_trapezoid(density, FINE, initial=0), FINE)
    order = np.argsort(-density)
    densest = FINE[order[np.cumsum(density[order]) <= 0.68 * density.sum()]]
    return {
        "dyn_age": median,
        "dyn_age_p16": low,
        "dyn_age_p84": high,
        "dyn_age_mean": np.trapezoid(FINE * density, FINE),
        "dyn_age_mode": FINE[density.argmax()],
        "dyn_age_hdi_low": densest.min(),
        "dyn_age_hdi_high": densest.max(),
        "dyn_info": np.trapezoid(density * np.log(14 * density + 1e-300), FINE),
    }


def assert_summaries(table, densities, limit=0.02):
    expected = Table([brute_force(density) for density in densities])
    for name in expected.colnames:
        np.testing.assert_allclose(floats(table[name]), expected[name], atol=limit, err_msg=name)


@pytest.mark.parametrize("backend", ["jax", "numpy"])
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_papers_posterior(name, backend):
    start, slopes, variance = PUBLISHED[name]
    slope = np.interp(FINE, [3, 7, 11, 15], slopes)
    curve, ln_Jz = start + slopes[0] + cumulative_trapezoid(slope, FINE, initial=0), np.linspace(-6, 8, 1401)
    found = estimate_ages({"Jz": np.exp(ln_Jz) * ACTION}, calibration=name, backend=backend).table
    assert_summaries(found, stats.norm.pdf(ln_Jz[:, None], curve, np.sqrt(variance)))


@pytest.mark.parametrize("backend", ["jax", "numpy"])
def test_the_disc_models_summaries(backend):
    table, disc = estimate_ages(STARS, backend=backend).table, zoomies.load_calibration("disc")
    actions = (floats(table[name]).astype(float) for name in ("Jr", "Jz", "Lz"))
    assert_summaries(table, np.exp(disc.module.log_likelihood(np, disc.coefficients(FINE), *actions).T), 0.03)


def test_samples_follow_the_density():
    ages = estimate_ages(STARS[:3])
    for draws, density in zip(ages.sample(20_000, seed=0), ages.pdf(), strict=True):
        below = cumulative_trapezoid(density, ages.grid, initial=0)
        assert stats.kstest(np.interp(draws, ages.grid, below), "uniform").pvalue > 0.001
    assert np.array_equal(ages.sample(5, seed=1), ages.sample(5, seed=1))


def test_ready_actions_need_a_unit_and_the_spline_model():
    paper = {"calibration": "sagear2024-rgb"}
    ours, galas = (
        estimate_ages({"Jz": Jz}, **paper).table for Jz in (9.778 * ACTION, 0.01 * u.kpc**2 / u.Myr)
    )
    assert u.isclose(ours["dyn_age"][0], galas["dyn_age"][0], atol=0.001 * u.Gyr)
    with pytest.raises(InputError, match="unit"):
        estimate_ages({"Jz": 10.0}, **paper)
    with pytest.raises(InputError, match="spline model.*sagear2024-rgb"):
        estimate_ages({"Jz": 10 * ACTION})
    both = Table(STARS[:5])
    both["Jz"] = 1000 * ACTION
    assert (
        estimate_ages(both, **paper).table["dyn_age"] == estimate_ages(STARS[:5], **paper).table["dyn_age"]
    ).all()


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.lists(st.floats(0, 1e5), min_size=2, max_size=8))
def test_a_larger_action_is_never_younger(values):
    table = estimate_ages({"Jz": np.sort(values) * ACTION}, calibration="sagear2024-rgb").table
    low, median, high = (floats(table[f"dyn_age{end}"]) for end in ("_p16", "", "_p84"))
    assert (np.diff(median) > -1e-4).all() and (
        (low >= 0) & (low < median) & (median < high) & (high <= 14)
    ).all()


def test_doubts_keep_values_and_only_poor_data_clears_ok():
    stars = Table(STARS[[0] * 6])
    stars["parallax_error"], stars["ruwe"] = [0, 0.3, 0, 0, 0, 0] * stars["parallax"], [1, 1, 2, 1, 1, 1]
    stars["parallax"][3], stars["pmra"][4], stars["radial_velocity"][5] = -1, np.nan, 3000
    table = estimate_ages(stars).table
    named = [0, Flag.POOR_PARALLAX, Flag.HIGH_RUWE, Flag.BAD_PARALLAX, Flag.MISSING_VALUE, Flag.UNBOUND]
    assert all(flag & bit == bit for flag, bit in zip(table["dyn_flag"], named, strict=True))
    assert table["dyn_age"].mask.tolist() == [False] * 3 + [True] * 3
    assert table["dyn_ok"].tolist() == [True] + [False] * 5
    far = estimate_ages({"Jz": [0, 1e4] * ACTION}, calibration="sagear2024-rgb").table
    assert (far["dyn_flag"] == Flag.ORBIT_OUT_OF_RANGE).all() and far["dyn_ok"].all()


def test_a_star_far_from_the_calibrations_volume_is_flagged_and_dated():
    frame = zoomies.load_calibration("disc").frame
    table = estimate_ages(to_sky(np.array([[-40.0], [0], [25]]), np.array([[0.0], [150], [0]]), frame)).table
    assert table["dyn_flag"][0] & Flag.POSITION_OUT_OF_RANGE and table["dyn_ok"][0]


def test_halo_and_retrograde_stars_are_old():
    velocity = np.random.default_rng(0).normal([[0], [-60], [0]], [[150], [50], [90]], (3, 300))
    position = np.tile([[-8.0], [0.2], [0.3]], 300)
    table = estimate_ages(to_sky(position, velocity, zoomies.load_calibration("disc").frame)).table
    assert np.nanmin(floats(table["dyn_age"])) > 11


def test_known_stars():
    ages = dict(
        zip(known_stars()["name"], floats(estimate_ages(known_stars()).table["dyn_age"]), strict=True)
    )
    assert ages["Kapteyn's star"] > 11 and ages["Barnard's star"] > 8 and ages["AU Mic"] < 4
    [sun] = estimate_ages(dict.fromkeys(KINEMATICS, 0.0) | {"parallax": 1e6}).table
    assert sun["dyn_age_p16"] < 4.57 * u.Gyr < sun["dyn_age_p84"]


def test_true_ages_rank_uniformly_under_the_default_prior():
    stars = zoomies.simulate(6000, seed=5)
    ages = estimate_ages(stars)
    below = cumulative_trapezoid(ages.pdf(), ages.grid, initial=0)
    ranks = [np.interp(age, ages.grid, row) for age, row in zip(stars["true_age"].value, below, strict=True)]
    assert stats.kstest(ranks, "uniform", nan_policy="omit").pvalue > 0.01


def test_hot_stars_and_binaries_are_flagged():
    stars = known_stars()[[4] * 4]
    stars["teff"], stars["bp_rp"] = [3200, 9000, np.nan, 3200], [2.8, np.nan, 0.05, 2.8]
    stars["rv_chisq_pvalue"], stars["rv_renormalised_gof"], stars["rv_nb_transits"] = [0.5] * 3 + [0], 6, 20
    hot, variable = Flag.TOO_HOT_FOR_AGE, Flag.VARIABLE_VELOCITY
    assert estimate_ages(stars).table["dyn_flag"].tolist() == [0, hot, hot, variable]


def test_an_age_does_not_depend_on_the_other_rows():
    stars = zoomies.simulate(20_000, seed=6)
    stars["radial_velocity"][::7] = np.nan
    rows = np.random.default_rng(0).choice(len(stars), 300)
    alone, together = estimate_ages(stars[rows]).table, estimate_ages(stars).table[rows]
    for name in alone.colnames:
        np.testing.assert_array_equal(floats(alone[name]), floats(together[name]), name)


@pytest.mark.parametrize("calibration", ["disc", "sagear2024-rgb"])
def test_no_rows_give_no_rows(calibration):
    ages = estimate_ages(STARS[:0], calibration=calibration)
    assert len(ages.table) == 0 and ages.pdf().shape == (0, len(ages.grid)) and "0 of 0" in repr(ages)
