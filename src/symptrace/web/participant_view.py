"""One participant's data, filtered to the period and the grouping that the URL selects."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from symptrace.reports.screening.overview import Overview, build_overviews
from symptrace.study.history import EVIDENCE_KEY, History
from symptrace.study.participants import Participant
from symptrace.study.scoring import get_bundle_id
from symptrace.study.timezones import format_timezone
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOMS
from symptrace.symptoms.profiles import group_by_phq9
from symptrace.web.urls import encode_query


@dataclass(frozen=True)
class ParticipantView:
    """The data that all of a participant's pages share.

    Attributes:
        full_history: All posts and marks, whatever the period.
        protocol: The study's risk protocol.
        start_date: The first day of the period, or None for no lower bound.
        end_date: The last day of the period, or None for no upper bound.
        by_phq9: Whether the symptoms are merged into the PHQ-9's groups.
    """

    participant: Participant
    full_history: History
    protocol: str
    start_date: date | None
    end_date: date | None
    by_phq9: bool

    @property
    def has_period(self) -> bool:
        return self.start_date is not None or self.end_date is not None

    @property
    def timezone_name(self) -> str:
        return format_timezone(self.participant.consent.timezone)

    @property
    def is_outdated(self) -> bool:
        """Whether the participant was scored by another bundle or preprocessing version than the installed one."""
        return self.participant.bundle_id != get_bundle_id()

    @cached_property
    def history(self) -> History:
        """The posts and marks within the period."""
        return self.full_history.filter_period(self.start_date, self.end_date)

    @cached_property
    def overview(self) -> Overview:
        subjects = pl.Series([self.participant.name])
        return next(build_overviews(subjects, self.history.posts, self.history.evidence, SYMPTOMS, self.by_phq9))

    @cached_property
    def risk_evidence(self) -> pl.DataFrame:
        """The evidence of suicidal thoughts, which is always taken from the full history."""
        return self.full_history.evidence.filter(symptom=SUICIDAL_THOUGHTS_ID)

    @cached_property
    def review_counts(self) -> dict[str, tuple[int, int]]:
        """For each row of the overview, the number of marks with a verdict and the number of all marks."""
        marks = self.history.labelled_marks.filter(pl.any_horizontal(pl.col("score", "verdict").is_not_null()))
        marks = marks.unique(EVIDENCE_KEY)  # relabelling can put a sentence under one symptom twice
        if self.by_phq9:
            marks = group_by_phq9(marks, SYMPTOMS)
        counts = marks.group_by("symptom").agg(pl.count("verdict"), pl.len())
        return {symptom: (reviewed_count, mark_count) for symptom, reviewed_count, mark_count in counts.iter_rows()}

    def build_url(self, tab: str = "", /, **overrides: object) -> str:
        """Return the URL of one of the participant's tabs. `overrides` replace query parameters, or remove them."""
        current = {"first": self.start_date, "last": self.end_date, "by": "phq9" if self.by_phq9 else None}
        path = f"/participants/{self.participant.id}/{tab}".removesuffix("/")
        query = encode_query(current | overrides)
        return f"{path}?{query}" if query else path

    def build_evidence_url(self, symptom: str, start_date: date | None = None, end_date: date | None = None) -> str:
        """Return the URL of the evidence for `symptom` between two dates, clipped to the period.

        A heat map column can extend beyond the period, but counts only the posts within it.
        """
        first = max(filter(None, [start_date, self.start_date]), default=None)
        last = min(filter(None, [end_date, self.end_date]), default=None)
        return self.build_url("evidence", symptom=symptom, first=first, last=last)
