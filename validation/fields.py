"""The labelled samples that the shipped calibration is fitted to."""

import functools

from astropy.table import QTable, vstack

import zoomies
from zoomies.catalog.columns import KINEMATICS

FIELDS = ("kepler", "tess", "k2", "harps")
SURVEYS = (*FIELDS, "clusters")
LABELS = {"age": "age", "age_bounds": ("age_p16", "age_p84"), "survey": "survey"}


@functools.cache
def labelled() -> QTable:
    """Every survey in one table, with Gaia's six columns, the labels and `survey`."""
    parts, credits = [], []
    for name in SURVEYS:
        stars = zoomies.read_stars(zoomies.datasets.load(name))
        parts.append(QTable({column: stars[column] for column in (*KINEMATICS, "age", "age_p16", "age_p84")}))
        parts[-1]["survey"] = name
        credits.append(stars.meta["credit"])
    table = vstack(parts, metadata_conflicts="silent")
    table.meta["credit"] = "; ".join(credits)
    return table
