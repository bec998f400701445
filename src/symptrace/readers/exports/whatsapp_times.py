"""Parses the timestamps of a WhatsApp chat, which are written in the phone's locale and local time.

A chat has few distinct dates and times of day, so each distinct one is parsed once, in Python.
"""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.times import DateOrder
from symptrace.utils.formatting import format_value

MARK = r"[\u200e\u200f\u202a-\u202e\u2066-\u2069\u061c\ufeff?]"
"""An invisible mark, or the question mark that replaces it in a file that was saved as Windows-1252."""
DATE_PATTERN = rf"\d+{MARK}*[-/.年년] ?{MARK}*\d+{MARK}*[-/.月월] ?{MARK}*\d+"
_WORDS = rf"(?:[\p{{L}}\p{{M}}\p{{Zs}}.,،'’\"״]|-\p{{L}}|{MARK})"
_CLOCK = r"\d\d?(?:[:.]| ?h ?)\d\d(?:[:.]\d\d)?"
TIMESTAMP_PATTERN = rf"(?:{DATE_PATTERN}{_WORDS}+{_CLOCK}{_WORDS}*|{_CLOCK}{_WORDS}+{DATE_PATTERN}{MARK}*)"

_DAY_PERIODS = {
    0: "am vorm morgens vormittags inthemorning delamañana delamadrugada damanhã damadrugada dumatin matin öö πμ sa pg "
    "fm ap de dop 上午 凌晨 清晨 早上 午前 오전 ص قظ قبلازظهر पूर्वाह्न सुबह לפנהצ дп",
    12: "pm nachm nachmittags abends intheafternoon intheevening delatarde datarde delaprèsmidi dusoir soir ös μμ ch "
    "ptg em ip du odp 下午 傍晚 午後 오후 م بظ بعدازظهر अपराह्न दोपहर शाम אחהצ пп",
    11: "mittags noon delmediodía meiodia midi 中午",
    18: "nachts atnight midnight mitternacht delanoche danoite meianoite minuit 晚上 半夜 午夜 रात",
}
"""The words of a 12-hour clock, without spaces and punctuation, under the first of the twelve hours that they cover."""
_FIRST_HOURS = {word: hour for hour, words in _DAY_PERIODS.items() for word in words.split()}
_FILLER_WORDS = re.compile(r"(?<![^\W\d_])(?:at(?! night)|à|às|a las?|um|uhr|om|klo?|h|hs|г|р|ч|น)(?![^\W\d_])|[日일]")
_FIRST_YEAR = 2009  # WhatsApp's
_BUDDHIST_YEAR_OFFSET = 543
_PERSIAN_YEARS = range(1387, 1430)  # later numbers are years of the Islamic calendar
_MIN_YEAR_FIRST_DAYS = 3

type DateReadings = dict[DateOrder, date]
"""The valid readings of one date. A date that does not depend on the order has the same reading in each."""


def read_dates(texts: Iterable[str]) -> dict[str, DateReadings]:
    """Return the readings of each of the distinct dates `texts`, in their order."""
    return {text: _read_date(text) for text in texts}


def infer_date_orders(readings: dict[str, DateReadings]) -> set[DateOrder]:
    """Return the orders for which a chat's dates, in the order of the file, give evidence.

    The result is empty if the dates are ambiguous, and has two orders if they contradict each other.
    """
    dates = [reading for reading in readings.values() if reading]
    if dates and all(DateOrder.YEAR_FIRST in reading for reading in dates):
        year_first_dates = [reading[DateOrder.YEAR_FIRST] for reading in dates]
        day_count = len({value.day for value in year_first_dates})
        year_count = len({value.year for value in year_first_dates})
        has_changing_days = day_count >= _MIN_YEAR_FIRST_DAYS and day_count > 2 * year_count
        if _is_sorted(year_first_dates) and (has_changing_days or any(len(reading) == 1 for reading in dates)):
            return {DateOrder.YEAR_FIRST}
    candidates = {DateOrder.DAY_FIRST, DateOrder.MONTH_FIRST}
    orders = {order for reading in dates if len(valid := candidates & reading.keys()) == 1 for order in valid}
    if orders:
        return orders
    # Messages are in chronological order, which may hold in only one reading.
    orders = {order for order in candidates if _is_sorted([item[order] for item in dates if order in item])}
    return orders if len(orders) == 1 else set()


def resolve_date(reading: DateReadings, order: DateOrder | None) -> date | None:
    """Return the date in `order` or, failing that, its only reading with the year last. Otherwise return None."""
    if order in reading:
        return reading[order]
    values = {value for key, value in reading.items() if key != DateOrder.YEAR_FIRST}
    return values.pop() if len(values) == 1 else None


