"""One question: its buttons, and how an answer to it is read."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from proteus_bot.answers.choices import SKIP, is_among, matching, yes_or_no
from proteus_bot.answers.dates import shown
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader
from proteus_bot.answers.reasons import reason
from proteus_bot.sent import UserMessage
from proteus_bot.texts import Texts

Parser = Callable[[UserMessage, Reader], Any]


@dataclass(frozen=True)
class Question:
    name: str
    """Of its kind, for a journal. It is the same after a restart."""
    request: Literal["contact", "location"] | None = None
    parsers: tuple[Parser, ...] = ()
    """They read what is no option, and are tried in turn."""
    choices: Mapping[str, Any] = field(default_factory=dict)
    truths: tuple[bool, ...] = ()
    """Which of yes and no it takes."""
    can_skip: bool = False
    validated_as: Any = None
    """The type that pydantic holds an answer to, if it has anything to add."""
    takes_many: bool = False
    """Its answer is a list of files, which may come in several messages."""
    zone_decides: Literal["moment", "today"] | None = None
    """What depends on the person's zone: any answer, or only one such as "tomorrow"."""

    def options(self, texts: Texts) -> dict[str, Any]:
        """Each button's label and its validated value. One that a validator refuses is left out."""
        options = {}
        for label, value in self._offered(texts).items():
            with suppress(Invalid):
                options[label] = self._validated(value, texts)
        return options

    def read(self, message: UserMessage, reader: Reader) -> Any:
        """Raises `Invalid`."""
        return self._validated(self._meant(message, reader), reader.texts)

    def note_on_zone(self, reader: Reader) -> str:
        """What goes with the question for a person whose zone is unknown."""
        if reader.has_zone or not self.zone_decides:
            return ""
        if self.zone_decides == "moment":
            return reader.texts.time_in_utc
        return reader.texts.today_in_utc.format(today=shown(reader.now.date(), reader))

    def _offered(self, texts: Texts) -> dict[str, Any]:
        own: dict[str, bool | None] = {
            texts.yes_button if truth else texts.no_button: truth for truth in self.truths
        }
        if self.can_skip:
            own[texts.skip_button] = None
        offered = dict(self.choices)
        for label, value in own.items():
            while label in offered:  # the author's choice of that name must not be lost
                label = f"({label})"
            offered[label] = value
        return offered

    def _meant(self, message: UserMessage, reader: Reader) -> Any:
        text, texts, offered = message.text, reader.texts, self._offered(reader.texts)
        found = matching(text, offered, loosely=not self.parsers)
        if len(found) > 1:
            raise Ambiguous(texts, *found[:2])
        if found:
            return offered[found[0]]
        if self.truths and (truth := yes_or_no(text)) in self.truths:
            return truth
        if self.parsers:
            return self._parsed(message, reader)
        if self.can_skip and is_among(text, SKIP):
            return None
        is_yes_or_no = len(self.truths) == 2 and not self.choices
        raise Invalid(texts.answer_yes_or_no if is_yes_or_no else texts.answer_choice)

    def _parsed(self, message: UserMessage, reader: Reader) -> Any:
        refusals = []
        for parser in self.parsers:
            try:
                return parser(message, reader)
            except Ambiguous:
                raise
            except Invalid as refusal:
                refusals.append(refusal)
        if self.can_skip and is_among(message.text, SKIP):
            return None
        raise refusals[0]

    def _validated(self, value: Any, texts: Texts) -> Any:
        if self.validated_as is None or value is None:
            return value
        try:
            return self._adapter.validate_python(value, strict=False)
        except ValidationError as error:
            raise Invalid(reason(error.errors(), texts)) from None

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        """Built late: a type written inside a flow is a new one at each replay."""
        try:
            return TypeAdapter(self.validated_as)
        except PydanticSchemaGenerationError:  # the author's own class, which a validator makes
            return TypeAdapter(self.validated_as, config={"arbitrary_types_allowed": True})
