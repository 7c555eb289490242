from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from proteus_bot import UserMessage
from proteus_bot.answers import Invalid, Reader, question_for
from proteus_bot.languages import Languages

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 6, 15, 0, tzinfo=BERLIN)  # a Wednesday
LANGUAGES = Languages(None)
TEXTS = LANGUAGES.texts("en")


def read(kind, typed, language="en", now=NOW, choices=None, **about):
    message = UserMessage(typed) if isinstance(typed, str) else typed
    reader = Reader(LANGUAGES.texts(language), language, now, **about)
    return question_for(kind, choices).read(message, reader)


def refusal(*arguments, **options):
    with pytest.raises(Invalid) as raised:
        read(*arguments, **options)
    return str(raised.value)


def either(first, second, language="en"):
    return LANGUAGES.texts(language).answer_ambiguous.format(first=first, second=second)
