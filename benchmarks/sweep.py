"""Every public function and command on 1, 1,000 and 1,000,000 simulated stars, as a Markdown table.

python benchmarks/sweep.py [WORD]    only the jobs whose name has that word
"""

import sys
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from _timing import PROGRAM, process, seconds, simulated
from astropy.table import hstack

import zoomies

SIZES = (1, 1000, 1_000_000)
SPLINE = {"age": "label", "age_error": "error", "model": "spline"}
FITS = SIZES[1:]
FUNCTIONS = {  # each takes a Parquet file and its number of rows; then the sizes that it suits
    "read_stars": (lambda path, _: zoomies.read_stars(path), SIZES),
    "compute_actions": (lambda path, _: zoomies.compute_actions(path), SIZES),
    "estimate_ages": (lambda path, _: zoomies.estimate_ages(path), SIZES),
    "... with sample(1)": (lambda path, _: zoomies.estimate_ages(path).sample(1), SIZES),
    "... with combine": (lambda path, _: zoomies.estimate_ages(path).combine(8, 3), SIZES),
    "... with a prior": (lambda path, _: zoomies.estimate_ages(path, prior=np.sqrt), SIZES),
    "calibrate, spline": (lambda path, _: zoomies.calibrate(path, **SPLINE), FITS),
    "calibrate, disc": (lambda path, _: zoomies.calibrate(path, **SPLINE | {"model": "disc"}), FITS[:1]),
    "infer_population": (lambda path, _: zoomies.infer_population(path), SIZES),
    "compare_populations": (lambda path, _: zoomies.compare_populations(path, path), SIZES),
    "estimate_group_age": (lambda path, _: zoomies.estimate_group_age(path), SIZES),
    "simulate": (lambda _, rows: zoomies.simulate(rows), SIZES),
    "chemistry.estimate_ages": (lambda path, _: zoomies.chemistry.estimate_ages(path), SIZES),
    "chemistry.train": (lambda path, _: zoomies.chemistry.train(path, age="age"), FITS[:1]),
}
COMMANDS = {
    "actions IN -o OUT.parquet": SIZES,
    "ages IN -o OUT.parquet": SIZES,
    "calibrate IN --age label --age-error error --model spline -o OUT.nc": FITS,
    "population IN": SIZES,
    "compare IN IN": SIZES,
    "group IN": SIZES,
    "chem-ages IN -o OUT.parquet": SIZES,
    "chem-train IN --age age -o OUT.npz": FITS[:1],
}


def write_inputs(folder):
    stars = simulated(SIZES[-1])
    stars["label"] = np.random.default_rng(0).uniform(0.5, 3, len(stars)) + np.clip(
        np.log(zoomies.compute_actions(stars)["Jz"].filled(np.nan).value), 0, 5
    ) * np.random.default_rng(1).uniform(0, 2, len(stars))
    stars["error"] = 0.25 * stars["label"]
    giants = zoomies.chemistry.simulate_giants(len(stars))[
        "TEFF", "LOGG", "FE_H", "ALPHA_M", "C_FE", "N_FE", "age"
    ]
    for rows in SIZES:
        hstack([stars[:rows], giants[:rows]]).to_pandas().to_parquet(folder / f"{rows}.parquet")


def twice(name, path, rows):
    return [seconds(lambda: FUNCTIONS[name][0](path, rows)) for _ in range(2)]


def function_cell(name, path, rows):
    with get_context("spawn").Pool(1) as fresh:
        return "{:.1f} / {:.2f}".format(*fresh.apply(twice, [name, path, rows]))


def command_cell(line, path, rows):
    words = line.replace("IN", path.name).split()
    return f"{process(PROGRAM, *words, '--overwrite', cwd=path.parent).seconds:.1f}"


def main():
    jobs = [(name, name, function_cell, sizes) for name, (_, sizes) in FUNCTIONS.items()]
    jobs += [(f"zoomies {line.split()[0]}", line, command_cell, sizes) for line, sizes in COMMANDS.items()]
    print("| Seconds: cold / warm | 1 star | 1,000 | 1,000,000 |\n| --- | --- | --- | --- |")
    with TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for label, job, cell, sizes in jobs:
            if "".join(sys.argv[1:]) in label:
                cells = [cell(job, Path(folder, f"{n}.parquet"), n) if n in sizes else "" for n in SIZES]
                print(f"| `{label}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
