import json
import random
from datetime import UTC, datetime

import pytest
from support import raises_input_error

from symptrace.api.convert import convert
from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.files.json_stream import JsonStream
from symptrace.readers.loading import open_corpus
from symptrace.readers.senders import SenderRequiredError

USER_IDS = {"Ana": 11, "Bo": 22, "Cy": 33}


def build_message(sender, text, **fields):
    times = {"date": "2023-11-14T16:13:20", "date_unixtime": "1700000000"}
    return {"type": "message", **times, "from": sender, "from_id": f"user{USER_IDS[sender]}", "text": text} | fields


def build_chat(*messages, chat_type="private_group", chat_id=99):
    numbered_messages = [{"id": number} | message for number, message in enumerate(messages, 1)]
    return {"name": "[A] chat", "type": chat_type, "id": chat_id, "messages": numbered_messages}


def build_account(*chats):
    return {
        "personal_information": {"user_id": USER_IDS["Ana"]},
        "contacts": {"list": [{"first_name": "Bo", "phone_number": "1"}]},
        "chats": {"about": "Chats", "list": list(chats)},
    }


DIALOGUE = [build_message("Ana", "Mine"), build_message("Bo", "Theirs")]


@pytest.fixture
def write_result(write_source):
    return lambda document, name="result.json", **options: write_source(name, json.dumps(document, indent=1, **options))


@pytest.mark.parametrize("sort_keys", [False, True])
def test_account_keeps_only_the_owners_words(write_result, sort_keys):
    chat = build_chat(
        *DIALOGUE,
        build_message("Ana", ["I feel ", {"type": "bold", "text": "aw"}, "ful"]),
        build_message("Ana", ["Bo said", {"type": "blockquote", "text": "I want to die"}, "and left"]),
        build_message("Ana", [{"type": "pre", "text": "print()"}, ""]),
        build_message("Ana", "Forwarded", forwarded_from=None),
        build_message("Ana", "A bot's", via_bot="@bot"),
        build_message("Ana", "", photo="a.jpg"),
        build_message("Bo", "A namesake's", **{"from": "Ana"}),
        {"type": "service", "actor_id": "user11", "action": "pin_message", "text": ""},
        {"type": "unsupported"},
    )
    account = build_account(chat) | {
        "left_chats": {"list": [build_chat(build_message("Ana", "Left", id=50), chat_id=7)]}
    }
    with open_corpus(write_result(account, sort_keys=sort_keys), ReadOptions()) as batches:
        posts = next(iter(batches)).posts
    assert posts["text"].to_list() == ["Mine", "I feel awful", "Bo said\nand left", "Left"]
    assert set(posts.select("platform", "kind").rows()) == {("Telegram", "message")}
    assert posts["conversation"].n_unique() == 2
    assert batches.summary.skipped == {
        SkipReason.OTHER_SENDERS: 2,
        SkipReason.QUOTATIONS: 2,
        SkipReason.FORWARDS: 1,
        "messages that a bot composed": 1,
        SkipReason.MEDIA: 1,
        SkipReason.NOTICES: 1,
        SkipReason.UNKNOWN_RECORDS: 1,
    }


def test_personal_chat_marks_its_owner_unless_sender_names_the_other(write_result, caplog):
    source = write_result(build_chat(*DIALOGUE, chat_type="personal_chat", chat_id=USER_IDS["Bo"]), "renamed.json")
    assert convert(source)["text"].to_list() == ["Mine"]
    assert convert(source, sender="Bo")["text"].to_list() == ["Theirs"]
    assert "other than the account that exported" in caplog.text


@pytest.mark.parametrize("chat_type", ["private_group", "personal_chat"])
def test_chat_whose_id_marks_nobody_requires_a_sender(write_result, chat_type):
    source = write_result(build_chat(*DIALOGUE, build_message("Cy", "Hm", **{"from": "Bo"}), chat_type=chat_type))
    with pytest.raises(SenderRequiredError) as raised:
        convert(source)
    assert raised.value.message_counts == {"Ana": 1, "Bo (user22)": 1, "Bo (user33)": 1}
    assert convert(source, sender="Bo (user33)")["text"].to_list() == ["Hm"]


def test_chats_that_were_exported_separately_are_one_history(write_result, tmp_path):
    write_result(build_chat(*DIALOGUE, chat_type="personal_chat", chat_id=22), "p1/ChatExport_2025-03-01/result.json")
    group = build_chat(build_message("Cy", "Hi"), build_message("Ana", "Also mine"))
    write_result(group, "p1/ChatExport_2025-03-01 (1)/result.json")
    assert sorted(convert(tmp_path / "p1").select("subject", "text").rows()) == [("p1", "Also mine"), ("p1", "Mine")]
    write_result(build_chat(*DIALOGUE, chat_type="personal_chat", chat_id=11), "p1/ChatExport_2025-03-02/result.json")
    with pytest.raises(SenderRequiredError):
        convert(tmp_path / "p1")


def test_renamed_accounts_in_a_directory_are_separate_subjects(write_result, tmp_path):
    account = build_account(build_chat(*DIALOGUE))
    write_result(account, "all/ana.json")
    write_result(account | {"personal_information": {"user_id": USER_IDS["Bo"]}}, "all/bo.json")
    assert convert(tmp_path / "all").select("subject", "text").rows() == [("ana", "Mine"), ("bo", "Theirs")]


@pytest.mark.parametrize("sender_id", [11, 11 + 2**32])
def test_old_export_has_numeric_ids_local_times_and_hex_escapes(write_source, sender_id):
    old_message = {"type": "message", "date": "2020-01-15T21:00:00", "from_id": sender_id, "text": "a\x1bb \\x1b"}
    text = json.dumps(build_account(build_chat(old_message, build_message("Ana", "New")))).replace("\\u001b", "\\x1B")
    posts = convert(write_source("result.json", text), source_timezone="America/Mexico_City")
    assert posts.select("time", "text").rows() == [
        (datetime(2020, 1, 16, 3, tzinfo=UTC), "a\x1bb \\x1b"),
        (datetime.fromtimestamp(1_700_000_000, UTC), "New"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("messages.html", "<title>Exported Data</title>", "HTML format"),
        ("result.json", json.dumps(build_account()), "has no chats"),
        ("result.json", json.dumps(build_chat({"body": "Hi"})), "unknown layout"),
        ("result.json", json.dumps(build_account(build_chat(*DIALOGUE)), indent=1)[:-9], r"line \d+: .*cut off"),
    ],
)
def test_unreadable_export_says_what_to_request(write_source, name, content, cause):
    with raises_input_error(f"{cause}.*Machine-readable JSON"):
        convert(write_source("p1.zip", {name: content}))


def test_stream_equals_the_json_module_for_any_blocks_and_rejects_every_truncation():
    def read_document(stream):
        if stream.peek_character() == "{" and rng.random() < 0.7:
            return {key: read_document(stream) for key in stream.iter_keys()}
        if stream.peek_character() == "[" and rng.random() < 0.7:
            return [read_document(stream) for _ in stream.iter_items()]
        return stream.read_value()

    rng = random.Random(0)
    text = json.dumps(build_account(build_chat(*DIALOGUE, build_message("Ana", ['"}]', {}, []]))), indent=1)
    for _ in range(20):
        stream = JsonStream(iter(text.splitlines(keepends=True)), "a.json", "")
        assert read_document(stream) == json.loads(text, parse_int=str)
    for length in range(len(text)):
        with pytest.raises(InputError, match="cut off"):
            read_document(JsonStream(iter(text[:length].splitlines(keepends=True)), "a.json", ""))
