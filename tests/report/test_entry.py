"""The top of the page, which needs no browser."""

import html
import re
from pathlib import Path

import pytest

from evio2arrow.simulate import Fault, Scenario, write_run
from tests.build import DATA, Stream, frame, hit, sro_bytes, write
from tests.report.runs import PERIOD_S, convert_frames, steady


def part(name, page="page.html"):
    found = re.search(rf'id="{name}"[^>]*>(.*?)</(section|dl)>', Path(page).read_text(), re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", found[1])).split()) if found else None


def state(page="page.html"):
    return re.search(r'id="entry" data-state="(\w+)"', Path(page).read_text())[1]


@pytest.mark.parametrize(
    ("frames", "options", "style", "words"),
    [
        pytest.param(steady(range(30)), [], "ok", "Run 5 OK run5.evio.0", id="clean"),
        pytest.param([frame(n, [Stream(7, {1: []})]) for n in range(30)], [], "warning", "no hits", id="no hits"),
        pytest.param(steady(range(1, 120, 4)), [], "warning", "3 stripe(s) absent", id="one stripe"),
        pytest.param(steady(range(30)), ["--records", 2], "warning", "only the first records", id="two records"),
        pytest.param(steady(range(30)), ["--frames", "3-9"], "ok", "only a selection: --frames 3-9", id="selection"),
    ],
)
def test_the_top_says_what_is_not_right(cli, frames, options, style, words):
    write(Path("run5.evio.0"), sro_bytes(frames))
    assert cli("report", "run5.evio.0", "-o", "page.html", *options).exit_code == 0
    assert (state(), words in part("entry"), "OK, with" in part("entry")) == (style, True, style == "warning")


def test_a_triggered_skim_says_that_its_rates_are_biased(cli, tmp_path):
    together = Stream(7, {1: [hit(channel, 8, 100) for channel in range(8)]})
    convert_frames(tmp_path, [*steady(range(9)), frame(9, [together]), frame(10, [together])])
    cli("coincidences", "run5.parquet", "-o", "events.parquet")
    cli("skim", "run5.parquet", "--events", "events.parquet", "-o", "skim.parquet")
    cli("report", "skim.parquet", "-o", "page.html")
    assert "its rates are biased" in part("entry")
    assert part("tiles").startswith("fADC250 hits16 Frames2 ")


def test_dumps_with_no_frames_say_so(cli):
    cli("report", DATA / "dumps/asdf_n2", "-o", "page.html")
    assert "no stream frames" in part("entry")


def test_a_dead_crate_heads_the_worst_crates(cli):
    faults, hot = (Fault("silent", 0, roc=25),), {(7, 3, 12): 60}
    write_run("raw", Scenario(n_frames=20, dcrb_words_per_frame=0, faults=faults, planted_rates=hot))
    cli("report", "raw", "-o", "page.html")
    assert state() == "warning"
    assert re.search("ROC 25 silent.*Worst crates ROC 25: no hit at all ROC 7: 1 hot channel$", part("entry"))


def test_every_error_is_counted_and_placed_in_time(cli):
    data = sro_bytes(steady(n for n in range(1502) if n % 5 != 4))
    write(Path("run5.evio.0"), data)
    assert cli("report", "run5.evio.0", "-o", "page.html").exit_code == 1
    assert (state(), "FAILED: 300 errors" in part("entry")) == ("error", True)
    assert f"300 frame(s) missing, first at {4 * PERIOD_S:.6g} s" in part("entry")
    assert "missing_frames 300 findings" in part("findings")


def test_a_hole_has_its_file_its_byte_and_its_time(cli):
    before, after = sro_bytes(steady(range(30))), sro_bytes(steady(range(30, 60)))
    write(Path("run5.evio.0"), before + bytes(400) + after)
    cli("report", "run5.evio.0", "-o", "page.html")
    assert f"at {29 * PERIOD_S:.6g} s, run5.evio.0, byte {len(before):,} (400 not read)" in part("findings")


@pytest.mark.parametrize(
    ("pattern", "options", "n_hits"),
    [
        ("frames/*/*.0/*", [], 20),
        ("scalers/*/*.1/*", [], 10),
        ("hits/*/*.0/*", [], 30),
        ("hits/*/*.0/*", ["--frames", "5-14"], 5),
        ("frames/*/*/*", [], None),
    ],
)
def test_with_a_file_gone_the_page_shows_that_and_the_rest(cli, tmp_path, pattern, options, n_hits):
    convert_frames(tmp_path, steady(range(10)))
    convert_frames(tmp_path, steady(range(10, 30)), "run5.evio.1")
    for file in Path("run5.parquet").glob(pattern):
        file.unlink()
    assert cli("report", "run5.parquet", "-o", "page.html", *options).exit_code == 1
    assert "file(s) gone" in part("entry")
    assert ("The figures leave out run5.evio" in part("entry")) == (n_hits != 30)
    assert part("tiles").startswith(f"fADC250 hits{n_hits} ") if n_hits else part("tiles") == ""
