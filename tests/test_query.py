"""Stars by name, against a local TAP server that runs the queries in SQLite."""

import io
import socket
import sqlite3
import threading
import time
from contextlib import closing
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from astropy.io import votable
from astropy.table import MaskedColumn, Table

from zoomies import InputError
from zoomies.catalog.columns import KINEMATICS, resolve
from zoomies.catalog.query import query_stars

pytest.importorskip("pyvo")

BIG = 4472832130942575873  # odd, and past what a float holds
ROW_LIMIT = 2000
ARCHIVES = f"""
ATTACH ':memory:' AS gaiadr3; ATTACH ':memory:' AS TAP_UPLOAD;
CREATE TABLE TAP_UPLOAD.stars (star_name, star_number);
CREATE TABLE basic (oid, main_id, ra, dec, plx_value, plx_err, pmra, pmdec, rvz_radvel, rvz_err);
CREATE TABLE ident (oidref, id); CREATE TABLE ids (oidref, ids);
INSERT INTO basic VALUES (1, 'Fast', 269, 4, 540, 1, -800, 10000, -100, 5),
    (2, 'Faint', 298, 43, 5, 1, 2, -4, -61, 2), (3, 'Bright', 279, 38, 130, 0.4, 200, 286, -13, 0.1);
INSERT INTO ident VALUES (1, 'Barnard''s star'), (2, 'Kepler-186'), (3, 'α Lyr');
INSERT INTO ids VALUES (1, 'Gaia DR2 7|Gaia DR3 {BIG}'), (2, 'Gaia DR3 9000'), (3, 'HIP 91262');
CREATE TABLE gaiadr3.gaia_source (source_id, ra, dec, parallax, pmra, pmdec, radial_velocity,
    radial_velocity_error, parallax_error, pmra_error, pmdec_error, parallax_pmra_corr, parallax_pmdec_corr,
    pmra_pmdec_corr, ruwe, bp_rp, phot_g_mean_mag, teff_gspphot, rv_chisq_pvalue,
    rv_renormalised_gof, rv_nb_transits);
INSERT INTO gaia_source (source_id, ra, dec, parallax, pmra, pmdec, radial_velocity, radial_velocity_error)
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
    SELECT i, 1, 2, i, 4, 5, 6, 1 FROM n
    UNION VALUES ({BIG}, 269.4, 4.7, 547, -801, 10362, -110.5, 0.1),
    (9000, 298.7, 44, 5.6, 2.2, -4.4, NULL, NULL);
"""


def run(query, upload):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(ARCHIVES)
        if upload:
            stars = votable.parse_single_table(io.BytesIO(upload)).to_table()
            database.executemany("INSERT INTO stars VALUES (?, ?)", stars.as_array().tolist())
        cursor = database.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def as_votable(names, rows, status):
    table = Table()
    for index, name in enumerate(names):
        cells = [row[index] for row in rows]
        table[name] = MaskedColumn(
            [0 if cell is None else cell for cell in cells], mask=[c is None for c in cells]
        )
    document = votable.from_table(table)
    document.resources[0].infos.append(votable.tree.Info(name="QUERY_STATUS", value=status))
    document.to_xml(file := io.BytesIO())
    return file.getvalue()


class Archive(BaseHTTPRequestHandler):
    """The path's first part says how the archive behaves."""

    def form(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
        if not message.is_multipart():
            return {key: value.encode() for key, value in parse_qsl(body.decode())}
        return {
            p.get_param("name", header="content-disposition"): p.get_payload(decode=True)
            for p in message.get_payload()
        }

    def do_POST(self):
        form, mood = self.form(), self.path.split("/")[1]
        self.server.queries.append(query := form["QUERY"].decode())
        if mood == "slow":
            return time.sleep(0.5)
        names, rows = run(query, form.get("stars"))
        limit = 1 if mood == "stingy" else ROW_LIMIT
        status = "ERROR" if mood == "failing" else "OVERFLOW" if len(rows) > limit else "OK"
        self.send_response(503 if mood == "down" else 200)
        self.end_headers()
        self.wfile.write(
            b"<html>Maintenance" if mood in ("down", "page") else as_votable(names, rows[:limit], status)
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    lookup = socket.getaddrinfo

    def local_only(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return lookup(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Archive) as server:
        server.queries = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ask(server, names, simbad="up", gaia="up", **options):
    url = f"http://127.0.0.1:{server.server_port}"
    return query_stars(names, simbad_url=f"{url}/{simbad}", gaia_url=f"{url}/{gaia}", **options)


def test_one_row_a_name_in_order(server):
    names = [
        "Kepler-186",
        "Nobody",
        " Barnard's  star",
        "Gaia DR3 12",
        "α Lyr",
        "Kepler-186",
        "",
        "Gaia DR3 99999",
    ]
    with pytest.warns(UserWarning, match="3 of the names were not found, such as 'Nobody'"):
        stars = ask(server, names)
    assert stars["name"].tolist() == names
    assert stars["found"].tolist() == [True, False, True, True, True, True, False, False]
    assert stars["source_id"].tolist() == [9000, None, BIG, 12, None, 9000, None, None]
    assert stars["parallax"].tolist() == [5.6, None, 547, 12, 130, 5.6, None, None]
    assert resolve(stars, KINEMATICS).used == {name: name for name in KINEMATICS}


def test_simbad_fills_in_only_what_gaia_lacks(server):
    stars = ask(server, ["Barnard's star", "Kepler-186", "α Lyr"])
    assert stars["radial_velocity"].tolist() == [-110.5, -61, -13]
    assert stars["radial_velocity_error"].tolist() == [0.1, 2, 0.1]
    assert stars["radial_velocity_from"].tolist() == ["Gaia DR3", "SIMBAD", "SIMBAD"]
    assert stars["astrometry_from"].tolist() == ["Gaia DR3", "Gaia DR3", "SIMBAD"]


def test_names_stay_text(server):
    with pytest.warns(UserWarning, match="3 of the names"):
        stars = ask(server, ["Luyten's' star", "Luyten <A&B>", "Gaia DR3 1) Luyten"])
    assert not stars["found"].any()
    assert server.queries and not any("Luyten" in query for query in server.queries)


def test_long_list_stays_under_the_row_limit(server):
    numbers = list(range(ROW_LIMIT + 100, 0, -1))
    assert ask(server, [f"Gaia DR3 {number}" for number in numbers])["parallax"].tolist() == numbers


def test_one_name_and_none(server):
    assert len(ask(server, [])) == 0 and not server.queries
    assert ask(server, "Kepler-186")["main_id"].tolist() == ["Faint"]


@pytest.mark.filterwarnings("ignore:Results truncated")
@pytest.mark.parametrize("mood", ["down", "page", "failing", "slow", "stingy"])
@pytest.mark.parametrize(("archive", "named"), [("simbad", "SIMBAD"), ("gaia", "The Gaia archive")])
def test_archive_in_trouble_is_named(server, archive, named, mood):
    with pytest.raises(InputError, match=f"^{named} (did not answer|cut its answer short)"):
        ask(
            server, ["Kepler-186", "Barnard's star"], timeout=0.3 if mood == "slow" else 30, **{archive: mood}
        )
