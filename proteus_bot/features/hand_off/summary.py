"""What staff are told when a hand-off begins. It needs no model, and does no I/O."""

import json
from collections.abc import Iterator

from proteus_bot.conversation.citations import with_numbers
from proteus_bot.conversation.transcripts import SeenTurn
from proteus_bot.features.hand_off.briefings import SUMMARY_CHARS, clipped
from proteus_bot.languages import Languages
from proteus_bot.llm import Message
from proteus_bot.messaging.flows import Outline
from proteus_bot.messaging.headers import unescape_headers, without_headers
from proteus_bot.texts import Texts

_MESSAGES, _LINE_CHARS, _QUESTION_CHARS = 6, 220, 80

_Line = tuple[str, bool]
"""With whether it is a message, and not an answer to a flow."""


def summary_for(
    given: str, request: str, turns: list[SeenTurn], flows: list[Outline], languages: Languages
) -> str:
    """Each message is one line, so that none can pass for another's."""
    texts = languages.texts(None)
    said = [*_exchanged(turns, texts)]
    said += [_answer(*answer, texts) for flow in flows for answer in flow.answers]
    said += [(texts.desk_customer.format(text=_short(request)), True)] if request else []
    lines = [clipped(given.strip(), SUMMARY_CHARS) or _latest(said)]
    if titles := ", ".join(languages.pick(flow.title, None) for flow in flows):
        lines.append(texts.desk_flows.format(titles=_short(titles)))
    gated = [name for turn in turns if turn.status == "awaits_approval" for name in _open(turn)]
    if tools := ", ".join(dict.fromkeys(gated + [name for flow in flows for name in flow.gated])):
        lines.append(texts.desk_pending.format(tools=_short(tools)))
    return "\n".join(lines).strip()


def _latest(said: list[_Line]) -> str:
    """A form's answers do not count as messages, or they would leave room for nothing else."""
    lines: list[str] = []
    messages = size = 0
    for line, is_message in reversed(said):
        messages, size = messages + is_message, size + len(line) + 1
        if messages > _MESSAGES or size > SUMMARY_CHARS:
            break
        lines.append(line)
    return "\n".join(reversed(lines))


def _exchanged(turns: list[SeenTurn], texts: Texts) -> Iterator[_Line]:
    """Without what has no answer yet, which staff get whole."""
    shown = (turn for turn in turns if turn.status in ("done", "awaits_approval", "awaits_flow"))
    for message in (message for turn in shown for message in turn.messages):
        if message.tag:
            for question, start, end in message.sources:
                yield _answer(question, json.loads(message.text[start:end]), texts)
        elif words := _short(_as_it_was_seen(message)):
            who = texts.desk_customer if message.role == "user" else texts.desk_bot
            yield who.format(text=words), True


def _as_it_was_seen(message: Message) -> str:
    """Without what only the model reads: files' text, excerpts, their labels and our lines."""
    text = message.text
    for _, start, end in reversed(message.bulk):
        text = text[:start] + text[end:]
    text = without_headers(text)
    return unescape_headers(text) if message.role == "user" else with_numbers(text, {})[0]


def _answer(question: str, answer: str, texts: Texts) -> _Line:
    asked = _short(question, _QUESTION_CHARS)
    return texts.desk_answer.format(question=asked, text=_short(answer)), False


def _short(text: str, most: int = _LINE_CHARS) -> str:
    return clipped(" ".join(text.split()), most)


def _open(turn: SeenTurn) -> list[str]:
    """The tools of its last calls, less those with a result."""
    calls = next((m.tool_calls for m in reversed(turn.messages) if m.tool_calls), ())
    done = {result.name for result in turn.messages[-1].results}
    return [call.name for call in calls if call.name not in done]
