"""The outcome of an import."""

from dataclasses import dataclass

from symptrace.corpus.summary import ReadSummary
from symptrace.study.participants import Consent
from symptrace.utils.formatting import pluralize


@dataclass(frozen=True)
class ImportResult:
    """The outcome of `study_add`. `str()` formats it for the user.

    Attributes:
        participant: The pseudonym as it is stored.
        number: The participant's id in the study.
        read_summary: The summary of reading the sources.
        new: The number of posts that were added.
        known: The number of posts that were already in the study.
        edited: How many of `known` had a different wording, which was stored and scored.
        differing: How many of `known` had an earlier or shorter wording, which was ignored.
        outside: The number of posts that were skipped because they are not dated within the consent period.
        erased: The number of stored posts that were erased because they are outside the consent period.
        rescored: The number of stored posts that were rescored because another retriever bundle had scored them.
        not_assessed: How many of `new` are in an unsupported language.
        import_id: The id of the import, which `study_undo_import` takes.
        platforms: The platforms of the posts. A table's posts may have none.
        consent: The participant's consent after the import.
    """

    participant: str
    number: int
    read_summary: ReadSummary
    new: int
    known: int
    edited: int
    differing: int
    outside: int
    erased: int
    rescored: int
    not_assessed: int
    import_id: int
    platforms: list[str]
    consent: Consent

    def __str__(self) -> str:
        count_by_label = {
            "Already in the study": self.known,
            "Of those, worded differently here, and scored again": self.edited,
            "Of those, in an earlier or shorter wording here, and left as stored": self.differing,
            "Not dated within the period consented to, and not stored": self.outside,
            "Stored before, outside that period, and now erased": self.erased,
            "Stored before, and scored again by this version": self.rescored,
            "Not assessed, because their language is not supported": self.not_assessed,
        }
        lines = (f"{label}: {count:,}" for label, count in count_by_label.items() if count)
        return "\n  ".join(
            [f"Added {pluralize(self.new, 'post')} to {self.participant}.", *lines, f"Import id: {self.import_id}"]
        )

    def format_log_event(self) -> str:
        """Return the import's line in the study's log."""
        count_by_label = {"edited": self.edited, "erased": self.erased, "scored again": self.rescored}
        details = [f"{count:,} {label}" for label, count in count_by_label.items() if count]
        return ", ".join([f"{pluralize(self.new, 'post')} added", *details])
