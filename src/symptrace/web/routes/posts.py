"""The Posts tab, on which any sentence can be marked as evidence."""

from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Query, Response

from symptrace.study.near_misses import load_near_misses
from symptrace.study.post_search import parse_query, search_posts
from symptrace.web.dependencies import MAX_ROW_ID, AppStateDep, ParticipantViewDep
from symptrace.web.pagination import Pagination
from symptrace.web.post_context import attach_post_context
from symptrace.web.post_views import build_post_views, get_post_length

router = APIRouter()
NearMissFilter = Literal["", "any", "suicidal_thoughts"]
_PAGE_CHARACTERS = 20_000


@router.get("/participants/{participant_id}/posts")
def show_posts(
    state: AppStateDep,
    view: ParticipantViewDep,
    query: Annotated[str, Query(alias="words")] = "",
    post_id: Annotated[int | None, Query(alias="post", ge=1, le=MAX_ROW_ID)] = None,
    character_offset: Annotated[int, Query(alias="at")] = 0,
    near: NearMissFilter = "",
    page: int = 1,
) -> Response:
    """Show previews of the posts that match `query`, newest first.

    `near` keeps only the posts with a near miss: of any symptom, or of the one with that id.
    With `post_id`, show that post in pages instead, starting from the page that contains `character_offset`.
    """
    terms = parse_query(query)
    marks = view.full_history.marks
    with state.study.read_transaction() as db:
        if post_id:
            visible_posts = view.full_history.posts.filter(post=post_id)
            rows = attach_post_context(db, visible_posts)
            character_count = max(map(get_post_length, rows), default=0)
            pagination = Pagination(character_count, page + character_offset // _PAGE_CHARACTERS, _PAGE_CHARACTERS)
            visible_range = pagination.item_slice
        else:
            posts = view.history.posts.reverse()
            if terms:
                posts = posts.filter(pl.col("post").is_in(search_posts(db, view.participant.id, terms)))
            if near:
                matches = load_near_misses(db, posts, marks)
                matches = matches if near == "any" else matches.filter(symptom=near)
                posts = posts.filter(pl.col("post").is_in(matches["post"].implode()))
            pagination = Pagination(posts.height, page)
            visible_posts = posts[pagination.item_slice]
            rows = attach_post_context(db, visible_posts)
            visible_range = None
        near_misses = load_near_misses(db, visible_posts, marks).filter(~pl.col("is_marked"))
    return state.render_page(
        "posts.html",
        view=view,
        posts=build_post_views(rows, marks, near_misses, terms, visible_range),
        pagination=pagination,
        query=query,
        near_filter=near,
        selected_post_id=post_id,
    )
