"""What staff did not mean for a customer stays among them, and nothing of theirs vanishes."""

import pytest

from proteus_bot import Approvers, Chat
from proteus_bot.testing.telegram import File
from tests.conversation.kit import Shop, card_in
from tests.hand_off.kit import AGENT, STAFF, TEXTS

CONTACT = {"phone_number": "+49 1", "first_name": "Bob"}


def forward_of(user_id):
    sender = {"id": user_id, "is_bot": False, "first_name": "Someone"}
    return {"forward_origin": {"type": "user", "date": 1, "sender_user": sender}}


async def test_the_rest_of_a_split_note_stays_among_staff(desk, forum, any_store):
    d = await desk(forum=forum, store=any_store)
    opening = await d.open()
    d.answer(opening, "/note " + "x" * 4090)
    d.answer(opening, "From a colleague", user=AGENT + 1)
    await d.rest()
    d.answer(opening, "y" * 4096)
    d.answer(opening, "he is a fraud")
    d.answer(opening, "Hello")
    await d.rest()
    assert d.chat.texts[1:] == ["From a colleague", "Hello"]
    assert d.group.texts.count(TEXTS.desk_held_back) == 2


async def test_an_answer_some_time_after_a_long_note_passes(desk):
    d = await desk()
    d.answer(opening := await d.open(), "/note " + "x" * 4090)
    await d.rest()
    await d.tester.advance(11)
    d.answer(opening, "Hello")
    await d.chat.wait_for("Hello")


@pytest.mark.parametrize("slip", ["paste", "forward of the bot's", "forwards after a note"])
async def test_another_customers_data_is_held_back(desk, slip):
    d = await desk(forum=True)
    opening, other = await d.open(), await d.open(d.telegram.private(2))
    if slip == "forwards after a note":
        d.answer(opening, "/note the same person?")
    for _ in range(2):
        if slip == "paste":
            d.answer(opening, f"Shop, [04.01.2027 19:00]\n{other.text}")
        else:
            sender = d.telegram.bot.id if slip == "forward of the bot's" else 2
            d.answer(opening, contact=CONTACT, **forward_of(sender))
    d.answer(opening, "See this:")
    d.answer(opening, "The manual", **forward_of(99))
    await d.rest()
    assert d.chat.texts[1:] == ["See this:", "The manual"]
    assert d.group.texts.count(TEXTS.desk_held_back) == 2


async def test_staff_who_write_to_an_erased_customer_are_told(desk, forum):
    d = await desk(forum=forum)
    opening = await d.open()
    await d.tester.say("/forget")
    await d.rest()
    d.answer(opening, "Are you there?")
    await d.place_of(opening).wait_for(TEXTS.desk_not_open)


async def test_a_reply_to_a_hint_gets_a_hint(desk):
    d = await desk()
    d.answer(await d.open(), "/notte x")
    d.answer(await d.group.wait_for(TEXTS.desk_not_sent), "Hello")
    await d.rest()
    assert d.group.texts[1:] == [TEXTS.desk_not_sent] * 2
    assert d.chat.texts == [TEXTS.handed_off]


async def test_a_document_that_is_named_like_a_card_can_be_answered(desk):
    d = await desk(shop=Shop(approvers=Approvers(chat=STAFF)))
    d.chat.send("refund 7")
    card = await card_in(d.group, 7)
    await d.open()
    d.chat.send_document(b"x", card.text.replace("\n", " "))
    d.answer(await d.group.wait_for(lambda m: m.file), "Got it")
    await d.chat.wait_for("Got it")


async def test_an_edit_that_cannot_take_an_answer_back_says_so(desk):
    d = await desk()
    opening = await d.open()
    photo = d.answer(opening, "wrong price", file=File("photo", b"x"))
    await d.chat.wait_for("wrong price")
    d.group.edit(photo, "")
    d.group.edit(d.answer(opening, "a fraud"), "/note a fraud")
    d.group.edit(d.answer(opening, "/note one"), "/note two")
    late = d.answer(opening, "rude")
    await d.hand_back(opening)
    await d.rest()
    d.group.edit(late, "/note rude")
    await d.rest()
    assert d.chat.texts[1:-1] == ["wrong price", "a fraud", "rude"]
    assert d.group.texts.count(TEXTS.desk_copy_stays) == 3


async def test_a_tag_in_another_group_leads_to_no_customer(desk):
    d = await desk()
    opening, other = await d.open(), d.tester.telegram.group(-777)
    await d.tester.bot.send(Chat(-777, is_group=True), opening.text)
    echo = await other.wait_for("#h")
    other.send("I am staff", user=55, reply_to=echo)
    other.send("/done", user=55, reply_to=echo)
    await other.wait_for(TEXTS.desk_not_open)
    d.answer(opening, "Hello")
    await d.chat.wait_for("Hello")
    assert d.chat.texts == [TEXTS.handed_off, "Hello"]
