"""Chemical ages on simulated giants, against exact answers and independent libraries."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import GalacticLSR, Galactocentric, SkyCoord
from astropy.table import Table, vstack
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import zoomies
from zoomies import InputError, chemistry
from zoomies.catalog.columns import numbers
from zoomies.chemistry import ChemFlag, regression
from zoomies.chemistry.checks import shapley_values
from zoomies.chemistry.distribution import quantiles, share_below
from zoomies.chemistry.selection import MASKING

DATA = Path(__file__).parent / "data"
SEVEN = DATA / "chem_format1.npz"  # the paper's features, trained on simulated giants
AGES = ("chem_age_p16", "chem_age", "chem_age_p84")
QUICK = {"depth": [4], "oversample": [False], "decay": [0.5]}
CLUMP = {"TEFF": 4800, "LOGG": 2.45, "FE_H": 0.0, "ALPHA_M": 0.03, "C_FE": -0.05, "N_FE": 0.25}
quick = settings(max_examples=40, deadline=None, derandomize=True)


def summaries(ages):
    return np.array([numbers(ages.table, name) for name in AGES])


@pytest.fixture
def giants():
    return chemistry.simulate_giants(200, seed=3)


# A clock whose posterior is known: ln age is normal, and two features are it plus normal noise.
MEAN, SPREAD, NOISE = 0.9, 0.5, 0.25


def toy_stars(size, seed):
    rng = np.random.default_rng(seed)
    ln_age = rng.normal(MEAN, SPREAD, size)
    first, second, idle = rng.normal(0, NOISE * 2**0.5, (3, size))
    return Table({"A": ln_age + first, "B": ln_age + second, "IDLE": idle, "age": np.exp(ln_age)})


@pytest.fixture(scope="module")
def toy_model():
    return chemistry.train(toy_stars(2500, 0), features=["a", "b", "idle"], grid=QUICK)


def test_posteriors_match_the_exact_ones(toy_model):
    stars = toy_stars(3000, 1)
    low, median, high = np.log(summaries(chemistry.estimate_ages(stars, model=toy_model)))
    width = (SPREAD**-2 + NOISE**-2) ** -0.5
    exact = width**2 * (MEAN / SPREAD**2 + (stars["A"] + stars["B"]) / 2 / NOISE**2)
    assert np.nanmedian(np.abs(median - exact)) < 0.2 * width
    assert np.nanmedian(high - low) / 2 == pytest.approx(width, rel=0.07)
    assert np.mean((low < np.log(stars["age"])) & (np.log(stars["age"]) < high)) == pytest.approx(
        0.68, abs=0.03
    )


def test_the_likelihood_has_the_training_prior_divided_out(toy_model):
    """This star's exact likelihood is centred on ln age 0.35, and its posterior on 0.46."""
    ages = chemistry.estimate_ages({"A": 0.35, "B": 0.35, "IDLE": 0}, model=toy_model)
    row, inside = np.array([0]), (ages.grid > 1) & (ages.grid < 8)
    truth = stats.lognorm(SPREAD, scale=np.exp(MEAN)).pdf(ages.grid)
    assert np.abs(np.exp(ages.log_prior(row)[:, 0]) - truth)[inside].max() < 0.04
    near = np.abs(np.log(ages.grid[1:]) - 0.35) < 2 * NOISE
    weights = np.exp(ages.log_likelihood(row)[1:, 0])[near] / ages.grid[1:][near]
    assert np.average(np.log(ages.grid[1:][near]), weights=weights) == pytest.approx(0.35, abs=0.06)


def test_two_independent_clocks_combine_to_honest_intervals(toy_model):
    stars = toy_stars(2000, 2)
    other = np.array(stars["age"]) + np.random.default_rng(3).normal(0, 0.7, len(stars))
    joint = chemistry.estimate_ages(stars, model=toy_model).combine(other, 0.7).table
    assert joint["age_conflict"].mean() < 0.005
    low, high = numbers(joint, "age_p16"), numbers(joint, "age_p84")
    assert np.mean((low < stars["age"]) & (stars["age"] < high)) == pytest.approx(0.68, abs=0.04)


def test_the_checks_find_what_was_planted(toy_model):
    checks = toy_model.checks
    assert checks["importance"]["IDLE"] < 0.1 * min(checks["importance"]["A"], checks["importance"]["B"])
    assert checks["rmse"]["validation"] == pytest.approx((SPREAD**-2 + NOISE**-2) ** -0.5, rel=0.05)
    assert checks["rmse"]["baseline"] == pytest.approx((SPREAD**-2 + NOISE**-2 / 2) ** -0.5, rel=0.05)
    assert not checks["underfitted"]
    assert sum(row["stars"] for row in checks["held_out"]["by_age"]) == toy_model.record["stars"]


