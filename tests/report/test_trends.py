import json
import re
from pathlib import Path

import pytest

import evio2arrow
from evio2arrow.report import trends
from tests.build import Stream, frame, hit, sro_bytes, write
from tests.report.browsing import errors, load, pick, text, wait_for
from tests.report.runs import PERIOD_S

POINTS = """return [...document.querySelectorAll(`#${arguments[0]} .role-mark.mark-symbol path`)].map(
    ({__data__: {datum}}) => [datum.line, datum.run, datum.value])"""


def frames_of(run):
    """Channel 5 has `run` hits a frame, of charge 100 * run. Run 2 lacks ROC 9 and a frame."""
    streams = [Stream(7, {3: [hit(0, 8, 40), *[hit(5, 8, 100 * run)] * run]}), Stream(9, {1: [hit(1, 8, 70)]})]
    return [frame(n, streams[: 1 if run == 2 else 2]) for n in range(8) if (run, n) != (2, 4)]


@pytest.fixture
def lake(tmp_path):
    files = [write(tmp_path / f"run{run}.evio.0", sro_bytes(frames_of(run))) for run in (1, 2, 3)]
    return evio2arrow.convert(files, tmp_path / "lake.parquet")


def drawn(browser, chart):
    return {(line, run): value for line, run, value in browser.execute_script(POINTS, chart)}


def test_several_runs_give_a_row_each_and_their_true_trends(browser, cli, lake, tmp_path):
    assert cli("report", lake.path).exit_code == 1
    load(browser, tmp_path / "runs1-3.html")
    assert text(browser, "verdict") == "FAILED: 1 of 3 runs"
    assert re.findall(r"^(\d) (\w+) (\d+) (\d+) ", text(browser, "runs"), re.MULTILINE) == [
        ("1", "OK", "8", "24"),
        ("2", "FAILED", "7", "21"),
        ("3", "OK", "8", "40"),
    ]
    rates = {("ROC 7", run): (1 + run) / PERIOD_S for run in (1, 2, 3)} | {("ROC 9", r): 1 / PERIOD_S for r in (1, 3)}
    assert drawn(browser, "crates-rate_hz") == pytest.approx(rates, rel=1e-3)
    means = {("port 3 (slot 9)", run): (40 + 100 * run**2) / (1 + run) for run in (1, 2, 3)}
    assert drawn(browser, "chosen-mean_charge") == pytest.approx(means, rel=1e-3)
    pick(browser, "port", 3)
    wait_for(browser, "shown", "7/3")
    for channel, charges in ((5, {("channel 5", run): 100 * run for run in (1, 2, 3)}), (6, {})):
        pick(browser, "channel", channel)
        wait_for(browser, "shown", f"7/3/{channel}")
        assert drawn(browser, "chosen-mean_charge") == charges
    assert errors(browser) == []


def test_only_the_latest_runs_have_channels_and_a_harmed_run_has_none(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(trends, "MOST_CHANNEL_RUNS", 2)
    next(Path(lake.path).glob("spectra/run=2/*/*")).unlink()
    page = lake.report(tmp_path / "page.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert (data["runs"], data["series"]["mean_charge"]["7/3/5"]) == ([2, 3], [None, 300])
    assert "the latest 2 runs" in page
    assert "Run 2: 1 file(s) gone" in page


def test_pictures_are_of_one_run(cli, lake):
    result = cli("report", lake.path, "--png", "plots")
    assert (result.exit_code, "Choose it with --run: 1, 2, 3" in result.stderr) == (2, True)
