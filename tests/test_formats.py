"""Files in and out: real ones, variants of a clean one, round trips, damage and streaming."""

import errno
import gzip
import os
from pathlib import Path

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, QTable, Table, vstack
from astropy.utils.masked import Masked
from hypothesis import given, settings
from hypothesis import strategies as st

from zoomies import InputError, read_stars
from zoomies.catalog import text
from zoomies.catalog.columns import KINEMATICS, resolve
from zoomies.catalog.read import batches, read_table
from zoomies.catalog.write import append_results, check_destination, keeps_meta, write_batches, write_table

BIG = 4472832130942575873
FORMATS = ["csv", "tsv", "csv.gz", "ecsv", "fits", "fits.gz", "parquet", "vot", "vot.gz", "h5", "ipac"]
REAL = Path(os.environ.get("ZOOMIES_DATA", "unset/data")).parent / "formats"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="no formats folder beside ZOOMIES_DATA")


def kinematics(table, **options):
    return np.array(list(resolve(table, KINEMATICS, **options).values.values()))


def cells(table):
    columns = {name: np.ma.array(column.data).tolist() for name, column in Table(table).columns.items()}
    return {
        name: [c.decode() if isinstance(c, bytes) else c for c in column] for name, column in columns.items()
    }


def complete(table, **options):
    values = kinematics(table, **options)
    return (np.isfinite(values).all(axis=0) & (values[2] > 0)).sum()


@needs_real
@pytest.mark.filterwarnings("ignore:.*labelled mas")
@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("gaia_archive_binary2_TienParsecSample.vot", 247, 80),
        ("gaia_dr2_archive_praesepe-result.csv", 549, 113),
        ("gaia_dr3_all_columns_gdr3_sm.fits", 1000, 23),
        ("gaia_dr3_pandas_gaia_sample.parquet", 10000, 4886),
        ("aas_mrt_rampalli2021_praesepe.txt", 1030, 220),
        ("nasa_exoplanet_archive_ipac.txt", 6, 6),
        ("nasa_planets_2019.vot.gz", 3972, 1726),
        ("vizier_bsc5_semicolon_asu.tsv", 9110, 3099),
    ],
)
def test_real_files(name, rows, expected, tmp_path):
    table = read_table(REAL / name)
    assert (len(table), complete(table), complete(read_stars(table))) == (rows, expected, expected)
    write_table(table, tmp_path / "copy.fits")
    np.testing.assert_array_equal(kinematics(read_table(tmp_path / "copy.fits")), kinematics(table))


@needs_real
def test_real_units_row_and_sexagesimal():
    third = kinematics(read_table(REAL / "vizier_bsc5_semicolon_asu.tsv"))[:, 2]
    np.testing.assert_allclose(third, [1.33375, -5.7075, 14, -9, 89, -6])


@needs_real
def test_real_ambiguous_files_ask_and_then_read():
    crossed = read_table(REAL / "topcat_xmatch_blanco1_semicolon.csv")
    with pytest.raises(InputError, match="'pmra_1', 'pmRA_2'"):
        complete(crossed)
    assert complete(crossed, columns={name: name for name in KINEMATICS[2:]} | {"pmra": "pmra_1"}) == 32
    unitless = read_table(REAL / "vizier_gagne2018_tab.tsv")
    with pytest.raises(InputError, match="'Dist'.*no unit"):
        complete(unitless)
    assert (len(unitless), complete(unitless, units={"distance": "pc"})) == (708, 169)


