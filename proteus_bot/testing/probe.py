"""What the tester must know of a running bot, and cannot see from Telegram's side."""

from dataclasses import replace
from typing import Any

from proteus_bot.bot.assembly import Assembly
from proteus_bot.llm import Request
from proteus_bot.llm.watched import Watched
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
        models.ready = lambda *args, **options: Watched(provider(*args, **options), self._note)

    def _note(self, request: Request) -> None:
        self.requests.append(replace(request, messages=tuple(request.messages)))  # it may grow

    def _watch_sends(self, channel: Any) -> None:
        deliver = channel.deliver

        async def noting(part: Part, *args: Any, **options: Any) -> Any:
            # By its text, since a test sees a message before the bot learns its id.
            note = self._previews.add if part.is_preview else self._previews.discard
            note((part.chat.id, part.payload.get("text", "")))
            return await deliver(part, *args, **options)

        channel.deliver = noting
