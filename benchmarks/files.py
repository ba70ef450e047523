"""Reading and writing each format, for 1,000 rows and for many, and CSV beside astropy.

python benchmarks/files.py [ROWS]    1,000,000 by default; the slow formats get at most 100,000
"""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from _timing import best_of, report, simulated, size
from astropy.table import Table

from zoomies.catalog.read import read_table
from zoomies.catalog.write import write_table

FORMATS = ["parquet", "fits", "fits.gz", "h5", "csv", "tsv", "ecsv", "csv.gz", "vot", "ipac", "mrt"]
SLOW, MOST_SLOW_ROWS = {"vot", "ipac", "mrt"}, 100_000


def write_and_read(stars, path, repeats):
    """Seconds to write and to read. We write no machine-readable tables, so astropy makes that file."""
    jobs = {"write": partial(write_table, stars, path, overwrite=True), "read": partial(read_table, path)}
    if path.suffix == ".mrt":
        stars.write(path, format="ascii.mrt", overwrite=True)
        del jobs["write"]
    return {"write": float("nan")} | best_of(repeats, jobs)


def every_format(stars, folder):
    print(f"\n{len(stars.columns)} columns{'1,000 rows (ms)':>22}{'Many rows (microseconds each)':>42}")
    print(f"  {'':10}{'write':>10}{'read':>10}{'rows':>12}{'write':>10}{'read':>10}{'bytes':>10}")
    for extension in FORMATS:
        if extension == "h5" and not find_spec("h5py"):
            print("  h5py is not installed, so HDF5 is skipped.")
            continue
        path, many = folder / f"stars.{extension}", stars[:MOST_SLOW_ROWS] if extension in SLOW else stars
        small = write_and_read(stars[:1000], path, 3)
        large = write_and_read(many, path, 1 if extension in SLOW else 2)
        print(
            f"  {extension:10}{1e3 * small['write']:10.1f}{1e3 * small['read']:10.1f}{len(many):12,}"
            f"{1e6 * large['write'] / len(many):10.2f}{1e6 * large['read'] / len(many):10.2f}"
            f"{path.stat().st_size / len(many):10.0f}",
            flush=True,
        )
        path.unlink()


def csv_against_astropy(stars, folder):
    write_table(stars, source := folder / "in.csv")
    jobs = {
        "astropy": lambda: Table.read(source, format="ascii.csv").write(folder / "out.csv", overwrite=True),
        "zoomies": lambda: write_table(read_table(source), folder / "out.csv", overwrite=True),
    }
    report("CSV in and out", best_of(2, jobs), {"zoomies": 5})


def main():
    stars = simulated(size(1_000_000))
    with TemporaryDirectory() as folder:
        every_format(stars, Path(folder))
        csv_against_astropy(stars, Path(folder))


if __name__ == "__main__":
    main()