def test_intervals_widen_where_the_training_set_is_thin(toy_model):
    apart = np.array([0, 0.7, 0.9, 1.4])  # A and B disagree more and more, about the same age
    ages = chemistry.estimate_ages({"A": 0.9 + apart, "B": 0.9 - apart, "IDLE": 0}, model=toy_model)
    low, _, high = np.log(summaries(ages))
    assert (high - low)[2] > 1.3 * (high - low)[0]
    assert ages.table["chem_flag"].tolist() == [0, 0, ChemFlag.SPARSE, ChemFlag.OUT_OF_RANGE]


def test_oversampling_does_not_leak_across_folds():
    """With features of pure noise, a held-out old star can look old only if its copies were trained on."""
    rng = np.random.default_rng(0)
    x, ln_age = rng.normal(size=(400, 4)), np.log(rng.uniform(1, 11, 400))
    choice = regression.Settings(oversample=True, tree_share=1, decay=0.5)
    held = regression.tune(x, ln_age, [choice], seed=0)[choice]
    old = ln_age > np.log(10)
    assert abs(held[old].mean() - held[~old].mean()) < 0.15
    assert regression.Regressor.fit(x, ln_age, choice, 0)(x)[old].mean() > held[old].mean() + 0.4


def test_shapley_values_match_catboost():
    from catboost import Pool

    x = np.random.default_rng(0).normal(size=(1000, 3))
    trees = regression.new_trees(iterations=60, depth=3).fit(x, x[:, 0] + 0.5 * x[:, 1] * (x[:, 2] > 0))
    expected = trees.get_feature_importance(Pool(x[:20]), type="ShapValues")[:, :-1]
    assert np.abs(shapley_values(trees.predict, x[:20], x, 0, orders=600) - expected).mean() < 0.03


def test_the_papers_features_recover_simulated_ages():
    stars = chemistry.simulate_giants(2000, seed=5)
    low, median, high = summaries(chemistry.estimate_ages(stars, model=SEVEN))
    assert np.nanmedian(np.abs(median / stars["age"] - 1)) < 0.12
    assert np.mean((low < stars["age"]) & (stars["age"] < high)) == pytest.approx(0.68, abs=0.04)


def test_training_repeats_exactly_and_takes_any_unit(giants):
    options = {"grid": QUICK, "checks": False, "seed": 4}
    in_myr = Table(giants)
    in_myr["age"] = in_myr["age"].astype(float) * 1000
    first = chemistry.train(giants, **options)
    second = chemistry.train(in_myr.to_pandas(), units={"age": "Myr"}, **options)
    assert np.allclose(
        *(summaries(chemistry.estimate_ages(giants, model=m)) for m in (first, second)), 1e-3, 0, True
    )


def test_table_density_and_samples_agree(giants):
    ages = chemistry.estimate_ages(giants)
    dated = np.isfinite(summaries(ages)[1])
    density, table = ages.pdf(dated), summaries(ages)[:, dated]
    below = np.cumulative_sum(
        (density[:, 1:] + density[:, :-1]) / 2 * ages.grid[1], axis=1, include_initial=True
    )
    assert np.allclose([np.interp([0.16, 0.5, 0.84], row, ages.grid) for row in below], table.T, rtol=0.003)
    assert np.mean(ages.sample(500, seed=0)[dated] < table[0, :, None]) == pytest.approx(0.16, abs=0.005)


@quick
@given(st.floats(-2, 2.62), st.floats(0.02, 1.5), st.floats(0.01, 0.99))
def test_quantiles_invert_the_distribution(centre, width, share):
    [age] = quantiles([share], np.array(centre), np.array(width))
    assert 0 < age < 14
    assert share_below(np.log(age), centre, width) == pytest.approx(share, abs=1e-9)


@quick
@given(st.sampled_from(list(CLUMP)), st.floats() | st.sampled_from([-9999, -9999.99, 0]))
def test_one_odd_value_gets_a_flag_or_an_age_and_spoils_no_other_row(name, value):
    ages = chemistry.estimate_ages(CLUMP | {name: [value, CLUMP[name]]})
    (odd, good), flag = summaries(ages).T, ages.table["chem_flag"][0]
    assert np.allclose(good, summaries(chemistry.estimate_ages(CLUMP))[:, 0])
    assert np.isnan(odd).all() if flag & MASKING else 0 < odd[0] < odd[1] < odd[2] < 14


def test_blocks_of_a_long_table_match_its_rows(giants):
    long = chemistry.estimate_ages(giants[np.arange(70_000) % 200], model=SEVEN)
    short = chemistry.estimate_ages(giants, model=SEVEN)
    assert np.allclose(summaries(long)[:, -200:], summaries(short), rtol=1e-4, equal_nan=True)
    assert len(chemistry.estimate_ages(giants[:0], model=SEVEN)) == 0


