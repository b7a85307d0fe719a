"""A real web server on loopback."""

import os
import re
import socket
import threading
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

import evio2arrow
from evio2arrow.store import web as client
from tests.build import rows_of
from tests.datasets import NAME, PART_BYTES, globbed_hits, snapshot, write_stripe
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]

SECRET = "dummy-secret"
FORM = '<html><a href="help">Help</a><form><input type="password"></form></html>'


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, also as a proxy. Under /private it refuses, and under /whole it ignores ranges.

    `server.fault` sees each request first, and says whether it has dealt with it.
    """

    def send_head(self):
        return self.send_error(403) if self.path.startswith("/private") else super().send_head()

    def translate_path(self, path):
        return super().translate_path(re.sub("^http://[^/]+", "", path))

    def do_HEAD(self):
        if not self.server.fault(self):
            super().do_HEAD()

    def do_GET(self):
        if self.server.fault(self):
            return None
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.server.ranges.append(asked and (int(asked[1]), int(asked[2])))
        if not asked or self.path.startswith("/whole"):
            return super().do_GET()
        return self.answer(206, Path(self.translate_path(self.path)).read_bytes()[int(asked[1]) : int(asked[2]) + 1])

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for header in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path, monkeypatch):
    """`web.pauses` lists the waits between attempts, which take no time here."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NETRC", os.devnull)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.ranges, server.pauses, server.host = [], [], f"127.0.0.1:{server.server_port}"
        server.fault = lambda _: False

        async def sleep(seconds):
            server.pauses.append(seconds)

        monkeypatch.setattr(client, "asyncio", SimpleNamespace(sleep=sleep))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_web_folder_is_converted_under_its_files_true_names(tmp_path, web):
    file, hits = write_stripe(tmp_path / "raw", name="a b%_7.evio")
    data = evio2arrow.convert(f"http://{web.host}/raw/", tmp_path / "out")
    assert rows_of(data.hits) == hits
    assert data.sql("SELECT file FROM inputs").item() == file.name


def test_a_web_file_is_read_by_ranges_and_its_credentials_are_not_kept(tmp_path, cli, web):
    file, hits = write_stripe(tmp_path)
    result = cli("convert", f"http://me:{SECRET}@{web.host}/{NAME}?token={SECRET}", "-o", "out")
    assert globbed_hits(tmp_path / "out") == hits
    assert None not in web.ranges
    assert len(web.ranges) <= 4 + -(-file.stat().st_size // PART_BYTES)
    assert not any(SECRET.encode() in text for text in (result.output.encode(), *snapshot(tmp_path / "out").values()))


@pytest.mark.parametrize(
    ("folder", "words"), [("absent", "does not exist"), ("private", "HTTP status 403"), ("whole", "range requests")]
)
def test_a_failing_web_server_is_named_without_secrets(tmp_path, cli, web, folder, words):
    write_stripe(tmp_path / "whole")
    result = cli("convert", f"http://me:{SECRET}@{web.host}/{folder}/{NAME}?token={SECRET}", "-o", "out")
    assert (result.exit_code, SECRET in result.output) == (2, False)
    assert re.search(f"http://{web.host}/{folder}/{NAME} .*{words}", result.stderr)


def test_a_dataset_cannot_be_on_the_web(tmp_path, cli, web):
    result = cli("convert", write_stripe(tmp_path, 3)[0], "-o", f"http://{web.host}/out")
    assert (result.exit_code, "in a folder or under s3://" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda request: request.answer(503), id="unavailable"),
        pytest.param(lambda request: request.answer(429, headers={"Retry-After": "soon"}), id="too many requests"),
        pytest.param(lambda request: True, id="hangs up"),
        pytest.param(lambda request: request.answer(206, b"cut", {"Content-Length": 99}), id="breaks off"),
    ],
)
def test_a_server_that_fails_every_range_twice_costs_no_hit(tmp_path, web, fault):
    (_, hits), seen = write_stripe(tmp_path), []

    def twice(request):
        seen.append(asked := request.headers["Range"])
        return asked and seen.count(asked) <= 2 and fault(request)

    web.fault = twice
    assert rows_of(evio2arrow.convert(f"http://{web.host}/{NAME}", tmp_path / "out").hits) == hits
    assert set(web.pauses) == {0.25, 1}


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), (formatdate(1_000_030, usegmt=True), 30)])
def test_retry_after_is_heeded(tmp_path, web, monkeypatch, header, seconds):
    _, hits = write_stripe(tmp_path, 3)
    monkeypatch.setattr(client, "time", SimpleNamespace(time=lambda: 1_000_000))
    web.fault = lambda request: not web.pauses and request.answer(503, headers={"Retry-After": header})
    assert rows_of(evio2arrow.convert(f"http://{web.host}/{NAME}", tmp_path / "out").hits) == hits
    assert web.pauses == [seconds]


