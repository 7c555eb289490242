"""Reads a response body cheaply, and notices when it stalls.

A model sends a word every few milliseconds, and waking the event loop for each one costs more than
all the parsing. So while text trickles in, the socket is left unread for a moment between reads,
and the kernel gathers the words. In a crowd the moment grows, so the wake-ups in all stay bounded.
If the text is shown less often still, several reads are parsed and passed on as one.
"""

import asyncio
from contextlib import suppress
from typing import Self

import aiohttp

from proteus_bot.providers.endpoint import NETWORK_ERRORS

MAX_BYTES = 2**27
_GATHERED_BYTES = 2**14  # much more could fill the socket's buffer, and so hold up the host
_DRAIN_SECONDS = 0.5
_WAKE_UPS_PER_SECOND = 1000
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.5


class Body:
    def __init__(
        self, response: aiohttp.ClientResponse, timeout: float, coalesce: float, crowd: "set[Body]"
    ) -> None:
        """`crowd` holds all the bodies that are being read from the same host."""
        self._crowd = crowd
        self._response = response
        self._content = response.content
        self._timeout = timeout
        self._coalesce = coalesce
        self._loop = asyncio.get_running_loop()
        self._waiting_since: float | None = None
        self._text_since: float | None = None
        self._last_size = 0

    def __enter__(self) -> Self:
        self._watchdog = self._loop.call_later(self._timeout, self._check_for_stall)
        self._crowd.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._crowd.remove(self)
        self._watchdog.cancel()
        self._response.release()  # pools the connection only if the body was read to its end

    async def read(self, patience: float = 0) -> bytes:
        """What has arrived, or nothing at the end. Within `patience`, it gathers what follows."""
        chunks = [await self._read_once()]
        if patience and self._text_since is not None:
            now = self._loop.time()
            await self._gather(chunks, now + min(patience, 3 * (now - self._text_since)))
        return b"".join(chunks)

    async def _gather(self, chunks: list[bytes], until: float) -> None:
        """A failure ends it, and the next read meets that again."""
        try:
            async with asyncio.timeout_at(until + self._coalesce):  # for a host that falls silent
                while self._loop.time() < until and not self._has_ended(chunks[-1]):
                    chunks.append(await self._read_once())
        except NETWORK_ERRORS:
            if (connection := self._response.connection) and connection.transport:
                _resume(connection.transport)

    def _has_ended(self, chunk: bytes) -> bool:
        return self._content.is_eof() or b"[DONE]" in chunk[-16:]

    async def _read_once(self) -> bytes:
        content = self._content
        chunk = content.read_nowait()
        if not chunk and not content.is_eof():
            self._waiting_since = now = self._loop.time()
            wake = self._pause(self._pause_seconds(now))
            try:
                chunk = await content.readany()
            except RuntimeError as error:  # how aiohttp says that the session was closed
                raise ConnectionError(str(error)) from None
            finally:
                # Woken early, there is nothing to resume: aiohttp does so at the body's end, and
                # a failed or cancelled read closes the connection.
                if wake:
                    wake.cancel()
                self._waiting_since = None
        if content.total_bytes > MAX_BYTES:
            raise ValueError(f"the answer is over {MAX_BYTES >> 20} MB")
        self._last_size = len(chunk)
        return chunk

    def text_has_begun(self) -> None:
        if self._text_since is None:
            self._text_since = self._loop.time()

    async def drain(self) -> None:
        """Waits a moment for the end of the body, so that the connection can be used again."""
        if not self._content.is_eof():
            with suppress(RuntimeError, *NETWORK_ERRORS):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._content.wait_eof()

    def _pause_seconds(self, now: float) -> float:
        if not self._coalesce or self._text_since is None or self._last_size > 2 * _GATHERED_BYTES:
            return 0
        in_crowd = min(len(self._crowd) / _WAKE_UPS_PER_SECOND, _LONGEST_PAUSE)
        # All streams resume on the same beat, so one wake-up with warm caches serves them all.
        beat = max(self._coalesce, in_crowd)
        until_beat = beat - (now + _SHORTEST_PAUSE) % beat + _SHORTEST_PAUSE
        elapsed = max(now - self._text_since, 2 * in_crowd)  # in a crowd, pause from the start
        until_gathered = elapsed * _GATHERED_BYTES / max(self._content.total_bytes, 1)
        return min(until_beat, until_gathered, elapsed)  # a short answer is held up only briefly

    def _pause(self, seconds: float) -> asyncio.TimerHandle | None:
        connection = self._response.connection
        transport = connection.transport if connection else None
        if seconds < _SHORTEST_PAUSE or transport is None or transport.is_closing():
            return None
        transport.pause_reading()
        return self._loop.call_later(seconds, _resume, transport)

    def _check_for_stall(self) -> None:
        silence = self._loop.time() - self._waiting_since if self._waiting_since else 0
        if silence < self._timeout:
            self._watchdog = self._loop.call_later(self._timeout - silence, self._check_for_stall)
        else:
            self._content.set_exception(TimeoutError(f"nothing came for {self._timeout:g} s"))


def _resume(transport: asyncio.Transport) -> None:
    if not transport.is_closing():
        transport.resume_reading()
