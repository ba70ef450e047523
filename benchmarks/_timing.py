"""What the benchmarks share: clocks, simulated stars and a table of ratios."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table

import zoomies
from zoomies.catalog.cells import floats

PROGRAM = Path(sys.executable).with_name("zoomies")
POOL = 200_000  # distinct simulated stars; a longer table repeats them

# A child starts with its parent's peak memory, so a small process stands between us and the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    peak: float  # GB
    printed: str


def size(default):
    """The number of rows: the script's argument, if it has one."""
    rows = int(float(sys.argv[1])) if sys.argv[1:] else default
    print(f"{rows:,} simulated stars on {os.process_cpu_count()} cores")
    return rows


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_of(repeats, jobs):
    """Each job's least time. The jobs take turns, so that a busy spell slows them alike."""
    times = np.min([[seconds(job) for job in jobs.values()] for _ in range(repeats)], axis=0)
    return dict(zip(jobs, times, strict=True))


def process(*words, **options):
    """A command's wall time, peak resident memory and output."""
    command = [sys.executable, "-c", _LAUNCHER, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{words[0]} failed:\n{done.stderr}")
    *printed, took, peak = done.stdout.split()
    return Run(float(took), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9, " ".join(printed))


def simulated(rows):
    """Stars with Gaia's columns and errors, in Gaia's units."""
    pool = zoomies.simulate(min(rows, POOL), seed=0)
    names = [name for name in pool.colnames if name not in ("source_id", "true_age")]
    columns = {name: np.resize(floats(pool[name]), rows) for name in names}
    return Table({"source_id": 2**62 + np.arange(rows), **columns}, copy=False)


def report(title, times, targets=None):
    """Times, and each one's speed as a multiple of the first's."""
    print(f"\n{title}")
    for name, took in times.items():
        ratio, target = next(iter(times.values())) / took, (targets or {}).get(name)
        verdict = f"  target {target:g}x: {'met' if ratio >= target else 'MISSED'}" if target else ""
        print(f"  {name:52}{took:9.3f} s{ratio:8.2f}x{verdict}", flush=True)


def report_limit(name, value, limit, unit):
    print(
        f"  {name:52}{value:9.2f} {unit}  limit {limit:g}: {'met' if value <= limit else 'MISSED'}",
        flush=True,
    )
