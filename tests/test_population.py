"""Populations, comparisons and groups. The stars are simulated."""

import warnings

import astropy.units as u
import numpy as np
import pytest
from astropy.table import vstack
from scipy import stats

from zoomies import (
    InputError,
    compare_populations,
    estimate_ages,
    estimate_group_age,
    infer_population,
    simulate,
)
from zoomies.catalog.cells import floats

YOUNG, MIDDLE, OLD = stats.gamma(4, scale=0.5), stats.norm(6, 2), stats.norm(10, 1.5)


def near(draws, truth):
    return abs(draws.mean() - truth) < 3 * draws.std()


@pytest.mark.parametrize("footprint", ["sphere", "kepler", "pole"])
@pytest.mark.parametrize("parent", [YOUNG, OLD])
def test_both_means_in_any_footprint(parent, footprint):
    stars = simulate(3000, ages=parent, footprint=footprint)
    population = infer_population(stars)
    assert near(population.mean_age, stars["true_age"].value.mean()) and population.mean_age.std() < 0.4
    assert near(population.local_mean_age, parent.mean())
    assert population.diagnostics.converged and 0 < population.systematic < 2


def test_a_large_sample():
    stars = simulate(40_000, ages=MIDDLE, errors=False)
    assert near(infer_population(stars).local_mean_age, 6)


def test_stars_without_velocities_count():
    stars = simulate(1500, ages=YOUNG)
    stars["radial_velocity"][100:] = np.nan
    population = infer_population(stars)
    assert len(population) == 1500 and near(population.local_mean_age, YOUNG.mean())


def test_a_population_as_a_prior_dates_its_stars_better():
    stars = simulate(1000, ages=YOUNG)
    population = infer_population(stars)
    own, flat = estimate_ages(stars, prior=population).table, estimate_ages(stars).table
    np.testing.assert_allclose(floats(own["dyn_age"]), floats(population.ages.table["dyn_age"]), atol=0.02)
    errors = [np.nanmedian(np.abs(floats(x["dyn_age"]) - stars["true_age"].value)) for x in (own, flat)]
    assert errors[0] < errors[1] / 3


def test_a_star_with_three_planets_counts_once():
    stars = simulate(200)
    stars["source_id"] = 2**62 + np.arange(200)
    once, thrice = infer_population(stars), infer_population(vstack([stars] * 3))
    assert thrice.left_out == {"repeated": 400} and np.array_equal(once.mean_age, thrice.mean_age)


def test_trend():
    stars = vstack([simulate(800, ages=YOUNG), simulate(800, ages=OLD, seed=1)])
    stars["teff"] = np.repeat([6500, 4000], 800) * u.K
    stars["teff"][0] = np.nan
    trend = infer_population(stars, by="teff", bins=[3000, 5000, 7000])
    assert near(trend.local_mean_age[0], OLD.mean()) and near(trend.local_mean_age[1], YOUNG.mean())
    assert trend.left_out == {"missing teff": 1} and trend.plot().get_xlabel() == "teff"


def test_a_footprint_moves_the_stars_mean_and_not_the_comparison():
    found = compare_populations(
        *(simulate(2000, ages=MIDDLE, footprint=x, seed=len(x)) for x in ("sphere", "pole"))
    )
    assert found.mean_age.mean() < -0.5 and near(found.local_mean_age, 0)


def test_one_gyr_is_found():
    found = compare_populations(simulate(2000, ages=stats.norm(5, 2)), simulate(2000, ages=MIDDLE, seed=1))
    assert found.probability_younger > 0.975 and near(found.local_mean_age, -1)


def test_matching_removes_a_difference_that_colour_explains():
    field, hosts = simulate(6000), simulate(6000, seed=1)
    for stars in (field, hosts):
        stars["bp_rp"] = stars["true_age"].value / 10 + np.random.default_rng(2).normal(0, 0.1, 6000)
    hosts = hosts[hosts["bp_rp"] < 0.6]
    assert compare_populations(hosts, field).mean_age.mean() < -3
    assert near(compare_populations(hosts, field, match=["bp_rp"]).mean_age, 0)
    with pytest.raises(InputError, match="do not overlap in bp_rp"):
        compare_populations(hosts, field[field["bp_rp"] > 1], match=["bp_rp"])


def test_a_group_is_one_measurement():
    star, rng = simulate(1, errors=False), np.random.default_rng(0)
    members = star[[0] * 30]
    members["radial_velocity"] += rng.normal(0, 0.5, 30) * u.km / u.s
    members["radial_velocity"][0] += 200 * u.km / u.s
    alone, group, doubled = (
        estimate_ages(star),
        estimate_group_age(members),
        estimate_group_age(vstack([members] * 2)),
    )
    np.testing.assert_allclose(group.pdf(0), alone.pdf(0), atol=0.01)
    assert np.array_equal(group.pdf(0), doubled.pdf(0))


@pytest.mark.parametrize("function", [infer_population, estimate_group_age])
def test_samples_with_nothing_to_use(function):
    stars = simulate(5)
    with pytest.raises(InputError, match="empty"):
        function(stars[:0])
    stars["pmra"][:] = np.nan
    with pytest.raises(InputError, match="5 missing kinematics"):
        function(stars)


def test_a_prior_of_zero_is_refused():
    with pytest.raises(InputError, match="zero everywhere"):
        estimate_group_age(simulate(3), prior=lambda age: 0 * age)


def test_a_difference_in_metallicity_is_pointed_out():
    hosts, field = simulate(100), simulate(300, seed=1)
    hosts["[Fe/H]"], field["[Fe/H]"] = np.linspace(0, 0.3, 100), np.linspace(-0.4, 0.35, 300)
    with pytest.warns(UserWarning, match=r"differ in \[Fe/H\] by \+0.1"):
        compare_populations(hosts, field)
    with warnings.catch_warnings(action="error"):
        compare_populations(hosts, field, match=["[Fe/H]"])
