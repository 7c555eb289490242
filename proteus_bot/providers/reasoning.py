"""Decides which stored reasoning may go back to a host, with no state of its own.

Hosts bind reasoning to the instructions, the tools and all the messages before it, and refuse it
after any change. So each is stamped with a running hash of those, and only the newest unbroken run
whose stamps still match is sent. Reasoning that was made with none sent before it starts a run,
which is why whatever has been left out once stays out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from proteus_bot.llm import Media, Message, Reasoning, Request
from proteus_bot.providers.codec import dumps, storable

_STARTS_RUN = "^"


def replayable(request: Request, origin: str, tools_digest: bytes) -> set[int]:
    """The positions of the messages whose reasoning is still valid."""
    stored = [(at, m.reasoning) for at, m in enumerate(request.messages) if m.reasoning]
    if not stored or stored[-1][1].origin != origin:
        return set()
    prints = list(_fingerprints(request, request.messages, tools_digest))
    valid = set()
    for at, reasoning in reversed(stored):
        if (reasoning.origin, reasoning.fingerprint.lstrip(_STARTS_RUN)) != (origin, prints[at]):
            break
        valid.add(at)
        if reasoning.fingerprint.startswith(_STARTS_RUN):
            break
    return valid


def only(
    valid: set[int], messages: Sequence[Message], origin: str, unbound: Callable[[Any], Any]
) -> list[Message]:
    """The messages with their reasoning where it is valid, and elsewhere its `unbound` part."""
    kept = list(messages)
    for at, message in enumerate(messages):
        if (stored := message.reasoning) and at not in valid:
            data = unbound(stored.data) if stored.origin == origin else None
            kept[at] = replace(message, reasoning=replace(stored, data=data) if data else None)
    return kept


def stamped(
    answer: Message, data: Any, request: Request, origin: str, tools_digest: bytes, *, first: bool
) -> Message:
    *_, fingerprint = _fingerprints(request, [*request.messages, answer], tools_digest)
    mark = _STARTS_RUN if first else ""
    return replace(answer, reasoning=Reasoning(origin, mark + fingerprint, storable(data)))


def _fingerprints(request: Request, messages: Sequence[Message], tools: bytes) -> Iterator[str]:
    """One for each message, covering it and all that came before."""
    running = blake2b(tools + dumps([request.system, request.role]), digest_size=12)
    for message in messages:
        calls = [(call.name, call.arguments) for call in message.tool_calls]
        results = [(result.text, result.is_error) for result in message.results]
        media = [_identify(media) for media in message.media]
        running.update(dumps([message.role, message.text.strip(), calls, results, media]))
        yield running.hexdigest()


def _identify(media: Media) -> str | None:
    if media.data is None:
        return None  # the host is sent a note in its place
    return media.ref or blake2b(media.data).hexdigest()
