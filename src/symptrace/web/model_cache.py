"""A model's results for each participant. One can take seconds, so it is computed in a thread and cached in memory."""

from collections.abc import Set
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from symptrace.corpus.corpus import Corpus
from symptrace.detection.model import Explanation, Model
from symptrace.detection.policies import Decision
from symptrace.detection.replay import ReplayMode, replay_histories
from symptrace.methods.histories import Histories
from symptrace.readers.context import conform_to_record_schema
from symptrace.readers.histories import build_histories
from symptrace.study.database import Study
from symptrace.study.history import History, load_posts
from symptrace.study.participants import Participant
from symptrace.utils.progress import redirect_progress

_MAX_CACHE_ENTRIES = 16


@dataclass(frozen=True)
class ModelResult:
    """A replay by post and an explanation of one participant's history.

    Attributes:
        posts: The columns `post` (the study's id) and `time` (in the participant's zone), in replay order.
        kept_posts: The same without the posts that the model drops. `Quote.post` is a 1-based index into it.
        scores: The score after each row of `posts`; NaN until a post has been assessed.
        decision_step: The 1-based index of the post at which the policy decides, or None if it never does.
        is_alert: Whether that decision is an alert.
    """

    posts: pl.DataFrame
    kept_posts: pl.DataFrame
    scores: np.ndarray
    decision_step: int | None
    is_alert: bool
    explanation: Explanation

    @property
    def dropped_post_count(self) -> int:
        return self.posts.height - self.kept_posts.height


class _CacheKey(NamedTuple):
    participant_id: int
    revision: int


class ModelResultCache:
    """A least-recently-used cache of one model's results on the participants of `study`."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._futures: dict[_CacheKey, Future[ModelResult]] = {}
        self._executor = ThreadPoolExecutor(1)
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._futures)

    def request_result(self, model: Model, participant: Participant) -> Future[ModelResult]:
        """Return the future of the participant's result, and start its computation if it is not cached."""
        key = _CacheKey(participant.id, participant.revision)
        future = self._futures.pop(key, None) or self._executor.submit(self._compute_result, model, participant)
        entries = [*self._futures.items(), (key, future)]
        self._futures = dict(entries[-_MAX_CACHE_ENTRIES:])
        return future

    def retain_participants(self, participant_ids: Set[int]) -> None:
        """Evict the results of participants who are not in `participant_ids`."""
        entries = list(self._futures.items())  # a copy, because other request threads change the dict
        self._futures = {key: future for key, future in entries if key.participant_id in participant_ids}

    def close(self) -> None:
        """Cancel the queued computations, and the running one at its next progress report."""
        self._is_closed = True
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _compute_result(self, model: Model, participant: Participant) -> ModelResult:
        def cancel_if_closed(*_: object) -> None:
            if self._is_closed:
                raise CancelledError

        with redirect_progress(cancel_if_closed):
            with self._study.read_transaction() as db:
                stored_posts = load_posts(db, participant.id)
                local_times = History.from_database(db, participant.id).posts.select("time", "post")
            return _apply_model(model, _build_corpus(stored_posts, participant), local_times)


def _build_corpus(stored_posts: pl.DataFrame, participant: Participant) -> Corpus:
    """Return the participant's posts as an unlabelled corpus whose post ids are the study's."""
    records = conform_to_record_schema(stored_posts.with_columns(subject=pl.lit(participant.name), id="post"))
    posts, subjects, _ = build_histories(records)
    return Corpus(posts, subjects.with_columns(label=pl.lit(None, pl.Int8)))


def _apply_model(model: Model, corpus: Corpus, local_times: pl.DataFrame) -> ModelResult:
    filtered_corpus = model.filter_posts(corpus)
    histories = Histories.from_corpus(filtered_corpus)
    replay = replay_histories(
        model.method, model.get_policy(ReplayMode.POST), histories, ReplayMode.POST, with_trace=True
    )
    assert replay.trace is not None
    step_scores = replay.trace.step_scores
    decision = replay.codes[0]
    return ModelResult(
        posts=_select_ids_and_times(corpus, local_times),
        kept_posts=_select_ids_and_times(filtered_corpus, local_times),
        scores=np.where(step_scores.assessed_counts > 0, step_scores.scores.score, np.nan),
        decision_step=None if decision == Decision.WAIT else int(replay.step_numbers[0]),
        is_alert=decision == Decision.ALERT,
        explanation=model.explain(histories),
    )


def _select_ids_and_times(corpus: Corpus, local_times: pl.DataFrame) -> pl.DataFrame:
    post_ids = corpus.posts.select(post=pl.col("id").cast(pl.Int64))
    return post_ids.join(local_times, on="post", how="left", maintain_order="left")
