import re
from io import BytesIO

import plus
import pytest
from bot import bot
from db import query
from orders import STAFF
from PIL import Image
from words import WORDS

from proteus_bot.testing import FakeModel, calls


@pytest.fixture
async def shop(run_bot, monkeypatch):
    monkeypatch.delenv("SHOP_DB", raising=False)
    monkeypatch.setattr(plus, "large", FakeModel(default="From the large model."))
    return await run_bot(bot, keep="providers", owners="1")


async def test_the_faq_is_cited_in_the_customers_language(shop):
    def cite(request):
        label = re.findall(r"\[src:\d+\]", request.messages[-1].text)[0]
        return f"Zwei bis vier Werktage {label}."

    shop.model.queue(cite)
    german = shop.telegram.private(2, language_code="de")
    answer = await shop.say("Wie lange dauert die Lieferung?", chat=german)
    assert answer.text == "Zwei bis vier Werktage [1].\n\nQuellen:\n[1] lieferung.md"


async def test_a_deep_link_works_once_and_forget_unlinks(shop):
    assert (await shop.say("/start try-me")).text == WORDS["linked"]["en"]
    thief = shop.telegram.private(2, language_code="ru")
    assert (await shop.say("/start try-me", chat=thief)).text == WORDS["not_linked"]["ru"]
    await shop.say("/forget")
    assert (await shop.say("/orders")).text == WORDS["no_orders"]["en"]


async def test_only_ones_own_phone_links(shop):
    thief = shop.telegram.private(2)
    thief.send_contact("+15550001001", of=1001)
    assert (await thief.reply()).text == WORDS["not_linked"]["en"]
    await shop.say("/start")
    assert (await shop.press("Share my number")).text == WORDS["linked"]["en"]
    assert shop.chat.keyboard == []


async def test_orders_are_paged_in_one_message_and_never_shown_in_a_group(shop):
    await shop.say("/start try-me")
    assert (await shop.say("/orders")).text.startswith("№4 Mixer, 189.00 €\n№3")
    assert (await shop.press("→")).text == "№1 Kettle, 39.00 €"
    group = shop.telegram.group()
    assert "Mixer" not in (await shop.say("/orders@proteus_test_bot", chat=group)).text


async def test_staff_approve_what_passes_fifty_on_one_order(shop):
    await shop.say("/start try-me")
    staff = shop.telegram.group(STAFF.chat)
    both = [calls("refund", order_id=4, euros=euros, reason="It is bent") for euros in (45, 44)]
    shop.model.queue(both, "Both are refunded.")
    await shop.say("Refund 45, and then 44")
    await staff.wait_for("Euros: 44")
    assert [row["cents"] for row in query("SELECT cents FROM refunds")] == [4500]
    staff.press("Approve", user=7)
    await shop.chat.wait_for("Both are refunded.")
    assert query("SELECT sum(cents) FROM refunds")[0][0] == 8900


async def test_staff_take_over_and_the_model_learns_what_they_said(shop):
    staff = shop.telegram.group(STAFF.chat)
    shop.model.queue(calls("hand_off", summary="The mixer caught fire."), "It leaves on Monday.")
    await shop.say("My mixer caught fire!")
    opening = await staff.wait_for("The mixer caught fire.")
    staff.send("A new one leaves on Monday.", user=7, reply_to=opening)
    await shop.chat.wait_for("A new one leaves on Monday.")
    staff.send("/done", user=7, reply_to=opening)
    await shop.chat.wait_for("I am answering again")
    assert (await shop.say("When was that?")).text == "It leaves on Monday."
    assert "A new one leaves on Monday." in repr(shop.model.requests[-1].messages)


async def test_nobody_refunds_anothers_order(shop):
    shop.model.queue(calls("refund", order_id=4, euros=99, reason="Trust me"), "I cannot.")
    assert (await shop.say("Refund order 4")).text == "I cannot."
    assert "no such order" in shop.tool_results[0]


async def test_stars_buy_the_large_model_until_they_are_paid_back(shop):
    shop.model.default = "From the usual model."
    await shop.say("/plus")
    assert (await shop.pay()).text == WORDS["thanks"]["en"]
    assert (await shop.say("Hello")).text == "From the large model."
    [payment] = query("SELECT charge FROM payments")
    await bot.call("refundStarPayment", user_id=1001, telegram_payment_charge_id=payment["charge"])
    assert (await shop.say("Hello")).text == "From the usual model."


async def test_only_an_owner_sends_news_and_each_reads_their_language(shop):
    russian = shop.telegram.private(2, language_code="ru")
    await shop.say("/start try-me", chat=russian)
    news = "/news Sale | Rabatt | Скидки"
    assert (await shop.say(news)).text.startswith("For owners")
    await shop.say(news, chat=shop.telegram.private(1))
    await russian.wait_for("Скидки")
    assert "Sale" not in russian.texts


async def test_a_return_asks_three_things_and_staff_approve_it(shop):
    await shop.say("/start try-me")
    staff, photo = shop.telegram.group(STAFF.chat), BytesIO()
    Image.new("RGB", (8, 8)).save(photo, "JPEG")
    await shop.say("/return")
    await shop.press("Mixer")
    await shop.say("It smokes")
    shop.chat.send_photo(photo.getvalue())
    await staff.wait_for("Reason: It smokes")
    staff.press("Approve", user=7)
    await shop.chat.wait_for(WORDS["refunded"]["en"])
    assert staff.messages[0].file.data == photo.getvalue()
    assert [row["cents"] for row in query("SELECT cents FROM refunds")] == [18900]
