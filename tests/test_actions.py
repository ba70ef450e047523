"""Actions, against Agama, exact solutions and orbits integrated by gala. All stars here are simulated."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import astropy.units as u
import gala.dynamics as gd
import gala.potential as gp
import jax
import numpy as np
import pytest
from astropy.coordinates import ICRS, CartesianDifferential, CartesianRepresentation, Galactocentric, SkyCoord
from astropy.table import MaskedColumn, Table
from gala.units import galactic, solarsystem
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import brentq

from zoomies import Flag, InputError, compute_actions, datasets
from zoomies.catalog.columns import KINEMATICS

needs_agama = pytest.mark.skipif(not find_spec("agama"), reason="Agama is not installed")
needs_data = pytest.mark.skipif(not os.environ.get("ZOOMIES_DATA"), reason="ZOOMIES_DATA is not set")

KM_S = u.km / u.s
REFERENCE_FILE = Path(__file__).parent / "data" / "agama_actions.csv"
REFERENCE = Table.read(REFERENCE_FILE)
STARS = REFERENCE[list(KINEMATICS)]
MILKY_WAY = gp.MilkyWayPotential(version="v2")
PAPER_FRAME = Galactocentric(
    galcen_coord=ICRS(266.4051 * u.deg, -28.936175 * u.deg),
    galcen_distance=8.275 * u.kpc,
    galcen_v_sun=[8, 254, 8] * KM_S,
    z_sun=20.8 * u.pc,
    roll=0 * u.deg,
)


def observe(position, velocity, frame=PAPER_FRAME):
    """Gaia's columns for Galactocentric kpc and km/s, by astropy."""
    motion = CartesianDifferential(velocity * KM_S)
    sky = SkyCoord(frame.realize_frame(CartesianRepresentation(position * u.kpc, differentials=motion))).icrs
    values = sky.ra, sky.dec, u.mas / sky.distance.kpc, sky.pm_ra_cosdec, sky.pm_dec, sky.radial_velocity
    return Table(dict(zip(KINEMATICS, values, strict=True)))


def place(R, z, vR, vz, vT, azimuth=0.1, frame=PAPER_FRAME):
    R, z, vR, vz, vT, azimuth = np.broadcast_arrays(*np.atleast_1d(R, z, vR, vz, vT, azimuth))
    cos, sin = np.cos(azimuth), np.sin(azimuth)
    velocity = np.array([vT * sin - vR * cos, vR * sin + vT * cos, vz])
    return observe(np.array([-R * cos, R * sin, z]), velocity, frame)


def population(name, size):
    """R, z, vR, vz and vT."""
    radii, height, speeds, rotation = {
        "thin": ((4, 14), 0.35, (35, 20, 25), 220),
        "thick": ((3, 14), 1.2, (67, 42, 45), 180),
        "halo": ((2, 25), 5, (130, 80, 80), 0),
    }[name]
    rng = np.random.default_rng(0)
    motions = rng.normal([0, 0, 0, rotation], [height, *speeds], (size, 4)).T
    return rng.uniform(*radii, size), *motions


def actions(stars, **options):
    """Jr, Jz and Lz as one bare array."""
    found = compute_actions(stars, **options)
    return np.array([found[name].unmasked.to_value("kpc km/s") for name in ("Jr", "Jz", "Lz")], float)


def assert_close(found, expected, median, p99):
    """Limits on |d ln J|, for Jr and for Jz."""
    errors = np.abs(np.log(found[:2] / expected[:2]))
    assert np.median(errors, axis=1).max() <= median
    assert np.quantile(errors, 0.99, axis=1).max() <= p99


def energy(potential, R, z):
    return potential.energy(np.array(np.broadcast_arrays(R, 0, z), float) * u.kpc).to_value(KM_S**2)


def circular_speed(R):
    return MILKY_WAY.circular_velocity(np.array(np.broadcast_arrays(R, 0, 0), float) * u.kpc).to_value(KM_S)


def python(code, **environment):
    """What a fresh interpreter prints."""
    command, variables = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout


# Other libraries


@pytest.mark.parametrize(
    ("backend", "median", "p99"),
    [
        ("jax", 1e-3, 0.02),
        ("numpy", 1e-3, 0.02),
        pytest.param("agama", 1e-3, 0.02, marks=needs_agama),
    ],
)
def test_reference_file(backend, median, p99):
    found, expected = actions(STARS, backend=backend), np.array([REFERENCE[J] for J in ("Jr", "Jz", "Lz")])
    assert_close(found, expected, median, p99)
    assert np.abs(found[2] - expected[2]).max() <= 1e-4 * 2000


