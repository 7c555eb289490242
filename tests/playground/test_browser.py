"""The page itself, in headless Chromium."""

import pytest

from tests.playground.browser import opened

pytestmark = pytest.mark.e2e

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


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
        page.look(390, 720)
        page.click("Team")
        page.say("@playground_bot order a pizza")
        page.see(".keys button", "Approve")
        page.speak_as("Bob")
        page.click("Approve")
        assert page.wait_for_notice()
        assert page.count(".keys button") == 2
        page.picture("phone")
        assert page.driver.execute_script("return document.documentElement.scrollWidth") == 390
        page.click("Turns")
        page.see(".turn", "Ada in Team")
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
        page.say(f'echo {{"words": "{MARKUP}"}}')
        for place in (".person", "#messages .bot pre", ".call pre"):
            page.see(place, MARKUP)
        assert page.count("#messages img, #turns img, body script") == 0

        page.attach(tmp_path / "notes.txt")
        page.see(".person .file", "notes.txt")
        page.see("#messages .bot", "scripted stand-in")

        app.write_text(f"raise ValueError({MARKUP!r})")
        page.see("#error", f"ValueError: {MARKUP} (app.py, line 1)")
        page.picture("error")
