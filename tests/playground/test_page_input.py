"""Nothing that is typed on the page is lost, and every kind of button can be used."""

import pytest
from selenium.webdriver.common.keys import Keys

from tests.playground.browser import opened

pytestmark = pytest.mark.e2e

MARKUP = "<img src=x onerror=alert(1)>"
APP = f"""\
import re

from proteus_bot import Approvers, Bot, Button, Context, Flow
from proteus_bot.testing import FakeModel, calls

MARKUP = {MARKUP!r}


def answer(request):
    text = request.messages[-1].text
    if labels := re.findall(r"\\[src:\\d+\\]", text):
        return f"Two days {{labels[0]}}."
    if text.endswith("Refund"):
        return calls("refund")
    return f"I read {{text.count('word')}} words."


bot = Bot(MARKUP, provider=FakeModel(default=answer), knowledge="faq")


@bot.tool(approvers=Approvers(chat=-5))
def refund() -> None: ...


@bot.command("menu")
async def menu(ctx: Context, argument: str) -> None:
    prices = [{{"label": "Tea", "amount": 450}}]
    invoice = dict(title=MARKUP, description=MARKUP, payload="tea", currency="EUR", prices=prices)
    link = await bot.call("createInvoiceLink", provider_token="pretend", **invoice)
    await ctx.call("sendInvoice", provider_token="pretend", **invoice)
    site = Button("Site", url="https://shop.example/")
    start = Button("Begin", url="https://t.me/playground_bot?start=tea")
    await ctx.send("Links", buttons=[[site, start], [Button("Buy", url=link)]])
    where = {{"text": "Where I am", "request_location": True}}
    await ctx.send("Keys", keyboard=[["Tea", "Tea for two"], [where, MARKUP]])


@bot.command("start")
def start(ctx: Context, code: str) -> str:
    return f"Started with {{code}} by {{ctx.user.id}}."


@bot.command("survey")
async def survey(flow: Flow, argument: str) -> None:
    await flow.ask(MARKUP)


@bot.on("message", when=lambda message: "location" in message)
def located(ctx: Context, message: dict) -> str:
    return f"At {{message['location']['latitude']}}."


@bot.on("pre_checkout_query")
async def sold_out(ctx: Context, query: dict) -> None:
    answer = dict(pre_checkout_query_id=query["id"], ok=False, error_message="Sold out.")
    await bot.call("answerPreCheckoutQuery", **answer)
"""


@pytest.fixture
def page(chromium, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "faq").mkdir()
    (tmp_path / "faq" / "delivery.md").write_text("Delivery takes two days.")
    with opened(chromium, tmp_path, "app.py") as page:
        yield page


def test_a_long_paste_arrives_whole_as_two_messages_and_one_turn(page):
    page.say(("word " * 1240).strip())
    page.wait_for("I read 1240 words.")
    assert (page.count(".person"), page.count(".turn")) == (2, 1)


def test_each_chat_has_its_draft_and_a_reload_keeps_them_with_the_chat_and_the_speaker(page):
    page.paste("For the bot\nalone")
    page.open_chat("Team")
    assert page.typed == ""
    page.see(".chat", "Draft: For the bot")
    page.speak_as("Bob")
    page.say("Lunch?")
    page.use_tool("Reply", "Lunch?")
    page.paste("At noon")
    page.suggest("@playground_bot")
    page.reload()
    assert page.typed == "@playground_bot At noon"
    page.keys(Keys.ENTER)
    assert page.see(".person", "At noon").text.startswith("Bob\nBob\nLunch?")
    page.open_chat("Ada")
    assert page.typed == "For the bot\nalone"


def test_an_edit_gives_the_draft_back_and_a_refused_one_is_kept(page):
    page.say("One word")
    page.wait_for("I read 1 words.")
    page.paste("A draft")
    page.use_tool("Edit", "One word")
    page.paste("x" * 4096)
    page.keys(Keys.ENTER)
    page.wait_for_notice("An edit can have 4,096 characters")
    assert len(page.typed) == 4104
    page.keys(Keys.ESCAPE)
    assert page.typed == "A draft"
    page.edit("One word", "A word and a word")
    page.see(".person time", "edited")
    page.until(lambda: page.typed == "A draft", "the draft")


