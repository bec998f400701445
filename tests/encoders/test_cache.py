import subprocess
import sys

import numpy as np
import pytest

from symptrace.encoders.encoder import Encoder
from symptrace.encoders.spec import MINILM_L6
from symptrace.encoders.word_vectors import read_word_vectors


def damage_file(path, kind):
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 0xFF
    damaged_contents = {"flipped": content, "truncated": content[: len(content) // 2], "empty": b""}
    path.write_bytes(damaged_contents[kind])


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMPTRACE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_damaged_encoder_graph_is_rebuilt(cache_directory):
    def embed_sample():
        return Encoder(MINILM_L6, {"layers": 1}, exact=True).embed_texts(["I cannot sleep."])

    expected = embed_sample()
    [path] = cache_directory.glob("*.onnx")
    content = path.read_bytes()
    for kind in ("flipped", "truncated", "empty"):
        damage_file(path, kind)
        assert np.array_equal(embed_sample(), expected)
        assert path.read_bytes() == content


def test_concurrent_processes_build_a_file_once_and_remove_a_killed_build(cache_directory, tmp_path):
    code = """
import os, sys, time
from symptrace.encoders.cache import get_cached_file
def write_file(path):
    path.write_text("content")
    if "kill" in sys.argv:
        os._exit(1)
    print("built")
    time.sleep(0.5)
print(get_cached_file("entry", write_file).read_text())
"""
    subprocess.run([sys.executable, "-c", code, "kill"], check=False)
    assert list(cache_directory.glob("*.part"))
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = sorted(process.communicate()[0].split() for process in processes)
    assert outputs == [["built", "content"], ["content"], ["content"]]
    assert not list(cache_directory.glob("*.part"))


@pytest.mark.parametrize("kind", ["flipped", "truncated", "empty"])
def test_damaged_word_vectors_are_rebuilt(cache_directory, tmp_path, kind):
    source = tmp_path / "vectors.txt"
    source.write_text("sad 3 4\ntired 0 2\n")
    read_word_vectors(source)
    for path in sorted(cache_directory.glob("words-*")):
        content = path.read_bytes()
        damage_file(path, kind)
        vectors = read_word_vectors(source)
        assert vectors.words.to_list() == ["sad", "tired"]
        assert np.allclose(vectors.vectors, [[0.6, 0.8], [0, 1]])
        assert path.read_bytes() == content
