"""Vectors through OpenAI's `/embeddings`, which many hosts offer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from proteus_bot.llm import ServerError
from proteus_bot.providers.codec import dumps
from proteus_bot.providers.endpoint import Endpoint
from proteus_bot.providers.failures import Failure


class _Item(BaseModel):
    index: int | None = None
    embedding: Annotated[list[FiniteFloat], Field(min_length=1)]


@dataclass(kw_only=True, eq=False)
class OpenAIEmbedder(Endpoint):
    """`base_url` ends in `/v1`."""

    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    """More fields for each request, such as `dimensions`."""

    _path = "/embeddings"

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        request = dumps({"model": self.model, "input": list(texts), **(self.extra_body or {})})
        body = await self._ask(request)
        match body:
            case {"data": list(data)} if len(data) == len(texts):
                try:
                    items = [_Item.model_validate(item) for item in data]
                except ValidationError:
                    raise ServerError("The embedding host's vectors are not numbers.") from None
                return [item.embedding for item in sorted(items, key=lambda i: i.index or 0)]
            case {"error": _}:
                raise self._translate(Failure(body))
        raise ServerError("The embedding host gave no vector for each text. Check the base URL.")
