"""Runs one request in a worker process, so that the server stays responsive."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from symptrace.utils.logging import logger
from symptrace.web.error_logging import format_exception_location
from symptrace.web.worker_protocol import (
    REQUEST_VARIABLE,
    FailureMessage,
    WorkerInput,
    WorkerMessage,
    WorkerRequest,
    WorkerResult,
    count_results,
    create_failure,
)

_WORKER_COMMAND = (sys.executable, "-P", "-m", "symptrace.web.worker")
_INITIAL_TASK = "Starting"
_CRASH_ERROR = "It stopped unexpectedly. A participant is changed wholly or not at all, so try again."


class WorkerProcess:
    """One run of `request` on the study at `study_path`.

    Attributes:
        task: The name of the current task, or None before the process starts.
        progress: The completed fraction of `task`, from 0 to 1.
        is_interrupted: Whether `kill` was called, or Ctrl-C ended the process.
    """

    def __init__(self, study_path: Path, request: WorkerRequest) -> None:
        self.request = request
        self.task: str | None = None
        self.progress = 0.0
        self.is_interrupted = False
        self._study_path = study_path
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def stream_results(self, upload: IO[bytes] | None) -> Iterator[WorkerResult]:
        """Run the process with `upload` as its standard input, and yield each result. A crash yields a last failure."""
        try:
            yield from self._run_process(upload)
        except Exception as error:  # an executor would store it in a future that is never read
            yield _report_crash(format_exception_location(error))

    def kill(self) -> None:
        """End the process, or prevent its start."""
        with self._lock:
            self.is_interrupted = True
        if self._process:
            self._process.kill()
            self._process.wait()  # Windows cannot delete a file while it is open

    def _run_process(self, upload: IO[bytes] | None) -> Iterator[WorkerResult]:
        worker_input = WorkerInput(study_path=str(self._study_path.absolute()), request=self.request)
        environment = os.environ | {REQUEST_VARIABLE: json.dumps(worker_input)}
        with self._lock:
            if self.is_interrupted:
                return
            self.task = _INITIAL_TASK
            # Libraries can write post text to stderr. A `CrashMessage` or the exit code reports a crash instead.
            self._process = subprocess.Popen(
                _WORKER_COMMAND, stdin=upload, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
            )
        crash_description = None
        remaining_count = count_results(self.request)
        with self._process as process:
            for line in process.stdout or ():
                message: WorkerMessage = json.loads(line)
                if message["type"] == "progress":
                    self.task = message["task"]
                    self.progress = message["fraction"]
                elif message["type"] == "crash":
                    crash_description = message["description"]
                else:
                    remaining_count -= 1
                    self.task = _INITIAL_TASK
                    self.progress = 0.0
                    yield message
        if remaining_count > 0:
            self.is_interrupted |= process.returncode == -signal.SIGINT
            description = crash_description or f"exit code {process.returncode}"
            yield create_failure(_CRASH_ERROR) if self.is_interrupted else _report_crash(description)


def _report_crash(description: str) -> FailureMessage:
    """Log `description`, and return the failure to show to the user."""
    logger.error(f"The worker process failed: {description}.")
    return create_failure(_CRASH_ERROR)
