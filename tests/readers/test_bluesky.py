from datetime import UTC, datetime

import libipld
import pytest
from export_builders import add_block, build_bluesky_car, build_bluesky_post
from export_support import read_export, read_texts
from support import raises_input_error

from symptrace.corpus.summary import SkipReason


def test_only_posts_in_the_tree_are_read(write_source):
    records = {
        "app.bsky.feed.post/a": build_bluesky_post("Post", "2024-03-01T09:00:00+02:00"),
        "app.bsky.feed.post/b": build_bluesky_post("Reply", reply={"parent": {"uri": "at://bo"}}),
        "app.bsky.feed.post/c": build_bluesky_post("Agreed", embed={"record": {"uri": "at://bo"}}),
        "app.bsky.feed.post/d": {"body": "Unknown"},
        "app.bsky.feed.postgate/a": {"text": "Not a post"},
        "app.bsky.feed.repost/a": {"subject": {"uri": "at://bo"}},
        "app.bsky.graph.follow/a": {"subject": "did:plc:bo"},
    }
    posts, summary = read_export(write_source("p1.car", build_bluesky_car(records, [build_bluesky_post("Deleted")])))
    assert posts.select("id", "text", "kind").rows() == [
        ("a", "Post", "post"),
        ("b", "Reply", "comment"),
        ("c", "Agreed", "post"),
    ]
    assert posts["time"][0] == datetime(2024, 3, 1, 7, tzinfo=UTC)
    assert summary.skipped == {SkipReason.QUOTATIONS: 1, SkipReason.UNKNOWN_RECORDS: 1, SkipReason.REPOSTS: 1}


@pytest.mark.parametrize("post_count", [1, 2, 7, 200])
def test_every_post_is_found_in_a_tree_of_any_depth(write_source, post_count):
    keys = [f"{index:03}" for index in range(post_count)]
    car = build_bluesky_car({f"app.bsky.feed.post/{key}": build_bluesky_post(key) for key in keys})
    assert read_texts(write_source("download", car)) == keys


def test_invalid_time_is_replaced_with_that_of_the_record_key(write_source):
    car = build_bluesky_car({"app.bsky.feed.post/3kmn2222a2222": build_bluesky_post("a", "Invalid Date")})
    assert read_export(write_source("repo.car", car))[0]["time"][0].date().isoformat() == "2024-03-01"


def test_repositories_in_one_directory_are_different_subjects(write_source):
    files = {f"{name}.car": build_bluesky_car({"app.bsky.feed.post/a": build_bluesky_post(name)}) for name in "ab"}
    assert read_export(write_source("cohort", files))[0].select("subject", "text").rows() == [("a", "a"), ("b", "b")]


def test_missing_block_is_rejected(write_source):
    car = build_bluesky_car({f"app.bsky.feed.post/{key}": build_bluesky_post(key) for key in "abcd"})
    header, blocks = libipld.decode_car(car)
    for missing_link in blocks:
        other_blocks = {link: block for link, block in blocks.items() if link != missing_link}
        with raises_input_error("cut off.*Export my data"):
            read_export(write_source("repo.car", libipld.encode_car(header["roots"], other_blocks)))


def test_cycle_is_rejected(write_source):
    blocks = {}
    node_link = add_block(blocks, {})
    blocks[node_link] = {"l": node_link, "e": []}
    car = libipld.encode_car([add_block(blocks, {"data": node_link})], blocks)
    with raises_input_error("damaged"):
        read_export(write_source("repo.car", car))
