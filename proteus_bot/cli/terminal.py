"""The bot in a terminal: the same runtime, policy and gate, on a store of its own."""

import asyncio
import base64
import contextlib
import json
import re
import signal
import sys
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path

import click

from proteus_bot import logs
from proteus_bot.agent.concurrency import call, cancel
from proteus_bot.bot import Bot
from proteus_bot.bot.process import run_loop
from proteus_bot.decoding import decode_text
from proteus_bot.errors import ConfigError
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.web.channel import Json
from proteus_bot.web.chat import ChatError, ChatHandler

_SESSION = "main"
_MAX_PIPED_BYTES = 16 << 20
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ANSWERED, _FAILED, _DENIED, _INTERRUPTED = 0, 1, 3, 130


def chat(bot: Bot) -> None:
    async def converse() -> None:
        async with _started(bot, bot.settings.data_dir / "terminal.db") as terminal:
            _note("Ctrl-C stops an answer, /new starts afresh, and Ctrl-D leaves.")
            while (line := await terminal.read("> ")) is not None:
                if line.strip() in ("/new", "/forget"):
                    await terminal.control(line.strip())
                elif line.strip():
                    await terminal.turn(line)

    run_loop(converse())


def ask(bot: Bot, question: str) -> int:
    async def answer() -> int:
        async with _started(bot, None) as terminal:
            terminal.can_ask = sys.stdin.isatty()
            return await terminal.turn(question)

    return run_loop(answer())


def piped_input() -> str:
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(_MAX_PIPED_BYTES + 1)
    if len(data) > _MAX_PIPED_BYTES:
        raise ConfigError(
            f"The piped input is over {_MAX_PIPED_BYTES >> 20} MB. Send a part of it."
        )
    try:
        return decode_text(data)
    except UnicodeError:
        raise ConfigError("The piped input is not UTF-8 text. Convert it first.") from None


@contextlib.asynccontextmanager
async def _started(bot: Bot, database: Path | None) -> AsyncIterator["_Terminal"]:
    # Never the running bot's store: this process would claim its Telegram chats.
    logs.configure("WARNING")
    bot.settings = bot.settings.model_copy(update={"telegram_bot_token": None, "api_token": None})
    bot.store = SQLiteStore(database)
    await bot.start(listen=False)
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
        self._is_answering = False
        self._stopping: asyncio.Task[Json] | None = None
        self._streamed = ""
        self._is_mid_line = False

    async def read(self, prompt: str) -> str | None:
        """None at the end of the input."""
        self._end_line()
        click.secho(prompt, bold=True, nl=False, err=True)
        return await call(sys.stdin.readline) or None

    def interrupt(self) -> None:
        if not self._is_answering:
            _note("\nCtrl-D leaves.")
        elif self._stopping is None:
            self._stopping = asyncio.create_task(self._handler.control(_SESSION, "stop"))

    async def control(self, command: str) -> None:
        outcome = await self._handler.control(_SESSION, "new" if command == "/new" else "forget")
        _note(outcome["text"])

    async def turn(self, text: str) -> int:
        """Returns the exit code that fits how it ended."""
        code = _ANSWERED
        try:
            outcome = await self._show(self._handler.stream(_SESSION, text))
            while outcome["status"] == "pending" and self._stopping is None:
                approval = outcome["approvals"][0]
                if not (approved := await self._confirm(approval)):
                    code = _DENIED
                outcome = await self._show(self._handler.stream_decision(approval["id"], approved))
            if "stop_reason" in outcome:
                code = _FAILED
        except ChatError as error:
            self._end_line()
            click.secho(str(error), fg="red", err=True)
            code = _FAILED
        if self._stopping:
            await self._stopping
            self._stopping, code = None, _INTERRUPTED
        return code

    async def _confirm(self, approval: Json) -> bool:
        if approval.get("is_repeat"):
            _note("This call was cut off earlier, and may already have taken effect.")
        if summary := approval.get("summary"):
            _note(summary)
        if not self.can_ask:
            _note(f"Denied {_call(approval)}: it needs approval, and nobody can be asked.")
            return False
        answer = await self.read(f"Run {_call(approval)}? [y/N] ")
        return (answer or "").strip().lower() in ("y", "yes")

    async def _show(self, events: AsyncGenerator[Json, None]) -> Json:
        self._is_answering, self._streamed = True, ""
        try:
            async for event in events:
                self._show_event(event)
        finally:
            self._is_answering = False
        # A pipe gets only the final text, since what it has been given cannot be taken back.
        text, shown = event["text"], self._streamed.strip()
        self._write(
            text.strip().removeprefix(shown) if text.strip().startswith(shown) else f"\n{text}"
        )
        self._end_line()
        return event

    def _show_event(self, event: Json) -> None:
        if event["type"] == "text" and sys.stdout.isatty():
            self._streamed += event["text"]
            self._write(event["text"])
        elif event["type"] == "retract" and self._streamed and event["length"]:
            self._streamed = self._streamed[: -event["length"]]
            self._end_line()
            _note("(The answer was cut off, and begins again.)")
        elif event["type"] == "tool_started":
            self._end_line()
            _note(f"· {_call(event)}")
        elif event["type"] == "tool_finished" and event["outcome"] != "ok":
            _note(f"· {event['tool']}: {event['outcome']}")

    async def show_unasked(self) -> None:
        with self._handler.unasked(_SESSION) as queue:
            while message := await queue.get():
                self._end_line()
                self._write(message.get("text") or message.get("error", ""))
                self._end_line()
                if file := message.get("file"):
                    _note(f"The bot sent a file, kept as {_keep(file)}")

    def _write(self, text: str) -> None:
        if text:
            click.echo(_inert(text), nl=False)
            self._is_mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._is_mid_line:
            self._write("\n")


def _call(call: Json) -> str:
    return _inert(f"{call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)}")


def _keep(file: Json) -> Path:
    path = Path(tempfile.mkdtemp(prefix="proteus-")) / (
        Path(file["name"]).name.strip(".") or "file"
    )
    path.write_bytes(base64.b64decode(file["base64"]))
    return path


def _note(text: str) -> None:
    click.secho(_inert(text), dim=True, err=True)


def _inert(text: str) -> str:
    """A model's text must not be able to drive the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
