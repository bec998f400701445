"""The commands as whole processes: their outputs, their streams and their refusals."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
from support import generate_cohort, raises_input_error, run_symptrace

import symptrace
from symptrace.io.serialization import load_tree, save_tree
from symptrace.symptoms.catalogue import SYMPTOM_IDS

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(scope="module")
def directory(tmp_path_factory, fit):
    directory = tmp_path_factory.mktemp("commands")
    generate_cohort(1).write_csv(directory / "train.csv")
    generate_cohort(2).write_csv(directory / "test.csv")
    fit("bag-of-words").save(directory / "model")
    return directory


def test_help_imports_nothing_heavy():
    code = "import sys, symptrace.cli.runner; print(*sys.modules)"
    imported_modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"polars", "numpy", "scipy", "sklearn", "fastapi", "matplotlib", "rich"} & set(imported_modules)


def test_screen_writes_the_fixed_columns_and_a_summary(directory, tmp_path):
    names = ("scores", "evidence", "profiles")
    result = run_symptrace(
        "screen", directory / "test.csv", *(f"--{name}={tmp_path / 'new' / name}.csv" for name in names)
    )
    scores, evidence, profiles = (pl.read_csv(tmp_path / "new" / f"{name}.csv") for name in names)
    assert scores.columns == ["subject", "post", "time", "overall", *SYMPTOM_IDS, "language", "post_id"]
    assert evidence.columns == ["subject", "post", "time", "symptom", "score", "sentence", "post_id"]
    assert profiles.columns[:23] == ["subject", "symptoms", *SYMPTOM_IDS]
    assert "subjects with it present" in result.stdout
    assert "16 subjects" in result.stderr
    assert "(cascade: " in result.stderr


def test_json_is_one_object_and_nothing_else(directory, tmp_path):
    run_symptrace("predict", directory / "model", directory / "test.csv", "--out", tmp_path / "run.xlsx")
    result = run_symptrace("evaluate", tmp_path / "run.xlsx", "--labels", directory / "test.csv", "--json")
    assert json.loads(result.stdout) == symptrace.evaluate(
        symptrace.predict(directory / "model", generate_cohort(2)), generate_cohort(2)
    )


def test_an_input_error_is_one_line(directory):
    result = run_symptrace("predict", "absent", "test.csv", "--out", "run.csv", cwd=directory)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "Error: absent: there is no such model file. Create one with `symptrace train`.\n"


def test_a_wrong_option_is_one_line():
    result = run_symptrace("train", "posts.csv", "--votes", "many", "--out", "model")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "--votes" in result.stderr


def test_control_characters_never_reach_the_terminal(directory, tmp_path):
    pl.DataFrame({"subject": ["a\x1b[2J"], "text": ["I hate myself \x1b]0;x\x07 so much"]}).write_csv(
        tmp_path / "p.csv"
    )
    result = run_symptrace("explain", directory / "model", tmp_path / "p.csv", "--subject", "a\x1b[2J")
    assert "I hate myself" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_no_input_is_replaced(directory):
    for command in (symptrace.predict, symptrace.replay):
        with raises_input_error("never replaced"):
            command(directory / "model", directory / "test.csv", directory / ".." / directory.name / "test.csv")
    with raises_input_error("never replaced"):
        symptrace.train(generate_cohort(1), "bag-of-words", directory / "train.csv", labels=directory / "train.csv")
    with raises_input_error("never replaced"):
        symptrace.train(directory / "train.csv", "bag-of-words").save(directory / "train.csv")


def test_the_training_corpus_is_refused_in_any_form_but_its_ids_are_not(directory):
    with raises_input_error("trained on this corpus"):
        symptrace.predict(directory / "model", directory / "train.csv")
    assert symptrace.replay(directory / "model", generate_cohort(1).reverse(), allow_training_corpus=True).height == 16
    assert (
        symptrace.predict(
            directory / "model", generate_cohort(2).with_columns(pl.col("subject").str.replace("s2", "s1"))
        ).height
        == 16
    )


def test_a_newer_or_foreign_model_is_named_as_such(directory, tmp_path):
    save_tree(load_tree(directory / "model") | {"version": 99}, tmp_path / "newer")
    with raises_input_error("a newer symptrace"):
        symptrace.load_model(tmp_path / "newer")
    with zipfile.ZipFile(tmp_path / "foreign", "w") as archive:
        archive.writestr("index.json", "[]")
    for path in (tmp_path / "foreign", directory / "test.csv"):
        with raises_input_error("not a symptrace model"):
            symptrace.load_model(path)


@pytest.fixture(scope="module")
def large_source(directory):
    pl.concat([generate_cohort(2)] * 400).write_parquet(directory / "large.parquet")
    return directory / "large.parquet"


@requires_posix
@pytest.mark.parametrize("name", ["posts.csv", "posts.jsonl", "posts.parquet", "posts.xlsx"])
def test_a_full_disk_leaves_the_old_output(large_source, tmp_path, name):
    import resource

    (out := tmp_path / name).write_text("old")
    result = run_symptrace(
        "convert",
        large_source,
        "--out",
        out,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert "Traceback" not in result.stderr
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


@requires_posix
def test_an_interrupt_that_a_library_wraps_gives_status_130():
    code = """
import signal, symptrace, symptrace.cli
def wrap_interrupt(*_, **__):
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt:
        raise ImportError("initialization failed")
symptrace.convert = wrap_interrupt
symptrace.cli.main()
"""
    result = subprocess.run(
        [sys.executable, "-c", code, "convert", "a", "--out", "b"], capture_output=True, check=False
    )
    assert (result.returncode, result.stderr) == (130, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_results_that_go_to_a_full_disk_get_one_line():
    with Path("/dev/full").open("w") as full_device:
        command = [sys.executable, "-m", "symptrace", "--version"]
        result = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)


def test_an_output_that_is_refused_is_named_and_no_other_is_replaced(tmp_path):
    posts = pl.DataFrame({"subject": ["a" * 40_000], "text": ["A tram."]})
    with raises_input_error(re.escape(f"{tmp_path / 'p.xlsx'}, row 2")):
        symptrace.screen(posts, scores=tmp_path / "s.csv", profiles=tmp_path / "p.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_gives_status_1_and_no_error_output(directory):
    command = [
        sys.executable,
        "-m",
        "symptrace",
        "explain",
        directory / "model",
        directory / "test.csv",
        "--subject",
        "s2_00",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        stderr = process.stderr.read()
    assert process.returncode == 1
    assert stderr == run_symptrace(*command[3:]).stderr
