"""Assembles the ASGI application: routes, static files, error responses and authentication."""

import mimetypes
from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from symptrace.exceptions import InputError
from symptrace.study.database import ConflictError, NotFoundError
from symptrace.web.auth import AuthMiddleware
from symptrace.web.messages import format_error
from symptrace.web.routes import demo, evidence, imports, jobs, model, participants, posts, previews, study, undo
from symptrace.web.state import AppState
from symptrace.web.uploads import UploadTooLargeError

_STATUS_CODES = {NotFoundError: 404, ConflictError: 409, UploadTooLargeError: 413}
# The Windows registry can map these extensions to other types, which browsers refuse.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}


def create_app(state: AppState, port: int, on_new_link: Callable[[str], None] | None = None) -> AuthMiddleware:
    """Return the application. `port` and `on_new_link` are as in `AuthMiddleware`."""
    app = FastAPI(openapi_url=None)
    app.state.app_state = state
    if state.is_demo:
        app.include_router(demo.router)  # first, because the first matching route is used
    for module in (participants, imports, previews, jobs, undo, evidence, posts, model, study):
        app.include_router(module.router)
    for extension, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)
    app.mount("/static", StaticFiles(packages=[("symptrace.web", "static"), ("symptrace.reports", "static")]))
    for error_type in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(error_type, _handle_error)
    return AuthMiddleware(app, port, on_new_link)


def _handle_error(request: Request, error: Exception) -> Response:
    """Return an error page for a GET request, and JSON for any other."""
    status_code, message = _describe_error(error)
    if request.method != "GET":
        return JSONResponse({"error": message}, status_code)
    state: AppState = request.app.state.app_state
    return state.render_page("error.html", status_code, message=message)


def _describe_error(error: Exception) -> tuple[int, str]:
    """Return the HTTP status code and the user-facing message for `error`."""
    match error:
        case InputError():
            return _STATUS_CODES.get(type(error), 400), format_error(error)
        case HTTPException():
            return error.status_code, "There is no page at this address."
        case RequestValidationError():
            return 400, "The app cannot read this address or form. Go back and try again."
    return 500, "Something went wrong in symptrace. What was saved before is kept."
