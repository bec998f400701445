import json
import random

import pytest
from export_builders import CLAUDE_ROOT_ID, build_chatgpt_conversation, build_claude_conversation
from export_support import list_opened_names, read_export, read_texts
from support import raises_input_error

from symptrace.corpus.summary import SkipReason

ACCOUNT_FILES = {
    "user.json": '{"email": "a@example.com", "chatgpt_plus_user": false}',
    "users.json": '[{"full_name": "Ana", "verified_phone_number": null}]',
    "memories.json": '[{"conversations_memory": "Ana is tired."}]',
}


def build_chatgpt_file(text, start=1709283600):
    return json.dumps([build_chatgpt_conversation((text, "root", "user", [text]), start=start)])


def build_claude_file(text, day=1):
    return json.dumps([build_claude_conversation((text, None, "human", text), day=day)])


@pytest.mark.parametrize(
    ("current_node", "expected"),
    [("c", ["Hello", "Old"]), ("a", ["Hello", "New"]), ("missing", ["Hello", "New"]), (None, ["Hello", "New"])],
)
def test_chatgpt_edit_is_read_once(write_source, current_node, expected):
    conversation = build_chatgpt_conversation(
        ("a", "root", "user", ["Hello"]),
        ("b", "a", "assistant", ["Are you sad?"]),
        ("c", "b", "user", ["Old"]),
        ("d", "b", "user", ["New"]),
        current_node=current_node,
    )
    posts, summary = read_export(write_source("conversations.json", json.dumps([conversation])))
    assert posts["text"].to_list() == expected
    assert summary.skipped == {SkipReason.ASSISTANT_TURNS: 1, SkipReason.EARLIER_VERSIONS: 1}


def test_chatgpt_keeps_only_what_was_typed_or_said(write_source):
    image = {"content_type": "image_asset_pointer"}
    conversation = build_chatgpt_conversation(
        ("a", "root", "user", {"content_type": "user_editable_context", "user_profile": "PRIVATE"}),
        ("b", "a", "user", ["PRIVATE"]),
        ("c", "b", "user", [image, "> PRIVATE\nTyped"]),
        ("d", "c", "user", [{"content_type": "audio_transcription", "text": "Said"}]),
        ("e", "d", "user", [image]),
        ("f", "e", "user", {"content_type": "new", "text": "PRIVATE"}),
        ("g", "f", "tool", ["PRIVATE"]),
    )
    conversation["mapping"]["b"]["message"]["metadata"] = {"is_visually_hidden_from_conversation": True}
    del conversation["mapping"]["d"]["message"]["create_time"]
    posts, summary = read_export(write_source("renamed.json", json.dumps({"conversations": [conversation, {}]})))
    assert posts.select("text", "kind").rows() == [("Typed", "message"), ("Said", "message")]
    assert posts["time"].n_unique() == 1
    assert summary.skipped == {
        SkipReason.NOTICES: 2,
        SkipReason.QUOTATIONS: 1,
        SkipReason.MEDIA: 1,
        SkipReason.UNKNOWN_RECORDS: 2,
        SkipReason.ASSISTANT_TURNS: 1,
    }


def test_claude_keeps_only_what_was_typed_on_the_newest_branch(write_source):
    injected_block = {"type": "injected_prompt_block", "prompt": "PRIVATE"}
    conversation = build_claude_conversation(
        ("a", CLAUDE_ROOT_ID, "human", "Old"),
        ("b", "a", "human", "After old"),
        ("c", CLAUDE_ROOT_ID, "human", [injected_block, {"type": "text", "text": "New"}]),
        ("d", "c", "assistant", "PRIVATE"),
        ("e", "d", "human", [injected_block]),
        ("f", "missing", "human", "Unlinked"),
    )
    conversation["chat_messages"][2]["attachments"] = [{"extracted_content": "PRIVATE"}]
    conversation["chat_messages"][3]["content"] = [{"type": "tool_use", "input": {"mapping": {"a": {"id": 1}}}}]
    conversation["chat_messages"].reverse()
    posts, summary = read_export(write_source("renamed.json", json.dumps([conversation])))
    assert posts["text"].to_list() == ["New", "Unlinked"]
    assert (summary.skipped[SkipReason.EARLIER_VERSIONS], summary.skipped[SkipReason.NOTICES]) == (2, 2)


