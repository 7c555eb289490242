"""Loads with files: one at a time, in a flood, beside other chats, and from the shelf."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks import contents
from benchmarks.loads import REPEATS, chat_of, command, exchange, turn
from benchmarks.script import new_ticket, question
from benchmarks.stage import Figures, Stage
from proteus_bot.testing.telegram import Chat

Make = Callable[[int], bytes]

_FILES_EACH, _LARGE_BYTES = 10, 20_000_000
_BYSTANDERS, _SECONDS_APART, _QUIET_SECONDS = 100, 0.02, 2


async def _send(chat: Chat, data: bytes) -> None:
    await exchange(chat, lambda ticket: chat.send_document(data, "file", question(ticket)))


async def documents(stage: Stage, kilobytes: int, make: Make) -> Figures:
    data = make(kilobytes * 1000)
    await stage.start()
    return await stage.measure(lambda n: _send(chat_of(stage, n), data), REPEATS)


async def photos(stage: Stage, kilobytes: int) -> Figures:
    data = contents.jpeg(kilobytes * 1000)

    async def send(number: int) -> None:
        chat = chat_of(stage, number)
        await exchange(chat, lambda ticket: chat.send_photo(data, question(ticket)))

    await stage.start()
    return await stage.measure(send, REPEATS)


async def shelf(stage: Stage, kilobytes: int) -> Figures:
    """An operation is a turn in which the model searches a long file, and reads at the match."""
    data = contents.text(kilobytes * 1000)
    await stage.start()
    for number in range(REPEATS + 1):
        await _send(chat_of(stage, number), data)
    return await stage.measure(lambda n: turn(chat_of(stage, n), "search_shelf"), REPEATS)


async def beside_a_conversion(stage: Stage, size: int, make: Make, unit: int) -> Figures:
    """The latencies are those of other chats, from when a file is sent until it is answered."""
    data = make(size * unit)
    bystanders = itertools.cycle([chat_of(stage, 1 + n) for n in range(_BYSTANDERS)])
    busy: list[float] = []

    async def answers_during(work: asyncio.Task[None]) -> list[float]:
        latencies = []
        while not work.done():
            began = time.perf_counter()
            await turn(next(bystanders))
            latencies.append(time.perf_counter() - began)
            await asyncio.wait([work], timeout=_SECONDS_APART)
        await work
        return latencies

    async def convert(number: int) -> None:
        if number:
            busy.extend(await answers_during(asyncio.create_task(_send(chat_of(stage, 0), data))))

    await stage.start()
    await turn(chat_of(stage, 0))
    quiet = await answers_during(asyncio.create_task(asyncio.sleep(_QUIET_SECONDS)))
    figures = await stage.measure(convert, 1)
    note = (
        f"the file took {figures.seconds:.1f} s, the slowest answer {max(busy) * 1000:.0f} ms; "
        f"with no file the median is {statistics.median(quiet) * 1000:.1f} ms, "
        f"the slowest {max(quiet) * 1000:.0f} ms"
    )
    return replace(figures, latencies=busy, note=note)


async def flood(stage: Stage, users: int, kinds: Sequence[Make]) -> Figures:
    """An operation is one user's ten files, until the last of them has been dealt with.

    The users take `kinds` in turn. Half of them send an album, and half single messages.
    """
    files = [make(_LARGE_BYTES) for make in kinds]

    async def send(number: int) -> None:
        chat = chat_of(stage, number)
        if not number:
            await turn(chat)
            return
        data, is_album = files[number % len(files)], number % 2 == 0
        album = {"media_group_id": str(number)} if is_album else {}
        for index in range(_FILES_EACH):
            caption = "" if is_album and index else question(new_ticket())
            chat.send_document(data, "file", caption, **album)
            await asyncio.sleep(0)  # the users' messages interleave
        await command(chat, "/render 0")  # its place in the mailbox is behind the files
        if len(chat.messages) < 2:
            raise RuntimeError(f"The files got no answer: {chat.texts}")
        answered.append(any(text.startswith("Your order") for text in chat.texts))

    answered: list[bool] = []
    await stage.start()
    figures = await stage.measure(send, users, users)
    return replace(figures, note=f"{sum(answered)} answered by the model, the rest refused")
