"""Many turns through one process, to see that its memory is flat and the store keeps no litter."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from proteus_bot.store.base import SavedRecord, SavedSession, lane_of
from tests.chaos.stage import staged

AT_ONCE = 100
SAMPLES = 10


@dataclass(frozen=True)
class Report:
    megabytes: dict[int, float]
    """The process's resident memory, by the number of turns done."""
    kept: Counter
    litter: list[str]
    """What is neither a history nor an entry with a lifetime."""


async def soak(folder, *, redis, turns=100_000, chats=10_000):
    async with staged(folder, {"PROTEUS_SEND_RATE": "0"}, replicas=1, redis=redis) as stage:
        [replica], step = stage.replicas, turns // SAMPLES
        megabytes = {0: await replica.megabytes()}
        for done in range(0, turns, step):
            numbers = iter(range(done, done + step))
            await asyncio.gather(*(_talk(stage.telegram, numbers, chats) for _ in range(AT_ONCE)))
            megabytes[done + step] = await replica.megabytes()
        return Report(megabytes, *_census(await stage.stored()))


async def _talk(telegram, numbers, chats):
    """Of every 50 turns, one has an approved call and four have a plain one."""
    for number in numbers:
        chat, kind = telegram.private(1 + number % chats), (number + number // chats) % 50
        chat.send(f"{'refund' if kind == 0 else 'find' if kind < 5 else 'say'} m{number}")
        if (await chat.reply()).buttons:
            chat.press("Approve")
            await chat.reply()


def _census(entries):
    kept, litter = Counter(), []
    for entry in entries:
        if isinstance(entry, SavedSession):
            kept[f"{lane_of(entry.id)} sessions"] += 1
            kept["turns of history"] += len(entry.history)
            if (entry.items or not entry.history) and lane_of(entry.id) != "poller":
                litter.append(entry.id)
        elif isinstance(entry, SavedRecord):
            kept[f"{entry.scope.partition(':')[0]} records"] += 1
            if entry.lifetime is None and entry.key != "identity":
                litter.append(f"{entry.scope}/{entry.key}")
        else:
            kept[f"{entry.kind} entries"] += 1
    return kept, litter
