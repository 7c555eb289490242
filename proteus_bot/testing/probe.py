"""What the tester must know of a running bot, and cannot see from Telegram's side."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from proteus_bot.bot.assembly import Assembly
from proteus_bot.llm import Provider, Request, Response, StreamEvent
from proteus_bot.messaging.channel import Part
from proteus_bot.testing.telegram import ChatMessage


class Probe:
    """Notes which messages are previews, and the requests to every model, across restarts."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._previews: set[tuple[object, object]] = set()
        self._attached: Assembly | None = None

    def attach(self, running: Assembly) -> None:
        """It changes only parts that end with this life of the bot."""
        if running is self._attached:
            return
        self._attached = running
        self._watch_models(running.models)
        if running.telegram:
            self._watch_sends(running.telegram.channel)

    def is_preview(self, message: ChatMessage) -> bool:
        """Whether it shows an answer under way, and so will be edited again or deleted."""
        return (message.params.get("chat_id"), message.params.get("text")) in self._previews

    def _watch_models(self, models: Any) -> None:
        provider = models.ready
        models.ready = lambda *args, **options: _Noted(provider(*args, **options), self.requests)

    def _watch_sends(self, channel: Any) -> None:
        deliver = channel.deliver

        async def noting(part: Part, *args: Any, **options: Any) -> Any:
            # By its text, since a test sees a message before the bot learns its id.
            note = self._previews.add if part.is_preview else self._previews.discard
            note((part.chat.id, part.payload.get("text", "")))
            return await deliver(part, *args, **options)

        channel.deliver = noting


class _Noted:
    def __init__(self, provider: Provider, requests: list[Request]) -> None:
        self._provider, self._requests = provider, requests

    def __getattr__(self, name: str) -> Any:
        return getattr(self._provider, name)

    async def complete(self, request: Request) -> Response:
        self._note(request)
        return await self._provider.complete(request)

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        self._note(request)
        return self._provider.stream(request)

    def _note(self, request: Request) -> None:
        self._requests.append(replace(request, messages=tuple(request.messages)))  # it may grow
