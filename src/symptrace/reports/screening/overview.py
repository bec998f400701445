"""A subject's profile and heat map, as values for a template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from symptrace.symptoms.catalogue import PHQ9_GROUPS, Symptom
from symptrace.symptoms.profiles import (
    PHQ9_IDS,
    RISK_SYMPTOM_IDS,
    compute_profiles,
    compute_sightings,
    compute_windows,
    group_by_phq9,
)

PHQ9_GROUP_NAMES = dict(zip(PHQ9_IDS, PHQ9_GROUPS.values(), strict=True))
_MAX_COLUMNS = 40
_DATE_LABEL_COUNT = 4


class HeatMapColumn(NamedTuple):
    first: date
    last: date
    posts: int
    assessed: int


class SymptomRow(NamedTuple):
    id: str
    name: str
    cells: list[int]  # posts with evidence, for each column
    present: bool = False
    posts: int = 0
    first_seen: datetime | None = None
    last_seen: datetime | None = None


@dataclass(frozen=True)
class Overview:
    subject: str
    post_count: int
    assessed_count: int
    first_post_date: datetime | None
    last_post_date: datetime | None
    is_phq9: bool
    rows: list[SymptomRow]  # suicidal thoughts, then those present, each from the most evidence down
    columns: list[HeatMapColumn]

    @property
    def unit(self) -> str:
        """What the rows are, for display."""
        return "PHQ-9 groups" if self.is_phq9 else "symptoms"

    @property
    def present_rows(self) -> list[SymptomRow]:
        return [row for row in self.rows if row.present]

    @property
    def rows_with_evidence(self) -> list[SymptomRow]:
        return [row for row in self.rows if row.posts]

    @property
    def uncounted_risk_row(self) -> SymptomRow | None:
        """The row of suicidal thoughts, if it has evidence to review but is not present in the profile."""
        return next((row for row in self.rows_with_evidence if row.id in RISK_SYMPTOM_IDS and not row.present), None)

    @property
    def undated_count(self) -> int:
        return self.post_count - sum(column.posts for column in self.columns)

    @property
    def weeks_per_column(self) -> int:
        return ((self.columns[0].last - self.columns[0].first).days + 1) // 7

    @property
    def date_labels(self) -> list[tuple[date, int]]:
        """The dates above the map, each with the number of columns that it spans."""
        column_groups = np.array_split(np.arange(len(self.columns)), min(_DATE_LABEL_COUNT, len(self.columns)))
        return [(self.columns[indices[0]].first, len(indices)) for indices in column_groups]


def build_overviews(
    subjects: pl.Series, posts: pl.DataFrame, evidence: pl.DataFrame, symptoms: Sequence[Symptom], phq9: bool
) -> Iterator[Overview]:
    """Yield an overview for each of `subjects`. `posts` and `evidence` are as in `symptoms.profiles`."""
    names = PHQ9_GROUP_NAMES if phq9 else {symptom.id: symptom.name for symptom in symptoms}
    ids = list(names)
    evidence = group_by_phq9(evidence, symptoms) if phq9 else evidence
    profile = compute_profiles(subjects, posts, evidence, ids)
    sightings = compute_sightings(profile, evidence, ids).rows_by_key(["subject", "symptom"], unique=True)
    timelines = _split_windows_by_subject(compute_windows(posts, evidence, ids))
    spans = posts.group_by("subject").agg(first=pl.min("time"), last=pl.max("time"))
    table = profile.select("subject", "posts", "assessed").join(spans, on="subject", how="left", maintain_order="left")
    for subject, post_count, assessed, first, last in table.iter_rows():
        columns, cells = _build_heat_map(*timelines[subject]) if first else ([], [[] for _ in ids])
        rows = [
            SymptomRow(key, names[key], row, *sightings.get((subject, key), ()))
            for key, row in zip(ids, cells, strict=True)
        ]
        rows.sort(key=lambda row: (not (row.id in RISK_SYMPTOM_IDS and row.posts), not row.present, -row.posts))
        yield Overview(subject, post_count, assessed, first, last, phq9, rows, columns)


def _split_windows_by_subject(table: pl.DataFrame) -> dict[str, tuple[list[date], np.ndarray]]:
    """Return each subject's window starts and counts, as slices: a frame for each is slow with many subjects."""
    starts = table["window"].to_list()
    counts = table.drop("subject", "window").fill_null(0).to_numpy().astype(int)
    spans = table.with_row_index().group_by("subject").agg(first=pl.min("index"), end=pl.max("index") + 1)
    return {subject: (starts[first:end], counts[first:end]) for subject, first, end in spans.iter_rows()}


def _build_heat_map(starts: list[date], counts: np.ndarray) -> tuple[list[HeatMapColumn], list[list[int]]]:
    """Return the heat map's columns and cells. A long history has several windows in a column, to fit the page."""
    offsets = np.array([(start - starts[0]).days // 14 for start in starts])  # a long silence has no windows
    windows_per_column = int(offsets[-1]) // _MAX_COLUMNS + 1
    totals = np.zeros((offsets[-1] // windows_per_column + 1, counts.shape[1]), int)
    np.add.at(totals, offsets // windows_per_column, counts)
    posts, assessed, *cells = totals.T.tolist()
    width = timedelta(weeks=2 * windows_per_column, days=-1)
    column_starts = (starts[0] + timedelta(weeks=2 * windows_per_column * index) for index in range(len(totals)))
    columns = zip(column_starts, posts, assessed, strict=True)
    return [
        HeatMapColumn(start, min(start, date.max - width) + width, *post_counts) for start, *post_counts in columns
    ], cells
