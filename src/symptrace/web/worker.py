"""The worker process, which runs one request. An upload is its standard input. See `worker_protocol`."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from types import TracebackType

from symptrace.exceptions import InputError
from symptrace.study.database import Study
from symptrace.study.imports import import_posts
from symptrace.study.rescoring import rescore_study
from symptrace.study.undo import undo_import
from symptrace.utils.formatting import pluralize
from symptrace.utils.progress import redirect_progress
from symptrace.web.error_logging import format_exception_location
from symptrace.web.messages import format_error
from symptrace.web.upload_preview import preview_upload
from symptrace.web.upload_rows import UploadRows, get_parameter_formatter, read_upload_rows
from symptrace.web.worker_protocol import (
    REQUEST_VARIABLE,
    CrashMessage,
    FailureMessage,
    ImportRequest,
    ImportRow,
    ProgressMessage,
    SuccessMessage,
    UndoRequest,
    UploadSettings,
    WorkerInput,
    WorkerMessage,
    WorkerRequest,
    WorkerResult,
    count_results,
    create_failure,
)


def _send_message(message: WorkerMessage) -> None:
    print(json.dumps(message), flush=True)


def _send_progress(task: str, fraction: float) -> None:
    _send_message(ProgressMessage(type="progress", task=task, fraction=fraction))


def _send_crash(error_type: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
    """Replace `sys.excepthook`, whose traceback includes the exception's message."""
    if error_type is not KeyboardInterrupt:  # Ctrl-C in the server's terminal reaches this process too
        _send_message(CrashMessage(type="crash", description=format_exception_location(error)))


def _import_row(study: Study, upload_rows: UploadRows, settings: UploadSettings, request: ImportRow) -> SuccessMessage:
    row = next(row for row in upload_rows.rows if row.number == request["row_number"])
    result = import_posts(
        study,
        upload_rows.resolve_source(row.source),
        row.participant,
        row.consent,
        row.options,
        erase_outside=request["erase_count"] > 0,
        expected_id=request["participant_id"],
        erase_count=request["erase_count"],
        pending_id=request["pending_id"],
        reuse_record=not settings["participant_name"],
    )
    formatter = get_parameter_formatter(settings)
    heading, *details = [*str(result).split("\n"), *result.read_summary.format_summary(formatter).split("\n")]
    if settings["participant_name"]:  # a roster's upload is kept until its last row ends
        details.append("No copy of the upload was kept.")
    return SuccessMessage(
        type="success",
        participant_id=result.number,
        import_id=result.import_id,
        heading=heading,
        details=[line.strip() for line in details],
        warnings=result.read_summary.format_warnings(formatter),
    )


def _undo_import(study: Study, request: UndoRequest) -> SuccessMessage:
    result = undo_import(study, request["participant_id"], request["import_id"])
    is_erased = result.is_participant_erased  # the result must then not contain the pseudonym
    return SuccessMessage(
        type="success",
        participant_id=None if is_erased else request["participant_id"],
        import_id=None,
        heading=f"Undid {'their only' if is_erased else 'an'} import, and erased {pluralize(result.erased, 'post')}.",
        details=[] if is_erased else result.format_details(),
        warnings=[],
    )


def _rescore_posts(study: Study) -> SuccessMessage:
    result = rescore_study(study)
    return SuccessMessage(
        type="success",
        participant_id=None,
        import_id=None,
        heading=f"Scored {pluralize(result.post_count, 'post')} again.",
        details=[*result.format_changes(), "Your reviews are kept."],
        warnings=[],
    )


def _import_rows(study: Study, request: ImportRequest) -> Iterator[WorkerResult]:
    upload_rows = read_upload_rows(study, sys.stdin.buffer, request["settings"])
    for row in request["rows"]:
        try:
            yield _import_row(study, upload_rows, request["settings"], row)
        except (InputError, OSError) as error:
            yield _convert_error(error, request)


def _dispatch_request(study: Study, request: WorkerRequest) -> Iterable[WorkerResult]:
    if request["type"] == "preview":
        return [preview_upload(study, sys.stdin.buffer, request["settings"])]
    if request["type"] == "import":
        return _import_rows(study, request)
    if request["type"] == "undo":
        return [_undo_import(study, request)]
    return [_rescore_posts(study)]


def _convert_error(error: InputError | OSError, request: WorkerRequest) -> FailureMessage:
    if not isinstance(error, InputError):
        return create_failure(f"{error.strerror or error}. Check the free space on the disk.")
    if request["type"] == "preview" or request["type"] == "import":
        return create_failure(error.message.format_parameters(get_parameter_formatter(request["settings"])))
    return create_failure(format_error(error))


def _run_request(study_path: str, request: WorkerRequest) -> None:
    try:
        with redirect_progress(_send_progress):
            for result in _dispatch_request(Study(study_path, is_validated=True), request):
                _send_message(result)
    except (InputError, OSError) as error:
        failure = _convert_error(error, request)
        for _ in range(count_results(request)):
            _send_message(failure)


def main() -> None:
    sys.excepthook = _send_crash
    worker_input: WorkerInput = json.loads(os.environ[REQUEST_VARIABLE])
    if sys.platform != "win32" and worker_input["request"]["type"] != "preview":
        os.nice(10)  # page requests and previews take priority, because the user waits for them
    _run_request(worker_input["study_path"], worker_input["request"])


if __name__ == "__main__":
    main()
