"""Selects and formats the near misses that the Posts tab shows."""

from collections.abc import Iterable
from typing import NamedTuple

from symptrace.reports.screening.passages import Excerpt, create_excerpt
from symptrace.study.history import Row
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID

_MAX_NEAR_MISSES = 3  # for a sentence, and for the part of a post that its preview omits
_DISPLAY_STEP = 0.01


class NearMiss(NamedTuple):
    """A sentence's score for a symptom and that symptom's threshold, formatted so that the score is the lower."""

    symptom: str
    score: str
    threshold: str

    @classmethod
    def from_row(cls, row: Row) -> NearMiss:
        """Return the formatted values of a row of `load_near_misses`."""
        score = min(row["score"], round(row["threshold"], 2) - _DISPLAY_STEP)
        return cls(row["symptom"], f"{score:.2f}", f"{row['threshold']:.2f}")


class HiddenNearMiss(NamedTuple):
    """A near miss beyond the end of a post's preview."""

    start: int
    excerpt: Excerpt
    near_miss: NearMiss


def select_near_misses(rows: Iterable[Row]) -> list[NearMiss]:
    """Return the near misses to show for one sentence's `rows` of `load_near_misses`."""
    return [NearMiss.from_row(row) for row in _select_closest(rows)]


def find_hidden_near_misses(post: Row, rows: Iterable[Row]) -> list[HiddenNearMiss]:
    """Return an excerpt of `post` for the closest of `rows`, which lie beyond its preview."""
    return [
        HiddenNearMiss(
            row["start"], create_excerpt(post[row["field"]], row["start"], row["end"]), NearMiss.from_row(row)
        )
        for row in _select_closest(rows)
    ]


def _select_closest(rows: Iterable[Row]) -> list[Row]:
    """Return up to `_MAX_NEAR_MISSES` rows: suicidal thoughts first, and then by the score's ratio to its threshold."""
    ranked_rows = sorted(
        rows, key=lambda row: (row["symptom"] != SUICIDAL_THOUGHTS_ID, -row["score"] / row["threshold"])
    )
    return ranked_rows[:_MAX_NEAR_MISSES]
