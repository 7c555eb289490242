import asyncio

import pytest

from proteus_bot import Approvers, Texts
from proteus_bot.testing import Hold, calls
from tests.telegram.kit import ME, ask, history, stored, styled

pytestmark = pytest.mark.usefixtures("quick_frames")


@pytest.mark.parametrize("how", ["button", "command"])
@pytest.mark.parametrize("topic", [None, 7])
async def test_a_stop_keeps_the_partial_answer(start, how, topic):
    tester = await start(Hold("One two three", after=2), streaming="drafts")
    chat = tester.chat.topic(topic) if topic else tester.chat
    chat.send("Count")
    await tester.telegram.until(lambda: chat.draft and "two" in chat.draft.text)
    chat.stop_draft() if how == "button" else chat.send("/stop")
    await chat.reply()
    await ask(chat, "Go on")
    assert chat.texts == ["One two\n\nStopped.", "OK"]
    assert "One two" in history(tester)


async def test_a_stop_cancels_a_tool_and_the_model_is_told(start, bot):
    cancelled = asyncio.Event()

    @bot.tool
    async def crawl() -> None:
        """Crawl."""
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    tester = await start(calls("crawl"), streaming="drafts")
    tester.chat.send("Crawl")
    await tester.telegram.until(lambda: tester.chat.draft)
    tester.chat.stop_draft()
    assert (await tester.chat.reply()).text == "Stopped."
    assert cancelled.is_set()
    await ask(tester.chat, "Well?")
    [result] = [r for message in tester.model.requests[-1].messages for r in message.results]
    assert "unknown" in result.text


async def test_a_late_press_of_stop_misses_the_next_turn(start):
    first, second = Hold("One two", after=1), Hold("Three four", after=1)
    tester = await start(first, second, streaming="drafts")
    tester.chat.send("Count")
    old = await tester.telegram.until(lambda: tester.chat.draft)
    first.release()
    await tester.chat.reply()
    tester.chat.stop_draft(old)
    tester.chat.send("More")
    await second.reached()
    tester.chat.stop_draft(old)
    await stored(tester)
    second.release()
    assert (await tester.chat.reply()).text == "Three four"


async def test_a_message_right_behind_the_stop_is_answered(start):
    held = Hold("never", after=0)
    tester = await start(held)
    tester.chat.send("First")
    await held.reached()
    tester.chat.send("/stop")
    tester.chat.send("Second")
    await tester.chat.wait_for("OK")
    assert tester.chat.texts == ["Stopped.", "OK"]


async def test_a_stop_that_arrives_with_its_message_saves_the_model_call(start):
    tester = await start()
    tester.chat.send("Oops")
    assert (await ask(tester.chat, "/stop")).text == "Stopped."
    assert not tester.model.requests


async def test_an_earlier_stop_misses_the_edit_of_an_old_message(start):
    tester = await start("First", "Second")
    question = tester.chat.send("Helo")
    await tester.chat.reply()
    assert (await ask(tester.chat, "/stop")).text == "Nothing is under way."
    tester.chat.edit(question, "Hello")
    assert (await tester.chat.reply()).text == "Second"


async def test_an_earlier_stop_misses_a_run_that_staff_approve_later(start, bot):
    @bot.tool(approvers=Approvers(users=[2]))
    def refund() -> str:
        """Refund."""
        return "done"

    tester = await start(calls("refund"), "Refunded.")
    staff = tester.telegram.private(2)
    await ask(tester.chat, "Refund me")
    await ask(tester.chat, "/stop")
    await staff.wait_for("Approve refund?")
    staff.press("Approve")
    assert (await tester.chat.reply()).text == "Refunded."


REFUSAL = Texts().not_yours_to_stop


async def all_is_answered(group):
    """What the bot has said, once a later command has had its turn."""
    group.send("/start", user=2)
    await group.wait_for("Hello!")
    return group.texts[:-1]


@pytest.mark.parametrize("stopper", [1, 9])
async def test_in_a_group_the_asker_or_an_owner_stops(start, stopper):
    held = Hold("Done", after=0)
    tester = await start(held, owners={9})
    group = tester.telegram.group()
    group.send(f"{ME} work", user=1)
    await held.reached()
    group.send("/stop", user=stopper)
    await group.reply()
    assert await all_is_answered(group) == ["Stopped."]


@pytest.mark.parametrize("when", ["with the question", "in mid-turn", "before a crash"])
async def test_anyone_else_is_told_at_once_and_only_once(start, when):
    held = Hold("Done", after=0)
    tester = await start(held, "Done")
    group = tester.telegram.group()
    group.send(f"{ME} work", user=1)
    if when != "with the question":
        await held.reached()
    command = group.send("/stop", user=2)
    refusal = await group.reply()
    assert (refusal.text, refusal.reply_to) == (REFUSAL, command)
    if when == "before a crash":
        await held.reached()
        await ask(tester.telegram.private(5), "/start")  # by now the refusal's send is committed
        await tester.restart(crash=True)
    held.release()
    await group.wait_for("Done")
    assert await all_is_answered(group) == [REFUSAL, "Done"]


async def test_a_stop_that_has_worked_is_not_refused_by_the_next_persons_turn(start):
    held = Hold("never", after=0)
    tester = await start(held, "Second")
    group = tester.telegram.group()
    group.send(f"{ME} work", user=2)
    await held.reached()
    group.send(f"{ME} me too", user=1)
    group.send("/stop", user=2)
    await group.wait_for("Second")
    assert await all_is_answered(group) == ["Stopped.", "Second"]


async def test_a_card_that_waits_for_someone_else_is_not_theirs_to_stop(start, bot):
    @bot.tool(confirm=True)
    def refund() -> None:
        """Refund."""

    tester = await start(calls("refund"))
    group = tester.telegram.group()
    card = await ask(group, f"{ME} refund", user=1)
    assert (await ask(group, "/stop", user=2)).text == REFUSAL
    assert card.buttons


async def test_a_turn_can_be_stopped_before_its_first_word(start):
    tester = await start(Hold("never", after=0), streaming="drafts")
    tester.chat.send("Think")
    draft = await tester.telegram.until(lambda: tester.chat.draft)
    assert (draft.text, tester.chat.actions) == ("", [])
    tester.chat.stop_draft()
    assert (await tester.chat.reply()).text == "Stopped."


async def test_a_spoiler_that_is_stopped_halfway_stays_hidden(start):
    tester = await start(hold := Hold("It was ||old Zed after all||", after=4))
    tester.chat.send("Who?")
    await hold.reached()
    reply = await ask(tester.chat, "/stop")
    assert (reply.text, styled(reply)) == ("It was old Zed\n\nStopped.", [("spoiler", "old Zed")])