@needs_agama
def test_agama_backend_reproduces_the_reference_in_the_callers_units(tmp_path):
    """Agama's units are global, and move its answers by 6e-5. These units reproduce the reference."""
    call = f"zoomies.compute_actions({str(REFERENCE_FILE)!r}, backend='agama')"
    units = "agama.setUnits(mass=1, length=1, velocity=1)"
    python(f"import agama, zoomies; {units}; {call}.write({str(tmp_path / 'found.ecsv')!r})")
    found, expected = (np.array([t["Jr"], t["Jz"]]) for t in (Table.read(tmp_path / "found.ecsv"), REFERENCE))
    assert_close(found, expected, 1e-5, 1e-3)


def test_galpy_agrees_where_its_fudge_is_the_same():
    """galpy takes the radial integral in the plane, so its Jr is another approximation far above it."""
    found, expected = actions(STARS, backend="galpy"), np.array([REFERENCE[J] for J in ("Jr", "Jz", "Lz")])
    sky = SkyCoord(STARS["ra"], STARS["dec"], 1 / STARS["parallax"], unit=("deg", "deg", "kpc"))
    low = np.abs(sky.transform_to(PAPER_FRAME).z) < 0.3 * u.kpc
    assert_close(found[:, low], expected[:, low], 1e-3, 0.02)
    assert_close(found[1:2], expected[1:2], 1e-3, 0.02)
    assert np.abs(found[2] - expected[2]).max() <= 1e-4 * 2000


@needs_agama
@pytest.mark.parametrize("name", ["thin", "thick", "halo"])
def test_populations_against_agama(name):
    stars = place(*population(name, 10_000))
    stars = stars[compute_actions(stars)["dyn_flag"] == 0]
    assert_close(actions(stars), actions(stars, backend="agama"), 1e-3, 0.02)


@needs_agama
@needs_data
@pytest.mark.parametrize("name", ["gaia_50pc", "gaia_distant"])
def test_real_stars_against_agama(name):
    stars = datasets.load(name)
    stars = stars[~compute_actions(stars)["Jz"].mask]
    assert_close(actions(stars), actions(stars, backend="agama"), 1e-3, 0.02)


@needs_data
def test_every_distant_gaia_star_has_actions():
    found = actions(datasets.load("gaia_distant"))
    assert found.shape == (3, 12_000)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("backend", ["agama", "galpy"])
def test_missing_library_says_how_to_get_it(backend, monkeypatch):
    monkeypatch.setitem(sys.modules, backend, None)
    with pytest.raises(ImportError, match=f"pip install {backend}"):
        compute_actions(STARS[:1], potential=gp.MilkyWayPotential(version="v1"), backend=backend)


def test_unknown_backend():
    with pytest.raises(InputError, match="jax, numpy, agama, galpy; found 'torch'"):
        compute_actions(STARS, backend="torch")


# Exact answers


@pytest.mark.parametrize("R", [4, 8.275, 15])
@pytest.mark.parametrize("speed", [0.03, 0.1, 0.3, 2])
def test_cold_orbits_are_epicycles(R, speed):
    hessian = MILKY_WAY.hessian([R, 0, 0] * u.kpc).to_value((KM_S / u.kpc) ** 2).squeeze()
    rotation = circular_speed(R).item()
    kappa, nu = np.sqrt([hessian[0, 0] + 3 * (rotation / R) ** 2, hessian[2, 2]])
    phase, lift = np.linspace(0, 2 * np.pi, 17), np.linspace(1, 1 + 4 * np.pi, 17)
    radius, height = R + speed / kappa * np.sin(phase), speed / nu * np.sin(lift)
    stars = place(radius, height, speed * np.cos(phase), speed * np.cos(lift), R * rotation / radius)
    Jr, Jz, _ = actions(stars)
    # Jr = E_R / kappa. At 2 km/s a parabola for the effective potential would itself be 2% off in E_R.
    rise = energy(MILKY_WAY, radius, 0) - energy(MILKY_WAY, R, 0) + rotation**2 * ((R / radius) ** 2 - 1) / 2
    np.testing.assert_allclose(Jr, (rise + (speed * np.cos(phase)) ** 2 / 2) / kappa, rtol=0.02)
    # Jz = E_z / nu, with nu at the star's radius and not at the guiding centre.
    here = MILKY_WAY.hessian([radius, 0 * radius, 0 * radius] * u.kpc).to_value((KM_S / u.kpc) ** 2)[2, 2]
    vertical = (speed * np.cos(lift)) ** 2 / 2 + here * height**2 / 2
    np.testing.assert_allclose(Jz, vertical / np.sqrt(here), rtol=0.02)