def test_prompts_are_the_path_to_the_newest_turn_of_any_tree(write_source):
    rng = random.Random(0)
    conversations = []
    expected = []
    for day in range(1, 29):
        ids = [f"{day}-{index}" for index in range(rng.randint(1, 20))]
        parents = {node_id: rng.choice([CLAUDE_ROOT_ID, *ids[:index]]) for index, node_id in enumerate(ids)}
        turns = [(node_id, parent_id, "human", node_id) for node_id, parent_id in parents.items()]
        conversations.append(build_claude_conversation(*turns, day=day))
        rng.shuffle(conversations[-1]["chat_messages"])
        path = [ids[-1]]
        while parents[path[0]] in parents:
            path.insert(0, parents[path[0]])
        expected += path
    assert read_texts(write_source("conversations.json", json.dumps(conversations))) == expected


def test_cycle_loses_no_prompt(write_source):
    conversation = build_claude_conversation(("a", "b", "human", "a"), ("b", "a", "human", "b"))
    assert read_texts(write_source("conversations.json", json.dumps([conversation]))) == ["a", "b"]


def test_claude_export_of_several_accounts_needs_a_sender(write_source):
    conversations = [build_claude_conversation((name, None, "human", name), account=name) for name in ("a1", "a2")]
    source = write_source("conversations.json", json.dumps(conversations))
    with raises_input_error("'a1'.*'a2'.*--sender"):
        read_export(source)
    assert read_texts(source, sender="a2") == ["a2"]


@pytest.mark.parametrize("content", [build_chatgpt_file("a"), build_claude_file("a")])
def test_account_files_are_never_opened(write_source, content):
    source = write_source("p1", {"conversations.json": content, "chat.html": "ChatGPT"} | ACCOUNT_FILES)
    assert list_opened_names(source) == {"conversations.json"}
    for name in ACCOUNT_FILES:
        with raises_input_error("holds account data"):
            read_export(source / name, participant="p1")


def test_chatgpt_parts_in_nested_archives_are_one_export(write_source):
    inner_archives = {
        f"Activity/Conversations__x-chatgpt-000{index}.zip": write_source(
            "inner.zip", {f"conversations-00{index}.json": build_chatgpt_file(text, 1709283600 + index)}
        ).read_bytes()
        for index, text in ((0, "a"), (2, "b"))
    }
    posts, summary = read_export(write_source("p1.zip", inner_archives | {"Profile/report.html": "<html>"}))
    assert posts.select("subject", "text").rows() == [("p1", "a"), ("p1", "b")]
    assert "conversations-001.json is missing" in summary.warnings[0]


def test_claude_parts_are_one_export(write_source, tmp_path):
    paths = [
        write_source("p1/conversations-000.zip", {"conversations.json": build_claude_file("a")}),
        write_source("p1/conversations-001.zip", {"conversations.json": build_claude_file("b", day=2)}),
        write_source("p1/light_metadata-000.zip", ACCOUNT_FILES),
    ]
    outer_archive = write_source("p1.zip", {path.name: path.read_bytes() for path in paths})
    for source in (paths, tmp_path / "p1", outer_archive):
        assert read_texts(source, participant="p1") == ["a", "b"]
        assert list_opened_names(source) == {"conversations.json"}
    with raises_input_error("Give conversations-000.zip"):
        read_export(paths[-1])


def test_renamed_files_are_different_subjects(write_source):
    source = write_source("cohort", {"ana.json": build_chatgpt_file("a"), "bo.json": build_claude_file("b")})
    assert read_export(source)[0].select("subject", "platform").rows() == [("ana", "ChatGPT"), ("bo", "Claude")]


def test_table_called_conversations_is_still_a_table(write_source):
    source = write_source("conversations.json", json.dumps([{"subject": name, "text": "Hi"} for name in "ab"]))
    assert read_export(source)[0]["subject"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"chat.html": "<title>ChatGPT Data Export</title>"}, 'HTML.*Request "Export data"'),
        ({"conversations.json": '[{"current_node": "a", "turns": []}]'}, 'layout is unknown. Request "Export data"'),
        ({"conversations.json": '[{"account": {"uuid": "a"}}]'}, 'layout is unknown. Request "Export data"'),
        ({"conversations-000.json": build_chatgpt_file("a"), "conversations-001.json": "[{"}, "001.json.*cut off"),
        ({"manifest-a.json": '{"data_files": [{"export_url": "u"}]}'}, "Download conversations-000.zip"),
        ({"conversations.json": "[]"} | ACCOUNT_FILES, "found no posts"),
    ],
)
def test_unreadable_export_says_what_to_request(write_source, files, message):
    with raises_input_error(message):
        read_export(write_source("p1.zip", files))
