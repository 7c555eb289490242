"""Files that people send. History keeps their ids; the bytes are fetched for each request."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from cachetools import LRUCache

from proteus_bot.agent.pictures import picture_type
from proteus_bot.documents.allowance import Allowance
from proteus_bot.documents.reading import CannotRead, Document, Picture, Reader
from proteus_bot.llm import LLMError, Media, Transcriber
from proteus_bot.llm.errors import is_passing
from proteus_bot.logs import get_logger
from proteus_bot.messaging.channel import Channel, FileTooLarge, FileUnavailable
from proteus_bot.messaging.entries import SentFile
from proteus_bot.texts import Texts

log = get_logger(__name__)

PDF = "application/pdf"
USUAL_BYTES = 1 << 20
_BYTES_IN_USE = 32 << 20  # each takes up to five times its size while it is read or sent
_BYTES_FOR_SMALL = 8 << 20
_CACHE_BYTES = 32 << 20
_AUDIO_BYTES_A_SECOND = 16_000
_NOTICES: dict[str, Callable[[Texts], str]] = {
    "unknown": lambda texts: texts.file_unreadable,
    "broken": lambda texts: texts.file_broken,
    "locked": lambda texts: texts.file_locked,
    "empty": lambda texts: texts.file_empty,
    "too_large": lambda texts: texts.file_too_long,
    "too_slow": lambda texts: texts.file_too_slow,
    "passing": lambda texts: texts.file_not_now,
}

AudioMeter = Callable[[int, Callable[[], Awaitable[str]]], Awaitable[str]]
"""Makes a transcript of that many seconds, and charges for it."""


class Unreadable(Exception):
    """A file cannot be read. Its message is for the model, and `notice` for the sender."""

    def __init__(self, text: Callable[[Texts], str], **values: object) -> None:
        self._text, self._values = text, values
        super().__init__(self.notice(Texts()))

    def notice(self, texts: Texts) -> str:
        return self._text(texts).format(**self._values)


class Files:
    """Fetches the files that people send, and reads them for a model. It caches the latest.

    A `Media`'s ref is `CHANNEL:ID`. For a picture that is made from that file, `#SIZE#PAGE`
    follows: the file's size, and the page or else 0.
    """

    def __init__(
        self,
        channels: Mapping[str, Channel],
        reader: Reader,
        transcriber: Transcriber | None,
    ) -> None:
        self._channels, self._reader, self._transcriber = channels, reader, transcriber
        self._cache: LRUCache[str, bytes] = LRUCache(_CACHE_BYTES, getsizeof=len)
        # Apart, as a request that holds its share may have to make a picture again.
        self.sending = Allowance(_BYTES_IN_USE, _BYTES_FOR_SMALL)
        self._reading = Allowance(_BYTES_IN_USE, _BYTES_FOR_SMALL)

    async def transcribe(self, channel: str, file: SentFile, meter: AudioMeter) -> str:
        """Raises `Unreadable`, or an `LLMError` that will pass."""
        if (transcriber := self._transcriber) is None:
            raise Unreadable(lambda texts: texts.no_transcription)
        try:
            with _explained(file.name):
                async with self.sending.holding(file.size or USUAL_BYTES):
                    data = await self._channels[channel].fetch(file.ref, file.size)
                    seconds = file.seconds or len(data) // _AUDIO_BYTES_A_SECOND + 1
                    if words := await meter(
                        seconds, lambda: transcriber.transcribe(data, file.name)
                    ):
                        return words
        except LLMError as error:
            if is_passing(error):
                raise
            log.warning("A transcription failed: %s", error)
        raise Unreadable(lambda texts: texts.transcription_failed, name=file.name)

    async def original(self, channel: str, file: SentFile) -> bytes:
        """Raises `Unreadable`."""
        async with self._reading.holding(file.size or USUAL_BYTES):
            with _explained(file.name):
                ref = f"{channel}:{file.ref}"
                return self._cache.get(ref) or await self._fetch(ref, file.size)

    async def photo(self, file: Media) -> Media:
        """For one that its channel has already made fit. Raises `Unreadable`."""
        async with self._reading.holding(file.size or USUAL_BYTES):
            return await self._typed(file)

    @asynccontextmanager
    async def open(self, file: Media) -> AsyncIterator[tuple[Media, Document | None]]:
        """What it really is, and its text unless it is a picture. Raises `Unreadable`."""
        async with self._reading.holding(file.size or USUAL_BYTES):
            with _explained(file.name):
                found = await self._read(file)
            yield found

    async def _read(self, file: Media) -> tuple[Media, Document | None]:
        ref = file.ref or ""
        data = self._cache.get(ref) or await self._fetch(ref, file.size)
        file = replace(file, size=len(data))
        content = await self._reader.read(data, file.name or "")
        if isinstance(content, Picture):
            ref = _made_from(file, 0) if content.is_converted else ref
            self._keep(ref, content.data)
            return Media(content.mime_type, ref=ref, name=file.name, size=len(content.data)), None
        if not content.is_pdf:
            return replace(file, mime_type="text/plain"), content
        self._keep(ref, data)
        return replace(file, mime_type=PDF, pages=len(content.pages)), content

    async def page(self, pdf: Media, number: int) -> Media:
        """As a picture. Raises `Unreadable`."""
        page = Media("", ref=_made_from(pdf, number), name=f"{pdf.name}, page {number}")
        return await self._typed(page)

    async def _typed(self, picture: Media) -> Media:
        with _explained(picture.name):
            data = (await self.load(picture)).data or b""
        return replace(picture, mime_type=picture_type(data) or picture.mime_type, size=len(data))

    async def load(self, media: Media) -> Media:
        """With its bytes. Raises `FileUnavailable`."""
        if media.ref is None:
            return media
        if (data := self._cache.get(media.ref)) is None:
            data = await self._make(media.ref, media.size)
        self._keep(media.ref, data)
        return replace(media, data=data)

    async def _make(self, ref: str, size: int) -> bytes:
        source, *made = ref.split("#")
        if not made:
            return await self._fetch(ref, size)
        size, page = map(int, made)
        async with self._reading.holding(size):
            data = (await self.load(Media("", ref=source, size=size))).data or b""
            try:
                picture = await (
                    self._reader.render(data, page) if page else self._reader.read(data)
                )
            except CannotRead as error:
                raise FileUnavailable(str(error)) from None
        assert isinstance(picture, Picture)
        return picture.data

    async def _fetch(self, ref: str, size: int) -> bytes:
        channel, _, file_id = ref.partition(":")
        return await self._channels[channel].fetch(file_id, size)

    def _keep(self, ref: str, data: bytes) -> None:
        if len(data) <= _CACHE_BYTES:
            self._cache[ref] = data


@contextmanager
def _explained(name: str | None) -> Iterator[None]:
    try:
        yield
    except FileTooLarge as error:
        megabytes = error.limit >> 20
        raise Unreadable(lambda t: t.file_too_large, name=name, megabytes=megabytes) from None
    except FileUnavailable as error:
        log.warning("A download failed: %s", error)
        raise Unreadable(lambda texts: texts.file_unavailable, name=name) from None
    except CannotRead as error:
        log.info("A file cannot be read: %s", error)
        raise Unreadable(_NOTICES[error.cause], name=name) from None


def _made_from(source: Media, page: int) -> str:
    return f"{source.ref}#{source.size}#{page}"
