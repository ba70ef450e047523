"""Dask DataFrames and LSDB catalogues give what a table in memory gives, lazily and in order."""

import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import zoomies
from zoomies.catalog.cells import unmask
from zoomies.catalog.columns import KINEMATICS
from zoomies.cli import run

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def stars():
    frame = pd.read_csv(Path(__file__).parent / "data" / "agama_actions.csv", comment="#")[list(KINEMATICS)]
    frame["source_id"] = pd.array(4472832130942575873 + np.arange(len(frame)), "Int64")
    frame["parallax_error"] = 0.02
    frame.loc[3, "source_id"], frame.loc[5, "pmra"], frame.loc[3000, "parallax"] = pd.NA, np.nan, -1
    return frame


def assert_same(frame, table):
    assert frame["source_id"].tolist() == [pd.NA if i is None else i for i in table["source_id"].tolist()]
    for name in table.colnames[1:]:
        np.testing.assert_array_equal(frame[name], unmask(table[name])[0], name, strict=True)


def test_streamed_in_memory_and_dask_are_equal(stars, tmp_path):
    lazy = dd.from_pandas(stars, npartitions=7)
    lazy.to_parquet(tmp_path / "parts", write_index=False)
    assert run(["ages", str(tmp_path / "parts"), "-o", str(tmp_path / "ages.parquet")]) == 0
    expected, found = zoomies.estimate_ages(stars).table, zoomies.estimate_ages(lazy).compute()
    assert_same(found, expected)
    assert_same(pd.read_parquet(tmp_path / "ages.parquet").assign(source_id=stars["source_id"]), expected)
    pd.testing.assert_frame_equal(found[stars.columns], stars)


def test_options_reach_each_partition_even_an_empty_one(stars):
    options = {"prior": stats.norm(4, 2), "calibration": zoomies.load_calibration("sagear2024-msto")}
    lazy = dd.from_pandas(stars.assign(row=stars.index), npartitions=4)
    found = zoomies.estimate_ages(lazy[lazy["row"] >= 2500], backend="numpy", **options).compute()
    assert_same(found, zoomies.estimate_ages(stars[2500:], backend="numpy", **options).table)


def test_nothing_is_read_until_asked_but_columns_are_checked_at_once(stars):
    def unreadable(part):
        raise OSError("it was read")

    lazy = dd.from_map(unreadable, [0], meta=stars[:0])
    actions = zoomies.compute_actions(lazy)
    assert actions.dtypes["Jz"] == np.float32
    with pytest.raises(OSError, match="it was read"):
        actions.compute()
    with pytest.raises(zoomies.InputError, match="no column for pmdec"):
        zoomies.compute_actions(lazy.drop(columns="pmdec"))


@pytest.mark.filterwarnings("ignore:The input already has result columns")
def test_earlier_results_are_kept(stars):
    found = zoomies.compute_actions(dd.from_pandas(stars.assign(Jz=-1.0), npartitions=2)).compute()
    assert (found["Jz_input"] == -1).all()
    assert_same(found, zoomies.compute_actions(stars))


def test_lsdb_catalogue(stars, tmp_path):
    lsdb = pytest.importorskip("lsdb")
    built = lsdb.from_dataframe(
        stars.dropna(subset="source_id"), lowest_order=0, highest_order=0, margin_threshold=None
    )
    built.write_catalog(tmp_path / "hats", progress_bar=False)
    catalogue = lsdb.open_catalog(tmp_path / "hats")
    ages = zoomies.estimate_ages(catalogue)
    assert isinstance(ages, lsdb.Catalog) and ages.npartitions == 12
    found = ages.compute()
    assert found.index.equals(catalogue.compute().index)
    assert_same(found.sort_values("source_id"), zoomies.estimate_ages(stars.drop(3)).table)


def test_worker_killed_midway(stars, tmp_path):
    def read(start):
        """The first worker to reach the middle dies on the spot, with all that it holds."""
        if start == 2000 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return stars[start : start + 500]

    lazy = zoomies.estimate_ages(dd.from_map(read, range(0, len(stars), 500), meta=stars[:0]))
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        cluster.get_client() as client,
    ):
        before = set(client.run(os.getpid).values())
        found = lazy.compute()
        assert before - set(client.run(os.getpid).values())
    assert_same(found, zoomies.estimate_ages(stars).table)
