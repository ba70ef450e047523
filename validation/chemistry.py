"""Refit the shipped chemical model, or measure how well it does on published catalogues.

python validation/chemistry.py refit    writes zoomies/calibrations/chem_*
python validation/chemistry.py          writes validation/results/chemistry.json
"""

import argparse
import json
import os
import re
import time
import warnings
from dataclasses import replace

import numpy as np
from astropy.table import Table, vstack
from fields import without
from numpy.polynomial.polynomial import polyvander
from scipy.optimize import least_squares
from stamp import SHIPPED, write_results

import zoomies
from zoomies import chemistry, datasets
from zoomies.catalog.columns import numbers
from zoomies.chemistry import ChemFlag
from zoomies.chemistry.checks import errors_by_age
from zoomies.chemistry.luminosity import FIT_RANGES, correction_terms
from zoomies.chemistry.regression import out_of_fold, split
from zoomies.chemistry.samples import UNIVERSE
from zoomies.posterior import flat_prior

SEEDS = (0, 1, 2)
MODEL, CORRECTIONS = SHIPPED / "chem_apokasc2.npz", SHIPPED / "chem_bolometric.json"


def apokasc2():
    """The stars with a seismic evolutionary state and a label younger than the Universe."""
    stars = datasets.load("apokasc2")
    return stars[np.isin(stars["state"], ["RGB", "RC"]) & (numbers(stars, "age") < UNIVERSE)]


def correction_grid():
    """teff, logg, fe_h and the correction, at the nodes of Casagrande & VandenBerg's grid in range."""
    axes = np.array(datasets.path("casagrande2014_header.data").read_text().split("\n", 1)[1].split(), float)
    teffs, loggs, lengths = np.split(axes, [31, 44])
    nodes = [
        (teff, logg) for logg, length in zip(loggs, lengths, strict=True) for teff in teffs[: int(length)]
    ]
    _, *blocks = re.split(r"\[Fe/H\] = *(\S+).*\n", datasets.path("casagrande2014_ks.data").read_text())
    grid = np.array(
        [
            (*node, float(fe_h), float(correction))
            for fe_h, block in zip(blocks[::2], blocks[1::2], strict=True)
            for node, correction in zip(nodes, block.split(), strict=True)
        ]
    )
    low, high = np.transpose(list(FIT_RANGES.values()))
    return grid[((grid[:, :3] >= low) & (grid[:, :3] <= high)).all(axis=1)].T


def refit():
    *atmosphere, corrections = correction_grid()
    coolness, terms = correction_terms(*atmosphere)
    design = np.hstack([polyvander(coolness, 4) * np.reshape(term, (-1, 1)) for term in terms])
    quartics = np.linalg.lstsq(design, corrections)[0].round(7)
    errors = design @ quartics - corrections
    fit = {"credit": datasets.sources()["casagrande2014_ks.data"]["credit"]}
    fit |= {"rms_error": errors.std().round(4), "greatest_error": np.abs(errors).max().round(4)}
    CORRECTIONS.write_text(json.dumps(fit | {"quartics": quartics.reshape(-1, 5).tolist()}, indent=1) + "\n")
    model = chemistry.train(apokasc2())
    model.save(MODEL)
    print(model)


def judge(ages, labels):
    """Each star's label and median, and its posterior's density at the label and share below it."""
    density, step = ages.pdf(), ages.grid[1]
    below = np.cumulative_sum((density[:, 1:] + density[:, :-1]) * step / 2, axis=1, include_initial=True)

    def at_labels(curves):
        return np.array([np.interp(x, ages.grid, curve) for x, curve in zip(labels, curves, strict=True)])

    found = {
        "median": numbers(ages.table, ages.column),
        "density": at_labels(density),
        "below": at_labels(below),
    }
    return Table({"label": labels, **found})


def score(stars):
    """Error, coverage and log density of judged stars. No age counts as the worst error and a miss."""
    errors = np.nan_to_num(np.abs(stars["median"] / stars["label"] - 1), nan=np.inf)
    return {
        "stars": len(stars),
        "undated": int(np.isinf(errors).sum()),
        "median_error": np.median(errors),
        **{f"coverage_{x}": np.mean(np.abs(stars["below"] - 0.5) < x / 200) for x in (68, 95)},
        "log_density": np.nanmean(np.log(stars["density"])),
    }


def held_out(stars, seed):
    """Each outer fold's stars, and their ages from a model tuned and fitted without them."""
    for training, held in split(len(stars), seed):
        model = chemistry.train(stars[training], seed=seed, checks=False)
        yield stars[held], chemistry.estimate_ages(stars[held], model=model)


def cross_validation(folds):
    stars = vstack([judge(ages, numbers(part, "age")) for part, ages in folds])
    clump = np.concatenate([part["state"] == "RC" for part, _ in folds])
    sparse = np.concatenate([ages.table["chem_flag"] & ChemFlag.SPARSE != 0 for _, ages in folds])
    dated = stars[np.isfinite(stars["median"])]
    return {
        "all": score(stars),
        "red_clump": score(stars[clump]),
        "branch": score(stars[~clump]),
        "sparse": score(stars[sparse]),
        "thirds": [score(dated[rows]) for rows in np.array_split(np.argsort(dated["median"]), 3)],
        "by_age": errors_by_age(np.array(dated["median"]), np.array(dated["label"])),
    }


