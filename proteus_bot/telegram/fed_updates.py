"""Turns what a program feeds the bot back into an update as Telegram sent it."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

from pydantic import BaseModel

Update = Mapping[str, Any] | bytes | str | BaseModel

_WIRE_NAMES = {"from_user": "from"}  # in a dump that was made without aliases


def as_update(given: object) -> dict[str, Any]:
    """A copy that holds only JSON's types. Raises `ValueError` for what is no update."""
    kind = type(given).__name__
    try:
        if isinstance(given, bytes | bytearray | str):
            given = json.loads(given)
            kind = f"JSON {type(given).__name__}"
        update = _plain(given) if isinstance(given, Mapping | BaseModel) else None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise _no_update(f"the {kind} is not JSON") from None
    except RecursionError:
        raise _no_update("it is nested too deeply") from None
    if not isinstance(update, dict):
        raise _no_update(f"got {'None' if given is None else kind}")
    if type(update.get("update_id")) is not int:
        raise _no_update(f"the {kind} has no integer update_id")
    return update


def _no_update(cause: str) -> ValueError:
    return ValueError(
        f"This is not a Telegram update: {cause}. Pass one whole Update, and not the message in "
        "it, as a dict, as JSON or as a pydantic object."
    )


def _plain(value: Any) -> Any:
    match value:
        case Enum():
            return _plain(value.value)
        case None | str() | int() | float():
            return value
        case BaseModel():
            return _plain(value.model_dump(by_alias=True, warnings=False))
        case Mapping():
            present = ((str(name), item) for name, item in value.items() if not _is_absent(item))
            return {_WIRE_NAMES.get(name, name): _plain(item) for name, item in present}
        case list() | tuple():
            return [_plain(item) for item in value]
        case datetime():
            return round(value.timestamp())
        case timedelta():
            return round(value.total_seconds())
    raise _no_update(f"it holds a value of type {type(value).__name__}, which JSON cannot")


def _is_absent(value: object) -> bool:
    """Telegram leaves such a field out. aiogram fills some of those with its `Default`."""
    return value is None or type(value).__name__ == "Default"
