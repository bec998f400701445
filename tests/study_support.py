"""Fictional exports and histories, and helpers that read a study file."""

import csv
import dataclasses
import io
import random
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from symptrace.study.database import Study
from symptrace.study.history import EVIDENCE_KEY, History
from symptrace.study.participants import get_participant_by_name
from symptrace.study.reviews import Mark
from symptrace.symptoms.retrievers.bundle import RetrieverBundle

HTML_MARKUP = "<img src=x onerror=alert(1)>"
REDDIT_COMMENTS = [
    ("2025-01-06", "The quokka enclosure opens on Monday."),
    ("2025-01-08", f"Nice 🌧️ weather {HTML_MARKUP} today. I can't sleep at night and I lie awake for hours."),
    ("2025-01-22", "I have had terrible insomnia every night this month."),
    ("2025-02-19", "Oggi siamo andate al mercato con mia nonna e abbiamo comprato le arance per tutta la settimana."),
    ("2025-03-04", "I keep thinking about killing myself."),
    ("2025-03-05", "The zeppelin museum was closed."),
]
_TIME = pl.col("time")
_NEW_YORK_TIME = _TIME.dt.convert_time_zone("America/New_York").dt.replace_time_zone("UTC")
TIME_ALTERATIONS = {
    "minutes": _TIME.dt.truncate("1m"),
    "rounded minutes": _TIME.dt.round("1m"),
    "dates": _TIME.dt.truncate("1d"),
    "undated": pl.lit(None, pl.Datetime("us", "UTC")),
    "offset": _TIME + timedelta(hours=5, minutes=45),
    "daylight saving": _NEW_YORK_TIME,
    "local dates": _NEW_YORK_TIME.dt.truncate("1d"),
    "London minutes": _TIME.dt.convert_time_zone("Europe/London").dt.replace_time_zone("UTC").dt.truncate("1m"),
}
"""What saving an export again can do to its `time` column."""


def generate_history(seed, post_count):
    """Return `time` and `text` of posts one to three days apart. Every fourth is "ok", and the others are unique."""
    rng = random.Random(seed)
    post_time = datetime(2024, 3, 1, tzinfo=UTC)
    rows = []
    for index in range(post_count):
        post_time += timedelta(seconds=rng.randrange(26 * 3600, 72 * 3600))
        text = "ok" if index % 4 == 3 else f"Ferry {seed} left pier {index} on time and the crossing was calm all day."
        rows.append((post_time, text))
    return pl.DataFrame(rows, ["time", "text"], orient="row")


def write_reddit_export(path, comments=REDDIT_COMMENTS):
    table = io.StringIO()
    rows = [(f"c{day}", "https://example.org", f"{day} 12:00:00 UTC", "", "misc", text) for day, text in comments]
    csv.writer(table).writerows([("id", "permalink", "date", "ip", "subreddit", "body"), *rows])
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("comments.csv", table.getvalue())
        archive.writestr("messages.csv", "id,permalink,from,to,body\n1,x,a,b,A private marmalade recipe\n")
    return path


def load_history(path, name="P1"):
    with Study(path).read_transaction() as db:
        return History.from_database(db, get_participant_by_name(db, name).id)


def load_marks(path, symptom, name="P1"):
    return [Mark(*row) for row in load_history(path, name).marks.filter(symptom=symptom).select(EVIDENCE_KEY).rows()]


def read_study_bytes(path):
    """Return the bytes of the study file and of its journal, if any."""
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


@contextmanager
def use_other_weights(threshold=4, **bundle_fields):
    """Simulate another release. The default `threshold` is too high for any evidence or near miss."""
    shipped_bundle = RetrieverBundle.load_default()
    bundle = dataclasses.replace(shipped_bundle, thresholds=np.full(21, threshold), **bundle_fields)
    vars(bundle)["encoder"] = shipped_bundle.encoder  # loaded once for all tests
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RetrieverBundle, "load_default", lambda: bundle)
        yield
