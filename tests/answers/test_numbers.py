from decimal import Decimal

import pytest

from tests.answers.reading import TEXTS, either, read, refusal

AMOUNTS = {
    "1234.50": ["1 234,50", "1,234.50", "1.234,50", "1'234.50", "1\u202f234,50", "١٬٢٣٤٫٥٠"],
    "12.5": ["12,5", "12.5", " 12.5. ", "１２．５", "+12.5", "۱۲٫۵"],
    "12": ["12 €", "$12", "€ 12", "12 EUR", "R$ 12", "12 руб.", "12元", "12,-", "\u200f12", "012"],
    "-3": ["−3", "-3", "- 3", "-$3", "$-3", "－３"],
    "1234567": ["1,234,567", "1.234.567", "1 234 567", "12,34,567"],
    "0.123": ["0,123", ".123", ",123"],
    "1234.567": ["1234,567", "1.234,567", "1 234.567"],
    "1.2340": ["1,2340"],
    "0": ["-0"],
}
NO_NUMBERS = [
    *["", "nan", "inf", "-Infinity", "1e5", "0x10", "1_000", "twelve", "5k", "12 kg", "5%", "50¢"],
    *["2²", "½", "1½", "1/2", "1-2", "--3", "-$-3", "1 2", "12 34", "1,23,4", "1.2.3", "1,234,56"],
    *["1.234.5", "1,234 567", "12,34,567,8", "0,123,456", "$", "about 5", "9" * 101, "9" * 10**6],
]


@pytest.mark.parametrize(("typed", "value"), [(t, v) for v in AMOUNTS for t in AMOUNTS[v]])
def test_an_amount_is_read_in_any_countrys_way(typed, value):
    assert str(read(Decimal, typed)) == value
    assert read(float, typed, "de") == float(value)


@pytest.mark.parametrize("typed", NO_NUMBERS, ids=lambda typed: typed[:12])
def test_what_is_no_plain_number_is_refused(typed):
    assert refusal(float, typed) == refusal(Decimal, typed) == TEXTS.answer_number
    assert refusal(int, typed) == TEXTS.answer_whole_number


@pytest.mark.parametrize("language", ["en", "de", None])
@pytest.mark.parametrize(
    ("typed", "whole", "fraction"),
    [("1,234", "1234", "1,2340"), ("-1.500", "-1500", "-1.5"), ("10.000", "10000", "10")],
)
def test_a_bare_number_is_never_guessed(typed, whole, fraction, language):
    assert refusal(Decimal, typed, language) == either(whole, fraction, language)
    assert read(Decimal, whole) == read(Decimal, fraction) * 1000


def test_money_has_thousands_where_the_language_marks_them_so():
    assert read(Decimal, "$1,000") == read(Decimal, "1.000 €", "de") == 1000
    assert refusal(Decimal, "$3.499") == either("3499", "3.4990")
    assert refusal(Decimal, "1,799 €", "de") == either("1799", "1,7990", "de")
    assert refusal(Decimal, "$1,000", None) == either("1000", "1")


@pytest.mark.parametrize(
    ("typed", "language", "value"),
    [
        ("2.0", "en", 2),
        ("2,00", "en", 2),
        ("1,234", "en", 1234),
        ("1.234", "de", 1234),
        ("1.000", "pt-br", 1000),
        ("1 234", None, 1234),
        ("9" * 100, "en", 10**100 - 1),
        ("-" + "9" * 50, "en", 1 - 10**50),
    ],
)
def test_whole_numbers(typed, language, value):
    answer = read(int, typed, language)
    assert (answer, type(answer)) == (value, int)


@pytest.mark.parametrize(
    ("typed", "language"),
    [("2.5", "en"), ("1.234", "en"), ("1.000", "en"), ("1,234", "de"), ("1,234", "ru")]
    + [("1,234", unknown) for unknown in (None, "", "tlh", "../x")],
)
def test_what_may_be_a_fraction_is_no_whole_number(typed, language):
    assert "1250" in refusal(int, typed, language)


@pytest.mark.parametrize(
    ("asked", "taken", "refused"),
    [
        ("How much, in euros?", ["12", "12,-", "12 €", "EUR 12", "12 евро"], ["$12", "12 р."]),
        ("Amount (USD, $)?", ["$12", "US$12", "12 dollars"], ["R$ 12", "C$12", "12 pesos", "£12"]),
        ("¿Cuántos pesos?", ["$12", "12 MXN"], ["12 dólares", "12 €"]),
        ("Сколько в рублях?", ["12 ₽", "12 руб.", "12р"], ["12 €"]),
        ("多少美元？", ["$12", "12美元"], ["12元", "¥12"]),
        ("多少元？", ["12块", "¥12"], ["12欧元"]),
        ("Price in PLN?", ["12"], ["12 €"]),
        ("How many ₩?", ["₩12"], ["₺12"]),
        ("It was $5. And in euros?", ["12"], ["$12", "12 €"]),
        ("The real price in Europe?", ["12", "$12", "12 €"], ["$12 €"]),
    ],
)
def test_a_currency_must_be_the_one_that_the_question_names(asked, taken, refused):
    for kind in (Decimal, int):
        assert {read(kind, typed, asked=asked) for typed in taken} == {12}
        assert {refusal(kind, typed, asked=asked) for typed in refused} == {TEXTS.answer_currency}
