from datetime import date
from typing import Annotated, Literal
from uuid import uuid4

import pytest
from pydantic import (
    UUID4,
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    field_validator,
    model_validator,
)

from proteus_bot import Attachment, Contact, UserMessage
from proteus_bot.answers import Reader, fill, is_form
from tests.answers.reading import NOW, TEXTS

WHICH = TEXTS.form_which


async def filled(model, *answers, intro=""):
    """The model, and each question as it was shown. It is filled twice, as a replay would."""

    async def once():
        shown, left = [], list(answers)

        async def ask(text, question, problem=""):
            shown.append(f"{problem} > {text}" if problem else text)
            answer = left.pop(0)
            message = UserMessage(answer) if isinstance(answer, str) else answer
            return question.read(message, Reader(TEXTS, "en", NOW))

        form = await fill(model, intro, ask, TEXTS)
        assert not left
        return form, shown

    first = await once()
    assert await once() == first
    return first


class Address(BaseModel):
    city: str
    zip_code: str = Field(min_length=5)


class Stay(BaseModel):
    first: date
    last: date

    @model_validator(mode="after")
    def in_order(self):
        if self.last < self.first:
            raise ValueError("It ends before it starts.")
        return self


def test_is_form():
    assert [is_form(kind) for kind in (Stay, int, list[int], Contact)] == [True, *[False] * 3]


async def test_one_question_a_field():
    class Booking(BaseModel):
        name: str = Field(description="Who is coming?", title="Guest")
        guests: int = Field(title="How many")
        room_kind: Literal["single", "double"] = "double"
        note: str | None
        floor: int | None = 3
        tags: list[str] = []

    form, shown = await filled(Booking, "Ann", "2", "Skip", "skip", "skip", intro="Welcome.")
    assert form == Booking(name="Ann", guests=2, note=None)
    assert shown == ["Welcome.\n\nWho is coming?", "How many", "Room kind", "Note", "Floor"]


async def test_a_fields_validators_ask_again_at_once():
    class Party(BaseModel):
        adults: int = Field(ge=1)
        children: int
        name: str

        @field_validator("children")
        @classmethod
        def watched(cls, children, info):
            if children > info.data["adults"]:
                raise ValueError("One adult a child.")
            return children

    form, shown = await filled(Party, "0", "1", "2", "Children", "1", "Ann")
    assert form == Party(adults=1, children=1, name="Ann")
    assert shown[1:4] == [
        "It must be at least 1. > Adults",
        "Children",
        f"One adult a child. > {WHICH}",
    ]


def after_start(end, info):
    if end <= info.data["start"]:
        raise ValueError("Too early.")
    return end


class Decorated(BaseModel):
    start: int = Field(ge=1)
    end: int = Field(le=20)
    _after_start = field_validator("end")(after_start)

    @model_validator(mode="after")
    def short(self):
        if self.end - self.start > 5:
            raise ValueError("Too long.")
        return self


class WithAnnotation(BaseModel):
    start: int = Field(ge=1)
    end: Annotated[int, Field(le=20), AfterValidator(after_start)]


@pytest.mark.parametrize("model", [Decorated, WithAnnotation])
async def test_an_earlier_answer_that_a_validator_reads_can_be_changed(model):
    form, shown = await filled(model, "9", "21", "3", "Start", "0", "2")
    assert (form.start, form.end) == (2, 3)
    assert shown[2:] == [
        "It must be at most 20. > End",
        f"Too early. > {WHICH}",
        "Start",
        "It must be at least 1. > Start",
    ]


async def test_a_changed_answer_is_valid_before_a_later_validator_reads_it():
    class Trip(BaseModel):
        days: Decorated
        name: str

    answers = ["1", "9", "Start", "0", "10", "End", "12"]
    for model, more in [(Decorated, []), (Trip, ["Ann"])]:
        form, shown = await filled(model, *answers, *more)
        assert getattr(form, "days", form) == Decorated(start=10, end=12)
        assert shown[5] == f"Too early. > {WHICH}"


async def test_a_validator_of_one_field_asks_for_just_that():
    class Pairs(BaseModel):
        name: str
        count: int

        @field_validator("count", mode="wrap")
        @classmethod
        def even(cls, count, handler):
            if count % 2:
                raise ValueError("Pairs only.")
            return handler(count)

    _, shown = await filled(Pairs, "Ann", "1", "2")
    assert shown[2] == "Pairs only. > Count"


async def test_what_the_program_sets_is_not_asked_for():
    class Account(BaseModel):
        model_config = ConfigDict(frozen=True)
        id: str = Field(default_factory=lambda: "u1")
        admin: bool = Field(False, exclude=True)
        credit: int = Field(0, frozen=True)
        name: str

    assert await filled(Account, "Ann") == (Account(name="Ann"), ["Name"])


async def test_a_strict_model_takes_what_is_typed_as_text():
    class Ticket(BaseModel):
        model_config = ConfigDict(strict=True)
        id: UUID4

    wanted = uuid4()
    form, _ = await filled(Ticket, "12", str(wanted))
    assert form.id == wanted


