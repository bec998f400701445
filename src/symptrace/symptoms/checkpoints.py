"""Checkpoints from which an interrupted `screen` resumes. They hold scores and offsets, and never text."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import polars as pl

from symptrace.corpus.corpus import Corpus
from symptrace.io.serialization import load_tree, save_tree
from symptrace.symptoms.retrievers.base import EVIDENCE_SCHEMA, Findings
from symptrace.text.sentences import PREPROCESSING_VERSION
from symptrace.utils.logging import logger

_SPAN_SCHEMA = {name: dtype for name, dtype in EVIDENCE_SCHEMA.items() if name != "sentence"}


@dataclass(frozen=True)
class CheckpointStore:
    """A file for each scored batch, named by a hash of the batch's posts and of `scoring_key`.

    Attributes:
        directory: Created by the first `save`.
        scoring_key: Identifies everything besides the posts that the scores depend on.
    """

    directory: Path
    scoring_key: str

    def save(self, batch: Corpus, findings: Findings) -> None:
        """Write the findings of `batch`, unless it already has a checkpoint."""
        path = self._get_path(batch)
        if path.exists():
            return
        spans = findings.evidence.select(*_SPAN_SCHEMA).to_dict(as_series=False)
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        save_tree({"scores": findings.scores, "overall": findings.overall, "spans": spans}, path)

    def load(self, batch: Corpus) -> Findings | None:
        """Return the findings of `batch`, or None if it has no checkpoint. A damaged checkpoint is deleted."""
        path = self._get_path(batch)
        if not path.exists():
            return None
        try:
            tree = load_tree(path)  # verifies each member's CRC
        except Exception:  # `zipfile` raises many unrelated types, depending on which bytes are damaged
            logger.warning(f"{path}: this resume file is damaged, so its posts are being scored again.")
            path.unlink()
            return None
        spans = pl.DataFrame(tree["spans"], _SPAN_SCHEMA)
        post_fields = batch.posts.select("title", "text")[spans["row"]]
        field_text = pl.when(pl.col("field") == "title").then("title").otherwise("text")
        sentence = field_text.str.slice("start", pl.col("end") - pl.col("start"))
        evidence = spans.hstack(post_fields).with_columns(sentence=sentence).select(*EVIDENCE_SCHEMA)
        return Findings(tree["scores"], tree["overall"], evidence)

    def _get_path(self, batch: Corpus) -> Path:
        digest = hashlib.sha256(self.scoring_key.encode())
        for column in batch.posts.select(pl.col("^(title|text|preceding_text)$").fill_null("")):
            digest.update(column.str.len_bytes().to_numpy().tobytes())
            digest.update(column.str.join("").cast(pl.Binary).item())
        return self.directory / digest.hexdigest()


@contextmanager
def open_checkpoint_store(output_path: Path, retriever_key: str) -> Iterator[CheckpointStore]:
    """Yield a store beside `output_path`. Its directory is deleted on success, and kept if the block raises."""
    resolved_path = output_path.resolve()
    directory = resolved_path.with_name(f"{resolved_path.name}.symptrace-resume")
    yield CheckpointStore(directory, f"{version('symptrace')} {PREPROCESSING_VERSION} {retriever_key}")
    try:
        shutil.rmtree(directory)
    except FileNotFoundError:
        pass  # no checkpoint was saved
    except OSError as error:
        logger.warning(f"{directory}: the resume files could not be deleted ({error.strerror}). Delete the directory.")
