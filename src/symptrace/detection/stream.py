"""Replay by post, for posts that arrive one round at a time."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from symptrace.corpus.chat import MessageBuffer
from symptrace.corpus.corpus import Corpus
from symptrace.corpus.diagnoses import drop_diagnoses
from symptrace.corpus.options import ReadOptions
from symptrace.detection.policies import Decision, Policy
from symptrace.detection.replay import StepScorer, check_times
from symptrace.detection.run_files import mask_unassessed
from symptrace.exceptions import InputError
from symptrace.methods.base import Method
from symptrace.methods.state import Steps
from symptrace.readers.context import normalize_subject_ids
from symptrace.readers.loading import read_round
from symptrace.readers.tables.frames import Frame
from symptrace.text.posts import Posts
from symptrace.text.terms import find_vocabulary_indices
from symptrace.utils.formatting import format_truncated_list


class Stream:
    """An incremental replay by post, created by `Model.stream`. Its scores and decisions equal those of `replay`.

    Attributes:
        subjects: The sorted, unique subject ids, which is also the row order of `update`'s result.
    """

    def __init__(
        self, method: Method, policy: Policy, subjects: Iterable[object], drop_diagnoses: bool = False
    ) -> None:
        self.subjects = _to_subject_ids(subjects).unique().sort()
        self._method = method
        self._drop_diagnoses = drop_diagnoses
        self._scorer = StepScorer(method, policy, len(self.subjects))
        self._has_posted = np.zeros(len(self.subjects), bool)
        self._messages = MessageBuffer()

    def update(
        self,
        posts: Frame | Sequence[Mapping[str, object]] | Corpus,
        silent: Iterable[str] = (),
        **read_options: object,
    ) -> pl.DataFrame:
        """Add one round, and return every subject's score and decision so far.

        Args:
            posts: The round's posts: a Polars or pandas frame, a list of dicts or a `Corpus`. It may be empty.
            silent: The ids of subjects who have a round but no post in it, such as a thread of other people's posts.
            **read_options: Options for reading `posts`, such as `text_column`.

        Returns:
            The columns `subject, score, decision, delay, final`. `score` is the latest one, also after a decision.
            The method `evidence` adds `assessed`, the number of posts behind that score. While it is 0, `score` and
            `decision` are null.

        Raises:
            InputError: A subject is not in `subjects`, or `posts` cannot be read.
        """
        options = ReadOptions.from_keywords(read_options)
        corpus = posts if isinstance(posts, Corpus) else read_round(posts, options)
        if self._drop_diagnoses:
            corpus = drop_diagnoses(corpus)
        subject_indices = self._find_subject_indices(pl.concat([corpus.subjects["subject"], _to_subject_ids(silent)]))
        author_indices = subject_indices[corpus.subject_indices]
        check_times(self._method, corpus.posts.filter(~self._has_posted[author_indices]))
        self._has_posted[author_indices] = True
        self._score_round(Corpus(self._messages.add_round(corpus.posts), corpus.subjects), subject_indices)
        return self._build_table()

    def _find_subject_indices(self, subject_ids: pl.Series) -> np.ndarray:
        indices = find_vocabulary_indices(subject_ids, self.subjects)
        if (indices < 0).any():
            unknown_ids = format_truncated_list(subject_ids.filter(indices < 0))
            raise InputError(f"These subjects were not named when the stream began: {unknown_ids}.")
        return indices

    def _score_round(self, corpus: Corpus, subject_indices: np.ndarray) -> None:
        """Score one step for each of `subject_indices`, which starts with the subjects of `corpus`."""
        post_counts = np.zeros(len(self.subjects), np.int64)
        post_counts[subject_indices[: corpus.subjects.height]] = corpus.subjects["posts"]
        active_indices = np.unique(subject_indices)
        batch_size = self._method.max_steps_per_update
        for start in range(0, len(active_indices), batch_size):
            batch_indices = active_indices[start : start + batch_size]
            post_offset = int(post_counts[: batch_indices[0]].sum())
            batch_posts = corpus.posts.slice(post_offset, int(post_counts[batch_indices].sum()))
            self._scorer.score_steps(Posts(batch_posts), Steps(batch_indices, post_counts[batch_indices]))

    def _build_table(self) -> pl.DataFrame:
        scorer = self._scorer
        is_final = scorer.codes != Decision.WAIT
        # Later posts can show that the earlier ones were in another language, but a final decision remains valid.
        use_decision_step = is_final & (scorer.latest_assessed_counts == 0)
        table = pl.DataFrame(
            {
                "subject": self.subjects,
                "score": np.where(use_decision_step, scorer.scores, scorer.latest_scores),
                "decision": (scorer.codes == Decision.ALERT).astype(np.int8),
                "delay": scorer.step_numbers.copy(),
                "final": is_final,
            }
        )
        assessed_counts = np.where(use_decision_step, scorer.assessed_counts, scorer.latest_assessed_counts)
        return mask_unassessed(table, assessed_counts if self._method.skips_posts else None)


def _to_subject_ids(subjects: Iterable[object]) -> pl.Series:
    """Return the ids normalised as the readers normalise them. A single string is one id."""
    values = [subjects] if isinstance(subjects, str) else subjects
    return normalize_subject_ids(pl.Series("subject", [str(value).strip() for value in values], pl.String))
