"""The Evidence tab, and the routes that save and undo reviews."""

from dataclasses import dataclass
from typing import Literal

import polars as pl
from fastapi import APIRouter, Response

from symptrace.reports.screening.passages import create_passage
from symptrace.study.database import NotFoundError
from symptrace.study.history import EVIDENCE_KEY, Verdict
from symptrace.study.reviews import Mark, Review, save_review, undo_review
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOMS
from symptrace.web.dependencies import AppStateDep, ParticipantViewDep, RowId
from symptrace.web.pagination import Pagination
from symptrace.web.post_context import attach_post_context
from symptrace.web.rendering import SYMPTOM_NAMES

router = APIRouter()
EvidenceOrder = Literal["strongest", "newest"]


@dataclass(frozen=True)
class ReviewRequest:
    """The JSON body that review.js sends. `latest_review_id` is the mark's latest review when the page was rendered."""

    mark: Mark
    verdict: Verdict | None
    relabel: str | None = None
    note: str = ""
    latest_review_id: int | None = None


@router.get("/participants/{participant_id}/evidence")
def show_evidence(
    state: AppStateDep,
    view: ParticipantViewDep,
    symptom: str = "",
    order: EvidenceOrder = "strongest",
    show: Literal["all", "unreviewed"] = "all",
    page: int = 1,
) -> Response:
    """Show the marks of `symptom`, which is the id of a symptom or a PHQ-9 group, or empty for all symptoms."""
    if symptom and symptom not in SYMPTOM_NAMES:
        raise NotFoundError("There is no such symptom.")
    marks = _filter_by_symptom(view.history.marks, symptom)
    has_marks = not marks.is_empty()
    if show == "unreviewed":
        marks = marks.filter(pl.col("verdict").is_null(), pl.col("score").is_not_null())
    marks = _sort_marks(marks, order)
    pagination = Pagination(marks.height, page)
    with state.study.read_transaction() as db:
        rows = attach_post_context(db, marks[pagination.item_slice])
    return state.render_page(
        "evidence.html",
        view=view,
        passages=[create_passage(row) for row in rows],
        has_marks=has_marks,
        pagination=pagination,
        filters={"symptom": symptom, "order": order, "show": show},
        next_unreviewed_page=_find_next_unreviewed_page(marks, pagination),
    )


@router.post("/reviews")
def create_review(state: AppStateDep, body: ReviewRequest) -> dict[str, int]:
    review = Review(
        body.mark, body.verdict, relabel=body.relabel, note=body.note, expected_review_id=body.latest_review_id
    )
    return {"review_id": save_review(state.study, review)}


@router.post("/reviews/{review_id}/undo")
def delete_review(state: AppStateDep, review_id: RowId) -> dict[str, int]:
    undo_review(state.study, review_id)
    return {}


def _filter_by_symptom(marks: pl.DataFrame, selected_id: str) -> pl.DataFrame:
    """Return the selected marks. A relabelled one is also listed under its original symptom, where it can be undone."""
    symptom_ids = [symptom.id for symptom in SYMPTOMS if selected_id in ("", symptom.id, f"phq9_{symptom.phq9}")]
    return marks.filter(pl.col("symptom").is_in(symptom_ids) | pl.col("relabel").is_in(symptom_ids))


def _sort_marks(marks: pl.DataFrame, order: EvidenceOrder) -> pl.DataFrame:
    """Return `marks` with suicidal thoughts first, then in `order`."""
    sort_key = pl.col("score").fill_null(1) if order == "strongest" else pl.col("time")
    # A mark that is relabelled from suicidal thoughts keeps its position, so that the order is stable during a review.
    is_risk = (pl.col("symptom") == SUICIDAL_THOUGHTS_ID) | pl.col("relabel").eq_missing(SUICIDAL_THOUGHTS_ID)
    return marks.sort(is_risk, sort_key, *EVIDENCE_KEY, descending=True, nulls_last=True)


def _find_next_unreviewed_page(marks: pl.DataFrame, pagination: Pagination) -> int | None:
    """Return the number of the next page with a mark that has no verdict. The search wraps around to page 1."""
    page_numbers = marks["verdict"].is_null().arg_true() // pagination.page_size + 1
    candidates = pl.concat([page_numbers.filter(page_numbers > pagination.page_number), page_numbers])
    return candidates[0] if len(candidates) else None
