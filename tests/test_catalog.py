"""Kinds of input, and finding columns in them."""

import subprocess
import sys

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.coordinates import Angle, SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from hypothesis import given, settings
from hypothesis import strategies as st

from zoomies import InputError, read_stars
from zoomies.catalog.columns import KINEMATICS, RESOLVED_KEY, UNITS, identifier, resolve
from zoomies.catalog.stars import as_table
from zoomies.catalog.write import append_results

STAR = dict(zip(KINEMATICS, [269.4, 4.7, 500.0, -801.5, 1036.2, -110.5], strict=True))
QUANTITIES = {name: value * UNITS[name] for name, value in STAR.items()}
SKY = SkyCoord(
    QUANTITIES["ra"],
    QUANTITIES["dec"],
    distance=2 * u.pc,
    pm_ra_cosdec=QUANTITIES["pmra"],
    pm_dec=QUANTITIES["pmdec"],
    radial_velocity=QUANTITIES["radial_velocity"],
)
BIG = 4472832130942575873


def assert_is_the_star(stars, **options):
    values = resolve(as_table(stars), KINEMATICS, **options).values
    np.testing.assert_allclose(np.concatenate(list(values.values())), list(STAR.values()), rtol=1e-9)


def named(names, **others):
    return dict(zip(names.split(), STAR.values(), strict=True)) | others


