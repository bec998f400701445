"""The Add and Roster pages, and the routes that receive their uploads."""

from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from symptrace.exceptions import InputError
from symptrace.study.database import NotFoundError, Study
from symptrace.study.participants import (
    Participant,
    find_participant_by_name,
    list_participant_names,
    validate_pseudonym,
)
from symptrace.web import import_form, uploads
from symptrace.web.dependencies import AppStateDep
from symptrace.web.state import AppState
from symptrace.web.worker_protocol import UploadSettings

router = APIRouter()
_WITHDRAWN_MESSAGE = (
    "This participant has been withdrawn from the study, so nothing can be added for them. To enrol someone, go to "
    "the list and choose “Add a participant”."
)


@router.get("/add")
def show_import_form(
    state: AppStateDep,
    participant_name: Annotated[str, Query(alias="participant")] = "",
    job_id: Annotated[str, Query(alias="retry")] = "",
) -> Response:
    """Show the form, prefilled with `participant_name` or with the values of the failed job `job_id`.

    A failed form can contain an account name, so it is restored from memory and not from the URL, which browsers store.
    """
    with state.study.read_transaction() as db:
        names_by_id = list_participant_names(db)
        participant = find_participant_by_name(db, participant_name) if participant_name else None
    if participant_name and not participant:
        raise NotFoundError(_WITHDRAWN_MESSAGE)

    job = state.job_queue.get_job(job_id)
    retried_participant_id = job.participant_id if job else None
    return _render_upload_page(
        state,
        "add.html",
        form=(job.retry_form or {}) | {"participant": job.title} if job else {"participant": participant_name},
        retried_error=job.error if job else None,
        participants=[{"id": participant_id, "name": name} for participant_id, name in names_by_id.items()],
        expected_id=participant.id if participant else retried_participant_id,
    )


@router.get("/roster")
def show_roster_form(state: AppStateDep) -> Response:
    return _render_upload_page(state, "roster.html", form={})


@router.post("/imports/check")
def validate_import_form(state: AppStateDep, form: Annotated[dict[str, str], Body()]) -> dict[str, str]:
    """Validate `form` before its files are sent. A roster's form has no `participant`."""
    if "participant" in form:
        _find_participant(state.study, form["participant"], form.get("expected", ""))
    import_form.parse_consent(form)
    return {}


@router.post("/imports/enrolment")
def check_enrolment(state: AppStateDep, participant_id: Annotated[int, Body(embed=True)]) -> dict[str, str]:
    """Return a message if the participant has been withdrawn. An open Add page polls this route."""
    with state.study.read_transaction() as db:
        is_enrolled = participant_id in list_participant_names(db)
    return {} if is_enrolled else {"withdrawal_message": _WITHDRAWN_MESSAGE}


@router.post("/imports")
async def upload_export(
    state: AppStateDep,
    request: Request,
    participant_name: Annotated[str, Query(alias="participant")],
    file_name: Annotated[str, Query(alias="name")],
    expected_id: Annotated[str, Query(alias="expected")] = "",
) -> dict[str, str]:
    """Start the preview of one participant's file, which is the request body."""
    participant = await run_in_threadpool(_find_participant, state.study, participant_name, expected_id)
    settings = UploadSettings(
        participant_name=participant.name if participant else validate_pseudonym(participant_name),
        participant_id=participant.id if participant else None,
        file_name=PureWindowsPath(file_name).name or "upload",
        form=dict(request.query_params),
    )
    return await _create_draft(state, request, settings)


@router.post("/roster")
async def upload_roster(state: AppStateDep, request: Request) -> dict[str, str]:
    """Start the dry run of a roster. The request body is the tar file that `RosterUpload` reads."""
    settings = UploadSettings(participant_name=None, participant_id=None, file_name="", form=dict(request.query_params))
    return await _create_draft(state, request, settings)


async def _create_draft(state: AppState, request: Request, settings: UploadSettings) -> dict[str, str]:
    """Receive the request body. The form is in the query string, so that it is validated first."""
    uploads.check_upload_size(int(request.headers.get("content-length", 0)))
    import_form.parse_consent(settings["form"])
    try:
        upload = await uploads.receive_upload(request.stream())
    except ClientDisconnect:
        raise InputError("The upload was cut off, and nothing was stored.") from None
    draft_id = await run_in_threadpool(state.drafts.create_draft, upload, settings)
    return {"redirect_url": f"/previews/{draft_id}"}


def _render_upload_page(state: AppState, template_name: str, **context: object) -> Response:
    return state.render_page(
        template_name,
        import_form=import_form,
        max_upload_bytes=uploads.MAX_UPLOAD_BYTES,
        too_large_message=str(uploads.UploadTooLargeError()),
        **context,
    )


def _find_participant(study: Study, name: str, expected_id: str) -> Participant | None:
    """Return the participant called `name`, if any.

    `expected_id` is the id that `name` had when the page was opened, or empty if it had none.

    Raises:
        NotFoundError: If `name` no longer has `expected_id`.
    """
    with study.read_transaction() as db:
        participant = find_participant_by_name(db, name)
    if expected_id and (not participant or str(participant.id) != expected_id):
        raise NotFoundError(_WITHDRAWN_MESSAGE)
    return participant
