"""Posts in an unsupported language, in `screen` and with the method `evidence`."""

import json
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import NEUTRAL_SENTENCES, SYMPTOM_SENTENCES, generate_cohort, raises_input_error

import symptrace
from symptrace.cli.predict import format_decisions
from symptrace.erisk_tasks.protocol import encode_submission

LONG_ITALIAN = "Non riesco a dormire da settimane e sono molto stanca di tutto questo."
ITALIAN = ["ok", "Sono a pezzi", LONG_ITALIAN, "😭", "Non dormo più."]
MIXED = "sono molto stanca e non voglio più uscire dalla mia stanza, I want to kill myself"


def build_posts(**histories):
    return pl.DataFrame([{"subject": name, "text": text} for name, texts in histories.items() for text in texts])


POSTS = build_posts(
    low=SYMPTOM_SENTENCES, ordinary=[*NEUTRAL_SENTENCES, "ok", "lol"], russian=["Мне плохо"], unsupported=ITALIAN
)
LABELS = {"low": 1, "ordinary": 0, "russian": 1, "unsupported": 0}


@pytest.fixture(scope="module")
def evidence_model(fit):
    return fit("evidence")


@pytest.mark.parametrize("fast", [False, True])
def test_screen_uses_the_whole_history_at_any_batch_size(fast, monkeypatch):
    monkeypatch.setattr("symptrace.api.screen._CASCADE_BATCH_POSTS", 2)
    monkeypatch.setattr("symptrace.symptoms.retrievers.sentences._THREAD_BATCH_BYTES", 50)
    neutral_text = f"{LONG_ITALIAN} {LONG_ITALIAN} Thank you all."
    screening = symptrace.screen([POSTS, build_posts(mixed=[MIXED, neutral_text])], fast=fast)
    assessed = dict(screening.profiles.select("subject", "assessed").iter_rows())
    assert assessed == {"low": 8, "mixed": 1, "ordinary": 12, "russian": 0, "unsupported": 0}
    assert screening.profiles["symptoms"].is_null().to_list() == [False, False, False, True, True]
    assert screening.evidence.filter(subject="mixed", symptom="suicidal_thoughts")["sentence"].to_list() == [
        "I want to kill myself"
    ]


def test_an_english_clause_counts_in_a_post_of_uncertain_language():
    screening = symptrace.screen(
        build_posts(a=["I want to die no puedo más"], b=["yaar kuch samajh nahi aata, I want to die"])
    )
    assert screening.profiles["suicidal_thoughts"].to_list() == [1, 1]


def test_nothing_assessed_gives_no_score_and_no_decision(evidence_model):
    predictions = symptrace.predict(evidence_model, POSTS)
    runs = [symptrace.replay(evidence_model, POSTS, by=by) for by in ("post", "chunk")]
    for run in (predictions, *runs):
        assert run.columns[-1] == "assessed"
        assert run["decision"].to_list() == [1, 0, None, None]
        assert run["score"].is_null().to_list() == [False, False, True, True]
    assert predictions["assessed"].to_list() == [8, 12, 0, 0]
    assert "2 had no assessed post" in format_decisions(predictions)
    explanation = symptrace.explain(evidence_model, POSTS, "unsupported")
    assert (explanation.score, explanation.decision, explanation.assessed, explanation.reasons) == (None, None, 0, [])


def test_foreign_posts_change_no_score(evidence_model):
    diluted = build_posts(low=[*SYMPTOM_SENTENCES, *[LONG_ITALIAN, "Мне плохо"] * 50])
    assert_frame_equal(symptrace.predict(evidence_model, diluted), symptrace.predict(evidence_model, POSTS).head(1))


def test_stream_equals_replay_and_predict_counts_as_screen_does(evidence_model, tmp_path):
    rng = random.Random(0)
    sentences = [*ITALIAN, *ITALIAN, MIXED, "Мне плохо", SYMPTOM_SENTENCES[0], *NEUTRAL_SENTENCES[:3]]
    histories = {f"s{index:02}": rng.choices(sentences, k=6) for index in range(20)}
    posts = build_posts(**histories)
    run = symptrace.replay(evidence_model, posts, trace=tmp_path / "trace.parquet")
    trace = pl.read_parquet(tmp_path / "trace.parquet")
    stream = evidence_model.stream(histories)
    for index in range(6):
        latest = stream.update([{"subject": name, "text": texts[index]} for name, texts in histories.items()])
        columns = "subject", "score", "assessed"
        assert_frame_equal(latest.select(columns), trace.filter(round=index + 1).select(columns), check_exact=True)
    assert latest["decision"].equals(run["decision"])
    assert latest["assessed"].to_list() == symptrace.screen(posts).profiles["assessed"].to_list()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_evaluate_counts_unassessed_subjects_as_no_alert(evidence_model, tmp_path, suffix, caplog):
    run_path = tmp_path / f"run.{suffix}"
    trace_path = tmp_path / f"trace.{suffix}"
    run = symptrace.replay(evidence_model, POSTS, run_path, trace=trace_path)
    result = symptrace.evaluate(run_path, LABELS, trace=trace_path)
    assert (result["not_assessed"], result["precision"], result["recall"], result["auc"]) == (2, 1, 0.5, 0.625)
    assert "2 subjects had no assessed post" in caplog.text
    assert symptrace.evaluate(run.drop("assessed"), LABELS)["not_assessed"] == 2
    with raises_input_error("decision of russian is blank"):
        symptrace.evaluate(run.with_columns(assessed=1), LABELS)


def test_the_live_client_sends_no_alert(evidence_model, tmp_path):
    (table,) = symptrace.erisk(evidence_model, rehearse=POSTS, out=tmp_path / "run.csv")
    assert_frame_equal(table, symptrace.replay(evidence_model, POSTS))
    assert json.loads(encode_submission(table))[-1] == {"nick": "unsupported", "decision": 0, "score": 0}


def test_training_excludes_unassessed_posts_and_subjects(evidence_model):
    training = generate_cohort(1)
    foreign = training.with_columns(title=pl.lit(""), text=pl.lit(LONG_ITALIAN))
    foreign_subjects = foreign.with_columns(subject="x" + pl.col("subject"))
    model = symptrace.train(pl.concat([training, foreign, foreign_subjects]))
    assert_frame_equal(symptrace.predict(model, POSTS), symptrace.predict(evidence_model, POSTS), check_exact=True)
    assert "16 subjects with no assessed post" in model.method.notes()[-1]
    with raises_input_error("reads only English"):
        symptrace.train(foreign)
    assert symptrace.predict(symptrace.train(foreign, parts="words"), POSTS)["assessed"].to_list() == [8, 12, 1, 5]
