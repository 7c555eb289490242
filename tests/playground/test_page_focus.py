"""The page in a narrow window, and with no mouse."""

import pytest
from selenium.webdriver.common.keys import Keys

from tests.playground.browser import opened

pytestmark = pytest.mark.e2e

LONG = "look_up_the_delivery_status_of_an_order_by_its_tracking_number"
APP = f"""\
from proteus_bot import Bot, Button, Context

bot = Bot()


@bot.tool(confirm=True)
def {LONG}(number: str) -> str:
    return number


@bot.tool
def cancel_the_subscription() -> None: ...


@bot.tool
def list_the_invoices() -> None: ...


@bot.command("count")
@bot.button("count")
async def count(ctx: Context, data: str) -> None:
    number = int(data or 0)
    buttons = [Button("Less", "count", str(number - 1)), Button("More", "count", str(number + 1))]
    await ctx.edit(f"Count {{number}}", buttons=[buttons])
"""
OFF_THE_EDGE = """
const isOff = (one) => {
  const { left, right } = one.getBoundingClientRect();
  return left < 0 || right > 390 || one.scrollWidth > one.clientWidth + 1 && one.matches("button");
};
const shown = [...document.querySelectorAll("body *")].filter((one) => one.checkVisibility());
return shown.filter((one) => !one.closest(".quote") && isOff(one)).map((one) => one.outerHTML);
"""


@pytest.fixture
def page(chromium, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    with opened(chromium, tmp_path, "app.py") as page:
        page.look(390, 780)
        yield page


def tab_to(page, label):
    for _ in range(40):
        if label in page.focused.accessible_name and page.focused.tag_name == "button":
            return
        page.keys(Keys.TAB)
    raise AssertionError(f"Tab never reaches {label!r}.")


def test_nothing_runs_off_the_edge(page):
    page.suggest(LONG)
    page.see("#text").clear()
    page.say(f'{LONG} {{"number": "{"9" * 200}"}}')
    page.wait_for("Approve")
    page.picture("narrow")
    assert not page.driver.execute_script(OFF_THE_EDGE)
    page.click("Turns")
    page.see(".call", LONG)
    page.picture("narrow-panel")
    assert not page.driver.execute_script(OFF_THE_EDGE)
    page.click("Prompt")
    page.see("#prompt summary", LONG)
    page.picture("narrow-prompt")
    assert not page.driver.execute_script(OFF_THE_EDGE)


def test_the_panel_takes_the_focus_keeps_it_and_gives_it_back_at_escape(page):
    page.say("Hello")
    page.wait_for("stand-in")
    tab_to(page, "Turns")
    page.keys(Keys.ENTER)
    assert page.focused.text == "Close"
    for _ in range(4):
        page.keys(Keys.TAB)
        assert not page.count("main :focus, nav :focus")
    tab_to(page, "Prompt")
    page.keys(Keys.ENTER)
    page.see("#prompt pre", "Hello")
    page.keys(Keys.ESCAPE)
    page.until(lambda: page.focused.text == "Prompt", "the focus on Prompt")
    page.keys(Keys.ESCAPE)
    assert not page.count("#panel.open")
    assert page.focused.text == "Turns"

    page.keys(Keys.ENTER)
    page.look()
    page.until(lambda: not page.count("[inert]"), "the chat to be usable")


def test_the_focus_survives_each_press(page):
    page.say("/count")
    page.wait_for("Count 0")
    tab_to(page, "More")
    for number in (1, 2):
        page.keys(Keys.ENTER)
        page.wait_for(f"Count {number}")
        assert page.focused.text == "More"

    page.say(f'{LONG} {{"number": "7"}}')
    page.wait_for("Approve")
    tab_to(page, "Approve")
    page.keys(Keys.ENTER)
    page.wait_for("Approved by Ada")
    assert page.focused == page.see(".message", "Approved by Ada")

    tab_to(page, "Bob")
    page.keys(Keys.ENTER)
    assert page.focused == page.see(".chat[aria-current=true]", "Bob")

    page.say("Tell a long story")
    page.see("#draft", "On night 2")
    tab_to(page, "Stop")
    page.keys(Keys.ENTER)
    page.until(lambda: page.focused == page.see("#text"), "the focus in the text box")
