"""What buttons carry. Telegram lets a client send any data, so none of it is taken on trust."""

import base64
import hmac
import re

from proteus_bot.chat import Button, Chat
from proteus_bot.messaging import flows
from proteus_bot.messaging.cards import ID_PATTERN, Verdict

_MAX_BYTES = 64
_SIGNATURE_CHARS = 12
_VERDICTS: dict[str, Verdict] = {"y": "approved", "n": "denied"}
_DECISION = re.compile(rf"([yn]):({ID_PATTERN.pattern})")


def decision_data(approval_id: str, approve: bool) -> str:
    return f"{'y' if approve else 'n'}:{approval_id}"


def read_decision(data: str) -> tuple[str, Verdict] | None:
    match = _DECISION.fullmatch(data)
    return (match[2], _VERDICTS[match[1]]) if match else None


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
