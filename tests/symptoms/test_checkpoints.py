from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from support import NEUTRAL_SENTENCES, SYMPTOM_SENTENCES, generate_cohort

import symptrace
from symptrace.api import screen
from symptrace.symptoms import checkpoints
from symptrace.symptoms.retrievers.sentences import SentenceRetriever


@pytest.fixture
def scored_batch():
    posts = pl.DataFrame({"title": [""] * 2, "text": SYMPTOM_SENTENCES[:2]})
    return SimpleNamespace(posts=posts), SentenceRetriever().retrieve_findings(posts)


def flip_byte(content, index):
    return content[:index] + bytes([content[index] ^ 0xFF]) + content[index + 1 :]


def test_interrupted_screen_resumes_from_checkpoints_that_contain_no_text(tmp_path, monkeypatch):
    posts = generate_cohort(2)
    expected_directory = tmp_path / "uninterrupted"
    symptrace.screen(posts, scores=expected_directory / "scores.csv", evidence=expected_directory / "evidence.csv")
    original_retrieve = SentenceRetriever.retrieve_findings
    first_subjects = []

    def interrupt_third_call(retriever, batch):
        first_subjects.append(batch["subject"][0])
        if len(first_subjects) == 3:
            raise KeyboardInterrupt
        return original_retrieve(retriever, batch)

    monkeypatch.setattr(screen, "_CASCADE_BATCH_POSTS", 50)
    monkeypatch.setattr(SentenceRetriever, "retrieve_findings", interrupt_third_call)
    directory = tmp_path / "interrupted"
    outputs = {"scores": directory / "scores.csv", "evidence": directory / "evidence.csv"}
    with pytest.raises(KeyboardInterrupt):
        symptrace.screen(posts, **outputs)
    checkpoint_contents = [path.read_bytes() for path in directory.rglob("*") if path.is_file()]
    assert len(checkpoint_contents) == 2
    fragments = [text[3:15].encode() for text in [*SYMPTOM_SENTENCES, *NEUTRAL_SENTENCES]]
    assert not any(fragment in content for content in checkpoint_contents for fragment in fragments)

    symptrace.screen(posts, **outputs)
    assert first_subjects[2] == first_subjects[3]
    assert sorted(path.name for path in directory.iterdir()) == ["evidence.csv", "scores.csv"]
    for path in outputs.values():
        assert path.read_bytes() == (expected_directory / path.name).read_bytes()


def test_damaged_checkpoint_is_never_used(scored_batch, tmp_path):
    batch, findings = scored_batch
    store = checkpoints.CheckpointStore(tmp_path, "key")
    store.save(batch, findings)
    [path] = tmp_path.iterdir()
    content = path.read_bytes()
    flipped_contents = [flip_byte(content, index) for index in range(0, len(content), 5)]
    for damaged_content in [b"", content[: len(content) // 2], *flipped_contents]:
        path.write_bytes(damaged_content)
        if (restored := store.load(batch)) is None:
            assert not path.exists()  # so that `save` writes it again
        else:  # the byte was in an unused header field
            assert np.array_equal(restored.scores, findings.scores)
            assert restored.evidence.equals(findings.evidence)


def test_checkpoints_are_keyed_by_the_preprocessing_version(scored_batch, tmp_path, monkeypatch):
    batch, findings = scored_batch
    with checkpoints.open_checkpoint_store(tmp_path / "scores.csv", "key") as store:
        store.save(batch, findings)
        assert store.load(batch) is not None
        monkeypatch.setattr(checkpoints, "PREPROCESSING_VERSION", checkpoints.PREPROCESSING_VERSION + 1)
        with checkpoints.open_checkpoint_store(tmp_path / "scores.csv", "key") as newer_store:
            assert newer_store.load(batch) is None
