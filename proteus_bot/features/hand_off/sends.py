"""Turns what one side has written into sends for the other. No I/O.

All that staff get begins with a line of ours: the tag, the customer's id and their name. Anyone
else's words are in a block quote below it. Nothing is read as Markdown.
"""

from dataclasses import replace
from typing import Any

from proteus_bot.chat import Chat
from proteus_bot.features.hand_off.case import Case, ForStaff
from proteus_bot.messaging.channel import MethodCall, Part
from proteus_bot.telegram import calls, content, delivery, rich
from proteus_bot.telegram.rendering import Formatted, split, utf16_length
from proteus_bot.telegram.types import Message
from proteus_bot.visible import visible

Json = dict[str, Any]

_WITH_CAPTION = ("photo", "animation", "video", "voice", "audio", "document")
_WITHOUT_CAPTION = (
    *("sticker", "video_note", "venue", "location", "contact", "poll", "dice", "checklist"),
    *("story", "game", "paid_media", "invoice", "giveaway"),
)
_STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler", "code", "pre", "text_link"}
_NAME_CHARS = 60
_TOPIC_CHARS = 128


def kind_of(message: Json) -> str | None:
    """What it holds besides words, so that it must be copied."""
    blocks = rich.objects(message.get("rich_message"))
    if any(block.get("type") in _WITH_CAPTION for block in blocks):
        return "rich_message"
    return next((kind for kind in (*_WITH_CAPTION, *_WITHOUT_CAPTION) if kind in message), None)


def words_of(message: Json) -> Formatted:
    entities = message.get("entities") or message.get("caption_entities") or ()
    text = content.words(Message.model_validate(message))
    return Formatted(text, [entity for entity in entities if entity["type"] in _STYLES])


def described(message: Json) -> str:
    """For the model."""
    kind = kind_of(message)
    return " ".join(filter(None, [kind and f"({kind})", words_of(message).text]))


def _who(case: Case) -> str:
    """The id comes first, since the customer chooses the name."""
    name = " ".join(filter(None, [case.user.name, case.user.username and f"@{case.user.username}"]))
    return " · ".join(visible(one)[:_NAME_CHARS] for one in (str(case.user.id), name) if one)


def _head(case: Case, remark: str) -> str:
    return f"{case.tag} · {_who(case)}\n{remark}".strip()


def notice(case: Case, remark: str, quote: str = "") -> list[ForStaff]:
    messages = _quoted(_head(case, remark), Formatted(quote))
    return [ForStaff("notice", one.text, one.entities) for one in messages]


def words(case: Case, body: Formatted, remark: str = "") -> list[ForStaff]:
    return [ForStaff("words", one.text, one.entities) for one in _quoted(_head(case, remark), body)]


def from_customer(case: Case, message: Json) -> list[ForStaff]:
    kind, sends, source = kind_of(message), words(case, words_of(message)), message["message_id"]
    if kind is None:
        return sends
    if kind not in _WITH_CAPTION:
        return [*sends, ForStaff("words", copies=source, tag=case.tag)]
    if len(sends) == 1 and utf16_length(sends[0].text) <= delivery.MAX_CAPTION:
        return [replace(sends[0], copies=source)]
    return [ForStaff("words", _head(case, ""), copies=source), *sends]


def _quoted(head: str, body: Formatted) -> list[Formatted]:
    """As many messages as it takes, each with the head."""
    start, length = utf16_length(head) + 1, utf16_length(body.text)
    quote = {"type": "blockquote", "offset": 0, "length": length}
    entities = _within([quote, *body.entities], 0, length, start)
    messages = split(Formatted(f"{head}\n{body.text}", entities))
    if len(messages) == 1 or len(body.text) < 2:
        return messages
    half = len(body.text) // 2
    cut = body.text.find(" ", half, half + half // 2) + 1 or half
    middle = utf16_length(body.text[:cut])
    first = Formatted(body.text[:cut], _within(body.entities, 0, middle, 0))
    rest = Formatted(body.text[cut:], _within(body.entities, middle, length, -middle))
    return [*_quoted(head, first), *_quoted(head, rest)]


def _within(entities: list[Json], start: int, end: int, shift: int) -> list[Json]:
    spans = ((e, max(e["offset"], start), min(e["offset"] + e["length"], end)) for e in entities)
    return [{**e, "offset": a + shift, "length": b - a} for e, a, b in spans if a < b]


def new_topic(case: Case, group: Chat) -> Part:
    return _call(group, "createForumTopic", name=_who(case)[:_TOPIC_CHARS])


def to_staff(case: Case, place: Chat, send: ForStaff) -> Part:
    if send.kind in ("closeForumTopic", "reopenForumTopic"):
        return _call(place, send.kind, message_thread_id=place.topic)
    root = 0 if send.kind == "opening" or case.has_topic else case.root
    if not send.copies:
        reply = {"reply_to": (place.id, root)} if root else {}
        return Part(place, {"text": send.text, "entities": send.entities or None, **reply})
    return _call(
        place,
        "copyMessage",
        from_chat_id=case.chat.id,
        message_id=send.copies,
        caption=send.text or None,
        caption_entities=send.entities or None,
        reply_parameters={"message_id": root, "allow_sending_without_reply": True}
        if root
        else None,
    )


def to_customer(chat: Chat, message: Json, key: str, *, is_edit: bool) -> list[Part]:
    """With the same `key`, an edit takes the place of what was sent."""
    if kind_of(message) and not is_edit:
        source = {"from_chat_id": message["chat"]["id"], "message_id": message["message_id"]}
        return [replace(_call(chat, "copyMessage", **source), key=key)]
    caption = {"edits": (None, 0, False)} if kind_of(message) else {}  # the key names the message
    texts = ({"text": m.text, "entities": m.entities or None} for m in split(words_of(message)))
    return [
        Part(chat, text | caption, key=f"{key}/{n}" if n else key) for n, text in enumerate(texts)
    ]


def _call(chat: Chat, method: str, **params: Any) -> Part:
    return calls.part_for(chat, MethodCall(method, params), 0)
