"""What bounds the work that nobody asked for, and what one bad event can harm."""

import asyncio
import math
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from proteus_bot import Bot, Context
from proteus_bot.goals import Raise
from proteus_bot.sessions.set_aside import list_set_aside
from proteus_bot.store import Post, Writes
from proteus_bot.testing import calls
from tests.conversation.kit import settled
from tests.goals.kit import drained
from tests.kit import eventually


@pytest.mark.parametrize("slow", ["attention", "subscriber"])
async def test_past_the_backlog_an_event_is_refused_and_can_be_sent_again(
    run_bot, any_store, monkeypatch, slow
):
    monkeypatch.setattr("proteus_bot.features.goals.events.MAX_BACKLOG_BYTES", 35_000)
    bot, free, heard = Bot(), asyncio.Event(), []

    @getattr(bot, slow)("*")
    async def react(event):
        await free.wait()
        heard.append(event.id)

    await run_bot(bot, store=any_store, api_token="token-for-events", port=0)
    bearer = {"Authorization": "Bearer token-for-events"}
    async with aiohttp.ClientSession(f"http://127.0.0.1:{bot.port}", headers=bearer) as client:

        async def post(name):
            event = {"type": "x", "id": name, "data": {"log": "x" * 10_000}}
            async with client.post("/events", json=event) as response:
                return response.status, response.headers.get("Retry-After")

        statuses = [(await post(name))[0] for name in "aaaabc"]
        assert statuses == [202, 200, 200, 200, 202, 202]
        assert await post("d") == (429, "30")
        free.set()
        await settled(any_store)
        assert [(await post(name))[0] for name in "def"] == [202] * 3
    await settled(any_store)
    assert heard == list("abcdef")


async def test_an_unreadable_event_takes_none_before_it_along(run_bot):
    bot, heard = Bot(), []
    bot.subscriber("*")(lambda event: heard.append(event.type))
    tester = await run_bot(bot)
    good = b'{"event": {"type": "good"}, "cause": {}}'
    await tester.store.write(Writes([Post("event:all", good), Post("event:all", b"?")]))
    await drained(bot)
    await settled(tester.store)
    assert [item.body async for _, item in list_set_aside(tester.store)] == ["?"]
    assert heard == ["good", "marker"]


def test_a_cooldown_that_could_not_be_stored_is_refused_in_the_rule():
    with pytest.raises(ValueError, match="cooldown"):
        Raise("Mend it", cooldown=math.inf)


async def test_a_reminder_cannot_repeat_faster_than_a_chat_takes_messages(run_bot):
    script = [calls("set_reminder", text="x", cron=f"{m} 9 * * *") for m in ("*", "*/5")]
    tester = await run_bot(Bot(reminders=True), calls("set_time_zone", zone="UTC"), script, "OK")
    await tester.say("Nag me")
    _, refused, accepted = tester.tool_results
    assert "12 times an hour" in refused
    assert accepted.startswith("Set ")


async def test_one_call_can_set_the_same_text_for_several_times(run_bot):
    bot, attempts = Bot(reminders=True), []

    @bot.command("pills", idempotent=True)
    async def pills(ctx: Context, argument: str) -> str:
        times = [datetime.now(UTC) + timedelta(hours=hours) for hours in (8, 16)]
        attempts.append([await ctx.remind("Take a pill", at) for at in times])
        if len(attempts) == 1:
            await asyncio.Event().wait()
        return "Set."

    tester = await run_bot(bot)
    tester.chat.send("/pills")
    await eventually(lambda: asyncio.sleep(0, attempts))
    await tester.restart(crash=True)
    await tester.chat.wait_for("Set.")
    first, again = attempts
    assert (len(set(first)), again) == (2, first)
