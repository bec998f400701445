"""Matching a roster's `source` cells with the uploaded files."""

import io
import json
import tarfile
import zipfile

import pytest
from export_samples import EXPORT_SAMPLES
from hypothesis import given
from hypothesis import strategies as st

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError
from symptrace.readers.files.archives import open_entries
from symptrace.readers.loading import read_corpus
from symptrace.web.upload_entries import RosterUpload, create_upload_entry


def create_roster_upload(names, content_by_name=None):
    """Return an upload in which each file's content defaults to its name."""
    upload = io.BytesIO()
    with tarfile.open(fileobj=upload, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name in ["roster.csv", *names]:
            content = (content_by_name or {}).get(name, name.encode())
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return RosterUpload(upload)


@pytest.mark.parametrize(
    ("names", "sources", "expected"),
    [
        (["a.zip", "b.zip"], ["exports/A.ZIP", "exports/b.zip"], "a.zip"),
        (["a.zip"], ['"C:\\Study\\a.zip"'], "a.zip"),
        (["a.zip"], ["a.zip", "./a.zip"], "a.zip"),
        (["Jose\u0301.zip"], ["José.zip"], "Jose\u0301.zip"),
        (["all/p1/chat.txt", "all/p2/chat.txt"], ["p1/chat.txt", "p2/chat.txt"], "all/p1/chat.txt"),
        (["all/p1/chat.txt", "all/p2/chat.txt"], ["../all/p2/chat.txt", "../all/p1/chat.txt"], "all/p2/chat.txt"),
        (["all/chat.txt", "all/p2/chat.txt"], ["chat.txt", "p2/chat.txt"], "all/chat.txt"),
    ],
)
def test_a_source_resolves_to_the_file_whose_path_ends_as_it_does(names, sources, expected):
    assert create_roster_upload(names).resolve_source(sources[0], sources).read_head(99).decode() == expected


@pytest.mark.parametrize(
    ("names", "sources", "expected"),
    [
        (["chat.txt"], ["p1/chat.txt", "p2/chat.txt"], "several files or rows"),
        (["chat.txt", "chat.txt"], ["chat.txt"], "several files or rows"),
        (["all/p1/chat.txt", "all/p2/chat.txt"], ["chat.txt"], "several files or rows"),
        (["all/p2/chat.txt"], ["chat.txt", "p2/chat.txt"], "several files or rows"),
        (["all/p2/chat.txt"], ["p1/chat.txt"], "not among the chosen files"),
        (["a.zip"], ["."], "not among the chosen files"),
        (["a.zip"], [__file__], "not among the chosen files"),
    ],
)
def test_a_source_that_could_be_another_persons_file_is_rejected(names, sources, expected):
    with pytest.raises(InputError, match=expected):
        create_roster_upload(names).resolve_source(sources[0], sources)


def test_a_directory_contains_only_its_own_files():
    names = ["all/p1/a.txt", "all/p10/a.txt", f"all/p1/{'x' * 120}/b.txt", "all/p2/a.txt"]
    with open_entries(create_roster_upload(names).resolve_source("p1/", ["p1/"])) as entries:
        assert [entry.read_head(999).decode() for entry in entries] == [names[0], names[2]]


@pytest.mark.parametrize("sample_name", EXPORT_SAMPLES)
def test_every_platform_is_read_from_an_uploaded_archive_or_directory(sample_name):
    sample = EXPORT_SAMPLES[sample_name]
    files = {}
    zip_content = io.BytesIO()
    with zipfile.ZipFile(zip_content, "w") as archive:
        for name, content in sample.files.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
            files[f"all/p1/{name}"] = archive.read(name)
    files["all/p2.zip"] = zip_content.getvalue()
    upload = create_roster_upload(files, files)
    for source in ("p1", "p2.zip"):
        corpus = read_corpus(upload.resolve_source(source, [source]), ReadOptions(participant="P1", **sample.options))
        assert corpus.posts["text"].to_list() == sample.texts


@given(st.lists(st.builds(range, st.integers(0, 256), st.integers(0, 256)), min_size=1), st.integers(0, 600))
def test_an_entry_reads_as_the_concatenation_of_its_ranges(ranges, offset):
    expected = b"".join(map(bytes, ranges))
    with create_upload_entry(io.BytesIO(bytes(range(256))), "a", ranges).opener() as stream:
        stream.seek(offset)
        assert stream.read() == expected[offset:]
