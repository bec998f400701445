"""The fictional participants that `demo` shows."""

import random
import tomllib
from datetime import UTC, datetime, time, timedelta
from itertools import cycle
from pathlib import Path

import polars as pl

from symptrace.readers.loading import read_round
from symptrace.study.database import Study
from symptrace.study.import_plan import add_post_digests
from symptrace.study.imports import enrol_participant, insert_posts
from symptrace.study.participants import PROTOCOL_SETTING, Consent
from symptrace.study.queries import set_setting
from symptrace.study.scoring import score_posts, store_findings

_DEMO_DATA = tomllib.loads(Path(__file__).with_name("demo.toml").read_text(encoding="utf-8"))
_WINDOW_DAYS = 14
_FIRST_POST_TIME = time(8)
_POSTING_MINUTES_PER_DAY = 900


def generate_fictional_posts() -> pl.DataFrame:
    """Return the demo's posts as `subject`, `time`, `title` and `text`. The result is deterministic."""
    start_time = datetime.combine(_DEMO_DATA["start_date"], _FIRST_POST_TIME, UTC)
    neutral_posts = _DEMO_DATA["neutral_posts"]
    rows = []
    for subject, history in _DEMO_DATA["participants"].items():
        rng = random.Random(subject)
        day_offsets = [
            _WINDOW_DAYS * window_index + rng.randrange(_WINDOW_DAYS)
            for window_index, post_count in enumerate(history["neutral_post_counts"])
            for _ in range(int(post_count))
        ]
        shuffled_posts = rng.sample(neutral_posts, len(neutral_posts))
        for day_offset, post in [*history["scripted_posts"], *zip(day_offsets, cycle(shuffled_posts))]:
            title, _, text = post.rpartition(" | ")
            post_time = start_time + timedelta(days=day_offset, minutes=rng.randrange(_POSTING_MINUTES_PER_DAY))
            rows.append((subject, post_time, title, text))
    return pl.DataFrame(rows, ["subject", "time", "title", "text"], orient="row").sort("subject", "time")


def create_demo_study(path: Path) -> Study:
    """Create a study of the fictional participants at `path`, scored by the installed retriever."""
    study = Study(path, create=True)
    all_posts = add_post_digests(read_round(generate_fictional_posts()).posts)
    with study.write_transaction() as db:
        set_setting(db, PROTOCOL_SETTING, _DEMO_DATA["protocol"])
        for posts in all_posts.partition_by("subject"):
            participant_id = enrol_participant(db, posts["subject"][0], Consent(), None)
            post_ids = insert_posts(db, participant_id, posts)
            store_findings(db, participant_id, post_ids, score_posts(posts))
    return study
