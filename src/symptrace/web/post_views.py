"""Splits posts into sentences that a reviewer can mark, with their near misses and search matches."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import takewhile
from typing import NamedTuple, TypedDict

import polars as pl

from symptrace.reports.screening.passages import Excerpt, create_excerpt
from symptrace.study.history import IS_COUNTED
from symptrace.study.post_search import Span, find_first_match, find_matches
from symptrace.text.sentences import MAX_SENTENCE_CHARACTERS, split_sentences
from symptrace.web.near_miss_views import HiddenNearMiss, NearMiss, find_hidden_near_misses, select_near_misses
from symptrace.web.quotes import Row

_TEXT_FIELDS = ("title", "text")
_PREVIEW_CHARACTERS = 3000


class Segment(NamedTuple):
    """A run of text that is entirely inside or entirely outside a search match."""

    text: str
    is_match: bool


class SentenceLocation(TypedDict):
    """The characters `post[field][start:end]`, as review.js sends them back in a mark."""

    post: int
    field: str
    start: int
    end: int


class LatestReview(TypedDict):
    """The latest review of a mark. All values are None if it has none."""

    id: int | None
    verdict: str | None
    note: str | None


@dataclass(frozen=True)
class Fragment:
    """A sentence, or the text between two sentences if `location` is None.

    Attributes:
        symptoms: The symptoms for which the sentence counts as evidence.
        reviews: For each symptom with a mark on exactly this sentence, the latest review.
        near_misses: The symptoms for which the sentence came closest to being evidence.
    """

    segments: list[Segment]
    location: SentenceLocation | None = None
    symptoms: list[str] = field(default_factory=list)
    reviews: dict[str, LatestReview] = field(default_factory=dict)
    near_misses: list[NearMiss] = field(default_factory=list)


class HiddenMatch(NamedTuple):
    """A search match beyond the end of a post's preview."""

    start: int
    excerpt: Excerpt


@dataclass(frozen=True)
class PostView:
    """The visible range of one post."""

    id: int
    time: datetime | None
    platform: str | None
    is_message: bool
    preceding_messages: str | None
    is_assessed: bool
    title: list[Fragment]
    text: list[Fragment]
    is_truncated: bool
    hidden_matches: list[HiddenMatch]
    hidden_near_misses: list[HiddenNearMiss]

    @property
    def day(self) -> date | None:
        return self.time.date() if self.time else None


def get_post_length(post: Row) -> int:
    """Return the length of the post's title or text, whichever is longer."""
    return max(len(post[name]) for name in _TEXT_FIELDS)


def build_post_views(
    posts: list[Row],
    marks: pl.DataFrame,
    near_misses: pl.DataFrame,
    terms: Sequence[str],
    visible_range: slice | None = None,
) -> list[PostView]:
    """Return a view of each post.

    Args:
        posts: The result of `attach_post_context` for rows of `History.posts`.
        marks: The participant's `History.marks`.
        near_misses: The rows of `load_near_misses` to show in `posts`.
        terms: The search terms to highlight.
        visible_range: The characters of each title and text to show. Default: a preview of the start, with an excerpt
            for each term that occurs only later, and for the closest later near misses.
    """
    is_preview = visible_range is None
    if visible_range is None:
        visible_range = slice(0, _PREVIEW_CHARACTERS)
    # A preview needs sentence boundaries only up to the end of its last sentence.
    split_limit = _PREVIEW_CHARACTERS + 2 * MAX_SENTENCE_CHARACTERS if is_preview else None
    texts = pl.DataFrame(
        {name: pl.Series([post[name][:split_limit] for post in posts], dtype=pl.String) for name in _TEXT_FIELDS}
    )
    is_visible = (pl.col("end") > visible_range.start) & (pl.col("start") < visible_range.stop)
    sentence_spans = split_sentences(texts).filter(is_visible).drop("sentence").rows_by_key(["row", "field"])
    visible_marks = marks.filter(is_visible, pl.col("post").is_in([post["post"] for post in posts]))
    marks_by_field = visible_marks.with_columns(is_counted=IS_COUNTED).rows_by_key(["post", "field"], named=True)
    near_misses_by_field = near_misses.filter(is_visible).rows_by_key(["post", "field"], named=True)
    later_near_misses = near_misses.filter(~is_visible & is_preview).rows_by_key("post", named=True)

    def split_field(post_index: int, name: str) -> list[Fragment]:
        post = posts[post_index]
        fragments = _iter_fragments(
            post,
            name,
            sentence_spans=sentence_spans.get((post_index, name), []),
            marks=marks_by_field.get((post["post"], name), []),
            near_misses=near_misses_by_field.get((post["post"], name), []),
            visible_range=visible_range,
            terms=terms,
        )
        return list(fragments)

    return [
        PostView(
            id=post["post"],
            time=post["time"],
            platform=post["platform"],
            is_message=post["is_message"],
            preceding_messages=post["preceding_messages"],
            is_assessed=post["assessed"],
            title=split_field(post_index, "title"),
            text=split_field(post_index, "text"),
            is_truncated=get_post_length(post) > visible_range.stop,
            hidden_matches=_find_hidden_matches(post, terms) if is_preview else [],
            hidden_near_misses=find_hidden_near_misses(post, later_near_misses.get(post["post"], [])),
        )
        for post_index, post in enumerate(posts)
    ]


