"""Arguments, options and printing that several commands share."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.models import OptionInfo

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import Parameter, format_flag

Sources = Annotated[list[Path], Argument(metavar="SOURCE...", help="Files, directories or archives of posts.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `train` wrote.")]
OutputTable = Annotated[Path, Option(metavar="FILE", help="The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Vectors = Annotated[Path | None, Option(metavar="FILE", help="Keywords: word vectors in GloVe's text format.")]
Catalogue = Annotated[Path | None, Option(metavar="FILE", help="Keywords: your own symptoms and keywords (TOML).")]
Beta = Annotated[float | None, Option(help="Keywords: the similarity that a word must exceed.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Send the batches to your Dask scheduler.")]
Gpu = Annotated[bool, Option("--gpu", help="Encode sentences with ONNX Runtime's CUDA provider.")]
TestLabels = Annotated[Path | None, Option(metavar="FILE", help="The labels of --test, if --labels lacks them.")]

_OPTION_TYPES = {"sender": list[str] | None}
"""The read options that are neither a flag nor one string on the command line."""
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `**read_options` into an option for each field of `ReadOptions`."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    parameters += [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[
                _OPTION_TYPES.get(field.name, bool if field.type is bool else str | None),
                Option(format_flag(Parameter(field.name)), help=field.metadata["help"]),
            ],
        )
        for field in fields(ReadOptions)
        if field.name not in signature.parameters
    ]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def create_table_option(row_subject: str) -> OptionInfo:
    return Option(metavar="FILE", help=f"Write a row for each {row_subject}.")


def sanitize_terminal_text(text: object, keep_newlines: bool = False, max_length: int | None = None) -> str:
    """Return `text` without control characters, on one line unless `keep_newlines`, and cut to `max_length`."""
    sanitized = _CONTROL_CHARACTERS.sub(" ", str(text) if keep_newlines else str(text).replace("\n", " "))
    return sanitized if max_length is None or len(sanitized) <= max_length else sanitized[: max_length - 1] + "…"


def print_line(line: object) -> None:
    """Print a line that may hold users' text."""
    print(sanitize_terminal_text(line))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with fractions to four decimals."""
    cells = [[_format_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_report_location(directory: Path) -> None:
    print()
    print_line(f"The whole report is {directory / 'index.html'}")


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def _format_cell(value: object) -> str:
    if value is None:
        return "undefined"
    return f"{value:.4f}" if isinstance(value, float) else sanitize_terminal_text(value)
