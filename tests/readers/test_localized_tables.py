"""Tables in Spanish, Portuguese, French and German, and times in `source_timezone`."""

from datetime import date, datetime

import polars as pl
import pytest
from support import raises_input_error
from table_support import convert_times

from symptrace.api.convert import convert
from symptrace.corpus.options import ReadOptions
from symptrace.readers.loading import open_corpus

LOCALIZED_TIMES = [
    "25/03/2024 9:14 p. m.",
    "25/3/2024, 9:14:00\xa0p.\xa0m.",
    "lunes, 25 de marzo de 2024 a las 21:14",
    "25-mar.-2024 21:14 h",
    "segunda-feira, 25 de março de 2024 às 21h14",
    "lundi 25 mars 2024 à 21 h 14",
    "le 25/03/2024 à 21:14",
    "Montag, den 25. März 2024 um 21:14 Uhr",
    "Mo., 25. Mrz. 24, 21.14",
    "Mon Mar 25 21:14:00 2024",
    "202403252114",
]


def test_localized_times_are_read_in_any_source_timezone():
    assert set(convert_times(LOCALIZED_TIMES)) == {"2024-03-25 21:14:00"}
    assert set(convert_times(LOCALIZED_TIMES, source_timezone="America/Mexico_City")) == {"2024-03-26 03:14:00"}


def test_month_abbreviations_are_read():
    months = ["ene.", "févr.", "mär", "abr", "mai", "juin", "juil.", "août", "set", "out", "nov", "dic"]
    expected = [f"2024-{month:02}-01 00:00:00" for month in range(1, 13)]
    assert convert_times([f"1er {month} 2024" for month in months]) == expected


@pytest.mark.parametrize(
    "header",
    [
        "Participante;Título;Texto;Fecha;Hora",
        "Usuário;TITULO;Conteúdo;Data;Horário",
        "Auteur;Sujet;Contenu;Date;Heure",
        "Teilnehmer-ID;Überschrift;Nachricht;Datum;Uhrzeit",
    ],
)
def test_translated_column_names_have_their_roles(write_source, header):
    posts = convert(write_source("t.csv", f"{header}\np1;A bad day;Words;25/03/2024;21:14\n".encode("cp1252")))
    assert posts.with_columns(pl.col("time").dt.to_string("%F %R")).rows() == [
        ("p1", "2024-03-25 21:14", "A bad day", "Words")
    ]


@pytest.mark.parametrize(("value", "is_dated"), [("25/03/2024", True), ("wave 2", False)])
def test_data_is_a_time_column_only_if_it_holds_dates(value, is_dated):
    assert convert(pl.DataFrame({"user": "a", "text": "b", "data": value}))["time"].is_not_null().item() == is_dated


def test_source_timezone_changes_only_times_of_day_with_no_zone():
    values = {
        "2024-07-01 00:00": "2024-06-30 22:00:00",
        "2024-03-31 02:30": "2024-03-31 01:30:00",  # skipped by daylight saving
        "2024-10-27 02:30": "2024-10-27 00:30:00",  # repeated
        "2024-07-01T12:00:00Z": "2024-07-01 12:00:00",
        "2024-07-01 12:00 -0500": "2024-07-01 17:00:00",
        "Mon Jul 01 12:00:00 +0000 2024": "2024-07-01 12:00:00",
        "1719835200": "2024-07-01 12:00:00",
        "2024-07-01": "2024-07-01 00:00:00",
    }
    assert convert_times(list(values), source_timezone="Europe/Madrid") == list(values.values())
    assert convert_times([datetime(2024, 7, 1, 12)], source_timezone="+05:30") == ["2024-07-01 06:30:00"]


def test_zone_column_and_utc_column_name_take_precedence():
    posts = pl.DataFrame({"user": ["a", "b"], "text": "x", "time": "2024-07-01 12:00", "tz": ["+01:00", ""]})
    assert convert(posts, source_timezone="-06:00")["time"].dt.hour().to_list() == [11, 18]
    posts = posts.drop("tz").rename({"time": "time_utc"})
    assert convert(posts, source_timezone="-06:00")["time"].dt.hour().to_list() == [12, 12]


def test_source_timezone_applies_to_erisk_xml(write_source):
    writing = "<WRITING><TITLE/><DATE>2015-03-09 21:14:05</DATE><TEXT>b</TEXT></WRITING>"
    source = write_source("a.xml", f"<INDIVIDUAL><ID>a</ID>{writing}</INDIVIDUAL>")
    assert convert(source, source_timezone="Asia/Tokyo")["time"].dt.hour().item() == 12


@pytest.mark.parametrize(("time", "date_only_count"), [("2024-07-01 23:00", 0), (date(2024, 7, 1), 1)])
def test_summary_gives_local_dates(time, date_only_count):
    posts = pl.DataFrame({"user": "a", "text": "b", "time": [time]})
    with open_corpus(posts, ReadOptions(source_timezone="America/Mexico_City")) as batches:
        assert "2024-07-01 to 2024-07-01" in str(batches.summary)
        assert batches.summary.date_only_count == date_only_count


def test_unknown_source_timezone_is_rejected():
    with raises_input_error("--source-timezone is 'IST', which is an unknown or ambiguous"):
        convert_times(["2024-07-01 12:00"], source_timezone="IST")


def test_two_digit_year_can_come_first():
    assert convert_times(["24/02/01"], date_order="ymd") == ["2024-02-01 00:00:00"]


@pytest.mark.parametrize("text", ["1º de maio de 2024 às 9h", "1er mai 2024 à 9 h", "1. Mai 2024 um 9 Uhr"])
def test_whole_hour_is_a_time_of_day(text):
    posts = convert(pl.DataFrame({"subject": "a", "time": text, "text": "Hi"}))
    assert posts["time"].dt.to_string("%F %H:%M").item() == "2024-05-01 09:00"
