"""Search by meaning, for as long as the embedding host answers."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from proteus_bot.backoff import backoff
from proteus_bot.documents.knowledge import vectors
from proteus_bot.documents.knowledge.database import Database, StartedOver
from proteus_bot.documents.knowledge.passages import Passage
from proteus_bot.documents.knowledge.progress import Progress
from proteus_bot.documents.knowledge.vectors import SMALL_TALK, Vector
from proteus_bot.llm import BadRequestError, Embedder
from proteus_bot.llm.errors import may_be_refusal
from proteus_bot.logs import get_logger

log = get_logger(__name__)

_QUERY_SECONDS = 2
_BATCH_SECONDS = 120  # a local model may have to be loaded first
_BATCH = 32
_LEAST_CHARS = 100
_QUERY_ENDS = 300  # characters: more would not fit in a small model


class Meaning:
    """Embeds passages in the background. After a failure no search asks the host until `run`
    has seen it answer in time."""

    def __init__(self, embedder: Embedder, database: Database) -> None:
        self._embedder, self._model, self._database = embedder, embedder.model, database
        self._signs: dict[bytes, int] = {}
        self._refused: set[str] = set()
        self._dimensions = self._failures = 0
        self._has_work = asyncio.Event()
        self.settled = asyncio.Event()
        """Set while it has caught up, or the host is failing."""

    def wake(self) -> None:
        """Call it when passages have changed."""
        self._has_work.set()
        if not self._failures:
            self.settled.clear()

    async def run(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            try:
                await self._catch_up()
            except StartedOver:
                continue
            except Exception as error:  # an author's own embedder may raise anything
                self._fail(error)
                await asyncio.sleep(backoff(self._failures))
            if not self._has_work.is_set():
                self.settled.set()

    async def likeness(
        self, query: str, others: Iterable[Passage], limit: int
    ) -> dict[Passage, float]:
        """As `vectors.likeness`, or nothing if the host cannot say."""
        if self._failures or not self._signs:
            return {}
        if len(query) > 2 * _QUERY_ENDS:
            query = f"{query[:_QUERY_ENDS]}\n{query[-_QUERY_ENDS:]}"
        try:
            [vector] = await self._embed([query], _QUERY_SECONDS)
        except Exception as error:
            if not isinstance(error, BadRequestError):
                self._fail(error)
            return {}
        if len(vector) != self._dimensions:
            self._fail(ValueError("The model behind this name has changed"))
        arguments = self._model, self._signs, vector, others, limit
        return await self._database.read(vectors.likeness, *arguments)

    def _fail(self, error: Exception) -> None:
        if not self._failures:
            cause = str(error).rstrip(".") or type(error).__name__
            log.warning("Searching by keywords alone until %s answers: %s.", self._model, cause)
        self._failures += 1
        self._has_work.set()
        self.settled.set()

    async def _catch_up(self) -> None:
        idle = await self._database.read(vectors.small_talk, self._model)
        if idle is None or self._failures:
            [idle] = await self._embed([SMALL_TALK], _BATCH_SECONDS)
            await self._database.write(vectors.drop_other_sizes, self._model, len(idle))
            await self._database.write(vectors.store, self._model, {SMALL_TALK: idle})
        self._dimensions = len(idle)
        missing = await self._load()
        progress = Progress(f"Embedding passages with {self._model}", len(missing))
        for at in range(0, len(missing), _BATCH):
            batch = missing[at : at + _BATCH]
            texts = await self._database.read(vectors.texts, batch)
            if texts := [text for text in texts if text not in self._refused]:
                await self._add(texts)
            progress.advance(len(batch))
        if missing:
            await self._load()
        if self._failures:
            await self._embed([SMALL_TALK], _QUERY_SECONDS)
            self._failures = 0
            log.info("Searching by meaning again.")

    async def _load(self) -> list[bytes]:
        """Gives the digests of the passages that have no vector."""
        signs = await self._database.read(vectors.signs, self._model)
        self._signs = {digest: bits for digest, bits in signs.items() if bits is not None}
        return [digest for digest, bits in signs.items() if bits is None]

    async def _add(self, texts: list[str], chars: int | None = None) -> None:
        """What the host refuses as too much is halved: first the batch, and then a text."""
        try:
            answer = await self._embed([text[:chars] for text in texts], _BATCH_SECONDS)
        except Exception as error:
            if not (isinstance(error, BadRequestError) or may_be_refusal(error)):
                raise
            await self._embed([SMALL_TALK], _BATCH_SECONDS)  # raises if it refuses everything
            if half := len(texts) // 2:
                await self._add(texts[:half])
                await self._add(texts[half:])
            elif (half := (chars or len(texts[0])) // 2) >= _LEAST_CHARS:
                await self._add(texts, half)
            else:
                log.warning("%s refuses the passage %.60r: %s", self._model, texts[0], error)
                self._refused.update(texts)
            return
        if any(len(vector) != self._dimensions for vector in answer):
            raise ValueError("The model behind this name has changed")
        found = dict(zip(texts, answer, strict=True))
        await self._database.write(vectors.store, self._model, found)

    async def _embed(self, texts: list[str], seconds: float) -> Sequence[Vector]:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._embedder.embed(texts)
        raise TimeoutError(f"No answer came in {seconds} s")
