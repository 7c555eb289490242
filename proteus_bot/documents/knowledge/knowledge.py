"""A folder of documents that can be searched."""

import asyncio
import os
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

from proteus_bot.documents.knowledge import cache, index, indexing
from proteus_bot.documents.knowledge.database import Database, StartedOver
from proteus_bot.documents.knowledge.folder import Entry, scan
from proteus_bot.documents.knowledge.fusion import fuse
from proteus_bot.documents.knowledge.meaning import Meaning
from proteus_bot.documents.knowledge.passages import Passage
from proteus_bot.llm import Embedder
from proteus_bot.llm.recovery import close
from proteus_bot.logs import get_logger
from proteus_bot.tasks import cancel

log = get_logger(__name__)

_WATCH_SECONDS = 2
_MAX_WATCHING_SHARE = 0.02
_FIRST_VECTORS_SECONDS = 5


class Knowledge:
    """Searches the documents in a folder, in any language, and follows changes to them.

    Entering it indexes what has changed since the last time. The index is kept in `index_dir`, or
    else in the user's cache folder. With an `embedder` it also searches by meaning, and closes
    the embedder's connections when it is left.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        embedder: Embedder | None = None,
        *,
        index_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self.folder, self._embedder = _absolute(folder), embedder
        self._index_dir = _absolute(cache.user_cache() if index_dir is None else index_dir)
        self._entering, self._users = asyncio.Lock(), 0

    async def __aenter__(self) -> Self:
        async with self._entering:
            if not self._users:  # an author and their bot may both enter it
                await self._open()
            self._users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._entering:
            self._users -= 1
            if not self._users:
                await self._resources.aclose()

    async def search(self, query: str, limit: int = 5) -> list[Passage]:
        """The best passages first. There are none if the query has little to do with any."""
        self._require_open()
        if not query.strip() or limit < 1:
            return []
        while True:
            if self._is_lost:
                await self._update()
            with suppress(StartedOver):
                by_keywords = await self._database.read(index.search, query, limit)
                by_meaning = {}
                if self._meaning:
                    by_meaning = await self._meaning.likeness(query, by_keywords, limit)
                return fuse(by_keywords, by_meaning)[:limit]

    async def refresh(self) -> None:
        """Takes in changes now, and waits for their vectors unless the embedding host fails."""
        self._require_open()
        await self._update(is_forced=True)  # another process may have written other contents
        if self._meaning:
            await self._meaning.settled.wait()

    def _require_open(self) -> None:
        if not self._users:
            raise RuntimeError("Enter it first: `async with Knowledge(folder) as knowledge:`")

    async def _open(self) -> None:
        entries = await self._scan()
        self._updating = asyncio.Lock()
        self._indexed: dict[str, Entry] | None = None
        self._generation = 0
        self._problems: dict[str, str] = {}
        self._database = Database(self.folder, self._index_dir)
        self._meaning = Meaning(self._embedder, self._database) if self._embedder else None
        async with AsyncExitStack() as stack:
            stack.push_async_callback(close, self._embedder)
            stack.push_async_callback(self._database.close)
            await self._database.open()
            await self._update(entries)
            stack.push_async_callback(cancel, asyncio.create_task(self._watch()))
            if self._meaning:
                stack.push_async_callback(cancel, asyncio.create_task(self._meaning.run()))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._meaning.settled.wait(), _FIRST_VECTORS_SECONDS)
            self._resources = stack.pop_all()

    async def _scan(self) -> dict[str, Entry]:
        return await asyncio.to_thread(scan, self.folder, self._index_dir)

    async def _watch(self) -> None:
        pause, last_error = float(_WATCH_SECONDS), ""
        while True:
            await asyncio.sleep(pause)
            try:
                began = time.monotonic()
                entries = await self._scan()
                pause = max(_WATCH_SECONDS, (time.monotonic() - began) / _MAX_WATCHING_SHARE)
                if entries != self._indexed or self._is_lost:
                    await self._update()
                last_error = ""
            except Exception as error:  # such as a folder that a deploy has taken away for a moment
                if last_error != (last_error := str(error)):
                    log.warning("Searching %s as it was before: %s", self.folder, error)

    @property
    def _is_lost(self) -> bool:
        return self._generation != self._database.generation

    async def _update(
        self, entries: dict[str, Entry] | None = None, *, is_forced: bool = False
    ) -> None:
        async with self._updating:
            if is_forced:
                self._indexed = None
            entries = await self._scan() if entries is None else entries
            # Against what this process saw, so that replicas with unlike copies do not take turns.
            while entries != self._indexed or self._is_lost:
                with suppress(StartedOver):
                    generation = self._database.generation
                    problems = await indexing.update(self._database, self.folder, entries)
                    for source, problem in sorted(problems.items() - self._problems.items()):
                        log.warning("%s %s", self.folder / source, problem)
                    self._indexed, self._problems, self._generation = entries, problems, generation
                    if self._meaning:
                        self._meaning.wake()


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))  # links stay links
