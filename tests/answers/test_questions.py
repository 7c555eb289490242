import subprocess
import sys
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address
from typing import Annotated, Any, Literal, NewType
from uuid import UUID

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    PositiveInt,
    SecretStr,
    StrictInt,
)

from proteus_bot import Attachment, Contact, Location, Texts, UserMessage
from proteus_bot.answers import question_for
from tests.answers.reading import LANGUAGES, TEXTS, either, read, refusal

PHOTO, SCAN = (Attachment(name, "image/png", 1, name, None) for name in "ab")
ANN = {"phone_number": "+4912", "first_name": "Ann"}
ULM = {"latitude": 48.4, "longitude": 10.0}
ID = "12345678-1234-5678-1234-567812345678"


class Size(Enum):
    SMALL = "Small"
    LARGE = 2


@dataclass
class Order:
    id: int


class Form(BaseModel):
    name: str


def even(number):
    if number % 2:
        raise ValueError("We sell pairs {only}.")
    return number


@pytest.mark.parametrize(
    ("kind", "choices", "options"),
    [
        (str, None, {}),
        (bool, None, {"Yes": True, "No": False}),
        (bool | None, None, {"Yes": True, "No": False, "Skip": None}),
        (Literal[True], None, {"Yes": True}),
        (int | None, None, {"Skip": None}),
        (Literal["b", "a", 3], None, {"b": "b", "a": "a", "3": 3}),
        (Literal[3, "a", "b"], None, {"3": 3, "a": "a", "b": "b"}),
        (Literal["a", None], None, {"a": "a", "Skip": None}),
        (Size, None, {"Small": Size.SMALL, "LARGE": Size.LARGE}),
        (str, [Order(1)], {"Order(id=1)": Order(1)}),
        (str, {"Two": 2, "One": [1]}, {"Two": 2, "One": [1]}),
        (str, {"c", "a", "b"}, {"a": "a", "b": "b", "c": "c"}),
        (str, range(2), {"0": 0, "1": 1}),
        (str | None, ["Skip"], {"Skip": "Skip", "(Skip)": None}),
        (Annotated[Literal[1, 2], AfterValidator(even)], None, {"2": 2}),
        (Annotated[str, AfterValidator(str.upper)], ["a"], {"a": "A"}),
    ],
)
def test_options_and_typing_their_labels(kind, choices, options):
    assert list(question_for(kind, choices).options(TEXTS).items()) == list(options.items())
    assert {label: read(kind, label, choices=choices) for label in options} == options


@pytest.mark.parametrize(
    ("choices", "typed", "value"),
    [
        (["Red wine", "Beer"], "  RED   wine! ", "Red wine"),
        (["Red wine", "Beer"], "red-wine", "Red wine"),
        (["🍺 Beer", "Café"], "beer", "🍺 Beer"),
        (["🍺 Beer", "Café"], "cafe", "Café"),
        (["🍺", "🍷"], "🍷", "🍷"),
        (["🅰️ A+", "🅱️ A-"], "a -", "🅱️ A-"),
        (["Tea - large (1.5 l)"], "tea large 1.5l", "Tea - large (1.5 l)"),
        (["C", "C++", "C#"], "c++", "C++"),
        (["a", "A"], "A", "A"),
        ([3, 2, 1], "1", 1),
        ([-1, 1], "−1", -1),
    ],
)
def test_a_typed_choice(choices, typed, value):
    assert read(str, typed, choices=choices) == value


@pytest.mark.parametrize(
    ("choices", "typed"),
    [
        *[(["Tea", "Beer"], typed) for typed in ["", "?", "0", "2", "-1", "Be", "not beer"]],
        ([2, 4, 6], "3"),
        (["5 nights", "7 nights"], "2"),
        *[(["A+", "B+", "O+"], typed) for typed in ["A-", "A"]],
        (["A", "B"], "A*"),
        (["A plasma"], "A- plasma"),
        (["C#", "Go"], "c++"),
        (["$5", "$10"], "5€"),
        (["🔴 Team"], "🟢 team"),
        (["09:00", "14:00"], "2"),
        ([15, 20], "1.5"),
        ([5, 6], "-5"),
        ([5, 6], ".5"),
    ],
)
def test_what_is_no_choice(choices, typed):
    assert refusal(str, typed, choices=choices) == TEXTS.answer_choice


def test_an_answer_near_two_labels_is_refused():
    assert refusal(str, "ab", choices=["Ab", "AB"]) == either("Ab", "AB")


