"""Actions and ages in memory, beside Agama and PyPI's zoomies.

python benchmarks/actions.py [ROWS]    1,000,000 by default; memory is measured at ten times as many
"""

import os
import sys
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import _agama
import numpy as np
from _timing import POOL, PROGRAM, best_of, process, report, report_limit, seconds, simulated, size

import zoomies
from zoomies.catalog.columns import KINEMATICS

REPEATS = 5
PAPER = "sagear2024-rgb"

# PyPI's package ships no calibration, so it is asked for actions alone.
PEER = """
import sys, astropy.table, zoomies
stars = astropy.table.QTable.read(sys.argv[1])
assert len(zoomies.calc_jz(stars)["Jz"]) == 2
"""
IN_MEMORY = """
import sys, time, numpy, zoomies
pool, rows = numpy.load(sys.argv[1]), int(sys.argv[2])
stars = {name: numpy.resize(pool[name], rows) for name in pool.dtype.names}
zoomies.estimate_ages(pool)
start = time.perf_counter()
table = zoomies.estimate_ages(stars).table
took = time.perf_counter() - start
print(took, sum(column.nbytes for column in [*stars.values(), *table.itercols()]) / 1e9)
"""


def without_velocities(stars):
    hidden = stars.copy(copy_data=False)
    hidden.replace_column("radial_velocity", np.full(len(stars), np.nan))
    return hidden


def set_up(few):
    """First calls, which import, read tables and compile. Then a length that has not been seen."""
    plain = few[KINEMATICS]
    jobs = {
        "compute_actions": lambda: zoomies.compute_actions(plain),
        f"then estimate_ages, {PAPER}": lambda: zoomies.estimate_ages(plain, calibration=PAPER),
        "then estimate_ages, the default": lambda: zoomies.estimate_ages(plain),
        "then with errors": lambda: zoomies.estimate_ages(few),
        "then without radial velocities": lambda: zoomies.estimate_ages(without_velocities(few)),
        "then 777 stars, which must not recompile": lambda: zoomies.estimate_ages(few[:777]),
    }
    print("\nSet-up and compiling: first calls, on 1,000 stars")
    for name, job in jobs.items():
        print(f"  {name:52}{seconds(job):9.3f} s", flush=True)


def against_agama(stars):
    plain = stars[KINEMATICS]
    actions = {"compute_actions, from the sky": lambda: zoomies.compute_actions(plain)}
    ages = {
        f"estimate_ages, {PAPER}": lambda: zoomies.estimate_ages(plain, calibration=PAPER).table,
        "estimate_ages, the default": lambda: zoomies.estimate_ages(plain).table,
    }
    targets = {}
    if _agama.is_installed():
        print(f"  {'Agama interpolated, its tables':52}{seconds(_agama.finder):9.3f} s")
        find, ready = _agama.finder(), _agama.galactocentric(plain)
        targets = dict(zip([*actions, *ages], [4, 2, 1], strict=True))
        actions = {"Agama interpolated, from Galactocentric input": lambda: find(ready), **actions}
        ages = {
            "astropy and Agama interpolated (no ages)": lambda: find(_agama.galactocentric(plain)),
            **ages,
        }
    report("Three actions, warm", best_of(REPEATS, actions), targets)
    report("Table in, age summaries out, warm", best_of(REPEATS, ages), targets)


def extra_work(stars):
    plain = stars[KINEMATICS]
    hidden = without_velocities(plain)
    jobs = {
        "Six columns": lambda: zoomies.estimate_ages(plain).table,
        "With Gaia's error columns": lambda: zoomies.estimate_ages(stars).table,
        "With no radial velocities": lambda: zoomies.estimate_ages(hidden).table,
    }
    report("The default calibration, warm", best_of(3, jobs), dict(zip(jobs, [None, 0.5, 0.1], strict=True)))


def one_star(stars, folder):
    numbers = [f"--{name.replace('_', '-')}={stars[name][0]}" for name in KINEMATICS]
    commands = {"zoomies star": [PROGRAM, "star", *numbers]}
    commands[f"zoomies star, {PAPER}"] = [*commands["zoomies star"], "--calibration", PAPER]
    targets = {}
    if Path(peer := os.environ.get("ZOOMIES_PEER", "")).is_file():
        zoomies.read_stars(stars[:2]).write(folder / "two.ecsv")
        targets = dict.fromkeys(commands, 4)
        theirs = [Path(peer).absolute(), "-c", PEER, "two.ecsv"]
        commands = {"PyPI's zoomies, two stars (no ages)": theirs, **commands}
    else:
        print("\nZOOMIES_PEER names no Python that has PyPI's zoomies, so that comparison is skipped.")
    times = [[process(*words, cwd=folder).seconds for words in commands.values()] for _ in range(3)]
    report("Whole process", dict(zip(commands, np.min(times, axis=0), strict=True)), targets)


def memory(stars, folder):
    np.save(folder / "pool.npy", stars[:POOL].as_array())
    print("\nThe default calibration with errors, in a new process, whose imports count toward its memory")
    for rows in (len(stars), 10 * len(stars)):
        run = process(sys.executable, "-c", IN_MEMORY, folder / "pool.npy", rows)
        took, held = map(float, run.printed.split())
        report_limit(
            f"{rows:,} rows, {1e9 * took / rows:.0f} ns each; beyond the tables", run.peak - held, 1, "GB"
        )


def main():
    stars = simulated(size(1_000_000))
    with get_context("spawn").Pool(1) as fresh:  # simulating has already compiled some kernels here
        fresh.apply(set_up, [stars[:1000]])
    against_agama(stars)
    extra_work(stars)
    with TemporaryDirectory() as folder:
        one_star(stars, Path(folder))
        memory(stars, Path(folder))


if __name__ == "__main__":
    main()
