"""The `screen` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import symptrace
from symptrace.cli.common import (
    Beta,
    Catalogue,
    Cluster,
    Gpu,
    Sources,
    Vectors,
    add_read_options,
    create_table_option,
    print_line,
    print_table,
    sanitize_terminal_text,
)
from symptrace.utils.formatting import format_truncated_list, pluralize

if TYPE_CHECKING:
    from symptrace.api.screen import Screening

_MAX_DETAILED_SUBJECTS = 10
_MAX_EXAMPLE_CHARACTERS = 110


@add_read_options
def screen(
    sources: Sources,
    scores: Annotated[Path | None, create_table_option("post, with a score for each symptom")] = None,
    evidence: Annotated[Path | None, create_table_option("sentence and symptom that reaches its threshold")] = None,
    profiles: Annotated[Path | None, create_table_option("subject, with the symptoms that are present")] = None,
    windows: Annotated[Path | None, create_table_option("subject and two-week window, with evidence counts")] = None,
    sightings: Annotated[Path | None, create_table_option("subject and symptom, with first and last times")] = None,
    report: Annotated[Path | None, Option(metavar="DIR", help="Write an HTML report to this directory.")] = None,
    retriever: Annotated[str, Option(metavar="sentences|keywords", help="How evidence is found.")] = "sentences",
    exhaustive: Annotated[bool, Option("--exhaustive", help="Encode every sentence, without the prefilter.")] = False,
    fast: Annotated[bool, Option("--fast", help="Use a stricter prefilter: quicker, but it misses more.")] = False,
    phq9: Annotated[bool, Option("--phq9", help="Group profiles, windows and sightings by PHQ-9 item.")] = False,
    vectors: Vectors = None,
    catalogue: Catalogue = None,
    beta: Beta = None,
    cluster: Cluster = None,
    gpu: Gpu = False,
    **read_options: object,
) -> None:
    """Find evidence of each symptom. Needs no training."""
    result = symptrace.screen(
        sources,
        scores=scores,
        evidence=evidence,
        profiles=profiles,
        windows=windows,
        sightings=sightings,
        report=report,
        retriever=retriever,
        exhaustive=exhaustive,
        fast=fast,
        phq9=phq9,
        vectors=vectors,
        catalogue=catalogue,
        beta=beta,
        cluster=cluster,
        gpu=gpu,
        keep=False,
        **read_options,
    )
    if result.profiles.height <= _MAX_DETAILED_SUBJECTS:
        _print_subjects(result)
    else:
        _print_totals(result)
    print("\nThis is evidence for a professional to review, not a diagnosis. It can be wrong, and it can miss things.")


def _print_subjects(result: Screening) -> None:
    """Print each subject's symptoms with an example: risk symptoms first, then present ones, then by post count."""
    from symptrace.symptoms.profiles import RISK_SYMPTOM_IDS

    examples = {(row["subject"], row["symptom"]): row["sentence"] for row in result.examples.iter_rows(named=True)}
    for subject, post_count, present_count in result.profiles.select("subject", "posts", "symptoms").iter_rows():
        sightings = result.sightings.filter(subject=subject).rows(named=True)
        sightings.sort(key=lambda row: (row["symptom"] not in RISK_SYMPTOM_IDS, -row["present"], -row["posts"]))
        if present_count is None:
            status = "not assessed"
        elif present_count:
            status = f"evidence for {present_count} of {len(result.ids)} symptoms"
        else:
            status = "no repeated evidence" if sightings else "no evidence"
        if any(row["symptom"] in RISK_SYMPTOM_IDS and not row["present"] for row in sightings):
            risk_status = "possible suicidal thoughts to review"
            status = f"{risk_status}, and {status}" if present_count else risk_status
        print_line(f"{subject} ({pluralize(post_count, 'post')}): {status}")
        for sighting in sightings:
            line = f"    {sighting['symptom']}, {pluralize(sighting['posts'], 'post')}"
            if not sighting["present"]:
                line += ", to review" if sighting["symptom"] in RISK_SYMPTOM_IDS else ", too few to count"
            if example := examples.get((subject, sighting["symptom"])):
                line += f": “{sanitize_terminal_text(example, max_length=_MAX_EXAMPLE_CHARACTERS)}”"
            print(line)


def _print_totals(result: Screening) -> None:
    """Print each symptom's totals, the subjects with the most symptoms, and those with a risk symptom."""
    from symptrace.symptoms.profiles import RISK_SYMPTOM_IDS

    profiles = result.profiles
    post_counts = dict(result.sightings.select("symptom", "posts").group_by("symptom").sum().rows())
    rows = [
        (symptom_id, f"{profiles[symptom_id].sum():,}", f"{post_counts.get(symptom_id, 0):,}")
        for symptom_id in result.ids
    ]
    print_table(("symptom", "subjects with it present", "posts with evidence"), rows)
    ranked = profiles.filter(profiles["symptoms"] > 0).sort("symptoms", descending=True, maintain_order=True)
    if ranked.height:
        labels = (f"{subject} ({count})" for subject, count in ranked.select("subject", "symptoms").iter_rows())
        print(f"\nMost symptoms: {sanitize_terminal_text(format_truncated_list(labels))}.")
    risk_sightings = result.sightings.filter(result.sightings["symptom"].is_in(RISK_SYMPTOM_IDS))
    if risk_sightings.height:
        subjects = risk_sightings.sort("present", "posts", descending=True, maintain_order=True)["subject"]
        print_line(f"A sentence that may show suicidal thoughts: {format_truncated_list(subjects)}.")
    if uncounted_count := (risk_sightings["present"] == 0).sum():
        print(f"The profile has 0 for {uncounted_count:,} of them, whose sentences are weak or few. Review those too.")
    print("--evidence FILE writes the sentences, and --report DIR pages to read.")
