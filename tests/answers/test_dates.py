from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

import pytest
from pydantic import AwareDatetime, FutureDate, FutureDatetime, NaiveDatetime, PastDate

from tests.answers.reading import BERLIN, NOW, TEXTS, either, read, refusal

DATES = {
    "2027-03-04": [
        *["2027-03-04", "2027/3/4", "4.3.2027", "04.03.27", "4. 3. 2027", "4.3.", "4 March"],
        *["March 4th", "the 4th of March", "Mar 4, 2027", "4-Mar-27", "4mar", "2027 March 4"],
        *["4. März", "4 marz", "4 марта", "4-го марта 2027 г.", "4 de marzo de 2027", "4 de março"],
        *["3月4日", "2027年3月4号", "２０２７－０３－０４", "Thursday, 4 March", "Thu 03/04/2027"],
        "3月4日 周四",
    ],
    "2027-04-13": ["13/04/27", "04/13/2027", "13-4-2027", "4.13.2027"],
    "2027-03-03": ["3/3/2027", "3/3"],
    "2027-03-01": ["1º de março", "March 1st"],
    "2027-01-06": ["today", "Heute!", "6 January"],
    "2027-01-07": [
        "tomorrow",
        "mañana",
        "manana",
        "amanhã",
        "Morgen",
        "на завтра",
        "para mañana",
        "завтра",
        "明天",
    ],
    "2027-01-08": [
        "Friday",
        "on fri",
        "am Freitag",
        "el viernes",
        "sexta-feira",
        "в пятницу",
        "周五",
    ],
    "2027-01-10": ["周日", "星期日", "星期天", "domingo"],
    "2027-01-11": ["Monday", "next Monday", "下周一", "in 5 days", "через 5 дней", "5天后"],
    "2027-01-09": ["this Saturday", "в эту субботу", "这周六"],
    "2027-01-13": ["in a week", "in einer Woche", "через неделю", "en una semana"],
    "2027-12-01": ["Wed 1 Dec"],
    "2026-12-01": ["Tue 1 Dec", "1 Dec"],
    "2027-01-20": ["in 2 weeks", "in 2 Wochen"],
    "2027-01-01": ["last Friday", "в прошлую пятницу"],
    "2026-12-20": ["20 December"],
    "1985-09-04": ["4.9.85", "4 Sept 1985"],
    "2028-02-29": ["29.2.2028"],
}
TIMES = {
    "19:00": [
        "7pm",
        "7 P.M.",
        "19",
        "19h",
        "19 Uhr",
        "at 7 pm",
        "7 вечера",
        "晚上7点",
        "7 da noite",
    ],
    "19:30": [
        "19.30",
        "19:30",
        "1930",
        "19h30",
        "7:30pm",
        "um 19 Uhr 30",
        "下午7点半",
        "１９：３０",
    ],
    "07:00": ["7am", "07", "07:00", "a las 7 de la mañana", "в 7 утра"],
    "12:00": ["noon", "12pm", "12", "12 дня", "meio-dia"],
    "00:00": ["midnight", "12am", "0:00", "12 ночи"],
    "02:00": ["2 at night", "凌晨2点"],
    "10:30": ["10:30"],
    "10:00": ["10 Uhr", "10h", "上午十点"],
    "16:00": ["в 4 вечера", "4 in the evening", "4 Uhr abends", "下午四点", "nachmittags um 4"],
    "19:30:15": ["19:30:15"],
}
MOMENTS = {
    "2027-01-07 19:00": ["tomorrow 7pm", "7pm tomorrow", "morgen um 19 Uhr", "明天晚上7点"],
    "2027-01-07 07:00": ["mañana a las 7 de la mañana", "завтра в 7 утра", "amanhã às 07:00"],
    "2027-03-04 19:30": [
        *["2027-03-04T19:30", "2027-03-04 19:30:00", "4.3.2027, 19.30", "March 4 at 7:30 pm"],
        *["19:30 4 March", "3月4日19:30", "2027-03-04T18:30Z", "2027-03-04 20:30+02:00"],
    ],
    "2027-01-06 17:00": ["in 2 hours", "in 120 min", "через 2 часа", "2小时后"],
    "2027-01-06 16:00": ["in an hour", "через час", "in einer Stunde", "in 60 mins"],
    "2027-01-06 20:00": ["tonight at 8", "8pm tonight", "今晚8点", "heute Abend um 8"],
    "2027-01-07 09:00": ["tomorrow morning at 9", "завтра утром в 9", "明早九点"],
    "2027-01-07 01:00": ["tomorrow 1am", "明天凌晨1点"],
    "2027-01-08 12:00": ["Friday at noon", "周五中午"],
}


