"""The Imports tab, and undoing one import."""

import polars as pl
from fastapi import APIRouter, Response

from symptrace.study.history import attach_post_texts
from symptrace.study.import_contents import load_imported_posts
from symptrace.study.import_records import list_imports
from symptrace.study.undo import preview_undo
from symptrace.web.dependencies import AppStateDep, ParticipantViewDep, RowId

router = APIRouter()
_SAMPLE_COUNT = 3


@router.get("/participants/{participant_id}/imports")
def show_imports(state: AppStateDep, view: ParticipantViewDep) -> Response:
    with state.study.read_transaction() as db:
        records = list_imports(db, view.participant.id)
        posts = load_imported_posts(db, view.participant.id, view.full_history)
    periods = posts.group_by("import").agg(first=pl.col("time").min(), last=pl.col("time").max())
    periods_by_id = periods.rows_by_key("import", unique=True)
    return state.render_page("imports.html", view=view, records=records, periods_by_id=periods_by_id)


@router.get("/participants/{participant_id}/imports/{import_id}/undo")
def show_undo_form(state: AppStateDep, view: ParticipantViewDep, import_id: RowId) -> Response:
    undo = preview_undo(state.study, view.participant.id, import_id)
    with state.study.read_transaction() as db:
        records = [record for record in list_imports(db, view.participant.id) if record.id == import_id]
        posts = load_imported_posts(db, view.participant.id, view.full_history).filter(pl.col("import") == import_id)
        samples = attach_post_texts(db, posts.gather_every(posts.height // _SAMPLE_COUNT or 1).head(_SAMPLE_COUNT))
    return state.render_page("undo.html", view=view, undo=undo, records=records, samples=samples)


@router.post("/participants/{participant_id}/imports/{import_id}/undo")
def start_undo(state: AppStateDep, participant_id: RowId, import_id: RowId) -> dict[str, str]:
    undo = preview_undo(state.study, participant_id, import_id)
    state.job_queue.submit_undo(undo.participant, participant_id, import_id)
    return {"redirect_url": "/"}
