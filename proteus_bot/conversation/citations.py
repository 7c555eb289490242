"""Turns a model's labels, such as `[src:123456]`, into numbers and a list of sources. No I/O."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from proteus_bot.agent import TextDelta, TextRetracted
from proteus_bot.agent.events import Progress
from proteus_bot.documents.excerpts import CODE

_LABEL = r"src:(?: \d{6}|\d{1,6})"
_WORD = r"[^\s,;，、\[\]【】()]{1,80}"
# Another label, a page or a file's name. Any other words are the answer's own, and must stay.
_NOTE = rf"[,;，、 ] ?(?>(?:{_WORD} )?(?=[^\s,;\])]{{0,80}}(?:\d|\.\w)){_WORD})"
_GROUP = rf"[\[【(]\^?{_LABEL}(?:{_NOTE}){{0,20}}[\]】)]|\bsrc:\d{{6}}\b"
_CITATION = re.compile(rf" ?(?P<labels>{_GROUP}|`(?:{_GROUP})`)|{CODE}", re.IGNORECASE)
_UNFINISHED = re.compile(
    r" ?(?:[\[【(]\^?(?:sr?|src[^\]】)\n]{0,240})?|\b(?:sr?|src:?|src:\d{1,6}))?\Z", re.IGNORECASE
)


def label_of(number: int | str) -> str:
    """No product's name and no index in code looks like it."""
    return f"src:{number}"


def with_numbers(text: str, sources: Mapping[str, str]) -> tuple[str, list[str]]:
    """Also the sources that those numbers stand for. A label that has no source is dropped."""
    cited: dict[str, int] = {}

    def number(found: re.Match[str]) -> str:
        if not found["labels"]:
            return found[0]
        labels = map(label_of, re.findall(r"\d+", found["labels"]))
        known = dict.fromkeys(sources[label] for label in labels if label in sources)
        numbers = "".join(f"[{cited.setdefault(source, len(cited) + 1)}]" for source in known)
        return numbers and found[0].removesuffix(found["labels"]) + numbers

    return _CITATION.sub(number, text), list(cited)


@dataclass(slots=True)
class CitingStream:
    """Passes a run's events on, with its text as `cite` gives it."""

    cite: Callable[[str], str]
    emit: Callable[[Progress], None]
    written: str = ""
    """What has been passed on, as the model wrote it."""
    _held: str = ""
    _shown: str = ""

    def __call__(self, event: Progress) -> None:
        if isinstance(event, TextDelta):
            self._add(self._held + event.text)
        elif isinstance(event, TextRetracted):
            whole, self.written, self._held = self.written + self._held, "", ""
            self._show("")
            self._add(whole[: max(len(whole) - event.length, 0)])
        else:
            self.emit(event)

    def _add(self, text: str) -> None:
        """What may be the start of a label is held back. Only a label needs a look at the whole."""
        ready = _UNFINISHED.sub("", text, count=1)
        self.written, self._held = self.written + ready, text[len(ready) :]
        self._show(self.cite(self.written) if "src:" in ready.lower() else self._shown + ready)

    def _show(self, text: str) -> None:
        if not text.startswith(self._shown):
            self.emit(TextRetracted(len(self._shown)))
            self._shown = ""
        if more := text[len(self._shown) :]:
            self.emit(TextDelta(more))
        self._shown = text