KINDS = {
    "scalars": STAR,
    "quantities": {name: value.si for name, value in QUANTITIES.items()},
    "lists of quantities": {name: [value] for name, value in QUANTITIES.items()},
    "text": {name: str(value) for name, value in STAR.items()},
    "table": Table([STAR]),
    "row": QTable([QUANTITIES, QUANTITIES])[-1],
    "frame": pd.DataFrame([STAR], index=[7]),
    "nullable frame": pd.DataFrame([STAR]).convert_dtypes(),
    "arrow frame": pd.DataFrame([STAR]).convert_dtypes(dtype_backend="pyarrow"),
    "series": pd.Series(STAR),
    "arrow": pa.Table.from_pylist([STAR]),
    "records": Table([STAR]).as_array().astype([(name, ">f8") for name in STAR]),
    "icrs": SKY,
    "galactic": SKY.galactic,
    "galactocentric": SKY.galactocentric,
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_input(kind):
    assert_is_the_star(KINDS[kind])
    assert_is_the_star(read_stars(KINDS[kind]))


def test_coordinates_without_a_velocity_do_not_get_zero():
    still = SkyCoord(
        1 * u.deg, 2 * u.deg, 3 * u.pc, pm_l_cosb=1 * u.mas / u.yr, pm_b=0 * u.mas / u.yr, frame="galactic"
    )
    with pytest.raises(InputError, match="no column for radial_velocity"):
        resolve(as_table(still), KINEMATICS)


@pytest.mark.parametrize(
    "names",
    [
        "RA DEC PARALLAX PMRA PMDEC RADIAL_VELOCITY",
        "RA_ICRS DE_ICRS Plx pmRA pmDE RV",
        "_RAJ2000 _DEJ2000 plx pmRA pmDE RVel",
        "ra dec plx_value pmra pmdec rvz_radvel",
        "ra dec sy_plx sy_pmra sy_pmdec st_radv",
        "RA DEC GAIAEDR3_PARALLAX GAIAEDR3_PMRA GAIAEDR3_PMDEC VHELIO_AVG",
        "ra_2 dec_2 parallax pmra pmdec radial_velocity",
    ],
)
def test_aliases(names):
    assert_is_the_star(named(names))


def test_a_gaia_set_wins():
    assert_is_the_star(STAR | {"Plx": 1.0, "RV": 2.0, "RAJ2000": 3.0, "distance": 4.0})
    assert_is_the_star(named("RAdeg DEdeg Plx pmRA pmDE RV", RVel=1.0, st_plx=2.0))


def test_two_gaia_sets_that_differ_are_listed():
    with pytest.raises(InputError, match="parallax could be 'parallax', 'Plx'.*--column"):
        assert_is_the_star(STAR | named("RA_ICRS DE_ICRS Plx pmRA pmDE RV", Plx=3.0))


def test_positions_within_an_arcminute_are_one():
    star = named("RAdeg DEdeg st_plx st_pmra st_pmdec st_radv")
    assert_is_the_star(star | {"RAJ2000": "17 57 37", "DEJ2000": 4.71})
    with pytest.raises(InputError, match="'DEdeg', 'DEJ2000'"):
        assert_is_the_star(star | {"DEJ2000": 4.73})


def test_distance_is_used_only_when_named_or_alone():
    both = as_table({"parallax": [np.nan, 1], "Dist": 250 * u.pc})
    np.testing.assert_array_equal(resolve(both, ["parallax"]).values["parallax"], [np.nan, 1])
    assert resolve(both, ["parallax"], columns={"distance": "dist"}).values["parallax"].tolist() == [4, 4]


def test_errors_and_correlations_follow_their_values():
    table = as_table(STAR | {"radial_velocity_error": 1.0, "RV_best": 2.0, "e_Plx": 3.0, "pmRApmDEcor": 0.1})
    optional = ["radial_velocity_error", "parallax_error", "pmra_pmdec_corr"]
    assert [*resolve(table, (), optional).used] == ["radial_velocity_error"]
    assert not resolve(table, (), optional, columns={"radial_velocity": "RV_best"}).used


def test_units_in_headings_and_overrides():
    star = {name: value for name, value in STAR.items() if name != "parallax"}
    assert_is_the_star(star | {"Parallax (arcsec)": 0.5})
    assert_is_the_star(star | {"parallax": 0.5 * u.km}, units={"parallax": "arcsec"})
    assert_is_the_star(star | {"p": 0.5}, columns={"parallax": "p"}, units={"p": u.arcsec})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"pmra": 1 * u.km / u.s}, {}, "'pmra' is in 'km / s'"),
        ({"dec": -90.5}, {}, "'dec'.*-90.5"),
        ({"ra": [[1, 2]]}, {}, "'ra' has shape"),
        ({}, {"columns": {"speed": "pmra"}}, "'speed'.*not a quantity"),
        ({}, {"columns": {"pmra": "pmar"}}, "no column 'pmar'.*'pmra'"),
        ({}, {"units": {"paralax": "mas"}}, "'paralax'.*'parallax'"),
        ({}, {"units": {"parallax": "cubits"}}, "'parallax' is in 'cubits'"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(InputError, match=message):
        assert_is_the_star(STAR | change, **options)


def test_jz_needs_a_unit():
    with pytest.raises(InputError, match="'Jz'.*no unit"):
        resolve(as_table({"Jz": 1.0}), ["Jz"])
    assert resolve(as_table({"Jz": 1 * u.kpc**2 / u.Myr}), ["Jz"]).values["Jz"] == pytest.approx(
        977.79, abs=0.01
    )


@pytest.mark.parametrize(
    "column",
    [
        MaskedColumn([1, 0], mask=[False, True]),
        Masked([1, 0] * u.deg, [False, True]),
        np.ma.array([1.0, 0], mask=[False, True]),
        [1, None],
        ["1", "see note"],
        np.array([b"1", b"-9999"]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([1, "?"]),
    ],
)
def test_missing_cells_are_nan(column):
    np.testing.assert_array_equal(resolve(as_table({"dec": column}), ["dec"]).values["dec"], [1, np.nan])


@pytest.mark.parametrize("kind", [dict, Table, pd.DataFrame, pa.table])
def test_clean_columns_are_not_copied_and_no_rows_are_fine(kind):
    stars = kind({name: np.full(3, value, np.float32) for name, value in STAR.items()})
    assert np.shares_memory(resolve(as_table(stars), KINEMATICS).values["ra"], np.asarray(stars["ra"]))
    assert len(read_stars(kind({name: np.zeros(0) for name in STAR}))) == 0


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.floats(0, 359.99), st.floats(-90, 90), st.sampled_from([":", " ", "fromunit"]))
def test_sexagesimal_agrees_with_astropy(ra, dec, separator):
    text = {
        "ra": Angle(ra, u.deg).to_string(u.hourangle, sep=separator, precision=5),
        "dec": Angle(dec, u.deg).to_string(sep=separator, precision=5),
    }
    np.testing.assert_allclose([*resolve(as_table(text), text).values.values()], [[ra], [dec]], atol=1e-6)


def test_read_stars_settles_the_columns_and_leaves_the_input():
    source = as_table(
        named("RA DEC Plx pmRA pmDE best", radial_velocity=0.0, radial_velocity_error=1.0, Source=BIG)
    )
    before = source.copy()
    stars = read_stars(source, columns={"radial_velocity": "best"})
    assert_is_the_star(stars)
    assert stars["Source"][0] == BIG and identifier(stars) == "Source"
    assert stars["radial_velocity_input"][0] == 0 and "radial_velocity_error" not in stars.columns
    assert stars.meta[RESOLVED_KEY]["radial_velocity"] == "best"
    again = read_stars(stars)
    assert (again.pformat(), again.meta) == (stars.pformat(), stars.meta)
    assert (source.pformat(), source.meta) == (before.pformat(), before.meta)


def test_earlier_results_are_all_kept():
    table = Table({"dyn_age": [1.0], "dyn_age_input": [2.0]})
    with pytest.warns(UserWarning, match="dyn_age_input2"):
        joined = append_results(table, QTable({"dyn_age": [3.0] * u.Gyr}))
    assert dict(joined[0]) == {"dyn_age_input2": 1, "dyn_age_input": 2, "dyn_age": 3}


def test_one_star_needs_no_heavy_import():
    code = (
        "import sys, zoomies, zoomies.catalog.write;"
        f"zoomies.read_stars({STAR});"
        "assert not {'pandas', 'pyarrow', 'astropy.coordinates'} & {*sys.modules}"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
