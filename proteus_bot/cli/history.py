"""The command that shows one conversation, with its calls and their results."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from proteus_bot.cli.data import with_store
from proteus_bot.cli.display import note
from proteus_bot.errors import ConfigError
from proteus_bot.visible import visible

if TYPE_CHECKING:
    from proteus_bot.chat import Chat
    from proteus_bot.conversation.transcripts import SeenTurn
    from proteus_bot.llm import Message
    from proteus_bot.store import SessionStore

_TELEGRAM_CHAT = re.compile(r"(?:telegram:)?(-?[0-9]{1,20}(?:#[0-9]{1,20})?(?::[0-9]{1,20})?)")
_TAGS = {
    "summary": "earlier turns, which were summarised or moved to the shelf",
    "unprompted": "occasion",
    "note": "note",
}
_STATUSES = {
    "running": "This turn is under way.",
    "awaits_approval": "This turn waits for approval.",
    "awaits_flow": "This turn waits for the end of a flow.",
    "awaits_retry": "This turn has met a failure, as of the model's host, and will be tried again.",
    "unread": "This message has no answer yet.",
}


# Unknown options are let through, since a group's id looks like one.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="CHAT")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each message.")
def history(name: str, as_json: bool) -> None:
    """Show a conversation, with its tool calls and their results.

    CHAT is an id such as 1001 or -1001234567890, ID:TOPIC for a topic, or http:SESSION.
    """
    chat = _chat_named(name)
    turns, topics = with_store(lambda store: _read(store, chat))
    others = f" Its topics are {', '.join(topics)}." if topics else ""
    if not turns:
        raise ConfigError(
            f"No conversation is stored for {visible(name)}.{others} "
            "Check the id, and that the settings are the bot's. /new and /forget empty one."
        )
    for turn in turns:
        for line in _json_lines(turn) if as_json else _lines(turn):
            click.echo(line)
    if others:
        note(others.strip())


def _chat_named(name: str) -> "Chat":
    """Also as the audit and the logs write it."""
    from proteus_bot.messaging.entries import LANE, chat_of

    key = name.removeprefix(f"{LANE}:")
    if match := _TELEGRAM_CHAT.fullmatch(key):
        return chat_of(f"{LANE}:telegram:{match[1]}")
    if key.startswith("http:") and key.isprintable():
        return chat_of(f"{LANE}:{key}")
    raise click.UsageError(
        f"{name!r} names no chat. Write an id such as 1001, ID:TOPIC, or http:SESSION."
    )


async def _read(store: "SessionStore", chat: "Chat") -> "tuple[list[SeenTurn], list[str]]":
    from proteus_bot.conversation.transcripts import read_turns
    from proteus_bot.messaging.access import present_id
    from proteus_bot.messaging.topics import topics_in_use

    chat = await present_id(store, chat)
    try:
        turns = await read_turns(store, chat)
    except ValueError:
        raise ConfigError("That conversation is damaged. /new or /forget clears it.") from None
    topics = await topics_in_use(store, chat) if chat.topic is None else []
    return turns, [f"{chat.id}:{topic}" for topic in topics]


def _lines(turn: "SeenTurn") -> Iterator[str]:
    """Only our labels begin a line, so no text can pass for a call or for someone else's words."""
    for message in turn.messages:
        for label, text in _parts(message):
            yield visible(label)
            yield from (f"    {visible(line)}" for line in text.split("\n") if text)
    if status := _STATUSES.get(turn.status):
        yield f"({status})"
    yield ""


def _parts(message: "Message") -> Iterator[tuple[str, str]]:
    files = [f"[File {media.name or media.mime_type}]" for media in message.media]
    if text := "\n".join(filter(None, [message.text, *files])):
        yield f"{_TAGS.get(message.tag or '', message.role)}:", text
    for call in message.tool_calls:
        yield f"call {call.name}:", call.malformed or json.dumps(call.arguments, ensure_ascii=False)
    for result in message.results:
        kind = "unknown outcome" if result.is_unknown else "error" if result.is_error else "result"
        yield f"{kind} of {result.name}:", result.text


def _json_lines(turn: "SeenTurn") -> Iterator[str]:
    for message in turn.messages:
        shown = {
            "role": message.role,
            "tag": message.tag,
            "status": turn.status,
            "text": message.text,
            "media": [_fields(one, "name", "mime_type") for one in message.media],
            "tool_calls": [
                _fields(one, "id", "name", "arguments", "malformed") for one in message.tool_calls
            ],
            "results": [
                _fields(one, "call_id", "name", "text", "is_error", "is_unknown")
                for one in message.results
            ],
        }
        yield json.dumps(shown)


def _fields(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}
