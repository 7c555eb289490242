"""Telegram as a `Channel`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from proteus_bot.chat import Chat, File, User, has_group_limits
from proteus_bot.languages import Languages
from proteus_bot.logs import get_logger
from proteus_bot.messaging.cards import Card, Press, PressOutcome
from proteus_bot.messaging.channel import (
    Channel,
    FileTooLarge,
    FileUnavailable,
    LiveTurn,
    Pace,
    Part,
    Preview,
    Reply,
    TryLater,
)
from proteus_bot.messaging.entries import Incoming, SentFile
from proteus_bot.sent import Attachment, UserMessage
from proteus_bot.tasks import cancel
from proteus_bot.telegram import calls, content, delivery
from proteus_bot.telegram.api import BotApi, TelegramError, patiently
from proteus_bot.telegram.buttons import Signer
from proteus_bot.telegram.cards import card_parts
from proteus_bot.telegram.keyboards import markup_of
from proteus_bot.telegram.previews import Previews, Streaming, TurnPreview, reply_to
from proteus_bot.telegram.rendering import Formatted, render, render_cut_off, split, utf16_length
from proteus_bot.telegram.types import Message

log = get_logger(__name__)

MAX_DOWNLOAD = 20 << 20
MAX_UPLOAD = 50 << 20
_MAX_PRESS_ANSWER = 200
_HEADROOM = 0.95
_PRIVATE_RATE, _GROUP_RATE = 1.0, 20 / 60


class TelegramChannel(Channel):
    """Renders, paces and sends to Telegram's chats, and fetches their files."""

    needs_access_check = True
    text_interval = 0.4  # a frame comes at most once a second

    def __init__(
        self,
        api: BotApi,
        signer: Signer,
        languages: Languages,
        streaming: Streaming,
        send_rate: float,
    ) -> None:
        self._api, self._signer, self._send_rate = api, signer, send_rate
        self._languages = languages
        self._previews = Previews(api, streaming)
        self._background: set[asyncio.Task[None]] = set()

    def prepare(self, chat: Chat, outgoing: Reply | Card) -> list[Part]:
        if isinstance(outgoing, Card):
            return card_parts(chat, outgoing, self._languages)
        if (reply := outgoing).call:
            return [calls.part_for(chat, reply.call, MAX_UPLOAD)]
        if reply.removes_buttons:
            return [Part(chat, delivery.NO_BUTTONS)]
        messages = self._rendered(reply) if reply.is_markdown else split(_plain(reply))
        payloads: list[dict[str, Any]] = [
            {"text": message.text, "entities": message.entities or None, **reply_to(reply.to)}
            for message in messages
        ]
        if markup := markup_of(reply, chat, self._signer):
            if not payloads:
                raise ValueError("Buttons need a text to go with.")
            payloads[-1]["reply_markup"] = markup
        if reply.edits:
            if not payloads:
                raise ValueError("An edit needs a text.")
            payloads[0]["edits"] = chat.id, reply.edits.message_id, reply.edits.has_text
        if reply.file:
            return _with_file(chat, reply.file, payloads)
        if reply.preview and self._previews.mode(chat) == "edits":
            first, *rest = payloads or [{}]
            return [Part(chat, first, key=reply.preview), *(Part(chat, more) for more in rest)]
        return [Part(chat, payload) for payload in payloads]

    def _rendered(self, reply: Reply) -> list[Formatted]:
        if reply.stop_reason not in ("stopped", "truncated"):
            return render(reply.text)
        texts = self._languages.of(reply.to.user if reply.to else None)
        notice = texts.stopped if reply.stop_reason == "stopped" else texts.truncated
        return render_cut_off(reply.text, notice)

    async def deliver(self, part: Part, replaces: str | None, failures: int) -> str:
        try:
            return await delivery.deliver(self._api, part, replaces, failures)
        except TryLater as error:
            self._previews.hush(part.chat, error.seconds or 0)
            raise

    def preview(self, turn: LiveTurn) -> Preview:
        return TurnPreview(self._previews, turn)

    def pace(self, chat: Chat) -> Pace | None:
        if not self._send_rate:
            return None
        rate = _GROUP_RATE if has_group_limits(chat) else _PRIVATE_RATE
        return Pace(chat=1 / (rate * _HEADROOM), overall=1 / (self._send_rate * _HEADROOM))

    async def acknowledge(self, press: Press, outcome: PressOutcome) -> None:
        texts = self._languages.of(press.origin.user)
        refusals = {"forbidden": texts.not_your_decision, "closed": texts.approval_closed}
        refusals["outdated"] = texts.card_outdated
        self.answer_press(press.id, refusals.get(outcome))

    def words_of(self, chat: Chat, card: Card) -> list[str]:
        payloads = (part.payload for part in card_parts(chat, card, self._languages))
        return [payload.get("filename") or payload["text"] for payload in payloads]

    def answer_press(self, press_id: str, text: str | None = None) -> None:
        """In the background, so that a slow answer holds up no other press."""
        text = text and text[:_MAX_PRESS_ANSWER]
        self._in_background("answerCallbackQuery", callback_query_id=press_id, text=text)

    def show_waiting(self, chat: Chat) -> None:
        if self._previews.may_show_waiting(chat):
            place = {"chat_id": chat.id, "message_thread_id": chat.topic}
            self._in_background("sendChatAction", action="typing", **place)

    def _in_background(self, method: str, **params: object) -> None:
        async def call() -> None:
            try:
                await self._api.call(method, **params)
            except TelegramError as error:
                log.debug("%s failed: %s", method, error)

        task = asyncio.create_task(call())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def fetch(self, ref: str, size: int = 0) -> bytes:
        async def download() -> bytes:
            file = await self._api.call("getFile", file_id=ref)
            return await self._api.download(file["file_path"], MAX_DOWNLOAD)

        try:
            if size <= MAX_DOWNLOAD and len(data := await patiently(download)) <= MAX_DOWNLOAD:
                return data
        except TelegramError as error:
            if not error.says("file is too big"):
                raise FileUnavailable(error.description) from None
        raise FileTooLarge(MAX_DOWNLOAD)

    def message_from(
        self, raw: dict[str, Any], attach: Callable[[SentFile], Attachment]
    ) -> UserMessage:
        message = Message.model_validate(raw)
        target = self.message_from(raw["reply_to_message"], attach) if message.replied_to else None
        files = tuple(map(attach, content.originals(message)))
        contact, location = raw.get("contact"), raw.get("location")
        return UserMessage(content.words(message), files, contact, location, target, raw)

    def without_quote(self, message: Incoming) -> Incoming:
        return content.without_quote(message)

    async def may_have_topics(self, chat: Chat) -> bool:
        with suppress(TelegramError):
            return bool((await self._api.call("getChat", chat_id=chat.id)).get("is_forum"))
        return True

    async def is_admin(self, chat: Chat, user: User) -> bool:
        async def ask(method: str, **params: object) -> Any:
            return await patiently(lambda: self._api.call(method, chat_id=chat.id, **params))

        # Unless the bot is an admin itself, Telegram may refuse this, or not find the member.
        with suppress(TelegramError):
            status = (await ask("getChatMember", user_id=user.id)).get("status")
            if status != "left":
                return status in ("creator", "administrator")
        try:
            admins = await ask("getChatAdministrators")
        except TelegramError as error:
            log.warning("Could not check who is an admin, so the press does not count: %s", error)
            return False
        return any(admin["user"]["id"] == user.id for admin in admins)

    async def close(self) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=1)
            await cancel(*self._background)


def _plain(reply: Reply) -> Formatted:
    text, user = reply.text, reply.notifies
    if not (user and isinstance(user.id, int)):
        return Formatted(text, [])
    name = user.name or str(user.id)
    before, found, _ = text.partition(name)
    offset, words = (utf16_length(before), name) if found else (0, text[:1])
    who = {"id": user.id, "is_bot": False, "first_name": name}
    mention = {"type": "text_mention", "offset": offset, "length": utf16_length(words), "user": who}
    return Formatted(text, [mention])


def _with_file(chat: Chat, file: File, texts: list[dict[str, Any]]) -> list[Part]:
    if not 0 < len(file.data) <= MAX_UPLOAD:
        raise ValueError(
            f"Telegram takes files of 1 byte to {MAX_UPLOAD >> 20} MB, unlike {file.name}."
        )
    is_short = len(texts) == 1 and len(texts[0]["text"]) <= delivery.MAX_CAPTION
    caption = texts.pop() if is_short else {}
    payload = {"filename": file.name, "is_photo": file.is_photo, **caption}
    return [Part(chat, payload, file.data), *(Part(chat, text) for text in texts)]
