"""Measure time and memory as the input grows, and on inputs of unusual shapes.

    python benchmarks/scale.py COHORT {tenfold [COMMAND...] | longer | shapes | screening}

A COMMAND is convert, screen, search, or train, predict or replay with a method, as in train:duplex.
COHORT is as for methods.py. The inputs are generated from it in a temporary directory, which needs about 6 GB.
Polars is imported inside functions, because a child's peak memory starts from its parent's.
"""

import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import METHODS, Arguments, ProcessResult, print_row, run_symptrace

SUFFIX_WORDS = ("then", "too", "though", "here", "now", "still", "again", "also", "yet", "anyway")


def generate_inputs(write_inputs: Callable[[Path, Path], None], cohort: Path, directory: Path) -> None:
    """Run `write_inputs` in a separate process, which keeps this one small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        executor.submit(write_inputs, cohort, directory).result()


def write_copies(cohort: Path, directory: Path) -> None:
    """Write one and ten times the subjects, in shuffled rows. Each copy's sentences end in a different word."""
    import polars as pl

    from symptrace.io.table_writers import open_table_writer

    labels = pl.read_csv(cohort / "*-labels.csv")
    posts = pl.read_parquet(cohort / "*.parquet").join(labels, on="subject")
    for copy_count in (1, 10):
        with open_table_writer(directory / f"{copy_count}.parquet") as append_rows:
            for copy_index, word in enumerate(SUFFIX_WORDS[:copy_count]):
                subject = pl.format("{}_{}", "subject", (pl.int_range(pl.len()) + copy_index) % copy_count)
                texts = pl.col("title", "text").str.replace_all(r"(\w)([.!?]+(?:\s|$)|$)", f"$1 {word}$2")
                append_rows(posts.with_columns(subject, texts).sample(fraction=1, shuffle=True, seed=copy_index))


def write_shapes(cohort: Path, directory: Path) -> None:
    import polars as pl

    posts = pl.read_parquet(cohort / "test.parquet")
    index = pl.int_range(pl.len())
    long_posts = posts.head(100_000).group_by(post=index // 1000).agg(pl.first("time"), pl.col("text").str.join(" "))
    shapes = {
        "10 posts": posts.head(10),
        "one subject with 200,000 posts": posts.head(200_000).with_columns(subject=pl.lit("a")),
        "100,000 subjects with one post": posts.head(100_000).with_columns(subject=index.cast(pl.String)),
        "100 posts of 120 kB": long_posts.select("time", "text", subject=pl.col("post") // 10),
        "histories of 500": posts.head(20_000).with_columns(subject=index // 500),
        "histories of 5000": posts.head(200_000).with_columns(subject=index // 5000),
        "2,000 posts": posts.head(2_000).with_columns(subject=pl.lit("a")),
        "60 histories": posts.filter(pl.col("subject").rle_id() < 60),
    }
    for name, shape in shapes.items():
        shape.write_parquet(directory / f"{name}.parquet")


def ensure_model(cohort: Path, directory: Path, method: str) -> Path:
    """Return the path of the model for `method`, training it first if the file does not exist."""
    model_path = directory / f"{method}.model"
    if not model_path.exists():
        training_set: Arguments = [cohort / "train.parquet", "--labels", cohort / "train-labels.csv"]
        run_symptrace("train", *training_set, "--method", method, "--out", model_path)
    return model_path


def format_usage(result: ProcessResult) -> str:
    return f"{result.seconds:.1f} s, {result.peak_gigabytes:.2f} GB"


def compare_sources(name: str, command: Arguments, small_source: Path, large_source: Path) -> None:
    small_result = run_symptrace(*command, small_source)
    large_result = run_symptrace(*command, large_source)
    ratio = large_result.seconds / small_result.seconds
    print_row(name, format_usage(small_result), format_usage(large_result), f"{ratio:.1f}")


def measure_tenfold(cohort: Path, directory: Path, *command_names: str) -> None:
    generate_inputs(write_copies, cohort, directory)
    output_path = directory / "out.parquet"
    commands: dict[str, Arguments] = {
        "convert": ["convert", "--out", output_path],
        **{f"train:{method}": ["train", "--method", method, "--out", directory / "model"] for method in METHODS},
        **{
            f"{command}:{method}": [command, directory / f"{method}.model", "--out", output_path]
            for command in ("predict", "replay")
            for method in METHODS
        },
        "screen": ["screen", "--fast", "--scores", output_path],
        "search": ["search", "--out", directory / "run"],
    }
    print_row("command", "the cohort", "ten times", "ratio")
    for name in command_names or commands:
        command, _, method = name.partition(":")
        if command in ("predict", "replay"):
            ensure_model(cohort, directory, method)
        compare_sources(name, commands[name], directory / "1.parquet", directory / "10.parquet")


def measure_longer_histories(cohort: Path, directory: Path) -> None:
    generate_inputs(write_shapes, cohort, directory)
    outputs: Arguments = ["--out", directory / "out.csv", "--trace", directory / "trace.parquet"]
    short_source = directory / "histories of 500.parquet"
    long_source = directory / "histories of 5000.parquet"
    print_row("replay with a score after each post", "40 histories of 500", "of 5,000", "ratio")
    for method in ("bag-of-words", "symptom-vote", "duplex"):
        compare_sources(
            method, ["replay", ensure_model(cohort, directory, method), *outputs], short_source, long_source
        )


def measure_shapes(cohort: Path, directory: Path) -> None:
    generate_inputs(write_shapes, cohort, directory)
    output_path = directory / "out.parquet"
    commands: dict[str, Arguments] = {
        "convert": ["convert", "--out", output_path],
        "screen --fast": ["screen", "--fast", "--scores", output_path],
    }
    for method in ("symptom-vote", "duplex"):
        commands[f"replay {method}"] = ["replay", ensure_model(cohort, directory, method), "--out", output_path]
    print_row("input", *commands)
    for name in ("10 posts", "one subject with 200,000 posts", "100,000 subjects with one post", "100 posts of 120 kB"):
        results = [run_symptrace(*command, directory / f"{name}.parquet") for command in commands.values()]
        print_row(name, *map(format_usage, results))


def measure_screening(cohort: Path, directory: Path) -> None:
    generate_inputs(write_shapes, cohort, directory)
    run_symptrace("screen", directory / "10 posts.parquet")  # warms the encoder cache
    history_result = run_symptrace("screen", directory / "2,000 posts.parquet")
    print_row("screen of one person's 2,000 posts", f"{history_result.seconds:.1f} s")
    source = directory / "60 histories.parquet"
    settings = {"exhaustive": ["--exhaustive"], "cascade": [], "fast": ["--fast"]}
    seconds = {
        name: run_symptrace("screen", source, "--evidence", directory / f"{name}.parquet", *options).seconds
        for name, options in settings.items()
    }
    import polars as pl

    for name in settings:
        symptoms = pl.read_parquet(directory / f"{name}.parquet")["symptom"].to_list()
        print_row(
            f"60 histories, {name}",
            f"{seconds[name]:.1f} s",
            f"{len(symptoms)} findings",
            f"{symptoms.count('suicidal_thoughts')} for suicidal thoughts",
        )


BENCHMARKS: dict[str, Callable[..., None]] = {
    "tenfold": measure_tenfold,
    "longer": measure_longer_histories,
    "shapes": measure_shapes,
    "screening": measure_screening,
}

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[2] not in BENCHMARKS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work_directory:
        BENCHMARKS[sys.argv[2]](Path(sys.argv[1]), Path(work_directory), *sys.argv[3:])
