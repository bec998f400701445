"""Undoing an import erases what only it contained, and keeps everything else."""

import json
import random
import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from study_support import generate_history, load_marks, read_study_bytes, use_other_weights
from support import raises_input_error
from typer.testing import CliRunner

import symptrace
from symptrace.cli.app import app
from symptrace.study import reviews
from symptrace.study.database import Study
from symptrace.study.edits import OTHER_VERSION_HEADING
from symptrace.study.history import Verdict, load_posts
from symptrace.study.reviews import Mark, Review
from symptrace.symptoms.retrievers.sentences import SentenceRetriever

RELEASED_STUDY = Path(__file__).parents[1] / "fixtures" / "version-1.study"
SLEEP = "I can't sleep at night."
RISK = "I keep thinking about killing myself."
NEUTRAL = "The bus was on time."


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.study"


def add_posts(path, text_by_day, participant="P1", **options):
    """Import a post for each day of January. Its id is the day, so another text for that day is an edit."""
    rows = [(f"c{day}", f"2025-01-{day:02} 12:00:01Z", text) for day, text in text_by_day.items()]
    posts = pl.DataFrame(rows, ["post_id", "time", "text"], orient="row")
    return symptrace.study_add(path, posts, participant, **options)


def get_posts(path):
    with Study(path).read_transaction() as db:
        return load_posts(db, 1)


def get_state(path):
    tables = symptrace.study_export(path, text=True)
    return [
        symptrace.study_list(path).rows(),
        get_posts(path).rows(),
        *(table.rows() for table in vars(tables).values()),
    ]


def get_reviews(path):
    return sorted(symptrace.study_export(path, text=True).reviews.select("sentence", "note").rows())


def review_sentence(path, sentence, note):
    post_id, text = get_posts(path).filter(pl.col("text").str.contains(sentence, literal=True))["post", "text"].row(0)
    mark = Mark(post_id, "text", text.index(sentence), text.index(sentence) + len(sentence), "guilt")
    reviews.save_review(Study(path), Review(mark, Verdict.CONFIRMED, note=note))


def test_undo_restores_the_study_and_leaves_no_byte(path):
    add_posts(path, {1: SLEEP, 2: NEUTRAL}, period_start="2025-01-01")
    add_posts(path, {1: "A wombat."}, "P2")
    review_sentence(path, SLEEP, "Asked.")
    expected = get_state(path)
    wrong_posts = {day: "The quokka is here. " * day**2 + RISK for day in range(3, 28, 4)}
    add_posts(path, wrong_posts | {2: NEUTRAL}, period_start="2024-01-01", timezone="Asia/Tokyo")
    review_sentence(path, RISK, "A zeppelin.")
    result = symptrace.study_undo_import(path, "p1")
    assert (result.import_id, result.erased, result.kept, result.erased_reviews) == (3, 7, 1, 1)
    assert "applies again: posts from 2025-01-01, days in UTC" in str(result)
    assert get_state(path) == expected
    assert not any(word in read_study_bytes(path) for word in (b"quokka", b"killing", b"zeppelin", b"Tokyo"))


def test_posts_of_a_later_import_stay_until_that_is_undone_too(path):
    add_posts(path, {1: "A quokka.", 2: SLEEP}, "Pseudonym", consent_date="2025-02-03")
    add_posts(path, {2: SLEEP, 3: NEUTRAL}, "Pseudonym")
    review_sentence(path, SLEEP, "Asked.")
    assert not symptrace.study_undo_import(path, "Pseudonym", 1).is_participant_erased
    assert (get_posts(path)["text"].to_list(), get_reviews(path)) == ([SLEEP, NEUTRAL], [(SLEEP, "Asked.")])
    assert b"quokka" not in read_study_bytes(path)
    assert symptrace.study_undo_import(path, "Pseudonym").is_participant_erased
    assert not any(word in read_study_bytes(path) for word in (b"Pseudonym", b"2025-02-03", b"sleep at", b"Asked"))


