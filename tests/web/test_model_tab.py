"""The Model tab's wording, and its agreement with the reviews."""

import dataclasses
import html
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from review_support import ITALIAN_SENTENCE
from study_support import (
    REDDIT_COMMENTS,
    load_marks,
    write_reddit_export,
)
from support import NEUTRAL_SENTENCES, SYMPTOM_SENTENCES, generate_cohort
from web_support import (
    open_study_client,
    post_review,
    strip_tags,
    wait_for_page,
)

import symptrace
from symptrace.detection.policies import Threshold
from symptrace.methods.duplex.labels import FEATURE_LABELS

MODEL_TAB_URL = "/participants/1/model"
SUICIDAL_SENTENCE = "I feel suicidal every night."
DIAGNOSIS_SENTENCE = "I was diagnosed with depression last year."


def create_study(directory, texts):
    times = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=index) for index in range(len(texts))]
    symptrace.study_add(directory / "a.study", pl.DataFrame({"time": times, "text": texts}), "P1")
    return directory / "a.study"


def list_reasons(page):
    """Return each reason's label and summary, in the page's order."""
    items = re.findall(r'#reasons"[^>]*>([^<]+) <span>([^<]*)</span>', page)
    return {html.unescape(label): summary for label, summary in items}


def get_reason_page(client, label):
    return client.get(
        MODEL_TAB_URL, params={"reason": list(list_reasons(wait_for_page(client, MODEL_TAB_URL))).index(label)}
    ).text


@pytest.mark.parametrize("method", ["bag-of-words", "liwc"])
def test_a_word_is_not_shown_as_a_symptom(tmp_path, fit, method):
    model = fit(method)
    texts = ["Sleepy at ten, I sleep like a log.", "Such sadness. The bread was flat."]
    explanation = symptrace.explain(model, pl.DataFrame({"subject": "a", "text": texts}), "a")
    expected = [reason.name for reason in explanation.reasons]
    with open_study_client(create_study(tmp_path, texts), model) as client:
        page = get_reason_page(client, "sleep")
    assert list(list_reasons(page)) == expected and {"sleep", "sadness"} < set(expected)
    assert "Sleep problems" not in page and "<mark>sleep</mark>" in page


def test_a_void_classifier_shows_its_cause(tmp_path, fit):
    with open_study_client(create_study(tmp_path, [SUICIDAL_SENTENCE]), fit("symptom-vote")) as client:
        untrained_page = get_reason_page(client, "Suicidal thoughts")
        unmatched_page = get_reason_page(client, "Sleep problems")
    assert (
        "No training post was evidence" in untrained_page
        and "1 passage" in untrained_page
        and "risk protocol" in untrained_page
    )
    assert "No post has a word close" in unmatched_page and "no posts" not in untrained_page


@pytest.mark.parametrize("method", ["evidence", "symptom-vote"])
def test_a_dismissed_sentence_is_marked_and_is_not_listed_first(tmp_path, fit, method):
    study_path = create_study(
        tmp_path,
        [SYMPTOM_SENTENCES[1], f"{SUICIDAL_SENTENCE} {NEUTRAL_SENTENCES[0]} {SUICIDAL_SENTENCE}", NEUTRAL_SENTENCES[1]],
    )
    first_mark, second_mark = load_marks(study_path, "suicidal_thoughts")
    with open_study_client(study_path, fit(method)) as client:
        post_review(client, first_mark, "rejected").raise_for_status()
        page = wait_for_page(client, MODEL_TAB_URL)
        assert "<h2>Suicidal thoughts" in page and "risk protocol" in page
        assert second_mark.start <= int(re.search(r'at=(\d+)">Whole post', page)[1]) < second_mark.end
        post_review(client, second_mark, "relabelled", relabel="sadness").raise_for_status()
        page = wait_for_page(client, MODEL_TAB_URL)
        assert "<h2>Suicidal thoughts" not in page and "risk protocol" not in page
        assert list_reasons(page)["Suicidal thoughts"].startswith("rejected")
        page = get_reason_page(client, "Suicidal thoughts")
        assert ">Rejected</b>" in page and "risk protocol" not in page
        assert (">Relabelled as Sadness</b>" in page) == (method == "evidence")  # the vote quotes each post once


def test_a_review_gives_no_score_to_a_participant_with_no_assessed_post(tmp_path, fit):
    with open_study_client(create_study(tmp_path, [ITALIAN_SENTENCE]), fit("bag-of-words")) as client:
        mark = {"post": 1, "field": "text", "start": 0, "end": len(ITALIAN_SENTENCE), "symptom": "sadness"}
        client.post("/reviews", json={"mark": mark, "verdict": "confirmed"}).raise_for_status()
        page = wait_for_page(client, MODEL_TAB_URL)
    assert ">Not assessed</h" in page and "history scores" not in page


