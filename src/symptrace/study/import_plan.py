"""Reading one participant's sources and comparing them with the study. Nothing here scores or stores a post."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.identity import MESSAGE_HASH, compute_post_ids
from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import ReadSummary
from symptrace.exceptions import InputError, Parameter
from symptrace.readers.loading import Sources, open_corpus
from symptrace.study.database import Study
from symptrace.study.erasure import Erasure
from symptrace.study.history import STORED_POST_SCHEMA, load_posts
from symptrace.study.ownership import check_ownership
from symptrace.study.participants import (
    Consent,
    Participant,
    find_participant_by_name,
    get_participant,
    validate_pseudonym,
)
from symptrace.study.post_versions import (
    HAS_TIME_OF_DAY,
    REPLACED_DIGEST_SCHEMA,
    PostVersions,
    classify_post_versions,
    load_replaced_digests,
)
from symptrace.study.scoring import select_changed_posts
from symptrace.study.timezones import to_local_time
from symptrace.utils.formatting import format_truncated_list, pluralize
from symptrace.utils.logging import logger


class SeveralSubjectsError(InputError):
    """The source at `location` has posts of all `subjects`, and none was selected."""

    def __init__(self, location: str, subjects: list[str]) -> None:
        super().__init__(
            t"{location}: this holds the posts of {len(subjects):,} subjects ({format_truncated_list(subjects)}). "
            t"Say which one is the participant, with {Parameter('subject')}."
        )
        self.subjects = subjects


@dataclass(frozen=True)
class ImportPlan:
    """What an import would change.

    Attributes:
        name: The pseudonym as it is stored.
        participant: The participant's state at the start of the import, or None for a new one.
        consent: The consent after the import.
        erasure: The stored posts outside `consent`.
        read_summary: The summary of reading the sources.
        posts: All posts of the sources, with the columns of `add_post_digests`.
        consented_posts: The `posts` that `consent` covers.
        stored_posts: The participant's posts before the import.
        retained_posts: The `stored_posts` that are not erased.
        versions: The comparison of `consented_posts` with `retained_posts`.
    """

    name: str
    participant: Participant | None
    consent: Consent
    erasure: Erasure
    read_summary: ReadSummary
    posts: pl.DataFrame
    consented_posts: pl.DataFrame
    stored_posts: pl.DataFrame
    retained_posts: pl.DataFrame
    versions: PostVersions

    @property
    def platforms(self) -> list[str]:
        """The platforms of `posts`, sorted. A table's posts may have none."""
        return self.read_summary.platforms

    def select_posts_to_score(self) -> pl.DataFrame:
        """Return `select_changed_posts` for this import."""
        versions = self.versions
        updated_posts = (
            self.retained_posts.update(versions.time_updates.select("post", "time"), on="post")
            .update(versions.replacements.select("post", "title", "text"), on="post")
            .update(versions.extensions, on="post")
        )
        added_posts = versions.new_posts.select("time", "title", "text", "conversation")
        history = pl.concat([updated_posts, added_posts], how="diagonal")
        return select_changed_posts(self.stored_posts, history, versions.edited_post_ids)

    def check_ownership(self, db: Connection) -> None:
        """Raise `InputError` if another participant has the posts that this import would store."""
        frames = (self.versions.replacements, self.versions.new_posts)
        posts = pl.concat(frame.select("digest", "time", "is_date", "kind", "title", "text") for frame in frames)
        participant_id = self.participant.id if self.participant else None
        check_ownership(db, posts, participant_id, self.consented_posts.height, self.consent.timezone)


@dataclass(frozen=True)
class _Snapshot:
    """A participant's stored data at the start of an import. The defaults describe a new participant."""

    participant: Participant | None = None
    posts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=STORED_POST_SCHEMA))
    replaced_digests: pl.DataFrame = field(default_factory=REPLACED_DIGEST_SCHEMA.to_frame)
    previous_timezones: list[str] = field(default_factory=list)