def cases(table):
    return [(typed, value) for value, spellings in table.items() for typed in spellings]


@pytest.mark.parametrize("language", ["en", "ru", None])
@pytest.mark.parametrize(("typed", "value"), cases(DATES))
def test_dates(typed, value, language):
    assert read(date, typed, language) == date.fromisoformat(value)


@pytest.mark.parametrize(
    ("typed", "language", "value"),
    [
        ("le 4 mars", "fr", date(2027, 3, 4)),
        ("4 березня", "uk", date(2027, 3, 4)),
        ("mar", "es", date(2027, 1, 12)),
        ("12 mar", "es", date(2027, 3, 12)),
        ("mar, 2 mar", "es", date(2027, 3, 2)),
        ("Do, 4.3.", "de-AT", date(2027, 3, 4)),
    ],
)
def test_the_persons_own_language_is_read_too(typed, language, value):
    assert read(date, typed, language) == value


@pytest.mark.parametrize(
    ("typed", "language", "first", "second"),
    [
        ("03/04/2027", "en", "March 4, 2027", "April 3, 2027"),
        ("03/04/2027", "pt-br", "4 de março de 2027", "3 de abril de 2027"),
        ("13/04/27", "zh-hans", "2013年4月27日", "2027年4月13日"),
        ("27-03-04", "en", "March 27, 2004", "March 4, 2027"),
        ("4 July", "en", "July 4, 2026", "July 4, 2027"),
        ("29 February", "en", "February 29, 2024", "February 29, 2028"),
        ("4.3.50", "de", "4. März 1950", "4. März 2050"),
        ("Wednesday", "en", "January 6, 2027", "January 13, 2027"),
        ("this Monday", "en", "January 4, 2027", "January 11, 2027"),
        ("next Friday", "en", "January 8, 2027", "January 15, 2027"),
        ("Wed 4 March", "en", "March 3, 2027", "March 4, 2027"),
        ("Friday 4 March", "en", "March 4, 2027", "March 5, 2027"),
    ],
)
def test_an_ambiguous_date_is_refused_with_both_readings(typed, language, first, second):
    assert refusal(date, typed, language) == either(first, second, language)
    assert read(date, first, language) < read(date, second, language)


@pytest.mark.parametrize(
    "typed", ["31 February", "29.2.2027", "2027-13-01", "13/13/27", "0.1.2027"]
)
def test_a_day_that_does_not_exist(typed):
    assert refusal(date, typed) == refusal(datetime, f"{typed} 19:30") == TEXTS.answer_no_such_date


@pytest.mark.parametrize(
    "typed",
    [
        *["", "4", "March", "March 2027", "3/2027", "4.3.202", "4.3.0027", "soon", "not Friday"],
        *["4 or 5 March", "4-5 March", "March 4 April", "4 March 19:30", "2027年3月", "1.2.3.4"],
        *["Friday Monday", "Friday 4", "March 10-12", "10-12 March", "4.3.2027 " * 50],
    ],
)
def test_what_is_no_date(typed):
    assert refusal(date, typed) == "Please write a date, such as January 6, 2027."


def test_a_type_that_looks_one_way_settles_the_year_and_the_week():
    assert read(PastDate, "4 March") == date(2026, 3, 4)
    assert read(PastDate, "Monday") == date(2027, 1, 4)
    assert read(PastDate, "4.3.30") == date(1930, 3, 4)
    assert read(FutureDate, "20 December") == date(2027, 12, 20)
    assert refusal(FutureDate, "today") == TEXTS.answer_future
    assert refusal(PastDate, "tomorrow") == TEXTS.answer_past
    assert refusal(FutureDatetime, "today 14:00") == TEXTS.answer_future


def test_readings_of_the_wrong_tense_do_not_count():
    assert read(FutureDate, "Wednesday") == date(2027, 1, 13)
    assert read(FutureDate, "this Monday") == date(2027, 1, 11)
    assert read(FutureDatetime, "today at 7") == NOW.replace(hour=19)
    assert read(FutureDatetime, "tonight at 1") == NOW.replace(day=7, hour=1)
    assert refusal(FutureDate, "Tue 7 Jan") == either("January 5, 2027", "January 7, 2027")


