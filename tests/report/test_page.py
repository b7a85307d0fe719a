"""The page in a browser. Numbers are read from what Vega has drawn."""

import numpy as np
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.build import Stream, frame
from tests.report.runs import HOT, PERIOD_S, convert_frames, steady

CELL = """return [...document.querySelectorAll(`#${arguments[0]} .mark-rect path`)].findLast(
    ({__data__: {datum}}) => [datum.roc, datum.port, datum.channel].join('/').startsWith(arguments[1]))"""
BARS = (
    "return [...document.querySelectorAll(`#${arguments[0]} .layer_0_marks path`)].map(bar => bar.__data__.datum.count)"
)


def load(browser, path, address=""):
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(path.as_uri() + address)
    wait_for(browser, "ready", "yes")


def wait_for(browser, name, value):
    is_there = f"return document.body.dataset.{name} === '{value}'"
    WebDriverWait(browser, 30, 0.02).until(lambda _: browser.execute_script(is_there))


def click(browser, chart, address):
    cell = browser.execute_script(CELL, chart, address)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", cell)
    ActionChains(browser, duration=0).click(cell).perform()


def text(browser, name):
    return browser.find_element("id", name).text


def errors(browser):
    return [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


@pytest.fixture(scope="module")
def page(planted, tmp_path_factory):
    return planted.report(tmp_path_factory.mktemp("page") / "run791.html")


def test_clicking_a_roc_and_a_channel_shows_their_true_numbers(browser, page, truth):
    load(browser, page)
    assert text(browser, "verdict") == "OK"
    assert f"{len(truth):,}" in text(browser, "tiles")

    click(browser, "ports", "27/4/")
    wait_for(browser, "shown", "27")
    assert text(browser, "chosen").startswith(f"{len(truth.filter(roc=27)):,} hits")

    click(browser, "channels", "27/6/11")
    wait_for(browser, "shown", "27/6/11")
    hits = truth.filter(roc=27, port=6, channel=11)
    assert text(browser, "chosen") == f"{len(hits):,} hits, {float(f'{len(hits) / 40 / PERIOD_S:.4g}'):,.0f} Hz, ok"
    assert Select(browser.find_element("id", "port")).first_selected_option.text == "6 (slot 15)"
    assert browser.execute_script(BARS, "chosen-charge") == np.bincount(hits["charge"] // 64, minlength=128).tolist()
    assert browser.execute_script(BARS, "chosen-time") == np.bincount(hits["t_ns"] // 1024, minlength=64).tolist()
    rates = browser.execute_script(BARS, "chosen-rate")
    assert rates[0] == pytest.approx(len(hits.filter(hits["frame"] <= 1)) / 2 / PERIOD_S, rel=1e-3)
    assert errors(browser) == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_addresses_links_and_menus_choose_too(browser, page, truth):
    load(browser, page, "#7/3/12")
    n_hot = len(truth.filter(**dict(zip(("roc", "port", "channel"), HOT, strict=True))))
    assert text(browser, "chosen").startswith(f"{n_hot:,} hits")
    browser.find_element("link text", "dead").click()
    wait_for(browser, "shown", "9/5/2")
    assert text(browser, "chosen") == "0 hits, 0 Hz, dead"
    assert "No hits" in text(browser, "chosen-charge")
    Select(browser.find_element("id", "channel")).select_by_visible_text("all")
    wait_for(browser, "shown", "9/5")
    assert sum(browser.execute_script(BARS, "chosen-time")) == len(truth.filter(roc=9, port=5))
    assert errors(browser) == []


def test_names_from_the_data_stay_text(browser, tmp_path):
    name = "<i>&amp;<!--<script>{{7*7}}.evio"
    data = convert_frames(tmp_path / "<" / "script><b>", steady([0, 1, 2, 5]), name)
    load(browser, data.report(tmp_path / "page.html"))
    assert "</script><b>" in text(browser, "source")
    assert name in text(browser, "findings")
    assert text(browser, "verdict").startswith("FAILED: 1 error")
    assert browser.find_elements("css selector", "b, i") == []
    assert "<" not in browser.find_element("id", "data").get_attribute("textContent")
    assert errors(browser) == []


@pytest.mark.filterwarnings("ignore:.*no fADC250 hits")
def test_one_frame_with_no_fadc250_still_gives_a_page(browser, tmp_path):
    data = convert_frames(tmp_path, [frame(0, [Stream(44, {3: [1, 0]}, module=1)])])
    load(browser, data.report(tmp_path / "page.html"))
    assert "No rate: the frame period is unknown" in text(browser, "run-rate")
    assert "No hits" in text(browser, "run-charge")
    assert "44 DCRB" in text(browser, "rocs")
    assert errors(browser) == []
