"""The study as tables for a statistics program. They reflect the reviews, and contain text only on request."""

from dataclasses import dataclass
from sqlite3 import Connection

import polars as pl

from symptrace.io.table_writers import escape_formulas
from symptrace.io.workbook import ISO_TIME_FORMAT
from symptrace.study.database import Study
from symptrace.study.history import EVIDENCE_KEY, History, attach_post_texts
from symptrace.study.participants import list_participant_names
from symptrace.study.queries import IN_JSON_ARRAY, encode_json_array, query_frame
from symptrace.study.summary import DISMISSED_COLUMNS
from symptrace.symptoms.catalogue import SYMPTOM_IDS, SYMPTOMS
from symptrace.symptoms.profiles import PHQ9_IDS, compute_profiles, compute_windows, group_by_phq9

_PARTICIPANT_BATCH_SIZE = 100  # per read transaction, so that saving a review is never blocked for long
_SUMMARY_COLUMNS = ("posts", "assessed", "first", "last", "symptoms", "suicidal_posts", "unreviewed", "trend")
_CONSENT_COLUMNS = ("consent_date", "period_start", "period_end")
_EVIDENCE_COLUMNS = ("subject", "post", "time", "field", "start", "end", "symptom", "score", "verdict")
_REVIEW_COLUMNS = (*_EVIDENCE_COLUMNS, "relabel", "missed", "reviewed")
_POST_COLUMNS = ("language", "post_id", "platform", "date")


@dataclass(frozen=True)
class StudyTables:
    """The exported tables. Each starts with the column `participant`.

    Attributes:
        windows: A row for each participant and two-week window.
        profiles: A row for each participant.
        evidence: A row for each sentence and symptom that counts.
        reviews: A row for each reviewed sentence and symptom.
    """

    windows: pl.DataFrame
    profiles: pl.DataFrame
    evidence: pl.DataFrame
    reviews: pl.DataFrame


def build_participant_table(summaries: pl.DataFrame) -> pl.DataFrame:
    """Return the table of `study list` for the result of `load_summaries`."""
    columns = (*_SUMMARY_COLUMNS, *_CONSENT_COLUMNS, "weights", *DISMISSED_COLUMNS, "timezone")
    return summaries.select(pl.col("name").alias("participant"), *columns).cast({"trend": pl.String})


def build_study_tables(study: Study, text: bool = False, phq9: bool = False) -> StudyTables:
    """Return the tables of `study export`.

    Args:
        study: The study to read.
        text: Whether to add `sentence` to the evidence and the reviews, and `note` to the reviews.
        phq9: Whether the windows and the profiles have a column for each PHQ-9 item instead of each symptom.
    """
    with study.read_transaction() as db:
        name_by_id = list_participant_names(db)
    history = _load_histories(study, list(name_by_id), include_sentences=text)
    grouped_evidence = group_by_phq9(history.evidence, SYMPTOMS) if phq9 else history.evidence
    group_ids = PHQ9_IDS if phq9 else SYMPTOM_IDS
    subjects = pl.Series(list(name_by_id.values()), dtype=pl.String)
    time_columns = {"time": pl.col("utc_time"), "date": pl.col("time").dt.date()}
    evidence = history.evidence.with_columns(**time_columns)
    reviewed_marks = history.marks.drop_nulls("review").with_columns(**time_columns).cast({"missed": pl.Int8})
    tables = (
        compute_windows(history.posts, grouped_evidence, group_ids),
        compute_profiles(subjects, history.posts, grouped_evidence, group_ids),
        evidence.select(*_EVIDENCE_COLUMNS, *(["sentence"] if text else []), *_POST_COLUMNS),
        reviewed_marks.select(*_REVIEW_COLUMNS, *(["sentence", "note"] if text else []), *_POST_COLUMNS),
    )
    return StudyTables(*(table.rename({"subject": "participant"}) for table in tables))


def format_csv(table: pl.DataFrame) -> str:
    """Return a table that has no text columns as CSV, for standard output or a download."""
    return table.with_columns(escape_formulas(pl.col("participant"))).write_csv(datetime_format=ISO_TIME_FORMAT)


def _load_histories(study: Study, participant_ids: list[int], *, include_sentences: bool) -> History:
    batches = []
    # An empty study has one empty batch, which provides the columns.
    for start in range(0, len(participant_ids) or 1, _PARTICIPANT_BATCH_SIZE):
        with study.read_transaction() as db:
            history = History.from_database(db, *participant_ids[start : start + _PARTICIPANT_BATCH_SIZE])
            marks = _add_post_columns(db, history.marks)
            marks = _add_sentence_column(db, marks) if include_sentences else marks
        batches.append(_renumber_posts(History(history.posts, marks)))
    return History(pl.concat(batch.posts for batch in batches), pl.concat(batch.marks for batch in batches))


def _add_post_columns(db: Connection, marks: pl.DataFrame) -> pl.DataFrame:
    """Return `marks` with `language`, `platform`, and `post_id`, which `_renumber_posts` does not change."""
    query = f"SELECT id, id, language, platform FROM posts WHERE id {IN_JSON_ARRAY}"
    post_ids = encode_json_array(marks["post"].unique())
    schema = pl.Schema({"post": pl.Int64, "post_id": pl.Int64, "language": pl.String, "platform": pl.String})
    return marks.join(query_frame(db, query, [post_ids], schema), on="post", how="left", maintain_order="left")


def _add_sentence_column(db: Connection, marks: pl.DataFrame) -> pl.DataFrame:
    rows = attach_post_texts(db, marks.select(EVIDENCE_KEY))
    sentences = [row[row["field"]][row["start"] : row["end"]] for row in rows]
    return marks.with_columns(sentence=pl.Series(sentences, dtype=pl.String))


def _renumber_posts(history: History) -> History:
    """Replace the post ids with 1-based positions in each subject's history, as in every other exported table."""
    posts = history.posts.with_columns(post=pl.int_range(1, pl.len() + 1).over("subject"))
    position = pl.col("post").replace_strict(history.posts["post"], posts["post"], return_dtype=pl.Int64)
    return History(posts, history.marks.with_columns(position))
