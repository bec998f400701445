"""Rescoring the participants whom another retriever bundle or preprocessing version scored."""

from collections import Counter
from dataclasses import dataclass
from sqlite3 import Connection

import polars as pl

from symptrace.study.database import Study
from symptrace.study.history import History, load_posts
from symptrace.study.participants import find_participant_by_name
from symptrace.study.queries import append_log_entry
from symptrace.study.scoring import get_bundle_id, score_posts, store_findings
from symptrace.study.summary import load_summaries
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.text.language_set import format_language_names
from symptrace.utils.formatting import pluralize
from symptrace.utils.progress import track_progress

_CHANGE_LABELS = {
    "assessed_gained": "Posts that were not assessed, and now are",
    "assessed_lost": "Posts that were assessed, and now are not",
    "evidence_gained": "Posts that had no evidence, and now have",
    "evidence_lost": "Posts that had evidence, and now have none",
    "risk_gained": "Posts with new possible suicidal thoughts to review",
    "risk_lost": "Posts whose unreviewed possible suicidal thoughts are no longer found",
    "confirmed_lost": "Confirmed sentences that are no longer found, and still count",
}


@dataclass(frozen=True)
class RescoringOffer:
    """What a rescoring would cover.

    Attributes:
        participant_count: The number of participants whose bundle id is not the installed one.
        post_count: The number of their posts.
        unassessed_count: How many of those posts are not assessed.
        is_mixed: Whether the study's participants have different bundle ids.
    """

    participant_count: int
    post_count: int
    unassessed_count: int
    is_mixed: bool

    @classmethod
    def from_summaries(cls, summaries: pl.DataFrame) -> RescoringOffer | None:
        """Return the offer for a table with `weights`, `posts` and `assessed`, or None if no row is outdated."""
        outdated = _select_outdated(summaries)
        if outdated.is_empty():
            return None
        post_count, assessed_count = outdated.select(pl.sum("posts", "assessed")).row(0)
        return cls(outdated.height, post_count, post_count - assessed_count, summaries["weights"].n_unique() > 1)

    def format_heading(self) -> str:
        """Return a sentence with the number of outdated participants, and another if the study is mixed."""
        heading = f"Another version of symptrace scored {pluralize(self.participant_count, 'participant')}."
        return heading + (" Participants scored by different versions are not comparable." if self.is_mixed else "")

    def format_effects(self) -> list[str]:
        """Return a sentence or two for each thing that a rescoring changes or keeps."""
        effects = [
            f"This version scores their {pluralize(self.post_count, 'post')} again. Unreviewed evidence can appear "
            "or disappear, and profiles, trends and exported tables follow it."
        ]
        if self.unassessed_count:
            languages = format_language_names(RetrieverBundle.load_default().description.languages)
            effects.append(
                f"Not assessed so far: {pluralize(self.unassessed_count, 'post')}. This version assesses those in "
                f"{languages}."
            )
        return [
            *effects,
            "Every review and note is kept. Confirmed and added sentences still count, and rejected ones do not.",
            "The old scores are replaced. To keep them, first copy the study file or export its tables.",
            "Each participant is saved whole, so an interrupted rescoring can be continued.",
        ]


@dataclass(frozen=True)
class RescoringResult:
    """The number of rescored posts, and the count for each key of `_CHANGE_LABELS`."""

    post_count: int
    change_counts: Counter[str]

    def format_changes(self) -> list[str]:
        """Return a line for each kind of change that occurred."""
        return [f"{label}: {count:,}" for key, label in _CHANGE_LABELS.items() if (count := self.change_counts[key])]


def rescore_study(study: Study) -> RescoringResult:
    """Rescore the participants whose bundle id is not `get_bundle_id()`, committing each separately."""
    with study.read_transaction() as db:
        outdated_participants = _select_outdated(load_summaries(db))
    rescored_count = 0
    change_counts: Counter[str] = Counter()
    with track_progress("Scoring again", sum(outdated_participants["posts"])) as progress:
        for participant_id, name, post_count in outdated_participants.select("id", "name", "posts").iter_rows():
            with study.read_transaction() as db:
                snapshot = find_participant_by_name(db, name)
                posts = load_posts(db, participant_id)
            with progress.track_subtask(post_count):
                findings = score_posts(posts)
            with study.write_transaction() as db:
                current = find_participant_by_name(db, name)
                # A concurrent command may have withdrawn the participant, or rescored them in an import.
                if snapshot and current and (current.id, current.revision) == (participant_id, snapshot.revision):
                    old_history = History.from_database(db, participant_id)
                    store_findings(db, participant_id, posts["post"].to_list(), findings)
                    append_log_entry(db, f"{pluralize(posts.height, 'post')} scored again", participant_id)
                    rescored_count += posts.height
                    change_counts.update(_count_changes(db, participant_id, old_history))
    return RescoringResult(rescored_count, change_counts)


def _select_outdated(summaries: pl.DataFrame) -> pl.DataFrame:
    return summaries.filter(pl.col("weights") != get_bundle_id())


def _count_changes(db: Connection, participant_id: int, old_history: History) -> dict[str, int]:
    """Return the count for each key of `_CHANGE_LABELS`, between `old_history` and the participant's current one."""
    old_ids = _group_ids(old_history)
    new_ids = _group_ids(History.from_database(db, participant_id))
    gained_counts = {f"{name}_gained": len(new_ids[name] - old_ids[name]) for name in old_ids}
    return gained_counts | {f"{name}_lost": len(old_ids[name] - new_ids[name]) for name in old_ids}


def _group_ids(history: History) -> dict[str, set[int]]:
    """Return the ids of the posts, or for "confirmed" of the reviews, in each group that a rescoring can change."""
    evidence = history.evidence
    is_reviewed = pl.col("verdict").is_not_null()
    return {
        "assessed": set(history.posts.filter("assessed")["post"]),
        "evidence": set(evidence["post"]),
        "risk": set(evidence.filter(~is_reviewed, symptom=SUICIDAL_THOUGHTS_ID)["post"]),
        "confirmed": set(evidence.filter(is_reviewed, pl.col("score").is_not_null())["review"]),
    }