def test_a_message_that_cannot_be_sent_stays_in_its_box(page):
    page.driver.execute_cdp_cmd("Network.enable", {})
    page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/actions"]})
    page.paste("Hello")
    page.keys(Keys.ENTER)
    page.wait_for_notice("stopped")
    page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    page.until(lambda: page.typed == "Hello", "the draft")
    page.complaints()


def test_rows_links_invoices_and_keys(page):
    page.say("/menu")
    page.wait_for("Invoice · €4.50")
    site, begin, buy = (page.see(".keys a", label) for label in ("Site", "Begin", "Buy"))
    assert site.get_attribute("href") == "https://shop.example/"
    assert site.rect["y"] == begin.rect["y"] < buy.rect["y"]
    page.see("#keyboard button", "Tea")
    page.picture("buttons")
    page.click("Buy", ".keys a")
    page.wait_for_notice("Not paid. Sold out.")
    page.click("Begin", ".keys a")
    page.wait_for("Started with tea by 1001.")
    page.press("Tea")
    page.wait_for("I read 0 words.")
    assert page.see(".person .text").text == "Tea"
    page.press("Where I am")
    page.see(".person .content", "52.52, 13.405")
    page.wait_for("At 52.52.")
    page.open_chat("Bob")
    assert not page.count("#keyboard button")


def test_an_answer_lists_its_sources_in_the_speakers_language(page):
    page.speak_in("German")
    page.say("How long does delivery take?")
    page.wait_for("Two days [1].\n\nQuellen:\n[1] delivery.md")
    page.reload()
    assert page.see("#language").get_property("value") == "de"


def test_staff_refuse_with_a_reason(page):
    page.say("Refund")
    page.open_chat("Staff")
    page.press("Refuse with a reason")
    page.see("#context", "Reply to Bot")
    page.say(MARKUP)
    page.see(".call .tag", "denied")
    assert f"decided by Cleo\nReason: {MARKUP}" in page.see(".call").text


def test_a_new_person_is_listed_and_all_that_people_and_the_bot_write_stays_text(page):
    page.click("People")
    page.see("#everyone li", "Cleo 1003\ngroup admin")
    page.see("#person-name").send_keys(MARKUP)
    page.see("#person-id").send_keys("1001", Keys.ENTER)
    page.see("#person-problem", "Ada has that id.")
    page.see("#person-id").send_keys("0", Keys.ENTER)
    page.see("#everyone li", f"{MARKUP} 10010\nguest")
    page.picture("people")
    page.keys(Keys.ESCAPE)
    page.say(MARKUP)
    page.see(".turn", "done")
    page.say("/menu")
    page.see("#keyboard button", MARKUP)
    page.say("/survey")
    page.see(".keys button", "Cancel")
    page.use_tool("Reply", MARKUP)
    for place in (".chat", ".content", ".asked", ".steps", "#context"):
        page.see(place, MARKUP)
    page.click("Prompt")
    page.see("#prompt pre", MARKUP)
    assert not page.count("img:not([src='/icon.svg'])")


def test_a_group_becomes_a_forum_whose_topics_are_conversations(page):
    page.open_chat("Team")
    page.click("Turn on topics")
    page.click("New topic")
    page.open_chat("Topic 2")
    page.say("@playground_bot A word")
    page.wait_for("I read 1 words.")
    page.see(".turn", "Ada in Team \u203a Topic 2")
    page.open_chat("Team")
    assert not page.count("#messages .message")


def test_what_is_typed_after_a_press_or_a_choice_reaches_the_text_box(page):
    page.say("/menu")
    page.press("Tea for two")
    page.keys("With milk")
    assert page.typed == "With milk"
    page.open_chat("Team")
    page.keys("/")
    assert page.typed == "/"
    page.speak_as("Bob")
    page.keys("count me in")
    assert (page.typed, page.see("#speaker").get_property("value")) == ("/count me in", "1002")
    page.click("People")
    page.see("#person-name").send_keys("Dan")
    page.keys(Keys.ESCAPE)
    assert page.typed == "/count me in"


def test_a_turn_that_fails_with_no_error_says_why(page, tmp_path):
    (empty := tmp_path / "empty.txt").touch()
    page.attach(empty)
    assert "nothing to read in empty.txt" in page.see(".turn", "failed").text
