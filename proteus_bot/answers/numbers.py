"""Reads a number as people type it, in any country's way."""

import re
from decimal import Decimal

from proteus_bot.answers.currencies import MARK, are_asked_for, marked
from proteus_bot.answers.locales import group_mark
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader
from proteus_bot.answers.spelling import MAX_TYPED

_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?) ?(?:{MARK} ?)?(?P<late_sign>[-+]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?:[.,]-)?(?: ?{MARK})?[.!]?"
)
_GROUPED = re.compile(
    r"(?P<whole>[0-9]*"
    r"|[1-9][0-9]{0,2}(?P<group>[.,' ])[0-9]{3}(?:(?P=group)[0-9]{3})*"
    r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"  # as in India
    r"(?:(?P<point>[.,])(?P<fraction>[0-9]+))?"
)
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")


def read_decimal(text: str, reader: Reader) -> Decimal:
    """Takes 1,234 for thousands only if it is money, and the person's language says so too."""
    sign, digits, is_money = _amount(text, reader, reader.texts.answer_number)
    either = _EITHER_WAY.fullmatch(digits)
    if either and is_money and either[1] == group_mark(reader.language):
        digits = digits.replace(either[1], "")
    elif either:
        # The fraction is offered in a spelling that cannot be taken for thousands.
        fraction = digits.rstrip("0").rstrip(".,") if digits.endswith("0") else f"{digits}0"
        raise Ambiguous(reader.texts, sign + digits.replace(either[1], ""), sign + fraction)
    return _value(sign, digits, reader.texts.answer_number)


def read_int(text: str, reader: Reader) -> int:
    """Takes 1,234 for thousands only where the person's language, too, says that it is."""
    refusal = reader.texts.answer_whole_number
    sign, digits, _ = _amount(text, reader, refusal)
    if either := _EITHER_WAY.fullmatch(digits):
        if either[1] != group_mark(reader.language):
            raise Invalid(refusal)
        digits = digits.replace(either[1], "")
    value = _value(sign, digits, refusal)
    if value != int(value):
        raise Invalid(refusal)
    return int(value)


def _amount(text: str, reader: Reader, refusal: str) -> tuple[str, str, bool]:
    """Its sign, its digits with their marks, and whether it has a currency: no other unit."""
    typed, currencies = marked(text if len(text) <= MAX_TYPED else "")
    found = _AMOUNT.fullmatch(typed)
    if not found or (found["sign"] and found["late_sign"]):
        raise Invalid(refusal)
    if currencies and not are_asked_for(currencies, reader.asked):
        raise Invalid(reader.texts.answer_currency)
    is_money = re.search(f"{MARK}|[.,]-", typed) is not None
    return (found["sign"] + found["late_sign"]).strip("+"), found["digits"], is_money


def _value(sign: str, digits: str, refusal: str) -> Decimal:
    found = _GROUPED.fullmatch(digits)
    if not found or (found["point"] and found["point"] in found["whole"]):
        raise Invalid(refusal)
    value = Decimal(f"{re.sub('[^0-9]', '', found['whole']) or 0}.{found['fraction'] or ''}")
    return value.copy_negate() if sign and value else value
