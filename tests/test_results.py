"""The committed results of `make validate` are from this source."""

import runpy
from pathlib import Path

import pytest

from zoomies import load_calibration
from zoomies.actions.potential import MILKY_WAY
from zoomies.model.disc_fit import disc_frame

STAMP = runpy.run_path(str(Path(__file__).parent.parent / "validation" / "stamp.py"))


@pytest.mark.parametrize("name", STAMP["DEPENDS"])
def test_results_are_not_stale(name):
    assert STAMP["read_results"](name)


def test_the_shipped_calibration_is_the_chosen_one():
    chosen, disc = STAMP["read_results"]("disc")["shipped"], load_calibration("disc")
    assert disc.record["form"] == chosen["form"] and disc.diagnostics.converged
    assert disc.frame == disc_frame(MILKY_WAY, chosen["lead"]) == disc_frame(MILKY_WAY)