def build_date_error(text: str, reading: DateReadings, location: str) -> InputError:
    """Return the error for the date `text`, for which `resolve_date` returned None."""
    if not reading:
        return InputError(
            f"{location}: {format_value(text)} is not a date in the Gregorian, Buddhist or Persian calendar. "
            "Set the phone to the Gregorian calendar, and export the chat again."
        )
    return InputError(
        t"{location}: day and month are ambiguous in {format_value(text)}, and the chat's other dates do not settle "
        t"them. Give {Parameter('date_order', 'dmy')} or {Parameter('date_order', 'mdy')}."
    )


def parse_clocks(texts: pl.Series) -> pl.Series:
    """Return the seconds since midnight for what remains of each timestamp without its date, or null if invalid.

    An unknown word is ignored only if the chat shows that its clock has 24 hours.
    """
    clocks = {text: _split_clock(text) for text in texts.drop_nulls().unique()}
    neutral_words = {"", *(word for hour, _, word in clocks.values() if hour > 12)}
    seconds_by_text: dict[str, int | None] = {}
    for text, (hour, seconds, word) in clocks.items():
        if word in _FIRST_HOURS and hour <= 12:
            hour = (_FIRST_HOURS[word] + (hour - _FIRST_HOURS[word]) % 12) % 24
        is_valid = (word in _FIRST_HOURS or word in neutral_words) and hour < 24 and seconds < 3600
        seconds_by_text[text] = 3600 * hour + seconds if is_valid else None
    return texts.replace_strict(seconds_by_text, default=None, return_dtype=pl.Int64)


def combine_times(date_texts: pl.Series, dates: dict[str, date | None], seconds: pl.Series) -> pl.Series:
    """Return the local times as if they were in UTC, with null where `dates` or `seconds` has none."""
    days = date_texts.replace_strict(dates, default=None, return_dtype=pl.Date).cast(pl.Int64)
    return ((days * 86_400 + seconds) * 1_000_000).cast(TIME_DTYPE)


def _is_sorted(dates: list[date]) -> bool:
    return all(earlier <= later for earlier, later in pairwise(dates))


def _split_clock(text: str) -> tuple[int, int, str]:
    """Return the hour, the seconds after it, and the letters of the day period."""
    hour, minute, second, *_ = (*map(int, re.findall(r"\d\d?", text)), 0, 0, 0)
    words = _FILLER_WORDS.sub("", unicodedata.normalize("NFKC", text).lower())
    return hour, 60 * minute + second, "".join(letter for letter in words if unicodedata.category(letter)[0] in "LM")


def _read_date(text: str) -> DateReadings:
    numbers = re.findall(r"\d+", text)
    if len(numbers) != 3 or max(map(len, numbers)) > 4:
        return {}
    first, second, third = map(int, numbers)  # `int` reads the digits of every script
    if len(numbers[0]) > 2 or re.search(r"[年년]", text):
        value = _build_date(first, second, third)
        return dict.fromkeys(DateOrder, value) if value else {}
    readings = {
        DateOrder.DAY_FIRST: _build_date(third, second, first),
        DateOrder.MONTH_FIRST: _build_date(third, first, second),
    }
    if (value := _build_date(first, second, third)) and value.year <= date.today().year + 1:
        readings[DateOrder.YEAR_FIRST] = value
    return {order: value for order, value in readings.items() if value}


def _build_date(year: int, month: int, day: int) -> date | None:
    """Return the date, or None if it does not exist or precedes WhatsApp."""
    if year in _PERSIAN_YEARS:
        return _convert_persian_date(year, month, day)
    if year < 100:
        year += 2500 if year >= 60 else 2000  # 67 is the Buddhist year 2567
    if year >= _FIRST_YEAR + _BUDDHIST_YEAR_OFFSET:
        year -= _BUDDHIST_YEAR_OFFSET
    try:
        return date(year, month, day) if year >= _FIRST_YEAR else None
    except ValueError:
        return None


def _convert_persian_date(year: int, month: int, day: int) -> date | None:
    """Convert a Solar Hijri date with the 33-year leap cycle. The year 1403 began on 20 March 2024."""
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    leap_day_count = (8 * year + 21) // 33 - (8 * 1403 + 21) // 33
    days_before_month = 30 * (month - 1) + min(month - 1, 6)
    return date(2024, 3, 20) + timedelta(365 * (year - 1403) + leap_day_count + days_before_month + day - 1)
