"""Smoke tests of training/ and benchmarks/, so that a change in the package cannot break them unnoticed."""

import importlib
import io
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import polars as pl
import pytest
from support import SYMPTOM_SENTENCES, generate_cohort

import symptrace
from symptrace.cli.app import app
from symptrace.erisk_tasks.protocol import TOKEN_VARIABLE
from symptrace.symptoms.retrievers.bundle import RetrieverBundle

ROOT = Path(__file__).parents[1]
SCRIPT_DIRECTORIES = [ROOT / "training", ROOT / "benchmarks"]
SCRIPTS = sorted(path for directory in SCRIPT_DIRECTORIES for path in directory.glob("*.py"))
PYTORCH_MODULES = {"fine_tune", "prefilter_network"}
# Installed libraries are not analyzed, which makes the check several times faster.
MYPY_CONFIG = f"""
[mypy]
mypy_path = {ROOT / "src"}
no_site_packages = True
follow_imports = silent
disable_error_code = import-untyped
[mypy-httpx,huggingface_hub,numpy.*,pandas,polars.*,safetensors.*,scipy.*,sklearn.*,tokenizers,torch.*,transformers]
ignore_missing_imports = True
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The benchmarks require POSIX process accounting.")


@pytest.fixture(autouse=True)
def script_path(monkeypatch):
    for directory in SCRIPT_DIRECTORIES:
        monkeypatch.syspath_prepend(directory)


@pytest.fixture
def in_process_commands(monkeypatch):
    """Runs the real `symptrace` commands in this process, because interpreter start-up would take most of the time."""
    timing = importlib.import_module("timing")
    run_process = timing.run_process

    def run_command(*command):
        prefix_length = len(timing.SYMPTRACE_COMMAND)
        if list(command[:prefix_length]) != timing.SYMPTRACE_COMMAND:
            return run_process(*command)
        start_time = time.perf_counter()
        with redirect_stdout(io.StringIO()) as stdout:
            assert not app(list(map(str, command[prefix_length:])), standalone_mode=False)
        return timing.ProcessResult(seconds=time.perf_counter() - start_time, stdout=stdout.getvalue())

    monkeypatch.setattr(timing, "run_process", run_command)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cohort")
    for seed, split in enumerate(("train", "test"), 1):
        posts = generate_cohort(seed)
        posts.drop("label").write_parquet(directory / f"{split}.parquet")
        posts.select("subject", "label").unique(maintain_order=True).write_csv(directory / f"{split}-labels.csv")
    return directory


@pytest.fixture(scope="module")
def model_path(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    fit("bag-of-words").save(path)
    return path


def test_scripts_type_check_against_the_package(tmp_path):
    """Covers the names, attributes and keywords in every script, including those that import PyTorch."""
    (tmp_path / "mypy.ini").write_text(MYPY_CONFIG)
    command = [sys.executable, "-m", "mypy", "--cache-dir", "/dev/null", *SCRIPTS]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_scripts_without_pytorch_import():
    for path in SCRIPTS:
        if path.stem not in PYTORCH_MODULES:
            assert Path(importlib.import_module(path.stem).__file__) == path


def test_training_labels_parse_to_targets():
    labelled_data = importlib.import_module("labelled_data")
    targets = labelled_data.build_post_targets(labelled_data.read_fictional_posts())
    assert targets.shape[1] == len(RetrieverBundle.load_default().output_names)
    assert (targets.max(axis=0) == 1).all()


def test_methods_benchmark_reports_each_case(in_process_commands, cohort, vectors, tmp_path, capsys):
    case_names = ["bag-of-words-erde50"]
    importlib.import_module("methods").main(cohort, Path("unused-peers.py"), vectors, case_names, tmp_path)
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == ["case", *case_names]


def test_compare_benchmark_writes_a_report(in_process_commands, cohort, tmp_path, monkeypatch):
    benchmark = importlib.import_module("compare")
    monkeypatch.setattr(benchmark, "METHODS", ("bag-of-words",))
    benchmark.main(cohort, tmp_path)
    assert (tmp_path / "report/index.html").exists()


def test_commands_benchmark_times_a_command_and_two_api_calls(in_process_commands, capsys):
    importlib.import_module("commands").main(["convert"])
    header, row = capsys.readouterr().out.splitlines()
    assert row.count("|") == header.count("|")


def test_profiles_benchmark_reads_saved_scores_or_evidence(cohort, tmp_path, capsys):
    main = importlib.import_module("profiles").main
    paths = {"scores": tmp_path / "scores.parquet", "evidence": tmp_path / "evidence.csv"}
    symptrace.screen(cohort / "test.parquet", **paths)
    main([str(paths["scores"]), str(cohort / "test-labels.csv")])
    output = capsys.readouterr().out
    main([str(paths["evidence"]), str(cohort / "test-labels.csv"), "--posts", str(cohort / "test.parquet")])
    assert " of 6 (" in output and capsys.readouterr().out == output


def test_scale_benchmark_compares_two_sizes(in_process_commands, cohort, tmp_path, capsys):
    importlib.import_module("scale").measure_tenfold(cohort, tmp_path, "convert", "predict:bag-of-words")
    assert "| predict:bag-of-words |" in capsys.readouterr().out


def test_reading_benchmark_writes_and_reads_each_input(cohort, tmp_path):
    posts = pl.read_parquet(cohort / "test.parquet")
    for name, (write_input, programs) in importlib.import_module("reading").CASES.items():
        write_input(posts, tmp_path / name)
        expected_count = posts.height * (10 if name.startswith("tenfold") else 1)
        for workload in programs.values():
            assert workload(str(tmp_path / name)) == expected_count, name


def test_search_benchmark_reports_its_run(cohort, capsys):
    importlib.import_module("search").main([str(cohort), "--sentences", str(len(SYMPTOM_SENTENCES))])
    assert "| prefiltered |" in capsys.readouterr().out


def test_live_benchmark_matches_replay(cohort, model_path, monkeypatch, capsys):
    monkeypatch.setenv(TOKEN_VARIABLE, "")  # so that the benchmark's value is removed afterwards
    importlib.import_module("live").main([str(cohort), "--rounds", "2", "--subjects", "2", "--model", str(model_path)])
    assert "equals replay's" in capsys.readouterr().out


def test_evidence_quality_benchmark_evaluates_the_prefilter(cohort, capsys):
    importlib.import_module("evidence_quality").evaluate_prefilter(
        RetrieverBundle.load_default(), cohort / "test.parquet", 1
    )
    assert "default keeps 100.0%" in capsys.readouterr().out


def test_app_benchmark_requests_every_page(model_path, tmp_path, capsys):
    benchmark = importlib.import_module("app")
    shape = benchmark.StudyShape(2, 10, text_repeat_count=2, iteration_count=1)
    benchmark.build_study(tmp_path / "study", shape)
    benchmark.measure_study(tmp_path / "study", shape, model_path)
    output = capsys.readouterr().out
    assert benchmark.PENDING_ATTRIBUTE in (ROOT / "src/symptrace/web/templates/participants.html").read_text()
    assert all(f"| {name} |" in output for name in benchmark.PAGES)
