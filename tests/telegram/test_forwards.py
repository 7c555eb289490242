"""A forward and its comment are one turn, whichever comes first."""

import pytest

from proteus_bot import Texts
from proteus_bot.testing import Hold, calls
from tests.conversation.kit import settled
from tests.telegram.kit import ME, ask, heard, history, settle, stored

ROBIN = {"type": "hidden_user", "sender_user_name": "Robin"}
FORWARD = '[Forwarded from "Robin"]\nThe bridge is shut.'


def forward(chat, **options):
    return chat.send("The bridge is shut.", forward_origin=ROBIN, **options)


@pytest.mark.parametrize("in_group", [False, True])
async def test_a_forward_joins_the_turn_of_its_comment(start, any_store, in_group):
    tester = await start(hold := Hold("Is what true?"), store=any_store)
    chat = tester.telegram.group() if in_group else tester.chat
    chat.send(f"{ME} true?")
    await hold.reached()
    forward(chat), forward(chat)
    await settle(tester)
    await chat.reply()
    await settled(any_store)
    assert (chat.texts, heard(tester)) == (["OK"], f"{ME} true?\n{FORWARD}\n{FORWARD}")
    assert len(tester.model.requests[-1].messages) == 1


@pytest.mark.parametrize("in_group", [False, True])
async def test_forwards_wait_for_their_comment(start, in_group):
    tester = await start()
    chat = tester.telegram.group() if in_group else tester.chat
    for _ in range(2):
        forward(chat)
        await stored(tester)
    await ask(chat, f"{ME} true?")
    assert (len(tester.model.requests), heard(tester)) == (1, f"{FORWARD}\n{FORWARD}\n{ME} true?")


async def test_someone_elses_question_does_not_part_them(start):
    tester = await start()
    group = tester.telegram.group()
    group.send(f"{ME} true?", user=1), group.send(f"{ME} hi", user=2), forward(group, user=1)
    await settle(tester)
    await tester.telegram.until(lambda: len(group.texts) == 2)
    assert heard(tester, 0) == f"{ME} true?\n{FORWARD}"


async def test_a_forward_that_nobody_asks_about_is_not_read_in_a_group(start):
    tester = await start(hold := Hold("Late"))
    (group := tester.telegram.group()).send(f"{ME} hello", user=1)
    await hold.reached()
    forward(group, user=2)
    await settle(tester)
    hold.release()
    await group.wait_for("Late")
    await settled(tester.store)
    assert len(tester.model.requests) == 1


async def test_a_later_forward_is_a_turn_of_its_own(start):
    tester = await start(hold := Hold("Late"))
    tester.chat.send("A long story, please")
    await hold.reached()
    await tester.advance(3)
    forward(tester.chat)
    await settle(tester)
    hold.release()
    await tester.chat.wait_for("OK")
    assert tester.chat.texts == ["Late", "OK"]


async def test_a_turn_that_has_made_a_call_is_not_begun_again(start, bot):
    paid = []
    bot.tool(name="pay", description="Pay.")(lambda: paid.append(1))
    tester = await start(calls("pay"), hold := Hold("Paid."))
    tester.chat.send("Pay this")
    await hold.reached()
    forward(tester.chat)
    await settle(tester)
    hold.release()
    await tester.chat.wait_for("OK")
    assert (tester.chat.texts, paid) == (["Paid.", "OK"], [1])


async def test_a_forward_that_finds_no_room_costs_its_comment_nothing(start):
    tester = await start(user_mailbox=1)
    tester.chat.send("True?"), forward(tester.chat)
    await tester.chat.wait_for("OK")
    assert heard(tester) == "True?"


async def test_earlier_forwards_do_not_spend_the_rate_of_an_edit(start):
    tester = await start(user_turns_per_minute=1)
    question = tester.chat.send("True?")
    await tester.chat.reply()
    await tester.advance(61)
    forward(tester.chat), forward(tester.chat)
    await settle(tester)
    await tester.chat.reply()
    await tester.advance(61)
    tester.chat.edit(question, "False?")
    assert (await tester.chat.reply()).text == "OK"


@pytest.mark.usefixtures("quick_frames")
async def test_a_forward_does_not_undo_the_stop_button(start):
    tester = await start(Hold("One two", after=1), streaming="drafts")
    tester.chat.send("Count")
    await tester.telegram.until(lambda: tester.chat.draft and tester.chat.draft.text)
    tester.chat.stop_draft(), forward(tester.chat)
    await settle(tester)
    assert (await tester.chat.reply()).text == "One\n\nStopped."


async def test_forwards_on_both_sides_of_an_owners_stop_do_not_escape_it(start):
    tester = await start(owners={9})
    group = tester.telegram.group()
    group.send(f"{ME} true?"), forward(group)
    await stored(tester)
    group.send("/stop", user=9), forward(group)
    await settle(tester)
    await group.reply()
    await settled(tester.store)
    assert group.texts == [Texts().stopped]


async def test_a_forward_does_not_draw_a_later_question_past_an_order(start):
    tester = await start(hold := Hold("Late"), owners={9})
    (group := tester.telegram.group()).send(f"{ME} plums", user=2)
    await hold.reached()
    group.send(f"{ME} one"), group.send("/new", user=9)
    await settle(tester)
    group.send(f"{ME} two"), forward(group)
    await settle(tester)
    hold.release()
    await tester.telegram.until(lambda: len(group.texts) == 4)
    assert group.texts == ["Late", "OK", Texts().new_conversation, "OK"]
    assert "plums" not in history(tester)


async def test_the_answer_goes_to_the_comment_and_not_to_a_forward_elsewhere(start):
    tester = await start()
    group = tester.telegram.group()
    question = group.post("A post").send(f"{ME} true?")
    forward(group)
    await settle(tester)
    assert (await group.reply()).reply_to is question


async def test_someone_elses_forward_holds_up_no_question(start, monkeypatch):
    monkeypatch.setattr("proteus_bot.telegram.inbound.messages._ALBUM_SETTLE", 25)
    tester = await start()
    forward(group := tester.telegram.group(), user=2)
    assert (await ask(group, f"{ME} hello", user=1)).text == "OK"
    await tester.advance(26)
    await settled(tester.store)
    assert (group.texts, heard(tester)) == (["OK"], f"{ME} hello")