@pytest.mark.parametrize("marker", [FutureDate, FutureDate()])
def test_a_tense_may_be_an_annotation(marker):
    now = datetime(2999, 1, 6, tzinfo=UTC)  # pydantic checks it against the real clock
    assert read(Annotated[date, marker], "4 Dec", now=now) == date(2999, 12, 4)


def test_a_word_that_is_a_weekday_too_is_no_month_before_its_day():
    assert "6 de enero de 2027" in refusal(date, "mar 12", "es")


def test_today_is_the_persons_own():
    late = datetime(2027, 1, 6, 23, 30, tzinfo=UTC)
    assert read(date, "today", now=late.astimezone(BERLIN)) == date(2027, 1, 7)


@pytest.mark.parametrize(("typed", "value"), cases(TIMES))
def test_times(typed, value):
    assert read(time, typed) == time.fromisoformat(value)


def test_an_hour_that_comes_twice_a_day_is_refused():
    assert refusal(time, "7") == refusal(time, "7 o'clock") == either("07:00", "19:00")
    assert refusal(time, "7:30") == refusal(time, "7:30", None) == either("07:30", "19:30")
    assert read(time, "7:30", "de") == time(7, 30)
    assert refusal(time, "7点30", "zh") == either("07:30", "19:30", "zh")
    assert read(time, "às 9h", "pt") == time(9)
    assert refusal(time, "8 Uhr", "de") == either("08:00", "20:00", "de")


@pytest.mark.parametrize(
    ("typed", "language"),
    [("a las 3:30", "es"), ("um 3:30", "de"), ("в 3:30", "ru"), ("3h30", "pt")],
)
def test_a_small_hour_is_refused_in_any_language(typed, language):
    assert refusal(time, typed, language) == either("03:30", "15:30", language)


@pytest.mark.parametrize("typed", ["9 дня", "2 in the evening", "morning 7pm"])
def test_an_hour_outside_its_part_of_the_day_is_refused(typed):
    assert refusal(time, typed) == TEXTS.answer_time


@pytest.mark.parametrize(
    ("typed", "hour"),
    cases(
        {
            "00:00": ["hoy a las 12 de la noche", "сегодня в 12 ночи", "today 12am"],
            "01:00": ["今天晚上1点", "heute 1 Uhr nachts", "сегодня в 1 ночи", "tonight at 1"],
        }
    ),
)
def test_a_day_has_a_night_at_either_end(typed, hour):
    assert refusal(datetime, typed) == either(f"January 6, 2027 {hour}", f"January 7, 2027 {hour}")


@pytest.mark.parametrize("typed", ["", "25:00", "24:00", "7:60", "19am", "0pm", "7.5", "7pm EST"])
def test_what_is_no_time(typed):
    assert refusal(time, typed) == TEXTS.answer_time


@pytest.mark.parametrize(("typed", "value"), cases(MOMENTS))
def test_a_datetime_is_in_the_persons_zone(typed, value):
    naive = datetime.fromisoformat(value)
    assert read(datetime, typed) == read(AwareDatetime, typed) == naive.replace(tzinfo=BERLIN)
    assert read(NaiveDatetime, typed) == naive


@pytest.mark.parametrize(
    "typed", ["in hours", "19:30", "tomorrow", "4 March 2027", "4 March 19", "4.3.2027"]
)
def test_a_datetime_needs_both_parts(typed):
    assert refusal(datetime, typed).startswith("Please write a date and a time")


def test_an_ambiguous_datetime_is_offered_whole():
    seventh = "January 7, 2027"
    assert refusal(datetime, "tomorrow at 7") == either(f"{seventh} 07:00", f"{seventh} 19:00")
    assert refusal(datetime, "tomorrow at midnight") == either(
        f"{seventh} 00:00", "January 8, 2027 00:00"
    )
    assert read(datetime, f"{seventh} 19:00") == NOW + timedelta(hours=28)


def test_a_change_of_the_clocks():
    assert refusal(datetime, "28.3.2027 02:30") == TEXTS.answer_no_such_time
    summer, winter = "2027-10-31 02:30+02:00", "2027-10-31 02:30+01:00"
    assert refusal(datetime, "31.10.2027 02:30") == either(summer, winter)
    assert read(datetime, winter) - read(datetime, summer) == timedelta(hours=1)


@pytest.mark.parametrize("typed", ["in 2 hours", "2027-03-04T15:30+02:00"])
def test_a_wall_clocks_time_is_not_worked_out_without_a_zone(typed):
    assert read(NaiveDatetime, typed)
    assert refusal(NaiveDatetime, typed, now=NOW.astimezone(UTC), has_zone=False)
