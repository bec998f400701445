"""Chats in a study, and a cohort that writes on several platforms."""

import json
from functools import partial

import polars as pl
import pytest
from study_support import read_study_bytes, write_reddit_export
from support import raises_input_error
from typer.testing import CliRunner

import symptrace
from symptrace.cli.app import app

SLEEP = "I can't sleep at night."


def write_whatsapp_chat(path, messages):
    """Write `(sender, text)` messages, one on each day from 13 January at 21:30."""
    lines = (f"{day}/01/2025, 21:30 - {sender}: {text}\n" for day, (sender, text) in enumerate(messages, 13))
    path.write_text("".join(lines), encoding="utf-8")
    return path


def test_other_sender_leaves_no_byte_from_preview_to_undo(tmp_path):
    path = tmp_path / "a.study"
    messages = [("Ana Ruiz", "A zeppelin."), ("Bertram", "A quokka."), ("Ana Ruiz", SLEEP)]
    chat = write_whatsapp_chat(tmp_path / "WhatsApp Chat with Bertram.txt", messages)
    add_chat = partial(symptrace.study_add, path, chat, "P1", period_start="2025-01-14", timezone="America/Mexico_City")
    with raises_input_error("Ana Ruiz.*Bertram"):
        add_chat(dry_run=True)
    preview = add_chat(sender="Ana Ruiz", dry_run=True)
    assert (preview.senders, preview.selected_senders) == ({"Ana Ruiz": 2, "Bertram": 1}, ["Ana Ruiz"])
    assert preview.dropped == {"other people's messages": 1, "posts from before the consent period": 1}
    assert f"2025-01-15 21:30  {SLEEP}" in str(preview)
    add_chat(sender="Ana Ruiz")
    assert not any(word in read_study_bytes(path) for word in (b"Bertram", b"quokka", b"Ruiz", b"zeppelin"))
    evidence = symptrace.study_export(path).evidence.filter(symptom="sleep")
    assert evidence.select("platform", pl.col("date").dt.day(), pl.col("time").dt.hour()).rows() == [
        ("WhatsApp", 15, 3)
    ]
    symptrace.study_undo_import(path, "P1")
    assert not any(word in read_study_bytes(path) for word in (b"WhatsApp", b"sleep at"))


@pytest.mark.parametrize(
    ("first_zone", "options", "expected_hour"),
    [
        (None, {}, 3),  # read in UTC, before the participant had a zone
        ("Europe/Paris", {"source_timezone": "America/Mexico_City"}, 3),
        ("Europe/Paris", {"timezone": "America/Mexico_City"}, 20),  # nothing shows that the stored time is wrong
    ],
)
def test_each_chat_that_is_added_again_gets_the_corrected_zone(tmp_path, first_zone, options, expected_hour):
    path = tmp_path / "a.study"
    add_chat = partial(symptrace.study_add, path, participant="P1", sender="Ana")
    chat = write_whatsapp_chat(tmp_path / "a.txt", [("Ana", SLEEP), ("Ana", "A zeppelin.")])
    add_chat(chat, source_timezone=first_zone)
    add_chat(write_whatsapp_chat(tmp_path / "b.txt", [("Ana", "A quokka.")]), timezone="America/Mexico_City")

    def export_evidence():
        return symptrace.study_export(path).evidence.filter(symptom="sleep").select("post_id", pl.col("time").dt.hour())

    [(post_id, first_hour)] = export_evidence().rows()
    assert add_chat(chat, **options).new == 0
    assert export_evidence().rows() == [(post_id, expected_hour)]
    symptrace.study_undo_import(path, "P1")
    assert export_evidence().rows() == [(post_id, first_hour)]


@pytest.mark.parametrize(
    ("stored_time", "time", "platform", "new_count"),
    [
        ("2025-01-13 00:00:00", "2025-01-13 15:07:00", "WhatsApp", 1),  # 18:00 in Mexico is not a bare date
        ("2025-01-13 15:07:00", "2025-01-13 15:07:30", "Telegram", 1),
        ("2025-01-13 15:07:00", "2025-01-13 15:07:30", "WhatsApp", 0),
    ],
)
def test_repeated_words_are_not_a_copy_with_a_less_precise_time(tmp_path, stored_time, time, platform, new_count):
    message = {"text": "ok", "kind": "message", "conversation": "a"}
    tables = [tmp_path / "a.csv", tmp_path / "b.csv"]
    pl.DataFrame(message | {"time": stored_time, "platform": "WhatsApp"}).write_csv(tables[0])
    pl.DataFrame(message | {"time": time, "platform": platform}).write_csv(tables[1])
    roster = pl.DataFrame({"participant": "P1", "source": list(map(str, tables))})
    assert symptrace.study_import(tmp_path / "a.study", roster, dry_run=True)["new"].to_list() == [1, new_count]


