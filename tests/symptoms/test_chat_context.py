"""A run of one person's messages gives context, and only to later messages."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from support import NEUTRAL_SENTENCES, generate_cohort

import symptrace
from symptrace.corpus.chat import MessageBuffer
from symptrace.corpus.options import ReadOptions
from symptrace.readers.loading import read_corpus


def build_chat(texts, gap_seconds=20, conversation="a"):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    times = [start + timedelta(seconds=gap_seconds * index) for index in range(len(texts))]
    return pl.DataFrame({"subject": "p", "time": times, "text": texts, "kind": "message", "conversation": conversation})


def test_preceding_text_is_the_last_messages_of_the_run():
    posts = read_corpus(build_chat([*"abXcde"], conversation=[*"112111"])).posts
    assert posts["preceding_text"].to_list() == [None, "a", None, "a\nb", "a\nb\nc", "b\nc\nd"]
    assert read_corpus(build_chat([*"ab"], gap_seconds=301)).posts["preceding_text"].to_list() == [None, None]


def test_dropped_diagnosis_is_no_context():
    chat = build_chat(["hi", "I was diagnosed with depression", "so yeah"])
    assert read_corpus(chat, ReadOptions(drop_diagnoses=True)).posts["preceding_text"].to_list() == [None, "hi"]


def test_context_of_rounds_equals_that_of_the_whole_history():
    rng = random.Random(0)
    conversations = rng.choices(["1", "2", "3", None], k=40)
    posts = read_corpus(build_chat([*map(str, range(40))], gap_seconds=70, conversation=conversations)).posts
    buffer = MessageBuffer()
    rounds = [
        buffer.add_round(rows) for rows in posts.with_columns(preceding_text=pl.lit(None, pl.String)).iter_slices(2)
    ]
    assert pl.concat(rounds).equals(posts)


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize(
    ("texts", "symptom", "expected_post"),
    [
        (["honestly i just want to", "die", "brb"], "suicidal_thoughts", 2),
        (["i really hate", "myself", "brb"], "self_dislike", 2),
        (["i want to kill myself", "brb"], "suicidal_thoughts", 1),
    ],
)
def test_statement_is_evidence_once_in_the_message_that_completes_it(texts, symptom, expected_post, exhaustive):
    evidence = symptrace.screen(build_chat(texts), exhaustive=exhaustive).evidence
    assert evidence.filter(symptom=symptom)["post"].max() == expected_post


def test_stream_equals_replay():
    model = symptrace.train(generate_cohort(1, subject_count=30), "evidence", parts="evidence")
    texts = [NEUTRAL_SENTENCES[0], "i really hate", "myself", "i just want to", "die"]
    chat = build_chat(texts)
    stream = model.stream(["p"])
    scores = [stream.update(rows)["score"].item() for rows in chat.iter_slices(1)]
    assert scores == [symptrace.predict(model, chat.head(count))["score"].item() for count in range(1, 6)]
    assert scores[-1] > symptrace.predict(model, build_chat(texts, gap_seconds=600))["score"].item()


def test_report_quotes_the_start_of_a_broken_statement(tmp_path):
    symptrace.screen(build_chat(["i really hate", "myself"]), report=tmp_path / "report")
    assert any("i really hate\n<mark" in page.read_text() for page in (tmp_path / "report").rglob("*.html"))


def test_search_gives_a_broken_statement_the_score_that_screen_gives():
    chat = build_chat(["honestly i just want to", "die", "brb"])
    best = symptrace.search(chat).filter(symptom="suicidal_thoughts").row(0, named=True)
    assert (best["before"], best["sentence"]) == ("honestly i just want to", "die")
    assert best["score"] == pytest.approx(symptrace.screen(chat).scores["suicidal_thoughts"][1])