@pytest.mark.parametrize(
    ("status", "headers", "most_seconds"), [(503, {}, 30), (503, {"Retry-After": 86400}, 0), (401, {}, 0)]
)
def test_a_server_that_stays_down_is_given_up(cli, web, status, headers, most_seconds):
    web.fault = lambda request: request.answer(status, headers=headers)
    result = cli("convert", f"http://{web.host}/{NAME}", "-o", "out")
    assert (result.exit_code, f"HTTP status {status}" in result.stderr) == (2, True)
    assert sum(web.pauses) <= most_seconds


def test_the_proxy_variables_are_heeded(tmp_path, web, monkeypatch):
    _, hits = write_stripe(tmp_path, 3)
    monkeypatch.setenv("http_proxy", f"http://{web.host}")
    with socket.socket() as unreachable:
        unreachable.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unreachable.getsockname()[1]}/{NAME}"
        assert rows_of(evio2arrow.convert(url, tmp_path / "out").hits) == hits
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(evio2arrow.Evio2ArrowError, match="Cannot connect"):
            evio2arrow.convert(url, tmp_path / "direct")


@pytest.mark.parametrize("page", [FORM, "<html>Sign in with your institute</html>"], ids=["form", "no form"])
@pytest.mark.parametrize("login", ["/login", "/sso/", None])
@pytest.mark.parametrize("source", [NAME, "raw/"])
def test_a_login_page_is_called_by_its_name(cli, web, source, login, page):
    def fault(request):
        if login and not request.path.startswith(login):
            return request.answer(302, headers={"Location": f"{login}?ticket={SECRET}"})
        return request.answer(200, page.encode(), {"Content-Type": "text/html"})

    web.fault = fault
    result = cli("convert", f"http://{web.host}/{source}", "-o", "out")
    assert (result.exit_code, SECRET in result.output) == (2, False)
    assert re.search(f"login page.* http://{web.host}{login or ''}", result.stderr)


def test_a_login_that_expires_is_not_taken_for_damaged_data(tmp_path, cli, web):
    _, hits = write_stripe(tmp_path)
    page = (200, FORM.encode(), {"Content-Type": "text/html"})
    web.fault = lambda request: len(web.ranges) > 4 and request.answer(*page)
    result = cli("convert", f"http://{web.host}/{NAME}", "-o", "out")
    assert (result.exit_code, "login page" in result.stderr) == (2, True)
    web.fault = lambda _: False
    assert rows_of(evio2arrow.convert(f"http://{web.host}/{NAME}", "out").hits) == hits


def test_a_folder_may_be_empty_or_stand_for_another(tmp_path, cli, web):
    _, hits = write_stripe(tmp_path / "raw", 3)
    (tmp_path / "none").mkdir()
    web.fault = lambda request: (
        request.path.startswith("/latest")
        and request.answer(302, headers={"Location": request.path.replace("latest", "raw")})
    )
    assert rows_of(evio2arrow.convert(f"http://{web.host}/latest/", "out").hits) == hits
    assert "is empty" in cli("convert", f"http://{web.host}/none/", "-o", "out").stderr
