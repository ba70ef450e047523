"""The labelled samples that the shipped calibration is fitted to, and how a calibration is judged on one."""

import functools

import numpy as np
from astropy.table import QTable, vstack
from stamp import RESULTS

import zoomies
from zoomies.catalog.columns import KINEMATICS
from zoomies.population.inference import best_mean_age
from zoomies.population.members import Members
from zoomies.scores import AGES, coverage, score_field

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


def without(survey):
    """The disc calibration that never saw a survey."""
    return zoomies.load_calibration(RESULTS / f"disc_without_{survey}.nc")


@functools.cache
def scored(survey):
    """The stars that count in a survey's scores: labels below 14 Gyr, and vT above 50 km/s."""
    from zoomies.model.fit import prepare

    stars = labelled()[labelled()["survey"] == survey]
    found = prepare(stars, **LABELS, model="spline").posterior.sample.stars
    keep = (found["age"] < 14) & (found["Lz"] / found["R"] > 50)
    return stars[found["row"][keep]], {name: column[keep] for name, column in found.items()}


def judge(calibration, survey, exact=False):
    """A calibration's measures on a survey. The population's mean uses no labels."""
    from scipy.stats import spearmanr

    table, stars = scored(survey)
    members = Members.of(table, calibration, False, None, None)
    labels, widths = stars["age"][members.rows], stars["width"][members.rows] * (not exact)
    each = score_field(members.evidence.log_likelihood(members.rows, AGES), labels, widths)
    return {
        "stars": len(labels),
        "spearman": spearmanr(each["dyn_age_mean"], labels).statistic,
        "information": each["information"].mean(),
        "mean_label": labels.mean(),
        "mean_age": best_mean_age(members),
        **{f"coverage_{level}": share for level, share in coverage(each["rank"]).items()},
        "flat_prior_bias": np.mean(each["dyn_age_mean"] - labels),
        **{f"flat_prior_coverage_{level}": share for level, share in coverage(each["flat_rank"]).items()},
    }