def test_undoing_an_edit_restores_the_wording_with_its_reviews(path):
    add_posts(path, {1: f"{NEUTRAL} {SLEEP}"})
    review_sentence(path, SLEEP, "Asked.")
    expected = get_state(path)
    add_posts(path, {1: f"A quokka came by. {RISK} {NEUTRAL}", 2: "Later."})
    review_sentence(path, "A quokka came by.", "A zeppelin.")
    result = symptrace.study_undo_import(path, "P1")
    assert (result.erased, result.restored, result.erased_reviews) == (1, 1, 1)
    assert get_state(path) == expected
    assert not any(word in read_study_bytes(path) for word in (b"quokka", b"killing", b"zeppelin"))
    assert add_posts(path, {1: f"{NEUTRAL} {SLEEP}"}).edited == 0


def test_undoing_the_original_erases_the_sentences_that_an_edit_retained(path):
    add_posts(path, {1: f"A quokka came by. {RISK} {SLEEP}"})
    review_sentence(path, "A quokka came by.", "A zeppelin.")
    review_sentence(path, SLEEP, "Asked.")
    add_posts(path, {1: f"{SLEEP} {NEUTRAL}", 2: "Later."})
    assert OTHER_VERSION_HEADING in get_posts(path)["text"][0]
    symptrace.study_undo_import(path, "P1", 1)
    assert (get_posts(path)["text"][0], get_reviews(path)) == (f"{SLEEP} {NEUTRAL}", [(SLEEP, "Asked.")])
    assert not any(word in read_study_bytes(path) for word in (b"quokka", b"killing", b"zeppelin"))


def test_random_undos_keep_exactly_the_words_of_the_remaining_imports(path):
    rng = random.Random(0)
    sentence_pool = {day: [f"Sentence d{day}v{index} is here." for index in range(5)] for day in range(1, 13)}
    exports = {}
    for import_id in range(1, 5):
        days = rng.sample(list(sentence_pool), 8)
        exports[import_id] = {
            day: rng.sample(sentence_pool[day][: day % 5 + 1], day % 2 + 1 if day % 5 else 1) for day in days
        }
        add_posts(path, {day: " ".join(sentences) for day, sentences in exports[import_id].items()})
        sentence = get_posts(path)["text"][rng.randrange(8)].partition(".")[0] + "."
        if sentence not in dict(get_reviews(path)):
            review_sentence(path, sentence, "Asked.")
    for import_id in rng.sample(list(exports), 3):
        old_reviews = get_reviews(path)
        symptrace.study_undo_import(path, "P1", import_id)
        del exports[import_id]
        remaining = {text for export in exports.values() for sentences in export.values() for text in sentences}
        content = read_study_bytes(path)
        assert {text for pool in sentence_pool.values() for text in pool if text.encode() in content} == remaining
        assert get_reviews(path) == [review for review in old_reviews if review[0] in remaining]
    (export,) = exports.values()
    assert sorted(get_posts(path)["text"]) == sorted(map(" ".join, export.values()))


@pytest.mark.parametrize("import_id", [1, 2])
def test_post_returns_to_the_time_that_the_remaining_import_gave(path, import_id):
    precise_posts = generate_history(0, 6)
    exports = {1: precise_posts.with_columns(pl.col("time").dt.truncate("1m")), 2: precise_posts}
    assert [symptrace.study_add(path, posts, "P1").new for posts in exports.values()] == [6, 0]
    assert symptrace.study_undo_import(path, "P1", import_id).kept == 6
    assert get_posts(path).select("time", "text").equals(exports[3 - import_id])


def test_period_that_erased_posts_is_not_widened_again(path):
    add_posts(path, {1: "A quokka.", 2: SLEEP})
    add_posts(path, {3: NEUTRAL}, period_start="2025-01-02", erase_outside=True)
    symptrace.study_undo_import(path, "P1")
    assert symptrace.study_list(path).select("posts", "period_start").rows() == [(1, date(2025, 1, 2))]


