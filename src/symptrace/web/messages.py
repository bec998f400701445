"""Spells the parameters in messages as the labels of the app's form fields."""

from symptrace.exceptions import InputError, Parameter
from symptrace.study.roster import ROSTER_COLUMNS
from symptrace.study.roster_import import format_roster_parameter
from symptrace.utils.formatting import format_value
from symptrace.web import import_form

_MAIN_FIELD_LABELS = {
    "participant": import_form.PARTICIPANT_LABEL,
    "sender": import_form.SENDER_LABEL,
    "include_messages": import_form.MESSAGES_LABEL,
    "timezone": import_form.TIMEZONE_LABEL,
    **import_form.CONSENT_LABELS,
}
_MORE_OPTIONS_LABELS = {
    **import_form.WRITER_LABELS,
    **import_form.TABLE_OPTION_LABELS,
    "subject": import_form.WRITER_LABELS["authors"],
    "erase_outside": import_form.ERASE_OUTSIDE_LABEL,
}
_SPECIAL_COLUMN_VALUES = ("none", "filename", "foldername")


def format_field_label(parameter: Parameter) -> str:
    """Return the label of the form field that sets `parameter`, preceded by the suggested value if there is one.

    A parameter with no field is spelled in words, as in "the label column option".
    """
    if parameter == Parameter("subject_column", "none"):
        return f"“{import_form.SINGLE_WRITER_LABEL}” (a checkbox under More options)"
    if parameter.name == "erase_count":
        return "the preview that appears when you add the file again"
    if parameter.name in _MAIN_FIELD_LABELS:
        label = f"“{_MAIN_FIELD_LABELS[parameter.name]}”"
    elif parameter.name in _MORE_OPTIONS_LABELS:
        label = f"“{_MORE_OPTIONS_LABELS[parameter.name]}” (under More options)"
    else:
        return f"the {parameter.name.replace('_', ' ')} option"
    if parameter.value is None or parameter.value is True:
        return label
    return f"{_format_field_value(parameter.name, str(parameter.value))} as the {label}"


def format_roster_label(parameter: Parameter) -> str:
    """Return the roster's column that sets `parameter` or, if there is none, the field of the Add page."""
    if parameter.name in (*ROSTER_COLUMNS, "authors"):
        return format_roster_parameter(parameter)
    return f"{format_field_label(parameter)} on the page “Add a participant”"


def format_error(error: InputError) -> str:
    """Return the message of `error`, with form labels for its parameters."""
    return error.message.format_parameters(format_field_label)


def _format_field_value(name: str, value: str) -> str:
    if name == "date_order":
        return f"“{import_form.DATE_ORDER_LABELS[value]}”"
    return value if value in _SPECIAL_COLUMN_VALUES else format_value(value)
