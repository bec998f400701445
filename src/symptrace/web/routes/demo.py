"""The routes that replace uploading in the demo, whose study is temporary."""

from fastapi import APIRouter, Response

from symptrace.exceptions import InputError
from symptrace.web.dependencies import AppStateDep

router = APIRouter()
_NO_UPLOADS_MESSAGE = (
    "The demo takes no uploads: its study is deleted when it stops, so real posts and reviews would be lost."
)
_SERVE_COMMAND = "symptrace serve my.study"


@router.get("/add")
@router.get("/roster")
def show_upload_notice(state: AppStateDep) -> Response:
    return state.render_page("demo.html", message=_NO_UPLOADS_MESSAGE, command=_SERVE_COMMAND)


@router.post("/imports")
@router.post("/roster")
def reject_upload() -> None:
    """Raise `InputError` without reading the request body."""
    raise InputError(f"{_NO_UPLOADS_MESSAGE} To start a real study, run `{_SERVE_COMMAND}` in a terminal.")
