"""Priors, age limits and other clocks, against sums on a fine grid. The stars are simulated."""

from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from scipy import stats

from zoomies import Flag, InputError, estimate_ages, simulate
from zoomies.catalog.cells import floats
from zoomies.catalog.columns import KINEMATICS

pytestmark = pytest.mark.filterwarnings("ignore:The clocks disagree")

STARS = Table.read(Path(__file__).parent / "data" / "agama_actions.csv")[KINEMATICS][::200]
FINE = np.linspace(0, 14, 28_001)
CENTRES = np.linspace(0.3, 13, len(STARS))


def date(stars=STARS, **options):
    return estimate_ages(stars, calibration="sagear2024-rgb", **options)


@pytest.fixture(scope="module")
def ages():
    return date()


@pytest.fixture(scope="module")
def likelihood(ages):
    """Under the flat prior, each star's posterior is its likelihood."""
    return np.array([np.interp(FINE, ages.grid, density) for density in ages.pdf()])


def assert_percentiles(table, column, densities):
    below = np.cumsum(densities, axis=1) - densities / 2
    expected = [np.interp([0.16, 0.5, 0.84], row / row[-1], FINE) for row in below]
    found = [floats(table[column + end]) for end in ("_p16", "", "_p84")]
    np.testing.assert_allclose(np.transpose(found), expected, atol=0.02)


@pytest.mark.parametrize(
    "prior", [stats.norm(4, 2), stats.uniform(2, 5), stats.expon(scale=0.5), lambda age: age**2]
)
def test_prior_multiplies_the_likelihood(prior, likelihood):
    assert_percentiles(date(prior=prior).table, "dyn_age", likelihood * getattr(prior, "pdf", prior)(FINE))


def test_prior_narrower_than_the_first_node():
    ages = floats(date(prior=stats.uniform(0.015, 0.03)).table["dyn_age"])
    np.testing.assert_allclose(ages, 0.03, atol=0.005)


@pytest.mark.parametrize("limit", [0.3, 2.5, 9.01, 20, 2500 * u.Myr])
def test_one_limit_for_all(limit, likelihood):
    allowed = u.Quantity(limit, u.Gyr).value >= FINE
    assert_percentiles(date(max_age=limit).table, "dyn_age", likelihood * allowed)


def test_limit_for_each_star_with_a_prior(likelihood):
    stars, prior = Table(STARS), stats.norm(6, 3)
    stars["lifetime"] = np.where(np.arange(len(stars)) == 4, np.nan, CENTRES)  # an empty cell sets no limit
    found = date(stars, prior=prior, max_age="lifetime")
    allowed = ~(np.array(stars["lifetime"])[:, None] < FINE)
    assert_percentiles(found.table, "dyn_age", likelihood * prior.pdf(FINE) * allowed)
    assert not (found.sample(200, seed=0) > np.array(stars["lifetime"])[:, None] + 0.02).any()


def test_limit_below_the_prior_masks_that_star_alone():
    stars = Table(STARS[:2])
    stars["lifetime"] = [1.0, 8.0]
    table = date(stars, prior=stats.uniform(5, 5), max_age="lifetime").table
    assert table["dyn_age"].mask.tolist() == [True, False]
    assert table["dyn_flag"][0] & Flag.NO_ALLOWED_AGE and not table["dyn_ok"][0]


@pytest.mark.parametrize("error", [0.05, 1.5])
def test_value_with_an_error(error, ages, likelihood):
    other = stats.norm.pdf(FINE, CENTRES[:, None], error)
    assert_percentiles(ages.combine(CENTRES, error).table, "age", likelihood * other)


def test_unequal_errors_in_myr(ages, likelihood):
    other = np.exp(-(((FINE - 3) / np.where(FINE < 3, 0.4, 2)) ** 2) / 2)
    assert_percentiles(ages.combine(3000 * u.Myr, (400, 2000)).table, "age", likelihood * other)


def test_density_on_its_own_grid(ages, likelihood):
    grid = np.linspace(0, 2600, 500)  # Myr, as gyro-interp's
    densities = stats.lognorm.pdf(grid, 0.3, scale=np.linspace(150, 2400, len(STARS))[:, None])
    other = np.array([np.interp(1000 * FINE, grid, density, right=0) for density in densities])
    assert_percentiles(ages.combine(densities, grid=grid * u.Myr).table, "age", likelihood * other)


def test_prior_and_limit_count_once_among_three_clocks(likelihood):
    prior = stats.expon(scale=4)
    found = date(prior=prior, max_age=7).combine(5, 2).combine(6, 3)
    others = stats.norm.pdf(FINE, 5, 2) * stats.norm.pdf(FINE, 6, 3)
    assert_percentiles(found.table, "age", likelihood * prior.pdf(FINE) * (FINE <= 7) * others)


def test_star_that_one_clock_misses_has_the_others_age(likelihood):
    stars = Table(STARS[:3])
    stars["parallax"][[0, 2]] = -1
    table = date(stars).combine([5, np.nan, np.nan], 1).table
    assert_percentiles(table[:2], "age", np.array([stats.norm.pdf(FINE, 5, 1), likelihood[1]]))
    assert table["age"].mask.tolist() == [False, False, True] and not table["age_conflict"].any()


def test_disagreement_is_reported():
    ages = estimate_ages(STARS)
    support = 14 * ages.pdf()[:, 25]  # for 0.5 Gyr, over that for any age
    assert (support < 0.045).any() and (support > 0.055).any()
    with pytest.warns(UserWarning, match="clocks disagree"):
        conflict = ages.combine(0.5, 0.02).table["age_conflict"]
    assert conflict[support < 0.045].all() and not conflict[support > 0.055].any()


def test_young_stars_whose_clocks_agree_are_no_conflict():
    stars = simulate(1000, ages=0.1, footprint="sphere")
    assert estimate_ages(stars).combine(0.1, 0.02).table["age_conflict"].mean() < 0.03


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((5,), {}, "Give other posteriors"),
        ((5, 0), {}, "above zero"),
        ((650, 50), {}, "not in Gyr"),
        (([1, 2], 1), {}, "is for 2 stars"),
        (([1, 1],), {"grid": [2, 1]}, "grid must rise"),
        (([1, -1],), {"grid": [1, 2]}, "negative"),
    ],
)
def test_unusable_clocks_are_refused(arguments, options, message, ages):
    with pytest.raises(InputError, match=message):
        ages.combine(*arguments, **options)


def test_an_orbit_does_not_count_twice(ages):
    with pytest.raises(InputError, match="count twice"):
        ages.combine(ages)
