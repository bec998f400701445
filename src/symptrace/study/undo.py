"""Undoing one import: erasing the posts and the wordings that no other import contained."""

from dataclasses import dataclass, replace
from sqlite3 import Connection

import polars as pl

from symptrace.study.database import ConflictError, NotFoundError, Study
from symptrace.study.edits import Span
from symptrace.study.history import STORED_POST_SCHEMA, load_posts
from symptrace.study.import_records import (
    VERSION_COLUMNS,
    ImportRecord,
    delete_import,
    list_imports,
    load_versions,
    preserve_wordings,
)
from symptrace.study.participants import Consent, Participant, get_participant, update_consent
from symptrace.study.queries import IN_JSON_ARRAY, append_log_entry, encode_json_array
from symptrace.study.scoring import (
    get_bundle_id,
    refresh_participant,
    score_posts,
    select_changed_posts,
    store_findings,
    store_replacements,
)
from symptrace.study.version_replay import RebuiltPost, find_orphaned_spans, rebuild_posts
from symptrace.symptoms.retrievers.base import Findings
from symptrace.utils.formatting import format_truncated_list, pluralize

_SPAN_CONDITION = '(post, field, start, "end") = (?, ?, ?, ?)'


@dataclass(frozen=True)
class UndoResult:
    """The effect of undoing an import. `str()` formats it for the user, once it is done.

    Attributes:
        participant: The pseudonym.
        import_id: The id of the import.
        erased: The number of posts that are erased.
        kept: The number of the import's posts that stay, because another import contained them too.
        restored: How many of `kept` return to another import's wording.
        erased_reviews: The number of reviewed sentences that are erased with their reviews.
        is_participant_erased: Whether the participant is erased too, because no other import remains.
        restored_consent: The earlier consent, if the import had changed it and it applies again.
    """

    participant: str
    import_id: int
    erased: int
    kept: int
    restored: int
    erased_reviews: int
    is_participant_erased: bool
    restored_consent: Consent | None

    def format_details(self) -> list[str]:
        """Return a line for each effect other than `erased`."""
        count_by_label = {
            "Reviewed sentences erased with them": self.erased_reviews,
            "Posts that stay, because another import contained them too": self.kept,
            "Of those, returned to the other import's wording": self.restored,
        }
        lines = [f"{label}: {count:,}" for label, count in count_by_label.items() if count]
        if self.restored_consent:
            lines.append(f"The earlier consent applies again: {self.restored_consent.format_terms()}")
        if self.is_participant_erased:
            lines.append(f"{self.participant} has no other import, and leaves the study.")
        return lines

    def format_preview(self) -> str:
        """Return the effect as it is shown before the confirmation."""
        heading = f"Undoing import {self.import_id} of {self.participant} erases {pluralize(self.erased, 'post')}."
        return "\n  ".join([heading, *self.format_details()])

    def __str__(self) -> str:
        heading = f"Undid import {self.import_id} of {self.participant}, and erased {pluralize(self.erased, 'post')}."
        return "\n  ".join([heading, *self.format_details()])


@dataclass(frozen=True)
class _UndoPlan:
    """What `undo_import` changes.

    Attributes:
        remaining_posts: The posts that are not erased, as they are stored.
        reworded_posts: The `rebuilt_posts` whose wording changes.
        changed_posts: The result of `select_changed_posts`, which starts with `reworded_posts`.
    """

    participant: Participant
    record: ImportRecord
    erased_post_ids: list[int]
    remaining_posts: pl.DataFrame
    rebuilt_posts: list[RebuiltPost]
    reworded_posts: list[RebuiltPost]
    changed_posts: pl.DataFrame
    result: UndoResult


def preview_undo(study: Study, participant_id: int, import_id: int | None = None) -> UndoResult:
    """Return what `undo_import` would do, without changing the study."""
    with study.read_transaction() as db:
        return _plan_undo(db, participant_id, import_id).result


