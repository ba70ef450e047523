"""Fitting, diagnostics and calibration files. The stars are simulated."""

import shutil
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
import xarray
from astropy.table import Table
from netCDF4 import Dataset
from scipy import stats

import zoomies
from zoomies import ConvergenceError, InputError, calibrate, estimate_ages, load_calibration
from zoomies.catalog.cells import floats
from zoomies.model.disc import PRIORS, space_density, weights_of
from zoomies.model.spline import curve_design
from zoomies.model.volume import BasisDensity, basis_density, densities, place_counts

DATA = Path(__file__).parent / "data"
PAPER = load_calibration("sagear2024-rgb")
TRIAL = {"Jz": [0.3, 5, 80] * u.kpc * u.km / u.s}


def dated(size, seed=0, error=0.0, **options):
    stars = zoomies.simulate(
        size, seed=seed, **{"ages": stats.gamma(3, scale=2), "calibration": PAPER} | options
    )
    stars["age"] = stars["true_age"].value * np.exp(
        error * np.random.default_rng([seed, 1]).normal(size=size)
    )
    stars["error"] = error * stars["age"]
    return stars


def spline(stars, **options):
    return calibrate(stars, **{"age": "age", "model": "spline"} | options)


def curves(calibration, *ages):
    return calibration.pooled["curve"] @ curve_design(np.array(ages, float)).T


@pytest.fixture(scope="module")
def fit():
    return spline(dated(3000))


@pytest.mark.parametrize("seed", range(4))
def test_truth_is_recovered(seed):
    fit = spline(dated(5000, seed))
    found, truth = (np.column_stack([curves(x, 1, 5, 10), x.pooled["ln_variance"]]) for x in (fit, PAPER))
    assert fit.diagnostics.converged and (np.abs(found.mean(axis=0) - truth) < 3.5 * found.std(axis=0)).all()


def test_label_errors_do_not_flatten_the_slope():
    stars = dated(8000, error=0.3)
    rises = [np.diff(curves(x, 1, 10)) for x in (PAPER, spline(stars, age_error="error"), spline(stars))]
    truth, with_errors, as_exact = rises
    assert abs(with_errors.mean() - truth) < 2.5 * with_errors.std()
    assert as_exact.mean() < truth - 2.5 * as_exact.std()


def test_the_seed_fixes_the_fit(fit):
    assert np.array_equal(spline(dated(3000)).draws["curve"], fit.draws["curve"])
    assert not np.array_equal(spline(dated(3000), seed=1).draws["curve"], fit.draws["curve"])


def test_a_small_sample_gives_wider_ages():
    small = spline(dated(40))
    mean = {name: values.mean(axis=(0, 1), keepdims=True) for name, values in small.draws.items()}
    point = type(PAPER)(name="point", model="spline", draws=mean, constants=small.constants, ranges={})
    averaged, fixed = (floats(estimate_ages(TRIAL, calibration=x).table["dyn_info"]) for x in (small, point))
    assert averaged[[0, 2]].sum() < 0.9 * fixed[[0, 2]].sum()


def test_cross_validation_of_a_true_model(fit):
    scores = fit.cross_validate(5)
    assert abs(scores.ln_Jz_residual.std() - 1) < 0.04 and abs(scores.age_residual.std() - 1) < 0.05
    assert abs(scores.coverage[68] - 0.68) < 0.03 and 0.03 < scores.information < 0.1


def test_unusable_rows_are_counted():
    stars = dated(300)
    stars["age"][:3], stars["age"][3:5], stars["Jz"][5] = np.nan, 17, np.nan
    record = spline(stars).record
    assert record["left_out"] == {"missing age": 3, "age past 14 Gyr": 2, "missing kinematics": 1}
    assert record["stars"] == 294


def test_ages_in_any_unit_give_one_fit(fit):
    stars = dated(3000)
    stars["myr"], stars["log"] = (stars["age"] * u.Gyr).to(u.Myr), np.log10(stars["age"]) + 9
    for other in (spline(stars, age="myr"), spline(stars, age="log", units={"log": "dex(yr)"})):
        np.testing.assert_allclose(
            curves(other, 1, 7).mean(axis=0), curves(fit, 1, 7).mean(axis=0), atol=0.01
        )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda age: 1000 * age, {}, "Myr"),
        (lambda age: 1e9 * age, {}, "years"),
        (lambda age: np.log10(age) + 9, {}, "logarithms"),
        (np.log10, {}, "logarithms"),
        (lambda age: 0 * age + 5, {}, "equal"),
        (lambda age: np.where(np.arange(len(age)) < 10, age, np.nan), {}, "Too few"),
        (np.array, {"age_error": "negative"}, "negative"),
        (np.array, {"age_error": ("low", "high")}, "age_bounds"),
        (np.array, {"age_bounds": ("error", "error")}, "age_error"),
        (np.array, {"age": "Alter"}, "Alter"),
        (np.array, {"model": "disc"}, "spline model"),
    ],
)
def test_unusable_labels_are_refused_before_sampling(change, options, message, monkeypatch):
    monkeypatch.delattr("zoomies.model.fit.run_nuts")
    stars = dated(300, error=0.1)
    stars["negative"], stars["low"], stars["high"] = -stars["error"], 0.9 * stars["age"], 1.1 * stars["age"]
    stars["age"] = change(np.array(stars["age"]))
    with pytest.raises(InputError, match=message):
        spline(stars, **options)


