"""What people have sent, for the author's code: messages, and the files that a model may name."""

import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from proteus_bot.agent import ToolError
from proteus_bot.chat import Chat
from proteus_bot.documents.files import Files, Unreadable
from proteus_bot.messaging.channel import Channels
from proteus_bot.messaging.chat_data import ChatData, ChatKeeper
from proteus_bot.messaging.entries import Incoming, Invocation, SentFile
from proteus_bot.messaging.headers import unescape_headers
from proteus_bot.sent import Attachment, UserMessage, name_of_file
from proteus_bot.sessions.codec import Codec
from proteus_bot.store import Conflict, SessionStore, Writes

MAX_FILES = 2000
_PREFIX = "file"
_FILES, _SLOTS, _NEXT_SLOT = f"{_PREFIX}/", f"{_PREFIX}-slot/", f"{_PREFIX}-next"


@dataclass(frozen=True, slots=True)
class _KeptFile(SentFile):
    slot: int = -1
    """Its place in the ring of its chat's newest files."""


_FILE: Codec[_KeptFile] = Codec(_KeptFile, sparse=True)


@dataclass(frozen=True)
class Originals(ChatKeeper):
    """A file's name for the model is a key among its chat's data, so no other chat can use it."""

    store: SessionStore
    channels: Channels
    files: Files
    lifetime: float

    def message_of(self, entry: Incoming | Invocation) -> UserMessage | None:
        chat = entry.origin.chat
        attach = partial(self.attachment, chat)
        if entry.raw:
            return self.channels[chat.channel].message_from(json.loads(entry.raw), attach)
        if isinstance(entry, Incoming):
            return UserMessage(unescape_headers(entry.text), tuple(map(attach, entry.attachments)))
        if isinstance(entry.argument, dict) and _is_message(entry):
            return self.channels[chat.channel].message_from(entry.argument, attach)
        return None

    def files_of(self, entry: Incoming) -> dict[str, Attachment]:
        """By their names for the model: its own, and those of the message that it replies to."""
        message = self.message_of(entry) or UserMessage()
        files = [*message.files, *(message.reply_to.files if message.reply_to else ())]
        return {name_of_file(file): file for file in files}

    async def keep(
        self,
        write: Callable[[Writes], Awaitable[object]],
        chat: Chat,
        files: Collection[tuple[str, Attachment]],
    ) -> None:
        """Past `MAX_FILES`, those that were shown longest ago make room."""
        while True:
            with suppress(Conflict):  # another topic has taken these slots
                await write(await self._keeping(ChatData(self.store, chat), files))
                return

    async def _keeping(self, data: ChatData, files: Collection[tuple[str, Attachment]]) -> Writes:
        first = int((before := await data.get(_NEXT_SLOT)) or 0)
        slots = [(first + n) % MAX_FILES for n in range(len(files))]
        writes = Writes.of(data.put(_NEXT_SLOT, b"%d" % (slots[-1] + 1), self.lifetime, before))
        holders = [key.decode() async for _, key in data.each_of([f"{_SLOTS}{n}" for n in slots])]
        async for key, value in data.each_of(holders):
            if _FILE.decode(value).slot in slots:  # or it has been shown again since
                writes.add(data.put(key, None))
        for slot, (name, file) in zip(slots, files, strict=True):
            kept = _KeptFile(file.file_id, file.name, file.mime_type, file.size, slot=slot)
            writes.add(data.put(key := _FILES + name, _FILE.encode(kept), self.lifetime))
            writes.add(data.put(f"{_SLOTS}{slot}", key.encode(), self.lifetime))
        return writes

    async def named(self, chat: Chat, names: Sequence[str]) -> dict[str, Attachment]:
        records = ChatData(self.store, chat).each_of([_FILES + name for name in names])
        return {
            key.removeprefix(_FILES): self.attachment(chat, _FILE.decode(value))
            async for key, value in records
        }

    async def move(self, old: Chat, new: Chat) -> Writes:
        return await ChatData(self.store, old).move(_PREFIX, new, self.lifetime)

    def attachment(self, chat: Chat, file: SentFile) -> Attachment:
        fetch = partial(self._read, chat.channel, file)
        return Attachment(file.name, file.mime_type, file.size, file.ref, fetch)

    async def _read(self, channel: str, file: SentFile) -> bytes:
        try:
            return await self.files.original(channel, file)
        except Unreadable as problem:
            raise ToolError(str(problem)) from None


def as_sent(file: Attachment) -> SentFile:
    return SentFile(file.file_id, file.name, file.mime_type, file.size)


def _is_message(entry: Invocation) -> bool:
    return (entry.update_type or "").endswith(("message", "channel_post"))
