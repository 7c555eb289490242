"""Reads what format version 1 stored of mailboxes and set-aside items."""

import contextlib
from typing import Any

from pydantic_core import from_json

from proteus_bot.agent.format1 import with_tags
from proteus_bot.chat import TELEGRAM, Chat
from proteus_bot.sessions import set_aside
from proteus_bot.store import Put, SessionStore


def entry(old: dict[str, Any]) -> dict[str, Any]:
    if old["kind"] == "recollection":
        return old | {"kind": "turns", "turns": with_tags(old["turns"])}
    ruling = old["ruling"]
    if ruling in ("approved", "denied"):
        old = old | {"value": {"approved": ruling == "approved"}}
    ending = "answered" if "value" in old else ruling
    return old | {"kind": "wake", "wait": old["approval"], "ending": ending}


async def unlisted_set_aside(store: SessionStore, chat: Chat) -> list[Put]:
    """Deletes the chat's set-aside items, which that version did not always list in the chat."""
    sessions = f"chat:{chat.key}", f"outbox:{chat.key}"
    topics = (f"chat:{chat.key}:",) if chat.channel == TELEGRAM else ()
    return [
        Put(set_aside.SCOPE, key, None)
        async for key, item in set_aside.list_set_aside(store, set_aside.FORMAT_1_KEYS)
        if item.session in sessions
        or item.session.startswith(topics)
        or _chat_named_in(item.body) == chat.key
    ]


def _chat_named_in(body: str) -> str | None:
    with contextlib.suppress(ValueError):
        match from_json(body):
            case {"origin": {"chat": dict(chat)}} | {"cause": {"chat": dict(chat)}}:
                return f"{chat.get('channel', TELEGRAM)}:{chat.get('id')}"
    return None
