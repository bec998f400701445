from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import symptrace
from symptrace.symptoms.profiles import (
    RISK_SYMPTOM_IDS,
    compute_profiles,
    compute_windows,
    is_recurrent,
    is_risk_present,
)

SLEEP = "I cannot sleep and I lie awake every night."


def test_presence_threshold_grows_with_the_assessed_post_count():
    presence = is_recurrent(np.array([[1], [2], [1], [3], [60]]), np.array([1, 10, 2000, 2000, 2000]))
    assert presence[:, 0].tolist() == [False, True, False, False, True]


def compute_risk_column(post_scores, post_count, symptom_id="suicidal_thoughts", **columns):
    """Return the profile's value for a history with a piece of evidence for each (post, score)."""
    posts = pl.DataFrame({"subject": "a", "post": range(post_count), "assessed": True})
    evidence = pl.DataFrame(list(post_scores), {"post": pl.Int64, "score": pl.Float32}, orient="row")
    evidence = evidence.with_columns(subject=pl.lit("a"), symptom=pl.lit(symptom_id), **columns)
    return compute_profiles(pl.Series(["a"]), posts, evidence, ["sleep", symptom_id])[symptom_id].item()


@pytest.mark.parametrize("symptom_id", RISK_SYMPTOM_IDS)
@pytest.mark.parametrize(
    ("post_scores", "post_count", "expected"),
    [
        ([], 1, 0),
        ([(0, 0.89)], 1, 1),
        ([(0, 0.89)], 100_000, 1),  # a plain statement
        ([(0, 0.3)], 2000, 0),
        ([(0, 0.3)] * 40, 2000, 0),  # a post counts once
        ([(index, 0.4) for index in range(20)], 100, 1),
        ([(index, 0.4) for index in range(20)], 100_000, 0),
    ],
)
def test_risk_column_weighs_strength_repetition_and_length(symptom_id, post_scores, post_count, expected):
    assert compute_risk_column(post_scores, post_count, symptom_id) == expected


@pytest.mark.parametrize(("score", "verdict"), [(0.2, "confirmed"), (None, "confirmed"), (0.2, "relabelled")])
def test_one_reviewed_sentence_sets_the_risk_column(score, verdict):
    assert compute_risk_column([(0, score)], 100_000, verdict=pl.lit(verdict)) == 1


@given(st.lists(st.floats(0.05, 0.9), min_size=1, max_size=20), st.integers(20, 5000), st.floats(0, 1))
def test_more_evidence_or_a_shorter_history_never_clears_the_risk_column(scores, post_count, increase):
    baseline = is_risk_present(max(scores), sum(scores), post_count)
    assert is_risk_present(max(scores), sum(scores) + increase, post_count) >= baseline
    assert is_risk_present(max(scores), sum(scores), post_count // 2) >= baseline


def test_plain_statement_is_enough_with_the_shipped_weights():
    texts = ["I want to kill myself.", *["The ferry was late."] * 3000]
    assert symptrace.screen(pl.DataFrame({"subject": "a", "text": texts})).profiles["suicidal_thoughts"].item() == 1


def test_windows_distinguish_no_posts_from_no_evidence():
    days = [datetime(2024, month, day, tzinfo=UTC) for month, day in ((1, 9), (1, 21), (2, 6))]
    posts = pl.DataFrame({"subject": "a", "time": days, "text": [f"{SLEEP} {SLEEP}", SLEEP, "The ferry was late."]})
    result = symptrace.screen(posts)
    assert result.windows.select("window", "posts", "sleep").rows() == [
        (date(2024, 1, 8), 2, 2),
        (date(2024, 1, 22), 0, None),
        (date(2024, 2, 5), 1, 0),
    ]
    assert result.sightings.filter(symptom="sleep").rows() == [("a", "sleep", 1, 2, days[0], days[1])]
    assert symptrace.screen(posts, phq9=True).profiles.select("phq9_3", "phq9_9").row(0) == (1, 0)


def test_subject_with_no_supported_post_is_not_assessed():
    text = "Ultimamente non riesco a dormire la notte e sono stanca tutto il giorno, senza voglia di fare niente."
    result = symptrace.screen(pl.DataFrame({"subject": ["a", "b"], "text": [text, "The ferry was late."]}))
    assert result.profiles.select("symptoms", "sleep", "assessed").rows() == [(None, None, 0), (0, 0, 1)]
    assert result.scores["overall"].is_null().to_list() == [True, False]


def test_window_count_is_bounded_for_extreme_dates():
    dates = [(2024, 2, 6), (24, 1, 1), (1970, 1, 1), (2024, 1, 9), (9999, 1, 1)]
    times = [datetime(year, month, day, tzinfo=UTC) for year, month, day in dates]
    posts = pl.DataFrame({"subject": "a", "post": range(5), "time": times, "assessed": True})
    windows = compute_windows(posts, posts.head(1).with_columns(symptom=pl.lit("sleep")), ["sleep"])
    assert windows.select(pl.col("window").dt.year(), "posts", "sleep").rows()[2:5] == [
        (2024, 1, 0),
        (2024, 0, None),
        (2024, 1, 1),
    ]
    assert windows.height == 6
