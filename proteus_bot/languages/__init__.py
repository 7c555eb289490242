"""Chooses the bot's own words, and the author's, by the language of whoever will read them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from proteus_bot.chat import User
from proteus_bot.errors import ConfigError
from proteus_bot.texts import Texts, check_texts

T = TypeVar("T")

SHIPPED = ("de", "es", "pt", "ru", "zh")
ENGLISH = "en"
TAG = r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*"

Localized = str | Mapping[str, str]
"""The author's words: the same for all, or by language."""
GivenTexts = Texts | Mapping[str, Texts] | None


class Languages:
    """One bot's. `fallback` is for readers whose own language is unknown, or has no words."""

    def __init__(self, given: GivenTexts, fallback: str = ENGLISH) -> None:
        self._fallback = fallback
        self._for_all = given if isinstance(given, Texts) else None
        self._given = by_tag(given, "texts=") if isinstance(given, Mapping) else {}
        self._made: dict[str, Texts] = {}
        self.spoken = (
            [] if self._for_all else list(dict.fromkeys([ENGLISH, *SHIPPED, *self._given]))
        )

    def of(self, reader: User | None) -> Texts:
        return self.texts(reader.language if reader else None)

    def texts(self, language: str | None) -> Texts:
        if self._for_all:
            return self._for_all
        tag = self._nearest(language, self.spoken)
        if tag not in self._made:
            self._made[tag] = self._make(tag)
        return self._made[tag]

    def pick(self, words: Localized, language: str | None) -> str:
        return words if isinstance(words, str) else words[self._nearest(language, words)]

    def _nearest(self, language: str | None, tags: Collection[str]) -> str:
        wanted = (*_with_broader(language or ""), *_with_broader(self._fallback), ENGLISH)
        return next((tag for tag in wanted if tag in tags), next(iter(tags)))

    def _make(self, tag: str) -> Texts:
        """What the author has left as it was in English comes from the shipped translation."""
        tags = _with_broader(tag)
        base = self._nearest(tag, (ENGLISH, *SHIPPED))
        texts = Texts() if base == ENGLISH else _shipped(base)
        for given in (self._given[one] for one in reversed(tags) if one in self._given):
            own = {field.name: getattr(given, field.name) for field in fields(Texts)}
            texts = replace(texts, **{k: v for k, v in own.items() if v != getattr(Texts, k)})
        return texts


def check_given(given: object) -> None:
    """Raises `ConfigError` for what `texts=` cannot take."""
    each = by_tag(given, "texts=").values() if isinstance(given, Mapping) else [given or Texts()]
    for texts in each:
        if not isinstance(texts, Texts):
            raise ConfigError('texts= takes a Texts, or one for each language: {"de": Texts(...)}.')
        check_texts(texts)


def localized(words: object, what: str) -> Localized:
    """The author's words, checked. Raises `ConfigError`."""
    if isinstance(words, str):
        return words
    if isinstance(words, Mapping) and words and all(isinstance(v, str) for v in words.values()):
        return by_tag(words, what)
    raise ConfigError(f'{what} takes a text, or one for each language: {{"en": ..., "de": ...}}.')


def by_tag(values: Mapping[str, T], what: str) -> dict[str, T]:
    for tag in values:
        if not (isinstance(tag, str) and re.fullmatch(TAG, tag)):
            raise ConfigError(
                f"{what} has {tag!r}, which is no language's code, as de or pt-br is."
            )
    return {_with_broader(tag)[0]: value for tag, value in values.items()}


def _with_broader(language: str) -> list[str]:
    """`pt_BR` gives `pt-br` and `pt`."""
    parts = language.lower().replace("_", "-").split("-")
    return ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]


@cache
def _shipped(tag: str) -> Texts:
    import tomllib  # a bot that speaks only English need not load it

    return Texts(**tomllib.loads(Path(__file__).with_name(f"{tag}.toml").read_text("utf-8")))
