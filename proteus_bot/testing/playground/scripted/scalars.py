"""The strings and numbers worth trying for a JSON schema, the most natural first."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from itertools import islice

from proteus_bot.llm.schemas import Json
from proteus_bot.sent import FILE_NAME
from proteus_bot.testing.playground.scripted.patterns import matching

SOME_FILE = "file-00000000"
"""Stands for an `Attachment`, until the stand-in puts the chat's latest file in its place."""

_MOST_MATCHES = 12
_WORDS = ("example", "sample", "EXAMPLE", "12345", "ada@example.com", "two words")
_HINT = re.compile(r"(?:such as|e\.g\.|for example),? [\"'`]?([^\s\"'`,;)]*\w)", re.IGNORECASE)
# A schema does not say that a date must be in the past, or after another.
_DAYS_AHEAD = (1, 2, -1, 400, -400, 11_000, -11_000)
_MOMENTS = {"date": ["%Y-%m-%d"], "date-time": ["%Y-%m-%dT12:00:00Z", "%Y-%m-%dT12:00:00"]}
_FORMATS = {
    "time": ["12:00:00", "18:00:00", "12:00:00Z"],
    "duration": ["PT1H", "P1D", "PT1S", "P400D"],
    "(idn-)?email": ["ada@example.com"],
    "name-email": ["Ada <ada@example.com>"],
    "(multi-host-)?[ui]ri(-reference)?|url": ["https://example.com/"],
    "(idn-)?hostname": ["example.com"],
    "ipv(4|any)(address)?": ["192.0.2.1"],
    "ipv(4|any)(network|interface)": ["192.0.2.0/24"],
    "ipv6": ["2001:db8::1"],
    "ipv6(network|interface)": ["2001:db8::/32"],
    "base64(url)?|byte": ["ZXhhbXBsZQ=="],
    "json-string": ["{}", "[]", "1"],
    "json-pointer": ["/example"],
    "directory-path": ["."],
    "zoneinfo": ["Europe/Berlin"],
    "fraction": ["1/2"],
}


def strings(schema: Json) -> Iterator[str]:
    shortest, longest = int(schema.get("minLength", 0)), int(schema.get("maxLength", 10_000))
    description = schema.get("description", "")
    if FILE_NAME.search(description):
        yield SOME_FILE
    fitting = [*_in_format(str(schema.get("format")))] or [*_HINT.findall(description), *_WORDS]
    if "pattern" in schema:
        fits = (m for m in matching(schema["pattern"], shortest) if len(m) >= shortest)
        matches = [*islice(fits, _MOST_MATCHES)]
        # The words come last, as they may fit a pattern that could not be read.
        fitting = [*fitting, *matches] if "format" in schema else [*matches, *fitting]
    yield from (text for text in fitting if text and shortest <= len(text) <= longest)
    yield from (word.ljust(shortest, "x")[:longest] for word in _WORDS)
    yield SOME_FILE  # the author's own description may have replaced that of an Attachment


def _in_format(name: str) -> Iterator[str]:
    today = datetime.now(UTC)
    for days in _DAYS_AHEAD:
        yield from map((today + timedelta(days)).strftime, _MOMENTS.get(name, ()))
    if uuid := re.fullmatch(r"uuid(\d?)", name):
        yield from (f"123e4567-e89b-{uuid[1] or 4}2d3-a456-42661417400{end}" for end in range(3))
    for names, examples in _FORMATS.items():
        if re.fullmatch(names, name):
            yield from examples


def moments_near(bound: object) -> Iterator[str]:
    """For a date's bound, which a schema cannot hold and only a validator names."""
    for kind in (date, datetime):
        with suppress(ValueError, OverflowError):
            moment = kind.fromisoformat(str(bound))
            yield from ((moment + timedelta(days)).isoformat() for days in (0, 1, -1))
            return


def numbers(schema: Json) -> Iterator[float]:
    names = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
    given = {n: Fraction(str(schema[n])) for n in names if _is_number(schema.get(n))}
    step, is_whole = given.pop("multipleOf", None), schema.get("type") == "integer"
    if is_whole:
        step = Fraction(step.numerator if step else 1)
    bounds = [*given.values()]
    usual = [Fraction(n) for n in (*(() if is_whole else ("1.5",)), 1, 2, 3, 10, 100, 0, -1)]
    middle = [(min(bounds) + max(bounds)) / 2] if bounds else []
    for near in (*usual, *bounds, *(bound + by for bound in bounds for by in (1, -1)), *middle):
        rounded = [f(near / step) * step for f in (math.ceil, math.floor)] if step else [near]
        for number in rounded:
            if (
                given.get("minimum", number) <= number <= given.get("maximum", number)
                and given.get("exclusiveMinimum", -math.inf) < number
                and number < given.get("exclusiveMaximum", math.inf)
            ):
                yield int(number) if number.denominator == 1 else float(number)


def _is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))
