import os
import shutil

import polars as pl
import pytest

import evio2arrow
from evio2arrow.simulate import Scenario, true_hits, write_run
from tests.report.runs import DEAD, HOT

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1300,1000"),
)
SCENARIO = Scenario(n_frames=40, dcrb_words_per_frame=200, planted_rates={HOT: 60, DEAD: 0})


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A simulated run with the crates of run 791, a hot channel and a dead one."""
    folder = tmp_path_factory.mktemp("planted")
    write_run(folder / "run791", SCENARIO)
    return evio2arrow.convert(folder / "run791", folder / "run791.parquet")


@pytest.fixture(scope="session")
def truth():
    return pl.DataFrame(true_hits(SCENARIO))


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, offline."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and (driver := shutil.which("chromedriver"))):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS, *(["--no-sandbox"] if is_root else [])]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.set_network_conditions(offline=True, latency=0, throughput=0)
        yield chrome
