"""The rules that all platforms share: export roots, split exports, refusals and private messages."""

import re
from types import ModuleType

import polars as pl
import pytest
from support import raises_input_error

from symptrace.api.convert import convert
from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import SkipReason
from symptrace.readers.exports import personal
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import read_text
from symptrace.readers.loading import open_corpus
from symptrace.readers.records import PostRecord

POSTS = {"wall/posts.chirp": "Public"}
MESSAGES = {"inbox/bo.chirp": "Ana: Private\nBo: Theirs"}
OWNER = {"profile/owner.name": "Ana"}


def read_chirps(entries, subject, context):
    texts = {entry.name: read_text(entry) for entry in entries}
    if "posts.chirp" in texts:
        yield PostRecord(subject, "2024-03-01", texts["posts.chirp"])
    messages = [line.split(": ") for line in texts.get("bo.chirp", "").splitlines()]
    senders = {texts["owner.name"]} if "owner.name" in texts else None
    senders = senders or context.select_senders({sender: 1 for sender, _ in messages}, entries[0].location)
    for sender, text in messages:
        if sender in senders:
            yield PostRecord(subject, "2024-03-02", text, kind="message", conversation="Bo")


@pytest.fixture(autouse=True)
def register_platform(monkeypatch):
    platform = ModuleType("chirp")
    vars(platform).update(
        PLATFORM_NAME="Chirp",
        FORMAT_NAME="Chirp archive",
        is_post_file=lambda entry, _: entry.suffix == ".chirp",
        read_posts=read_chirps,
        LAYOUT=ExportLayout(
            find_root=lambda entry: entry.path.parents[1],
            is_extra_file=lambda entry: entry.name == "owner.name",
            is_inner_archive=lambda entry: entry.name.startswith("chirp-"),
            part_name=re.compile(r"(chirp-\w+)-\d+"),
            explain_unreadable=lambda entry: "Request JSON." if entry.name == "chirps.html" else None,
        ),
    )
    monkeypatch.setattr(personal, "PLATFORMS", [platform])


def test_messages_beside_posts_need_include_messages(write_source):
    source = write_source("p1.zip", POSTS | MESSAGES | OWNER)
    with open_corpus(source) as batches:
        assert (batches.summary.post_count, batches.summary.skipped[SkipReason.PRIVATE_MESSAGES]) == (1, 1)
    posts = convert(source, include_messages=True)
    assert posts.select("text", "kind", "platform").rows() == [
        ("Public", "post", "Chirp"),
        ("Private", "message", "Chirp"),
    ]
    assert re.fullmatch("c[0-9a-f]{16}", posts["conversation"][1])


def test_messages_alone_are_read_as_they_are(write_source):
    assert convert(write_source("p1.zip", MESSAGES | OWNER))["text"].to_list() == ["Private"]


def test_sender_is_needed_only_for_messages_that_are_read(write_source):
    source = write_source("p1.zip", POSTS | MESSAGES)
    assert convert(source)["text"].to_list() == ["Public"]
    with raises_input_error("--sender"):
        convert(source, include_messages=True)
    with open_corpus(source, ReadOptions(include_messages=True, sender=["ana"])) as batches:
        assert (batches.summary.message_count, batches.summary.skipped[SkipReason.OTHER_SENDERS]) == (1, 1)


def test_parts_of_a_split_export_are_one_export(write_source):
    contents = [{"media/chirps.html": ""}, MESSAGES, POSTS | OWNER]
    parts = [write_source(f"all/chirp-a-{index}.zip", files) for index, files in enumerate(contents)]
    outer_archive = write_source("chirp-a.zip", {"readme.txt": ""} | {part.name: part.read_bytes() for part in parts})
    for sources in (parts, parts[0].parent, outer_archive):
        posts = convert(sources, include_messages=True)
        assert posts.select("subject", "text").rows() == [("chirp-a", "Public"), ("chirp-a", "Private")]
    write_source("all/chirp-b-1.zip", POSTS)
    assert convert(parts[0].parent)["subject"].to_list() == ["chirp-a", "chirp-b"]


def test_unreadable_export_is_rejected_unless_it_lies_in_a_readable_one(write_source):
    assert convert(write_source("all/p1.zip", POSTS | {"chirps.html": ""})).height == 1
    with raises_input_error(r"p2\.zip/chirps\.html: Request JSON"):
        convert(write_source("all/p2.zip", {"chirps.html": ""}).parent)


def test_table_keeps_conversations_only_for_chat_and_never_by_name():
    key = "c0123456789abcdef"
    rows = {"kind": ["message", "post", "post"], "conversation": ["Bo", "Bo", key]}
    conversations = convert(pl.DataFrame({"user": "a", "text": "b", **rows}))["conversation"].to_list()
    assert re.fullmatch("c[0-9a-f]{16}", conversations[0])
    assert conversations[1:] == [None, key]
