"""One process's line to Redis: a pipelined connection for commands, and one for messages.

Commands issued together leave in one packet and their replies come back in order, so any number of
callers share a connection with no pool. When anything breaks, every caller who is waiting gets
`StoreUnavailable` and both connections are made anew. A command that may have run is never sent
again.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from secrets import token_hex
from typing import Any, cast
from urllib.parse import quote

import hiredis
from redis import exceptions
from redis.asyncio import Connection

from proteus_bot.logs import get_logger
from proteus_bot.store.base import FORMAT_VERSION, Clock, StoreError, StoreUnavailable
from proteus_bot.store.common import wrong_format
from proteus_bot.store.redis import requirements, scripts
from proteus_bot.store.redis.address import Address
from proteus_bot.store.redis.arguments import Argument
from proteus_bot.store.redis.scripts import Script

log = get_logger(__name__)

RECONNECT_SECONDS = 0.25
TICKS = 5
"""The watchdog looks this many times within the address's patience."""
SLOWEST_BYTES_PER_TICK = 2_000_000

# The packer that redis-py uses. Its stub takes one-element tuples only.
pack_command = cast("Callable[[tuple[Argument, ...]], bytes]", hiredis.pack_command)

_WRONG_NODE = (exceptions.ReadOnlyError, exceptions.AskError, exceptions.ClusterDownError)
_REFUSED = (exceptions.AuthenticationError, exceptions.AuthenticationWrongNumberOfArgsError)


@dataclass(slots=True)
class _Request:
    """A command that awaits its reply. The link's own have no future."""

    packed: bytes
    future: asyncio.Future[Any] | None = None
    script: Script | None = None
    then: Callable[[Any], None] | None = None