def test_duplex_features_have_labels_and_missing_times_name_no_flag(tmp_path, fit):
    model = fit("duplex")
    study_path = create_study(tmp_path, SYMPTOM_SENTENCES)
    assert set(FEATURE_LABELS) == set(model.method.feature_names) and len(set(FEATURE_LABELS.values())) == len(
        FEATURE_LABELS
    )
    symptrace.study_add(study_path, pl.DataFrame({"text": NEUTRAL_SENTENCES}), "P2")
    with open_study_client(study_path, model) as client:
        labels = list_reasons(wait_for_page(client, MODEL_TAB_URL))
        undated_page = wait_for_page(client, "/participants/2/model")
    assert len(labels) == 11 and not any("_" in label for label in labels)
    assert "needs the times of posts" in undated_page and "--" not in undated_page


def test_a_model_that_drops_diagnoses_agrees_with_replay_and_explain(tmp_path, fit):
    model = fit("bag-of-words", drop_diagnoses=True)
    texts = [DIAGNOSIS_SENTENCE, NEUTRAL_SENTENCES[0], *SYMPTOM_SENTENCES[:3]]
    study_path = create_study(tmp_path, texts)
    posts = pl.DataFrame({"subject": "a", "text": texts})
    with open_study_client(study_path, model) as client:
        page = get_reason_page(client, "worthless")
    assert f"<b>{symptrace.explain(model, posts, 'a').score:.3g}</b>" in page
    assert f'">post {symptrace.replay(model, posts)["delay"].item()} (' in page
    assert "I feel <mark>worthless</mark>" in page and "leaves out 1 post" in page and "nan" not in page


def test_a_history_of_dropped_posts_has_no_score(tmp_path, model):
    model = dataclasses.replace(model, drop_diagnoses=True)
    with open_study_client(create_study(tmp_path, [DIAGNOSIS_SENTENCE]), model) as client:
        page = wait_for_page(client, MODEL_TAB_URL)
    assert ">Not assessed</h" in page and "state a diagnosis" in page and "alerted" not in page


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (Threshold(2, max_posts=3), "stopped reading at post 3 (3 Jan 2025). That decision is final"),
        (Threshold(0, min_posts=2), "alerted at post 2 (2 Jan 2025). It stopped reading there."),
        (Threshold(2), "It read to the last post."),
    ],
)
def test_the_page_shows_the_step_at_which_the_policy_stopped(tmp_path, fit, policy, expected):
    model = dataclasses.replace(fit("bag-of-words"), policies={"post": policy})
    with open_study_client(create_study(tmp_path, NEUTRAL_SENTENCES), model) as client:
        assert expected in strip_tags(wait_for_page(client, MODEL_TAB_URL))


def test_an_import_invalidates_the_cached_result_and_suicidal_thoughts_come_first(tmp_path, fit):
    study_path = tmp_path / "a.study"
    sleep_comments = [(f"2025-01-0{day}", REDDIT_COMMENTS[2][1]) for day in range(1, 6)]
    edited_comments = [
        *sleep_comments[:-1],
        (sleep_comments[-1][0], f"{REDDIT_COMMENTS[2][1]} {REDDIT_COMMENTS[4][1]}"),
    ]
    symptrace.study_add(study_path, write_reddit_export(tmp_path / "older.zip", sleep_comments), "P1")
    with open_study_client(study_path, fit("evidence")) as client:
        assert "risk protocol" not in wait_for_page(client, MODEL_TAB_URL)
        symptrace.study_add(study_path, write_reddit_export(tmp_path / "newer.zip", edited_comments), "P1")
        page = wait_for_page(client, MODEL_TAB_URL)
    assert "<h2>Suicidal thoughts" in page and "risk protocol" in page


def test_the_page_agrees_with_replay_and_explain(tmp_path, model):
    posts = generate_cohort(2).filter(subject="s2_00").drop("label")
    symptrace.study_add(tmp_path / "a.study", posts, "P1")
    with open_study_client(tmp_path / "a.study", model) as client:
        page = wait_for_page(client, MODEL_TAB_URL)
    decision, delay = symptrace.replay(model, posts).select("decision", "delay").row(0)
    explanation = symptrace.explain(model, posts, "s2_00")
    assert (f'">post {delay} (' if decision else "would not have alerted") in page
    is_vote = explanation.method == "symptom-vote"
    assert (f"<b>{explanation.score:.0f} of 21</b>" if is_vote else f"<b>{explanation.score:.3g}</b>") in page