def test_a_fit_that_cannot_converge_raises_with_its_draws(monkeypatch):
    monkeypatch.setattr("zoomies.diagnostics.MIN_ESS", 10**6)
    monkeypatch.setattr("zoomies.sampler._ROUNDS", 2)
    with pytest.raises(ConvergenceError, match="r-hat.*another seed") as caught:
        spline(dated(300))
    assert caught.value.draws["curve"].shape[::2] == (4, 5)


def test_the_disc_model_is_recovered_from_two_footprints():
    truth = load_calibration("disc")
    parts = {"sphere": stats.uniform(0, 8), "pole": stats.uniform(2, 12)}
    stars = np.hstack(
        [
            dated(700, k, 0.2, calibration=truth, footprint=x, ages=parts[x]).as_array()
            for k, x in enumerate(parts)
        ]
    )
    stars = Table(stars)
    stars["survey"] = np.repeat(list(parts), 700)
    fit = calibrate(stars, age="age", age_error="error", survey="survey")
    found, expected = fit.pooled["ln_scale"], truth.pooled["ln_scale"].mean(axis=0)
    assert fit.diagnostics.converged and fit.frame == truth.frame
    assert (np.abs(found.mean(axis=0) - expected) < 3 * found.std(axis=0) + 0.1).all()
    unseen = zoomies.simulate(500, footprint="kepler", seed=9)
    ours, true = (floats(estimate_ages(unseen, calibration=x).table["dyn_age_mean"]) for x in (fit, truth))
    assert np.nanmedian(np.abs(ours - true)) < 0.5


def test_no_profile_outruns_the_grid_of_places():
    """An optimiser once gained hundreds of nats from a steep profile, which the grid interpolated badly."""
    disc, rng = load_calibration("disc"), np.random.default_rng(0)
    draw = {name: mean for name, (mean, _) in PRIORS.items()} | {"profile": 20 * rng.normal(size=8)}
    weights, flat = weights_of(np, draw, disc.constants), np.ones((1, 17))
    table = np.log(space_density(np, weights, flat, densities(disc.potential)))[0]
    for R in (6.5, 9.7, 11.5):
        direct = BasisDensity(*(part[None] for part in basis_density(disc.potential, R, 0.2)))
        interpolated = place_counts(np.array([R]), np.array([0.2])) @ table
        assert abs(interpolated - np.log(space_density(np, weights, flat, direct)[0, 0])) < 0.5


def test_a_saved_fit_predicts_the_same(fit, tmp_path):
    fit.save(tmp_path / "mine.nc")
    again = load_calibration(tmp_path / "mine.nc")
    assert np.array_equal(*(estimate_ages(TRIAL, calibration=x).pdf() for x in (fit, again)))
    assert again.record == fit.record and again.diagnostics == fit.diagnostics
    with xarray.open_datatree(tmp_path / "mine.nc") as tree:
        assert tree["posterior"]["curve"].dims[:2] == ("chain", "draw")


@pytest.mark.parametrize(
    ("model", "expected"), [("spline", [6.62, 4.02, 5.94]), ("disc", [9.78, 11.75, 7.73])]
)
def test_format_1(model, expected):
    stars = Table.read(DATA / "agama_actions.csv")[[0, 1000, 2000]]
    ages = estimate_ages(stars, calibration=DATA / f"{model}_format1.nc")
    np.testing.assert_allclose(floats(ages.table["dyn_age"]), expected, atol=0.01)


def set_attribute(path, name, value):
    with Dataset(path, "a") as file:
        file.setncattr(name, value)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: set_attribute(path, "sha256", "0"), "damaged"),
        (lambda path: set_attribute(path, "zoomies_format", 2), "newer"),
        (lambda path: Dataset(path, "w").close(), "another program"),
        (lambda path: path.write_text("ra,dec"), "not a netCDF"),
        (lambda path: path.unlink(), "no calibration.*sagear2024-rgb"),
    ],
)
def test_a_spoilt_file_says_how(spoil, message, tmp_path):
    spoil(path := Path(shutil.copy(DATA / "spline_format1.nc", tmp_path)))
    with pytest.raises(InputError, match=message):
        load_calibration(path)


def test_a_folder_that_pypis_zoomies_saved(fit, tmp_path):
    """It writes through ArviZ and pandas, whose index column has no name."""
    names = {"age_knot_vals": "curve", "lnV": "ln_variance", "dens_knot_vals": "ln_density"}
    draws = {
        theirs: fit.draws[ours].reshape(4, -1, *fit.draws[ours].shape[2:][-1:])
        for theirs, ours in names.items()
    }
    posterior = xarray.Dataset(
        {name: (("chain", "draw", name + "_")[: x.ndim], x) for name, x in draws.items()}
    )
    posterior.to_netcdf(tmp_path / "trace.nc", group="posterior")
    (tmp_path / "age_knots.csv").write_text(",age_knots\n0,-1.0\n1,3.0\n2,7.0\n3,11.0\n4,15.0\n")
    (tmp_path / "calibration_data.csv").write_text(",ages,age_err,lnJz\n0,2.0,0.2,-1.0\n1,9.0,0.9,4.0\n")
    theirs = load_calibration(tmp_path)
    assert np.array_equal(*(estimate_ages(TRIAL, calibration=x).pdf() for x in (fit, theirs)))
    assert theirs.ranges["Jz"] == pytest.approx(np.exp([-1, 4]))
