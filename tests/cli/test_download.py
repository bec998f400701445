import os
import shutil

import pytest
from support import raises_input_error, run_symptrace

import symptrace


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "encoders"
    shutil.rmtree(tmp_path)  # pytest would keep 570 MB for each run


def test_downloaded_directory_serves_a_machine_with_no_network(directory, tmp_path):
    result = run_symptrace("download", "--out", directory)
    assert result.returncode == 0, result.stderr
    assert "470.6 MB" in result.stdout
    assert "set SYMPTRACE_ENCODER" in result.stdout
    offline_variables = {"SYMPTRACE_ENCODER": str(directory), "HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    result = run_symptrace("download", env=os.environ | offline_variables)
    assert result.returncode == 0, result.stderr
    assert "needs no network" in result.stdout


def test_output_that_is_a_file_is_rejected(tmp_path):
    (path := tmp_path / "notes.txt").write_text("notes")
    with raises_input_error("not a directory.*--out"):
        symptrace.download(path)