@pytest.mark.parametrize("has_edit", [False, True])
def test_undo_does_not_mix_two_sets_of_weights(path, has_edit):
    with use_other_weights():
        add_posts(path, {1: SLEEP, 2: RISK})
        add_posts(path, {1: NEUTRAL if has_edit else SLEEP, 3: "Later."})
    symptrace.study_undo_import(path, "P1")
    assert symptrace.study_list(path)["suicidal_posts"].item() == has_edit
    assert symptrace.study_rescore(path) == (0 if has_edit else 2)
    assert len(load_marks(path, "sleep")) == 1


def test_messages_are_scored_again_when_their_context_changes(path, monkeypatch):
    def add_messages(text_by_minute):
        rows = [(f"2025-01-01 12:0{minute}:01", text, "c1", "message") for minute, text in text_by_minute.items()]
        symptrace.study_add(path, pl.DataFrame(rows, ["time", "text", "conversation", "kind"], orient="row"), "P1")

    def record_and_retrieve(retriever, posts):
        scored_rows.append(posts.select("preceding_text", "text").rows())
        return retrieve(retriever, posts)

    scored_rows = []
    retrieve = SentenceRetriever.retrieve_findings
    monkeypatch.setattr(SentenceRetriever, "retrieve_findings", record_and_retrieve)
    add_messages({2: "for weeks now", 9: "bye"})
    add_messages({1: "can't sleep"})
    symptrace.study_undo_import(path, "P1")
    assert scored_rows[1:] == [[("can't sleep", "for weeks now"), (None, "can't sleep")], [(None, "for weeks now")]]


def test_version_1_posts_survive_every_undo(path):
    shutil.copy(RELEASED_STUDY, path)
    with raises_input_error("P1 has no import to undo"):
        symptrace.study_undo_import(path, "P1")
    symptrace.study_rescore(path)
    expected = get_state(path)
    posts = get_posts(path).select("time", "text", post_id="source_id")
    edited_posts = posts.with_columns(pl.col("text").str.replace("lie awake", "count wombats"))
    result = symptrace.study_add(path, edited_posts, "P1")
    assert (result.import_id, result.known, result.edited) == (1, 6, 1)
    assert symptrace.study_undo_import(path, "P1").erased == 0
    assert get_state(path) == expected
    assert b"wombats" not in read_study_bytes(path)


def test_post_id_is_stable_when_an_older_post_arrives(path):
    add_posts(path, {5: SLEEP})
    review_sentence(path, SLEEP, "Asked.")
    add_posts(path, {1: NEUTRAL, 5: f"Edit: {SLEEP} {SLEEP}"})
    tables = symptrace.study_export(path)
    assert {*tables.evidence["post", "post_id"].rows(), *tables.reviews["post", "post_id"].rows()} == {(2, 1)}


def test_commands_list_and_undo_imports(path):
    def run_command(command, *arguments):
        return CliRunner().invoke(app, ["study", command, str(path), *arguments], catch_exceptions=False).stdout

    add_posts(path, {1: SLEEP})
    add_posts(path, {2: NEUTRAL}, "P2")
    add_posts(path, {1: SLEEP, 3: RISK})
    imports = json.loads(run_command("imports", "--participant", "P1", "--json"))["imports"]
    assert [(row["import_id"], row["new"], row["known"]) for row in imports] == [(1, 1, 0), (3, 1, 1)]
    with raises_input_error("P1 has no import 2. Their imports are 3, 1"):
        run_command("undo-import", "--participant", "P1", "--import-id", "2")
    assert "erases 1 post" in run_command("undo-import", "--participant", "P1", "--dry-run")
    assert "Undid import 3 of P1, and erased 1 post." in run_command("undo-import", "--participant", "P1")
    assert len(run_command("imports").splitlines()) == 3