CLEAN = f"""source_id,ra,dec,parallax,pmra,pmdec,radial_velocity
{BIG},269.448,4.739,546.976,-801.551,1362.394,-110.471
,298.653,-43.955,5.634,2.171,-4.363,
"""
HEADER, ROWS = CLEAN.split("\n", 1)
GAIA_BULK = "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype:\n" + "".join(
    f"# -\n#   name: {name}\n#   datatype: {'int64' if name == 'source_id' else 'float64'}\n"
    for name in HEADER.split(",")
)
VARIANTS = {
    "upper case": CLEAN.upper(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1362.394", '"1,362.394"'),
    "padded": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace("\n,", "\nnan,").replace(",\n", ",nan\n").replace(",", "   "),
    "numpy header": "# " + CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "comments": f"# COLUMN ra: RA, deg\n#\n{HEADER}\n# a note\n{ROWS}# the end\n",
    "title": "Stars with ra and dec, from Gaia,,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
    "units row": f"{HEADER}\n,[deg],deg,mas,mas/yr,mas/yr,km/s\n{ROWS}",
    "units in words": f"{HEADER}\nid,degrees,degrees,milliarcsec,mas per year,mas per year,km per s\n{ROWS}",
    "units in LaTeX": f"{HEADER}\n,(deg),(deg),(mas),(mas yr$^{{-1}}$),(mas yr$^{{-1}}$),(km/s)\n{ROWS}",
    "one unit": f"{HEADER}\nnumber,,,mas,,,\n{ROWS}",
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "float id": CLEAN.replace(str(BIG), f"{BIG}.0"),
    "gaia bulk": GAIA_BULK + CLEAN.replace(",\n", ",null\n"),
    **{
        f"null {null}": CLEAN.replace(",\n", f",{null}\n")
        for null in ["NULL", "--", "#N/A", "-9999", "a word"]
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_of_a_clean_csv(variant, tmp_path):
    (path := tmp_path / "stars.csv.gz").write_bytes(gzip.compress(VARIANTS[variant].encode()))
    expected = np.genfromtxt(ROWS.splitlines(), delimiter=",")[:, 1:].T
    for table in (read_table(path), *batches(path)):
        np.testing.assert_array_equal(kinematics(table), expected)
        assert table.columns[0].tolist() == [BIG, None]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#NAME?", "#WERT!", '"#REF!"'])
def test_spreadsheet_error_is_a_cell_in_any_row(cell, separator, tmp_path):
    lines = [",".join(KINEMATICS), f"{cell},2,3,4,5,6", "# a note", "1,2,3,4,5,6", f"{cell},2,3,4,5,6"]
    (path := tmp_path / "stars.csv").write_text("\n".join(lines).replace(",", separator))
    np.testing.assert_array_equal(kinematics(read_table(path))[:2], [[np.nan, 1, np.nan], [2, 2, 2]])


def test_first_row_may_start_with_a_hash(tmp_path):
    (path := tmp_path / "stars.csv").write_text("name,ra,dec\n#1,10,20\n#2,30,40\n")
    assert read_table(path)["name"].tolist() == ["#1", "#2"]


def test_short_row_with_a_spreadsheet_error_is_no_comment(tmp_path):
    (path := tmp_path / "stars.csv").write_text("ra,dec,parallax\n1,2,3\n#DIV/0!,2\n")
    with pytest.raises(InputError, match="has 2 cells"):
        read_table(path)


@pytest.mark.parametrize("word", ["na", "not found", "#DIV/0!", "-"])
def test_first_star_without_measurements_is_no_units_row(word, tmp_path):
    (path := tmp_path / "stars.csv").write_text(f"{HEADER}\n7{f',{word}' * 6}\n{ROWS}")
    assert read_table(path)["source_id"].tolist() == [7, BIG, None]


def test_units_row_is_obeyed_or_refused(tmp_path):
    path = tmp_path / "stars.csv"
    path.write_text(f"{HEADER}\nid,deg,deg,arcsec,0.1 mas/yr,arcsec per year,m/s\n7,1,2,3,4,5,6\n")
    np.testing.assert_allclose(kinematics(read_table(path)).T, [[1, 2, 3000, 0.4, 5000, 0.006]])
    path.write_text(f"{HEADER}\nid,gradi,gradi,secondi,mas/anno,mas/anno,km/ora\n7,1,2,3,4,5,6\n")
    with pytest.raises(InputError, match="'ra' is in 'gradi'.*--unit"):
        kinematics(read_table(path))


def test_repeated_name_is_not_chosen_silently(tmp_path):
    (path := tmp_path / "stars.csv").write_text("ra,parallax,parallax\n1,2,3\n")
    with pytest.raises(InputError, match="'parallax_1', 'parallax_2'"):
        read_stars(path)


@pytest.fixture
def dated():
    stars = Table(
        {
            "source_id": MaskedColumn([BIG, 0, 999999], mask=[False, True, False]),
            "name": MaskedColumn(["α Cen, A", "", "=A1"], mask=[False, True, False]),
            "parallax": [0.1, 1e-300, 3] * u.arcsec,
        }
    )
    results = QTable(
        {
            "Jz": Masked(np.float32([1.5, np.nan, 0.25]) * u.kpc * u.km / u.s, [False, True, False]),
            "dyn_flag": np.uint16([0, 1, 40000]),
            "dyn_ok": [True, False, True],
        },
        meta={
            "calibration": "disc",
            "frame": {"v_sun": [8, 254, 8], "note": "Stäckel's " * 30},
            "scatter": 0.5,
        },
    )
    return append_results(stars, results)


@pytest.mark.parametrize("extension", FORMATS)
def test_round_trip(extension, dated, tmp_path):
    write_batches([dated[:1], dated[1:1], dated[1:]], path := tmp_path / f"ages.{extension}")
    back = read_table(path)
    if extension == "ipac":  # which has no booleans
        back["dyn_ok"] = back["dyn_ok"] == "True"
    assert cells(back) == cells(dated)
    if keeps_meta(path):
        assert [column.unit for column in back.itercols()] == [column.unit for column in dated.itercols()]
        assert dict(back.meta) == dated.meta
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", FORMATS)
def test_no_rows(extension, dated, tmp_path):
    write_table(dated[:0], path := tmp_path / f"ages.{extension}")
    for table in (read_table(path), vstack(list(batches(path)))):
        assert (len(table), table.colnames) == (0, dated.colnames)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "parquet", "vot", "h5"])
def test_astropy_opens_our_files(extension, dated, tmp_path):
    write_table(dated, path := tmp_path / f"ages.{extension}")
    table = Table.read(path, **({"path": "stars"} if extension == "h5" else {}))
    assert table.colnames == dated.colnames and table["Jz"][0] == 1.5 and table["name"][0] == "α Cen, A"


@pytest.mark.parametrize(("extension", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_pandas_opens_our_files(extension, read, dated, tmp_path):
    write_table(dated, path := tmp_path / f"ages.{extension}")
    frame = read(path, dtype_backend="pyarrow")
    assert frame["source_id"][0] == BIG and frame["dyn_ok"].tolist() == [True, False, True]


@pytest.mark.parametrize("extension", ["ecsv", "fits", "parquet", "vot", "h5"])
@pytest.mark.parametrize("kind", [Table, QTable])
def test_we_open_astropys_files(extension, kind, dated, tmp_path):
    dated = kind(dated["source_id", "parallax", "Jz"][:2], meta={})
    options = {"path": "data", "serialize_meta": True} if extension == "h5" else {}
    dated.write(
        path := tmp_path / f"ages.{extension}", format="votable" if extension == "vot" else None, **options
    )
    back = read_table(path)
    assert cells(back) == cells(dated) and back["parallax"].unit == u.arcsec


@pytest.mark.parametrize("extension", ["fits", "parquet", "vot", "h5"])
def test_array_columns_survive(extension, tmp_path):
    table = Table({"spectrum": np.arange(12.0).reshape(2, 6)})
    write_table(table, path := tmp_path / f"arrays.{extension}")
    assert cells(read_table(path)) == cells(table)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.floats(-900, 1e15), st.text('a,;\t"\n#é ').map("<{}>".format)), min_size=1, max_size=5
    )
)
def test_csv_keeps_any_number_and_text(tmp_path_factory, rows):
    table = Table(rows=rows, names=["parallax", "note"])
    write_table(table, path := tmp_path_factory.mktemp("csv") / "stars.csv")
    assert cells(read_table(path)) == cells(table)


