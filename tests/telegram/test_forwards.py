"""A forward and its comment are one turn, whichever comes first."""

import pytest

from proteus_bot.testing import Hold, calls
from tests.conversation.kit import settled
from tests.telegram.kit import ME, ask, heard, settle, stored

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
