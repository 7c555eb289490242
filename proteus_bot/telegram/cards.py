"""An approval card. What a model or a user wrote is fenced in, so it cannot pose as the card."""

import json
from typing import Any

from proteus_bot.agent import PendingCall
from proteus_bot.chat import Chat, rule_behind
from proteus_bot.languages import Languages
from proteus_bot.messaging.card_lines import label_of, labelled_lines, name_on_card
from proteus_bot.messaging.cards import Approval, Card, Verdict, Wish
from proteus_bot.messaging.channel import Part
from proteus_bot.telegram.buttons import Decision
from proteus_bot.telegram.rendering import utf16_length
from proteus_bot.texts import Texts
from proteus_bot.visible import visible

_LONGEST_ARGUMENTS = 2000  # UTF-16 units; leaves room for the summary and the outcome
_MOST_LINES = 48  # each has two entities, and Telegram drops those past 100
_LONGEST_REASON = 300
_LONGEST_OBJECTIVE = 200
_ARGUMENTS_FILE = "arguments-{}.json"

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""


def card_parts(chat: Chat, card: Card, languages: Languages) -> list[Part]:
    approval, call = card.approval, card.approval.call
    texts = languages.texts(language := approval.languages.get(chat.key))
    arguments = [_argument(label, value) for label, value in labelled_lines(call)]
    size = sum(utf16_length(text) for line in arguments for text, _ in line)
    is_attached = size > _LONGEST_ARGUMENTS or len(arguments) > _MOST_LINES
    filename = _ARGUMENTS_FILE.format(approval.id[:6] + f"-{approval.revision}".removesuffix("-0"))

    title = languages.pick(call.title, language)[:200] or call.tool
    lines = [[(texts.card_title.format(tool=title), "bold")]]
    if chat.is_group or chat.id != approval.asker.id:
        asker = approval.asker
        lines.append([(texts.card_asker.format(name=name_on_card(asker), id=asker.id), "")])
        if rule_behind(asker):
            lines += _quoted(asker.name, _LONGEST_OBJECTIVE)
    if summary := visible(" ".join(call.summary.split()))[:500]:
        lines.append([(summary, "blockquote")])
    if call.is_repeat:
        lines.append([(texts.card_repeat, "")])
    lines += [[(texts.card_attached.format(file=filename), "")]] if is_attached else arguments
    if call.editor:
        lines.append([(texts.card_edited.format(name=visible(call.editor[:64])), "")])

    attachment = [Part(chat, {"filename": filename}, _as_file(call))] if is_attached else []
    if card.verdict:
        outcome = getattr(texts, f"card_{card.verdict}")
        name = name_on_card(card.by) if card.by else ""
        lines.append([(outcome.replace("{name}", name), "")])
        lines += _quoted(card.reason, _LONGEST_REASON)
        closed = Part(chat, _joined(lines), key=approval.id)
        return [*attachment, closed] if card.verdict == "passed_on" else [closed]
    payload = _joined(lines) | {"reply_markup": {"inline_keyboard": _keyboard(approval, texts)}}
    return [*attachment, Part(chat, payload, key=approval.id)]


def _keyboard(approval: Approval, texts: Texts) -> list[list[dict[str, str]]]:
    """The first button approves, and the last denies."""

    def button(label: str, ruling: Verdict | Wish, argument: int = 0) -> dict[str, str]:
        decision = Decision(approval.id, ruling, approval.revision, argument)
        return {"text": label, "callback_data": decision.data}

    approve = button(texts.approve_button, "approved") | {"style": "success"}
    deny = button(texts.deny_button, "denied") | {"style": "danger"}
    if approval.call.approvers.asker_alone:
        return [[approve, deny]]
    edits = (
        [button(texts.edit_button.format(argument=label_of(argument)), "edit", number)]
        for number, argument in enumerate(approval.call.editable)
    )
    return [[approve], *edits, [button(texts.reason_button, "reason")], [deny]]


def _argument(label: str, value: str) -> Line:
    """As code, in which Telegram makes no link, mention or command of anything."""
    gap, style = ("\n", "pre") if "\n" in value else (" ", "code")
    return [(f"{label}:", "code" if label.startswith('"') else "bold"), (gap, ""), (value, style)]


def _as_file(call: PendingCall) -> bytes:
    lines = json.dumps(call.arguments, ensure_ascii=False, indent=2).split("\n")
    return "\n".join(map(visible, lines)).encode()


def _quoted(words: str, longest: int) -> list[Line]:
    words = visible(" ".join(words.split()))
    cut = "…" if len(words) > longest else ""
    return [[(words[:longest] + cut, "blockquote")]] if words else []


def _joined(lines: list[Line]) -> dict[str, Any]:
    pieces = [piece for line in lines for piece in [*line, ("\n", "")]][:-1]
    entities, offset = [], 0
    for text, style in pieces:
        length = utf16_length(text)
        if style:
            entities.append({"type": style, "offset": offset, "length": length})
        offset += length
    return {"text": "".join(text for text, _ in pieces), "entities": entities}