@pytest.mark.parametrize("extension", ["csv.gz", "fits", "parquet", "vot", "h5", "ipac"])
def test_truncated_file_is_named(extension, tmp_path):
    write_table(
        Table({name: np.linspace(0, 1, 999) for name in KINEMATICS}), path := tmp_path / f"cut.{extension}"
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"cut.{extension}: .*cut short"):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)), "binary"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("name,ra\nStäckel,1\n".encode("latin-1"), "not UTF-8"),
        (CLEAN[:-20].encode(), "row 3 has 4 cells"),
        (ROWS.encode(), "no header"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"x" * (text.LONGEST_LINE + 1), "longer than 4 MB"),
        (b"x," * 10_001, "more than 10,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_gives_its_cause(content, cause, tmp_path):
    (path := tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.csv: .*{cause}"):
        read_table(path)


@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "fits.gz", "parquet"])
@pytest.mark.parametrize("held", [0, 2**20])
def test_batches_equal_the_whole(extension, held, tmp_path, monkeypatch):
    monkeypatch.setattr("zoomies.catalog.read.HELD_TEXT", held)
    monkeypatch.setattr(text, "LONGEST_LINE", 1024)
    early = np.arange(500) < 490
    table = Table(
        {
            "source_id": MaskedColumn(BIG + np.arange(500), mask=early),
            "ra": np.where(early, 1, 0.5),
            "rv": np.where(early, "1.5", "a longer word"),
        }
    )
    write_table(table, path := tmp_path / f"stars.{extension}")
    stream = batches(path, 200)
    assert stream.total == 500 and [len(batch) for batch in stream] == [200, 200, 100]
    assert len({tuple(column.dtype.kind for column in batch.itercols()) for batch in stream}) == 1
    write_batches(stream, copy := tmp_path / "copy.fits")
    assert cells(read_table(copy)) == cells(read_table(path)) == cells(table)


