"""Opens the CSV files that a platform wrote, in which a malformed row means that the download is incomplete."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from symptrace.exceptions import InputError
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.tables.dispatch import open_table
from symptrace.readers.tables.table import HeaderScorer, Table


def open_export_table(entry: FileEntry, score_header: HeaderScorer, remedy: str) -> Table:
    """Like `open_table`, but an error in a row also names truncation as a cause, and ends with `remedy`."""
    table = open_table(entry, score_header)

    def read_frames(column_names: list[str]) -> Iterator[pl.DataFrame]:
        try:
            yield from table.read_frames(column_names)
        except InputError as error:
            raise InputError(t"{error.message} If nobody edited the file, it is cut off. {remedy}") from None

    return replace(table, read_frames=read_frames)