def plan_import(
    study: Study | None,
    sources: Sources,
    participant: str,
    consent: Consent,
    options: ReadOptions,
    check_erasure: Callable[[Erasure], None] = lambda erasure: erasure.check_confirmed(False, None),
    expected_id: int | None = None,
) -> ImportPlan:
    """Read `sources`, and return what importing them would change.

    Args:
        study: The study, or None if its file does not exist yet.
        sources: The posts to read.
        participant: The pseudonym to store them under.
        consent: The consent dates and the time zone. Missing ones keep their stored values.
        options: How to read `sources`. `source_timezone` defaults to the participant's time zone.
        check_erasure: Raises to reject the erasure. It is called before `sources` are read. Default: reject any.
        expected_id: The participant's id when the import was requested, so that a later withdrawal is not reversed.

    Raises:
        SeveralSubjectsError: `sources` has posts of more than one subject.
        InputError: The posts belong to another participant, or a new participant has none in the consent period.
    """
    name = validate_pseudonym(participant)
    snapshot = _load_snapshot(study, name, expected_id) if study else _Snapshot()
    name = snapshot.participant.name if snapshot.participant else name
    stored_consent = snapshot.participant.consent if snapshot.participant else Consent()
    consent = consent.merge_with(stored_consent)
    erasure = Erasure.from_stored_posts(name, consent, snapshot.posts)
    check_erasure(erasure)

    is_zone_correction = _build_zone_correction(consent.timezone, snapshot, options.source_timezone is not None)
    options = replace(options, participant=name, source_timezone=options.source_timezone or consent.timezone)
    posts, read_summary = _read_single_history(sources, options)
    _report_other_sender(name, posts, snapshot.posts, read_summary)
    consented_posts = posts.filter(consent.build_post_filter())
    if consented_posts.is_empty() and not snapshot.participant:
        dates = posts.select(to_local_time(consent.timezone).dt.date()).to_series().drop_nulls()
        date_range = f"They are from {dates.min()!s} to {dates.max()!s}." if len(dates) else "They have no dates."
        problem = f"None of the {posts.height:,} posts is" if posts.height > 1 else "The only post is not"
        raise InputError(
            f"{problem} dated within the consent period, so nothing was stored. {date_range} "
            "Check the period, and that this is the right export."
        )
    retained_posts = snapshot.posts.filter(~pl.col("post").is_in(erasure.post_ids))
    versions = classify_post_versions(consented_posts, retained_posts, snapshot.replaced_digests, is_zone_correction)
    plan = ImportPlan(
        name=name,
        participant=snapshot.participant,
        consent=consent,
        erasure=erasure,
        read_summary=read_summary,
        posts=posts,
        consented_posts=consented_posts,
        stored_posts=snapshot.posts,
        retained_posts=retained_posts,
        versions=versions,
    )
    if study:
        # Fails before the slow scoring. Only the check in the write transaction is conclusive.
        with study.read_transaction() as db:
            plan.check_ownership(db)
    return plan


def add_post_digests(posts: pl.DataFrame, has_dates: bool = False) -> pl.DataFrame:
    """Return a corpus's `posts` with `id` renamed to `source_id`, `is_date`, and a `digest` of time and wording.

    Args:
        posts: `Corpus.posts`.
        has_dates: Whether the source has dates without a time of day, which are read as 00:00 UTC.
    """
    return posts.rename({"id": "source_id"}).with_columns(
        digest=compute_post_ids(posts.with_columns(id=None)),
        is_date=pl.col("time").is_not_null() & ~HAS_TIME_OF_DAY & has_dates,
    )


def _report_other_sender(name: str, posts: pl.DataFrame, stored_posts: pl.DataFrame, summary: ReadSummary) -> None:
    """Warn if most of a stored conversation was written by a sender whom this import does not select."""
    if not summary.other_message_hashes:
        return
    is_others = MESSAGE_HASH.is_in(pl.concat(summary.other_message_hashes).implode())
    is_own = pl.col("digest").is_in(posts["digest"].implode())
    messages = stored_posts.drop_nulls("conversation").select("conversation", is_others=is_others & ~is_own)
    if count := messages.filter((pl.mean("is_others") > 0.5).over("conversation"))["is_others"].sum():
        warning = (
            f"{name} already has {pluralize(int(count), 'message')} that another sender wrote in this chat. Unless "
            "both senders are the participant, undo the import that named the wrong one."
        )
        summary.add_warning(warning)
        logger.warning(warning)  # the summary has been logged


def _load_snapshot(study: Study, name: str, expected_id: int | None) -> _Snapshot:
    with study.read_transaction() as db:
        participant = get_participant(db, expected_id) if expected_id else find_participant_by_name(db, name)
        if participant is None:
            return _Snapshot()
        query = (
            "SELECT DISTINCT coalesce(previous_timezone, 'UTC') FROM imports WHERE participant = ? AND NOT is_enrolment"
        )
        timezones = [timezone for (timezone,) in db.execute(query, [participant.id])]
        return _Snapshot(
            participant, load_posts(db, participant.id), load_replaced_digests(db, participant.id), timezones
        )


def _build_zone_correction(timezone: str | None, snapshot: _Snapshot, has_source_timezone: bool) -> pl.Expr:
    """Return `is_zone_correction` for `classify_post_versions`.

    It is true if the import changes the participant's zone to `timezone`. For a chat message it is also true if the
    import names the source's zone, or if the stored copy has the same wall-clock time in one of their earlier zones.
    """
    if snapshot.participant and timezone != snapshot.participant.consent.timezone:
        return pl.lit(True)
    stored_time = pl.col("stored_time").dt
    was_read_in_earlier_zone = (
        stored_time.convert_time_zone(earlier_zone).dt.replace_time_zone(None) == to_local_time(timezone)
        for earlier_zone in snapshot.previous_timezones
    )
    return pl.col("conversation").is_not_null() & pl.any_horizontal(has_source_timezone, *was_read_in_earlier_zone)


def _read_single_history(sources: Sources, options: ReadOptions) -> tuple[pl.DataFrame, ReadSummary]:
    with open_corpus(sources, options) as batches:
        subjects = batches.subjects.filter(pl.col("posts") > 0)["subject"]
        if len(subjects) > 1:
            raise SeveralSubjectsError(format_truncated_list(batches.summary.sources, 3), subjects.to_list())
        posts = pl.concat(batch.posts for batch in batches)
        return add_post_digests(posts, has_dates=batches.summary.date_only_count > 0), batches.summary
