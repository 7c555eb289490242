"""Who may use the bot: ids from the settings, and grants that owners make from the chat."""

import contextlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from proteus_bot.chat import Chat, User, as_chat
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatKeeper
from proteus_bot.sessions.records import DAY, scan_all
from proteus_bot.store import Conflict, Post, Put, SessionStore, Signal, Writes

Role = Literal["owner", "member"]

_SCOPE = "access"
_FIRST_SUPERGROUP = -(10**12)  # their ids go down from here, and never change
_REVISION = "revision"
_FRESH_SECONDS = 10.0
_INVITE_LIFETIME = 7 * DAY


class Access(ChatKeeper):
    """The list of who is let in, and who owns the bot."""

    def __init__(
        self,
        store: SessionStore,
        channels: Channels,
        *,
        is_open: bool,
        allowed: frozenset[int],
        owners: frozenset[int],
    ) -> None:
        self._store, self._is_open, self._allowed, self._owners = store, is_open, allowed, owners
        self._channels = channels
        self._claimed: set[int] = set()
        self._banned: set[int] = set()
        self._revision: bytes | None = None
        self._fresh_until = 0.0
        store.on_signal(self._hear)

    async def load(self) -> None:
        """Claimed owners and bans are held here, so that admitting a user needs no round trip."""
        [revision] = await self._store.get(_SCOPE, _REVISION)
        if revision is None or revision != self._revision:
            self._claimed, self._banned = await self._ids("owner/"), await self._ids("banned/")
        self._revision, self._fresh_until = revision, time.monotonic() + _FRESH_SECONDS

    def _hear(self, signal: Signal) -> None:
        if signal.topic == _SCOPE:
            self._fresh_until = 0.0

    async def _ids(self, prefix: str) -> set[int]:
        return {int(k.removeprefix(prefix)) async for k, _ in scan_all(self._store, _SCOPE, prefix)}

    async def admit(self, user: User, chat: Chat) -> User | None:
        """The user, with `is_owner` as it is now. None for a stranger."""
        if (channel := self._channels.get(chat.channel)) and not channel.needs_access_check:
            return user
        if time.monotonic() >= self._fresh_until:
            await self.load()
        if user.id in self._owners or user.id in self._claimed:
            return _as(user, is_owner=True)
        if self._is_open:
            is_banned = user.id in self._banned or chat.id in self._banned
            return None if is_banned else _as(user, is_owner=False)
        # No claim can succeed while the settings let anyone in, so `load` has seen every owner.
        if user.id in self._allowed or chat.id in self._allowed:
            return _as(user, is_owner=False)
        keys = f"owner/{user.id}", f"member/{user.id}", f"member/{chat.id}", f"was/{chat.id}"
        is_owner, *grants, former_id = await self._store.get(_SCOPE, *keys)
        if former_id:
            grants += await self._store.get(_SCOPE, f"member/{former_id.decode()}")
        if is_owner or any(grants) or int(former_id or 0) in self._allowed:
            return _as(user, is_owner=bool(is_owner))
        return None

    async def former(self, chat: Chat, *, ever: bool = False) -> Chat | None:
        """What a supergroup was before its upgrade. `/remove` parts the two, but not for `ever`."""
        keys = [f"was/{chat.id}", *([f"parted/{chat.id}"] if ever else [])]
        found = await self._store.get(_SCOPE, *keys) if chat.is_group else []
        former_id = next(filter(None, found), None)
        return replace(chat, id=int(former_id)) if former_id else None

    async def owners(self) -> set[int]:
        return {*self._owners, *await self._ids("owner/")}

    def is_in_settings(self, chat_or_user: int) -> bool:
        return chat_or_user in self._allowed | self._owners

    async def allow(self, chat_or_user: int) -> None:
        await self._change({f"member/{chat_or_user}": b"1", f"banned/{chat_or_user}": None})

    async def remove(self, chat_or_user: int) -> None:
        """Takes back all that was granted from the chat. On an open bot, that is a ban."""
        keys = [f"member/{chat_or_user}", f"owner/{chat_or_user}"]
        # A send to an upgraded group's old id links the two again, so that id's grant goes too.
        if former := await self.former(as_chat(chat_or_user)):
            keys += [f"member/{former.id}", f"was/{chat_or_user}"]
        parted = {f"parted/{chat_or_user}": str(former.id).encode()} if former else {}
        ban = {f"banned/{chat_or_user}": b"1"} if self._is_open else {}
        await self._change(dict.fromkeys(keys) | parted | ban)

    async def _change(self, records: Mapping[str, bytes | None]) -> None:
        await self._store.write(_revised(records))
        self._fresh_until = 0.0

    async def move(self, old: Chat, new: Chat) -> Writes:
        """A group keeps, under its new id, whatever rights or ban its old one has."""
        ban = {f"banned/{new.id}": b"1"} if old.id in self._banned else {}
        return _revised(ban, link(old, new))

    async def invite(self) -> str:
        code = secrets.token_urlsafe(16)
        put = Put(_SCOPE, f"code/{code}", b"member", _INVITE_LIFETIME)
        await self._store.write(Writes(puts=[put]))
        return code

    async def claim_code(self) -> str | None:
        """The code that makes its user the owner, while a closed bot has none.

        It is stored, so that every replica and every restart prints the same link.
        """
        if self._is_open or self._allowed or await self.owners():
            return None
        fresh = secrets.token_urlsafe(16)
        puts = [
            Put(_SCOPE, "claim", fresh.encode(), expect=None),
            Put(_SCOPE, f"code/{fresh}", b"owner"),
        ]
        with contextlib.suppress(Conflict):
            await self._store.write(Writes(puts=puts))
        [code] = await self._store.get(_SCOPE, "claim")
        return code.decode() if code else None

    async def role_for(self, code: str) -> Role | None:
        [role] = await self._store.get(_SCOPE, f"code/{code}")
        if role != b"owner":
            return "member" if role else None
        # An old link must not open a bot whose access has since been set in the settings.
        return None if self._is_open or self._allowed or self._owners else "owner"

    async def redeem(self, code: str, role: Role, user: User, welcome: list[Post]) -> bool:
        """Spends the code, grants the role and posts the welcome, all or nothing."""
        spend = Put(_SCOPE, f"code/{code}", None, expect=role.encode())
        try:
            await self._store.write(
                Writes(welcome, [spend, Put(_SCOPE, f"{role}/{user.id}", b"1")])
            )
        except Conflict:
            return False
        return True


def link(old: Chat, new: Chat) -> Put:
    """Lets a group in under its new id."""
    return Put(_SCOPE, f"was/{new.id}", str(old.id).encode())


def _revised(records: Mapping[str, bytes | None], *others: Put) -> Writes:
    """The signal tells other replicas at once, and the revision those that miss it."""
    puts = [Put(_SCOPE, key, value) for key, value in records.items()]
    revision = Put(_SCOPE, _REVISION, secrets.token_hex(8).encode())
    return Writes.of(*puts, *others, revision, Signal(_SCOPE, b""))


def _as(user: User, *, is_owner: bool) -> User:
    return user if user.is_owner == is_owner else replace(user, is_owner=is_owner)


async def present_id(store: SessionStore, chat: Chat) -> Chat:
    """The supergroup that a group has become, or else the chat itself."""
    if chat.is_group and int(chat.id) > _FIRST_SUPERGROUP:
        async for key, former_id in scan_all(store, _SCOPE, "was/"):
            if int(former_id) == chat.id:
                return replace(chat, id=int(key.removeprefix("was/")))
    return chat
