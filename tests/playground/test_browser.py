"""The page itself, in headless Chromium. With SCREENSHOTS set to a folder, it leaves pictures."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.kit import COMMAND
from tests.playground.kit import PATIENCE

pytestmark = pytest.mark.e2e

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server"
)
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def see(self, selector, text=""):
        def find(driver):
            found = driver.find_elements(By.CSS_SELECTOR, selector)
            return next((e for e in reversed(found) if e.is_displayed() and text in e.text), None)

        passing = NoSuchElementException, StaleElementReferenceException
        return WebDriverWait(self.driver, PATIENCE, 0.1, passing).until(find, f"{selector} {text}")

    def click(self, text):
        self.see("button", text).click()

    def send(self, text):
        self.see("#text").send_keys(text, Keys.ENTER)

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def look(self, width=1240, height=810, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1.5, "mobile": width < 700}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.driver.save_screenshot(Path(folder) / f"{name}.png")

    def complaints(self):
        return [e["message"] for e in self.driver.get_log("browser") if e["level"] == "SEVERE"]


@pytest.fixture(scope="module")
def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert program, "chromium is not on PATH. `make test-e2e` installs it."
    assert driver, "chromedriver is not on PATH. `make test-e2e` installs it."
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.arguments.extend(FLAGS.split())
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield Browser(started)


@contextmanager
def opened(browser, folder, *arguments):
    command = [*COMMAND, "dev", "--port=0", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            browser.look()
            browser.complaints()
            browser.driver.get(re.search(r"http://\S+", process.stdout.readline())[0])
            browser.see("#model", "Scripted model")
            yield browser
            assert not browser.complaints()
        finally:
            browser.driver.get("about:blank")
            process.terminate()


def test_a_newcomer_sees_formatting_a_tool_a_card_and_stop(chromium, tmp_path):
    with opened(chromium, tmp_path) as page:
        page.picture("welcome")
        page.click("Roll a die")
        page.see(".bot time")
        page.see(".call", "roll_die")
        page.click("Show some formatting")
        page.see("#messages .bot blockquote", "<b>")
        assert page.see(".bot a").get_attribute("href") == "https://core.telegram.org/bots"
        page.click("Order a pizza")
        page.see(".keys button", "Approve")
        page.see(".turn", "needs approval")
        page.picture("light")
        page.look(scheme="dark")
        page.picture("dark")
        page.click("Approve")
        page.see("#messages .bot", "One large mushroom pizza")
        page.see(".call", "decided by Ada")

        page.click("Tell a long story")
        page.see("#draft", "On night 2")
        page.picture("streaming")
        page.click("Stop")
        page.see(".turn", "stopped")


def test_a_group_on_a_phone(chromium, tmp_path):
    with opened(chromium, tmp_path) as page:
        page.look(375, 720)
        page.click("Team")
        page.send("@playground_bot order a pizza")
        page.see(".keys button", "Approve")
        page.see("#speaker").send_keys("Bob")
        page.click("Approve")
        assert page.see("#toast").text
        assert page.count(".keys button") == 2
        page.picture("phone")
        assert page.driver.execute_script("return document.documentElement.scrollWidth") == 375
        page.click("Turns")
        page.see(".turn", "Ada in the group")
        page.click("Close")
        page.click("Tell a long story")
        page.see("#messages .bot", "On night")
        page.click("Stop")
        page.click("Turns")
        page.see(".turn", "stopped")


def test_an_own_app_whose_text_stays_text_and_whose_typo_is_shown(chromium, tmp_path):
    app = tmp_path / "app.py"
    app.write_text(
        "from proteus_bot import Bot\n"
        "bot = Bot()\n"
        "@bot.tool\n"
        "def echo(words: str) -> str:\n"
        "    return words\n"
    )
    (tmp_path / "notes.txt").write_text("Hello")
    with opened(chromium, tmp_path, "app.py") as page:
        page.click("echo")
        assert page.see("#text").get_property("value") == 'echo {"words": "example"}'
        page.see("#text").clear()
        page.send(f'echo {{"words": "{MARKUP}"}}')
        for place in (".person", "#messages .bot pre", ".call pre"):
            page.see(place, MARKUP)
        assert page.count("#messages img, #turns img, body script") == 0

        page.driver.find_element(By.ID, "file").send_keys(str(tmp_path / "notes.txt"))
        page.see(".person .file", "notes.txt")
        page.see("#messages .bot", "scripted stand-in")

        app.write_text(f"raise ValueError({MARKUP!r})")
        page.see("#error", f"ValueError: {MARKUP} (app.py, line 1)")
        page.picture("error")
