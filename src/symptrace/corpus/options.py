"""The options for reading a source. Every command imports this module, so it imports no heavy library."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from symptrace.exceptions import InputError, Parameter

_STRING_OPTIONS = (
    "subject_column",
    "text_column",
    "title_column",
    "time_column",
    "label_column",
    "timezone_column",
    "sheet",
    "participant",
    "source_timezone",
)
"""Converted with `str`, because pandas column names, sheet names and ids may be passed as numbers."""


def _define_option(help_text: str, default: object = None) -> Any:
    return field(default=default, metadata={"help": help_text})


@dataclass(frozen=True)
class ReadOptions:
    """The read options that every command accepts.

    Each field's name is a public keyword and command-line flag, and its `metadata["help"]` is the help text. In
    Python, `labels` may also be a frame or a dict, and `authors` and `sender` lists. `sender` is stored as a tuple.

    Raises:
        InputError: A keyword is unknown, `date_order` is invalid, or `participant` or a `sender` is blank.
    """

    labels: Any = _define_option(
        "Table of subjects and labels, eRisk truth file, or directory with pos and neg subdirectories. "
        "Default: the labels in the source."
    )
    subject_column: str | None = _define_option(
        "Column of subject ids; 'filename' or 'foldername' to take them from the path; or 'none' if one participant "
        "wrote every post. Default: detected by name."
    )
    text_column: str | None = _define_option("Column of post texts. Default: detected by name.")
    title_column: str | None = _define_option("Column of post titles, or 'none'. Default: detected by name.")
    time_column: str | None = _define_option(
        "Column of post times, or 'none' to keep the row order. Default: detected by name."
    )
    label_column: str | None = _define_option("Column of subject labels, or 'none'. Default: detected by name.")
    date_order: str | None = _define_option(
        "dmy or mdy: whether 01/02/2024 is in February or in January; ymd for 24/02/01. "
        "Default: inferred from the other dates."
    )
    sheet: str | None = _define_option("Name of the workbook sheet to read. Default: the sheet with the columns.")
    participant: str | None = _define_option("Subject id for a personal export, or for a table with no subject column.")
    authors: Any = _define_option(
        "Read only these subjects: comma-separated names, or a file with one name per line. Default: all subjects."
    )
    drop_diagnoses: bool = _define_option("Skip posts whose author states that they were diagnosed.", default=False)
    timezone_column: str | None = _define_option(
        "Column of time zones or UTC offsets for the post times, or 'none'. Default: detected by name."
    )
    sender: Any = _define_option(
        "The participant's name in a chat that does not mark its owner. Give it once for each name of one person."
    )
    include_messages: bool = _define_option(
        "Also read the person's own private messages from an archive that holds posts too.", default=False
    )
    source_timezone: str | None = _define_option(
        "Time zone of the times that have none, such as America/Mexico_City or +05:30. Default: UTC."
    )

    def __new__(cls, *_: object, **keywords: object) -> ReadOptions:
        # API functions forward every keyword that they do not define, so a misspelled one is reported here.
        option_names = [option.name for option in fields(cls)]
        if unknown_names := keywords.keys() - option_names:
            name = min(unknown_names)
            suggestions = get_close_matches(name, option_names, 1)
            if suggestions:
                raise InputError(f"There is no option {name!r}. Did you mean {suggestions[0]!r}?")
            raise InputError(f"There is no option {name!r}. The read options are {', '.join(option_names)}.")
        return super().__new__(cls)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> ReadOptions:
        """Return the options for the keywords that an API function received."""
        return cls(**keywords)

    def __post_init__(self) -> None:
        for name in _STRING_OPTIONS:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(t"{Parameter('date_order')} is dmy or mdy (or ymd), not {self.date_order!r}.")
        if self.participant is not None and not self.participant.strip():
            raise InputError(t"{Parameter('participant')} is empty. Give the participant's id.")
        if self.sender is not None:
            is_list = isinstance(self.sender, Iterable) and not isinstance(self.sender, str)
            names = tuple(str(name).strip() for name in (self.sender if is_list else [self.sender]))
            if not all(names):
                raise InputError(t"{Parameter('sender')} is empty. Give the participant's name as the chat shows it.")
            object.__setattr__(self, "sender", names or None)