def test_files_of_different_types_and_order_join(tmp_path):
    (tmp_path / "part2.csv").write_text("source_id,rv,note\n,1,\n")
    (tmp_path / "part10.csv").write_text(f"rv,source_id,note\n0.5,{BIG},binary\n")
    (tmp_path / "README.md").write_text("Not a catalogue")
    expected = {"source_id": [None, BIG], "rv": [1, 0.5], "note": [None, "binary"]}
    assert cells(read_table(tmp_path)) == expected
    write_batches(batches(tmp_path), joined := tmp_path / "_joined.parquet")
    assert cells(read_table(joined)) == expected


@pytest.mark.parametrize(
    ("other", "message"), [("rv\nm/s\n1\n", "'rv' is in 'm / s'"), ("plx\n1\n", "only one has plx, rv")]
)
def test_files_that_differ_are_refused(other, message, tmp_path):
    (tmp_path / "a.csv").write_text("rv\nkm/s\n1\n")
    (tmp_path / "b.csv").write_text(other)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path)


@pytest.mark.parametrize("extension", ["csv", "fits", "parquet", "vot"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_failed_write_leaves_the_old_file(extension, failure, dated, tmp_path):
    def failing():
        yield dated
        raise failure

    (path := tmp_path / f"ages.{extension}").write_text("old")
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        write_batches(failing(), path, overwrite=True)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_destinations_are_refused_early(tmp_path):
    (source := tmp_path / "stars.csv").write_text(CLEAN)
    (link := tmp_path / "link.csv").symlink_to(source)
    for path, options, message in [
        (link, {"inputs": [source]}, "also the input"),
        (tmp_path / "missing" / "ages.csv", {}, "no folder"),
        (tmp_path / "ages.vot", {"rows": 33_800_000}, "limited to"),
    ]:
        with pytest.raises(InputError, match=message):
            check_destination(path, overwrite=True, **options)


VIZIER = """#RESOURCE=yCat
#Table\tcatalog:
RAJ2000;DEJ2000;Parallax;pmRA;pmDE;RadVel
"h:m:s";"d:m:s";arcsec;arcsec/yr;arcsec/yr;km/s
--------;--------;-----;-----;-----;---
01 00 00;-00 30 00;0.125;0.25;-0.5;12
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_vizier_export_with_any_line_ending(ending, tmp_path):
    (path := tmp_path / "asu.tsv").write_text(VIZIER, newline=ending)
    np.testing.assert_allclose(kinematics(read_table(path)).T, [[15, -0.5, 125, 250, -500, 12]])


def test_units_row_of_another_width_is_refused(tmp_path):
    """A spreadsheet that took the export for one column quotes this row whole."""
    lines = VIZIER.splitlines()
    lines[3] = '"' + lines[3].replace('"', '""') + '"'
    (path := tmp_path / "asu.tsv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="row of units has 1 cells under 6"):
        read_table(path)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("kind", ["ascii.mrt", "ascii.ipac"])
def test_blank_lines_add_no_fixed_width_rows(kind, ending, tmp_path):
    Table({"parallax": [1.5, 2.5] * u.arcsec, "pmra": [3.5, 4.5]}).write(path := tmp_path / "t", format=kind)
    *top, last = path.read_text().splitlines()
    path.write_text("\n".join([*top, "   ", last, "", ""]), newline=ending)
    np.testing.assert_allclose(resolve(read_table(path), ["parallax"]).values["parallax"], [1500, 2500])


def test_votable_with_units_in_words(tmp_path):
    Table({"ra": [10.5] * u.deg}).write(path := tmp_path / "stars.vot", format="votable")
    path.write_text(path.read_text().replace('unit="deg"', 'unit="degrees"'))
    assert resolve(read_table(path), ["ra"]).values["ra"].tolist() == [10.5]
