"""Measure the disc model on surveys that it has not seen, or refit the shipped calibration.

python validation/disc.py          writes validation/results/disc.json and disc_without_*.nc
python validation/disc.py refit    writes zoomies/calibrations/disc.nc, in the form that those results chose
"""

import argparse
import copy
import functools
from dataclasses import replace

import numpy as np
from ceiling import ceiling
from fields import FIELDS, LABELS, SURVEYS, judge, labelled, scored
from stamp import RESULTS, SHIPPED, read_results, write_results

import zoomies
from zoomies.actions.potential import MILKY_WAY
from zoomies.model.disc_fit import disc_frame
from zoomies.model.fit import prepare, sampled
from zoomies.sampler import find_mode
from zoomies.smoothing import AGE_NODES, trapezoid_weights

NO_FLOORS = {"thick_ln_floor": -20.0, "halo_ln_floor": -20.0}
FORMS = {  # the parameters that each holds fixed, and its share of wrong labels
    "all free": ({}, 0),
    "no hot young stars": (NO_FLOORS, 0),
    "5% wrong labels": ({}, 0.05),
    "5% wrong labels, no hot young stars": (NO_FLOORS, 0.05),
    "no thick disc": ({"thick_ln_odds": -20.0, "thick_ln_floor": -20.0}, 0),
    "one heating for all radii": ({"zone_shift": np.zeros((2, 2))}, 0),
    "vertical spread 0.25": ({"ln_spread": np.log(0.25)}, 0),
    "vertical spread 0.5": ({"ln_spread": np.log(0.5)}, 0),
}
LEADS = np.array([10, 14, 18])  # km/s


@functools.cache
def prepared(lead):
    return prepare(labelled(), **LABELS, frame=disc_frame(MILKY_WAY, lead))


def others(fit, unseen):
    sample = fit.posterior.sample
    return ~np.isin(sample.stars["survey"], [sample.surveys.index(name) for name in unseen])


def best_lead(unseen):
    """How far the Sun runs ahead of the circular speed, by the likelihood of the other surveys."""
    heights = [find_mode(fit.posterior.problem(others(fit, unseen)))[1] for fit in map(prepared, LEADS)]
    bend, slope, _ = np.polyfit(LEADS, heights, 2)
    return round(-slope / bend / 2)


def with_wrong_labels(chunks, share):
    """A wrong label is drawn from its survey's labels, whatever the star's age."""
    labels, widths = chunks["labels"].copy(), trapezoid_weights(AGE_NODES)
    for survey in np.unique(chunks["survey"]):
        own = labels[chunks["survey"] == survey]
        chance = np.einsum("k,cks->cs", own.mean(axis=(0, 2)) / widths, own)
        labels[chunks["survey"] == survey] = (1 - share) * own + share * chance[:, None] * widths[:, None]
    return chunks | {"labels": labels}


def in_form(form, lead):
    fit, (fixed, wrong) = prepared(lead), FORMS[form]
    posterior = copy.copy(fit.posterior)
    posterior.priors = posterior.priors | {name: (np.array(value), 0.01) for name, value in fixed.items()}
    posterior.chunks = with_wrong_labels(posterior.chunks, wrong)
    return replace(fit, posterior=posterior)


@functools.cache
def fitted(form, lead, unseen):
    fit = in_form(form, lead)
    keep = others(fit, unseen)
    surveys = [name for name in fit.record["surveys"] if name not in unseen]
    return replace(fit.refit(keep), record=fit.record | {"stars": int(keep.sum()), "surveys": surveys})


def choose(unseen):
    """The lead and the form, with each other field left out in turn. Both goals count alike: information in
    units of 0.1 nats, less the population's error in units of 1 Gyr."""
    lead, forms = best_lead(unseen), {}
    for form in FORMS:
        inner = [judge(fitted(form, lead, unseen | {name}), name) for name in FIELDS if name not in unseen]
        forms[form] = {
            "information": np.mean([x["information"] for x in inner]),
            "error": np.mean([abs(x["mean_age"] - x["mean_label"]) for x in inner]),
        }
    form = max(forms, key=lambda name: forms[name]["information"] / 0.1 - forms[name]["error"])
    print("Without", *unseen or ["nothing"], ":", form, lead, flush=True)
    return {"form": form, "lead": lead, "forms": forms}


def validate():
    results = {"choices": {name: choose(frozenset({name})) for name in SURVEYS}, "disc": {}}
    for name, choice in results["choices"].items():
        calibration = fitted(choice["form"], choice["lead"], frozenset({name}))
        calibration.save(RESULTS / f"disc_without_{name}.nc")
        results["disc"][name] = judge(calibration, name)
    paper = zoomies.load_calibration("sagear2024-rgb")
    results |= {
        "paper": {name: judge(paper, name) for name in FIELDS},
        "ceiling": {name: ceiling(scored(name)[1]) for name in FIELDS},
        "shipped": choose(frozenset()),
    }
    write_results("disc", results)


def refit():
    results = read_results("disc")
    form, lead = results["shipped"]["form"], results["shipped"]["lead"]
    fit = sampled(in_form(form, lead))
    errors = [results["disc"][name]["mean_age"] - results["disc"][name]["mean_label"] for name in FIELDS]
    record = fit.record | {"form": form, "systematic": round(np.sqrt(np.mean(np.square(errors))), 2)}
    step = len(fit.draws["ln_scale"][0]) // 500
    draws = {name: values[:, ::step].astype("float32") for name, values in fit.draws.items()}
    replace(fit, draws=draws, record=record).save(SHIPPED / "disc.nc")
    print(fit, fit.diagnostics, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", nargs="?", choices=["refit", "validate"], default="validate")
    {"refit": refit, "validate": validate}[parser.parse_args().task]()
