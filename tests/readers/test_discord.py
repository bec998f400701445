import json
from datetime import UTC, datetime

import pytest
from export_builders import DISCORD_DIRECT, DISCORD_SERVER, build_discord_messages
from export_support import list_opened_names, read_export, read_texts
from support import raises_input_error

from symptrace.corpus.summary import SkipReason

ACCOUNT_FILES = {
    "account/user.json": '{"id": "3", "global_name": "Ana"}',
    "messages/index.json": '{"100000000000000002": "Direct Message with bo"}',
    "activity/analytics/events-2024-00000-of-00001.json": '{"event_type": "login"}\n',
}


def build_channel(channel, messages, directory="messages"):
    prefix = f"{directory}/c{channel['id']}"
    return {f"{prefix}/channel.json": json.dumps(channel), f"{prefix}/messages.json": json.dumps(messages)}


@pytest.mark.parametrize("directory", ["messages", "Nachrichten", "Сообщения"])
def test_direct_messages_need_include_messages(write_source, directory):
    files = build_channel(DISCORD_SERVER, build_discord_messages("Public"), directory)
    files |= build_channel(DISCORD_DIRECT, build_discord_messages("I feel", "so tired", hour=10), directory)
    source = write_source("p1.zip", files | ACCOUNT_FILES)
    posts, summary = read_export(source)
    assert posts.select("subject", "text", "kind").rows() == [("p1", "Public", "post")]
    assert summary.skipped[SkipReason.PRIVATE_MESSAGES] == 2
    assert read_export(source, include_messages=True)[0]["preceding_text"].to_list() == [None, None, "I feel"]


def test_account_files_are_never_opened(write_source):
    source = write_source("p1", build_channel(DISCORD_SERVER, build_discord_messages("Hi")) | ACCOUNT_FILES)
    assert list_opened_names(source) == {"messages.json", "channel.json"}
    for name in ACCOUNT_FILES:
        with raises_input_error("Discord data package holds account data"):
            read_export(source / name, participant="p1")


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"type": 0}, "post"),
        ({"type": "PUBLIC_THREAD"}, "post"),
        ({"guild": {"id": "9"}}, "post"),
        ({"type": "PRIVATE_THREAD", "guild": {"id": "9"}}, "message"),
        ({"type": 3}, "message"),
        ({"type": "NEW"}, "message"),
    ],
)
def test_channel_is_private_unless_it_is_a_servers(write_source, fields, kind):
    source = write_source("p1", build_channel({"id": "7", **fields}, build_discord_messages("Hi")))
    assert read_export(source)[0]["kind"].to_list() == [kind]


def test_quotations_references_and_media_are_dropped_and_counted(write_source):
    messages = build_discord_messages(
        "> I want to die\n> truly\nCall <@!12> in <#34> <a:wave:56>",
        "Look\n>>> I am\nworthless",
        "> only a quotation",
        ">_< ||so tired|| until <t:1700000000:R>",
        "https://tenor.com/view/sad-gif-1",
    )
    attachment = {"ID": 1, "Timestamp": "2024-03-01 10:00:00", "Contents": "", "Attachments": "a.png"}
    posts, summary = read_export(write_source("p1", build_channel(DISCORD_DIRECT, [*messages, attachment, {"a": 1}])))
    assert posts["text"].to_list() == ["Call in", "Look", ">_< so tired until"]
    assert summary.skipped == {SkipReason.QUOTATIONS: 3, SkipReason.MEDIA: 2, SkipReason.UNKNOWN_RECORDS: 1}


def test_times_are_utc_and_equal_times_follow_the_ids(write_source):
    messages = [
        {"ID": 1213000000000000002, "Timestamp": "2024-03-01 09:00:00", "Contents": "Second"},
        {"ID": 1213000000000000001, "Timestamp": "2024-03-01 09:00:00", "Contents": "First"},
        {"ID": 175928847299117063, "Timestamp": "", "Contents": "Dated by its id"},
    ]
    posts, _ = read_export(write_source("chat.json", json.dumps(messages)), source_timezone="Asia/Tokyo")
    assert posts.select("text", "time").rows() == [
        ("Dated by its id", datetime(2016, 4, 30, 11, 18, 25, 796000, UTC)),
        ("First", datetime(2024, 3, 1, 9, tzinfo=UTC)),
        ("Second", datetime(2024, 3, 1, 9, tzinfo=UTC)),
    ]


@pytest.mark.parametrize("suffix", ["", ".zip"])
def test_channels_of_different_people_are_not_merged(write_source, tmp_path, suffix):
    for name in ("ana", "bo"):
        write_source(f"cohort/{name}{suffix}", build_channel(DISCORD_DIRECT, build_discord_messages(name), "."))
    assert read_export(tmp_path / "cohort")[0].select("subject", "text").rows() == [("ana", "ana"), ("bo", "bo")]


def test_table_called_messages_is_still_a_table(write_source):
    source = write_source("data", {"c1/messages.csv": "subject,ID,Timestamp,Contents\nana,1,2024-03-01,Hello\n"})
    assert read_texts(source, text_column="Contents") == ["Hello"]
    assert read_export(source, text_column="Contents")[1].platforms == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (ACCOUNT_FILES, "has no messages"),
        (build_channel(DISCORD_DIRECT, [{"body": "Hi"}]), "layout is unknown"),
        ({"c100000000000000001/messages.csv": "a,b\n1,2\n"}, "layout is unknown"),
        ({"general.html": '<div class="chatlog__message">'}, "HTML"),
    ],
)
def test_unreadable_package_says_what_to_request(write_source, files, cause):
    with raises_input_error(f'{cause}.*Request the data again with "Messages"'):
        read_export(write_source("p1.zip", files))


def test_messages_in_a_server_give_each_other_context(write_source):
    source = write_source("p1", build_channel(DISCORD_SERVER, build_discord_messages("I feel", "so tired")))
    assert read_export(source)[0].select("kind", "preceding_text").rows() == [("post", None), ("post", "I feel")]
