"""Decides which stored reasoning may go back to a host, from the request alone.

Hosts bind reasoning to the instructions, the tools and all the messages before it, and refuse it
after any change. So each is stamped with a running hash of those, and only the newest unbroken run
whose stamps still match is sent. Reasoning that was made with none sent before it starts a run,
which is why whatever has been left out once stays out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from operator import attrgetter
from typing import Any

from proteus_bot.llm import Media, Message, Reasoning, Request
from proteus_bot.providers.beginnings import Beginnings, end_of_settled
from proteus_bot.providers.codec import dumps, storable

_STARTS_RUN = "^"


@dataclass(frozen=True, slots=True)
class _Hashed:
    seed: bytes
    running: blake2b
    fingerprints: list[str]


class Stamps:
    """Makes and checks the stamps of one model at one host."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._hashed: Beginnings[_Hashed] = Beginnings()

    def replayable(self, request: Request, tools_digest: bytes) -> set[int]:
        """The positions of the messages whose reasoning is still valid."""
        if not any(map(attrgetter("reasoning"), request.messages)):
            return set()
        stored = [(at, m.reasoning) for at, m in enumerate(request.messages) if m.reasoning]
        if stored[-1][1].origin != self._origin:
            return set()
        prints = self._fingerprints(request, request.messages, tools_digest)
        valid = set()
        for at, reasoning in reversed(stored):
            fingerprint = reasoning.fingerprint.lstrip(_STARTS_RUN)
            if reasoning.origin != self._origin or fingerprint != prints[at]:
                break
            valid.add(at)
            if reasoning.fingerprint.startswith(_STARTS_RUN):
                break
        return valid

    def only(
        self,
        valid: set[int],
        messages: Sequence[Message],
        start: int,
        unbound: Callable[[Any], Any],
    ) -> list[Message]:
        """Those from `start`, with their reasoning where it is valid, or its `unbound` part."""
        kept = []
        for at, message in enumerate(messages[start:], start):
            if (stored := message.reasoning) and at not in valid:
                data = unbound(stored.data) if stored.origin == self._origin else None
                message = replace(message, reasoning=replace(stored, data=data) if data else None)
            kept.append(message)
        return kept

    def stamped(
        self, answer: Message, data: Any, request: Request, tools_digest: bytes, *, first: bool
    ) -> Message:
        fingerprint = self._fingerprints(request, [*request.messages, answer], tools_digest)[-1]
        mark = _STARTS_RUN if first else ""
        return replace(
            answer, reasoning=Reasoning(self._origin, mark + fingerprint, storable(data))
        )

    def _fingerprints(
        self, request: Request, messages: Sequence[Message], tools: bytes
    ) -> list[str]:
        """One for each message, covering it and all that came before."""
        running = blake2b(tools + dumps([request.system, request.role]), digest_size=12)
        seed, prints = running.digest(), []
        if (found := self._hashed.find(messages)) and found[1].seed == seed:
            running, prints = found[1].running.copy(), list(found[1].fingerprints)
        settled = end_of_settled(messages, len(prints))
        for message in messages[len(prints) :]:
            calls = [(call.name, call.arguments) for call in message.tool_calls]
            results = [(result.text, result.is_error) for result in message.results]
            media = [_identify(media) for media in message.media]
            running.update(dumps([message.role, message.text.strip(), calls, results, media]))
            prints.append(running.hexdigest())
            if len(prints) == settled:
                self._hashed.keep(messages[:settled], _Hashed(seed, running.copy(), list(prints)))
        return prints


def _identify(media: Media) -> str | None:
    if media.data is None:
        return None  # the host is sent a note in its place
    return media.ref or blake2b(media.data).hexdigest()
