"""Excerpts that show sentences inside their posts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from symptrace.symptoms.catalogue import Symptom
from symptrace.symptoms.profiles import RISK_SYMPTOM_IDS, group_by_phq9

MAX_QUOTES = 8
"""The number of sentences that a report quotes for a symptom. For suicidal thoughts it quotes all."""
_CONTEXT_CHARACTERS = 280


class Excerpt(NamedTuple):
    before: str = ""
    marked: str = ""
    after: str = ""


def create_excerpt(text: str, start: int = 0, end: int = 0) -> Excerpt:
    """Return `text[start:end]` with its context, truncated at word boundaries."""
    before = text[max(start - _CONTEXT_CHARACTERS, 0) : start]
    after = text[end : end + _CONTEXT_CHARACTERS]
    if start > _CONTEXT_CHARACTERS:
        before = "… " + before.split(" ", 1)[-1]
    if len(text) > end + _CONTEXT_CHARACTERS:
        after = after.rsplit(" ", 1)[0] + " …"
    return Excerpt(before.lstrip(), text[start:end], after.rstrip())


def create_passage(row: dict[str, Any]) -> dict[str, Any]:
    """Return an evidence `row` with its post's `title` and `text` as excerpts, and its `sentence`.

    A message's excerpt starts with its `preceding_text`, if `row` has one, since the sentence may continue that.
    """
    field = row["field"]
    prefix = f"{row['preceding_text']}\n" if field == "text" and row.get("preceding_text") else ""
    marked = create_excerpt(prefix + row[field], len(prefix) + row["start"], len(prefix) + row["end"])
    other_field = "text" if field == "title" else "title"
    return row | {field: marked, other_field: create_excerpt(row[other_field]), "sentence": marked.marked}


def select_quoted_evidence(evidence: pl.DataFrame, symptoms: Sequence[Symptom], phq9: bool) -> pl.DataFrame:
    """Return the strongest `MAX_QUOTES` rows for each symptom, and for suicidal thoughts all rows, newest first."""
    evidence = group_by_phq9(evidence, symptoms) if phq9 else evidence
    is_risk = pl.col("symptom").is_in(RISK_SYMPTOM_IDS)
    return (
        evidence.sort(pl.when(is_risk).then("time"), "score", descending=True, nulls_last=True, maintain_order=True)
        .unique(["subject", "symptom", "post", "field", "start"], keep="first", maintain_order=True)
        .with_columns(sentence_count=pl.len().over("subject", "symptom"))
        .filter(is_risk | (pl.int_range(pl.len()).over("subject", "symptom") < MAX_QUOTES))
    )


def group_passages_by_symptom(rows: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    grouped: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        grouped.setdefault(row["symptom"], []).append(create_passage(row))
    return grouped
