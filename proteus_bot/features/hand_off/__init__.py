"""Hands a customer's chat to staff, and back.

The tool and `/human` are declared as an author's would be. Three promises need more than public
names, and each has one small mechanism in the core:

- The model's silence must be atomic with turns and goals: `messaging/take_overs.py`.
- A topic's id, a lost group and a blocked bot are known only to the outbox, and `ctx.call` gives no
  result: `messaging/deliveries.py`.
- Staff have no access, and their mentions must not start a turn: `Inbox.group_readers`.

`case.py` has what is stored, `intake.py` reads the staff group, and `relay.py` does the work.
"""

from datetime import timedelta
from functools import partial
from typing import TypeVar

from proteus_bot.agent import Context, ToolError
from proteus_bot.chat import TELEGRAM, Chat, User, as_chat, is_person
from proteus_bot.conversation.outside import checked_chat
from proteus_bot.errors import ConfigError
from proteus_bot.features.builtin import BuiltIn, Core, own_command
from proteus_bot.features.hand_off.case import TOOL
from proteus_bot.features.hand_off.service import HandOffs

_NAME = "hand_off"
_LONGEST = timedelta(days=30)
# Not a plain union, into which `flow.step` would put its own context, ahead of the chat's id.
_Where = TypeVar("_Where", bound=Context | Chat | int)


class HandOff(BuiltIn[HandOffs]):
    """Lets the model, a customer's `/human` or your code hand a chat to the group `staff`.

    It goes back to the model at their `/done`, or when they have been silent for `timeout`.
    """

    def __init__(self, staff: Chat | int, *, timeout: timedelta | float = 3600) -> None:
        self._running: list[HandOffs] = []
        super().__init__(_NAME, partial(self._start, _group(staff), _seconds(timeout)))
        self.tool(self._call_staff, name=TOOL, idempotent=True, effects=["hands_off"])
        own_command(self, "human", lambda texts: texts.about_human)(self._human)

    async def begin(self, chat: _Where, summary: str = "") -> bool:
        """Hands that chat to staff. Once it returns, the model says nothing more there.

        False if staff have it already. With no `summary` they get the last exchanges. For a
        group, it raises a `ToolError`.
        """
        if not isinstance(summary, str):
            raise TypeError(f"A summary is text, and not a {type(summary).__name__}.")
        service, place = self._find(chat)
        if not isinstance(chat, Context):
            return await service.begin(place, None, summary)
        return await service.begin(place, _customer_in(chat), summary, chat.idempotency_key)

    async def end(self, chat: _Where) -> bool:
        """Orders the chat handed back, as `/done` does. False if staff do not have it."""
        service, place = self._find(chat)
        return await service.end(place)

    async def is_open(self, chat: _Where) -> bool:
        """Whether staff have that chat now."""
        service, place = self._find(chat)
        return bool(await service.desk.take_overs.of(place))

    async def _call_staff(self, ctx: Context, summary: str) -> str:
        """Hand this chat to the human staff, when the user asks for a person or you cannot help.

        The user is told of it, and your turn ends.

        Args:
            summary: For staff: what the user wants, and what has been tried.
        """
        if await self.service(ctx).has_just_failed(ctx.chat):
            raise ToolError("Staff cannot be reached now. Help the user yourself.")
        await self.begin(ctx, summary)
        return "Staff have been asked to take over."

    async def _human(self, ctx: Context, argument: str) -> str | None:
        service = self.service(ctx)
        texts = service.desk.languages.of(ctx.user)
        if ctx.chat.is_group:
            return texts.private_only
        if TELEGRAM not in service.desk.channels:
            return texts.staff_unreachable
        is_new = await service.begin(ctx.chat, ctx.user, "", ctx.idempotency_key, argument)
        return None if is_new else texts.already_with_staff

    def _start(self, staff: Chat, timeout: float, core: Core) -> HandOffs:
        service = HandOffs(core, staff, timeout, self._running.remove)
        self._running.append(service)
        return service

    def _find(self, chat: Context | Chat | int) -> tuple[HandOffs, Chat]:
        if isinstance(chat, Context):
            return self.service(chat), checked_chat(chat.chat)
        if not self._running:
            raise RuntimeError("No running bot has this HandOff. Include it, and start the bot.")
        if len({service.username for service in self._running}) > 1:
            raise ConfigError("Several bots have this HandOff. Give each its own, or pass a ctx.")
        return self._running[-1], checked_chat(chat)


def winding_down() -> BuiltIn[HandOffs]:
    """For a bot that no longer has a `HandOff`: it ends those that an earlier deploy has left."""
    return BuiltIn(_NAME, lambda core: HandOffs(core, None, 1, lambda service: None))


def _customer_in(ctx: Context) -> User | None:
    """A job or a rule may work in the chat too."""
    return ctx.user if is_person(ctx.user) else None


def _group(staff: object) -> Chat:
    chat = as_chat(staff) if isinstance(staff, Chat | int) else None
    if not (chat and chat.channel == TELEGRAM and isinstance(chat.id, int) and chat.id < 0):
        raise ConfigError(f"staff= takes a group's id, such as -1001234567890, and not {staff!r}.")
    return as_chat(chat.id, chat.topic)


def _seconds(timeout: object) -> float:
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not (isinstance(seconds, int | float) and 0 < seconds <= _LONGEST.total_seconds()):
        raise ConfigError(f"timeout= takes seconds or a timedelta, up to 30 days, not {timeout!r}.")
    return seconds