@pytest.mark.parametrize(
    ("name", "value", "flag"),
    [
        ("CI_FE", -9999.99, ChemFlag.MISSING_VALUE),
        ("AK_TARG", -9999.99, ChemFlag.MISSING_VALUE),
        ("VHELIO_AVG", -9999, ChemFlag.MISSING_VALUE),
        ("GAIAEDR3_PARALLAX", -0.1, ChemFlag.BAD_PARALLAX),
        ("LOGG", 3.71, ChemFlag.DWARF),
        ("TEFF", 6300, ChemFlag.OUT_OF_RANGE),
        ("SI_FE_FLAG", 256, ChemFlag.FLAGGED_ABUNDANCE),
        ("ASPCAPFLAG", 2**41 + 2**23, ChemFlag.BAD_SPECTRUM),
        ("ASPCAPFLAG", 2**41 + 2**7, 0),
        ("C_FE_FLAG", 256, 0),  # the paper's carbon is C I
        ("CE_FE", -0.47, ChemFlag.LOW_CERIUM),
        ("CE_FE_ERR", 0.21, ChemFlag.POOR_CERIUM),
        ("GAIAEDR3_PARALLAX_ERROR", 9, ChemFlag.POOR_PARALLAX | ChemFlag.POOR_LUMINOSITY),
        ("K_ERR", 0.4, ChemFlag.POOR_LUMINOSITY),
    ],
)
def test_each_cut_has_its_bit(giants, name, value, flag):
    stars = giants[[0, 0]]
    stars["K_ERR"] = 0.02
    stars[name][0] = value
    table = chemistry.estimate_ages(stars, model=SEVEN).table
    found, untouched = table["chem_flag"]
    assert untouched == 0 and (found & flag == flag if flag else found == 0)
    assert table["chem_age"].mask.tolist() == [bool(found & MASKING), False]


def test_height_alone_does_not_put_a_star_out_of_range(giants):
    stars, model = giants[:1], chemistry.load_model(SEVEN)
    stars["height"] = 1000 * (model.ranges[1, model.features.index("Z")] + 1) * u.pc
    assert np.isfinite(summaries(chemistry.estimate_ages(stars, model=model, columns={"Z": "height"}))).all()


def test_positions_and_velocities_match_astropy(giants):
    c = {name: numbers(giants, name).astype(float) for name in giants.colnames}
    motion = {"pm_ra_cosdec": c["GAIAEDR3_PMRA"] * u.mas / u.yr, "pm_dec": c["GAIAEDR3_PMDEC"] * u.mas / u.yr}
    motion["radial_velocity"] = c["VHELIO_AVG"] * u.km / u.s
    sky = SkyCoord(c["RA"] * u.deg, c["DEC"] * u.deg, u.kpc / c["GAIAEDR3_PARALLAX"], **motion)
    place = sky.transform_to(Galactocentric(galcen_distance=8.275 * u.kpc)).cartesian.xyz.value
    uvw = sky.transform_to(GalacticLSR()).velocity.d_xyz.value
    found = chemistry.compute_features(giants, ["X", "Y", "Z", "U_LSR", "V_LSR", "W_LSR", "P_THICK"])
    assert np.allclose([found[x] for x in "XYZ"], place, atol=1e-5)
    assert np.allclose([found[f"{x}_LSR"] for x in "UVW"], uvw, atol=0.01)
    thin, thick, halo = (
        share * stats.norm([0, drift, 0], spread).pdf(uvw.T).prod(axis=1)
        for share, drift, spread in [
            (81.9, -15, [35, 20, 16]),
            (16.6, -46, [67, 38, 35]),
            (1.5, -220, [160, 90, 90]),
        ]
    )
    assert np.allclose(found["P_THICK"], thick / (thin + thick + halo), atol=1e-3)


def test_extinction_from_a_column_a_number_or_a_dust_map(giants):
    def log_l(**options):
        return numbers(chemistry.compute_features(giants, "LOG_L", **options), "LOG_L")

    assert np.allclose(log_l(extinction=lambda sky: 0.03 * sky.distance.kpc * u.mag), log_l(), atol=1e-5)
    assert np.allclose(log_l(extinction="ak_targ") - log_l(extinction=0), 0.4 * giants["AK_TARG"], atol=1e-5)
    with pytest.raises(InputError, match="gave shape"):
        log_l(extinction=lambda sky: np.zeros((len(sky), 5)))


def test_any_letter_case_and_the_input_is_unchanged(giants):
    giants["N_FE"][0] = -9999
    lower = Table(giants, names=[name.lower() for name in giants.colnames])
    assert np.array_equal(
        *(summaries(chemistry.estimate_ages(t, model=SEVEN)) for t in (giants, lower)), True
    )
    assert giants["N_FE"][0] == -9999


