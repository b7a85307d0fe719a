"""What a person, a script and a browser get from `watch`."""

import io
import json

import pytest
from rich.console import Console

from evio2arrow.shift import Alarm, Update
from evio2arrow.simulate import Fault, Scenario, true_hits, write_run

RUN = Scenario(n_frames=120, hits_per_frame=300, dcrb_words_per_frame=100, faults=(Fault("silent", 80, roc=9),))


def screen(n_crates, n_alarms):
    rates = dict.fromkeys(range(100, 100 + n_crates), 123.4e6)
    alarms = [Alarm("damage", f"alarm {index} " + "[long] " * 20) for index in range(n_alarms)]
    courses = {roc: [1.0, 0.0] * 16 for roc in rates}
    update = Update("raw" * 40, "out", 791, 10**9, 10**12, rates_hz=rates, courses_hz=courses, alarms=alarms)
    (console := Console(file=io.StringIO(), width=80, height=24)).print(update)
    return console.file.getvalue().splitlines()


@pytest.mark.parametrize(("n_crates", "n_alarms"), [(0, 0), (12, 0), (12, 5), (12, 300), (40, 300)])
def test_the_screen_has_every_crate_in_80_columns_and_24_lines(n_crates, n_alarms):
    lines = screen(n_crates, n_alarms)
    text = "\n".join(lines)
    assert (len(lines) <= 24, max(map(len, lines)) <= 80) == (True, True)
    assert text.count("123.4 MHz") == n_crates
    n_shown = text.count("ALARM")
    assert n_shown == n_alarms or f"and {n_alarms - n_shown} more alarms" in text


def test_json_lines_and_the_page_tell_of_a_silent_crate(cli, tmp_path):
    write_run("raw", RUN)
    result = cli("watch", "raw", "--json", "--stop-after-idle", 0, "--report", "shift.html")
    final = json.loads(result.stdout.splitlines()[-1])
    assert (result.exit_code, final["run"], final["n_frames"], final["n_hits"]) == (0, 791, 120, len(true_hits(RUN)))
    assert sorted(map(int, final["rates_hz"])) == sorted(crate.roc for crate in RUN.crates)
    silent = {"name": "silent_crate", "roc": 9, "port": None, "channel": None, "message": "ROC 9 has fallen silent"}
    assert final["alarms"] == [silent]
    assert "ROC 9" in (tmp_path / "shift.html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["raw", "raw.parquet", "shift.html"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["raw/notes.txt"], "name its folder"),
        (["raw", "--last", "0"], "--last"),
        (["raw", "--stop-after-idle", "-1"], "--stop-after-idle"),
        (["raw", "--against", "raw"], "not an evio2arrow dataset"),
        (["raw", "--report", "page.txt"], "must end in .html"),
        (["raw", "-o", "raw"], "Nothing was changed"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(cli, tmp_path, monkeypatch, words, cause):
    monkeypatch.setattr("evio2arrow.shift.watching.GRACE_SECONDS", 0)
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/notes.txt").write_text("beam at noon")
    result = cli("watch", *words)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["raw"]


def test_a_file_that_cannot_be_converted_stops_no_other(cli, tmp_path):
    write_run("raw", Scenario(n_frames=8, hits_per_frame=10, dcrb_words_per_frame=0))
    (tmp_path / "raw/sro_000791.evio.00009").write_text("no EVIO at all, " * 20)
    result = cli("watch", "raw", "--stop-after-idle", 0)
    assert (result.exit_code, "00009 is not an EVIO file" in result.stderr) == (2, True)
    assert cli("sql", "raw.parquet", "SELECT count(*) AS n FROM frames").stdout.split() == ["n", "8"]
