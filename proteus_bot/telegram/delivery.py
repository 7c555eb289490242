"""Sends one part, and translates Telegram's refusals into what the outbox should do next.

A part's payload holds the parameters of `sendMessage`, and some of our own: `reply_to`, as the
chat's id and the message's; `edits`, as those two and whether the message has a text; and for a
file its `filename`, with `is_photo`. Or else it is a call of another method (`calls.py`).
"""

from dataclasses import replace
from typing import Any

from proteus_bot.chat import Chat, File
from proteus_bot.messaging.channel import ChatGone, ChatMoved, Part, TryLater, Undeliverable
from proteus_bot.telegram import calls
from proteus_bot.telegram.api import BotApi, TelegramError

_NO_LINK_PREVIEW = {"is_disabled": True}  # Telegram would fetch any address that a model writes
_TOPIC_RETRIES = 2  # a new topic sometimes refuses its first writes
_MAX_TEXT = 4096
MAX_CAPTION = 1024
NO_BUTTONS: dict[str, Any] = {"reply_markup": {"inline_keyboard": []}}
"""The payload that only takes the buttons off the message at its key."""


async def deliver(api: BotApi, part: Part, replaces: str | None, failures: int) -> str:
    try:
        return await _send(api, part, replaces)
    except TelegramError as error:
        method = calls.method_of(part)
        # A revoked token can be replaced. For a call, a 404 means that there is no such method.
        if error.is_transient or error.code == 401 or (error.code == 404 and not method):
            raise TryLater(error.description, error.retry_after) from None
        # In a call to a private chat, the group that has moved is the call's second chat.
        if error.migrate_to_chat_id and (part.chat.is_group or not method):
            raise ChatMoved(Chat(error.migrate_to_chat_id, is_group=True)) from None
        # What a call is refused may be about another chat or user.
        if not method and (error.code == 403 or error.says("chat not found")):
            raise ChatGone(error.description) from None
        if part.payload in ({}, NO_BUTTONS) or error.says("message is not modified"):
            return (replaces or "") if part.payload else ""
        if error.says("thread not found", "topic_deleted", "topic_closed"):
            return await deliver(api, _outside_its_topic(part, error, failures), replaces, failures)
        if method:
            raise Undeliverable(f"{method}: {error.description}") from None
        is_gone = error.says("to edit not found", "can't be edited", "message_id_invalid")
        is_gone |= "edits" in part.payload and error.says("too long", "too_long")  # for a caption
        if not is_gone and (plainer := _plainer(part, error)):
            return await deliver(api, plainer, replaces, failures)
        if replaces or "edits" in part.payload:
            payload = {name: value for name, value in part.payload.items() if name != "edits"}
            return await deliver(api, replace(part, payload=payload), None, failures)
        raise Undeliverable(error.description) from None


def _outside_its_topic(part: Part, error: TelegramError, failures: int) -> Part:
    if failures < _TOPIC_RETRIES and not part.is_preview:
        raise TryLater(error.description)
    # In a group, what was said in a topic is not repeated in front of everyone else.
    if part.chat.is_group or part.chat.topic is None:
        raise Undeliverable(error.description)
    return replace(part, chat=replace(part.chat, topic=None))


def _plainer(part: Part, error: TelegramError) -> Part | None:
    """The same content, without one more thing that Telegram may object to."""
    payload = dict(part.payload)
    if error.says("to be replied not found") and (targets := _reply_targets(part)):
        payload.pop("reply_to", None)
        return replace(part, chat=replace(part.chat, thread=targets[1:]), payload=payload)
    if not error.says("entit") and payload.pop("is_photo", False):
        return replace(part, payload=payload)
    if entities := payload.pop("entities", None):
        with_links = "\n".join([payload["text"], *(e["url"] for e in entities if "url" in e)])
        if len(with_links) <= (MAX_CAPTION if part.file else _MAX_TEXT):
            payload["text"] = with_links
        spoilers = [entity for entity in entities if entity["type"] == "spoiler"]
        if 0 < len(spoilers) < len(entities):  # they are the last to go
            payload["entities"] = spoilers
        return replace(part, payload=payload)
    return None


def _reply_targets(part: Part) -> tuple[int, ...]:
    """The message to reply to, then those that keep the part in its thread if that is deleted."""
    chat_id, message_id = part.payload.get("reply_to", (None, None))
    # After a group's upgrade, the old ids mean other messages.
    question = [message_id] if chat_id == part.chat.id else []
    return tuple(dict.fromkeys([*question, *part.chat.thread]))


async def _send(api: BotApi, part: Part, replaces: str | None) -> str:
    if calls.method_of(part):
        return await calls.make(api, part)
    params: dict[str, Any] = {"chat_id": part.chat.id, **part.payload}
    if part.payload == NO_BUTTONS:
        if replaces:
            await api.call("editMessageReplyMarkup", message_id=int(replaces), **params)
        return replaces or ""
    params.pop("reply_to", None)
    edited_in, edited, has_text = params.pop("edits", (None, 0, True))
    if edited_in == part.chat.id:  # as in `_reply_targets`
        replaces = str(edited)
    if replaces and not part.payload:
        await api.call("deleteMessage", message_id=int(replaces), **params)
        return ""
    if part.file is None:
        method, params["link_preview_options"] = "sendMessage", _NO_LINK_PREVIEW
    else:
        kind = "photo" if params.pop("is_photo", False) else "document"
        method, params[kind] = f"send{kind.title()}", File(params.pop("filename"), part.file)
    if part.file is not None or (replaces and not has_text):
        params.pop("link_preview_options", None)
        params["caption"] = params.pop("text", None)
        params["caption_entities"] = params.pop("entities", None)
    if replaces:
        method = "editMessageText" if has_text else "editMessageCaption"
        await api.call(method, message_id=int(replaces), **params)
        return replaces
    if targets := _reply_targets(part):
        params["reply_parameters"] = {
            "message_id": targets[0],
            "allow_sending_without_reply": len(targets) == 1,
        }
    place = {"message_thread_id": part.chat.topic, "direct_messages_topic_id": part.chat.subscriber}
    sent = await api.call(method, **place, **params)
    return str(sent["message_id"])
