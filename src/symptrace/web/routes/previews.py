"""The preview of an upload, and the routes that change, confirm and cancel it."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from symptrace.web import drafts, import_form
from symptrace.web.dependencies import AppStateDep
from symptrace.web.urls import encode_query

router = APIRouter()


@router.get("/previews/{draft_id}")
def show_preview(state: AppStateDep, draft_id: str) -> Response:
    draft = state.drafts.get_draft(draft_id)
    return state.render_page(
        "roster_preview.html" if draft.is_roster else "export_preview.html",
        draft=draft,
        form=draft.settings["form"],
        import_form=import_form,
        timeout_minutes=drafts.DRAFT_TIMEOUT_SECONDS // 60,
    )


@router.post("/previews/{draft_id}")
def update_preview(state: AppStateDep, draft_id: str, form: Annotated[dict[str, str], Body()]) -> dict[str, str]:
    import_form.parse_consent(form)
    state.drafts.update_draft(draft_id, {name: value for name, value in form.items() if value})
    return {}


@router.post("/previews/{draft_id}/confirm")
def confirm_preview(state: AppStateDep, draft_id: str, version: Annotated[int, Body(embed=True)]) -> dict[str, str]:
    if state.drafts.confirm_draft(draft_id, version):
        return {"redirect_url": "/"}
    return {"message": "Nothing was added, because this preview was out of date. Check it, and confirm again."}


@router.post("/previews/{draft_id}/cancel")
def cancel_preview(state: AppStateDep, draft_id: str) -> dict[str, str]:
    state.drafts.remove_draft(draft_id)
    return {"redirect_url": "/"}


@router.post("/previews/{draft_id}/restart")
def restart_upload(state: AppStateDep, draft_id: str) -> dict[str, str]:
    """Discard the draft, and return to the form that uploaded it."""
    draft = state.drafts.get_draft(draft_id)
    state.drafts.remove_draft(draft_id)
    if draft.settings["participant_id"]:
        return {"redirect_url": "/add?" + encode_query({"participant": draft.title})}
    return {"redirect_url": "/roster" if draft.is_roster else "/add"}
