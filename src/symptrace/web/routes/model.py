"""The Model tab: a model's scores and reasons for one participant."""

from concurrent.futures import wait
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from symptrace.methods.interfaces import VotingMethod
from symptrace.study.database import NotFoundError
from symptrace.web.dependencies import AppStateDep, ParticipantViewDep
from symptrace.web.model_cache import ModelResult
from symptrace.web.pagination import Pagination
from symptrace.web.participant_view import ParticipantView
from symptrace.web.quotes import QuoteMatcher
from symptrace.web.reasons import build_reason_views
from symptrace.web.score_chart import ScoreChart
from symptrace.web.state import AppState

router = APIRouter()
_RESULT_TIMEOUT_SECONDS = 0.1  # after this, the page shows a progress bar and polls


@router.get("/participants/{participant_id}/model")
def show_model_result(
    state: AppStateDep,
    view: ParticipantViewDep,
    reason_index: Annotated[int, Query(alias="reason")] = 0,
    page: int = 1,
) -> Response:
    """Show the scores, the list of reasons, and one page of the quotes of the reason at `reason_index`."""
    if state.model is None:
        raise NotFoundError("No model is loaded. The app shows a model’s scores only when it is started with one.")
    if not view.participant.post_count:
        raise NotFoundError("The study holds no post of this participant, so the model has nothing to read.")
    if not view.participant.assessed_count:
        return _render_without_result(state, view, "None of the posts is in a supported language")
    method = state.model.method
    if method.needs_times and view.full_history.posts["time"].is_null().all():
        raise NotFoundError("This model needs the times of posts, and none of this participant’s posts has one.")

    future = state.model_cache.request_result(state.model, view.participant)
    if not wait([future], _RESULT_TIMEOUT_SECONDS).done:
        return _render_without_result(state, view)
    result = future.result()
    if unassessed_reason := _find_unassessed_reason(view, result):
        return _render_without_result(state, view, unassessed_reason)

    with state.study.read_transaction() as db:
        matcher = QuoteMatcher(db, view.full_history, result.kept_posts)
        reasons = build_reason_views(method, result.explanation.reasons, matcher)
        selected_index = reason_index if 0 <= reason_index < len(reasons) else 0
        quotes = reasons[selected_index].quotes if reasons else []
        pagination = Pagination(len(quotes), page)
        passages = matcher.build_passages(quotes[pagination.item_slice])
    return state.render_page(
        "model.html",
        view=view,
        unassessed_reason=None,
        result=result,
        voter_count=method.voter_count if isinstance(method, VotingMethod) else None,
        chart=ScoreChart.from_scores(result.scores, result.explanation.threshold),
        reasons=reasons,
        selected_index=selected_index,
        passages=passages,
        pagination=pagination,
    )


def _render_without_result(state: AppState, view: ParticipantView, unassessed_reason: str | None = None) -> Response:
    """Render "Not assessed" with `unassessed_reason`, or a progress bar if it is None."""
    return state.render_page("model.html", view=view, result=None, unassessed_reason=unassessed_reason)


def _find_unassessed_reason(view: ParticipantView, result: ModelResult) -> str | None:
    """Return why the final score rests on no assessed post, or None if it rests on at least one."""
    assessed_posts = view.full_history.posts.filter("assessed").join(result.kept_posts, on="post", how="semi")
    if not np.isnan(result.scores[-1]) and not assessed_posts.is_empty():
        return None
    suffix = " once those that state a diagnosis are left out, as in training" if result.dropped_post_count else ""
    return f"No post is in a language that this model reads{suffix}"