def kuzmin_actions(mass, a, R, z, vR, vz, vT):
    """Binney & Tremaine (2008, section 3.5.3), with U = -GM cosh(u) / a and V = -GM |cos(v)| / a."""
    far, near = np.hypot(R, abs(z) + a), np.hypot(R, abs(z) - a)
    u0, v0 = np.arccosh((far + near) / (2 * a)), np.arccos((far - near) / (2 * a))
    E, Lz = (vR**2 + vz**2 + vT**2) / 2 - mass / far, R * vT
    pu = a * (vR * np.cosh(u0) * np.sin(v0) + vz * np.sign(z) * np.sinh(u0) * np.cos(v0))

    def radial(x):
        return 2 * a**2 * (E * np.sinh(x) ** 2 + mass * np.cosh(x) / a) - (Lz / np.sinh(x)) ** 2

    third = radial(u0) - pu**2

    def pu2(x):
        return radial(x) - third

    def pv2(x):
        return 2 * a**2 * (E * np.sin(x) ** 2 - mass * np.cos(x) / a) - (Lz / np.sin(x)) ** 2 + third

    Jr = quad(lambda x: max(pu2(x), 0) ** 0.5, brentq(pu2, 1e-9, u0), brentq(pu2, u0, 20))[0]
    Jz = quad(lambda x: max(pv2(x), 0) ** 0.5, brentq(pv2, 1e-9, v0), np.pi / 2)[0]
    return Jr / np.pi, 2 * Jz / np.pi


def bound_stars(potential):
    R, z, vR, vz, vT = stars = np.hstack([population(name, 100) for name in ("thin", "thick", "halo")])
    return stars[:, (vR**2 + vz**2 + vT**2) / 2 < -0.9 * energy(potential, R, z)]


def test_true_staeckel_potential():
    kuzmin = gp.KuzminPotential(m=1.5e11, a=3, units=galactic)
    stars, mass = bound_stars(kuzmin), -3 * energy(kuzmin, 0, 0).item()
    exact = np.transpose([kuzmin_actions(mass, 3, *star) for star in stars.T])
    assert_close(actions(place(*stars), potential=kuzmin), exact, 1e-3, 0.01)


def test_spherical_potential_from_a_table():
    isochrone = gp.IsochronePotential(m=2e11, b=3, units=galactic)
    (R, z, vR, vz, vT), mass = bound_stars(isochrone), -6 * energy(isochrone, 0, 0).item()
    L = np.hypot(np.hypot(R, z) * vT, R * vz - z * vR)
    E = (vR**2 + vz**2 + vT**2) / 2 + energy(isochrone, R, z)
    exact = np.array([mass / np.sqrt(-2 * E) - (L + np.sqrt(L**2 + 12 * mass)) / 2, L - np.abs(R * vT)])
    assert_close(actions(place(R, z, vR, vz, vT), potential=isochrone), exact, 1e-3, 0.01)


@pytest.mark.parametrize(
    ("velocity", "scatter"), [((10, 235, 5), 0.005), ((35, 215, 20), 0.02), ((60, 180, 45), 0.05)]
)
def test_constant_along_an_orbit(velocity, scatter):
    start = gd.PhaseSpacePosition([-8.2, 0, 0.02] * u.kpc, velocity * KM_S)
    orbit = MILKY_WAY.integrate_orbit(start, dt=0.1 * u.Myr, n_steps=20_000)[::50]
    found = actions(observe(orbit.xyz.to_value(u.kpc), orbit.v_xyz.to_value(KM_S)))
    assert (found.std(axis=1) / found.mean(axis=1) < [scatter, scatter, 1e-6]).all()


# Edges

