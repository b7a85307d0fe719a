import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from evio2arrow.simulate import Scenario, write_run
from tests.build import sro_bytes, write
from tests.report.runs import steady

PNG = b"\x89PNG\r\n\x1a\n"
CHARTS = ["charge", "hits_per_frame", "occupancy", "rate", "time"]


def test_raw_files_give_a_small_page_whose_size_only_the_digits_can_grow(cli):
    write_run("raw", Scenario(n_frames=300, hits_per_frame=3000, dcrb_words_per_frame=10))
    assert cli("report", "raw").exit_code == 0
    page = Path("run791.html").read_bytes()
    series = json.loads(re.search(rb'id="data">(.*?)</script>', page)[1])["series"]
    assert sum(key.count("/") == 2 for key in series["rate"]) == 1408
    assert {len(rates) for rates in series["rate"].values()} == {256}
    # The same page with a hit every 40 ns in each channel, and a billion hits in each channel's spectrum.
    largest = {"rate": 25_000_000.0, "charge": 9_999_999, "time": 15_625_000}
    full = {name: dict.fromkeys(series["rate"], [largest[name]] * len(series[name][""])) for name in series}
    sizes = [len(json.dumps(values, separators=(",", ":"))) for values in (series, full)]
    assert len(page) - sizes[0] + sizes[1] < 8e6


def test_a_replaced_page_is_named(cli):
    write(Path("run5.evio.0"), sro_bytes(steady(range(3))))
    assert cli("report", "run5.evio.0").stderr.endswith("Saved run5.html\n")
    assert cli("report", "run5.evio.0").stderr.endswith("Saved run5.html, replacing the earlier file\n")


def test_under_a_limit_on_address_space_a_page_needs_the_kept_script(tmp_path):
    def report(limit, *words):
        command = ["bash", "-c", f'ulimit {limit} 2000000 && exec "$@"', "-", sys.executable, "-m", "evio2arrow"]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.run([*command, "report", raw, *words], env=environment, capture_output=True, text=True)

    raw, page = write(tmp_path / "run5.evio.0", sro_bytes(steady(range(3)))), tmp_path / "page.html"
    for refused in (report("-v", "-o", page), report("-v", "--png", tmp_path / "plots")):
        assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
        assert "`ulimit -v` allows 1.9" in refused.stderr
    assert list(tmp_path.iterdir()) == [raw]
    assert report("-S -v", "-o", page).returncode == 0
    assert report("-v", "-o", page).returncode == 0


def test_pictures_need_no_page_and_errors_give_status_1(cli):
    write(Path("run5.evio.0"), sro_bytes(steady([0, 1, 2, 9])))
    result = cli("report", "run5.evio.0", "--png", "new/plots", "--roc", 7, "--slot", 10, "--channel", 0)
    assert result.exit_code == 1
    assert "Run 5: FAILED: 1 error, 0 warnings (6 frame(s) missing)" in result.stderr.splitlines()
    pictures = sorted(Path("new/plots").iterdir())
    assert [path.name for path in pictures] == [f"run5_roc7_port1_channel0_{name}.png" for name in CHARTS]
    assert all(path.read_bytes().startswith(PNG) for path in pictures)
    assert not list(Path().glob("*.html"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "run5.evio.0"], "must end in .html"),
        (["--roc", "7"], "choose what --png draws"),
        (["--png", "plots", "--roc", "8"], "no ROC 8"),
        (["--png", "run5.evio.0"], "cannot be made a folder"),
    ],
)
def test_a_bad_request_changes_nothing(cli, words, message):
    data = sro_bytes(steady(range(3)))
    write(Path("run5.evio.0"), data)
    result = cli("report", "run5.evio.0", *words)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"run5.evio.0": data}


@pytest.mark.parametrize("module", ["altair", "vl_convert"])
def test_a_missing_extra_gives_the_install_command(planted, tmp_path, module):
    program = f"import sys; sys.modules[{module!r}] = None; from evio2arrow.cli import main; main()"
    command = [sys.executable, "-c", program, "report", planted.path]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith("pip install '.[report]'\n")
