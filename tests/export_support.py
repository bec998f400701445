"""Reads exports in tests, and records which of their files are opened."""

import pytest

from symptrace.corpus.options import ReadOptions
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.loading import open_corpus


def read_export(source, **options):
    """Return the posts and the read summary."""
    with open_corpus(source, ReadOptions(**options)) as batches:
        return next(iter(batches)).posts, batches.summary


def read_texts(source, **options):
    return read_export(source, **options)[0]["text"].to_list()


def list_opened_names(source, **options):
    """Return the names of the files that reading `source` opens."""
    names = set()
    open_entry = FileEntry.open

    def record_open(entry):
        names.add(entry.name)
        return open_entry(entry)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FileEntry, "open", record_open)
        read_export(source, **options)
    return names
