"""The bot in a terminal: the same tools, policy and approvals, on a store of its own."""

import asyncio
import base64
import contextlib
import json
import signal
import sys
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path

import click

from proteus_bot import logs
from proteus_bot.bot import Bot
from proteus_bot.bot.process import run_loop
from proteus_bot.cli.display import inert, note
from proteus_bot.cli.stdin import Keyboard
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.tasks import cancel
from proteus_bot.web.channel import Json
from proteus_bot.web.chat import ChatError, ChatHandler

_SESSION = "main"
_ANSWERED, _FAILED, _DENIED, _INTERRUPTED = 0, 1, 3, 130


def chat(bot: Bot) -> None:
    async def converse() -> None:
        async with _started(bot, bot.settings.data_dir / "terminal.db") as terminal:
            note("Ctrl-C stops an answer, /new starts afresh, and Ctrl-D leaves.")
            while (line := await terminal.read_message()) is not None:
                if line.strip() in ("/new", "/forget"):
                    await terminal.control(line.strip())
                elif line.strip():
                    await terminal.turn(line)

    run_loop(converse())


def ask(bot: Bot, question: str) -> int:
    async def answer() -> int:
        async with _started(bot, None) as terminal:
            terminal.can_ask = sys.stdin.isatty() and sys.stderr.isatty()
            return await terminal.turn(question)

    return run_loop(answer())


@contextlib.asynccontextmanager
async def _started(bot: Bot, database: Path | None) -> AsyncIterator["_Terminal"]:
    # Never the running bot's store: this process would claim its Telegram chats.
    logs.configure("WARNING")
    bot.settings = bot.settings.model_copy(update={"telegram_bot_token": None, "api_token": None})
    bot.store = SQLiteStore(database)
    await bot.start(listen=False, jobs=False)
    terminal = _Terminal(bot.running.chats["terminal"])
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(terminal.interrupt))
    watching = asyncio.create_task(terminal.show_unasked())
    try:
        yield terminal
    finally:
        await cancel(watching)
        await bot.stop()


class _Terminal:
    def __init__(self, handler: ChatHandler) -> None:
        self.can_ask = True
        self._handler = handler
        self._keyboard = Keyboard()
        self._is_in_turn = False
        self._was_denied = False
        self._stopping: asyncio.Task[Json] | None = None
        self._streamed = ""
        self._is_mid_line = False

    async def read_message(self) -> str | None:
        """None at the end of the input."""
        self._end_line()
        while (line := await self._keyboard.read("> ")) is None:
            note("Ctrl-D leaves.")
        return line or None

    def interrupt(self) -> None:
        self._keyboard.interrupt()
        if self._is_in_turn and self._stopping is None:
            self._stopping = asyncio.create_task(self._handler.control(_SESSION, "stop"))

    async def control(self, command: str) -> None:
        outcome = await self._handler.control(_SESSION, "new" if command == "/new" else "forget")
        note(outcome["text"])

    async def turn(self, text: str) -> int:
        """Returns the exit code that fits how it ended."""
        self._is_in_turn, self._was_denied = True, False
        try:
            outcome = await self._through_gate(self._handler.stream(_SESSION, text))
            code = _FAILED if "stop_reason" in outcome else _ANSWERED
        except ChatError as error:
            self._end_line()
            click.secho(str(error), fg="red", err=True)
            code = _FAILED
        self._is_in_turn = False
        if self._stopping:
            await self._stopping
            self._stopping, code = None, _INTERRUPTED
        return _DENIED if code == _ANSWERED and self._was_denied else code

    async def _through_gate(self, events: AsyncGenerator[Json, None]) -> Json:
        outcome = await self._show(events)
        while outcome["status"] == "pending" and self._stopping is None:
            approval = outcome["approvals"][0]
            approved = await self._confirm(approval)
            self._was_denied |= not approved
            if self._stopping:  # which withdraws the request
                note("Stopped.")
                break
            outcome = await self._show(self._handler.stream_decision(approval["id"], approved))
        return outcome

    async def _confirm(self, approval: Json) -> bool:
        if approval.get("is_repeat"):
            note("This call was cut off earlier, and may already have taken effect.")
        if summary := approval.get("summary"):
            note(summary)
        if not self.can_ask:
            note(f"Denied {_call(approval)}: it needs approval, and nobody can be asked.")
            return False
        self._keyboard.drop_typed_ahead()
        answer = await self._keyboard.read(f"Run {_call(approval)}? [y/N] ")
        return (answer or "").strip().lower() in ("y", "yes")

    async def _show(self, events: AsyncGenerator[Json, None]) -> Json:
        self._streamed = ""
        async for event in events:
            self._show_event(event)
        # A pipe gets only the final text, since what it has been given cannot be taken back.
        text, shown = event["text"], self._streamed.strip()
        self._write(
            text.strip().removeprefix(shown) if text.strip().startswith(shown) else f"\n{text}"
        )
        self._end_line()
        self._show_choices(event)
        return event

    def _show_choices(self, message: Json) -> None:
        for choice in message.get("choices", ()):
            self._write(f"- {choice}\n")

    def _show_event(self, event: Json) -> None:
        if event["type"] == "text" and sys.stdout.isatty():
            self._streamed += event["text"]
            self._write(event["text"])
        elif event["type"] == "retract" and self._streamed and event["length"]:
            self._streamed = self._streamed[: -event["length"]]
            self._end_line()
            note("(The answer was cut off, and begins again.)")
        elif event["type"] == "tool_started":
            self._end_line()
            note(f"· {_call(event)}")
        elif event["type"] == "tool_finished" and event["outcome"] != "ok":
            self._was_denied |= event["outcome"] in ("denied", "forbidden")
            self._end_line()
            note(f"· {event['tool']}: {event['outcome']}")

    async def show_unasked(self) -> None:
        with self._handler.unasked(_SESSION) as queue:
            while message := await queue.get():
                self._end_line()
                self._write(message.get("text") or message.get("error", ""))
                self._end_line()
                self._show_choices(message)
                if file := message.get("file"):
                    note(f"The bot sent a file, kept as {_keep(file)}")

    def _write(self, text: str) -> None:
        if text:
            click.echo(inert(text), nl=False)
            self._is_mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._is_mid_line:
            self._write("\n")


def _call(call: Json) -> str:
    return inert(f"{call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)}")


def _keep(file: Json) -> Path:
    path = Path(tempfile.mkdtemp(prefix="proteus-")) / (
        Path(file["name"]).name.strip(".") or "file"
    )
    path.write_bytes(base64.b64decode(file["base64"]))
    return path
