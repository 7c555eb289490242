"""All that a person can do on the page."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, Field, TypeAdapter

from proteus_bot.testing.playground.open_telegram import OpenTelegram
from proteus_bot.testing.playground.pastes import pieces_of
from proteus_bot.testing.playground.people import BOT_USERNAME
from proteus_bot.testing.telegram import Chat, ChatMessage, User
from proteus_bot.testing.telegram.content import MAX_CAPTION, MAX_TEXT

_PRESS_SECONDS = 5
_START_LINK = re.compile(rf"https://t\.me/{BOT_USERNAME}(?:\?start=([\w-]*))?")


class Refused(Exception):
    """Telegram's apps would not let that be done. The words are for the person."""


def find_message(chat: Chat, message_id: int) -> ChatMessage:
    return {message.id: message for message in chat.transcript}[message_id]


class _InChat(BaseModel):
    chat: int
    topic: int | None = None
    user: int

    async def carry_out(self, telegram: OpenTelegram) -> str:
        """Returns what this person alone is told."""
        chat = telegram.conversation(self.chat, self.topic)
        user = telegram.people[self.user if chat.id < 0 else chat.id]
        try:
            return await self._do(telegram, chat, user) or ""
        except KeyError:
            raise
        except (LookupError, PermissionError) as error:
            raise Refused(str(error)) from None

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> str | None:
        raise NotImplementedError


class _Upload(BaseModel):
    name: str
    data: Base64Bytes
    is_photo: bool = False


class _Send(_InChat):
    kind: Literal["send"]
    text: str = ""
    file: _Upload | None = None
    reply_to: int | None = None

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> None:
        text, file = self.text.strip(), self.file
        quoted = find_message(chat, self.reply_to) if self.reply_to else None
        if file:
            caption, text = (text, "") if len(text) <= MAX_CAPTION else ("", text)
            if file.is_photo:
                chat.send_photo(file.data, caption, user=user, reply_to=quoted)
            else:
                chat.send_document(file.data, file.name, caption, user=user, reply_to=quoted)
        for piece in pieces_of(text):
            chat.send(piece, user=user, reply_to=quoted)


class _Edit(_InChat):
    kind: Literal["edit"]
    message: int
    text: str

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> None:
        message, text = find_message(chat, self.message), self.text.strip()
        limit = MAX_CAPTION if message.file else MAX_TEXT
        if message.sender.id != user.id:
            raise Refused(f"Only {message.sender.name} can edit that message.")
        if len(text) > limit:
            raise Refused(f"An edit can have {limit:,} characters, and this has {len(text):,}.")
        if not (text or message.file):
            raise Refused("A message cannot be left empty.")
        if text != message.text:
            chat.edit(message, text)


class _Press(_InChat):
    kind: Literal["press"]
    message: int
    data: str

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> str:
        press = chat.press_data(self.data, message=find_message(chat, self.message), user=user)
        with suppress(TimeoutError):
            return await press.answer(_PRESS_SECONDS)
        return "The bot has not answered the press."


class _Key(_InChat):
    """Of a reply keyboard."""

    kind: Literal["key"]
    message: int
    label: str

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> None:
        chat.press(self.label, user=user, message=find_message(chat, self.message))


class _Pay(_InChat):
    kind: Literal["pay"]
    invoice: int | str
    """A message's id, or a link."""

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> str:
        invoice = self.invoice
        payment = chat.pay(
            find_message(chat, invoice) if isinstance(invoice, int) else invoice, user=user
        )
        if await payment.outcome() in ("paid", "refunded"):
            return "Paid, with pretend money."
        return f"Not paid. {payment.error or 'The bot has not answered the checkout in time.'}"


class _Start(_InChat):
    """A deep link to the bot, which leads to one's own chat with it."""

    kind: Literal["start"]
    url: str

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> None:
        if not (link := _START_LINK.fullmatch(self.url)):
            raise Refused("The playground cannot open that link.")
        telegram.private(user).send(f"/start {link[1] or ''}".strip())


class _Stop(_InChat):
    kind: Literal["stop"]

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> None:
        if chat.draft and chat.draft.can_stop:
            chat.stop_draft()
        else:
            chat.send("/stop", user=user)


class _Topics(_InChat):
    """Makes a group a forum, or gives a forum another topic."""

    kind: Literal["topics"]

    async def _do(self, telegram: OpenTelegram, chat: Chat, user: User) -> None:
        if telegram.is_forum(chat.id):
            telegram.add_topic(chat.id)
        telegram.turn_on_topics(chat.id)


class _Language(BaseModel):
    kind: Literal["language"]
    user: int
    language: str = Field(pattern=r"^[a-z]{2,3}(-[a-z]{2,4})?$")

    async def carry_out(self, telegram: OpenTelegram) -> str:
        people = telegram.people
        people[self.user] = replace(people[self.user], language_code=self.language)
        return ""


class _Person(BaseModel):
    """Someone whom the bot's own code knows by their id."""

    kind: Literal["person"]
    id: int = Field(gt=0, lt=2**52)
    name: str = Field("", max_length=64)

    async def carry_out(self, telegram: OpenTelegram) -> str:
        if taken := {telegram.bot.id: telegram.bot, **telegram.people}.get(self.id):
            raise Refused(f"{taken.name} has that id.")
        telegram.private(telegram.meet(self.id, self.name.strip()))
        return ""


_Action = _Send | _Edit | _Press | _Key | _Pay | _Start | _Stop | _Topics | _Language | _Person
ACTION: TypeAdapter[_Action] = TypeAdapter(Annotated[_Action, Field(discriminator="kind")])
