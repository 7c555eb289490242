"""Only turns wait for a turn slot, and they get one in the order that they came."""

import asyncio

import pytest

from proteus_bot import Texts
from tests.conversation.kit import Shop, ask, card_for, kept, put_off, settled

TEXTS = Texts()


@pytest.fixture
async def busy(run, shop, any_store):
    """A bot whose one slot is in a slow tool, and a chat that waits for it."""
    tester = await run(shop, store=any_store, max_concurrency=1)
    await occupy(tester, shop)
    return tester, await waiting_chat(tester, 2)


async def occupy(tester, shop):
    shop.working.clear()
    tester.telegram.private(1).send("find 1")
    await tester.telegram.until(lambda: shop.looked_up)


async def waiting_chat(tester, number):
    (chat := tester.telegram.private(number)).send(f"hello {number}")
    assert await tester.telegram.until(lambda: chat.actions) == ["typing"]
    return chat


async def test_a_command_passes_its_chats_waiting_message(busy, shop):
    _, chat = busy
    assert (await ask(chat, "/help")).startswith(TEXTS.help)
    shop.working.set()
    assert (await chat.reply()).text == "You said: hello 2"


@pytest.mark.parametrize(
    ("command", "answers"),
    [
        ("/stop", [TEXTS.stopped]),
        ("/new", [TEXTS.stopped, TEXTS.new_conversation]),
        ("/forget", [TEXTS.stopped, TEXTS.forgotten]),
    ],
)
async def test_a_waiting_turn_can_be_ended(busy, shop, command, answers):
    tester, chat = busy
    chat.send(command)
    await chat.wait_for(answers[-1])
    shop.working.set()
    await settled(tester.store)
    assert chat.texts == answers
    assert not [one for one in await kept(tester.store) if getattr(one, "due", None)]


async def test_an_owner_stops_a_members_waiting_turn(run, shop, any_store):
    tester = await run(shop, store=any_store, max_concurrency=1, owners={9})
    await occupy(tester, shop)
    question = (group := tester.telegram.group()).send("@proteus_test_bot hello", user=2)
    await tester.telegram.until(lambda: group.actions)
    group.send("/stop", user=9)
    assert (await group.wait_for(TEXTS.stopped)).reply_to is question
    shop.working.set()
    await tester.restart()
    await settled(any_store)
    assert group.texts == [TEXTS.stopped]


async def test_a_verdict_needs_no_slot(run, shop, any_store):
    tester = await run(shop, store=any_store, max_concurrency=1)
    await card_for(tester.chat, 7)
    await occupy(tester, shop)
    tester.chat.press("Approve")
    assert await tester.telegram.until(lambda: shop.refunded) == [7]


async def test_typing_goes_on_and_chats_keep_their_places(busy, shop):
    tester, first = busy
    chats = [first, *[await waiting_chat(tester, number) for number in (3, 4, 5)]]
    await tester.advance(5)
    await tester.telegram.until(lambda: all(len(chat.actions) > 1 for chat in chats))
    await ask(first, "/help")
    shop.working.set()
    await tester.telegram.until(lambda: all("You said" in "".join(c.texts) for c in chats))
    asked = [request.messages[-1].text[-7:] for request in tester.model.requests]
    assert [text for text in asked if "hello" in text] == [f"hello {n}" for n in (2, 3, 4, 5)]


async def test_a_waiting_turn_outlives_a_crash(busy, shop):
    tester, chat = busy
    await tester.restart(crash=True)
    shop.working.set()
    assert (await chat.reply()).text == "You said: hello 2"


async def test_another_replica_takes_a_waiting_turn(fleet, shop):
    await fleet.start(shop.bot, max_concurrency=1)
    await occupy(fleet, shop)
    chat = await waiting_chat(fleet, 2)
    await fleet.start(Shop().bot, max_concurrency=1)
    assert (await chat.reply()).text == "You said: hello 2"


async def test_a_caller_hears_that_their_waiting_message_was_stopped(busy, shop):
    tester, _ = busy
    http = shop.bot.chat
    asking = asyncio.create_task(http.send("visitor", "hello"))
    await put_off(tester.store, "chat:http", 1)
    await http.control("visitor", "stop")
    assert (await asking)["stop_reason"] == "stopped"


async def test_a_verdict_does_not_wait_behind_someone_elses_expiry(run, shop, any_store):
    tester = await run(shop, store=any_store, max_concurrency=1)
    expiring = await card_for(group := tester.telegram.group(), 7, user=2)
    await tester.advance(24 * 3600 - 10)
    await card_for(group, 8, user=3)
    await occupy(tester, shop)
    await tester.advance(11)
    await tester.telegram.until(lambda: "Expired" in expiring.text and group.actions)
    group.press("Approve", user=3)
    assert await tester.telegram.until(lambda: shop.refunded) == [8]


async def test_what_waits_is_dropped_when_its_sender_is_removed(busy, shop):
    tester, chat = busy
    await shop.bot.running.access.remove(chat.id)
    shop.working.set()
    await settled(tester.store)
    assert chat.texts == []
    assert "hello" not in repr(tester.model.requests)
