"""The JSON that the server and the worker process exchange.

The server passes one `WorkerInput` in an environment variable, because other users can read a process's arguments
but not its environment. The worker writes one `WorkerMessage` per line to standard output.
"""

from typing import Literal, TypedDict

REQUEST_VARIABLE = "SYMPTRACE_IMPORT"


class UploadSettings(TypedDict):
    """How to read the upload on the worker's standard input."""

    participant_name: str | None  # None for a roster
    participant_id: int | None  # None for a roster or a new participant
    file_name: str
    form: dict[str, str]  # the values by field name. See `import_form`


class PreviewRequest(TypedDict):
    """A dry run of one participant's upload or of a roster."""

    type: Literal["preview"]
    settings: UploadSettings


class ImportRow(TypedDict):
    """A confirmed `RowPreview`."""

    row_number: int
    participant_id: int | None
    erase_count: int
    pending_id: int


class ImportRequest(TypedDict):
    """One import for each of `rows`, in order. Each has its own transaction and its own `WorkerResult`."""

    type: Literal["import"]
    settings: UploadSettings
    rows: list[ImportRow]


class UndoRequest(TypedDict):
    type: Literal["undo"]
    participant_id: int
    import_id: int


class RescoreRequest(TypedDict):
    type: Literal["rescore"]


type WorkerRequest = PreviewRequest | ImportRequest | UndoRequest | RescoreRequest


class WorkerInput(TypedDict):
    study_path: str
    request: WorkerRequest


class ProgressMessage(TypedDict):
    """The current task and its completed fraction, from 0 to 1."""

    type: Literal["progress"]
    task: str
    fraction: float


class SampleView(TypedDict):
    """A `SamplePost`, formatted for display."""

    time: str
    platform: str | None
    text: str


class PreviewSummary(TypedDict):
    """An `ImportPreview`, formatted for display."""

    is_new_participant: bool
    platform: str
    dates: str
    consent: str
    selected_senders: list[str]
    new_count: int
    known_count: int
    edited_count: int
    message_count: int  # the private messages that were read
    excluded_message_count: int  # those that need `include_messages`
    dropped: list[str]
    samples: list[SampleView]
    erase_count: int
    erasure_question: str
    details: list[str]
    warnings: list[str]


class Choices(TypedDict):
    """The values that the user can select from. They include other people's names, and are kept only in memory."""

    senders: dict[str, int]  # the message count of each sender of a chat, most first
    writers: list[str]  # the subjects of a file that contains several people's posts
    writer_column: str | None  # the column that `writers` came from, if any


class RowPreview(TypedDict):
    """The dry run of one import. It has either a `summary` or an `error`."""

    row_number: int  # 0 unless it is a roster's row
    participant_name: str
    participant_id: int | None
    participant_revision: int | None
    source: str
    summary: PreviewSummary | None
    error: str | None
    error_parameters: list[str]  # the names of the parameters in `error`
    needs_sender: bool
    requested_senders: list[str]  # as the roster or the form spells them
    choices: Choices


class PreviewMessage(TypedDict):
    """The result of a `PreviewRequest`."""

    type: Literal["preview"]
    rows: list[RowPreview]
    warnings: list[str]


class SuccessMessage(TypedDict):
    """The result of a job that completed."""

    type: Literal["success"]
    participant_id: int | None  # None after a rescoring, or an undo that erased the participant
    import_id: int | None  # None unless the job is an import
    heading: str
    details: list[str]
    warnings: list[str]


class FailureMessage(TypedDict):
    """The error of a request that changed nothing."""

    type: Literal["failure"]
    error: str


class CrashMessage(TypedDict):
    """An unhandled exception, as `format_exception_location` describes it."""

    type: Literal["crash"]
    description: str


type WorkerResult = PreviewMessage | SuccessMessage | FailureMessage
type WorkerMessage = ProgressMessage | CrashMessage | WorkerResult


def count_results(request: WorkerRequest) -> int:
    """Return the number of `WorkerResult` messages that the worker sends for `request`, unless it crashes."""
    return len(request["rows"]) if request["type"] == "import" else 1


def create_failure(error: str) -> FailureMessage:
    return FailureMessage(type="failure", error=error)
