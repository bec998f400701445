"""Locates a model's quotes in a participant's posts, and matches them with the reviews."""

import re
from collections import Counter, defaultdict
from sqlite3 import Connection
from typing import Any, NamedTuple

import polars as pl

from symptrace.methods.base import Quote
from symptrace.reports.screening.passages import create_passage
from symptrace.study.history import History, Verdict, attach_post_texts
from symptrace.web.post_context import attach_post_context

type Row = dict[str, Any]
_LETTER_PATTERN = r"[^\W\d_]"


class FieldSpan(NamedTuple):
    """The characters `post[field][start:end]`."""

    field: str
    start: int
    end: int

    @classmethod
    def from_mark(cls, mark: Row) -> FieldSpan:
        return cls(mark["field"], mark["start"], mark["end"])

    def has_overlap(self, other: FieldSpan) -> bool:
        return self.field == other.field and self.start < other.end and other.start < self.end


class ReviewedQuote(NamedTuple):
    """A model's quote with its review.

    Attributes:
        occurrence_index: Which repetition of the same sentence in its post this is, from 0.
        span: Its location, or None if it has not been located.
        dismissal: The rejected or relabelled mark, if a review dismissed the quote.
    """

    quote: Quote
    occurrence_index: int = 0
    span: FieldSpan | None = None
    dismissal: Row | None = None


class QuoteMatcher:
    """Matches quotes with the marks in `history`.

    `posts` has the columns `post` (the study's id) and `time`. `Quote.post` is a 1-based index into it.
    """

    def __init__(self, db: Connection, history: History, posts: pl.DataFrame) -> None:
        dismissed_marks = history.marks.filter(pl.col("verdict").is_in([Verdict.REJECTED, Verdict.RELABELLED]))
        posts_with_dismissals = attach_post_texts(db, posts.join(dismissed_marks, on="post", how="semi"))
        self._db = db
        self._posts = posts
        self._post_ids = posts["post"].to_list()
        self._dismissed_marks = _group_by_post(dismissed_marks)
        self._counted_marks = _group_by_post(history.evidence.join(dismissed_marks, on="post", how="semi"))
        self._posts_with_dismissals = {post["post"]: post for post in posts_with_dismissals}
        self._span_cache: dict[tuple[int, str], list[FieldSpan]] = {}

    def match_reviews(self, quotes: list[Quote], symptom: str | None) -> list[ReviewedQuote]:
        """Return one reason's `quotes`, the dismissed ones last. `symptom` is None if the reason is not a symptom."""
        reviewed_quotes = []
        occurrence_counts = Counter[tuple[int, str]]()
        for quote in quotes:
            reviewed = ReviewedQuote(quote, occurrence_counts[quote.post, quote.text])
            occurrence_counts[quote.post, quote.text] += 1
            if post := self._posts_with_dismissals.get(self._post_ids[quote.post - 1]):
                reviewed = self._attach_dismissal(post, reviewed, symptom)
            reviewed_quotes.append(reviewed)
        return sorted(reviewed_quotes, key=lambda reviewed: reviewed.dismissal is not None)

    def build_passages(self, quotes: list[ReviewedQuote]) -> list[Row]:
        """Return each quote's post as a passage, with the quoted word or sentence marked."""
        post_indices = [reviewed.quote.post - 1 for reviewed in quotes]
        passages = []
        for post in attach_post_context(self._db, self._posts[post_indices, :].with_row_index()):
            reviewed = quotes[post["index"]]
            span = reviewed.span or next(iter(self._locate_quote(post, reviewed)), FieldSpan("text", 0, 0))
            details = {
                "field": span.field,
                "start": span.start,
                "end": span.end,
                "strength": reviewed.quote.strength,
                "words": reviewed.quote.words,
                "dismissal": reviewed.dismissal,
            }
            passages.append(create_passage(post | details))
        return passages

    def _attach_dismissal(self, post: Row, reviewed: ReviewedQuote, symptom: str | None) -> ReviewedQuote:
        """Set `span` and `dismissal`. A word that occurs several times is dismissed only if every occurrence is."""
        spans: list[FieldSpan | None] = [*self._locate_quote(post, reviewed)]
        candidates = [
            reviewed._replace(span=span, dismissal=self._find_dismissal(post["post"], span, symptom))
            for span in spans or [None]
        ]
        return next((candidate for candidate in candidates if not candidate.dismissal), candidates[0])

    def _locate_quote(self, post: Row, reviewed: ReviewedQuote) -> list[FieldSpan]:
        """Return the span of the quoted sentence, or every span of the quote's words, the closest word first."""
        quote = reviewed.quote
        if not quote.words:
            spans = self._find_spans(post, rf"(?<!{_LETTER_PATTERN}){re.escape(quote.text)}")
            return spans[reviewed.occurrence_index : reviewed.occurrence_index + 1]
        patterns = (rf"(?i)(?<!{_LETTER_PATTERN}){re.escape(word)}(?!{_LETTER_PATTERN})" for word in quote.words)
        return [span for pattern in patterns for span in self._find_spans(post, pattern)]

    def _find_spans(self, post: Row, pattern: str) -> list[FieldSpan]:
        key = (post["post"], pattern)
        if key not in self._span_cache:
            self._span_cache[key] = [
                FieldSpan(field, *match.span())
                for field in ("title", "text")
                for match in re.finditer(pattern, post[field])
            ]
        return self._span_cache[key]

    def _find_dismissal(self, post_id: int, span: FieldSpan | None, symptom: str | None) -> Row | None:
        """Return the mark whose review removed `span` from the evidence for `symptom`.

        A `span` of None matches the entire post, and a `symptom` of None matches any symptom.
        """

        def is_match(mark: Row, *symptom_columns: str) -> bool:
            has_symptom = symptom is None or any(mark[column] == symptom for column in symptom_columns)
            return has_symptom and (span is None or span.has_overlap(FieldSpan.from_mark(mark)))

        if any(is_match(mark, "symptom") for mark in self._counted_marks[post_id]):
            return None
        return next((mark for mark in self._dismissed_marks[post_id] if is_match(mark, "symptom", "relabel")), None)


def _group_by_post(marks: pl.DataFrame) -> dict[int, list[Row]]:
    return defaultdict(list, marks.rows_by_key("post", named=True))
