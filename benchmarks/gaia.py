"""As many stars as Gaia DR3 has radial velocities, from Parquet to Parquet through the command line.

python benchmarks/gaia.py [ROWS]    33,800,000 by default, which needs about 10 GB in TMPDIR
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import _agama
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from _timing import POOL, PROGRAM, process, report, report_limit, simulated, size

DOUBLES = ("ra", "dec", "parallax", "pmra", "pmdec")  # Gaia's other numbers are single precision


def write_input(pool, rows, path):
    """The pool over and over, with new ids, in Gaia's types and with pyarrow's default compression."""
    columns = {name: np.asarray(pool[name], "f8" if name in DOUBLES else "f4") for name in pool.colnames[1:]}
    stars = pa.table(columns)
    schema = stars.schema.insert(0, pa.field("source_id", pa.int64()))
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, len(stars)):
            group = stars.slice(0, rows - start)
            writer.write_table(group.add_column(0, "source_id", [2**62 + start + np.arange(len(group))]))


def file_to_file(rows, output, *words):
    run = process(*words, output)
    assert pq.read_metadata(output).num_rows == rows
    output.unlink()
    return run


def main():
    rows = size(33_800_000)
    pool, runs, targets = simulated(min(rows, POOL)), {}, {}
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "gaia.parquet"), Path(folder, "ages.parquet")
        write_input(pool, rows // 10, source)
        tenth = file_to_file(rows // 10, output, PROGRAM, "ages", source, "-o")
        write_input(pool, rows, source)
        print(f"{len(pool.columns)} columns, {source.stat().st_size / 1e9:.2f} GB")
        if _agama.is_installed():
            theirs = file_to_file(rows, output, sys.executable, _agama.__file__, source)
            runs["pyarrow, astropy and Agama interpolated (no ages)"], targets["zoomies ages"] = theirs, 2
        for command in ("ages", "actions"):
            runs[f"zoomies {command}"] = file_to_file(rows, output, PROGRAM, command, source, "-o")
    report("File to file, whole process", {name: run.seconds for name, run in runs.items()}, targets)
    print("\nzoomies ages")
    report_limit("Time", runs["zoomies ages"].seconds, 60, "s ")
    report_limit("Peak memory", runs["zoomies ages"].peak, 2, "GB")
    report_limit("Peak memory at a tenth of the rows", tenth.peak, 2, "GB")


if __name__ == "__main__":
    main()