class Link:
    """A store's client for Redis: it runs scripts and commands, and hears other processes' news.

    It reconnects by itself, and calls `on_missed_news` when work may have come due unannounced.
    """

    def __init__(
        self,
        address: Address,
        namespace: str,
        clock: Clock,
        on_message: Callable[[bytes], None],
        on_missed_news: Callable[[], None],
    ) -> None:
        self.prefix = f"{{proteus:{quote(namespace, safe='')}}}:"
        self.channel = f"{self.prefix}v{FORMAT_VERSION}:{token_hex(8)}"  # format.lua reads it
        self.place = f"Redis at {address.name}"
        self._address = address
        self._clock = clock
        self._on_message = on_message
        self._on_missed_news = on_missed_news
        self._waiting: deque[_Request] = deque()
        self._unsent: list[bytes] = []
        self._task: asyncio.Task[None] | None = None

    async def open(self) -> None:
        if self._task is not None:
            return
        self._work = asyncio.Event()
        self._opening = True
        self._task = asyncio.create_task(self._stay_connected(), name="proteus-redis")
        try:
            await self.run(scripts.JOIN, self.channel)
        except BaseException:
            await self.close()
            raise
        self._opening = False

    async def close(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            task.cancel()
            self._fail_all(StoreUnavailable("The store was closed."))
            await asyncio.wait([task])

    def run(
        self, script: Script, *arguments: Argument, then: Callable[[Any], None] | None = None
    ) -> asyncio.Future[Any]:
        """Runs a script, and `then` on its reply even if the caller is cancelled meanwhile."""
        return self._ask(_Request(self._pack(script, arguments), None, script, then))

    def command(self, *arguments: Argument) -> asyncio.Future[Any]:
        return self._ask(_Request(pack_command(arguments)))

    def _pack(self, script: Script, arguments: tuple[Argument, ...]) -> bytes:
        return pack_command(("EVALSHA", script.sha, 1, self.prefix, self._clock.offset, *arguments))

    def _ask(self, request: _Request) -> asyncio.Future[Any]:
        if self._task is None:
            raise StoreUnavailable("The store is not open.")
        request.future = self._task.get_loop().create_future()
        self._queue(request)
        return request.future

    def _queue(self, request: _Request) -> None:
        self._waiting.append(request)
        self._unsent.append(request.packed)
        self._work.set()

    async def _stay_connected(self) -> None:
        while self._task is not None:
            connections: tuple[Connection, ...] = ()
            try:
                async with asyncio.timeout(self._address.patience):
                    connections = await self._address.connections(self.prefix)
                    await self._greet(*connections)
                await self._serve(*connections)
            except Exception as error:
                failure = self._explain(error)
                log.debug("%s", failure)
                self._fail_all(failure)
            finally:
                for connection in connections:
                    with suppress(exceptions.TimeoutError):  # only the last goodbye is waited for
                        await connection.disconnect(nowait=self._task is not None)
            if self._task is not None:
                with suppress(TimeoutError):  # a caller cuts the pause short
                    await asyncio.wait_for(self._work.wait(), RECONNECT_SECONDS)

    async def _greet(self, commands: Connection, messages: Connection) -> None:
        # On every connection: a failover may lead to a server that is set up differently.
        await requirements.subscribe_and_check(
            commands, messages, self.prefix, self.channel, self.place
        )
        greeting = [*map(_load, scripts.ALL), self._pack(scripts.JOIN, (self.channel,))]
        await commands.send_packed_command(greeting)
        for _ in greeting:
            await commands.read_response()

    async def _serve(self, commands: Connection, messages: Connection) -> None:
        if not self._opening:
            self._on_missed_news()
        duties = (
            self._send(commands),
            self._receive(commands),
            self._hear(messages),
            self._watch(),
        )
        tasks = [asyncio.create_task(duty) for duty in duties]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def _send(self, connection: Connection) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            if not connection.is_connected:  # redis-py would reconnect behind our back
                raise ConnectionError("The connection was lost")
            batch, self._unsent = self._unsent, []
            await connection.send_packed_command(batch, check_health=False)
            del batch  # it may be large, and the next may be long in coming

    async def _receive(self, connection: Connection) -> None:
        while True:
            try:
                self._deliver(await connection.read_response())
            except exceptions.ResponseError as error:
                self._deliver_error(error)

    def _deliver(self, reply: object) -> None:
        request = self._waiting.popleft()
        if request.then is not None:
            request.then(reply)
        if request.future is not None and not request.future.done():
            request.future.set_result(reply)

    def _deliver_error(self, error: exceptions.ResponseError) -> None:
        if isinstance(error, _WRONG_NODE) or "-READONLY" in str(error):  # Redis 6 wraps it
            raise error
        request = self._waiting.popleft()
        if isinstance(error, exceptions.NoScriptError) and request.script is not None:
            self._queue(_Request(_load(request.script)))
            self._queue(request)  # it did not run, so this is no repeat
            self._on_missed_news()  # a claim that was sent behind it has now come before it
        elif request.future is not None and not request.future.done():
            request.future.set_exception(self._explain(error))

    async def _hear(self, connection: Connection) -> None:
        while True:
            _, _, message = await connection.read_response()
            self._on_message(message)

    async def _watch(self) -> None:
        """Ends a silent connection. It counts ticks, so a pause of this process is no outage."""
        oldest, silent = None, 0
        for tick in count(1):
            await asyncio.sleep(self._address.patience / TICKS)
            if not self._waiting:
                oldest = None
                if tick % TICKS == 0:  # an idle process must notice a failover too
                    self._queue(_Request(self._pack(scripts.JOIN, (self.channel,))))
            elif self._waiting[0] is not oldest:
                oldest, silent = self._waiting[0], 1
            elif (silent := silent + 1) >= TICKS + len(oldest.packed) // SLOWEST_BYTES_PER_TICK:
                raise TimeoutError

    def _fail_all(self, failure: StoreError) -> None:
        waiting, self._waiting, self._unsent = self._waiting, deque(), []
        self._work.clear()
        for request in waiting:
            if request.future is not None and not request.future.done():
                request.future.set_exception(type(failure)(*failure.args))

    def _explain(self, error: Exception) -> StoreError:
        cause = self._address.hide_secrets(str(error)).rstrip(".") or "No answer in time"
        if getattr(error, "status_code", None) == "FORMAT":
            return wrong_format(self.place, cause.split()[1])
        if isinstance(error, exceptions.OutOfMemoryError):
            return StoreUnavailable(f"{self.place} is out of memory. Raise its maxmemory.")
        # Once the bot has run, a refusal is an outage like any other: work waits for its end.
        kind = StoreError if self._opening else StoreUnavailable
        if isinstance(error, requirements.Unfit):
            return kind(str(error))
        if denial := requirements.denial_in(error):
            cause = self._address.hide_secrets(denial).rstrip(".")
            return kind(f"{self.place} refused: {cause}. Allow that in the user's ACL.")
        if isinstance(error, _REFUSED) or isinstance(error.__cause__, _REFUSED):
            return kind(f"{self.place} refused: {cause}. Check the user and password in REDIS_URL.")
        return StoreUnavailable(
            f"{self.place} is unavailable: {cause}. Check that it runs and that REDIS_URL is right."
        )


def _load(script: Script) -> bytes:
    return pack_command(("SCRIPT", "LOAD", script.source))
