"""The published catalogues, and fetching them."""

import hashlib
import os
import threading
from functools import cache, partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from astropy.table import join

from zoomies import InputError, datasets
from zoomies.catalog.columns import KINEMATICS, numbers, resolve

needs_data = pytest.mark.skipif(not os.environ.get("ZOOMIES_DATA"), reason="ZOOMIES_DATA is not set")
load = cache(datasets.load)

# Stars with full kinematics, and with an age too where the catalogue has ages.
LABELLED = {
    "kepler": 3292,
    "tess": 1739,
    "k2": 4616,
    "harps": 1048,
    "clusters": 829,
    "occam": 1064,
    "corot": 604,
}
UNLABELLED = {"gaia_50pc": 8000, "gaia_distant": 12000, "koi": 283, "toi": 121, "kepler_cool_dwarfs": 486}


@needs_data
@pytest.mark.parametrize(("name", "expected"), (LABELLED | UNLABELLED).items())
def test_number_of_usable_stars(name, expected):
    values = resolve(load(name), KINEMATICS).values
    usable = np.isfinite(list(values.values())).all(axis=0) & (values["parallax"] > 0)
    if name in LABELLED:
        usable &= np.isfinite(numbers(load(name), "age"))
    assert usable.sum() == expected


@needs_data
@pytest.mark.parametrize("name", datasets.names())
def test_table_is_clean(name):
    table = load(name)
    assert table.meta["credit"]
    assert ("parallax" in table.columns) != ("distance" in table.columns)
    assert {"source_id", "name"} & {*table.colnames}
    for column in table.itercols():
        if column.dtype.kind == "f":
            assert not np.isin(np.ma.compressed(column), [-999, -9999]).any()
            assert not np.isnan(np.ma.compressed(column)).any()
    if "age" in table.columns:
        age, low, high = (numbers(table, column) for column in ("age", "age_p16", "age_p84"))
        assert table["age"].unit == table["age_p16"].unit == table["age_p84"].unit == "Gyr"
        assert 0.1 < np.nanmedian(age) < 16
        assert np.mean((low > age) | (high < age)) < 0.05


@needs_data
def test_labels_past_the_age_of_the_universe_are_kept():
    assert (load("k2")["age"] > 14).sum() > 700


@needs_data
@pytest.mark.parametrize("motion", ["pmra", "pmdec"])
def test_kepler_velocities_give_back_gaias_proper_motions(motion):
    both = join(load("kepler"), load("apokasc2")["KIC", motion], keys="KIC", metadata_conflicts="silent")
    km_per_s = 4.74 * both["distance"] * (both[f"{motion}_1"] - both[f"{motion}_2"])
    assert len(both) > 3000
    assert np.ma.median(np.abs(km_per_s)) < 0.5


@needs_data
def test_k2_giants_reflect_the_suns_motion():
    # The Sun moves towards (271, +30) degrees, so stars on that side approach and the others recede.
    stars = resolve(load("k2"), KINEMATICS).values
    ra, dec = np.radians(stars["ra"] - 271), np.radians(stars["dec"])
    towards = np.sin(dec) * np.sin(np.radians(30)) + np.cos(dec) * np.cos(np.radians(30)) * np.cos(ra)
    assert np.nanmean(stars["radial_velocity"][towards > 0.3]) < -10
    assert np.nanmean(stars["radial_velocity"][towards < -0.3]) > 10


@needs_data
def test_clusters_that_straddle_zero_are_in_place():
    clusters = load("clusters")
    assert clusters["ra"][clusters["name"] == "NGC_7789"].tolist() == [359.33]


@needs_data
@pytest.mark.parametrize("name", ["apokasc2", "corot", "montalban", "age_outliers", "halo_giants"])
def test_abundances_keep_allstar_names(name):
    assert {"TEFF", "LOGG", "FE_H", "ALPHA_M", "C_FE", "N_FE"} <= {*load(name).colnames}


@needs_data
def test_apokasc2_has_each_star_once():
    stars = load("apokasc2")
    assert len(stars) == len({*stars["KIC"]}) == 6418
    assert {"RGB", "RC"} <= {*stars["state"].tolist()}


@needs_data
@pytest.mark.parametrize("filename", datasets.sources())
def test_checksum(filename):
    digest = hashlib.sha256(datasets.path(filename).read_bytes()).hexdigest()
    assert digest == datasets.sources()[filename]["sha256"]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A small stand-in for one catalogue, on a local server."""
    file = tmp_path / "gaia_dr3_50pc.csv"
    file.write_text("SOURCE_ID,ra\n4472832130942575873,269.4\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    source = {
        "url": f"http://127.0.0.1:{server.server_port}/{file.name}",
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
        "credit": "A test",
    }
    monkeypatch.setattr(datasets, "sources", lambda: {file.name: source})
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.delenv("ZOOMIES_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield file
    server.shutdown()
    server.server_close()


def test_download_happens_once(served):
    assert datasets.load("gaia_50pc")["source_id"].tolist() == [4472832130942575873]
    served.unlink()
    assert datasets.load("gaia_50pc").meta["credit"] == "A test"


def test_changed_download_is_refused(served):
    served.write_text("something else")
    with pytest.raises(InputError, match="SHA256"):
        datasets.load("gaia_50pc")


def test_failed_download_says_how_to_work_offline(served):
    served.unlink()
    with pytest.raises(InputError, match="404.*ZOOMIES_DATA"):
        datasets.load("gaia_50pc")


def test_folder_without_the_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOOMIES_DATA", str(tmp_path))
    with pytest.raises(InputError, match="has no miglio2021_kepler.fits"):
        datasets.load("kepler")
