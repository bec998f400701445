"""Helpers for the tests of the table readers."""

import json

import polars as pl
import xlsxwriter

from symptrace import convert
from symptrace.readers.tables.dispatch import open_table


def read_posts(source, **read_options):
    """Return the (subject, text) of each post in `source`."""
    return convert(source, **read_options).select("subject", "text").rows()


def convert_times(values, **read_options):
    """Return `values` parsed as the times of posts, in ISO format."""
    frame = pl.DataFrame({"subject": [f"{index:03}" for index in range(len(values))], "time": values, "text": "x"})
    return convert(frame, **read_options)["time"].dt.to_string("%F %T%.f").to_list()


def read_frames(path, names):
    """Return the frames of the columns `names` of the table at `path`, as its reader yields them."""
    return list(open_table(path, lambda header: len(set(header) & set(names))).read_frames(names))


def to_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_workbook(path, rows_by_sheet):
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return path
