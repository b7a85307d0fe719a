"""The page in a browser. Numbers are read from what Vega has drawn."""

import base64
import shutil
import subprocess

import numpy as np
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.build import Stream, frame, hit
from tests.report.browsing import errors, load, pick, text, wait_for
from tests.report.runs import HOT, PERIOD_S, convert_frames, steady

CELL = """return [...document.querySelectorAll(`#${arguments[0]} .mark-rect path`)].findLast(
    ({__data__: {datum}}) => [datum.roc, datum.port, datum.channel].join('/').startsWith(arguments[1]))"""
BARS = (
    "return [...document.querySelectorAll(`#${arguments[0]} .layer_0_marks path`)].map(bar => bar.__data__.datum.count)"
)
OVERFLOWING = """return [...document.querySelectorAll('table, svg, li, dd, h1, h2, #verdict')].filter((each) =>
    (each.closest('.scroll') ?? each).getBoundingClientRect().right > document.documentElement.clientWidth).length"""
OVERLAPPING = """const boxes = [...document.querySelectorAll('.chart svg')].map((svg) => svg.getBoundingClientRect());
    return boxes.filter((a) => boxes.some((b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom
        && b.top < a.bottom)).length"""


def click(browser, chart, address):
    cell = browser.execute_script(CELL, chart, address)
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", cell)
    ActionChains(browser, duration=0).click(cell).perform()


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


def test_back_and_forward_show_each_earlier_view(browser, page):
    load(browser, page)
    views = ["7", "9", "9/3", "9/3/4"]
    for menu, value, view in zip(("roc", "port", "channel"), (9, 3, 4), views[1:], strict=True):
        pick(browser, menu, value)
        wait_for(browser, "shown", view)
    for step, view in [*((browser.back, v) for v in views[-2::-1]), *((browser.forward, v) for v in views[1:])]:
        step()
        wait_for(browser, "shown", view)
        menus = [browser.find_element("id", menu).get_attribute("value") for menu in ("roc", "port", "channel")]
        assert "/".join(filter(None, menus)) == view


def test_an_address_takes_a_slot_and_names_what_is_not_there(browser, page):
    load(browser, page, "#99/3/1")
    assert "There is no ROC 99" in text(browser, "unknown")
    for address, view, note in [
        ("27/slot15/11", "27/6/11", ""),
        ("9/slot11/1", "9", "There is no slot 11"),
        ("7/3/16", "7/3", "There is no channel 16"),
        ("<b>", "7", "is no address"),
    ]:
        browser.execute_script("location.hash = arguments[0]", address)
        wait_for(browser, "shown", view)
        assert note in text(browser, "unknown") if note else not text(browser, "unknown")


def test_a_saved_chart_names_its_channel(browser, page, tmp_path):
    load(browser, page, "#7/3/12")
    assert "Charge\nRun 791, ROC 7, port 3 (slot 9), channel 12" in text(browser, "chosen-charge")
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    browser.find_element("css selector", "#chosen-charge + button").click()
    picture = tmp_path / "run791_roc7_port3_channel12_charge.png"
    WebDriverWait(browser, 30, 0.02).until(lambda _: picture.exists() and picture.read_bytes().startswith(b"\x89PNG"))


def test_a_narrow_window_cuts_nothing_off(browser, page):
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        load(browser, page, "#7/3/12")
        assert browser.execute_script(OVERFLOWING) == 0
        assert browser.find_element("css selector", "#rocs .scroll").value_of_css_property("overflow-x") == "auto"
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.fixture(scope="module")
def gappy(tmp_path_factory):
    """Every fifth frame is missing, 60 in all."""
    folder = tmp_path_factory.mktemp("gappy")
    return convert_frames(folder, steady(n for n in range(302) if n % 5 != 4)).report(folder / "page.html")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
@pytest.mark.parametrize("orientation", ["portrait", "landscape"])
def test_a_print_has_the_folded_findings_and_the_chosen_channel(browser, gappy, orientation):
    load(browser, gappy, "#7/1/0")
    options = PrintOptions()
    options.orientation = orientation
    pdf = base64.b64decode(browser.print_page(options))
    words = " ".join(subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split())
    assert all(f"frame {n} is missing" in words for n in range(4, 302, 5))
    assert "FAILED: 60 errors" in words
    assert words.count("Run 5, ROC 7, port 1 (slot 10), channel 0") == 3
    assert "is missing" not in text(browser, "findings")


@pytest.mark.parametrize("paper_px", [718, 1047], ids=["upright", "sideways"])
def test_on_paper_charts_keep_apart_and_failed_needs_no_background(browser, gappy, paper_px):
    load(browser, gappy)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        browser.execute_script(f"document.body.style.width = '{paper_px}px'")  # as in a print, nothing is redrawn
        assert browser.execute_script(OVERLAPPING) == 0
        assert browser.find_element("id", "verdict").value_of_css_property("color") == "rgba(163, 18, 13, 1)"
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def test_a_page_that_reloads_keeps_the_choice_and_the_place(browser, tmp_path):
    path, data = tmp_path / "live.html", convert_frames(tmp_path, steady(range(10)))
    data.write_report(path, refresh_s=1)
    load(browser, path, "#7/1/0")
    browser.execute_script("scrollTo(0, 321)")
    convert_frames(tmp_path, steady(range(10, 14)), "run5.evio.1").write_report(path, refresh_s=3600)
    wait_for(browser, "refresh", 3600)
    wait_for(browser, "ready", "yes")
    assert text(browser, "chosen").startswith("14 hits")
    assert browser.execute_script("return [document.body.dataset.shown, scrollY]") == ["7/1/0", 321]


def test_a_crate_with_no_hit_has_no_nan(browser, tmp_path):
    streams = [Stream(7, {1: [hit(0, 8, 100)]}), Stream(9, {1: []})]
    load(browser, convert_frames(tmp_path, [frame(0, streams)]).report(tmp_path / "page.html"))
    for roc in (7, 9):
        browser.execute_script(f"location.hash = {roc}")
        wait_for(browser, "shown", roc)
        assert "NaN" not in browser.execute_script("return document.body.innerText")
    assert "Dead channels\n0" in text(browser, "tiles")
    assert "Too little data to judge 15 channels" in text(browser, "flagged")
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