async def test_no_validator_sees_its_own_result():
    class Inner(BaseModel):
        model_config = ConfigDict(revalidate_instances="always")
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]

    class Outer(BaseModel):
        inner: Inner
        word: Annotated[Literal["a"], AfterValidator(lambda word: word + "b")]

        @model_validator(mode="before")
        @classmethod
        def with_fee(cls, data):
            data["inner"]["cents"] += 1
            assert data["word"]
            return data

        @field_validator("word")
        @classmethod
        def shouted(cls, word):
            return word + "!"

    form, _ = await filled(Outer, "2", "a")
    assert (form.inner.cents, form.word) == (300, "ab!")


async def test_the_person_picks_what_to_change_when_the_whole_fails():
    form, shown = await filled(
        Stay, "5.3.2027", "4.3.2027", "Last", "3.3.2027", "First", "1.3.2027"
    )
    assert (form.first.day, form.last.day) == (1, 3)
    problem = f"It ends before it starts. > {WHICH}"
    assert shown == ["First", "Last", problem, "Last", problem, "First"]


async def test_nested_models_are_put_right_before_the_form_goes_on():
    class Trip(BaseModel):
        stay: Stay
        home: Address
        work: Address | None = None
        other: Address | None

    answers = ["5.3.2027", "4.3.2027", "last", "6.3.2027", "Ulm", "1", "89073", "no", "yes"]
    form, shown = await filled(Trip, *answers, "Bonn", "53111")
    assert (form.stay.last.day, form.home.zip_code) == (6, "89073")
    assert (form.work, form.other.city) == (None, "Bonn")
    assert shown[2:5] == [f"It ends before it starts. > {WHICH}", "Stay: Last", "Home: City"]
    assert shown[6].endswith("at least 5 characters. > Home: Zip code")
    assert shown[7] == "Work: do you want to fill this in?"


async def test_a_skipped_part_that_the_model_needs_can_be_filled_after_all():
    class Parcel(BaseModel):
        to: Address | None = None

        @model_validator(mode="after")
        def addressed(self):
            if not self.to:
                raise ValueError("Where to?")
            return self

    form, shown = await filled(Parcel, "no", "yes", "Ulm", "89073")
    assert (form.to.city, shown[1]) == ("Ulm", "Where to? > To: do you want to fill this in?")


async def test_a_part_can_be_taken_back():
    class Parcel(BaseModel):
        locker: int | None
        to: Address | None

        @model_validator(mode="after")
        def one_way(self):
            if self.locker and self.to:
                raise ValueError("Not both.")
            return self

    form, _ = await filled(Parcel, "7", "yes", "Ulm", "89073", "To", "no")
    assert form == Parcel(locker=7, to=None)


@pytest.mark.parametrize("loc_by_alias", [True, False])
async def test_aliases_in_a_strict_model(loc_by_alias):
    class Aliased(BaseModel):
        model_config = ConfigDict(strict=True, extra="forbid", loc_by_alias=loc_by_alias)
        a: int = Field(alias="A", gt=0)
        b: float = Field(validation_alias=AliasChoices("x", "y"), gt=0)
        c: date = Field(validation_alias=AliasPath("z", 0))
        home: Address = Field(alias="Home")

    form, _ = await filled(Aliased, "0", "1", "0", "2", "today", "Ulm", "1", "89073")
    assert (form.a, form.b, form.c, form.home.zip_code) == (1, 2, NOW.date(), "89073")


async def test_files_and_contacts():
    class Claim(BaseModel):
        photos: list[Attachment] = Field(max_length=1)
        contact: Contact

    photo = Attachment("a.png", "image/png", 1, "a", None)
    ann = {"phone_number": "+4912", "first_name": "Ann", "user_id": 5}
    albums = [UserMessage(files=(photo,) * count) for count in (2, 1)]
    form, shown = await filled(Claim, *albums, UserMessage(contact=ann))
    assert (form.photos, form.contact) == ([photo], ann)
    assert shown[1] == "Please send no more than 1. > Photos"


async def test_a_validators_own_fault_is_raised():
    class Broken(BaseModel):
        count: Annotated[int, AfterValidator(lambda count: 1 / count)]

    with pytest.raises(ZeroDivisionError):
        await filled(Broken, "0")


async def test_a_default_that_nobody_can_mend_is_raised():
    class Broken(BaseModel):
        name: str
        tags: list[str] = Field([], min_length=1, validate_default=True)

    with pytest.raises(ValueError, match="tags"):
        await filled(Broken, "Ann")


class Tagged(BaseModel):
    name: str
    tags: list[str]


class MayBeTagged(BaseModel):
    name: str
    part: Tagged | None = None


class Hidden(BaseModel):
    admin: bool = Field(exclude=True)


class Endless(BaseModel):
    next: "Endless"


class Empty(BaseModel):
    pass


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Tagged, r"Tagged.tags: Nobody can type a list\[str\]"),
        (MayBeTagged, "MayBeTagged.part: Tagged.tags: Nobody can type"),
        (Hidden, "Hidden.admin is excluded or frozen"),
        (Endless, "holds itself"),
        (Empty, "has 0"),
        (RootModel[int], "RootModel"),
    ],
)
async def test_a_form_that_cannot_be_filled_fails_before_any_question(model, words):
    with pytest.raises((TypeError, ValueError), match=words):
        await filled(model)
