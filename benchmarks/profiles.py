"""Report the profiles of controls and positives by the length of their history, from saved scores or evidence.

symptrace screen train.parquet --scores scores.parquet
python benchmarks/profiles.py scores.parquet train-labels.csv

The options of the risk rule take several values, and each combination gets a row. Choose them on a training split.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import polars as pl
from timing import print_row

from symptrace.symptoms import profiles
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID, SYMPTOM_IDS
from symptrace.symptoms.retrievers.bundle import RetrieverBundle

LONG_HISTORY_POSTS = 1000
POST_COUNT_RANGES = {
    "up to 100": (1, 100),
    "101 to 300": (101, 300),
    "301 to 1,000": (301, LONG_HISTORY_POSTS),
    "over 1,000": (LONG_HISTORY_POSTS + 1, 10**9),
}
MIN_SYMPTOM_COUNT = 3


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="The CSV or Parquet file of `screen --scores` or `--evidence`.")
    parser.add_argument("labels", type=Path, help="A table with `subject` and `label`.")
    parser.add_argument("--posts", type=Path, help="The posts of an evidence file. All count as assessed.")
    parser.add_argument("--plain-score", type=float, nargs="+", default=[profiles.RISK_PLAIN_SCORE])
    parser.add_argument("--background-rate", type=float, nargs="+", default=[profiles.RISK_BACKGROUND_RATE])
    parser.add_argument("--significance-level", type=float, nargs="+", default=[profiles.RISK_SIGNIFICANCE_LEVEL])
    return parser


def scan_table(path: Path) -> pl.LazyFrame:
    table = pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_csv(path, infer_schema_length=None)
    return table.cast({"subject": pl.String})


def select_evidence(scores: pl.LazyFrame) -> pl.LazyFrame:
    """Return `subject, post, symptom, score` for each post score that reaches the installed bundle's threshold."""
    bundle = RetrieverBundle.load_default()
    return pl.concat(
        scores.select("subject", "post", symptom=pl.lit(symptom_id), score=pl.col(symptom_id).cast(pl.Float32)).filter(
            pl.col("score") >= threshold
        )
        for symptom_id, threshold in zip(bundle.symptom_ids, bundle.thresholds, strict=True)
    )


def compute_subjects(posts: pl.DataFrame, evidence: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Return the profile, the risk scores and the `label` of each labelled subject."""
    subjects = profiles.compute_profiles(posts["subject"].unique(), posts, evidence, SYMPTOM_IDS)
    subjects = subjects.join(profiles.compute_risk_scores(evidence), on="subject", how="left").fill_null(0)
    return subjects.join(labels.select("subject", "label"), on="subject")


def format_shares(subjects: pl.DataFrame, condition: pl.Expr) -> list[str]:
    """Return the share of the controls, and that of the positives, for whom `condition` holds."""
    masks = (subjects.filter(label=label).select(condition).to_series() for label in (0, 1))
    return [f"{mask.sum()} of {len(mask)} ({mask.mean() or 0:.1%})" for mask in masks]


def print_lengths(subjects: pl.DataFrame) -> None:
    conditions = {
        f"{MIN_SYMPTOM_COUNT} or more symptoms": pl.col("symptoms") >= MIN_SYMPTOM_COUNT,
        "a suicidal sentence to review": pl.col("risk_score_max") > 0,
        f"{SUICIDAL_THOUGHTS_ID} = 1": pl.col(SUICIDAL_THOUGHTS_ID) == 1,
    }
    print_row("posts", *(f"{group} with {name}" for name in conditions for group in ("controls", "positives")))
    for name, bounds in POST_COUNT_RANGES.items():
        group = subjects.filter(pl.col("posts").is_between(*bounds))
        print_row(name, *(share for condition in conditions.values() for share in format_shares(group, condition)))


def print_risk_rules(subjects: pl.DataFrame, *parameter_values: Sequence[float]) -> None:
    groups = ("controls over 1,000 posts", "positives over 1,000 posts", "all controls", "all positives")
    print_row("plain score", "background rate", "significance level", *groups)
    totals = subjects.select("risk_score_max", "risk_score_sum", "assessed")
    for parameters in product(*parameter_values):
        ruled = subjects.with_columns(present=profiles.is_risk_present(*totals.to_numpy().T, *parameters))
        long_histories = ruled.filter(pl.col("posts") > LONG_HISTORY_POSTS)
        is_present = pl.col("present")
        print_row(*map(str, parameters), *format_shares(long_histories, is_present), *format_shares(ruled, is_present))


def main(argv: Sequence[str] | None = None) -> None:
    parser = create_parser()
    arguments = parser.parse_args(argv)
    table = scan_table(arguments.table)
    if "symptom" not in table.collect_schema():
        posts = table.select("subject", assessed=pl.col("overall").is_not_null())
        evidence = select_evidence(table)
    elif arguments.posts:
        posts = scan_table(arguments.posts).select("subject", assessed=True)
        evidence = table.select("subject", "post", "symptom", "score")
    else:
        parser.error("An evidence file does not have the lengths of the histories. Give --posts.")
    subjects = compute_subjects(posts.collect(), evidence.collect(), scan_table(arguments.labels).collect())
    print_lengths(subjects)
    print()
    print_risk_rules(subjects, arguments.plain_score, arguments.background_rate, arguments.significance_level)


if __name__ == "__main__":
    main()
