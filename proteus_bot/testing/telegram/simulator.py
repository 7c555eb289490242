"""The simulator as a test holds it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from http.client import responses
from typing import Any, Self, TypeVar

from proteus_bot.testing.telegram.chats import Chat, DirectMessages, PrivateChat
from proteus_bot.testing.telegram.faults import Fault, FloodControl, Stall
from proteus_bot.testing.telegram.files import Files
from proteus_bot.testing.telegram.groups import SUPERGROUP_IDS, Group
from proteus_bot.testing.telegram.methods import Methods
from proteus_bot.testing.telegram.payments.checkout import Ledger
from proteus_bot.testing.telegram.records import (
    Call,
    ChatMessage,
    Json,
    Method,
    Refusal,
    User,
    present,
    too_many_requests,
)
from proteus_bot.testing.telegram.server import Server
from proteus_bot.testing.telegram.updates import UpdateQueue
from proteus_bot.testing.telegram.webhook import Webhook
from proteus_bot.testing.telegram.world import DEFAULT_USER_ID, Feed, World

T = TypeVar("T")

_DIRECT_MESSAGES_ID = -2_070_000_000_001


class TelegramSimulator:
    """A Bot API server on a loopback port, with Telegram's limits and error strings.

        async with TelegramSimulator() as telegram:
            ...  # start a bot with the settings in telegram.env
            chat = telegram.private()
            chat.send("Hello")
            assert (await chat.reply()).text == "Hi!"

    Args:
        flood_limits: Answer 429 to a bot that sends faster than Telegram allows.
        privacy_mode: In groups, pass on only commands, replies to the bot and service messages.
            Left out, all is passed on, with a `PrivacyModeWarning` if the mode would matter.
        local: Act as a server run with --local, whose files are absolute paths.
        record_calls: Turn it off in a long run: `calls`, `drafts` and `actions` then stay empty.
        timeout: Seconds that a wait lasts, unless it says otherwise.
        now: The clock for dates, expiry and flood waits, in seconds since the epoch.
        on_change: Called with a chat whenever something in it changes.
    """

    def __init__(
        self,
        *,
        token: str = "7000000001:simulated-token-for-tests-0123456789",
        username: str = "proteus_test_bot",
        port: int = 0,
        flood_limits: bool = False,
        privacy_mode: bool | None = None,
        local: bool = False,
        record_calls: bool = True,
        timeout: float = 10,
        now: Callable[[], float] = time.time,
        on_change: Callable[[Chat], object] | None = None,
    ) -> None:
        self.token = token
        self.username = username
        self.url = ""
        self.bot = User(int(token.partition(":")[0]), "Bot", username, is_bot=True)
        self.on_change = on_change
        self.flood_limits = flood_limits
        self._port = port
        self._world = World(
            bot=self.bot,
            now=now,
            files=Files(local=local),
            updates=UpdateQueue(now),
            timeout=timeout,
            privacy_mode=privacy_mode,
            on_change=lambda chat_id: self.on_change and self.on_change(self.chat(chat_id)),
        )
        self._ledger = Ledger(self._world)
        self.webhook = Webhook(self._world)
        flood = FloodControl(now, enforce_limits=flood_limits)
        self._methods = Methods(
            self._world, self._ledger, self.webhook, flood, keep=record_calls
        ).by_name
        self._server = Server(self._world, token, self._methods, flood)
        self._server.record_calls = record_calls

    async def __aenter__(self) -> Self:
        self.url = await self._server.start(self._port)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._server.close()
        await self.webhook.close()
        self._world.files.close()

    @property
    def env(self) -> dict[str, str]:
        """The settings that point a bot here."""
        return {"TELEGRAM_BOT_TOKEN": self.token, "TELEGRAM_API_URL": self.url}

    @property
    def calls(self) -> list[Call]:
        return self._server.calls

    @property
    def refusals(self) -> list[Call]:
        """The calls that failed, whether or not `calls` is kept."""
        return self._world.refusals

    @property
    def commands(self) -> dict[str, str]:
        """The bot's default menu: each command and its description."""
        return self._world.menus.default

    @property
    def pending_updates(self) -> int:
        """How many updates the bot has not confirmed."""
        return len(self._world.updates.pending)

    @property
    def is_connected(self) -> bool:
        """Whether the bot has a poll open or a webhook set."""
        return self._world.updates.is_polled or bool(self.webhook.url)

    def calls_to(self, method: str) -> list[Call]:
        return [call for call in self.calls if call.method == method]

    def user(
        self,
        user_id: int,
        name: str | None = None,
        *,
        username: str | None = None,
        language_code: str | None = None,
        phone_number: str | None = None,
        is_bot: bool = False,
    ) -> User:
        """Describe a person, who is known by this id from then on."""
        user = User(
            user_id, name or f"User {user_id}", username, language_code, is_bot, phone_number
        )
        return self._world.user(user)

    def private(
        self,
        user: User | int = DEFAULT_USER_ID,
        name: str | None = None,
        *,
        language_code: str | None = None,
    ) -> PrivateChat:
        """This person's chat with the bot, which is opened if it is new.

        A name or a language is theirs from then on, in every chat.
        """
        person = self._world.user(user)
        if changes := present(name=name, language_code=language_code):
            person = self._world.user(replace(person, **changes))
        return PrivateChat(self._world, self._ledger, self._world.private_room(person))

    def direct_messages(
        self, user: User | int = DEFAULT_USER_ID, *, chat_id: int = _DIRECT_MESSAGES_ID
    ) -> DirectMessages:
        """What this subscriber writes to a channel whose direct messages the bot manages."""
        info = {"id": chat_id, "type": "supergroup", "title": "News", "is_direct_messages": True}
        room, topic_id = self._world.open_room(info), self._world.user(user).id
        return DirectMessages(
            self._world, self._ledger, room, room.topics.setdefault(topic_id, Feed(topic_id))
        )

    def group(
        self,
        chat_id: int | None = None,
        *,
        title: str = "Team",
        forum: bool = False,
        supergroup: bool = True,
        admins: Iterable[User | int] = (),
        members: Iterable[User | int] = (),
        creator: User | int | None = None,
        hidden_members: bool = False,
    ) -> Group:
        """A group with the bot in it: a new one, unless `chat_id` is known.

        Besides those named, whoever acts there is a member. With `hidden_members`, only a bot that
        is an admin may call `getChatMember`.
        """
        supergroup = supergroup or forum
        chat_id = chat_id or (SUPERGROUP_IDS if supergroup else 0) - next(self._world.ids)
        kind = "supergroup" if supergroup else "group"
        room = self._world.open_room(present(id=chat_id, type=kind, title=title, is_forum=forum))
        room.hides_members |= hidden_members
        if creator:
            room.creator, admins = self._world.user(creator).id, [*admins, creator]
        room.admins.update(self._world.user(admin).id for admin in admins)
        people = (*room.admins, *(self._world.user(member).id for member in members))
        room.statuses |= dict.fromkeys(people, "member")
        return Group(self._world, self._ledger, room)

    def chat(self, chat_id: int) -> Chat:
        """A chat that exists already."""
        return (PrivateChat if chat_id > 0 else Group)(
            self._world, self._ledger, self._world.rooms[chat_id]
        )

    def push(self, update: Json) -> None:
        """Queue any update, well formed or not. A message's chat is opened for the bot's reply."""
        raw: Any = update.get("message")
        match raw:
            case {
                "message_id": int(message_id),
                "from": {"id": int(sender)},
                "chat": {"id": int(), "type": str()} as chat,
            }:
                text = str(raw.get("text", ""))
                message = ChatMessage(message_id, self._world.user(sender), text, fields=raw)
                room = self._world.open_room(chat)
                room.statuses.setdefault(sender, "member")
                self._world.post(room, message)
        self._world.updates.push(update)

    async def restart_update_ids(self, first: int = 1) -> None:
        """Once all updates are confirmed, number the next from `first`, as after an idle week."""
        await self.until(lambda: not self.pending_updates)
        self._world.updates.next_id = first

    def define(self, method: str, handler: Method) -> None:
        """Serve a further method: `handler` takes the parameters and returns the result."""
        self._methods[method.lower()] = handler

    def fail(
        self,
        method: str,
        code: int,
        description: str | None = None,
        *,
        retry_after: int = 1,
        times: float = 1,
        chat: Chat | None = None,
    ) -> Fault:
        """Refuse the next calls of `method`, which may also be "download", or "*" for any.

        A 429 bars the call's chat for `retry_after` seconds, and 502 to 504 come as HTML. With
        `times=math.inf` the fault lasts until it is cancelled.
        """
        usual = too_many_requests(retry_after) if code == 429 else Refusal(code, responses[code])
        refusal = Refusal(code, description or usual.description, **usual.parameters)
        fault = Fault(
            method=method, chat_id=chat.id if chat else None, times=times, refusal=refusal
        )
        self._server.faults.append(fault)
        return fault

    def stall(
        self, method: str, *, applied: bool = False, times: float = 1, chat: Chat | None = None
    ) -> Stall:
        """Leave the next calls of `method` unanswered until the stall is released.

        With `applied` a call takes effect first, as when only Telegram's answer is lost.
        """
        stall = Stall(
            method=method, chat_id=chat.id if chat else None, times=times, applied=applied
        )
        self._server.stalls.append(stall)
        return stall

    async def until(self, condition: Callable[[], T | None], timeout: float | None = None) -> T:
        """Wait for the condition's first true value.

        It is tested at every change here, and now and then too, as it may be about something else.
        """
        return await self._world.until(condition, "the condition", timeout)
