"""What the page shows of a bot that uses most features."""

import pytest
from PIL import Image

from tests.kit import EXAMPLES
from tests.playground.browser import opened

pytestmark = pytest.mark.e2e

SHOP = EXAMPLES / "shop" / "app.py"


@pytest.fixture
def page(chromium, tmp_path):
    with opened(chromium, tmp_path, SHOP) as page:
        yield page


def test_a_flow_shows_its_steps_while_staff_change_and_approve_its_card(page, tmp_path):
    Image.new("RGB", (240, 140), "slategray").save(tmp_path / "mixer.jpg")
    page.say("/start")
    page.picture("keyboard")
    page.press("Share my number")
    page.see(".person .content", "+15550001001")
    page.until(lambda: not page.count("#keyboard button"), "the keyboard to go")
    page.say("/return")
    page.see("#flows li", "waiting")
    page.press("Mixer")
    page.see("#flows li", "→ №4 Mixer")
    page.say("It smokes")
    page.see("#flows li", "→ It smokes")
    page.attach(tmp_path / "mixer.jpg")
    page.see("#flows .call", "anyone but Ada, in Staff")
    assert "Staff" in page.see(".chat:has(.unread)").text

    page.open_chat("Staff")
    page.press("Change")
    page.see("#context", "Reply to Bot")
    assert page.focused == page.see("#text")
    page.picture("prompted")
    page.say("120")
    page.wait_for("Euros: 120")
    page.see(".message:has(.keys) time", "edited")
    page.see("#flows .call", "Cleo changed euros")
    page.picture("flow")
    page.press("Approve")
    flow = page.see("#turns .flow", "decided by Cleo").text
    assert flow.startswith("#1/return · Ada\ndone")
    assert not {"waiting", "working", "not finished"} & {*flow.splitlines()}
    assert not page.count("#flows article")


def test_a_cancelled_flow_shows_where_it_stopped(page):
    page.say("/start try-me")
    page.say("/return")
    page.see("#flows li", "waiting")
    page.say("/cancel")
    assert "not finished" in page.see("#turns .flow", "cancelled").text


def test_staff_answer_in_a_reply_chain_and_then_in_a_topic(page):
    page.say("/human My mixer is on fire")
    page.open_chat("Staff")
    page.reply("Wants a person", "Unplug it.")
    page.edit("Unplug it.", "Unplug it now.")
    page.open_chat("Ada")
    page.wait_for("Unplug it now.")
    page.see(".bot time", "edited")

    page.open_chat("Staff")
    page.click("Turn on topics")
    page.see("#topics", "New topic")
    page.open_chat("Bob")
    page.say("/human")
    page.click("Bob", ".topic .name")
    page.wait_for("Wants a person")
    page.say("How can I help?")
    page.picture("topic")
    page.look(390, 780)
    page.picture("topic-phone")
    page.look()
    page.say("/done")
    page.see(".event", "The topic was closed")
    page.open_chat("Bob")
    page.wait_for("How can I help?")


def test_an_invoice_is_paid_in_the_speakers_language(page):
    page.speak_in("German")
    page.say("/plus")
    page.wait_for("Invoice · 250 Stars")
    page.press("Pay")
    page.wait_for_notice("Paid")
    page.see(".event", "Ada paid 250 Stars")
    page.wait_for("Danke")
    page.picture("invoice")


def test_the_prompt_has_the_instructions_the_tools_and_the_passages(page):
    page.say("How long does delivery take?")
    page.see(".turn", "done")
    page.click("Prompt")
    prompt = page.see("#prompt-body").text
    for part in ("a shop for kitchenware", "list_orders", "delivery.md", "How long does delivery"):
        assert part in prompt
    page.picture("prompt")
