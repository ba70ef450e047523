"""PyPI's zoomies, run in the Python that ZOOMIES_PEER names."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import zoomies

_FIT = """
import time, astropy.table, numpy, zoomies
ln_Jz, ages = numpy.load("sample.npy")
start = time.perf_counter()
fit = zoomies.KinematicAgeSpline(ln_Jz, ages, 0.1 * ages)
fit.fit_mono_spline(progress_bar=False)
times = [time.perf_counter() - start]
fit.write(directory="model/")
if len(stars := astropy.table.QTable.read("stars.ecsv")):
    start = time.perf_counter()
    fit.evaluate_ages(numpy.log(zoomies.calc_jz(stars)["Jz"].value))
    times.append(time.perf_counter() - start)
numpy.save("times.npy", times)
"""


def peer_fit(Jz, ages, undated=0):
    """Its calibration, and the seconds that it takes to fit and then to date `undated` simulated stars."""
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "sample.npy"), [np.log(Jz, dtype=float), ages])
        zoomies.simulate(undated, errors=False).write(Path(folder, "stars.ecsv"))
        python = Path(os.environ["ZOOMIES_PEER"]).absolute()
        done = subprocess.run([python, "-c", _FIT], cwd=folder, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return zoomies.load_calibration(Path(folder, "model")), *np.load(Path(folder, "times.npy"))
