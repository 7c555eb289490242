"""Makes any history acceptable to a host, whichever hosts wrote it.

Each change depends only on what comes before, so the start of the prompt stays the same from one
turn to the next, and stays in the host's cache.
"""

import copy
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import Self

from proteus_bot.llm import BadRequestError, Media, Message, Request, ToolCall
from proteus_bot.providers.codec import dumps
from proteus_bot.providers.quirks import Quirks

IMAGES = frozenset({"image/jpeg", "image/png", "image/gif", "image/webp"})
PDF = "application/pdf"

_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")


def tidy(
    given: Sequence[Message],
    ids: "CallIds",
    quirks: Quirks,
    carried: frozenset[str],
    *,
    has_tools: bool,
) -> list[Message]:
    """No empty or doubled turns, only call ids that the host takes, and media only from users."""
    messages: list[Message] = []
    for message in _with_tool_media_apart(given, carried):
        if message.media:
            message = _with_loaded_media(message, carried)
        if message.tool_calls or message.results:
            plain = not (has_tools or quirks.calls_without_tools)
            message = _as_text(message) if plain else ids.rewrite(message)
        elif not (message.media or message.text.strip()):
            if message.role != "user":
                continue
            message = Message.user("(empty)")
        messages.append(message)
    return list(_alternating(messages, quirks))


def instructions(request: Request) -> str:
    return "\n\n".join(part for part in (request.system, request.role) if part)


def base64_of(media: Media) -> str:
    return b64encode(media.data or b"").decode()


def data_uri(media: Media) -> str:
    return f"data:{media.mime_type};base64,{base64_of(media)}"


class CallIds:
    """Keeps a host's own ids, in which it may carry state, and makes others plain and unique."""

    def __init__(self, quirks: Quirks, issuer: str) -> None:
        self._valid = _SHORT_ID if quirks.short_call_ids else _ID
        self._trusted = issuer if quirks.own_call_ids and not quirks.short_call_ids else None
        self._used: set[str] = set()
        self._open: dict[str, list[str]] = {}  # stored id -> the ids sent for it, unanswered

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._used, twin._open = set(self._used), {k: list(v) for k, v in self._open.items()}
        return twin

    def rewrite(self, message: Message) -> Message:
        if message.results:
            results = tuple(
                result
                if (sent := self._close(result.call_id)) == result.call_id
                else replace(result, call_id=sent)
                for result in message.results
            )
            return message if results == message.results else replace(message, results=results)
        self._open.clear()
        calls = []
        for call in message.tool_calls:
            # A model can make up a name that its own host then refuses to read.
            sent, name = self._assign(call), _NOT_IN_NAME.sub("_", call.name)[:64] or "unnamed"
            same = sent == call.id and name == call.name
            calls.append(call if same else replace(call, id=sent, name=name))
        same = tuple(calls) == message.tool_calls
        return message if same else replace(message, tool_calls=tuple(calls))

    def _assign(self, call: ToolCall) -> str:
        sent, is_own = call.id, call.issuer == self._trusted
        while not is_own and (sent in self._used or not self._valid.fullmatch(sent)):
            sent = blake2b(dumps([sent, len(self._used)])).hexdigest()[:9]
        self._used.add(sent)
        self._open.setdefault(call.id, []).append(sent)
        return sent

    def _close(self, stored: str) -> str:
        waiting = self._open.get(stored)
        return waiting.pop(0) if waiting else stored


def _with_tool_media_apart(messages: Sequence[Message], shown: frozenset[str]) -> Iterator[Message]:
    """Tools' pictures follow the results as a user's message, where every host takes them."""
    for message in messages:
        if not (message.results and (message.media or message.text)):
            yield message
            continue
        sent, notes = [], [message.text.strip()]
        for media in message.media:
            if media.data is not None and media.mime_type in shown:
                sent.append(media)
            else:
                notes.append(f"[You cannot be shown this: {media.name or media.mime_type}]")
        *others, last = message.results
        text = "\n".join(filter(None, [last.text, *notes]))
        yield Message.tool(*others, replace(last, text=text))
        if sent:
            names = "; ".join(media.name or media.mime_type for media in sent)
            yield Message.user(f"[Returned by your tools, and not sent by a user: {names}]", *sent)


def _with_loaded_media(message: Message, carried: frozenset[str]) -> Message:
    loaded = tuple(media for media in message.media if media.data is not None)
    for media in loaded:
        if media.mime_type not in carried:
            kinds = ", ".join(sorted(carried))
            raise BadRequestError(f"This provider cannot send {media.mime_type}, only {kinds}.")
    if len(loaded) == len(message.media):
        return message
    text = f"{message.text}\n[An attachment is no longer available.]".lstrip()
    return replace(message, text=text, media=loaded)


def _as_text(message: Message) -> Message:
    if message.results:
        return Message.user("\n".join(f"[{r.name} returned: {r.text}]" for r in message.results))
    calls = (f"[Called {c.name} with {dumps(c.arguments).decode()}]" for c in message.tool_calls)
    return Message.assistant("\n".join([message.text, *calls]).lstrip())


def _alternating(messages: Iterable[Message], quirks: Quirks) -> Iterator[Message]:
    """Many chat templates refuse two turns in a row from the same side."""
    run: list[Message] = []
    for message in messages:
        if run and (message.role != run[-1].role or message.reasoning or run[-1].reasoning):
            yield _merged(run)
            if not quirks.user_after_tool and (run[-1].role, message.role) == ("tool", "user"):
                yield Message.assistant("Noted.")
            run = []
        run.append(message)
    if run:
        yield _merged(run)


def _merged(run: list[Message]) -> Message:
    if len(run) == 1:
        return run[0]
    return Message(
        run[0].role,
        "\n\n".join(message.text for message in run if message.text),
        tuple(media for message in run for media in message.media),
        tuple(call for message in run for call in message.tool_calls),
        tuple(result for message in run for result in message.results),
    )
