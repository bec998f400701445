"""Time the review app's responses on large studies, idle and during an import, and the demo's first page.

    python benchmarks/app.py [SHAPE...]

Posts are sampled from the demo's, which are scored only once, and a tenth of them contain evidence. The import goes
through the upload route. The model is the default method, trained on the examples.
"""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl
from timing import EXAMPLES_DIRECTORY, SYMPTRACE_COMMAND, print_row

import symptrace
from symptrace.study.database import Study
from symptrace.study.demo import generate_fictional_posts
from symptrace.study.imports import enrol_participant, insert_posts
from symptrace.study.participants import Consent
from symptrace.study.scoring import store_findings
from symptrace.symptoms.retrievers.base import Findings
from symptrace.symptoms.retrievers.sentences import SentenceRetriever


class StudyShape(NamedTuple):
    participant_count: int
    posts_per_participant: int
    text_repeat_count: int  # repetitions of a post's 260 characters, with their evidence
    iteration_count: int  # requests to each page
    imported_post_count: int = 0


SHAPES = {
    "usual": StudyShape(200, 2000, text_repeat_count=1, iteration_count=40, imported_post_count=20_000),
    "long-history": StudyShape(1, 200_000, text_repeat_count=1, iteration_count=10),
    "long-posts": StudyShape(1, 50, text_repeat_count=4000, iteration_count=10),
    "crowd": StudyShape(5000, 20, text_repeat_count=1, iteration_count=10),
}
PAGES = {
    "participants": "/",
    "overview": "/participants/{}",
    "overview, PHQ-9 and a period": "/participants/{}?by=phq9&first=2022-01-01",
    "evidence": "/participants/{}/evidence",
    "posts": "/participants/{}/posts",
    "posts, searched": "/participants/{}/posts?words=the",
    "report": "/participants/{}/report",
    "model": "/participants/1/model",
    "withdraw": "/participants/{}/withdraw",
    "add": "/add",
    "study": "/study",
}
PADDING = " The ferry left on time, and the crossing was calm all the way." * 3 + " "
EVIDENCE_POST_SHARE = 0.1
REVIEW_ATTRIBUTE = re.compile(r"data-review='([^']*)'")
PENDING_ATTRIBUTE = "data-pending"  # on a page whose background job is still running
rng = np.random.default_rng(0)


def repeat_evidence(evidence: pl.DataFrame, texts: pl.Series, repeat_count: int) -> pl.DataFrame:
    """Return the evidence of `texts` after each is padded and repeated `repeat_count` times."""
    copies = evidence.join(pl.DataFrame({"copy_index": range(repeat_count)}), how="cross")
    copies = copies.filter((pl.col("field") == "text") | (pl.col("copy_index") == 0))
    padded_length = texts.str.len_chars().gather(copies["row"]) + len(PADDING)
    return copies.with_columns(pl.col("start", "end") + pl.col("copy_index") * padded_length)


def build_study(path: Path, shape: StudyShape) -> None:
    pool = generate_fictional_posts().select("title", "text").unique(maintain_order=True)
    findings = SentenceRetriever().retrieve_findings(pool)
    has_evidence = np.isin(np.arange(pool.height), findings.evidence["row"])
    probabilities = np.where(
        has_evidence, EVIDENCE_POST_SHARE / has_evidence.sum(), (1 - EVIDENCE_POST_SHARE) / (~has_evidence).sum()
    )
    pool_evidence = repeat_evidence(findings.evidence, pool["text"], shape.text_repeat_count)
    pool = pool.with_columns(text=pl.Series([(text + PADDING) * shape.text_repeat_count for text in pool["text"]]))
    post_count = shape.posts_per_participant
    times = pl.linear_space(datetime(2020, 1, 1, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC), post_count, eager=True)
    digests = pl.int_range(post_count).cast(pl.String).str.zfill(24)
    with Study(path, create=True).write_transaction() as db:
        for participant_index in range(shape.participant_count):
            rows = rng.choice(pool.height, post_count, p=probabilities)
            rows[0] = has_evidence.argmax()  # so that every participant has a sentence to review
            posts = pool[rows].with_columns(
                time=times,
                digest=digests,
                source_id=None,
                platform=None,
                conversation=None,
                is_date=False,
                kind=pl.lit("post"),
            )
            post_indices = pl.DataFrame({"row": pl.Series(rows, dtype=pl.UInt32)}).with_row_index("post_index")
            evidence = pool_evidence.join(post_indices, on="row").with_columns(row="post_index")
            sampled_findings = Findings(findings.scores[rows], findings.overall[rows], evidence)
            participant_id = enrol_participant(db, f"P{participant_index:03}", Consent(), None)
            store_findings(db, participant_id, insert_posts(db, participant_id, posts), sampled_findings)


