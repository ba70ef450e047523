"""Chemical ages of as many simulated giants as APOGEE DR17 has rows, beside the paper's plain recipe."""

import os
import time

import numpy as np
from astropy import units as u
from astropy.coordinates import Galactocentric, SkyCoord
from catboost import CatBoostRegressor

from zoomies import chemistry
from zoomies.chemistry.luminosity import bolometric_correction, log_luminosity

ROWS, TRAINING_ROWS, REPEATS = 730_000, 6_000, 5


def plain_features(giants):
    """The paper's seven, with Z and U from one astropy transform."""
    c = {name: np.asarray(column) for name, column in giants.columns.items()}
    galactic = SkyCoord(
        c["RA"] * u.deg,
        c["DEC"] * u.deg,
        u.kpc / c["GAIAEDR3_PARALLAX"],
        pm_ra_cosdec=c["GAIAEDR3_PMRA"] * u.mas / u.yr,
        pm_dec=c["GAIAEDR3_PMDEC"] * u.mas / u.yr,
        radial_velocity=c["VHELIO_AVG"] * u.km / u.s,
    ).transform_to(Galactocentric())
    correction = bolometric_correction(c["TEFF"], c["LOGG"], c["FE_H"])
    light = log_luminosity(c["K"], c["AK_TARG"], c["GAIAEDR3_PARALLAX"], correction)
    ratios = c["CI_FE"] - c["N_FE"], c["MG_FE"] - c["CE_FE"], (c["MG_FE"] + c["SI_FE"]) / 2
    # float32, one feature after another, is the layout that CatBoost reads fastest.
    return np.array([*ratios, c["TEFF"], light, galactic.z.value, galactic.v_x.value], np.float32).T


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main():
    giants, labelled = chemistry.simulate_giants(ROWS), chemistry.simulate_giants(TRAINING_ROWS, seed=1)
    trees = CatBoostRegressor(verbose=False, allow_writing_files=False)
    trees.fit(plain_features(labelled), np.log(labelled["age"]))
    start = time.perf_counter()
    seven = chemistry.train(labelled, features="boulet2024")
    took = time.perf_counter() - start
    print(f"Cores: {os.process_cpu_count()}. Training with checks on {TRAINING_ROWS:,} stars: {took:.0f} s")
    jobs = {
        "astropy and 1,000 trees (no intervals)": lambda: np.exp(trees.predict(plain_features(giants))),
        "zoomies, the shipped model": lambda: chemistry.estimate_ages(giants).table,
        "zoomies, the paper's seven features": lambda: chemistry.estimate_ages(giants, model=seven).table,
    }
    best = np.min([[seconds(job) for job in jobs.values()] for _ in range(REPEATS)], axis=0)
    print(f"{ROWS:,} rows, best of {REPEATS}:")
    for name, took in zip(jobs, best, strict=True):
        print(f"  {name:40}{took:6.3f} s{best[0] / took:6.1f}x")


if __name__ == "__main__":
    main()
