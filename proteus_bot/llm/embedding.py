"""Texts as vectors, for searching by meaning."""

from collections.abc import Sequence
from typing import Protocol


class Embedder(Protocol):
    @property
    def model(self) -> str:
        """Vectors are cached under this name, so it must change when they would."""

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, in order. Raises `LLMError`."""
