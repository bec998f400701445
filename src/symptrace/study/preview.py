"""The preview of an import. It reads the sources and the study, and neither scores nor stores anything."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import ReadSummary
from symptrace.readers.loading import Sources
from symptrace.study.database import Study
from symptrace.study.erasure import Erasure
from symptrace.study.import_plan import ImportPlan, plan_import
from symptrace.study.participants import Consent
from symptrace.study.timezones import to_local_time
from symptrace.utils.formatting import format_truncated_list, pluralize

_SAMPLE_COUNT = 5
_MAX_SAMPLE_LENGTH = 200
_MAX_LISTED_SENDERS = 10


class SamplePost(NamedTuple):
    """A post's wall-clock time in the participant's zone, its platform, and the start of its title and text."""

    time: datetime | None
    platform: str | None
    text: str


@dataclass(frozen=True)
class ImportPreview:
    """What `study_add` would do. `str()` formats it for the user. All dates are in the participant's time zone.

    Attributes:
        participant: The pseudonym as it would be stored.
        is_new_participant: Whether the import would enrol the participant.
        consent: The consent that would apply, including the stored dates and time zone that were not given again.
        read_summary: The summary of reading the sources.
        platforms: The platforms of the posts. A table's posts may have none.
        senders: The number of messages of each sender, if the source is a chat.
        selected_senders: The `senders` who are the participant.
        first_date: The date of the earliest post in the sources, or None if no post has one.
        last_date: The date of the latest one.
        new: The number of posts that would be added.
        known: The number of posts that are already in the study.
        edited: How many of `known` have a different wording, which would be stored.
        outside: The number of posts that are not dated within the consent period.
        dropped: For each reason, the number of items that would not be stored. It includes `outside`.
        samples: A few of the posts that would be kept, oldest first.
        erasure: The stored posts that would be erased, because they are outside the consent period.
    """

    participant: str
    is_new_participant: bool
    consent: Consent
    read_summary: ReadSummary
    platforms: list[str]
    senders: dict[str, int]
    selected_senders: list[str]
    first_date: date | None
    last_date: date | None
    new: int
    known: int
    edited: int
    outside: int
    dropped: dict[str, int]
    samples: list[SamplePost]
    erasure: Erasure

    @classmethod
    def from_plan(cls, plan: ImportPlan) -> ImportPreview:
        """Return the preview of `plan`."""
        local_time = to_local_time(plan.consent.timezone)
        first_date, last_date = plan.posts.select(
            first=local_time.dt.date().min(), last=local_time.dt.date().max()
        ).row(0)
        new_posts = plan.versions.new_posts
        return cls(
            participant=plan.name,
            is_new_participant=plan.participant is None,
            consent=plan.consent,
            read_summary=plan.read_summary,
            platforms=plan.platforms,
            senders=dict(plan.read_summary.sender_counts.most_common()),
            selected_senders=sorted(plan.read_summary.selected_senders),
            first_date=first_date,
            last_date=last_date,
            new=new_posts.height,
            known=plan.consented_posts.height - new_posts.height,
            edited=len(plan.versions.edited_post_ids),
            outside=plan.posts.height - plan.consented_posts.height,
            dropped=plan.read_summary.skipped | _count_outside_posts(plan),
            samples=_select_samples(plan.consented_posts if new_posts.is_empty() else new_posts, local_time),
            erasure=plan.erasure,
        )

    def __str__(self) -> str:
        enrolment = ", a new participant" if self.is_new_participant else ""
        senders = (f"{name} ({count:,})" for name, count in self.senders.items())
        value_by_label = {
            "Platform": ", ".join(self.platforms or self.read_summary.formats),
            "Senders": format_truncated_list(senders, _MAX_LISTED_SENDERS),
            "Read as the participant": ", ".join(self.selected_senders),
            "Dates in the source": f"{self.first_date} to {self.last_date}" if self.first_date else "none",
            "Consent": self.consent.format_terms(),
            "Already in the study": f"{self.known:,}" if self.known else "",
            "Of those, worded differently here": f"{self.edited:,}" if self.edited else "",
            "Not stored": "; ".join(f"{reason}: {count:,}" for reason, count in self.dropped.items()),
            "Would erase": self.erasure.format_summary() if self.erasure.post_ids else "",
        }
        lines = [
            f"Would add {pluralize(self.new, 'post')} to {self.participant}{enrolment}. Nothing was stored.",
            *(f"{label}: {value}" for label, value in value_by_label.items() if value),
            *(["Some of the posts that would be kept:"] if self.samples else []),
            *(f"  {f'{post.time:%Y-%m-%d %H:%M}' if post.time else 'no date'}  {post.text}" for post in self.samples),
        ]
        return "\n  ".join(lines)


def preview_import(
    study: Study,
    sources: Sources,
    participant: str,
    consent: Consent,
    options: ReadOptions,
    erase_outside: bool = False,
    expected_id: int | None = None,
) -> ImportPreview:
    """Return what `import_posts` would do with these arguments, or raise what it would raise.

    An erasure needs `erase_outside` but no count, which the preview reports.
    """

    def check_erasure(erasure: Erasure) -> None:
        erasure.check_confirmed(erase_outside, len(erasure.post_ids))

    plan = plan_import(study, sources, participant, consent, options, check_erasure, expected_id)
    return ImportPreview.from_plan(plan)


def _count_outside_posts(plan: ImportPlan) -> dict[str, int]:
    post_date = to_local_time(plan.consent.timezone).dt.date()
    mask_by_reason = {
        "posts from before the consent period": post_date < (plan.consent.period_start or date.min),
        "posts from after the consent period": post_date > (plan.consent.period_end or date.max),
        "posts with no date, which a consent period cannot cover": post_date.is_null(),
    }
    outside_posts = plan.posts.filter(~plan.consent.build_post_filter())
    counts = outside_posts.select(**{reason: mask.sum() for reason, mask in mask_by_reason.items()}).row(0, named=True)
    return {reason: count for reason, count in counts.items() if count}


def _select_samples(posts: pl.DataFrame, local_time: pl.Expr) -> list[SamplePost]:
    """Return evenly spaced `posts`, including the first and the last, each on one line."""
    indices = np.linspace(0, posts.height - 1, min(posts.height, _SAMPLE_COUNT)).astype(int)
    samples = []
    for time, platform, title, text in posts[indices].select(local_time, "platform", "title", "text").iter_rows():
        line = " ".join(f"{title} {text}".split())
        excerpt = line if len(line) <= _MAX_SAMPLE_LENGTH else f"{line[:_MAX_SAMPLE_LENGTH]}…"
        samples.append(SamplePost(time, platform, excerpt))
    return samples
