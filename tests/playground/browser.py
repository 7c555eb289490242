"""Drives the playground's page in headless Chromium, as a person would.

    def test_a_refund(chromium, tmp_path):
        with opened(chromium, tmp_path, "app.py") as page:
            page.say("Refund order 4")
            page.open_chat("Staff")
            page.speak_as("Cleo")
            page.press("Approve")
            page.open_chat("Ada")
            page.wait_for("on their way back")

Every method waits for what it needs. With SCREENSHOTS set to a folder, `picture` leaves one there.
"""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common import (
    NoSuchElementException,
    StaleElementReferenceException,
    TimeoutException,
)
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.kit import COMMAND, PATIENCE

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server"
)
# The page redraws as the bot works.
PASSING = NoSuchElementException, StaleElementReferenceException
FIND = """
const [selector, text] = arguments;
const shown = [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
return shown.findLast((one) => one.innerText.trim() === text && text)
    ?? shown.findLast((one) => one.innerText.includes(text));
"""
# In one go, since a message that arrives between the aim and the click moves what is aimed at.
CLICK = """
const control = arguments[0].closest("button, a") ?? arguments[0];
control.scrollIntoView({ block: "nearest" });
const { x, y, width, height } = control.getBoundingClientRect();
if (!control.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return false;
control.focus();
control.click();
return true;
"""


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open_chat(self, title):
        """A person's name, "Team", "Staff", or part of a topic's name."""
        self.click(title, "#chats .name")
        self.see("#chats [aria-current=true]", title)

    def speak_as(self, name):
        """In a group. In a private chat, the speaker is its person."""
        self.choose("#speaker", name)

    def speak_in(self, language):
        """Sets the language of the speaker's app, such as "German"."""
        self.choose("#language", language)

    def say(self, text):
        """Adds to what is in the text box, and sends it."""
        self.paste(text)
        self.keys(Keys.ENTER)
        self.until(lambda: not self.typed, "an empty text box")

    def suggest(self, label):
        """Clicks a suggestion. A phrase is sent, and a tool's call is only written out."""
        self.click(label, "#suggestions button")

    def press(self, label):
        """The newest button of a message, or key of a reply keyboard, that has this label."""
        self.click(label, ".keys button")

    def attach(self, path):
        """Sends that file, with what is in the text box as its caption."""
        self.driver.find_element(By.ID, "file").send_keys(str(path))

    def reply(self, to, text):
        """Replies to the newest message that holds the text `to`."""
        self.use_tool("Reply", to)
        self.say(text)

    def edit(self, old, new):
        self.use_tool("Edit", old)
        self.see("#text").clear()
        self.paste(new)
        self.keys(Keys.ENTER)
        self.see("#messages .person .text", new)

    def wait_for(self, text):
        """Gives the whole text of the bot's newest message that holds `text`, in the open chat."""
        own_words = "#messages .bot :is(.text, .content)"
        return self.until(lambda: self.find(own_words, text).text, repr(text))

    def wait_for_notice(self, text=""):
        """What only the presser is told."""
        return self.see("#toast:not(:empty)", text).text

    def reload(self):
        self.driver.refresh()
        self.see("#chats [aria-current=true]")

    @property
    def typed(self):
        return self.see("#text").get_property("value")

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def paste(self, text):
        self.see("#text").send_keys(Keys.CONTROL, Keys.END)
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def keys(self, *keys):
        """Presses them wherever the focus is."""
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def use_tool(self, label, text):
        def use():
            message = self.find("#messages .text", text)
            tool = message.find_element(By.XPATH, f"..//button[@aria-label='{label}']")
            return self.driver.execute_script(CLICK, tool)

        self.until(use, f"{label} on {text!r}")

    def choose(self, selector, label):
        def choose():
            select = Select(self.find(selector))
            option = next((one for one in select.options if one.text.startswith(label)), None)
            return option and not option.click()

        self.until(choose, f"{label!r} in {selector}")

    def click(self, text, selector="button"):
        """Waits until it is there, and nothing covers it."""
        self.until(
            lambda: self.driver.execute_script(CLICK, self.find(selector, text)),
            f"{selector} {text!r} to be clickable",
        )

    def see(self, selector, text=""):
        return self.until(lambda: self.find(selector, text), f"{selector} {text!r}")

    def find(self, selector, text=""):
        """The last that is shown and has just that text, or else holds it."""
        if found := self.driver.execute_script(FIND, selector, text):
            return found
        raise NoSuchElementException

    def until(self, condition, what):
        try:
            return WebDriverWait(self.driver, PATIENCE, 0.1, PASSING).until(lambda _: condition())
        except TimeoutException:
            shown = self.driver.execute_script("return document.body.innerText")
            raise AssertionError(f"Waited for {what}. The page shows:\n{shown}") from None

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
        """Errors in the console, but for an action that the server has refused with a reason."""
        logged = [e["message"] for e in self.driver.get_log("browser") if e["level"] == "SEVERE"]
        return [line for line in logged if not re.search("/actions .* status of 400", line)]


@contextmanager
def started():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert program, "chromium is not on PATH. `make test-e2e` installs it."
    assert driver, "chromedriver is not on PATH. `make test-e2e` installs it."
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.arguments.extend(FLAGS.split())
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield Browser(chrome)


@contextmanager
def opened(browser, folder, *arguments):
    """Runs `proteus-bot dev` in that folder, and gives its page once the bot runs."""
    command = [*COMMAND, "dev", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            browser.look()
            browser.complaints()
            browser.driver.get(re.search(r"http://\S+", process.stdout.readline())[0])
            browser.see("#phase.good")
            yield browser
            assert not browser.complaints()
        finally:
            browser.driver.get("about:blank")
            process.terminate()