ESCAPE = np.sqrt(-2 * energy(MILKY_WAY, 8, 0)).item()
EDGES = {  # R, z, vR, vz, vT
    "in the plane": (8, 0, 30, 0, 210),
    "crossing the plane": (8, 0, 30, 20, 210),
    "circular": (8, 0, 0, 0, circular_speed(8).item()),
    "at pericentre": (8, 0, 0, 0, 280),
    "at apocentre and the top": (8, 0.5, 0, 0, 180),
    "no Lz": (8, 0.5, 50, 30, 0),
    "radial": (8, 0, 100, 0, 0),
    "at rest": (8, 1, 0, 0, 0),
    "retrograde": (8, 0.5, 30, 20, -210),
    "over the pole": (0, 5, 50, 30, 0),
    "along the axis": (0, 5, 0, 100, 0),
    "beside the pole": (0.01, 5, 50, 30, 80),
    "in the bulge": (0.3, 0.1, 80, 60, 50),
    "in the nucleus": (0.01, 0.002, 40, 30, 50),
    "at the centre": (0, 0, 50, 50, 0),
    "at 50 kpc": (40, 30, 100, 50, 80),
    "near escape": (8, 0, 0.6 * 0.99 * ESCAPE, 0.48 * 0.99 * ESCAPE, 0.64 * 0.99 * ESCAPE),
}


@pytest.mark.parametrize("backend", ["jax", "numpy"])
@pytest.mark.parametrize("name", EDGES)
def test_edge_orbits_are_finite_and_continuous(name, backend):
    star = np.array(EDGES[name], float)
    found = actions(place(*np.transpose([star, star + [1e-4, 1e-4, 1e-3, 1e-3, 1e-3]])), backend=backend)
    assert np.isfinite(found).all()
    assert (found[:2] >= 0).all()
    np.testing.assert_allclose(found[:, 0], found[:, 1], rtol=0.02, atol=0.2)


@pytest.mark.parametrize("name", ["in the plane", "circular", "at pericentre", "radial"])
def test_orbits_in_the_plane(name):
    R, _, vR, _, vT = EDGES[name]
    radii = np.geomspace(1e-5, 30, 100_000)
    speed2 = (
        vR**2 + vT**2 + 2 * (energy(MILKY_WAY, R, 0) - energy(MILKY_WAY, radii, 0)) - (R * vT / radii) ** 2
    )
    Jr, Jz, Lz = actions(place(*EDGES[name]))[:, 0]
    assert Jr == pytest.approx(np.trapezoid(np.sqrt(speed2.clip(0)), radii) / np.pi, rel=2e-3, abs=1e-5)
    assert Jz == pytest.approx(0, abs=1e-6)
    assert Lz == pytest.approx(R * vT, abs=1e-2)


def test_mirror_images_share_their_actions():
    R, z, vR, vz, vT = population("thick", 500)
    found = actions(place(R, z, vR, vz, vT))
    for image, sense in [(place(R, -z, vR, -vz, vT, 3), 1), (place(R, z, -vR, -vz, -vT), -1)]:
        np.testing.assert_allclose(actions(image), found * [[1], [1], [sense]], rtol=5e-3, atol=5e-3)


def test_every_bound_orbit_has_actions():
    rng = np.random.default_rng(0)
    R, z = 10 ** rng.uniform(-3, 2.5, (2, 50_000))
    z *= rng.choice([-1, 0, 1], len(z))
    direction = rng.normal(size=(3, len(z))) * 10 ** rng.choice([0.0, 0, -2, -8], (3, len(z)))
    speed = np.sqrt(-2 * energy(MILKY_WAY, R, z)) * rng.uniform(0, 0.998, len(z))
    found = actions(place(R, z, *speed * direction / np.linalg.norm(direction, axis=0)))
    assert np.isfinite(found).all()
    assert (found[:2] >= 0).all()


def test_escape_speed():
    flags = compute_actions(place(8, 0, 0, 0, ESCAPE * np.array([0.999, 1.001])))["dyn_flag"]
    assert flags.tolist() == [0, Flag.UNBOUND]


# Potentials and frames

FLATTENED = gp.CompositePotential(
    disc=gp.MiyamotoNagaiPotential(m=6e10, a=3, b=0.3, units=galactic),
    halo=gp.LogarithmicPotential(v_c=180 * KM_S, r_h=5, q3=0.8, units=galactic),
)


