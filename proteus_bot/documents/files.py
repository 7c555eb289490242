"""Files that people send. History keeps their ids; the bytes are fetched for each request."""

import json
from collections import OrderedDict
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Mapping,
    Sequence,
)
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace

from proteus_bot.decoding import decode_text
from proteus_bot.documents.allowance import Allowance
from proteus_bot.documents.pdf import count_pages
from proteus_bot.llm import (
    LLMError,
    Media,
    Message,
    Provider,
    Request,
    Response,
    StreamEvent,
    Transcriber,
)
from proteus_bot.llm.errors import is_passing
from proteus_bot.llm.messages import CHARS_A_TOKEN
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Channel, FileTooLarge, FileUnavailable
from proteus_bot.messaging.entries import Attachment
from proteus_bot.messaging.headers import escape_headers
from proteus_bot.texts import Texts

log = get_logger(__name__)

_PDF = "application/pdf"
_MEDIA_TYPES = {"image/jpeg", "image/png", "image/gif", "image/webp", _PDF}
_REQUEST_BYTES = 20 << 20  # in base64 that is 28 MB, and hosts refuse a request over 32
_BYTES_IN_USE = 48 << 20  # each takes about five times its size while it is sent
_BYTES_FOR_SMALL = 8 << 20
_CACHE_BYTES = 32 << 20
_USUAL_BYTES = 1 << 20
_AUDIO_BYTES_A_SECOND = 16_000

AudioMeter = Callable[[int, Callable[[], Awaitable[str]]], Awaitable[str]]
"""Makes a transcript of that many seconds, and charges for it."""


class Unreadable(Exception):
    """Its message is for the person who sent the file."""


class Files:
    """Fetches the files that people send, and reads them for a model. It caches the latest."""

    def __init__(
        self, channels: Mapping[str, Channel], transcriber: Transcriber | None, texts: Texts
    ) -> None:
        self._channels, self._transcriber, self._texts = channels, transcriber, texts
        self._cache: OrderedDict[str, bytes] = OrderedDict()
        self._cached_bytes = 0
        self.allowance = Allowance(_BYTES_IN_USE, _BYTES_FOR_SMALL)

    async def read(
        self,
        channel: str,
        file: Attachment,
        beside: Sequence[Media],
        meter: AudioMeter,
        room: float,
    ) -> Media | str:
        """The file as a model can take it in one message with `beside`. Raises `Unreadable`.

        Of a text that cannot fit in `room` tokens, it gives only enough to show that.
        """
        texts = self._texts
        if file.is_speech and self._transcriber is None:
            raise Unreadable(texts.no_transcription)
        size = file.size or _USUAL_BYTES
        if beside and file.mime_type in _MEDIA_TYPES and _bytes_in(beside) + size > _REQUEST_BYTES:
            raise Unreadable(texts.files_too_large.format(megabytes=_REQUEST_BYTES >> 20))
        try:
            async with self.allowance.holding(size):
                if file.mime_type in _MEDIA_TYPES:
                    return await self._as_media(channel, file)
                return await self._as_text(channel, file, meter, room)
        except FileTooLarge as error:
            megabytes = error.limit >> 20
            raise Unreadable(
                texts.file_too_large.format(name=file.name, megabytes=megabytes)
            ) from None
        except FileUnavailable as error:
            log.warning("A download failed: %s", error)
            raise Unreadable(texts.file_unavailable.format(name=file.name)) from None
        except LLMError as error:
            if is_passing(error):
                raise
            log.warning("A transcription failed: %s", error)
            raise Unreadable(texts.transcription_failed.format(name=file.name)) from None
        except UnicodeError:
            raise Unreadable(texts.file_unreadable.format(name=file.name)) from None

    async def _as_media(self, channel: str, file: Attachment) -> Media:
        media = Media(file.mime_type, ref=f"{channel}:{file.ref}", name=file.name, size=file.size)
        data = (await self.load(media)).data or b""
        pages = await count_pages(data) if file.mime_type == _PDF else 0
        return replace(media, size=len(data), pages=pages)

    async def _as_text(self, channel: str, file: Attachment, meter: AudioMeter, room: float) -> str:
        data = await self._channels[channel].fetch(file.ref, file.size)
        if file.is_speech and (transcriber := self._transcriber):
            seconds = file.seconds or len(data) // _AUDIO_BYTES_A_SECOND + 1
            if transcript := await meter(seconds, lambda: transcriber.transcribe(data, file.name)):
                return transcript
            raise Unreadable(self._texts.transcription_failed.format(name=file.name))
        name = json.dumps(file.name, ensure_ascii=False)
        text = _text_of(data)[: CHARS_A_TOKEN * (int(room) + 1)]
        return f"[File {name}]\n{escape_headers(text)}\n[End of file]"

    async def load(self, media: Media) -> Media:
        if media.ref is None:
            return media
        if (data := self._cache.get(media.ref)) is None:
            channel, _, ref = media.ref.partition(":")
            data = await self._channels[channel].fetch(ref, media.size)
            self._cached_bytes += len(data) - len(self._cache.get(media.ref, b""))
            self._cache[media.ref] = data
        self._cache.move_to_end(media.ref)
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1])
        return replace(media, data=data)


def _text_of(data: bytes) -> str:
    text = decode_text(data)
    if "\0" in text:
        raise UnicodeError("not text")
    return text


def without(message: Message, refs: Collection[str | None]) -> Message:
    """The message with a note in place of those of its files."""
    kept = tuple(media for media in message.media if media.ref not in refs)
    if len(kept) == len(message.media):
        return message
    return replace(
        message, text=f"{message.text}\n[An attached file could not be read]", media=kept
    )


@dataclass(frozen=True, slots=True)
class WithFiles:
    """A provider that fills in the bytes of the files that a request refers to."""

    provider: Provider
    files: Files
    withheld: Collection[str | None]

    async def complete(self, request: Request) -> Response:
        async with self._loaded(request) as loaded:
            return await self.provider.complete(loaded)

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        return (
            self._stream(request) if _has_media(request.messages) else self.provider.stream(request)
        )

    async def _stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        async with (
            self._loaded(request) as loaded,
            aclosing(self.provider.stream(loaded)) as events,
        ):
            async for event in events:
                yield event

    @asynccontextmanager
    async def _loaded(self, request: Request) -> AsyncIterator[Request]:
        messages = _newest_files([without(message, self.withheld) for message in request.messages])
        async with self.files.allowance.holding(sum(_bytes_in(m.media) for m in messages)):
            yield replace(
                request, messages=[await self._load(m) if m.media else m for m in messages]
            )

    async def _load(self, message: Message) -> Message:
        try:
            return replace(message, media=tuple([await self.files.load(m) for m in message.media]))
        except FileUnavailable:
            return without(message, [media.ref for media in message.media])


def _has_media(messages: Sequence[Message]) -> bool:
    return any(message.media for message in messages)


def _bytes_in(files: Sequence[Media]) -> int:
    return sum(media.size or _USUAL_BYTES for media in files if media.ref or media.size)


def _newest_files(messages: Sequence[Message]) -> list[Message]:
    """Without the older files that one request has no room for."""
    kept, total = [], 0
    for message in reversed(messages):
        total += sum(media.size for media in message.media)
        refs = [media.ref for media in message.media if media.ref and total > _REQUEST_BYTES]
        kept.append(without(message, refs))
    return kept[::-1]