def undo_import(study: Study, participant_id: int, import_id: int | None = None) -> UndoResult:
    """Erase what one import added, and leave no byte of it in the file.

    Args:
        study: The study.
        participant_id: The participant's id.
        import_id: The id of one of their imports. Default: their latest.

    Raises:
        NotFoundError: The participant or the import is not in the study.
        ConflictError: The participant was changed while the remaining posts were scored.
    """
    with study.read_transaction() as db:
        plan = _plan_undo(db, participant_id, import_id)
    findings = remaining_findings = None
    if not plan.changed_posts.is_empty():
        findings = score_posts(plan.changed_posts)
        if plan.participant.bundle_id != get_bundle_id():  # one history never mixes two bundles' scores
            remaining_findings = score_posts(plan.remaining_posts)

    with study.erasure_transaction() as db:
        if get_participant(db, participant_id).revision != plan.participant.revision:
            raise ConflictError(f"{plan.participant.name} was changed meanwhile, so nothing was erased. Try again.")
        review_count = _count_erased_reviews(db, plan.erased_post_ids, find_orphaned_spans(db, plan.reworded_posts))
        result = replace(plan.result, erased_reviews=review_count)  # a review does not change the revision
        if result.is_participant_erased:
            db.execute("DELETE FROM participants WHERE id = ?", [participant_id])
            append_log_entry(db, "A participant's only import was undone")
            return result
        db.execute(f"DELETE FROM posts WHERE id {IN_JSON_ARRAY}", [encode_json_array(plan.erased_post_ids)])
        delete_import(db, plan.record)
        if result.restored_consent:
            update_consent(db, participant_id, result.restored_consent)
        if remaining_findings is not None:
            store_findings(db, participant_id, plan.remaining_posts["post"].to_list(), remaining_findings)
        if findings is not None:
            findings = _restore_wordings(db, plan.reworded_posts, findings)
            store_findings(db, participant_id, plan.changed_posts["post"].to_list(), findings)
        _restore_identities(db, plan.rebuilt_posts)
        refresh_participant(db, participant_id)
        event = f"Import {result.import_id} undone, {pluralize(result.erased, 'post')} erased"
        append_log_entry(db, event, participant_id)
    return result


def _plan_undo(db: Connection, participant_id: int, import_id: int | None) -> _UndoPlan:
    participant = get_participant(db, participant_id)
    records = list_imports(db, participant_id)
    record = _select_record(records, import_id, participant.name)
    versions = load_versions(db, record)
    contained_ids = versions["post"].unique()
    shared_ids = versions.filter(pl.col("import") != record.id)["post"].unique()
    erased_ids = set(contained_ids) - set(shared_ids)
    all_posts = load_posts(db, participant_id)
    stored_posts = all_posts.filter(~pl.col("post").is_in(list(erased_ids)))
    rebuilt_posts = rebuild_posts(versions, stored_posts, record.id)
    rebuilt_frame = _to_frame(rebuilt_posts)

    # A later import was made under the current consent, and an erasure was confirmed for it.
    consent = record.previous_consent if record is records[-1] and not record.erased else None
    posts = pl.concat([stored_posts.join(rebuilt_frame, on="post", how="anti"), rebuilt_frame]).sort("post")
    if consent == participant.consent or (consent and not posts.filter(~consent.build_post_filter()).is_empty()):
        consent = None
    # A restored time can lie outside a period that was narrowed since.
    erased_ids.update(rebuilt_frame.filter(~(consent or participant.consent).build_post_filter())["post"])
    rebuilt_posts = [post for post in rebuilt_posts if post.row["post"] not in erased_ids]
    reworded_posts = [post for post in rebuilt_posts if post.has_new_wording]
    erased_post_ids = sorted(erased_ids)
    result = UndoResult(
        participant=participant.name,
        import_id=record.id,
        erased=len(erased_ids),
        kept=len(contained_ids) - len(erased_ids),
        restored=len(reworded_posts),
        erased_reviews=_count_erased_reviews(db, erased_post_ids, find_orphaned_spans(db, reworded_posts)),
        is_participant_erased=len(records) == 1 and record.previous_consent is None,
        restored_consent=consent,
    )
    is_remaining = ~pl.col("post").is_in(erased_post_ids)
    reworded_ids = [post.row["post"] for post in reworded_posts]
    return _UndoPlan(
        participant=participant,
        record=record,
        erased_post_ids=erased_post_ids,
        remaining_posts=stored_posts.filter(is_remaining),
        rebuilt_posts=rebuilt_posts,
        reworded_posts=reworded_posts,
        changed_posts=select_changed_posts(all_posts, posts.filter(is_remaining), reworded_ids),
        result=result,
    )