def test_second_sender_of_one_chat_gets_a_warning(tmp_path):
    chat = write_whatsapp_chat(tmp_path / "a.txt", [("Ana", "A zeppelin."), ("Bo", "A quokka.")])
    roster = pl.DataFrame({"participant": "P1", "source": str(chat), "sender": ["Bo", "Bo", "Ana"]})
    first, second, third = symptrace.study_import(tmp_path / "a.study", roster, dry_run=True)["warnings"]
    assert (first, second) == (None, None)
    assert "already has 1 message that another sender wrote" in third


def test_roster_that_is_run_again_needs_one_undo(tmp_path):
    path = tmp_path / "a.study"
    messages = [("Ana", "A zeppelin."), ("Ana", "A quokka.")]
    chats = [write_whatsapp_chat(tmp_path / f"{count}.txt", messages[:count]) for count in (2, 1)]
    roster = pl.DataFrame({"participant": "P1", "source": list(map(str, chats)), "sender": "Ana"})
    for _ in range(2):
        assert symptrace.study_import(path, roster)["import_id"].to_list() == [1, 2]
    assert symptrace.study_undo_import(path, "P1", 1).erased == 1


@pytest.mark.parametrize(("shared_count", "is_refused"), [(2, False), (5, True)])
def test_friends_may_share_a_few_messages(tmp_path, shared_count, is_refused):
    roster_rows = []
    for name in ("Ana", "Bea"):
        texts = [
            f"Happy birthday to you, friend {day if day < shared_count else name + str(day)}!" for day in range(14)
        ]
        chat = write_whatsapp_chat(tmp_path / f"{name}.txt", [(name, text) for text in texts])
        roster_rows.append({"participant": name, "source": str(chat), "sender": name})
    results = symptrace.study_import(tmp_path / "a.study", pl.DataFrame(roster_rows), dry_run=True)
    assert results["status"].to_list() == ["ready", "failed" if is_refused else "ready"]


def write_export(directory, platform, text):
    """Write an export of `platform` with one post from 13 January, and return its path."""
    directory.mkdir()
    if platform == "Reddit":
        return write_reddit_export(directory / "export.zip", [("2025-01-13", text)])
    if platform == "WhatsApp":
        return write_whatsapp_chat(directory / "chat.txt", [("Ana", text), ("Bertram", "A quokka.")])
    time = "2025-01-13T12:00:00Z"
    tweet = {"id_str": "1", "created_at": "Mon Jan 13 12:00:00 +0000 2025", "full_text": text}
    note = {"id": "https://example.org/1", "type": "Note", "published": time, "content": f"<p>{text}</p>"}
    audience = {"to": ["https://www.w3.org/ns/activitystreams#Public"]}
    turns = {
        role: {
            "id": role,
            "author": {"role": role},
            "create_time": 1736769600,
            "content": {"content_type": "text", "parts": [part]},
        }
        for role, part in (("user", text), ("assistant", "A quokka."))
    }
    mapping = {
        "user": {"id": "user", "message": turns["user"], "parent": None, "children": ["assistant"]},
        "assistant": {"id": "assistant", "message": turns["assistant"], "parent": "user", "children": []},
    }
    file_name, prefix, content = {
        "ChatGPT": ("conversations.json", "", [{"id": "c1", "mapping": mapping, "current_node": "assistant"}]),
        "X": ("tweets.js", "window.YTD.tweets.part0 = ", [{"tweet": tweet}]),
        "Mastodon": ("outbox.json", "", {"orderedItems": [{"type": "Create", **audience, "object": note | audience}]}),
    }[platform]
    (directory / file_name).write_text(prefix + json.dumps(content))
    return directory


def test_cohort_of_40_on_five_platforms_imports_with_one_command(tmp_path):
    path = tmp_path / "a.study"
    platforms = ["Reddit", "WhatsApp", "X", "Mastodon", "ChatGPT"] * 8
    lines = ["participant,source,consent_date,timezone,sender"]
    for index, platform in enumerate(platforms):
        export = write_export(tmp_path / f"p{index}", platform, f"Day {index}. {SLEEP}")
        sender = "Ana" if platform == "WhatsApp" else ""
        lines.append(f"P{index},{export.relative_to(tmp_path)},2025-02-01,America/Mexico_City,{sender}")
    (tmp_path / "roster.csv").write_text("\n".join(lines))
    command = ["study", "import", str(path), "--roster", str(tmp_path / "roster.csv")]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "Imported 40 of 40 rows."), result.stdout
    evidence = symptrace.study_export(path).evidence.filter(symptom="sleep").sort("post_id")
    assert evidence.select("participant", "platform").rows() == [(f"P{i}", name) for i, name in enumerate(platforms)]
    assert b"quokka" not in read_study_bytes(path)
