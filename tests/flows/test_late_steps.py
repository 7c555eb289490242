"""A step that is under way when its chat is to be erased."""

import asyncio

import pytest

from proteus_bot import Bot, Flow
from proteus_bot.runs.audit import read_audit
from proteus_bot.testing import calls
from tests.conversation.kit import kept, put_off
from tests.flows.kit import nothing_is_left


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
    await put_off(any_store, "chat:", 1)
    may_end.set()
    await tester.chat.wait_for("Everything I kept")
    await tester.say("Note something")
    assert await nothing_is_left(tester)
    assert "secret" not in repr(await kept(any_store))
    trail = {(e.tool, e.outcome, *e.arguments.values()) async for e in read_audit(any_store)}
    lasting = {("look_into", "waiting"), ("look_into", "ok")} if is_gated else set()
    assert trail == {("note", "ok", "later"), *lasting}
