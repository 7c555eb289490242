"""Fills in the bytes of the files that a request refers to, or puts something in their place."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from operator import attrgetter

from proteus_bot.documents.files import USUAL_BYTES, Files
from proteus_bot.llm import Media, Message, Provider, Request, Response, StreamEvent
from proteus_bot.llm.messages import text_tokens
from proteus_bot.messaging.channel import FileUnavailable

REQUEST_BYTES = 20 << 20  # in base64 that is 28 MB, and hosts refuse a request over 32


@dataclass(frozen=True, slots=True)
class Shown:
    """What is added to a message. `text` stays, and `bulk` leaves after a pause."""

    text: str = ""
    media: Sequence[Media] = ()
    bulk: str = ""
    title: str = ""
    """Of the file, if `bulk` is all of it."""
    is_stub: bool = False

    @property
    def tokens(self) -> int:
        return text_tokens(self.text + self.bulk) + sum(media.tokens for media in self.media)

    def added_to(self, message: Message) -> Message:
        text = "\n".join(filter(None, [message.text, self.text, self.bulk]))
        span = [(self.title, len(text) - len(self.bulk), len(text))] if self.bulk else []
        return replace(
            message,
            text=text,
            media=(*message.media, *self.media),
            bulk=(*message.bulk, *span),
            has_stubs=message.has_stubs or self.is_stub,
        )


StandIns = Mapping[str, Shown]
"""By ref, what the model gets in place of a file."""

LEFT_OUT = Shown("[An attached file could not be read]")


def substituted(message: Message, stand_ins: StandIns) -> Message:
    while found := [stand_ins[m.ref] for m in message.media if m.ref and m.ref in stand_ins]:
        kept = tuple(media for media in message.media if media.ref not in stand_ins)
        message = replace(message, media=kept)
        for shown in found:
            message = shown.added_to(message)
    return message


def bytes_in(files: Sequence[Media]) -> int:
    return sum(media.size or USUAL_BYTES for media in files if media.ref or media.size)


@dataclass(frozen=True, slots=True)
class WithFiles:
    """A provider that does so for each request."""

    provider: Provider
    files: Files
    stand_ins: StandIns

    async def complete(self, request: Request) -> Response:
        async with self._loaded(request) as loaded:
            return await self.provider.complete(loaded)

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        has_media = any(map(attrgetter("media"), request.messages))
        return self._stream(request) if has_media else self.provider.stream(request)

    async def _stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        async with (
            self._loaded(request) as loaded,
            aclosing(self.provider.stream(loaded)) as events,
        ):
            async for event in events:
                yield event

    @asynccontextmanager
    async def _loaded(self, request: Request) -> AsyncIterator[Request]:
        messages = _newest_files([substituted(m, self.stand_ins) for m in request.messages])
        async with self.files.sending.holding(sum(bytes_in(m.media) for m in messages)):
            yield replace(
                request, messages=[await self._load(m) if m.media else m for m in messages]
            )

    async def _load(self, message: Message) -> Message:
        try:
            return replace(message, media=tuple([await self.files.load(m) for m in message.media]))
        except FileUnavailable:
            return _without_files(message)


def _without_files(message: Message) -> Message:
    return substituted(message, {media.ref: LEFT_OUT for media in message.media if media.ref})


def _newest_files(messages: Sequence[Message]) -> list[Message]:
    """Without the older files that one request has no room for."""
    kept, total = [], 0
    for message in reversed(messages):
        total += sum(media.size for media in message.media)
        kept.append(_without_files(message) if total > REQUEST_BYTES else message)
    return kept[::-1]
