"""Loads that come all at once, under default settings: a broadcast, and large files."""

import asyncio
import itertools
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.bots.common import NEWS, PARAGRAPH
from benchmarks.loads import chat_of, command, turn
from benchmarks.script import new_ticket, question
from benchmarks.stage import Figures, Stage
from proteus_bot.testing.telegram import Chat

_TELEGRAMS_RATE = 30
_QUESTIONS_A_SECOND = 4
_FILES_EACH, _FILE_BYTES = 10, 20_000_000


async def broadcast(stage: Stage, chats: int, style: str) -> Figures:
    """The latencies are those of answers to members of the audience, from the first moment on."""
    author, *audience = (chat_of(stage, number) for number in range(chats + 1))
    askers = itertools.cycle(random.Random(0).sample(audience, chats))
    reached: set[int] = set()
    latencies: list[float] = []
    sends, rate = 0, 0.0

    def note(chat: Chat) -> None:
        if NEWS in chat.texts:
            reached.add(chat.id)

    async def ask(chat: Chat) -> None:
        began = time.perf_counter()
        await turn(chat)
        latencies.append(time.perf_counter() - began)

    async def run(number: int) -> None:
        nonlocal sends, rate
        if not number:
            await turn(author)
            return
        author.send(f"/broadcast {style} {audience[0].id} {chats}")
        began = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            while len(reached) < chats and time.perf_counter() - began < stage.setup.window:
                group.create_task(ask(next(askers)))
                await asyncio.sleep(1 / _QUESTIONS_A_SECOND)
            sends = len(reached) + len(latencies)
            rate = sends / (time.perf_counter() - began)

    stage.telegram.on_change = note
    await stage.start()
    figures = await stage.measure(run, 1)
    prompt = sum(seconds <= 1 for seconds in latencies) / len(latencies)
    return replace(
        figures,
        latencies=latencies,
        cpu=figures.cpu / sends,
        redis_cpu=figures.redis_cpu / sends,
        note=f"{prompt:.1%} within 1 s, sends at {rate / _TELEGRAMS_RATE:.1%} of the rate",
    )


async def large_files(stage: Stage, users: int, kinds: Sequence[str]) -> Figures:
    """An operation is one user's ten files, until the last of them has been dealt with.

    The users take `kinds` in turn. Half of them send an album, and half single messages.
    """
    contents = {kind: _contents(kind) for kind in kinds}

    async def send(number: int) -> None:
        chat = chat_of(stage, number)
        if not number:
            await turn(chat)
            return
        kind, is_album = kinds[number % len(kinds)], number % 2 == 0
        album = {"media_group_id": str(number)} if is_album else {}
        for index in range(_FILES_EACH):
            caption = "" if is_album and index else question(new_ticket())
            chat.send_document(contents[kind], f"large.{kind}", caption, **album)
            await asyncio.sleep(0)  # the users' messages interleave
        await command(chat, "/render 0")  # its place in the mailbox is behind the files
        if len(chat.messages) < 2:
            raise RuntimeError(f"The files got no answer: {chat.texts}")
        answered.append(any(text.startswith("Your order") for text in chat.texts))

    answered: list[bool] = []
    await stage.start()
    figures = await stage.measure(send, users, users)
    return replace(figures, note=f"{sum(answered)} answered by the model, the rest refused")


def _contents(kind: str) -> bytes:
    if kind == "txt":
        return PARAGRAPH.encode() * (_FILE_BYTES // len(PARAGRAPH.encode()))
    noise = random.randbytes(_FILE_BYTES)
    return _pdf_holding(noise) if kind == "pdf" else noise


def _pdf_holding(stream: bytes) -> bytes:
    """One page, like a scan, so that it fits the prompt and is sent to the model."""
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] >>",
        b"<< /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    return body + table + b"trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF" % len(body)
