"""The app's messages name its form fields, and never a command-line flag or a Python keyword."""

import re
from dataclasses import fields

import pytest
from web_support import open_study_client, preview_file, strip_tags

from symptrace.corpus.options import ReadOptions
from symptrace.exceptions import InputError, Parameter
from symptrace.web.messages import format_error, format_field_label, format_roster_label

PARAMETER_NAMES = [*(option.name for option in fields(ReadOptions)), "subject", "erase_outside", "erase_count"]
FLAG_OR_KEYWORD_PATTERN = re.compile(r"--[a-z]|\w=|[a-z]_[a-z]|study add")


@pytest.mark.parametrize("name", PARAMETER_NAMES)
def test_no_parameter_is_spelled_as_a_flag_or_a_keyword(name):
    for value in (None, "dmy" if name == "date_order" else "none"):
        assert not FLAG_OR_KEYWORD_PATTERN.search(format_field_label(Parameter(name, value)))
        assert not re.search("--|study add", format_roster_label(Parameter(name, value)))


def test_user_text_that_resembles_a_flag_is_unchanged():
    location = "my --sheet.csv"
    error = InputError(t"{location}: give {Parameter('time_column', 'none')}.")
    assert format_error(error) == "my --sheet.csv: give none as the “Time column” (under More options)."


def test_import_errors_and_summaries_name_form_fields(tmp_path):
    uploads = [
        (b"text\nA tram.", {}, "“Time column”"),
        (b"sender,text\nal,A bus.\nbo,A van.\nal,A car.\nbo,A cab.", {}, "“One person wrote it all”"),
        (b"subject,text\nal,A bus.\nbo,A van.", {}, "“Whose posts”"),
        (b"subject,text\nal,A bus.\nbo,A van.", {"authors": "al"}, "others than “Whose posts”"),
    ]
    with open_study_client(tmp_path / "a.study") as client:
        for content, form, expected_label in uploads:
            _, page = preview_file(client, content, **form)
            text = strip_tags(page.partition('<form id="preview-options"')[0])
            assert expected_label in text
            assert not FLAG_OR_KEYWORD_PATTERN.search(text)
