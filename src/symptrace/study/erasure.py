"""Planning and confirming the erasure of stored posts that lie outside a narrowed or shifted consent period."""

from dataclasses import dataclass

import polars as pl

from symptrace.exceptions import InputError, Parameter
from symptrace.study.participants import Consent
from symptrace.study.timezones import format_timezone
from symptrace.utils.formatting import pluralize


@dataclass(frozen=True)
class Erasure:
    """The stored posts of one participant that `consent` does not cover.

    Attributes:
        name: The participant's pseudonym.
        consent: The consent after the import.
        post_ids: The ids of the posts to erase.
        stored_count: The number of the participant's stored posts.
    """

    name: str
    consent: Consent
    post_ids: list[int]
    stored_count: int

    @classmethod
    def from_stored_posts(cls, name: str, consent: Consent, stored_posts: pl.DataFrame) -> Erasure:
        """Return the erasure for `stored_posts`, the result of `load_posts`."""
        outside_posts = stored_posts.filter(~consent.build_post_filter())
        return cls(name, consent, outside_posts["post"].to_list(), stored_posts.height)

    @property
    def is_total(self) -> bool:
        """Whether no post of the participant would remain."""
        return len(self.post_ids) == self.stored_count

    def format_summary(self) -> str:
        """Return a sentence with the period and the number of posts outside it."""
        period = self.consent.format_period()
        if self.consent.timezone:
            period += f", in {format_timezone(self.consent.timezone)}"
        proportion = "which is all of them" if self.is_total else f"out of {self.stored_count:,}"
        return (
            f"The study holds {pluralize(len(self.post_ids), 'post')} of {self.name} outside this period "
            f"({period}), {proportion}."
        )

    def format_question(self) -> str:
        """Return the confirmation prompt."""
        posts = pluralize(len(self.post_ids), "post")
        return f"{self.format_summary()} Erase {posts} with any reviews? This cannot be undone."

    def check_confirmed(self, erase_outside: bool, erase_count: int | None) -> None:
        """Check that the user has confirmed the erasure, if there is any post to erase.

        Raises:
            InputError: `erase_outside` is false.
            UnconfirmedErasureError: `erase_count` is not the number of posts to erase. It may be None unless
                `is_total`.
        """
        if not self.post_ids:
            return
        if not erase_outside:
            raise InputError(
                t"{self.format_summary()} Check the dates, or erase those posts and their reviews with "
                t"{Parameter('erase_outside', True)}."
            )
        needs_count = erase_count is not None or self.is_total
        if needs_count and erase_count != len(self.post_ids):
            raise UnconfirmedErasureError(self)


class UnconfirmedErasureError(InputError):
    """`erase_count` does not confirm `erasure`. An interactive caller can prompt the user and retry."""

    def __init__(self, erasure: Erasure) -> None:
        super().__init__(
            t"{erasure.format_summary()} Nothing was erased. Check the dates, and if they are right, confirm with "
            t"{Parameter('erase_count', len(erasure.post_ids))}."
        )
        self.erasure = erasure
