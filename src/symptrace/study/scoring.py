"""Storing the retriever's findings. All posts of one participant are scored by the same retriever bundle."""

from collections.abc import Sequence
from dataclasses import replace
from sqlite3 import Connection

import numpy as np
import polars as pl

from symptrace.corpus.chat import add_preceding_text
from symptrace.study.edits import replace_wordings
from symptrace.study.history import EVIDENCE_KEY, load_posts
from symptrace.study.near_misses import NearMissRetriever, replace_near_misses, split_near_misses
from symptrace.study.queries import IN_JSON_ARRAY, encode_json_array
from symptrace.study.review_alignment import align_with_reviews
from symptrace.study.summary import update_summary
from symptrace.symptoms.catalogue import SYMPTOM_IDS
from symptrace.symptoms.retrievers.base import EVIDENCE_SCHEMA, Findings
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.text.language import classify_posts
from symptrace.text.sentences import PREPROCESSING_VERSION
from symptrace.text.writer_language import resolve_language_codes, select_foreign_posts


def get_bundle_id() -> str:
    """Return an id of the installed weights and preprocessing version. Preprocessing version 1 had no suffix."""
    return f"{RetrieverBundle.load_default().digest[:12]}-p{PREPROCESSING_VERSION}"


def score_posts(posts: pl.DataFrame) -> Findings:
    """Return the findings for every sentence of `posts`. Their `evidence` includes the near misses.

    Args:
        posts: A participant's whole history as `load_posts` returns it, or the result of `select_changed_posts`.
    """
    return NearMissRetriever().retrieve_findings(posts if "preceding_text" in posts else add_preceding_text(posts))


def select_changed_posts(old_posts: pl.DataFrame, new_posts: pl.DataFrame, edited_ids: Sequence[int]) -> pl.DataFrame:
    """Return the posts to score after a change to a history. A message's score also depends on those before it.

    Args:
        old_posts: The result of `load_posts` before the change.
        new_posts: The whole history after it, in which a post that is not yet stored has a null `post`.
        edited_ids: The ids of the posts whose wording changes.

    Returns:
        `post`, `title`, `text` and `preceding_text` of `edited_ids` in that order, then of the other stored posts whose
        `preceding_text` changes, and then of the posts that are not yet stored.
    """
    posts = add_preceding_text(new_posts).select("post", "title", "text", "preceding_text")
    edited_posts = pl.DataFrame({"post": edited_ids}, {"post": pl.Int64}).join(posts, on="post", maintain_order="left")
    unedited_posts = posts.drop_nulls("post").join(edited_posts, on="post", how="anti")
    following_posts = unedited_posts.join(
        add_preceding_text(old_posts), on=["post", "preceding_text"], how="anti", nulls_equal=True
    )
    return pl.concat([edited_posts, following_posts.sort("post"), posts.filter(pl.col("post").is_null())])


def create_empty_findings(posts: pl.DataFrame) -> Findings:
    """Return findings with no evidence, which a dry run stores in place of `score_posts(posts)`."""
    scores = np.full((posts.height, len(SYMPTOM_IDS)), np.nan, np.float32)
    return Findings(scores, scores[:, 0], pl.DataFrame(schema=EVIDENCE_SCHEMA))


def store_replacements(db: Connection, replacements: pl.DataFrame, findings: Findings) -> Findings:
    """Call `replace_wordings`, and return `findings`, whose first posts are `replacements`, with what it retains."""
    evidence, _ = split_near_misses(findings.evidence)
    retained_evidence = replace_wordings(db, replacements, evidence)
    return replace(findings, evidence=pl.concat([findings.evidence, retained_evidence]))


def store_findings(db: Connection, participant_id: int, post_ids: Sequence[int], findings: Findings) -> None:
    """Replace the evidence and the near misses of `post_ids`, and update the participant's revision and summary.

    Args:
        db: A connection in a write transaction.
        participant_id: The participant who wrote the posts.
        post_ids: The id of each scored post, in the order of the rows of `findings`.
        findings: The result of `score_posts` for those posts.
    """
    row_post_ids = pl.Series(post_ids, dtype=pl.Int64).gather(findings.evidence["row"])
    rows = findings.evidence.with_columns(post=row_post_ids).select(*EVIDENCE_KEY, "score")
    evidence, near_misses = split_near_misses(rows)
    evidence = align_with_reviews(db, participant_id, evidence)
    replace_near_misses(db, post_ids, near_misses)
    db.execute(f"DELETE FROM evidence WHERE post {IN_JSON_ARRAY}", [encode_json_array(post_ids)])
    db.executemany("INSERT INTO evidence VALUES (?, ?, ?, ?, ?, ?)", evidence.iter_rows())
    db.execute("UPDATE participants SET weights = ? WHERE id = ?", [get_bundle_id(), participant_id])
    refresh_participant(db, participant_id)


def refresh_participant(db: Connection, participant_id: int) -> None:
    """Update the participant's revision and summary. Call this, or `store_findings`, after changing their posts."""
    statement = "UPDATE participants SET revision = random() WHERE id = ? RETURNING weights"
    [(bundle_id,)] = db.execute(statement, [participant_id]).fetchall()
    if bundle_id == get_bundle_id():  # another bundle may have assessed other languages
        _update_languages(db, participant_id)
    update_summary(db, participant_id)


def _update_languages(db: Connection, participant_id: int) -> None:
    """Recompute `language` and `assessed` for all the participant's posts, since a short post depends on the others."""
    posts = load_posts(db, participant_id)
    supported = RetrieverBundle.load_default().description.languages
    languages = classify_posts(posts, supported)
    subject_indices = np.zeros(posts.height, int)
    codes = resolve_language_codes(subject_indices, languages, supported)
    statement = "UPDATE posts SET language = ?1 WHERE id = ?2 AND language IS NOT ?1"
    db.executemany(statement, zip(codes, posts["post"], strict=True))
    foreign_ids = posts["post"].filter(select_foreign_posts(subject_indices, languages["class"]))
    is_assessed = f"(id NOT {IN_JSON_ARRAY} OR EXISTS (SELECT 1 FROM evidence WHERE post = posts.id))"
    statement = f"UPDATE posts SET assessed = NOT assessed WHERE participant = ? AND assessed != {is_assessed}"
    db.execute(statement, [participant_id, encode_json_array(foreign_ids)])