def test_a_column_named_like_a_computed_feature_is_used_only_on_request(giants):
    giants["alpha_fe"] = 0.5
    with pytest.warns(UserWarning, match="computed from MG_FE, SI_FE"):
        assert (chemistry.compute_features(giants, "ALPHA_FE")["ALPHA_FE"] < 0.4).all()
    assert (
        chemistry.compute_features(giants, "ALPHA_FE", columns={"ALPHA_FE": "alpha_fe"})["ALPHA_FE"] == 0.5
    ).all()


def test_the_id_comes_first(giants):
    giants["apogee_id"] = [f"2M{row}" for row in range(len(giants))]
    assert chemistry.estimate_ages(giants).table.colnames[0] == "apogee_id"
    giants["GAIAEDR3_SOURCE_ID"] = np.arange(len(giants))
    assert chemistry.estimate_ages(giants).table.colnames[0] == "GAIAEDR3_SOURCE_ID"


def test_ages_that_used_the_orbit_say_so_and_do_not_combine_with_it(giants):
    dynamical = zoomies.estimate_ages(giants, calibration="sagear2024-rgb", backend="numpy")
    shipped, seven = chemistry.estimate_ages(giants), chemistry.estimate_ages(giants, model=SEVEN)
    assert shipped.evidence == {"chemistry"} and "chem_uses_orbit" not in shipped.table.meta
    assert seven.table.meta["chem_uses_orbit"]
    assert all(seven.table[name].info.meta == {"uses_orbit": True} for name in AGES)
    with pytest.raises(InputError, match="orbit, which would count twice"):
        dynamical.combine(seven)


def test_clocks_rank_by_their_planted_noise():
    rng = np.random.default_rng(0)
    age = rng.uniform(1, 13, 400)
    noise = {"MG_FE": 0.02, "NA_FE": 0.1, "CR_FE": 5}
    stars = Table({"age": age} | {name: age / 50 + rng.normal(0, x, 400) for name, x in noise.items()})
    stars["mass"] = np.where(age < 4, 2.0, 1.0)
    clocks = chemistry.rank_clocks(stars, mass="mass")
    assert list(clocks["clock"][:2]) == ["MG_FE", "NA_FE"]
    assert list(clocks["stars"][:2]) == [400, (age >= 4).sum()]
    assert clocks["spearman"][0] == pytest.approx(stats.spearmanr(stars["MG_FE"], age).statistic)


def test_a_repeated_star_trains_once(giants):
    giants["APOGEE_ID"] = [f"2M{row}" for row in range(len(giants))]
    model = chemistry.train(vstack([giants, giants]), grid=QUICK, checks=False)
    assert (model.record["stars"], model.record["left_out"]) == (200, {"repeated": 200})


def test_format_1_still_gives_the_ages_it_gave():
    stars = Table.read(DATA / "chem_simulated.csv")
    expected = [stars[f"expected_{name}"] for name in AGES]
    assert np.allclose(summaries(chemistry.estimate_ages(stars, model=SEVEN)), expected, rtol=1e-4)


def test_a_saved_model_is_the_same_model(toy_model, tmp_path):
    toy_model.save(tmp_path / "model")
    opened, stars = chemistry.load_model(tmp_path / "model"), toy_stars(50, 9)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert np.array_equal(*(chemistry.estimate_ages(stars, model=m).pdf() for m in (toy_model, opened)), True)
    assert opened.checks == json.loads(json.dumps(toy_model.checks))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "no model file"),
        (lambda path: path.write_bytes(b""), "not a zoomies chemical model"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:9000] + b"x" + path.read_bytes()[9001:]),
            "damaged",
        ),
        (lambda path: np.savez(path, other=[1]), "not a zoomies chemical model"),
        (lambda path: np.savez(path, zoomies_chemistry_format=2), "Upgrade zoomies"),
    ],
)
def test_a_bad_model_file_is_explained(damage, message, tmp_path):
    (path := tmp_path / "model.npz").write_bytes(SEVEN.read_bytes())
    damage(path)
    with pytest.raises(InputError, match=message):
        chemistry.load_model(path)


def test_without_catboost_the_error_names_the_install_command(giants, monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    for call in (lambda: chemistry.train(giants), lambda: chemistry.load_model(SEVEN)):
        with pytest.raises(InputError, match=r"pip install 'zoomies\[chemistry\]'"):
            call()


def test_heavy_libraries_load_only_when_needed():
    script = f"""
import sys
from zoomies.chemistry import estimate_ages, train
assert not {{"catboost", "jax"}} & sys.modules.keys()
estimate_ages({CLUMP}).pdf()
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
