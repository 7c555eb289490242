"""Finds, in a prompt, what a person typed and what the bot added to it."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from proteus_bot.agent.arguments import Arguments
from proteus_bot.llm import Message
from proteus_bot.messaging.headers import unescape_headers
from proteus_bot.providers.codec import storable
from proteus_bot.sent import FILE_NAME
from proteus_bot.testing.playground.people import BOT_USERNAME

# Nobody can type these: the bot escapes any line of theirs that opens like one of its own.
_BRIEF = re.compile(r"^\[(?:Your part: |Merge these |Rewrite the answer|Result of |Answer:)", re.M)
_QUOTED = re.compile(
    r'^\[(?:File "(?:[^"\\\n]|\\.)*"|Excerpts [^\n]*)\]\n.*?^\[End of (?:file|excerpts)\]$',
    re.M | re.S,
)
_ADDED = re.compile(rf"^\[[A-Z][a-z]+[ :,].*\]$|@{BOT_USERNAME}\b", re.M)
_PASSAGE = re.compile(
    r"^(\[src:\d+\]) (?:As above\.|From [^\n]*:\n(.*?))(?=\n\n\[src:|\n\[End of excerpts|\Z)",
    re.M | re.S,
)
_CALL = re.compile(r"^[ \t]*(then +)?([\w-]+)[ \t]*(?=\{|$)", re.M)
_WAITING = re.compile(r"^\[An earlier call .* Do not make it again: ([\w-]+) ", re.M)
_FILE = re.compile(rf"^\[File .* has the id ({FILE_NAME.pattern})\]$", re.M)
_OUTPUT = re.compile(r"\n\n\[From (.*):\]\n")


@dataclass(frozen=True)
class TypedCall:
    """A line such as `refund {"order_id": 1}`."""

    name: str
    arguments: Arguments | None
    """None if they are no JSON."""
    is_later: bool = False
    """It begins with `then`, so it waits for the calls above it."""


def typed_in(text: str) -> str:
    return unescape_headers(_ADDED.sub("", _BRIEF.split(_QUOTED.sub("", text))[0])).strip()


def calls_in(typed: str, names: Collection[str]) -> Iterator[TypedCall]:
    for line in _CALL.finditer(typed):
        if line[2] in names:
            rest, arguments = typed[line.end() :], Arguments()
            try:
                if rest.startswith("{"):
                    arguments = storable(json.JSONDecoder().raw_decode(rest)[0])
            except (ValueError, RecursionError):
                yield TypedCall(line[2], None)
            else:
                yield TypedCall(line[2], arguments, bool(line[1]))


def latest_message(transcript: str) -> str:
    """Of what a router or an evaluator is shown."""
    return transcript.rpartition("Latest message:\n")[2]


def outputs_in(text: str) -> list[tuple[str, str]]:
    """Those of the specialists before this step, with their names."""
    _, *parts = _OUTPUT.split(text)
    return [*zip(parts[::2], parts[1::2], strict=True)]


def best_passage(text: str, history: Sequence[Message]) -> tuple[str, str] | None:
    """The label and the words of the first that the knowledge gave."""
    if not (first := _PASSAGE.search(text)):
        return None
    above = (found for message in history for found in _PASSAGE.finditer(message.text))
    words = first[2] or next((one[2] for one in above if one[1] == first[1] and one[2]), "")
    return first[1], unescape_headers(words)


def waiting_tools(text: str) -> list[str]:
    return _WAITING.findall(text)


def latest_file(messages: Sequence[Message]) -> str | None:
    """Its id. Files have one only if a tool takes files."""
    return [None, *(name for message in messages for name in _FILE.findall(message.text))][-1]
