"""The Study page: the risk protocol, the exported tables and the log."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Response

from symptrace.study.export import build_study_tables, format_csv
from symptrace.study.limits import MAX_TEXT_LENGTH
from symptrace.study.participants import compute_etag, get_protocol, list_log_entries, set_protocol
from symptrace.study.rescoring import RescoringOffer
from symptrace.study.summary import load_summaries
from symptrace.web.dependencies import AppStateDep

router = APIRouter()
_MAX_LOG_ENTRIES = 50


@router.get("/study")
def show_study(state: AppStateDep) -> Response:
    with state.study.read_transaction() as db:
        protocol = get_protocol(db)
        rescoring_offer = RescoringOffer.from_summaries(load_summaries(db))
        log_entries = list_log_entries(db, _MAX_LOG_ENTRIES).to_dicts()
    return state.render_page(
        "study.html",
        protocol=protocol,
        protocol_etag=compute_etag(protocol),
        max_protocol_length=MAX_TEXT_LENGTH,
        log_entries=log_entries,
        rescoring_offer=rescoring_offer,
    )


@router.post("/study/protocol")
def save_protocol(state: AppStateDep, text: Annotated[str, Body()], etag: Annotated[str, Body()]) -> dict[str, str]:
    """Save `text`, unless the stored protocol no longer matches `etag`."""
    set_protocol(state.study, text, etag)
    return {"message": "The risk protocol is saved."}


@router.get("/study/{table_name}.csv")
def download_table(state: AppStateDep, table_name: Literal["windows", "profiles", "reviews"]) -> Response:
    tables = build_study_tables(state.study)
    match table_name:
        case "windows":
            table = tables.windows
        case "profiles":
            table = tables.profiles
        case "reviews":
            table = tables.reviews
    headers = {"Content-Disposition": f'attachment; filename="{table_name}.csv"'}
    return Response(format_csv(table), media_type="text/csv", headers=headers)
