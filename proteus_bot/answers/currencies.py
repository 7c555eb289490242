"""Finds the currencies in a question and in its answer, to tell whether they are the same."""

import re
import unicodedata

from proteus_bot.answers.locales import is_currency_code
from proteus_bot.answers.spelling import plain

MARK = "¤"
Currency = frozenset[str]
"""All that a spelling can stand for: `$` is several."""

_DOLLARS, _PESOS = "USD CAD AUD HKD NZD SGD", "MXN ARS CLP COP"
_AFTER_A_NUMBER = r"(?:(?<=\d)|(?<=\d ))"  # elsewhere it is another word
# The first that fits counts. Those with letters count only as whole words.
_WORDS = {
    r"eur|euros?|евро": "EUR",
    r"usd|us\$": "USD",
    r"cad|ca?\$": "CAD",
    r"aud|au?\$": "AUD",
    r"hkd|hk\$": "HKD",
    r"mxn|mx\$": "MXN",
    rf"brl|r\$|reais|{_AFTER_A_NUMBER}real": "BRL",
    rf"rub|ro?ubles?|rubel|руб(?:л[а-яё]+)?\.?|{_AFTER_A_NUMBER}р\.?": "RUB",
    r"dollars?|d[oó]lar(?:es)?|доллар[а-я]*": _DOLLARS,
    r"pesos?": _PESOS,
    r"cny|rmb|yuan": "CNY",
    r"jpy|yen": "JPY",
    r"chf|franken": "CHF",
    **{code.lower(): code for code in ("GBP", "INR", "UAH")},
}
_SIGNS = {
    "€|欧元": "EUR",
    "美元": "USD",
    "円|日元": "JPY",
    "人民币|元|块": "CNY",
    "¥": "CNY JPY",
    r"\$": f"{_DOLLARS} {_PESOS}",
    "£": "GBP",
    "₽": "RUB",
    "₹": "INR",
    "₴": "UAH",
}
_MEANINGS = [frozenset(codes.split()) for codes in (*_WORDS.values(), *_SIGNS.values())]
_LETTER = "[a-zà-ÿа-яё]"
_SPELLING = re.compile(
    "|".join([*(f"(?<!{_LETTER})({w})(?!{_LETTER})" for w in _WORDS), *(f"({s})" for s in _SIGNS)])
)
_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")
_CENTS = "¢₥"


def marked(text: str) -> tuple[str, list[Currency]]:
    """The plain text with `MARK` in place of each currency, and those currencies."""
    text = plain(text)
    found = [_MEANINGS[(one.lastindex or 0) - 1] for one in _SPELLING.finditer(text)]
    text = _SPELLING.sub(MARK, text)
    others = {sign for sign in text if unicodedata.category(sign) == "Sc"} - {MARK, *_CENTS}
    text = "".join(MARK if character in others else character for character in text)
    return text, found + [frozenset(sign) for sign in others]


def are_asked_for(typed: list[Currency], question: str) -> bool:
    """Whether these and all that the question names can be one and the same currency."""
    codes = [frozenset([code]) for code in _CODE.findall(question) if is_currency_code(code)]
    return bool(frozenset.intersection(*typed, *marked(question)[1], *codes))
