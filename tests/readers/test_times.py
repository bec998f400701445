"""Time formats and the order of day and month."""

from datetime import date, datetime

import polars as pl
import pytest
from support import raises_input_error
from table_support import convert_times, read_frames, read_posts

from symptrace.api.convert import convert
from symptrace.readers.tables import delimited


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-25 21:14:05",
        "2024-03-25T22:14:05+01:00",
        "2024-03-25T16:14:05.000-0500",
        "2024-03-25 21:14:05 UTC",
        "2024/3/25 9:14:05 PM",
        "25.03.2024 21:14:05",
        "3/25/24 9:14:05 pm",
        "Mon Mar 25 21:14:05 +0000 2024",
        "Mon Mar 25 14:14:05 PDT 2024",
        "Mon, 25 Mar 2024 21:14:05 GMT",
        "March 25th, 2024 at 9:14:05\u202fPM",
        "25-Mar-24 21:14:05",
        "20240325T211405Z",
        "20240325211405",
        "1711401245",
        "1711401245.0",
        "1711401245000",
        "45376.88478009",
        1711401245,
        1711401245.0,
        datetime(2024, 3, 25, 21, 14, 5),
    ],
)
def test_time_formats_parse_to_the_same_instant(value):
    assert convert_times([value, None]) == ["2024-03-25 21:14:05", None]


@pytest.mark.parametrize("value", ["2024-02-30", "2024-03-25 25:00", "2024-03-25 10:00 CST", "13/13/2024", "-5", "inf"])
def test_invalid_times_are_rejected(value):
    with raises_input_error("row 1"):
        convert_times([value])


def test_times_with_different_offsets_sort_by_instant():
    frame = pl.DataFrame(
        {"subject": "a", "time": ["2024-01-01T09:00:00Z", "2024-01-01 12:00+05:00"], "text": ["2", "1"]}
    )
    assert read_posts(frame) == [("a", "1"), ("a", "2")]


def test_unambiguous_date_in_a_later_block_sets_the_date_order(write_source, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 1)
    path = write_source("t.csv", "subject,time,text\n" + "a,01/02/2024,x\n" * 20_000 + "b,01/25/2024,y\n")
    assert "01/25/2024" not in read_frames(path, ["time"])[0]["time"]
    assert convert(path)["time"].dt.date().unique(maintain_order=True).to_list() == [
        date(2024, 1, 2),
        date(2024, 1, 25),
    ]
    assert convert_times(["01/02/2024"], date_order="dmy") == ["2024-02-01 00:00:00"]
    assert convert_times(["02/02/2024"]) == ["2024-02-02 00:00:00"]
