"""The record of each import, and of the version of each post that it contained. Undoing an import needs both.

A record has counts and platforms, but no file name and no sender, either of which can be another person's name.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from sqlite3 import Connection

import polars as pl

from symptrace.corpus.corpus import TIME_DTYPE
from symptrace.study.import_plan import ImportPlan
from symptrace.study.participants import Consent
from symptrace.study.queries import (
    IN_JSON_ARRAY,
    ColumnTypes,
    encode_json_array,
    get_timestamp,
    insert_row,
    query_frame,
)

VERSION_COLUMNS = ("digest", "source_id", "time", "is_date", "kind", "platform", "conversation")
"""The columns that `imported_posts` shares with `posts`, besides `title` and `text`."""
_VERSION_COLUMNS_SQL = ", ".join(VERSION_COLUMNS)
_PREVIOUS_CONSENT_SCHEMA: ColumnTypes = {
    **dict.fromkeys(("previous_consent_date", "previous_period_start", "previous_period_end"), pl.Date),
    "previous_timezone": pl.String,
}
_PREVIOUS_STATE_SQL = ", ".join(["is_enrolment", *_PREVIOUS_CONSENT_SCHEMA])
_RECORD_SCHEMA: ColumnTypes = {
    **dict.fromkeys(("id", "participant"), pl.Int64),
    "time": TIME_DTYPE,
    "platforms": pl.String,
    **dict.fromkeys(("new", "known", "edited", "outside", "erased"), pl.Int64),
    "is_enrolment": pl.Boolean,
    **_PREVIOUS_CONSENT_SCHEMA,
}
_VERSION_SCHEMA: ColumnTypes = {
    "post": pl.Int64,
    "import": pl.Int64,
    **dict.fromkeys(("has_stored_wording", "has_stored_time"), pl.Boolean),
    **dict.fromkeys(VERSION_COLUMNS, pl.String),
    "time": TIME_DTYPE,
    "is_date": pl.Boolean,
    **dict.fromkeys(("title", "text"), pl.String),
}


@dataclass(frozen=True)
class ImportRecord:
    """A row of the `imports` table. The counts are those of `ImportResult`, at the time of the import.

    Attributes:
        previous_consent: The consent before the import, or None if the import enrolled the participant.
    """

    id: int
    participant_id: int
    time: datetime
    platforms: list[str]
    new: int
    known: int
    edited: int
    outside: int
    erased: int
    previous_consent: Consent | None


def list_imports(db: Connection, participant_id: int | None = None) -> list[ImportRecord]:
    """Return the imports of one participant, or of all if `participant_id` is None, oldest first."""
    query = f"SELECT {', '.join(_RECORD_SCHEMA)} FROM imports WHERE participant = coalesce(?, participant) ORDER BY id"
    rows = query_frame(db, query, [participant_id], _RECORD_SCHEMA).iter_rows(named=True)
    return [
        ImportRecord(
            id=row["id"],
            participant_id=row["participant"],
            time=row["time"],
            platforms=json.loads(row["platforms"]),
            new=row["new"],
            known=row["known"],
            edited=row["edited"],
            outside=row["outside"],
            erased=row["erased"],
            previous_consent=None if row["is_enrolment"] else Consent(*map(row.get, _PREVIOUS_CONSENT_SCHEMA)),
        )
        for row in rows
    ]


def preserve_wordings(db: Connection, post_ids: Sequence[int]) -> None:
    """Copy the wording of each post to its versions that have none of their own. Call this before changing it."""
    statement = f"""UPDATE imported_posts SET (title, text) = (SELECT title, text FROM posts WHERE id = post)
        WHERE text IS NULL AND post {IN_JSON_ARRAY}"""
    db.execute(statement, [encode_json_array(post_ids)])


def find_identical_import(db: Connection, plan: ImportPlan) -> int | None:
    """Return the id of an import that contained exactly the posts of `plan`, provided that `plan` changes nothing."""
    versions = plan.versions
    has_changes = versions.new_posts.height or versions.time_updates.height or versions.edited_post_ids
    if has_changes or not plan.participant or plan.consent != plan.participant.consent:
        return None
    digests = versions.known_posts["digest"]
    query = f"""SELECT import FROM posts CROSS JOIN imported_posts ON post = id WHERE participant = ? AND import > 0
        GROUP BY import HAVING count(*) = ? AND min(imported_posts.digest {IN_JSON_ARRAY})"""
    row = db.execute(query, [plan.participant.id, len(digests), encode_json_array(digests)]).fetchone()
    return row[0] if row else None


def record_import(db: Connection, participant_id: int, plan: ImportPlan, new_post_ids: Sequence[int]) -> int:
    """Record the import of `plan`, after its posts have been stored, and return the import's id."""
    previous_consent = plan.participant.consent if plan.participant else Consent()
    known_count = plan.consented_posts.height - len(new_post_ids)
    values = [
        *(participant_id, get_timestamp(), encode_json_array(plan.platforms)),
        *(len(new_post_ids), known_count, len(plan.versions.edited_post_ids)),
        *(plan.posts.height - plan.consented_posts.height, len(plan.erasure.post_ids)),
        *(plan.participant is None, *previous_consent.to_stored_values()),
    ]
    columns = ", ".join(list(_RECORD_SCHEMA)[1:])
    import_id = insert_row(db, f"INSERT INTO imports ({columns}) VALUES ({', '.join('?' * len(values))})", values)

    insert_clause = f"INSERT INTO imported_posts ({', '.join(_VERSION_SCHEMA)})"
    statement = f"{insert_clause} SELECT id, ?, 1, 1, {_VERSION_COLUMNS_SQL}, NULL, NULL FROM posts"
    db.execute(f"{statement} WHERE id {IN_JSON_ARRAY}", [import_id, encode_json_array(new_post_ids)])
    is_other_wording = "(title, text) != (:title, :text)"
    statement = f"""{insert_clause} SELECT id, {import_id}, :has_stored_wording, time IS :time,
        {", ".join(f":{column}" for column in VERSION_COLUMNS)},
        iif({is_other_wording}, :title, NULL), iif({is_other_wording}, :text, NULL) FROM posts WHERE id = :post"""
    known_posts = plan.versions.known_posts.select("post", "has_stored_wording", *VERSION_COLUMNS, "title", "text")
    db.executemany(statement, known_posts.with_columns(pl.col("time").dt.epoch("us")).iter_rows(named=True))
    return import_id


