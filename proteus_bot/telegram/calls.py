"""`ctx.call`: any method of the Bot API, as a part in a chat's outbox."""

import re
from typing import Any

from pydantic_core import to_jsonable_python

from proteus_bot.chat import Chat, File
from proteus_bot.messaging.channel import MethodCall, Part, Undeliverable
from proteus_bot.telegram.api import BotApi

_MESSAGE_IDS = {"message_id", "message_ids", "reply_parameters", "reply_to_message_id"}
_POSTING = ("send", "copy", "forward")


def part_for(chat: Chat, call: MethodCall, most_bytes: int) -> Part:
    """Its files are stored end to end, each with its parameter, its name and its length."""
    if not re.fullmatch(r"[A-Za-z]+", call.method):
        raise ValueError(f"{call.method!r} is no method of the Bot API, as sendInvoice is.")
    if call.method.startswith("get"):
        raise ValueError(f"ctx.call gives no result. Use bot.call for {call.method}.")
    files = {name: file for name, file in call.params.items() if isinstance(file, File)}
    if not all(0 < len(file.data) <= most_bytes for file in files.values()):
        raise ValueError(f"Telegram takes files of 1 byte to {most_bytes >> 20} MB.")
    params = {k: v for k, v in call.params.items() if k not in files and k != "chat_id"}
    payload = {
        "method": call.method,
        "chat_id": chat.id,
        "params": to_jsonable_python(params),
        "files": [(name, file.name, len(file.data)) for name, file in files.items()],
    }
    return Part(chat, payload, b"".join(file.data for file in files.values()) or None, is_call=True)


def method_of(part: Part) -> str | None:
    return part.payload.get("method")


async def make(api: BotApi, part: Part) -> str:
    """Gives the id of the message or the topic that it has made, if any."""
    chat, method = part.chat, part.payload["method"]
    if chat.id != part.payload["chat_id"] and _MESSAGE_IDS & part.payload["params"].keys():
        raise Undeliverable(f"{method}: the group has a new id, where that is another message.")
    params: dict[str, Any] = {"chat_id": chat.id}
    if method.startswith(_POSTING):
        params |= {"message_thread_id": chat.topic, "direct_messages_topic_id": chat.subscriber}
    start = 0
    for name, filename, length in part.payload["files"]:
        params[name] = File(filename, (part.file or b"")[start : start + length])
        start += length
    made = await api.call(method, **params | part.payload["params"])
    ids = made if isinstance(made, dict) else {}
    return str(ids.get("message_id") or ids.get("message_thread_id") or "")
