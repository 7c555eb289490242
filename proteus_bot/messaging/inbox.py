"""The way in. A channel hands what it receives to the `Inbox`, and knows nothing of turns."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, Protocol

from proteus_bot.chat import Chat, User
from proteus_bot.languages import Languages
from proteus_bot.messaging import cards, staff_talk
from proteus_bot.messaging.access import Access, Role
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.chat_data import ChatData, listed_in
from proteus_bot.messaging.entries import (
    ENTRY,
    QUERY_LANE,
    Control,
    ControlAction,
    Incoming,
    Invocation,
    Moved,
    Origin,
    post_to,
    session_of,
    update_type_of,
)
from proteus_bot.messaging.observer import Observer
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.sequels import Sequel
from proteus_bot.messaging.stops import Stop
from proteus_bot.messaging.topics import MOST_ERASURES, Topics
from proteus_bot.sessions.set_aside import SetAside
from proteus_bot.store import Post, Posted, Put, SessionStore, Writes
from proteus_bot.store.base import lane_of


class Route(Protocol):
    """What the inbox knows of a handler."""

    @property
    def control(self) -> ControlAction | None:
        """Set for a command that the conversation carries out itself."""

    @property
    def is_flow(self) -> bool: ...

    @property
    def is_built_in(self) -> bool: ...


GroupReader = Callable[[dict[str, Any], "Batch", Any], Awaitable[bool | None]]
"""Sees a group's message or edit before access is checked, and is told who the bot is there.

