"""Takes each bot through a week, on a clock that jumps to whatever comes next."""

import asyncio
import base64
import json
import logging
import math
import os
from asyncio.subprocess import PIPE
from collections.abc import Sequence

from benchmarks.bill.host import Host
from benchmarks.bill.week import CONTEXT_TOKENS, INSTRUCTIONS, TOOLS, Exchange, open_case
from benchmarks.bots.common import spare_tools
from benchmarks.stage import PATIENCE, PYTHONS, ROOT
from proteus_bot import Bot
from proteus_bot.providers import Anthropic
from proteus_bot.settings import Settings
from proteus_bot.store.base import SavedSession, lane_of
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import TelegramSimulator
from tests.documents.samples import picture

_AFTERMATH_SECONDS = 86_400  # what a bot does after the last message is on its bill too
_PHOTO_SIZE = (1200, 875)  # 1,400 tokens


async def play_ours(week: Sequence[Exchange], host: Host, url: str) -> None:
    # Each jump of the clock makes a poll seem unanswered.
    logging.getLogger("proteus_bot.telegram.polling").setLevel(logging.ERROR)
    store = SQLiteStore(None)
    async with (
        TelegramSimulator(now=store.clock.now, record_calls=False, timeout=PATIENCE) as telegram,
        Anthropic(base_url=url, api_key="none", model="fake-model") as model,
    ):
        settings = Settings(
            telegram_bot_token=telegram.token,
            telegram_api_url=telegram.url,
            allowed_users="*",
            context_tokens=CONTEXT_TOKENS,
            send_rate=0,
            daily_tokens=None,
            user_daily_tokens=None,
            user_turns_per_minute=None,
        )
        tools = [open_case, *spare_tools(TOOLS - 1)]
        bot = Bot(INSTRUCTIONS, tools=tools, provider=model, settings=settings, store=store)
        async with bot:
            for exchange in week:
                await _pass_time(bot, store, host, until=exchange.at)
                host.expect(exchange)
                chat = telegram.private(1000 + exchange.chat)
                if exchange.has_photo:
                    chat.send_photo(_photo_for(exchange), exchange.question)
                else:
                    chat.send(exchange.question)
                await chat.wait_for(exchange.answer)
            await _pass_time(bot, store, host, until=host.now + _AFTERMATH_SECONDS)


async def _pass_time(bot: Bot, store: SQLiteStore, host: Host, until: float) -> None:
    """Stops wherever the bot has planned work, so that it meets the cache as it would be then."""
    assert bot.running.runner
    while not (wait := await _seconds_to_work(store)) or host.now < until:
        if wait:
            host.now, before = min(host.now + wait, until), host.now
            await bot.running.runner.skip_time(host.now - before)
        await asyncio.sleep(0.002)


async def _seconds_to_work(store: SQLiteStore) -> float:
    """0 while some is under way. The poller never rests, and does not count."""
    times = [
        0 if entry.held else entry.due
        async for entry in store.export_all()
        if isinstance(entry, SavedSession) and lane_of(entry.id) != "poller"
    ]
    soonest = min((time for time in times if time is not None), default=math.inf)
    return max(soonest - store.clock.now(), 0)


async def play_peer(week: Sequence[Exchange], host: Host, url: str) -> None:
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
    peer = await asyncio.create_subprocess_exec(
        PYTHONS["peer"], "-m", "benchmarks.bill.peer", url, env=env, stdin=PIPE, stdout=PIPE
    )
    assert peer.stdin
    assert peer.stdout
    try:
        for exchange in week:
            host.now = exchange.at
            host.expect(exchange)
            photo = base64.b64encode(_photo_for(exchange)).decode() if exchange.has_photo else ""
            peer.stdin.write(f"{json.dumps([exchange.chat, exchange.question, photo])}\n".encode())
            if exchange.answer not in (await peer.stdout.readline()).decode():
                raise RuntimeError("The peer did not answer.")
    finally:
        peer.stdin.close()
        await peer.wait()


def _photo_for(exchange: Exchange) -> bytes:
    return picture(_PHOTO_SIZE, color=f"#{exchange.number:06x}")
