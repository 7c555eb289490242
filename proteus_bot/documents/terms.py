"""The terms that texts are matched by, in any language.

A text is first folded: lower case, no accents, and `_` around each word. Its terms are the words,
their runs of four characters, and the pairs of neighbours. The runs do a stemmer's work with no
dictionary: "allergy" shares four of them with "allergic". A Chinese, Japanese or Korean character
counts as a word, so there the pairs are the 2-grams. Every term is a substring of the folded text.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

_SYLLABLE = re.compile(
    r"[\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao, Burmese, Khmer
# Marks that writers may leave out: accents, Hebrew and Arabic vowels, the nukta, and joiners.
_OPTIONAL = re.compile(
    r"[\xad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u093c"
    r"\u200c\u200d\u2060\ufe00-\ufe0f]"
)
# The last two are Hindi's two nasal marks, and an apostrophe that Unicode calls a letter.
_VARIANTS = str.maketrans("ıđłøىیکة\u0901\u02bc", "idloييكه\u0902 ")
_LONGEST_WORD = 64
_LONGEST_CACHED = 16  # longer ones seldom come again, and have many grams


class _Folds(dict[int, str]):
    """A table for `str.translate` that works out each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        kind = unicodedata.category(char)
        if _OPTIONAL.match(char):
            folded = ""
        elif kind[0] not in "LMN":
            folded = " "
        elif kind == "Nd":
            folded = str(int(char))
        elif _SYLLABLE.match(char):
            folded = f" {char} "
        else:
            parts = unicodedata.normalize("NFD", char.casefold())
            folded = _OPTIONAL.sub("", parts).translate(_VARIANTS)
        if kind not in ("Cn", "Co"):  # most of Unicode, which a binary file would fill it with
            self[code] = folded
        return folded


_FOLDS = _Folds()


def words_of(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).translate(_FOLDS).split()


def fold(text: str) -> str:
    return f"_{'_'.join(words_of(text))}_"


def grams_of(word: str) -> list[str]:
    """A word's runs of four characters. A word of one or two is its own."""
    marked = f"_{word}_"
    grams = [marked[at : at + 4] for at in range(max(1, len(marked) - 3))]
    if _UNSPACED.search(word):  # this is a whole phrase, and a word in it may be short
        grams += [word[at : at + 2] for at in range(len(word) - 1)]
    return grams


def terms_of(words: list[str]) -> list[str]:
    """Each once: the words, then their grams, then the pairs."""
    return list(dict.fromkeys(spaced_terms(words).split()))


def spaced_terms(words: list[str]) -> str:
    """With spaces between them, and some more than once, which is far quicker to make."""
    distinct = dict.fromkeys(words)
    terms = [f"_{word}_" for word in distinct if len(word) <= _LONGEST_WORD]
    terms += [_cached(w) if len(w) <= _LONGEST_CACHED else _spaced_grams(w) for w in distinct]
    terms += [f"_{first}_{second}_" for first, second in pairwise(words)]
    return " ".join(terms)


def _spaced_grams(word: str) -> str:
    return " ".join(grams_of(word))


_cached = lru_cache(maxsize=16_384)(_spaced_grams)
