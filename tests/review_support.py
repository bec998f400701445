"""Studies with predictable evidence, for the tests of reviews."""

from datetime import UTC, datetime, timedelta

import polars as pl

import symptrace
from symptrace.study import reviews
from symptrace.study.database import Study

SLEEP_SENTENCE = "I can't sleep at night and I lie awake for hours."
RISK_SENTENCE = "I keep thinking about killing myself."
ITALIAN_SENTENCE = "Oggi siamo andate al mercato con mia nonna e abbiamo comprato le arance per tutta la settimana."


def add_participant(path, texts, name="P1"):
    """Add one post a day from 6 January 2025. Participants other than P1 get distinct titles, so none share a post."""
    start = datetime(2025, 1, 6, tzinfo=UTC)
    times = [start + timedelta(days=index) for index in range(len(texts))]
    title = "" if name == "P1" else f"Entry {int.from_bytes(name.encode())}"
    symptrace.study_add(path, pl.DataFrame({"time": times, "title": title, "text": texts}), name)
    return path


def save_review(path, mark, verdict, **fields):
    return reviews.save_review(Study(path), reviews.Review(mark, verdict, **fields))