@pytest.mark.parametrize("backend", ["galpy", pytest.param("agama", marks=needs_agama)])
def test_flattened_halo_against_other_libraries(backend):
    found = actions(STARS[:500], potential=FLATTENED)
    assert_close(found, actions(STARS[:500], potential=FLATTENED, backend=backend), 1e-3, 0.02)


def test_potential_in_other_units():
    in_au = MILKY_WAY.replace_units(solarsystem)
    assert_close(actions(STARS, potential=in_au, backend="numpy"), actions(STARS), 1e-4, 1e-2)


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        (gp.LM10Potential(), "symmetric"),
        (gp.LongMuraliBarPotential(m=1e10, a=3, b=1, c=0.5, units=galactic), "symmetric"),
        (gp.NFWPotential(m=6e11, r_s=15, b=0.99, units=galactic), "symmetric"),
        (gp.HernquistPotential(m=1e11, c=1, origin=[0, 0, 0.1], units=galactic), "symmetric"),
        (gp.HernquistPotential(m=1, c=1), "no units"),
        (gp.NullPotential(units=galactic), "circular orbit"),
        (gp.HernquistPotential(m=-1e11, c=1, units=galactic), "circular orbit"),
        ("MilkyWayPotential", "gala potential; found str"),
    ],
)
def test_unusable_potentials_are_refused(potential, message):
    with pytest.raises(InputError, match=message):
        compute_actions(STARS[:1], potential=potential)


@pytest.mark.parametrize(
    "frame",
    [
        Galactocentric(),
        Galactocentric(
            galcen_coord=ICRS(260 * u.deg, -20 * u.deg),
            galcen_distance=7500 * u.pc,
            galcen_v_sun=CartesianDifferential([0.01, 0.23, -0.005] * u.kpc / u.Myr),
            z_sun=-0.1 * u.kpc,
            roll=0.2 * u.rad,
        ),
    ],
)
def test_one_orbit_seen_from_any_frame(frame):
    stars = population("thick", 500)
    found = actions(place(*stars, frame=frame), frame=frame)
    np.testing.assert_allclose(found, actions(place(*stars)), rtol=5e-3, atol=5e-3)
    np.testing.assert_allclose(found[2], stars[0] * stars[4], atol=0.01)


@pytest.mark.parametrize(
    "frame", [ICRS(), Galactocentric(z_sun=20.8 * u.kpc), Galactocentric(galcen_distance=[8, 9] * u.kpc)]
)
def test_unusable_frames_are_refused(frame):
    with pytest.raises(InputError, match="frame"):
        compute_actions(STARS[:1], frame=frame)


# Bad rows

BAD_CELLS = [
    *[(name, value, Flag.MISSING_VALUE) for name in KINEMATICS for value in (np.nan, np.inf, np.ma.masked)],
    ("parallax", 0, Flag.BAD_PARALLAX),
    ("parallax", -0.2, Flag.BAD_PARALLAX),
    ("parallax", -9999, Flag.BAD_PARALLAX),
    ("parallax", 1e-30, Flag.UNBOUND),
    ("parallax", -1e-300, Flag.BAD_PARALLAX),
    ("parallax", 1e20, Flag.MISSING_VALUE),
    ("ra", -9999, Flag.MISSING_VALUE),
    ("ra", 1e20, Flag.MISSING_VALUE),
    ("pmra", 1e30, Flag.UNBOUND),
    ("pmdec", -1e37, Flag.UNBOUND),
    ("radial_velocity", -9999, Flag.UNBOUND),
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("backend", ["jax", "numpy", "galpy", pytest.param("agama", marks=needs_agama)])
def test_bad_rows_are_flagged_and_disturb_no_other(backend):
    clean = STARS[: 2 * len(BAD_CELLS)]
    stars = Table({name: MaskedColumn(clean[name], copy=True) for name in KINEMATICS})
    for row, (name, value, _) in enumerate(BAD_CELLS):
        stars[name][2 * row] = value
    found = compute_actions(stars, backend=backend)
    assert found["dyn_flag"][::2].tolist() == [flag for *_, flag in BAD_CELLS]
    for name in ("Jr", "Jz", "Lz"):
        assert found[name].mask[::2].all()
        assert np.isnan(found[name].unmasked[::2]).all()
    np.testing.assert_array_equal(
        actions(stars, backend=backend)[:, 1::2], actions(clean[1::2], backend=backend)
    )


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.sampled_from([name for name in KINEMATICS if name != "dec"]), st.floats()))
def test_any_number_gives_actions_or_a_reason(cells):
    found = compute_actions(dict(STARS[0]) | cells)
    values = [found[name].unmasked.value[0] for name in ("Jr", "Jz", "Lz")]
    assert np.isnan(values).all() if found["dyn_flag"][0] else np.isfinite(values).all()


