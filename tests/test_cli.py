"""The command line, as a user runs it."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from scipy import stats

import zoomies
from zoomies.catalog import query, read
from zoomies.catalog.cells import floats
from zoomies.catalog.columns import KINEMATICS
from zoomies.catalog.write import write_table
from zoomies.cli import catalogues, run
from zoomies.demo import known_stars
from zoomies.diagnostics import ConvergenceError, Diagnostics

BIG = 4472832130942575873
DATA = Path(__file__).parent / "data"
PROGRAM = str(Path(sys.executable).with_name("zoomies"))
REAL = Path(os.environ.get("ZOOMIES_DATA", "unset/data")).parent / "formats"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="no formats folder beside ZOOMIES_DATA")
STAR = {"ra": 269.45, "dec": -0.4, "parallax": 546.98, "pmra": -801.55, "pmdec": 10362.39}
NUMBERS = "--ra 269.45 --dec -4e-1 --parallax 546.98 --pmra -801.55 --pmdec 10362.39"


@pytest.fixture
def shell(capfd, tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its status, and gives its stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def call(line, *words, status=0):
        capfd.readouterr()
        found, printed = run([*line.split(), *map(str, words)]), capfd.readouterr()
        assert found == status, printed.err
        return printed

    return call


@pytest.fixture
def stars(shell):
    """200 stars in stars.csv, two of which cannot be dated."""
    table = Table.read(DATA / "agama_actions.csv")[KINEMATICS][:200]
    table.add_column(BIG + np.arange(len(table)), 0, "source_id")
    table["parallax"][3], table["pmra"][150] = -1, np.nan
    table.write("stars.csv")
    return table


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(catalogues, "batches", lambda source: read.batches(source, rows=64))


def assert_results(written, expected):
    for name in expected.colnames[1:]:
        np.testing.assert_array_equal(floats(written[name]).astype("f4"), floats(expected[name]), name)


def test_star_matches_the_library(shell):
    out = shell(f"star {NUMBERS} --radial-velocity -110 --calibration sagear2024-msto --plot star.png").out
    row = zoomies.estimate_ages(STAR | {"radial_velocity": -110}, calibration="sagear2024-msto").table
    assert f"Age    {floats(row['dyn_age'])[0]:.2f} Gyr" in out and "sagear2024-msto" in out
    assert Path("star.png").read_bytes().startswith(b"\x89PNG")


def test_star_without_a_radial_velocity_has_an_age_and_no_actions(shell):
    out = shell(f"star {NUMBERS} --parallax-error 0.04").out
    row = zoomies.estimate_ages(STAR | {"parallax_error": 0.04}, without_radial_velocity=True).table
    assert f"Age    {floats(row['dyn_age'])[0]:.2f} Gyr" in out and "Jz" not in out


def test_star_loads_no_heavy_library():
    script = "import sys; from zoomies.cli import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    words = [sys.executable, "-c", script, "star", *NUMBERS.split(), "--radial-velocity", "-110"]
    loaded = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
    assert not {"jax", "gala", "matplotlib", "pandas", "astropy.coordinates", "scipy.stats"} & {*loaded}


def test_star_by_name(shell, monkeypatch):
    pytest.importorskip("astroquery")
    simbad = {
        "ra": 269.45,
        "dec": -0.4,
        "plx_value": 546.98,
        "pmra": -801.55,
        "pmdec": 10362.39,
        "rvz_radvel": -110,
    }
    monkeypatch.setattr(query, "_from_simbad", lambda *_: {"GJ 699": simbad})
    monkeypatch.setattr(query, "_from_gaia", lambda *_: {})
    by_name = shell("star GJ 699").out
    assert "astrometry from SIMBAD" in by_name
    assert by_name.endswith(shell(f"star {NUMBERS} --radial-velocity -110").out)
    assert shell("star GJ 699 --radial-velocity 5").out.endswith(
        shell(f"star {NUMBERS} --radial-velocity 5").out
    )
    assert (
        shell("star Nobody", status=1).err == "zoomies: error: Neither SIMBAD nor Gaia DR3 knows 'Nobody'.\n"
    )


@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "parquet", "vot"])
def test_batches_give_the_results_of_one_table(extension, shell, stars, small_batches):
    write_table(stars, f"in.{extension}")
    err = shell(f"ages in.{extension} -o out.{extension}").err
    written, expected = read.read_table(f"out.{extension}"), zoomies.estimate_ages(stars).table
    assert written.colnames == stars.colnames + expected.colnames[1:]
    assert written["source_id"].tolist() == stars["source_id"].tolist()
    assert_results(written, expected)
    assert "Rows: 200" in err and " 1  MISSING_VALUE" in err and " 1  BAD_PARALLAX" in err
    assert ("Record: " in err) == (extension == "csv")
    record = json.loads(err.split("Record: ")[1].splitlines()[0]) if extension == "csv" else written.meta
    assert record["calibration"] == expected.meta["calibration"] and "potential" in record


def test_units_that_csv_cannot_hold_are_in_the_record(shell, stars):
    stars["parallax"].unit = "arcsec"
    write_table(stars, "in.ecsv")
    record = json.loads(shell("actions in.ecsv -o out.csv").err.split("Record: ")[1].splitlines()[0])
    assert record["units"] == {"parallax": "arcsec", **dict.fromkeys(["Jr", "Jz", "Lz"], "km kpc / s")}


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "fits", "parquet", "vot", "h5"])
def test_write_that_the_system_refuses_leaves_the_old_file(extension, shell, stars):
    """A limit on the size of files fails a write partway, as a full disk does."""
    if extension == "h5":
        pytest.importorskip("h5py")
    script = (
        "import resource as r, zoomies.cli; r.setrlimit(r.RLIMIT_FSIZE, (4000, 4000)); zoomies.cli.main()"
    )
    (old := Path(f"out.{extension}")).write_text("precious")
    words = ["actions", "stars.csv", "--backend", "numpy", "-o", old, "--overwrite"]
    done = subprocess.run([sys.executable, "-B", "-c", script, *words], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith(f"zoomies: error: Cannot write {old}"), done.stderr
    assert done.stderr.count("\n") == 1
    assert old.read_text() == "precious" and len(list(Path().iterdir())) == 2


def test_actions_are_printed_and_agree_with_agama(shell):
    printed = shell("actions", DATA / "agama_actions.csv")
    frame = pd.read_csv(io.StringIO(printed.out))
    assert np.median(np.abs(np.log(frame["Jz"] / frame["Jz_input"]))) < 0.001


def test_options_are_the_keywords(shell, stars):
    stars["limit"] = np.linspace(1, 14, len(stars))
    expected = zoomies.estimate_ages(stars, prior=stats.norm(4, 2), max_age="limit", backend="numpy").table
    stars["radial_velocity"] *= 1024
    stars.rename_column("radial_velocity", "speed")
    stars.write("other.csv")
    options = "--prior norm:4,2 --max-age limit --backend numpy --column radial_velocity=speed --unit"
    err = shell(f"ages other.csv -o out.fits {options}", f"speed={1 / 1024} km/s").err
    assert_results(Table.read("out.fits"), expected)
    assert "radial_velocity=speed" in err


def test_table_without_radial_velocities(shell, stars):
    del stars["radial_velocity"]
    stars.write("other.csv")
    assert "radial_velocity" in shell("ages other.csv -o out.fits", status=1).err
    shell("ages other.csv -o out.fits --without-radial-velocity")
    assert_results(Table.read("out.fits"), zoomies.estimate_ages(stars, without_radial_velocity=True).table)


def test_no_rows_in_gives_no_rows_out(shell, stars):
    stars[:0].write("none.csv")
    assert "Rows: 0" in shell("ages none.csv -o out.csv").err
    assert pd.read_csv("out.csv")["dyn_age"].empty


def test_spreadsheet_error_flags_its_row(shell):
    Path("in.csv").write_text(f"{','.join(KINEMATICS)}\n#DIV/0!,2,30,4,5,6\n1,2,30,4,5,6\n")
    assert pd.read_csv(io.StringIO(shell("actions in.csv").out))["dyn_flag"].tolist() == [1, 0]


@pytest.mark.filterwarnings("always")
def test_repeated_warning_is_shown_once(shell, stars, small_batches):
    shell("actions stars.csv -o once.parquet")
    assert shell("actions once.parquet -o twice.parquet").err.count("warning: The input already has") == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ages nothing.csv -o out.csv", "no file nothing.csv"),
        ("ages stars.csv -o out.xlsx", "Cannot tell a format"),
        ("ages stars.csv -o nowhere/out.csv", "no folder"),
        ("ages stars.csv -o stars.csv --overwrite", "also the input"),
        ("ages stars.csv -o out.csv --column ra=alpha", "no column 'alpha'"),
        ("ages stars.csv -o out.csv --column ra", "QUANTITY=NAME"),
        ("ages stars.csv -o out.csv --unit parallax=kg", "'parallax' is in 'kg'"),
        ("ages stars.csv -o out.csv --column dec=ra --column ra=dec", "past 90"),
        ("ages stars.csv -o out.csv --calibration stars.csv", "stars.csv"),
        ("ages stars.csv -o out.csv --prior os:1", "no continuous distribution"),
        ("ages stars.csv -o out.csv --prior uniform:20,1", "zero everywhere"),
        ("ages stars.csv -o out.csv --max-age -1", "max_age"),
        ("calibrate stars.csv --age age -o stars.csv", "also the input"),
        ("calibrate stars.csv --age age -o nowhere/fit.nc", "no folder"),
        ("calibrate stars.csv --age age -o fit.nc --seed -1", "whole number"),
        ("star --ra 10", "--dec, --parallax, --pmra, --pmdec"),
        (f"star {NUMBERS} --radial-velocity 2000 --plot star.png", "UNBOUND"),
        (f"star {NUMBERS} --radial-velocity 0 --plot star.doc", "figure's format"),
        ("agse stars.csv", "invalid choice"),
    ],
)
def test_refusal_is_one_line_and_leaves_no_file(line, cause, shell, stars):
    out, err = shell(line, status=1)
    assert err.startswith("zoomies: error: ") and cause in err and err.count("\n") == 1 and not out
    assert list(Path().iterdir()) == [Path("stars.csv")]


def test_existing_file_needs_overwrite(shell, stars):
    Path("out.csv").write_text("precious")
    assert "--overwrite" in shell("actions stars.csv -o out.csv", status=1).err
    assert Path("out.csv").read_text() == "precious"
    shell("actions stars.csv -o out.csv --overwrite")
    assert len(pd.read_csv("out.csv")) == len(stars)


def test_fault_in_a_late_batch_leaves_no_file(shell, stars, small_batches):
    stars["dec"][-1] = 100
    write_table(stars, "late.parquet")
    assert "past 90" in shell("ages late.parquet -o out.parquet", status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["late.parquet", "stars.csv"]


def test_missing_library_and_unconverged_fit_are_one_line(shell, stars, monkeypatch):
    def fail(*_, **__):
        raise ConvergenceError(Diagnostics(1.5, 10, 10, 3, {"slope": (1.5, 10, 10)}), {})

    monkeypatch.setitem(sys.modules, "galpy", None)
    monkeypatch.setitem(vars(zoomies), "calibrate", fail)
    assert "pip install galpy" in shell("actions stars.csv --backend galpy", status=1).err
    assert "slope mixed worst" in shell("calibrate stars.csv --age age -o fit.nc", status=1).err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_the_old_file(stop, shell, stars):
    script = f"""
