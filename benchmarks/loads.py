"""What people and programs do to the bot. Each load takes a stage and a size, and measures."""

import time
from collections.abc import Callable

from benchmarks.bots.common import PARAGRAPH
from benchmarks.script import new_ticket, question
from benchmarks.stage import Figures, Stage
from proteus_bot.testing.telegram import Chat

REPEATS = 30  # where the size is not a number of turns
STARTS = 3
_REMINDERS_EACH = 20


async def turn(chat: Chat, tool: str = "say", paragraphs: int = 1, prefix: str = "") -> None:
    await exchange(chat, lambda ticket: chat.send(prefix + question(ticket, tool, paragraphs)))


async def command(chat: Chat, text: str) -> None:
    await exchange(chat, lambda ticket: chat.send(f"{text} {ticket}"))


async def exchange(chat: Chat, send: Callable[[str], object]) -> None:
    send(ticket := new_ticket())
    await chat.wait_for(lambda message: message.text.endswith(ticket))


async def over_http(stage: Stage, number: int, message: str, stream: bool = False) -> str:
    url = stage.urls[number % len(stage.urls)]
    body = {"session_id": str(number), "message": message, "stream": stream}
    async with stage.http.post(f"{url}/chat", json=body) as response:
        return await response.text()


def chat_of(stage: Stage, number: int) -> Chat:
    return stage.telegram.private(1000 + number)


def expect(ticket: str, output: str) -> None:
    if ticket not in output:
        raise RuntimeError(f"Expected {ticket!r}, but got {output[-300:]!r}")


async def crowd(stage: Stage, chats: int) -> Figures:
    await stage.start()
    return await stage.measure(lambda n: turn(chat_of(stage, n)), chats, chats)


async def long_chat(stage: Stage, turns: int) -> Figures:
    await stage.start()
    return await stage.measure(lambda _: turn(chat_of(stage, 0)), turns)


async def long_answer(stage: Stage, paragraphs: int) -> Figures:
    await stage.start()
    return await stage.measure(lambda n: turn(chat_of(stage, n), paragraphs=paragraphs), 5)


async def first_text(stage: Stage, turns: int) -> Figures:
    async def watch(number: int) -> float:
        chat = chat_of(stage, number)
        began = time.perf_counter()
        chat.send(question(ticket := new_ticket()))
        await stage.telegram.until(lambda: chat.draft or chat.messages)
        waited = time.perf_counter() - began
        await chat.wait_for(ticket)
        return waited

    await stage.start()
    return await stage.measure(watch, turns)


async def group_edits(stage: Stage, groups: int) -> Figures:
    mention = f"@{stage.telegram.username} "
    await stage.start()
    return await stage.measure(
        lambda _: turn(stage.telegram.group(), prefix=mention), groups, groups
    )


async def approvals(stage: Stage, chats: int) -> Figures:
    async def round_trip(number: int) -> None:
        chat = chat_of(stage, number)
        chat.send(question(ticket := new_ticket(), "refund"))
        await chat.wait_for(lambda message: message.buttons)
        chat.press("Approve")
        await chat.wait_for(ticket)

    await stage.start()
    return await stage.measure(round_trip, chats, chats)


async def many_tools(stage: Stage, tools: int) -> Figures:
    await stage.start(BENCH_TOOLS=str(tools))
    return await stage.measure(lambda n: turn(chat_of(stage, n), "find_order"), REPEATS)


async def http_chat(stage: Stage, callers: int, stream: bool = False) -> Figures:
    async def post(number: int) -> None:
        ticket = new_ticket()
        expect(ticket, await over_http(stage, number, question(ticket), stream))

    await stage.start()
    return await stage.measure(post, callers, callers)


async def rendering(stage: Stage, paragraphs: int) -> Figures:
    await stage.start()
    text = f"/render {paragraphs}"
    return await stage.measure(lambda n: command(chat_of(stage, n), text), REPEATS)


async def recall(stage: Stage, memories: int) -> Figures:
    await stage.start(BENCH_FEATURE="memory")
    await command(chat_of(stage, 0), f"/learn {memories}")
    return await stage.measure(lambda _: turn(chat_of(stage, 0), "recall"), REPEATS)


async def events(stage: Stage, count: int, kind: str) -> Figures:
    """From the post of an event to the message that it causes: a subscriber's, or a goal's."""

    async def post(number: int) -> None:
        chat, ticket = chat_of(stage, number), new_ticket()
        event = {"type": kind, "data": {"chat": chat.id, "text": question(ticket, "find_order")}}
        async with stage.http.post(f"{stage.urls[0]}/events", json=event) as response:
            response.raise_for_status()
        await chat.wait_for(ticket)

    await stage.start(BENCH_FEATURE="events")
    return await stage.measure(post, count, count)


async def waiting_reminders(stage: Stage, reminders: int) -> Figures:
    """Ordinary turns, which should cost the same however many reminders wait."""
    await stage.start(BENCH_FEATURE="reminders")
    users = reminders // _REMINDERS_EACH
    text = f"/plan {_REMINDERS_EACH}"
    await stage.measure(lambda n: command(chat_of(stage, n), text), users - 1, 50)
    return await stage.measure(lambda n: turn(chat_of(stage, n)), REPEATS)


async def start_up(stage: Stage, _: int) -> Figures:
    async def start(_: int) -> float:
        began = time.perf_counter()
        await stage.start()
        waited = time.perf_counter() - began
        await stage.stop()
        return waited

    return await stage.measure(start, STARTS)


async def show_help(stage: Stage, _: int) -> Figures:
    async def run(_: int) -> None:
        expect("Commands:", await stage.command("--help"))

    return await stage.measure(run, STARTS)


async def ask(stage: Stage, kilobytes: int) -> Figures:
    async def run(_: int) -> None:
        ticket = new_ticket()
        expect(ticket, await stage.command("ask", question(ticket), piped=_text(kilobytes * 1000)))

    return await stage.measure(run, STARTS)


def _text(characters: int) -> str:
    return PARAGRAPH * (characters // len(PARAGRAPH))
