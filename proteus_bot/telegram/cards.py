"""An approval card. What a model or a user wrote is fenced in, so it cannot pose as the card."""

import json
from typing import Any

from proteus_bot.chat import Chat, User
from proteus_bot.messaging.cards import Card
from proteus_bot.messaging.channel import Part
from proteus_bot.telegram.buttons import decision_data
from proteus_bot.telegram.rendering import utf16_length
from proteus_bot.texts import Texts
from proteus_bot.visible import visible

_LONGEST_ARGUMENTS = 2000  # UTF-16 units; leaves room for the summary and the outcome
_ARGUMENTS_FILE = "arguments-{}.json"


def card_parts(chat: Chat, card: Card, texts: Texts) -> list[Part]:
    approval, call = card.approval, card.approval.call
    lines = json.dumps(call.arguments, ensure_ascii=False, indent=2).split("\n")
    arguments = "\n".join(map(visible, lines))
    is_attached = utf16_length(arguments) > _LONGEST_ARGUMENTS
    filename = _ARGUMENTS_FILE.format(approval.id[:6])
    blocks = [(texts.card_title.format(tool=call.tool), "bold")]
    if chat.is_group or chat.id != approval.asker.id:
        asker = approval.asker
        blocks.append((texts.card_asker.format(name=_name(asker), id=asker.id), ""))
    if summary := visible(" ".join(call.summary.split()))[:500]:
        blocks.append((summary, "blockquote"))
    if call.is_repeat:
        blocks.append((texts.card_repeat, ""))
    blocks.append(
        (texts.card_attached.format(file=filename), "") if is_attached else (arguments, "pre")
    )
    if card.verdict:
        outcome = getattr(texts, f"card_{card.verdict}")
        name = _name(card.by) if card.by else ""
        closed = _joined([*blocks, (outcome.replace("{name}", name), "")])
        return [Part(chat, closed, key=approval.id)]
    keyboard = [
        {"text": label, "callback_data": decision_data(approval.id, approve), "style": style}
        for label, approve, style in [
            (texts.approve_button, True, "success"),
            (texts.deny_button, False, "danger"),
        ]
    ]
    payload = _joined(blocks) | {"reply_markup": {"inline_keyboard": [keyboard]}}
    attachment = [Part(chat, {"filename": filename}, arguments.encode())] if is_attached else []
    return [*attachment, Part(chat, payload, key=approval.id)]


def _name(user: User) -> str:
    return visible(user.name[:64]) or str(user.id)


def _joined(blocks: list[tuple[str, str]]) -> dict[str, Any]:
    entities, offset = [], 0
    for text, style in blocks:
        length = utf16_length(text)
        if style:
            entities.append({"type": style, "offset": offset, "length": length})
        offset += length + 1
    return {"text": "\n".join(text for text, _ in blocks), "entities": entities}