@contextmanager
def start_server(*arguments: str | Path) -> Iterator[httpx.Client]:
    """Run `serve` or `demo` in a child process, and yield an authenticated client."""
    command = [*SYMPTRACE_COMMAND, *arguments, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            with print_duration(f"The first page of {arguments[0]}"):
                url = next(line for line in process.stdout if line.startswith("http")).strip()
                origin = url.split("/?")[0]
                client = httpx.Client(base_url=origin, headers={"Origin": origin}, trust_env=False, timeout=600)
                client.base_url = client.get(url, follow_redirects=True).raise_for_status().url
            yield client
        finally:
            process.terminate()


@contextmanager
def print_duration(label: str) -> Iterator[None]:
    start_time = time.perf_counter()
    yield
    print(f"{label}: {time.perf_counter() - start_time:.1f} s", flush=True)


def measure_pages(
    client: httpx.Client, participant_count: int, should_continue: Callable[[int], bool]
) -> dict[str, list[float]]:
    """Return the latencies of each request, in seconds, repeating them all while `should_continue(iteration)`."""
    latencies = defaultdict(list)

    def send_request(name: str, method: str, url: str, body: object = None) -> httpx.Response:
        start_time = time.perf_counter()
        response = client.request(method, url, json=body).raise_for_status()
        latencies[name].append(time.perf_counter() - start_time)
        return response

    for _ in itertools.takewhile(should_continue, itertools.count()):
        participant_id = int(rng.integers(participant_count)) + 1
        pages = {name: send_request(name, "GET", url.format(participant_id)).text for name, url in PAGES.items()}
        mark = json.loads(next(REVIEW_ATTRIBUTE.finditer(pages["evidence"]))[1])["mark"]
        send_request("whole post", "GET", f"/participants/{participant_id}/posts?post={mark['post']}")
        response = send_request("review", "POST", "/reviews", {"mark": mark, "verdict": "rejected"})
        send_request("undo", "POST", f"/reviews/{response.json()['review_id']}/undo")
    return latencies


def measure_pages_during_import(client: httpx.Client, shape: StudyShape) -> dict[str, list[float]]:
    texts = [
        f"On day {day} the ferry left on time and the crossing was calm." for day in range(shape.imported_post_count)
    ]
    with print_duration("The import"):
        upload = pl.DataFrame({"text": texts}).write_csv()
        response = client.post("/imports", params={"participant": "new", "name": "new.csv"}, content=upload)
        preview_url = client.base_url.copy_with(path=response.raise_for_status().json()["redirect_url"])
        while PENDING_ATTRIBUTE in client.get(preview_url).text:
            time.sleep(0.1)
        client.post(f"{preview_url}/confirm", json={"version": 1}).raise_for_status()
        latencies = measure_pages(
            client, shape.participant_count, lambda index: index == 0 or PENDING_ATTRIBUTE in client.get("/").text
        )
    assert f"Added {shape.imported_post_count:,} posts" in client.get("/").text
    return latencies


def measure_study(path: Path, shape: StudyShape, model_path: Path) -> None:
    with start_server("serve", path, "--model", model_path) as client:
        with print_duration("A participant's first page"):
            client.get("/participants/1").raise_for_status()
        with print_duration("The model's first reading of a history"):
            while PENDING_ATTRIBUTE in client.get(PAGES["model"]).raise_for_status().text:
                time.sleep(0.1)
        runs = {"alone": measure_pages(client, shape.participant_count, lambda index: index < shape.iteration_count)}
        with print_duration("A table of everyone"):
            client.get("/study/windows.csv").raise_for_status()
        if shape.imported_post_count:
            runs["importing"] = measure_pages_during_import(client, shape)
        with print_duration("A withdrawal"):
            client.post("/participants/1/withdraw", json={"name": "P000"}).raise_for_status()
    print_row("Milliseconds", *(f"{statistic}, {run}" for run in runs for statistic in ("Median", "95th percentile")))
    for name in runs["alone"]:
        percentiles = [value for latencies in runs.values() for value in np.percentile(latencies[name], [50, 95])]
        print_row(name, *(round(1000 * seconds) for seconds in percentiles))


def main(shape_names: list[str]) -> None:
    with start_server("demo"):
        pass
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model")
        symptrace.train(
            EXAMPLES_DIRECTORY / "train.csv", labels=EXAMPLES_DIRECTORY / "train-labels.csv", out=model_path
        )
        for name in shape_names:
            study_path = Path(directory, name)
            build_study(study_path, SHAPES[name])
            print(f"\n{name}: {SHAPES[name]}, {study_path.stat().st_size / 1e6:.0f} MB")
            measure_study(study_path, SHAPES[name], model_path)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
