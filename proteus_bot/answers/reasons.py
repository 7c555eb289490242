"""Words pydantic's complaints for the person who gave the answer."""

import re
from collections.abc import Sequence
from datetime import date, time
from typing import get_args

from pydantic_core import ErrorDetails
from pydantic_core.core_schema import ErrorType

from proteus_bot.texts import Texts

_PYDANTICS_OWN = frozenset(get_args(ErrorType))
_LIMITS = {
    "greater_than": ("answer_above", "gt"),
    "greater_than_equal": ("answer_at_least", "ge"),
    "less_than": ("answer_below", "lt"),
    "less_than_equal": ("answer_at_most", "le"),
    "multiple_of": ("answer_multiple", "multiple_of"),
    "string_too_short": ("answer_too_short", "min_length"),
    "string_too_long": ("answer_too_long", "max_length"),
    "too_short": ("answer_too_few", "min_length"),
    "too_long": ("answer_too_many", "max_length"),
    "decimal_max_places": ("answer_places", "decimal_places"),
    "decimal_max_digits": ("answer_digits", "max_digits"),
    "decimal_whole_digits": ("answer_digits", "whole_digits"),
}
_LIMITS_IN_TIME = {
    "gt": "answer_after",
    "ge": "answer_earliest",
    "lt": "answer_before",
    "le": "answer_latest",
}


def reason(errors: Sequence[ErrorDetails], texts: Texts) -> str:
    """Of the first that has more to say than that the form is wrong: a union has several."""
    return next(filter(None, (_worded(error, texts) for error in errors)), texts.answer_invalid)


def is_from_a_validator(error: ErrorDetails) -> bool:
    return error["type"] not in _PYDANTICS_OWN - {"value_error", "assertion_error"}


def _worded(error: ErrorDetails, texts: Texts) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind in ("too_short", "too_long") and isinstance(error["input"], str):
        # So pydantic names a length that is checked after a validator, and that of a secret.
        kind = f"string_{kind}" if context.get("field_type") == "Value" else kind
    if kind in _LIMITS:
        name, key = _LIMITS[kind]
        if isinstance(error["input"], date | time):
            name = _LIMITS_IN_TIME.get(key, name)
        return str(getattr(texts, name)).format(limit=_shown(context.get(key, "")))
    if kind in ("date_future", "datetime_future"):
        return texts.answer_future
    if kind in ("date_past", "datetime_past"):
        return texts.answer_past
    if kind.startswith("url_"):
        return texts.answer_link
    if kind in ("value_error", "assertion_error"):
        return str(context.get("error", ""))
    return "" if kind in _PYDANTICS_OWN or kind.startswith("ip_") else error["msg"]


def _shown(limit: object) -> str:
    """Without the zeros that a float or a time trails."""
    if isinstance(limit, float):
        return str(limit).removesuffix(".0")
    text = re.sub(r"(?<=\d)T(?=\d)", " ", str(limit))
    return re.sub(r"(?<![:\d])(\d\d:\d\d):00", r"\1", text).replace("Z", " UTC")
