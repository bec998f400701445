"""Importing one participant's posts. They are read and scored first, then stored in one short transaction."""

from collections.abc import Callable
from pathlib import Path
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError
from symptrace.io.files import PathLike
from symptrace.readers.loading import Sources
from symptrace.study.database import Study, is_new_study
from symptrace.study.erasure import Erasure
from symptrace.study.import_plan import ImportPlan, plan_import
from symptrace.study.import_records import VERSION_COLUMNS, find_identical_import, preserve_wordings, record_import
from symptrace.study.import_result import ImportResult
from symptrace.study.participants import Consent, Participant, find_participant_by_name, update_consent
from symptrace.study.pending_imports import finish_pending_import
from symptrace.study.post_versions import PostVersions
from symptrace.study.queries import IN_JSON_ARRAY, append_log_entry, encode_json_array, insert_row
from symptrace.study.scoring import get_bundle_id, score_posts, store_findings, store_replacements
from symptrace.symptoms.retrievers.base import Findings


def import_posts(
    study_or_path: PathLike | Study,
    sources: Sources,
    participant: str,
    consent: Consent,
    options: ReadOptions,
    erase_outside: bool = False,
    expected_id: int | None = None,
    erase_count: int | None = None,
    pending_id: int | None = None,
    reuse_record: bool = False,
) -> ImportResult:
    """Import one person's posts atomically.

    Args:
        study_or_path: The study, or its path. A missing file is created only if the import succeeds.
        sources: The posts to read.
        participant: The pseudonym to store them under.
        consent: The consent dates and the time zone. Missing ones keep their stored values.
        options: How to read `sources`.
        erase_outside: Whether to erase the stored posts outside the consent period.
        expected_id: The participant's id when the import was requested, so that a later withdrawal is not reversed.
        erase_count: Confirms `erase_outside`, as in `Erasure.check_confirmed`.
        pending_id: The import's entry in a `PendingImports`, which is removed in the same transaction.
        reuse_record: Whether an exact repeat of an earlier import gets that import's id, so that one undo erases both.

    Raises:
        SeveralSubjectsError: `sources` has posts of more than one subject.
        UnconfirmedErasureError: `erase_count` does not confirm the erasure.
        InputError: The posts belong to another participant, or a new participant has none in the consent period, or
            the participant was changed during the import.
    """
    study_path = study_or_path.path if isinstance(study_or_path, Study) else Path(study_or_path)
    study = study_or_path if isinstance(study_or_path, Study) else _open_existing_study(study_path)

    def check_erasure(erasure: Erasure) -> None:
        erasure.check_confirmed(erase_outside, erase_count)

    plan = plan_import(study, sources, participant, consent, options, check_erasure, expected_id)
    return store_import(lambda: study or Study(study_path, create=True), plan, score_posts, pending_id, reuse_record)


