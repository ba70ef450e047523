"""PyPI's zoomies, run in the Python that ZOOMIES_PEER names."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import zoomies

# It samples two chains, which run side by side only if JAX is told of two devices.
_FIT = """
import time, numpy, numpyro
numpyro.set_host_device_count(2)
import zoomies
ln_Jz, ages = numpy.load("sample.npy")
start = time.perf_counter()
fit = zoomies.KinematicAgeSpline(ln_Jz, ages, 0.1 * ages)
fit.fit_mono_spline(progress_bar=False)
fitted = time.perf_counter()
fit.write(directory="model/")
written = time.perf_counter()
fit.evaluate_ages(ln_Jz[:2500])
print(fitted - start, time.perf_counter() - written)
"""


def peer_fit(Jz, ages):
    """Its calibration, and the seconds that it takes to fit and then to date 2,500 of the stars."""
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "sample.npy"), [np.log(Jz, dtype=float), ages])
        python = Path(os.environ["ZOOMIES_PEER"]).absolute()
        done = subprocess.run([python, "-c", _FIT], cwd=folder, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return zoomies.load_calibration(Path(folder, "model")), *map(float, done.stdout.split()[-2:])
