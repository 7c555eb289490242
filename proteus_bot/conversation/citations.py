"""Turns a model's labels, such as `[K1234]`, into numbers and a list of sources. No I/O."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from proteus_bot.agent import TextDelta, TextRetracted
from proteus_bot.agent.events import Progress

_LABEL = r"\^?K\d{1,4}"
_CODE = r"(?P<code>(?P<ticks>`{3,}|~{3,})(?s:.*?)(?:(?P=ticks)|\Z)|`[^`\n]+`)"
_CITATION = re.compile(
    rf"{_CODE}| ?(?P<labels>[\[【]{_LABEL}(?:[,;，、 ]{{1,2}}{_LABEL})*[\]】]|\(K\d{{4}}\))",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(r" ?(?:[\[【(][\^Kk\d,;，、 ]{0,80})?\Z")


def with_numbers(text: str, sources: Mapping[str, str]) -> tuple[str, list[str]]:
    """Also the sources that those numbers stand for. A label that has no source is dropped."""
    cited: dict[str, int] = {}

    def number(found: re.Match[str]) -> str:
        if found["code"]:
            return found[0]
        labels = re.findall(r"K\d+", found["labels"].upper())
        known = dict.fromkeys(sources[label] for label in labels if label in sources)
        numbers = "".join(f"[{cited.setdefault(source, len(cited) + 1)}]" for source in known)
        return numbers and found[0].removesuffix(found["labels"]) + numbers

    return _CITATION.sub(number, text), list(cited)


@dataclass(slots=True)
class CitingStream:
    """Passes a run's events on, with its text as `cite` gives it."""

    cite: Callable[[str], str]
    emit: Callable[[Progress], None]
    _written: str = ""
    _shown: str = ""

    def __call__(self, event: Progress) -> None:
        if isinstance(event, TextDelta):
            self._written += event.text
        elif isinstance(event, TextRetracted):
            self._written = self._written[: max(len(self._written) - event.length, 0)]
        else:
            self.emit(event)
            return
        text = self.cite(_UNFINISHED.sub("", self._written, count=1))
        if not text.startswith(self._shown):
            self.emit(TextRetracted(len(self._shown)))
            self._shown = ""
        if more := text[len(self._shown) :]:
            self.emit(TextDelta(more))
        self._shown = text