def test_yes_and_no_in_every_language():
    pairs = ["Y n", "ja! Nein.", "Sí NO", "sim não", "Да нет", "是。 不是", "👍🏽 👎", "可以 不用"]
    for yes, no in map(str.split, pairs):
        assert (read(bool, yes), read(bool, no)) == (True, False)
    for yes, no in [("yes please", "No, thanks!"), ("Yes 👍", "нет, спасибо")]:
        assert (read(bool, yes), read(bool, no)) == (True, False)
    for typed in ["yes and no", "yes no", "thanks", "2", ""]:
        assert refusal(bool, typed) == TEXTS.answer_yes_or_no
    assert list(question_for(bool).options(LANGUAGES.texts("de"))) == ["Ja", "Nein"]
    assert question_for(bool).options(Texts(yes_button="Aye"))["Aye"] is True


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (str, "  Two\nlines ", "Two\nlines"),
        (Any, "x", "x"),
        (Literal[True], "ok", True),
        (Annotated[UUID, Field(strict=True)], ID, UUID(ID)),
        (int | None, "1", 1),
        (int | None, "пропустить", None),
        (str | None, "skip", None),
        (str | None, "1", "1"),
        (str | int, "3", 3),
        (int | Literal["any"], "1", 1),
        (int | Literal["any"], "Any", "any"),
        (NewType("Count", int), "1 000", 1000),
        (StrictInt, "1 000", 1000),
        (UUID, ID, UUID(ID)),
        (HttpUrl, " https://example.com ", HttpUrl("https://example.com")),
        (IPv4Address, "192.0.2.1", IPv4Address("192.0.2.1")),
        (Annotated[int, AfterValidator(lambda number: number * 2)], "2", 4),
        (Annotated[list[str], BeforeValidator(str.split)], "a b", ["a", "b"]),
        (Attachment, UserMessage("Here", (PHOTO,)), PHOTO),
        (list[Attachment], UserMessage(files=(PHOTO, SCAN)), [PHOTO, SCAN]),
        (Contact, UserMessage(contact=ANN), ANN),
        (Annotated[Contact, AfterValidator(len)], UserMessage(contact=ANN), 2),
        (Annotated[range, BeforeValidator(lambda typed: range(len(typed)))], "ab", range(2)),
        (Location | None, UserMessage(location=ULM), ULM),
        (str | Location, UserMessage(location=ULM), ULM),
        (str | Location, "Ulm", "Ulm"),
    ],
)
def test_other_kinds(kind, typed, value):
    assert read(kind, typed) == value


@pytest.mark.parametrize(
    ("kind", "typed", "reason"),
    [
        (str, UserMessage(files=(PHOTO,)), TEXTS.answer_text),
        (Literal[True], "no", TEXTS.answer_choice),
        (Attachment, "Here", TEXTS.answer_file),
        (Attachment, UserMessage(files=(PHOTO, SCAN)), "Please send no more than 1."),
        (
            Annotated[list[Attachment], Field(min_length=2)],
            UserMessage(files=(PHOTO,)),
            "Please send at least 2 at once.",
        ),
        (Contact, "+4912", TEXTS.answer_contact),
        (Location, UserMessage(contact=ANN), TEXTS.answer_location),
        (PositiveInt, "0", "It must be more than 0."),
        (PositiveInt | None, "0", "It must be more than 0."),
        (Literal["any"] | PositiveInt, "0", "It must be more than 0."),
        (float | str, "1,234", either("1234", "1,2340")),
        (Annotated[float, Field(le=10)], "11", "It must be at most 10."),
        (Annotated[Decimal, Field(ge=Decimal("0.50"))], "0", "It must be at least 0.50."),
        (Annotated[int, Field(multiple_of=5)], "7", "It must be a multiple of 5."),
        (Annotated[Decimal, Field(decimal_places=2)], "0.125", TEXTS.answer_places.format(limit=2)),
        (Annotated[str, Field(min_length=3)], "ab", TEXTS.answer_too_short.format(limit=3)),
        (Annotated[SecretStr, Field(max_length=1)], "ab", TEXTS.answer_too_long.format(limit=1)),
        (Annotated[str, Field(pattern="^A")], "b", TEXTS.answer_invalid),
        (Annotated[date, Field(gt=date(2027, 2, 1))], "today", "It must be after 2027-02-01."),
        (Annotated[time, Field(le=time(18))], "7pm", "It must be 18:00 or earlier."),
        (
            Annotated[datetime, Field(ge=datetime(2028, 1, 1))],
            "today 7pm",
            "It must be 2028-01-01 00:00 or later.",
        ),
        (Annotated[int, AfterValidator(even)], "3", "We sell pairs {only}."),
        (Annotated[Literal[1, 2], AfterValidator(even)], "1", "We sell pairs {only}."),
        (UUID, "12", TEXTS.answer_invalid),
        (IPv4Address, "12", TEXTS.answer_invalid),
        (HttpUrl, "example", TEXTS.answer_link),
    ],
)
def test_reasons(kind, typed, reason):
    assert refusal(kind, typed) == reason


def test_a_reason_is_in_the_persons_language():
    assert refusal(PositiveInt, "0", "ru") == "Значение должно быть больше 0."


@pytest.mark.parametrize(
    ("kind", "choices", "error", "words"),
    [
        (str, [], ValueError, "empty"),
        (str, [1, "1"], ValueError, "Two choices have the label '1'"),
        (str, [" "], ValueError, "empty label"),
        (str, range(97), ValueError, "96 choices, not 97"),
        (str, "abc", TypeError, "takes a list"),
        (Enum("Empty", []), None, ValueError, "no values"),
        (None, None, ValueError, "no values"),
        (["a", "b"], None, TypeError, "pass them as choices="),
        (Form | None, None, TypeError, "is a form"),
        *[
            (kind, None, TypeError, "Nobody can type")
            for kind in (dict, list, list[int], Order, Exception, tuple[int, ...], int | set[str])
        ],
    ],
)
def test_what_cannot_be_asked(kind, choices, error, words):
    with pytest.raises(error, match=words):
        question_for(kind, choices)


def test_names_and_requests():
    kinds = [int, int | None, Annotated[int, AfterValidator(even)], Size, list[Attachment]]
    names = ["int", "int | None", "int", "Size", "list[Attachment]"]
    assert [question_for(kind).name for kind in kinds] == names
    assert question_for(choices=[object()]).name == "choice"
    requests = [question_for(kind).request for kind in (Contact, Location | None, str)]
    assert requests == ["contact", "location", None]


def test_babel_is_not_loaded_to_ask():
    program = (
        "import datetime, sys; from proteus_bot.answers import question_for;"
        "question_for(datetime.date); sys.exit('babel' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