def test_doubtful_rows_keep_their_values():
    stars = STARS[:4]
    stars["parallax_error"], stars["ruwe"] = (
        stars["parallax"] * [0.19, 0.21, np.nan, 1],
        [1.4, 1, np.nan, 1.41],
    )
    flags = [0, Flag.POOR_PARALLAX, 0, Flag.POOR_PARALLAX | Flag.HIGH_RUWE]
    assert compute_actions(stars)["dyn_flag"].tolist() == flags
    np.testing.assert_array_equal(actions(stars), actions(STARS[:4]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pmra": None}, "no column for pmra"),
        ({"parallax": 3 * KM_S}, "'parallax' is in 'km / s'"),
        ({"dec": 90.5}, "'dec' holds a declination of 90.5"),
    ],
)
def test_unusable_tables_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        compute_actions({name: cell for name, cell in (dict(STARS[0]) | change).items() if cell is not None})


@pytest.mark.parametrize("backend", ["jax", "numpy", "galpy"])
def test_no_rows(backend):
    assert actions(STARS[:0], backend=backend).shape == (3, 0)


def test_source_id_is_kept_digit_for_digit():
    assert compute_actions(dict(STARS[0]) | {"source_id": 2**62 + 1})["source_id"][0] == 2**62 + 1


@pytest.mark.parametrize("dtype", ["f4", ">f4", ">f8"])
def test_other_kinds_of_float(dtype):
    stars = {name: np.asarray(STARS[name], dtype) for name in KINEMATICS}
    np.testing.assert_array_equal(actions(stars), actions(STARS))


# The machinery


def test_a_star_does_not_depend_on_its_neighbours():
    rows, alone = np.random.default_rng(0).integers(len(STARS), size=150_001), actions(STARS)
    np.testing.assert_array_equal(actions(STARS[rows]), alone[:, rows])
    np.testing.assert_array_equal(actions(STARS[7]), alone[:, 7:8])


def test_a_new_length_does_not_recompile(caplog):
    compute_actions(STARS)
    with jax.log_compiles():
        for length in (0, 1, 77, 20_000):
            compute_actions(STARS[np.arange(length) % len(STARS)])
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
        assert "Compiling" in caplog.text


def test_callers_jax_settings_change_nothing():
    expected = actions(STARS)
    with jax.enable_x64(True), jax.debug_nans(True), jax.numpy_rank_promotion("raise"):
        with jax.numpy_dtype_promotion("strict"):
            np.testing.assert_array_equal(actions(STARS), expected)
        assert jax.config.jax_enable_x64


def test_importing_and_running_change_nothing_global():
    code = f"""
import os, sys
environment = dict(os.environ)
import zoomies
assert dict(os.environ) == environment and not {{"jax", "astropy", "numpy"}} & sys.modules.keys()
import jax, numpy
def state():
    return dict(jax.config.values), dict(os.environ), jax.device_count(), numpy.geterr()
before = state()
print(len(zoomies.estimate_ages({str(REFERENCE_FILE)!r}, calibration="sagear2024-rgb")), state() == before)
"""
    assert python(code).split() == [str(len(STARS)), "True"]


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="JAX has no GPU")
def test_gpu_agrees_with_cpu(tmp_path):
    from zoomies import estimate_ages

    path = tmp_path / "cpu.ecsv"
    call = f"zoomies.estimate_ages({str(REFERENCE_FILE)!r}, calibration='sagear2024-rgb')"
    python(f"import zoomies; {call}.table.write({str(path)!r})", JAX_PLATFORMS="cpu")
    cpu, gpu = Table.read(path), estimate_ages(STARS, calibration="sagear2024-rgb").table
    assert_close(actions(STARS), np.array([cpu["Jr"], cpu["Jz"]]), 1e-5, 1e-3)
    for name in [name for name in cpu.colnames if name.startswith("dyn_age")]:
        np.testing.assert_allclose(gpu[name].unmasked.value, np.array(cpu[name]), atol=0.02)
