"""Fast JSON that survives half a surrogate pair, which hosts send when they split an emoji."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

Json = dict[str, Any]


def loads(data: bytes | str) -> Any:
    """Keeps lone surrogates, since the other half may be in the next event. Raises ValueError."""
    try:
        return from_json(data)
    except ValueError:
        try:
            return json.loads(data)
        except RecursionError:
            raise ValueError("JSON nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:
        return mend(json.dumps(value, ensure_ascii=False)).encode()


def mend(text: str) -> str:
    """Joins the halves of surrogate pairs and replaces any half that is left."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def storable(value: Any) -> Any:
    """A copy that any JSON library can write and read back."""
    return from_json(dumps(value))
