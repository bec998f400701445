"""What every platform's reader guarantees, checked on each entry of `EXPORT_SAMPLES`."""

import json
import random

import pytest
from export_samples import EXPORT_SAMPLES
from fuzz_support import ROUND_COUNT, mutate_bytes, mutate_json
from support import raises_input_error

from symptrace.api.convert import convert
from symptrace.corpus import limits
from symptrace.exceptions import InputError

SAVE_FUNCTIONS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-8 with BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252", "replace"),
}


@pytest.fixture(params=EXPORT_SAMPLES)
def sample(request):
    return EXPORT_SAMPLES[request.param]


def encode_files(sample, save_text=str.encode):
    def encode_content(content):
        if isinstance(content, bytes):
            return content
        return save_text(content if isinstance(content, str) else json.dumps(content, indent=1))

    return {name: encode_content(content) for name, content in sample.files.items()}


def read_texts(source, sample):
    return [text.replace("\r\n", "\n").replace("\r", "\n") for text in convert(source, **sample.options)["text"]]


@pytest.mark.parametrize("name", ["p1", "p1.zip", "p1.tar.gz"])
def test_export_is_read_in_any_container_and_converts_back(write_source, tmp_path, sample, name):
    source = write_source(name, encode_files(sample))
    posts = convert(source, **sample.options)
    assert posts["text"].to_list() == sample.texts
    assert (set(posts["subject"]), posts["platform"][0]) == ({"p1"}, sample.platform)
    convert(source, tmp_path / "posts.csv", **sample.options)
    assert convert(tmp_path / "posts.csv").equals(posts)


@pytest.mark.parametrize("variant", SAVE_FUNCTIONS)
def test_line_ends_and_encoding_do_not_change_the_posts(write_source, sample, variant):
    assert read_texts(write_source("p1", encode_files(sample, SAVE_FUNCTIONS[variant])), sample) == sample.texts


@pytest.mark.parametrize("change_case", [str.upper, str.lower])
def test_letter_case_of_paths_does_not_change_the_posts(write_source, sample, change_case):
    files = {change_case(name): data for name, data in encode_files(sample).items()}
    assert read_texts(write_source("p1.zip", files), sample) == sample.texts


def test_oversized_file_or_post_is_rejected(write_source, monkeypatch, sample):
    source = write_source("p1.zip", encode_files(sample))
    for limit_name in (sample.limit_name, "MAX_POST_BYTES"):
        with monkeypatch.context() as patch, raises_input_error("p1.zip.*over the limit"):
            patch.setattr(limits, limit_name, 1)
            convert(source, **sample.options)


def test_truncated_file_is_rejected_or_gets_a_warning(write_source, caplog, sample):
    files = encode_files(sample)
    name, data = next(iter(files.items()))
    try:
        convert(write_source("p1", files | {name: data.rstrip()[:-2]}), **sample.options)
    except InputError as error:
        assert "cut off" in str(error)
    else:
        assert "cut off" in caplog.text


def test_mutated_export_is_read_or_rejected_in_one_line(write_source, sample):
    files = encode_files(sample)
    source = write_source("p1", files)
    name, content = next(iter(sample.files.items()))
    rng = random.Random(name)
    for round_index in range(ROUND_COUNT):
        if isinstance(content, dict | list) and round_index % 2:
            (source / name).write_text(json.dumps(mutate_json(content, rng)))
        else:
            (source / name).write_bytes(mutate_bytes(files[name], rng))
        try:
            assert set(convert(source, **sample.options)["subject"]) == {"p1"}
        except InputError as error:
            assert str(source) in str(error)
            assert "\n" not in str(error)
