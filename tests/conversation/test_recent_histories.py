"""What a process keeps in memory between turns."""

import gc
import weakref

import pytest

from proteus_bot import Bot, Context
from proteus_bot.conversation import recent_histories
from proteus_bot.llm import Message
from proteus_bot.testing import FakeModel, calls
from tests.conversation.kit import Shop, ask, prompt_of, settled


@pytest.mark.parametrize("command", ["/new", "/forget"])
async def test_a_history_that_another_replica_has_replaced_is_read_anew(fleet, command):
    first, second = await fleet.start(Shop().bot), Shop().bot
    chat = fleet.telegram.private(1)
    for number in range(5):
        await ask(chat, f"old {number}")
    conversations = first.running.runner._claiming
    conversations.remove("chat")  # it goes on running, with the history that it has decoded
    await fleet.start(second)
    await ask(chat, command)
    for number in range(5):
        await ask(chat, f"new {number}")
    await second.stop()
    conversations.add("chat")
    await ask(chat, "last")
    assert "old" not in prompt_of(fleet.model)
    assert all(f"new {number}" in prompt_of(fleet.model) for number in range(5))


def decode(stored):
    return [Message.user(stored.decode())]


def test_only_new_turns_are_decoded():
    recent = recent_histories.RecentHistories()
    before = recent.decoded("chat:1", [b"a", b"b", b"c"], decode)
    after = recent.decoded("chat:1", [b"a", b"b", b"c", b"d"], decode)
    assert after == [*before, decode(b"d")]
    assert after[2] is before[2]


@pytest.mark.parametrize("is_erased", [True, False])
def test_a_history_past_its_time_is_let_go(monkeypatch, is_erased):
    monkeypatch.setattr(recent_histories, "_SECONDS", 0)
    recent = recent_histories.RecentHistories()
    secret = weakref.ref(recent.decoded("chat:1", [b"a", b"b", b"c"], decode)[0][0])
    if is_erased:
        recent.drop("chat:1")
    else:
        recent.decoded("chat:2", [], decode)
    assert secret() is None


async def test_a_turn_is_freed_as_it_ends_with_no_collection(run_bot):
    """A cycle would keep each turn of a crowd, with its history, until the collector came."""
    bot, links = Bot(), weakref.WeakSet()

    @bot.tool
    async def look(ctx: Context) -> str:
        """Look."""
        links.add(ctx.link)
        return "Seen."

    model = FakeModel(default=lambda r: "Done." if r.messages[-1].results else calls("look"))
    tester = await run_bot(bot, model=model)
    gc.disable()
    try:
        for _ in range(5):
            assert (await tester.say("Look")).text == "Done."
        await settled(tester.store)
        assert len(links) <= 1
    finally:
        gc.enable()
