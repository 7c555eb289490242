"""A provider whose requests are seen first."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass

from proteus_bot.llm.provider import Provider, Request, Response, StreamEvent


@dataclass(frozen=True, slots=True)
class Watched:
    """If `see` raises, the request is not made."""

    provider: Provider
    see: Callable[[Request], None]

    async def complete(self, request: Request) -> Response:
        self.see(request)
        return await self.provider.complete(request)

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        self.see(request)
        return self.provider.stream(request)
