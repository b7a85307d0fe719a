"""Steps that the tests of the pages share."""

from selenium.common import JavascriptException
from selenium.webdriver.support.ui import Select, WebDriverWait


def load(browser, path, address=""):
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(path.as_uri() + address)
    wait_for(browser, "ready", "yes")


def wait_for(browser, name, value):
    is_there = f"return document.body?.dataset.{name} === '{value}'"
    WebDriverWait(browser, 30, 0.02, [JavascriptException]).until(lambda _: browser.execute_script(is_there))


def pick(browser, menu, value):
    Select(browser.find_element("id", menu)).select_by_value(str(value))


def text(browser, name):
    return browser.find_element("id", name).text


def errors(browser):
    return [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
