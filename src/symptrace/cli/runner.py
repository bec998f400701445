"""Runs a command, with log messages on standard error and a failure as one line."""

import logging
import os
import sys
import tempfile

from typer import Abort, TyperException

from symptrace.cli.app import app
from symptrace.cli.common import sanitize_terminal_text
from symptrace.cli.flags import format_for_terminal
from symptrace.exceptions import InputError, Message
from symptrace.utils.interrupts import INTERRUPTED_STATUS, finish_after_commit
from symptrace.utils.logging import logger

_USAGE_ERROR_STATUS = 2


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = format_for_terminal(record.msg) if isinstance(record.msg, Message) else record.getMessage()
        print(sanitize_terminal_text(text, keep_newlines=True), file=sys.stderr)


def run_command() -> int | str | None:
    """Run the command in `sys.argv`, and return the argument for `sys.exit`: a status or an error line."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    logger.addHandler(_TerminalHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if sys.argv[1:2] == ["study"] and sys.argv[2:3] not in (["rescore"], ["import"]):  # these commit several times
        finish_after_commit()
    try:
        try:
            return app(prog_name="symptrace", standalone_mode=False)
        finally:
            sys.stdout.flush()
    except Abort:
        return INTERRUPTED_STATUS
    except TyperException as error:
        message = sanitize_terminal_text(error.format_message(), keep_newlines=True)
        is_help_text = "\n" in message  # a command with no arguments raises its help
        print(message if is_help_text else f"Error: {message} See --help.", file=sys.stderr)
        return _USAGE_ERROR_STATUS
    except InputError as error:
        return f"Error: {sanitize_terminal_text(format_for_terminal(error.message))}"
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit
        return 1 if isinstance(error, BrokenPipeError) else f"Error: {sanitize_terminal_text(_format_os_error(error))}"


def _format_os_error(error: OSError) -> str:
    cause = error.strerror or str(error).partition(" (os error")[0]
    path = error.filename2 or error.filename
    if path and ".symptrace-" not in str(path):  # the name of a temporary file would mean nothing to the user
        return f"{path}: {cause}. Check the path, its permissions and the free space."
    suffix = f", and in the temporary directory {tempfile.gettempdir()}" if tempfile.tempdir else ""
    return f"{cause}. Check the free space and the permissions where the output goes{suffix}."
