"""A step that ends after its chat has been erased."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from proteus_bot import Bot, Context, Flow
from proteus_bot.runs.audit import read_audit
from proteus_bot.testing import calls
from tests.conversation.kit import kept
from tests.flows.kit import nothing_is_left
from tests.kit import eventually


@pytest.mark.parametrize("is_gated", [True, False])
async def test_its_audit_entry_is_erased_as_an_earlier_one_is(run, any_store, is_gated):
    bot, began, may_end = Bot(), asyncio.Event(), asyncio.Event()

    @bot.tool(confirm=is_gated, effects=[] if is_gated else ["reads"])
    async def look_into(matter: str) -> None:
        """Look into it."""
        began.set()
        await may_end.wait()

    @bot.tool
    async def note(matter: str) -> None:
        """Note it."""

    @bot.command("go")
    async def go(flow: Flow, argument: str) -> None:
        await flow.step(look_into, argument)

    tester = await run(bot, calls("note", matter="later"), store=any_store)
    tester.chat.send("/go secret")
    if is_gated:
        await tester.chat.wait_for(lambda message: message.buttons)
        tester.chat.press("Approve")
    await began.wait()
    tester.chat.send("/forget")
    await tester.chat.wait_for("Everything I kept")
    await tester.say("Note something")
    may_end.set()
    assert await nothing_is_left(tester)
    assert "secret" not in repr(await kept(any_store))
    trail = {(e.tool, e.outcome, *e.arguments.values()) async for e in read_audit(any_store)}
    lasting = {("look_into", "waiting"), ("look_into", "ok")} if is_gated else set()
    assert trail == {("note", "ok", "later"), *lasting}


@pytest.mark.parametrize("is_tool", [False, True])
@pytest.mark.parametrize(
    "keep",
    [
        lambda ctx, words: ctx.data.set("words", words),
        lambda ctx, words: ctx.remember(words),
        lambda ctx, words: ctx.remind(words, datetime.now(UTC) + timedelta(days=1)),
    ],
    ids=["data", "remember", "remind"],
)
async def test_it_keeps_nothing_more_about_the_chat(run, any_store, keep, is_tool):
    bot, began, may_end = Bot(memory=True, reminders=True), asyncio.Event(), asyncio.Event()
    errors = []
    bot.on_error(lambda ctx, error: errors.append(error))

    async def note(ctx: Context, words: str) -> None:
        """Note it."""
        began.set()
        await may_end.wait()
        await keep(ctx, words)

    if is_tool:
        bot.tool(note)

    @bot.command("go")
    async def go(flow: Flow, argument: str) -> None:
        await flow.step(note, argument)

    tester = await run(bot, store=any_store)
    tester.chat.send("/go secret")
    await began.wait()
    tester.chat.send("/forget")
    await tester.chat.wait_for("Everything I kept")
    may_end.set()
    await eventually(lambda: nothing_is_left(tester))
    assert "secret" not in repr(await kept(any_store))
    assert not errors