def other_labels(folds):
    """The same held-out stars and spectra, against Miglio et al.'s seismic ages."""
    kepler, judged = datasets.load("kepler"), []
    labels = dict(zip(kepler["KIC"], numbers(kepler, "age"), strict=True))
    for stars, ages in folds:
        theirs = np.array([labels.get(kic, np.inf) for kic in stars["KIC"]], float)
        judged.append(judge(ages, theirs)[theirs < UNIVERSE])
    return score(vstack(judged))


def shifted(stars, features, offsets):
    """Stars' features, less an offset in each."""
    return {name: numbers(stars, name) - offset for name, offset in zip(features, offsets, strict=True)}


def zero_points(stars, model):
    """The offsets in the features that best reconcile predictions with labels."""
    x, ln_age = np.array([numbers(stars, name) for name in model.features]).T, np.log(numbers(stars, "age"))
    scale = np.array([100 if name == "TEFF" else 0.1 for name in model.features])  # a normal prior on each

    def residuals(steps):
        return np.append((model.regressor(x - (steps - 10) * scale) - ln_age) / 0.4, steps - 10)

    steps = least_squares(residuals, np.full(len(scale), 10.0), diff_step=0.01, loss="soft_l1").x
    return (steps - 10) * scale


def corot():
    """Another field and another pipeline. Each star's offsets are fitted to the other folds' stars."""
    everything, model = datasets.load("corot"), chemistry.load_model()
    table = chemistry.estimate_ages(everything).table
    stars = everything[~table["chem_age"].mask]
    labels = numbers(stars, "age")
    plain, corrected = judge(chemistry.estimate_ages(stars), labels), []
    for training, held in split(len(stars), 0):
        moved = shifted(stars[held], model.features, zero_points(stars[training], model))
        corrected.append(judge(chemistry.estimate_ages(moved), labels[held]))
    ratios = np.array(plain["median"] / labels)
    scales = out_of_fold(lambda training, _: np.median(ratios[training]), len(stars), 0)
    shifts = chemistry.compare_samples(apokasc2(), everything)
    return {
        "stars": len(everything),
        "flags": ChemFlag.counts(table["chem_flag"]),
        "as_published": score(plain),
        "age_ratio": np.median(ratios),
        "median_error_with_age_scale": np.median(np.abs(ratios / scales - 1)),
        "with_zero_points": score(vstack(corrected)),
        "trained_on_corot": score(vstack([judge(ages, numbers(x, "age")) for x, ages in held_out(stars, 0)])),
        "label_error": np.median(np.log(numbers(stars, "age_p84") / numbers(stars, "age_p16")) / 2),
        "ks": dict(shifts.iterrows("feature", "ks")),
    }


def field_prior(dynamical, density):
    """The prior under which these stars' dynamical posteriors average to an age density."""
    likelihoods, weights = dynamical.pdf(~dynamical.table["dyn_age"].mask), np.ones_like(density)
    for _ in range(30):
        weights *= density / np.mean(likelihoods * weights / (likelihoods @ weights)[:, None], axis=0)
        weights /= weights.max()
    return lambda ages: np.interp(ages, dynamical.grid, weights)


def under_each_prior(stars, chemical, disc):
    """Each clock alone and both together. The field's prior rests on training labels only."""
    flat = zoomies.estimate_ages(stars, calibration=disc)
    prior = field_prior(flat, np.exp(chemical.log_prior(np.array([0]))[:, 0]))
    field = zoomies.estimate_ages(stars, calibration=disc, prior=prior)
    return {
        "flat prior: orbit": flat,
        "flat prior: chemistry": replace(flat, log_likelihood=flat_prior).combine(chemical),
        "flat prior: both": flat.combine(chemical),
        "field's prior: orbit": field,
        "field's prior: chemistry": chemical,
        "field's prior: both": field.combine(chemical),
        "chemical.combine(dynamical)": chemical.combine(flat),
    }


def both_clocks(folds):
    """Kepler giants kept out of the chemical model, and a disc calibration that saw no Kepler star."""
    disc, judged = without("kepler"), {}
    for stars, chemical in folds:
        with warnings.catch_warnings(action="ignore"):  # that the clocks disagree on a few stars
            found = under_each_prior(stars, chemical, disc)
        both = ~chemical.table["chem_age"].mask & ~found["flat prior: orbit"].table["dyn_age"].mask
        for name, ages in found.items():
            judged.setdefault(name, []).append(judge(ages, numbers(stars, "age"))[both])
    return {name: score(vstack(parts)) for name, parts in judged.items()}


def validate():
    stars = apokasc2()
    start = time.perf_counter()
    chemistry.train(stars)
    timing = {"stars": len(stars), "seconds": time.perf_counter() - start, "cores": os.process_cpu_count()}
    folds = {seed: list(held_out(stars, seed)) for seed in SEEDS}
    results = {
        "training": timing,
        "cross_validation": {seed: cross_validation(folds[seed]) for seed in SEEDS},
        "other_labels": other_labels(folds[SEEDS[0]]),
        "corot": corot(),
        "both_clocks": both_clocks(folds[SEEDS[0]]),
    }
    write_results("chemistry", results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", nargs="?", choices=["refit", "validate"], default="validate")
    {"refit": refit, "validate": validate}[parser.parse_args().task]()
