"""The usual route to actions: astropy's transform, then Agama's interpolated Staeckel fudge.

As a script, it streams one Parquet file to another with pyarrow, and appends the actions.
"""

import sys
from importlib.util import find_spec

import astropy.units as u
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.coordinates import Galactocentric, SkyCoord

from zoomies.actions.libraries import agama_potential
from zoomies.actions.potential import MILKY_WAY

FRAME = Galactocentric(galcen_distance=8.275 * u.kpc, galcen_v_sun=[8, 254, 8] * u.km / u.s)


def is_installed():
    if not (found := find_spec("agama")):
        print("Agama is not installed, so the comparisons with it are skipped.")
    return bool(found)


def finder():
    import agama

    agama.setUnits(mass=1, length=1, velocity=1)
    return agama.ActionFinder(agama_potential(MILKY_WAY), interp=True)


def galactocentric(stars):
    """Six columns, in kpc and km/s."""
    sky = SkyCoord(
        np.asarray(stars["ra"]) * u.deg,
        np.asarray(stars["dec"]) * u.deg,
        u.kpc / np.abs(np.asarray(stars["parallax"])),
        pm_ra_cosdec=np.asarray(stars["pmra"]) * (u.mas / u.yr),
        pm_dec=np.asarray(stars["pmdec"]) * (u.mas / u.yr),
        radial_velocity=np.asarray(stars["radial_velocity"]) * (u.km / u.s),
    ).transform_to(FRAME)
    return np.column_stack([*sky.cartesian.xyz.to_value("kpc"), *sky.velocity.d_xyz.to_value("km/s")])


def stream(source, destination):
    """Written without dictionaries or compression, as ours is: pyarrow's defaults are slower."""
    find, file, names = finder(), pq.ParquetFile(source), ["Jr", "Jz", "Lz"]
    schema = pa.schema([*file.schema_arrow, *((name, pa.float32()) for name in names)])
    with pq.ParquetWriter(destination, schema, use_dictionary=False, compression="none") as writer:
        for batch in file.iter_batches(500_000):
            actions = find(galactocentric(batch)).T.astype(np.float32, order="C")
            writer.write_batch(pa.record_batch([*batch.columns, *actions], schema=schema))


if __name__ == "__main__":
    stream(*sys.argv[1:])
