"""Chemical ages on published catalogues."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from zoomies import chemistry, datasets
from zoomies.catalog.columns import numbers
from zoomies.catalog.stars import as_table
from zoomies.chemistry import ChemFlag
from zoomies.chemistry.luminosity import bolometric_correction

needs_data = pytest.mark.skipif(not os.environ.get("ZOOMIES_DATA"), reason="ZOOMIES_DATA is not set")
VALIDATION = Path(__file__).parent.parent / "validation"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(VALIDATION)
    return runpy.run_path(str(VALIDATION / "chemistry.py"))


@needs_data
def test_the_bolometric_fit_follows_the_grid(script):
    *atmosphere, expected = script["correction_grid"]()
    errors = bolometric_correction(*atmosphere) - expected
    assert errors.std() < 0.01 and np.abs(errors[atmosphere[0] >= 4000]).max() < 0.03


@needs_data
def test_native_allstar_columns_give_seismic_masses():
    stars = as_table(datasets.path("montalban2021_dr17.fits"))
    stars.rename_column("mass", "seismic")
    found = chemistry.compute_features(stars, ["MASS"])
    assert np.nanmedian(numbers(found, "MASS") / numbers(stars, "seismic")) == pytest.approx(1, abs=0.05)


@needs_data
@pytest.mark.parametrize(
    ("filename", "age"), [("montalban2021_dr17.fits", "age"), ("dr17_age_outliers.csv", "APOKASC2_AGE")]
)
def test_the_papers_features_and_cuts_run_on_native_tables(filename, age):
    stars = as_table(datasets.path(filename))
    model = chemistry.train(stars, age=age, features="boulet2024", grid={"decay": [0.5]}, checks=False)
    table = chemistry.estimate_ages(stars, model=model).table
    flagged = sum(numbers(stars, f"{element}_FE_FLAG") for element in ("CI", "N", "MG", "SI", "CE"))
    assert table.colnames[0] == "GAIAEDR3_SOURCE_ID"
    assert (table["chem_flag"] & ChemFlag.FLAGGED_ABUNDANCE != 0)[flagged > 0].all()
    assert np.array_equal(table["chem_flag"] & ChemFlag.LOW_CERIUM != 0, numbers(stars, "CE_FE") <= -0.46)
    assert (~table["chem_age"].mask).sum() >= model.record["stars"] >= 30