def load_versions(db: Connection, record: ImportRecord) -> pl.DataFrame:
    """Return every import's version of the posts that the import `record` contained, by post and then by import.

    Returns:
        The columns of `imported_posts`. `title` and `text` are null where they are those of the stored post.
    """
    query = f"""SELECT {", ".join(_VERSION_SCHEMA)} FROM imported_posts WHERE post IN (
        SELECT post FROM posts CROSS JOIN imported_posts ON post = id AND import = ? WHERE participant = ?)
        ORDER BY post, import"""
    return query_frame(db, query, [record.id, record.participant_id], _VERSION_SCHEMA)


def delete_import(db: Connection, record: ImportRecord) -> None:
    """Delete `record` and its versions of posts, but not the posts."""
    if not record.erased:  # a period that was narrowed by an erasure is never restored
        statement = f"""UPDATE imports SET ({_PREVIOUS_STATE_SQL}) = (SELECT {_PREVIOUS_STATE_SQL} FROM imports
            WHERE id = ?1) WHERE id = (SELECT min(id) FROM imports WHERE participant = ?2 AND id > ?1)"""
        db.execute(statement, [record.id, record.participant_id])
    statement = "DELETE FROM imported_posts WHERE import = ? AND post IN (SELECT id FROM posts WHERE participant = ?)"
    db.execute(statement, [record.id, record.participant_id])
    db.execute("DELETE FROM imports WHERE id = ?", [record.id])
