"""The author's inline buttons and reply keyboards. What Telegram would refuse raises at once, as
it would take the whole message with it."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from proteus_bot.chat import Button, Chat
from proteus_bot.messaging.channel import Reply
from proteus_bot.telegram.buttons import Signer
from proteus_bot.telegram.rendering.markdown import is_web_url

Json = dict[str, Any]

_MOST_IN_A_ROW, _MOST_BUTTONS = 8, 100  # Telegram drops the rest without a word
_MOST_KEYS_IN_A_ROW, _MOST_KEYS = 12, 300


def markup_of(reply: Reply, chat: Chat, signer: Signer) -> Json | None:
    if reply.forces_reply:
        return {"force_reply": True, "selective": chat.is_group}
    if reply.buttons and reply.keyboard is not None:
        raise ValueError("A message has buttons= or keyboard=, and not both. Send two.")
    if reply.keyboard is None:
        rows = _rows(
            reply.buttons, lambda b: _button(b, chat, signer), _MOST_IN_A_ROW, _MOST_BUTTONS
        )
        return {"inline_keyboard": rows} if rows else None
    if rows := _rows(reply.keyboard, _key, _MOST_KEYS_IN_A_ROW, _MOST_KEYS):
        asks = (name for row in rows for key in row for name in key if name.startswith("request_"))
        if chat.is_group and (request := next(asks, None)):
            raise ValueError(f"Telegram allows a key with {request} only in a private chat.")
        return {"keyboard": rows, "resize_keyboard": True} | (
            {"one_time_keyboard": True} if reply.asks else {}
        )
    return {"remove_keyboard": True}


def _rows(
    given: Sequence[Any], read: Callable[[Any], Json], wide: int, most: int
) -> list[list[Json]]:
    if isinstance(given, str | dict | Button):
        raise TypeError(f"Give a list of buttons, as in [{given!r}].")
    rows = [[*map(read, row if isinstance(row, list | tuple) else [row])] for row in given]
    if any(len(row) > wide for row in rows) or sum(map(len, rows)) > most:
        raise ValueError(
            f"Telegram shows at most {wide} of these buttons in a row, and {most} in all."
        )
    if not all(str(one.get("text", "")).strip() for row in rows for one in row):
        raise ValueError("Each button needs a text.")
    return [row for row in rows if row]


def _button(button: object, chat: Chat, signer: Signer) -> Json:
    if not isinstance(button, Button):
        written = _as_given(button, "buttons= takes a Button")
    elif button.url:
        written = {"text": button.label, "url": button.url}
    else:
        written = {"text": button.label, "callback_data": signer.sign(chat, button)}
    label, url = written.get("text"), str(written.get("url", "tg://"))
    if not written.keys() - {"text", "style"}:
        raise ValueError(f"The button {label!r} does nothing. Give it a url, or use a Button.")
    if not (url.startswith("tg://") or is_web_url(url)):
        raise ValueError(
            f"Telegram refuses the url of the button {label!r}. "
            "Give a whole public address, beginning with https:// or tg://."
        )
    return written


def _key(key: object) -> Json:
    return {"text": key} if isinstance(key, str) else _as_given(key, "keyboard= takes a text")


def _as_given(button: object, takes: str) -> Json:
    if not isinstance(button, dict):
        raise TypeError(f"{takes} or a dict, or a list of those as a row, and not {button!r}.")
    plain: Json = to_jsonable_python(button)
    return {name: value for name, value in plain.items() if value is not None}
