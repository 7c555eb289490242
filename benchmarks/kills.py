"""Each bot is killed inside a tool that has had its effect, and started again."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import report
from benchmarks.bots.common import LEDGER
from benchmarks.loads import chat_of, turn
from benchmarks.stage import Setup, staged
from proteus_bot.bot.process import run_loop
from tests.kit import until

CHATS = 10
_WAIT_SECONDS = 20  # for answers, once the bot takes updates again
_COLUMNS = ("Bot", "Chats", "Charged once", "Charged twice or more", "Answered", "Last answer, s")


def table(bots: Sequence[str], chats: int, setup: Setup) -> Iterator[str]:
    yield report.head(_COLUMNS, labels=1)
    for bot in bots:
        yield report.line(report.NAMES[bot], str(chats), *run_loop(_trial(bot, chats, setup)))


def _orders_in(ledger: Path) -> list[str]:
    return ledger.read_text().split()


async def _trial(bot: str, chats: int, setup: Setup) -> list[str]:
    async def answered_at(number: int) -> float:
        await turn(chat_of(stage, number), "charge")
        return time.perf_counter()

    async with staged(bot, setup) as stage, asyncio.TaskGroup() as group:
        (ledger := Path(stage.folder, LEDGER)).touch()
        await stage.start(BENCH_CHARGE_SECONDS="3600")
        turns = [group.create_task(answered_at(number)) for number in range(chats)]
        await until(lambda: len(_orders_in(ledger)) == chats)
        await stage.crash()
        killed_at = time.perf_counter()
        await stage.start(BENCH_CHARGE_SECONDS="0")
        answered, unanswered = await asyncio.wait(turns, timeout=_WAIT_SECONDS)
        for task in unanswered:
            task.cancel()
        charges = list(Counter(_orders_in(ledger)).values())
    last = f"{max(task.result() for task in answered) - killed_at:.0f}" if answered else ""
    return [str(charges.count(1)), str(chats - charges.count(1)), str(len(answered)), last]