def _iter_fragments(
    post: Row,
    field_name: str,
    *,
    sentence_spans: list[Span],
    marks: list[Row],
    near_misses: list[Row],
    visible_range: slice,
    terms: Sequence[str],
) -> Iterator[Fragment]:
    """Yield the sentences of `post[field_name]` that start in `visible_range`, and the text around them."""
    text = post[field_name]
    offset = visible_range.start
    searched_text = text[offset : visible_range.stop + MAX_SENTENCE_CHARACTERS]
    matches = [(offset + start, offset + end) for start, end in find_matches(searched_text, terms)] if terms else []
    marks_by_sentence = _group_by_sentence(marks, sentence_spans)
    near_misses_by_sentence = _group_by_sentence(near_misses, sentence_spans)
    position = offset
    for sentence_index, (start, end) in enumerate(sentence_spans):
        if start >= offset:
            yield Fragment(_split_at_matches(text, position, start, matches))
            yield _create_sentence_fragment(
                _split_at_matches(text, start, end, matches),
                SentenceLocation(post=post["post"], field=field_name, start=start, end=end),
                marks_by_sentence[sentence_index],
                near_misses_by_sentence[sentence_index],
            )
        position = end
    yield Fragment(_split_at_matches(text, position, visible_range.stop, matches))


def _group_by_sentence(rows: list[Row], sentence_spans: list[Span]) -> defaultdict[int, list[Row]]:
    """Return `rows` by the index of their sentence. A span from another version's splitter can start inside one."""
    rows_by_sentence = defaultdict(list)
    for row in rows:
        rows_by_sentence[bisect_right(sentence_spans, row["start"], key=lambda span: span[1])].append(row)
    return rows_by_sentence


def _create_sentence_fragment(
    segments: list[Segment], location: SentenceLocation, marks: list[Row], near_misses: list[Row]
) -> Fragment:
    symptoms = dict.fromkeys(mark["relabel"] or mark["symptom"] for mark in marks if mark["is_counted"])
    reviews = {
        mark["symptom"]: LatestReview(id=mark["review"], verdict=mark["verdict"], note=mark["note"])
        for mark in marks
        if (mark["start"], mark["end"]) == (location["start"], location["end"])
    }
    return Fragment(
        segments,
        location,
        list(symptoms),
        reviews,
        select_near_misses(row for row in near_misses if row["symptom"] not in symptoms),
    )


def _split_at_matches(text: str, start: int, end: int, matches: Sequence[Span]) -> list[Segment]:
    """Split `text[start:end]` into non-empty segments at the boundaries of the sorted `matches`."""
    segments = []
    position = start
    first_index = bisect_right(matches, start, key=lambda span: span[1])
    for match_start, match_end in takewhile(lambda span: span[0] < end, matches[first_index:]):
        clipped_start = max(match_start, position)
        clipped_end = min(match_end, end)
        segments.append(Segment(text[position:clipped_start], is_match=False))
        segments.append(Segment(text[clipped_start:clipped_end], is_match=True))
        position = clipped_end
    segments.append(Segment(text[position:end], is_match=False))
    return [segment for segment in segments if segment.text]


def _find_hidden_matches(post: Row, terms: Sequence[str]) -> list[HiddenMatch]:
    """Return the first match of each term that occurs only after the preview of `post`."""
    if get_post_length(post) <= _PREVIEW_CHARACTERS:
        return []
    hidden_matches = []
    for term in terms:
        first_matches = [(name, span) for name in _TEXT_FIELDS if (span := find_first_match(post[name], term))]
        if first_matches and all(end > _PREVIEW_CHARACTERS for _, (_, end) in first_matches):
            name, (start, end) = first_matches[0]
            hidden_matches.append(HiddenMatch(start, create_excerpt(post[name], start, end)))
    return hidden_matches
