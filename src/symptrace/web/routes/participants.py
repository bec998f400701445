"""The list of participants, the Overview and Report tabs, and withdrawal."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Body, Response

from symptrace.exceptions import InputError
from symptrace.reports.screening.passages import create_passage, group_passages_by_symptom, select_quoted_evidence
from symptrace.study.history import EVIDENCE_KEY
from symptrace.study.participants import (
    find_participant_by_name,
    get_participant,
    list_participant_names,
    withdraw_participant,
)
from symptrace.study.pending_imports import format_interruption, list_interrupted_imports
from symptrace.study.rescoring import RescoringOffer
from symptrace.study.scoring import get_bundle_id
from symptrace.study.summary import DISMISSED_COLUMNS, RECENT_WEEKS, Trend, count_dismissed_risk, load_summaries
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOMS
from symptrace.symptoms.profiles import RISK_PLAIN_SCORE
from symptrace.web.dependencies import AppStateDep, ParticipantViewDep, RowId
from symptrace.web.pagination import Pagination
from symptrace.web.post_context import attach_post_context
from symptrace.web.urls import encode_query

router = APIRouter()
SortKey = Literal["name", "suicidal", "symptoms", "trend", "posts", "unreviewed"]
_PAGE_SIZE = 100
_MAX_RISK_PASSAGES = 5
# The profile's value, so that a long history's stray sentences do not outrank a plain statement. Then the values of
# the suicidal thoughts cell in their display order, and the number of symptoms.
_RISK_SORT_COLUMNS = (
    "is_risk_present",
    "suicidal_posts",
    pl.col("unreviewed_suicidal") > 0,
    *DISMISSED_COLUMNS,
    "symptoms",
)


@router.get("/")
def show_participants(
    state: AppStateDep,
    search: str = "",
    sort: SortKey = "suicidal",
    reverse: bool = False,
    page: int = 1,
    erased: bool = False,
) -> Response:
    """Show the jobs and the participants whose pseudonym contains `search`. `erased` confirms a withdrawal."""

    def build_list_url(**overrides: object) -> str:
        return "/?" + encode_query({"search": search, "sort": sort, "reverse": reverse} | overrides)

    # The jobs are read first, so that a finished import is never shown above a list that lacks its participant.
    drafts = state.drafts.list_drafts()
    jobs = state.job_queue.list_jobs()
    interrupted_names = list_interrupted_imports(state.study)
    with state.study.read_transaction() as db:
        summaries = load_summaries(db)
    is_match = pl.col("name").str.to_lowercase().str.contains(search.strip().lower(), literal=True)
    matches = _sort_summaries(summaries.filter(is_match), sort, reverse)
    pagination = Pagination(matches.height, page, _PAGE_SIZE)
    return state.render_page(
        "participants.html",
        participants=matches[pagination.item_slice].to_dicts(),
        rescoring_offer=RescoringOffer.from_summaries(summaries),
        bundle_id=get_bundle_id(),
        build_list_url=build_list_url,
        pagination=pagination,
        drafts=drafts,
        jobs=jobs,
        interruption=format_interruption(interrupted_names) if interrupted_names else None,
        show_erasure_notice=erased,
        recent_weeks=RECENT_WEEKS,
        Trend=Trend,
        search=search,
        sort_key=sort,
        is_reversed=reverse,
    )


def _sort_summaries(summaries: pl.DataFrame, sort_key: SortKey, reverse: bool) -> pl.DataFrame:
    """Return `summaries` in descending order of `sort_key`. They arrive sorted by name, which breaks ties."""
    if sort_key != "name":
        columns = _RISK_SORT_COLUMNS if sort_key == "suicidal" else sort_key
        summaries = summaries.sort(columns, descending=True, nulls_last=True, maintain_order=True)
    return summaries.reverse() if reverse else summaries


@router.get("/participant-ids")
def list_participant_ids(state: AppStateDep) -> list[int]:
    """Return all ids. Open pages poll this route to detect a withdrawal."""
    with state.study.read_transaction() as db:
        return list(list_participant_names(db))


@router.get("/participants/{participant_id}")
def show_overview(state: AppStateDep, view: ParticipantViewDep) -> Response:
    has_verdict = pl.col("verdict").is_not_null()
    is_plain_statement = ~has_verdict & (pl.col("score") >= RISK_PLAIN_SCORE)  # weak newer ones must not displace it
    risk_evidence = view.risk_evidence.sort(has_verdict, is_plain_statement, "time", descending=True, nulls_last=True)
    with state.study.read_transaction() as db:
        rows = attach_post_context(db, risk_evidence.head(_MAX_RISK_PASSAGES))
    return state.render_page(
        "overview.html",
        view=view,
        risk_passages=[create_passage(row) for row in rows],
        dismissed_counts=count_dismissed_risk(view.full_history),
    )


@router.get("/participants/{participant_id}/report")
def show_report(state: AppStateDep, view: ParticipantViewDep) -> Response:
    # Scores are at most 1, so adding 1 ranks every reviewed sentence above the unreviewed ones.
    ranking_score = pl.col("score").fill_null(1) + pl.col("verdict").is_not_null()
    evidence = view.history.evidence
    quoted_marks = select_quoted_evidence(evidence.with_columns(score=ranking_score), SYMPTOMS, view.by_phq9)
    # Notes on the sentences that the report does not quote: rejected, weaker, or outside the PHQ-9 groups.
    marks_with_notes = view.history.labelled_marks.filter(pl.col("note") != "").join(
        quoted_marks, on="review", how="anti"
    )
    with state.study.read_transaction() as db:
        quoted_rows = attach_post_context(db, quoted_marks)
        note_rows = attach_post_context(db, marks_with_notes.sort("time", *EVIDENCE_KEY, nulls_last=True))
    risk_count_in_period = evidence.filter(symptom=SUICIDAL_THOUGHTS_ID).height
    return state.render_page(
        "report.html",
        view=view,
        passages_by_symptom=group_passages_by_symptom(quoted_rows),
        note_passages=[create_passage(row) for row in note_rows],
        risk_count_outside_period=view.risk_evidence.height - risk_count_in_period,
        dismissed_counts=count_dismissed_risk(view.history),
    )


@router.get("/participants/{participant_id}/withdraw")
def show_withdrawal_form(state: AppStateDep, view: ParticipantViewDep) -> Response:
    return state.render_page("withdraw.html", view=view)


@router.post("/participants/{participant_id}/withdraw")
def submit_withdrawal(
    state: AppStateDep, participant_id: RowId, name: Annotated[str, Body(embed=True)]
) -> dict[str, str]:
    """Withdraw the participant if `name`, which the user typed as confirmation, is their pseudonym."""
    with state.study.read_transaction() as db:
        participant = get_participant(db, participant_id)
        named_participant = find_participant_by_name(db, name) if name.strip() else None
    if named_participant is None or named_participant.id != participant_id:
        raise InputError(f"Nothing was erased. To confirm, type {participant.name}.")
    withdraw_participant(state.study, participant_id)
    return {"redirect_url": "/?erased=1"}
