"""Babel writes random values in each language's ways, and none may come back as another."""

import random
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal

import pytest
from babel.dates import format_date, format_time
from babel.numbers import format_currency, format_decimal

from proteus_bot.answers import Invalid
from tests.answers.reading import NOW, read

SHIPPED = ["en", "de", "es", "pt", "ru", "zh"]
OTHERS = ["en_GB", "en_IN", "de_CH", "fr", "it", "pl", "uk", "tr", "ja", "ko", "hu", "ar", "fi"]
DIGITS = "0 1 4 12 31 007 2027 9999 99999999999999999999 ٣ ３ ² . , : / - + ' $ €"
WORDS = "march mar friday next tomorrow in days pm at T Z th yes midnight 年 月 日 点 周"
PIECES = [*DIGITS.split(), *WORDS.split(), *"\0\ud800\u200f", *" " * 8]


@pytest.mark.parametrize("language", SHIPPED + OTHERS)
def test_a_value_is_read_as_itself_or_refused(language):
    dice = random.Random(language)
    for _ in range(150):
        amount = Decimal(dice.randrange(-(10**9), 10**9) // 10 ** dice.randrange(8))
        fraction, money = amount.scaleb(-dice.randrange(5)), amount.scaleb(-2)
        day = NOW.date() + timedelta(dice.randrange(-20_000, 3_000))
        hour = time(dice.randrange(24), dice.randrange(60))
        clear = [
            (Decimal, format_currency(money, "EUR", locale=language), money),
            (int, format_decimal(amount, locale=language), amount),
            (date, format_date(day, "long", language), day),
            (date, format_date(day, "full", language), day),
        ]
        unclear = [
            (Decimal, format_decimal(fraction, "#,##0.####", locale=language), fraction),
            (date, format_date(day, "short", language), day),
            (date, format_date(day, "medium", language), day),
        ]
        on_the_clock = format_time(hour, "short", locale=language)
        is_clear = not re.fullmatch(r"[1-6]:\d\d", on_the_clock)
        (clear if is_clear else unclear).append((time, on_the_clock, hour))
        for kind, typed, value in clear if language in SHIPPED else []:
            assert read(kind, typed, language) == value, typed
        for kind, typed, value in clear + unclear:
            with suppress(Invalid):
                assert read(kind, typed, language) == value, typed


@pytest.mark.parametrize("kind", [int, float, Decimal, bool, date, time, datetime, Literal["a"]])
def test_any_text_gives_a_value_or_a_reason(kind):
    dice, reasons = random.Random(17), set()
    for _ in range(2000):
        typed = "".join(dice.choices(PIECES, k=dice.randrange(8)))
        try:
            value = read(kind, typed, dice.choice([*SHIPPED, None]))
        except Invalid as reason:
            reasons.add(str(reason))
        else:
            assert type(value) is kind or value == "a", typed
    assert all(reason and "{" not in reason for reason in reasons)