def store_import(
    open_study: Callable[[], Study],
    plan: ImportPlan,
    compute_findings: Callable[[pl.DataFrame], Findings],
    pending_id: int | None = None,
    reuse_record: bool = False,
) -> ImportResult:
    """Score the posts of `plan` with `compute_findings`, then call `open_study` and store them in one transaction."""
    versions = plan.versions
    # Two bundles in one history could look like a change in the person. Edited posts are rescored in their old
    # wording too, because `replace_wordings` retains some of its evidence.
    is_outdated = plan.participant is not None and plan.participant.bundle_id != get_bundle_id()
    retained_findings = compute_findings(plan.retained_posts) if is_outdated else None
    changed_posts = plan.select_posts_to_score()
    findings = compute_findings(changed_posts)

    study = open_study()
    with study.erasure_transaction() if plan.erasure.post_ids else study.write_transaction() as db:
        participant_id = enrol_participant(db, plan.name, plan.consent, plan.participant)
        finish_pending_import(db, study, plan.name, pending_id)
        plan.check_ownership(db)
        db.execute(f"DELETE FROM posts WHERE id {IN_JSON_ARRAY}", [encode_json_array(plan.erasure.post_ids)])
        if retained_findings is not None:
            store_findings(db, participant_id, plan.retained_posts["post"].to_list(), retained_findings)
        findings = _update_known_posts(db, versions, findings)
        new_post_ids = insert_posts(db, participant_id, versions.new_posts)
        store_findings(db, participant_id, [*changed_posts["post"].drop_nulls(), *new_post_ids], findings)
        repeated_import_id = find_identical_import(db, plan) if reuse_record else None
        result = ImportResult(
            participant=plan.name,
            number=participant_id,
            read_summary=plan.read_summary,
            new=len(new_post_ids),
            known=plan.consented_posts.height - len(new_post_ids),
            edited=len(versions.edited_post_ids),
            differing=versions.ignored_count,
            outside=plan.posts.height - plan.consented_posts.height,
            erased=len(plan.erasure.post_ids),
            rescored=plan.retained_posts.height - len(versions.edited_post_ids) if is_outdated else 0,
            not_assessed=_count_unassessed_posts(db, new_post_ids),
            import_id=repeated_import_id or record_import(db, participant_id, plan, new_post_ids),
            platforms=plan.platforms,
            consent=plan.consent,
        )
        append_log_entry(db, result.format_log_event(), participant_id)
    return result


def enrol_participant(db: Connection, name: str, consent: Consent, snapshot: Participant | None) -> int:
    """Insert or update the participant `name` with `consent`, and return their id.

    Raises:
        InputError: The stored participant differs from `snapshot`, their state at the start of the import.
    """
    current = find_participant_by_name(db, name)
    if (current and current.revision) != (snapshot and snapshot.revision):
        raise InputError(f"{name} was changed or withdrawn during this import, so nothing was stored. Try again.")
    participant_id = snapshot.id if snapshot else insert_row(db, "INSERT INTO participants (name) VALUES (?)", [name])
    update_consent(db, participant_id, consent)
    return participant_id


def insert_posts(db: Connection, participant_id: int, posts: pl.DataFrame) -> list[int]:
    """Insert `posts`, which have the columns of `add_post_digests`, and return their ids."""
    rows = posts.select(*VERSION_COLUMNS, "title", "text").with_columns(pl.col("time").dt.epoch("us"))
    statement = f"INSERT INTO posts (participant, {', '.join(rows.columns)}) VALUES (?{', ?' * rows.width})"
    return [insert_row(db, statement, [participant_id, *row]) for row in rows.iter_rows()]


def _open_existing_study(path: Path) -> Study | None:
    return None if is_new_study(path) else Study(path)


def _update_known_posts(db: Connection, versions: PostVersions, findings: Findings) -> Findings:
    """Apply `versions` to the stored posts, and return the result of `store_replacements`."""
    preserve_wordings(db, versions.edited_post_ids)
    db.executemany("UPDATE posts SET text = ? WHERE id = ?", versions.extensions.select("text", "post").iter_rows())
    time_rows = versions.time_updates.select("digest", "source_id", pl.col("time").dt.epoch("us"), "is_date", "post")
    statement = "UPDATE posts SET digest = ?, source_id = coalesce(?, source_id), time = ?, is_date = ? WHERE id = ?"
    db.executemany(statement, time_rows.iter_rows())
    platform_rows = versions.known_posts.select("platform", "post").drop_nulls()
    db.executemany("UPDATE posts SET platform = ? WHERE id = ? AND platform IS NULL", platform_rows.iter_rows())
    return store_replacements(db, versions.replacements, findings)


def _count_unassessed_posts(db: Connection, post_ids: list[int]) -> int:
    query = f"SELECT count(*) FROM posts WHERE NOT assessed AND id {IN_JSON_ARRAY}"
    return db.execute(query, [encode_json_array(post_ids)]).fetchone()[0]