True takes it, False keeps it from the model but not from handlers, and None lets it pass."""


class Inbox:
    """Checks who may write, and stores what they send in the right mailboxes."""

    def __init__(
        self,
        store: SessionStore,
        access: Access,
        outbox: Outbox,
        routes: Mapping[str, Route],
        languages: Languages,
        mailbox_items: int,
        observer: Observer,
        may_prompt: bool,
    ) -> None:
        """`may_prompt` says that the bot can have cards which others than the asker decide."""
        self._observer, self._may_prompt = observer, may_prompt
        self.group_readers: list[GroupReader] = []
        self._store, self._access, self._outbox = store, access, outbox
        self._routes, self._languages, self._mailbox_items = routes, languages, mailbox_items

    def batch(self) -> "Batch":
        return Batch(self._store, self._routes, self._mailbox_items)

    async def admit(self, user: User, chat: Chat) -> User | None:
        """The user, with `is_owner` as it is now. None for a stranger."""
        return await self._access.admit(user, chat)

    def has_handler(self, name: str) -> bool:
        return name in self._routes

    def is_for_flows(self, command: str) -> bool:
        """Whether it begins a flow, or is one of the bot's own that list and cancel them."""
        route = self._routes.get(f"command:{command}")
        return bool(
            route and (route.is_flow or (route.is_built_in and command in ("flows", "cancel")))
        )

    def update_types(self) -> list[str]:
        """Those that have a handler."""
        return list(dict.fromkeys(filter(None, map(update_type_of, self._routes))))

    async def approval(self, approval_id: str) -> cards.Approval | Literal["spent"] | None:
        return await cards.find_approval(self._store, approval_id)

    async def reply_to(self, words: str, user: User) -> staff_talk.Meaning:
        return await staff_talk.reply_to(self._store, words, user)

    async def cancel_in(self, chat: Chat, user: User) -> staff_talk.Meaning:
        return await staff_talk.Listening(chat, user.id).newest(self._store, is_cancel=True)

    async def plain_message(self, origin: Origin, *, is_edit: bool) -> staff_talk.Meaning:
        """What a message in a private chat is, that is no reply and no command."""
        if not self._may_prompt:
            return None
        store, listening = self._store, staff_talk.Listening(origin.chat, origin.user.id)
        answered = await staff_talk.answer_in(store, origin.chat, origin.message_id)
        return answered if answered or is_edit else await listening.newest(store, is_cancel=False)

    async def can_redeem(self, code: str) -> bool:
        return await self._access.role_for(code) is not None

    async def redeem(self, code: str, user: User, chat: Chat, dedupe: str) -> Role | None:
        """Lets a stranger in by a claim or an invite link, and welcomes them."""
        if role := await self._access.role_for(code):
            texts = self._languages.of(user)
            text = texts.claimed if role == "owner" else texts.invited
            welcome = self._outbox.posts(chat, Reply(text))
            welcome[0].dedupe = dedupe  # so a redelivery is not an ordinary /start
            if await self._access.redeem(code, role, user, welcome):
                return role
        return None

    def refusal(self, user: User, chat: Chat) -> Writes:
        """For a stranger, who gets one a day."""
        text = self._languages.of(user).stranger.format(
            id=chat.id if user.is_anonymous else user.id
        )
        dedupe = f"stranger:{chat.id}:{user.id}"
        return Writes(self._outbox.posts(chat, Reply(text), dedupe, "spare"))

    async def tell_of_full(self, origins: list[Origin]) -> None:
        """Tells each sender, once a minute, that their mailbox had no room."""
        notices, minute = Writes(), int(self._store.clock.now() // 60)
        for origin in origins:
            dedupe = f"full:{origin.chat.id}:{origin.user.id}:{minute}"
            notice = Reply(self._languages.of(origin.user).mailbox_full, to=origin)
            notices.add(*self._outbox.posts(origin.chat, notice, dedupe))
        await self._store.write(notices)

    async def set_aside(self, session_id: str, body: str, reason: str, chat: Chat | None) -> None:
        """Keeps what a channel could not read, once. A replay posts it to that session."""
        record = SetAside(self._store.clock.now(), session_id, reason, body)
        await self._store.write(
            listed_in(chat, record.put(hashlib.sha256(body.encode()).hexdigest()[:20]))
        )
        self._observer.set_aside(lane_of(session_id))

    async def move(self, old: Chat, new: Chat) -> None:
        """Written at once, so that the next message finds the chat's rights under its new id."""
        posts = [post_to(chat, Moved(old, new), dedupe=f"moved:{chat.id}") for chat in (old, new)]
        await self._store.write(Writes.of(*posts, await self._access.move(old, new)))


class Batch:
    """What some updates lead to, gathered so that it is stored in one step.

    Whatever comes again with the same `dedupe` key within a day is dropped.
    """

    def __init__(self, store: SessionStore, routes: Mapping[str, Route], cap: int) -> None:
        self._store, self._routes, self._cap = store, routes, cap
        self._writes = Writes()
        self._senders: dict[int, Origin] = {}  # by the position of their post
        self._refused: list[Origin] = []

    def post(
        self,
        entry: Incoming | Invocation | Control,
        dedupe: str | None = None,
        *,
        is_addressed: bool = True,
        is_capped: bool = True,
    ) -> None:
        """Queues it in its conversation."""
        chat = entry.origin.chat
        cap = self._cap
        if isinstance(entry, Control):  # a full one can still be stopped
            cap, is_capped = 2 * cap, not entry.origin.user.is_owner
        if is_addressed:
            self._senders[len(self._writes.posts)] = entry.origin
        post = post_to(chat, entry, dedupe, cap if is_capped else None)
        if post.sender and not is_addressed:  # or their talk could use up the room for a question
            post.sender += "/aside"
        self._writes.add(post, Topics(self._store, chat).listing())
        if isinstance(entry, Incoming) and entry.follows:
            since = self._store.clock.now() - entry.follows
            self._writes.add(Sequel(entry.origin, since).signal())

    async def query(self, entry: Invocation, dedupe: str) -> None:
        """Queues it behind nothing but its sender's earlier queries of that kind."""
        if await self._store.older_replicas():  # they have no such lane
            self.post(entry, dedupe, is_addressed=False)
        else:
            session = f"{QUERY_LANE}:{entry.handler}:{entry.origin.user.id}"
            self._writes.add(Post(session, ENTRY.encode(entry), dedupe, "-", self._cap))

    async def put_off(self, session: str, body: bytes) -> bool:
        """While older replicas do the work, leaves it in a session of a lane that they lack.

        It has no cap there, as nobody could be told of a refusal. It meets one when it is read.
        """
        if is_held_back := bool(await self._store.older_replicas()):
            self._writes.add(Post(session, body))
        return is_held_back

    async def command(
        self, origin: Origin, name: str, argument: str, dedupe: str, raw: str
    ) -> None:
        handler = f"command:{name}"
        action = self._routes[handler].control
        if action is None or (action == "forget" and origin.chat.is_group):
            self.post(Invocation(origin, handler, argument, raw=raw), dedupe)
        else:
            await self.control(origin, action, dedupe)

    async def control(
        self, origin: Origin, action: ControlAction, dedupe: str | None = None
    ) -> None:
        if action == "forget":
            await self._forget(origin, dedupe or secrets.token_hex(16))
            return
        self.post(Control(origin, action), dedupe)
        if action == "stop":
            self._writes.add(Stop.by(origin, self._store.clock.now()).signal())

    def stop_turn(self, chat: Chat, number: int) -> None:
        """From a preview's Stop button, which quotes its turn's number."""
        self._writes.add(Stop(session_of(chat), number).signal())

    def press(self, approval_id: str, press: cards.Press, dedupe: str | None = None) -> None:
        self._writes.add(cards.press_post(approval_id, press, dedupe))

    def add(self, change: Put | Post | Writes) -> None:
        self._writes.add(change)

    def keep(self, chat: Chat, key: str, value: bytes, lifetime: float) -> None:
        """A record of the channel's own, among the chat's data."""
        self._writes.add(ChatData(self._store, chat).put(key, value, lifetime))

    async def kept(self, chat: Chat, key: str) -> bytes | None:
        """Such a record, as it will be once the batch is stored."""
        data = ChatData(self._store, chat)
        for put in reversed(self._writes.puts):
            if (put.scope, put.key) == (data.scope, key):
                return put.value
        return await data.get(key)

    async def store(self) -> list[Origin]:
        """Returns those who addressed the bot and found no room.

        Raises `Conflict`, with nothing stored, if another replica stored the same just now.
        """
        writes = self._writes
        results = await self._store.write(writes) if writes != Writes() else []
        return self._refused + [o for n, o in self._senders.items() if results[n] is Posted.FULL]

    async def _forget(self, origin: Origin, dedupe: str) -> None:
        topics, unstored = Topics(self._store, origin.chat), self._writes.puts
        if (asked := await topics.first_request(dedupe, unstored)) is None:
            return
        if await self._store.older_replicas():  # they would take the marks, and end no erasure
            self.post(Control(origin, "forget"), dedupe)
        elif await topics.count_erasures(unstored) >= MOST_ERASURES:
            self._refused.append(origin)
        else:
            self._writes.add(await topics.begin_erasure(origin, asked.key, unstored))
        self._writes.add(asked)
