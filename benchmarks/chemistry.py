"""Chemical ages of as many simulated giants as APOGEE DR17 has rows, beside the paper's plain recipe.

python benchmarks/chemistry.py [ROWS]    730,000 by default
"""

import time

import numpy as np
from _timing import best_of, report, size
from astropy import units as u
from astropy.coordinates import Galactocentric, SkyCoord
from catboost import CatBoostRegressor

from zoomies import chemistry
from zoomies.chemistry.luminosity import bolometric_correction, log_luminosity

MOST_TRAINING_ROWS, REPEATS = 6_000, 5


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


def main():
    giants = chemistry.simulate_giants(size(730_000))
    labelled = chemistry.simulate_giants(min(len(giants), MOST_TRAINING_ROWS), seed=1)
    trees = CatBoostRegressor(verbose=False, allow_writing_files=False)
    trees.fit(plain_features(labelled), np.log(labelled["age"]))
    start = time.perf_counter()
    seven = chemistry.train(labelled, features="boulet2024")
    took = time.perf_counter() - start
    print(f"Training with checks on {len(labelled):,} stars: {took:.0f} s")
    jobs = {
        "astropy and 1,000 trees (no intervals)": lambda: np.exp(trees.predict(plain_features(giants))),
        "zoomies, the shipped model": lambda: chemistry.estimate_ages(giants).table,
        "zoomies, the paper's seven features": lambda: chemistry.estimate_ages(giants, model=seven).table,
    }
    report("Table in, ages out", best_of(REPEATS, jobs))


if __name__ == "__main__":
    main()
