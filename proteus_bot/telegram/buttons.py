"""What buttons carry. Telegram lets a client send any data, so none of it is taken on trust."""

import base64
import hmac
import re
from dataclasses import dataclass
from typing import Any

from proteus_bot.chat import Button, Chat
from proteus_bot.messaging import flows
from proteus_bot.messaging.cards import ID_PATTERN, Verdict, Wish

_MAX_BYTES = 64
_SIGNATURE_CHARS = 12
_RULINGS: dict[str, Verdict | Wish] = {"y": "approved", "n": "denied", "r": "reason", "e": "edit"}
_LETTERS = {ruling: letter for letter, ruling in _RULINGS.items()}
_DECISION = re.compile(rf"([ynre]):({ID_PATTERN.pattern})(?::([0-9]{{1,3}}):([0-9]{{1,3}}))?")


@dataclass(frozen=True, slots=True)
class Decision:
    """One of a card's buttons. The fields are as in `Press`."""

    approval: str
    ruling: Verdict | Wish
    revision: int = 0
    argument: int = 0

    @property
    def data(self) -> str:
        """Without zeros, as format version 1 wrote it."""
        numbers = f":{self.revision}:{self.argument}" if self.revision or self.argument else ""
        return f"{_LETTERS[self.ruling]}:{self.approval}{numbers}"


def read_decision(data: str) -> Decision | None:
    if match := _DECISION.fullmatch(data):
        return Decision(match[2], _RULINGS[match[1]], int(match[3] or 0), int(match[4] or 0))
    return None


def approval_on(markup: Any) -> str | None:
    """The id of the approval, if these are a card's buttons."""
    match markup:
        case {"inline_keyboard": [[{"callback_data": str(data)}, *_], *_]}:
            return decision.approval if (decision := read_decision(data)) else None
    return None


def is_ours(data: str) -> bool:
    """Of a card or a flow's question, and not of the author's. It checks no signature."""
    return bool(read_decision(data)) or data[_SIGNATURE_CHARS:].startswith(f"{flows.BUTTON}:")


class Signer:
    """A custom button's data is signed for its chat, so a handler gets only what the bot sent."""

    def __init__(self, token: str) -> None:
        self._key = hmac.digest(token.encode(), b"buttons", "sha256")

    def sign(self, chat: Chat, button: Button) -> str:
        content = f"{button.name}:{button.data}"
        if len(content.encode()) > (room := _MAX_BYTES - _SIGNATURE_CHARS):
            raise ValueError(
                f"The name and data of the button {button.label!r} exceed {room - 1} bytes. "
                "Store the data elsewhere, and pass its id."
            )
        return self._signature(chat, content) + content

    def read(self, chat: Chat, data: str) -> tuple[str, str] | None:
        """The button's name and data."""
        signature, content = data[:_SIGNATURE_CHARS], data[_SIGNATURE_CHARS:]
        if not hmac.compare_digest(signature.encode(), self._signature(chat, content).encode()):
            return None
        name, _, value = content.partition(":")
        return name, value

    def _signature(self, chat: Chat, content: str) -> str:
        where = chat.key.partition(":")[2]
        digest = hmac.digest(self._key, f"{where}:{content}".encode(), "sha256")
        return base64.urlsafe_b64encode(digest)[:_SIGNATURE_CHARS].decode()