import signal, zoomies, zoomies.cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # which a job in the background lacks
zoomies.compute_actions = lambda stars: signal.raise_signal({stop.value})
zoomies.cli.main()
"""
    Path("out.csv").write_text("precious")
    words = [sys.executable, "-c", script, "actions", "stars.csv", "-o", "out.csv", "--overwrite"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "zoomies: interrupted\n")
    assert Path("out.csv").read_text() == "precious" and len(list(Path().iterdir())) == 2


def test_closed_pipe_is_quiet(shell, stars):
    reader, writer = os.pipe()
    os.close(reader)
    words = [PROGRAM, "actions", "stars.csv", "--backend", "numpy"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141 and "Error" not in done.stderr


@needs_real
@pytest.mark.parametrize(
    ("name", "rows", "complete"),
    [
        ("gaia_archive_binary2_TienParsecSample.vot", 247, 80),
        ("gaia_dr2_archive_praesepe-result.csv", 549, 113),
        ("gaia_dr3_all_columns_gdr3_sm.fits", 1000, 23),
        ("gaia_dr3_pandas_gaia_sample.parquet", 10000, 4886),
        ("aas_mrt_rampalli2021_praesepe.txt", 1030, 220),
        ("nasa_exoplanet_archive_ipac.txt", 6, 6),
        ("nasa_planets_2019.vot.gz", 3972, 1726),
        ("vizier_bsc5_semicolon_asu.tsv", 9110, 3099),
        ("vizier_gagne2018_tab.tsv --unit distance=pc", 708, 169),
    ],
)
def test_real_files(name, rows, complete, shell):
    name, *options = name.split()
    shell("actions -o out.parquet", REAL / name, *options)
    written = pd.read_parquet("out.parquet")
    solved = written["Jz"].notna() | (written["dyn_flag"] & int(zoomies.Flag.UNBOUND) > 0)
    assert (len(written), solved.sum()) == (rows, complete)


@needs_real
def test_real_files_that_need_an_answer(shell):
    assert "ambiguous" in shell("ages", REAL / "topcat_xmatch_blanco1_semicolon.csv", status=1).err
    assert "--unit 'distance=pc'" in shell("ages", REAL / "vizier_gagne2018_tab.tsv", status=1).err


def test_chemical_model_is_trained_saved_and_used(shell):
    chemistry = pytest.importorskip("catboost") and pytest.importorskip("zoomies.chemistry")
    giants = chemistry.simulate_giants(150)
    giants["APOGEE_ID"] = [f"2M{row}" for row in range(len(giants))]
    write_table(giants, "giants.fits")
    out = shell("chem-train giants.fits --age age --features C_FE N_FE -o mine --plot checks.pdf").out
    assert "C_FE, N_FE" in out and Path("checks.pdf").read_bytes().startswith(b"%PDF")
    assert "warning" not in shell("chem-ages giants.fits --model mine -o out.fits").err
    written, expected = Table.read("out.fits"), chemistry.estimate_ages(giants, model="mine").table
    assert written.colnames == giants.colnames + expected.colnames[1:]
    assert_results(written, expected)


@pytest.fixture
def simulated(shell):
    table = zoomies.simulate(300, seed=1)
    write_table(table, "a.fits")
    return table


def test_calibration_is_fitted_saved_and_used(shell, simulated):
    simulated["true_age"][0] = np.nan
    write_table(simulated, "labelled.fits")
    out = shell("calibrate labelled.fits --age true_age --model spline --seed 3 -o mine.nc").out
    fit = zoomies.load_calibration("mine.nc")
    assert "r-hat" in out and all(why in out for why in fit.record["left_out"]) and fit.record["left_out"]
    shell("ages a.fits --calibration mine.nc -o out.fits")
    assert_results(Table.read("out.fits"), zoomies.estimate_ages("a.fits", calibration=fit).table)


def test_samples_print_the_librarys_result(shell, simulated):
    write_table(zoomies.simulate(300, seed=2), "b.fits")
    write_table(known_stars()[[0, 0, 0]], "group.fits")
    results = {
        "population a.fits --by ra --bins 2 --seed 4": zoomies.infer_population(
            "a.fits", by="ra", bins=2, seed=4
        ),
        "compare a.fits b.fits --match ra": zoomies.compare_populations("a.fits", "b.fits", match=["ra"]),
        "group group.fits --max-age 9": zoomies.estimate_group_age("group.fits", max_age=9),
    }
    for line, result in results.items():
        assert shell(f"{line} --plot figure.svg --overwrite").out == f"{result}\n"
        assert "Gyr" in Path("figure.svg").read_text()


def test_demo(shell):
    out = shell("demo").out
    ages = {name: float(out.split(name)[1].split()[3]) for name in known_stars()["name"]}
    assert ages["AU Mic"] < ages["Barnard's star"] < ages["Kapteyn's star"]
    assert 65 <= int(out.split("68% interval: ")[1][:2]) <= 71
    assert Path("zoomies-demo.png").read_bytes().startswith(b"\x89PNG")