def _select_record(records: list[ImportRecord], import_id: int | None, name: str) -> ImportRecord:
    if not records:
        raise NotFoundError(
            f"{name} has no import to undo. Posts that were stored before imports were recorded can be erased only "
            "by withdrawing the participant or narrowing their consent period."
        )
    record_by_id = {record.id: record for record in records}
    if import_id is not None and import_id not in record_by_id:
        import_ids = format_truncated_list(reversed(record_by_id))
        raise NotFoundError(f"{name} has no import {import_id!r}. Their imports are {import_ids}. Check the id.")
    return records[-1] if import_id is None else record_by_id[import_id]


def _to_frame(posts: list[RebuiltPost]) -> pl.DataFrame:
    return pl.DataFrame([post.row for post in posts], STORED_POST_SCHEMA)


def _count_erased_reviews(db: Connection, erased_post_ids: list[int], orphaned_spans: list[tuple[int, Span]]) -> int:
    """Return the number of reviewed sentences in the erased posts and among `orphaned_spans`."""
    query = f'SELECT DISTINCT post, field, start, "end" FROM reviews WHERE post {IN_JSON_ARRAY}'
    erased_count = len(db.execute(query, [encode_json_array(erased_post_ids)]).fetchall())
    query = f"SELECT EXISTS (SELECT 1 FROM reviews WHERE {_SPAN_CONDITION})"
    return erased_count + sum(db.execute(query, [post_id, *span]).fetchone()[0] for post_id, span in orphaned_spans)


def _restore_wordings(db: Connection, posts: list[RebuiltPost], findings: Findings) -> Findings:
    """Call `store_replacements` for `posts`. Each review follows its sentence, or is erased with it."""
    orphaned_keys = [(post_id, *span) for post_id, span in find_orphaned_spans(db, posts)]
    for table in ("reviews", "evidence"):  # `store_replacements` would append their sentences to the post
        db.executemany(f"DELETE FROM {table} WHERE {_SPAN_CONDITION}", orphaned_keys)
    preserve_wordings(db, [post.row["post"] for post in posts])
    stored = pl.DataFrame([post.stored for post in posts], STORED_POST_SCHEMA).select("digest", "title", "text")
    replacements = (
        _to_frame(posts).with_columns(stored["digest"]).hstack(stored.select(pl.all().name.prefix("stored_")))
    )
    return store_replacements(db, replacements, findings)


def _restore_identities(db: Connection, posts: list[RebuiltPost]) -> None:
    """Store the `VERSION_COLUMNS` and the replaced digests of `posts`."""
    rows = _to_frame(posts).with_columns(pl.col("time").dt.epoch("us"))
    # A digest is unique in a history, and a later import may have added a post with the restored one.
    db.executemany("UPDATE OR IGNORE posts SET digest = ? WHERE id = ?", rows.select("digest", "post").iter_rows())
    assignments = ", ".join(f"{column} = :{column}" for column in VERSION_COLUMNS if column != "digest")
    db.executemany(f"UPDATE posts SET {assignments} WHERE id = :post", rows.iter_rows(named=True))
    db.execute(f"DELETE FROM other_digests WHERE post {IN_JSON_ARRAY}", [encode_json_array(rows["post"])])
    digest_rows = [(post.row["post"], digest) for post in posts for digest in post.replaced_digests]
    db.executemany("INSERT INTO other_digests VALUES (?, ?)", digest_rows)
