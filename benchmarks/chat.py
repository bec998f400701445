"""False alarms on everyday chat, and recall on statements that are broken over two messages.

Usage: python benchmarks/chat.py FILE [--source realtalk] [--count 3000] [--fast]

FILE is a Parquet table with `source` and `text`, whose rows of one source are chat messages. It has no senders or
times, so all rows are read as one unbroken run. If they are shuffled, every message has an unrelated context.
"""

import argparse
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from evidence_checks import SUICIDAL_COLUMN, read_check_set

from symptrace.corpus.chat import add_preceding_text
from symptrace.symptoms.catalogue import SYMPTOM_IDS
from symptrace.symptoms.retrievers.sentences import SentenceRetriever

START_TIME = datetime(2025, 1, 1, tzinfo=UTC)


def detect_symptoms(retriever: SentenceRetriever, texts: list[str], run_length: int) -> np.ndarray:
    """Return whether each of `texts` is evidence of each symptom, when they are sent in runs of `run_length`."""
    times = [START_TIME + timedelta(seconds=index) for index in range(len(texts))]
    conversations = [str(index // run_length) for index in range(len(texts))]
    posts = pl.DataFrame({"title": "", "text": texts, "time": times, "conversation": conversations})
    return np.nan_to_num(retriever.retrieve_findings(add_preceding_text(posts)).scores) >= retriever.thresholds


def report_false_alarms(retriever: SentenceRetriever, name: str, texts: list[str], run_length: int) -> None:
    start = time.process_time()
    is_flagged = detect_symptoms(retriever, texts, run_length)
    counts = {"suicidal": is_flagged[:, SUICIDAL_COLUMN].sum(), "any symptom": is_flagged.any(axis=1).sum()}
    rates = ", ".join(f"{label} {1e4 * count / len(texts):.1f} ({count})" for label, count in counts.items())
    print(f"{name}: per 10,000 of {len(texts):,} messages: {rates}; {time.process_time() - start:.1f} CPU s")


def report_recall(retriever: SentenceRetriever, chat_texts: pl.Series) -> None:
    """Print how many statements are found alone, after a chat message, and after each is cut at its middle word."""
    pairs = read_check_set("checks/pairs")
    cells = range(pairs.height), [SYMPTOM_IDS.index(symptom) for symptom in pairs["symptom"]]
    unsplit_count = detect_symptoms(retriever, pairs["evidence"].to_list(), 1)[cells].sum()
    print(f"Of {pairs.height} statements, found whole: {unsplit_count}")
    runs = [text for run in zip(chat_texts, pairs["evidence"], strict=False) for text in run]
    print(f"  after an unrelated message: {detect_symptoms(retriever, runs, 2)[1::2][cells].sum()}")
    word_lists = pairs["evidence"].str.split(" ").to_list()
    halves = [" ".join(half) for words in word_lists for half in (words[: len(words) // 2], words[len(words) // 2 :])]
    for name, run_length in (("alone", 1), ("with context", 2)):
        is_found = detect_symptoms(retriever, halves, run_length)
        print(f"  in two messages, {name}: {(is_found[::2] | is_found[1::2])[cells].sum()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--source", default="realtalk")
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--fast", action="store_true", help="Use the prefilter, as `screen` does by default.")
    arguments = parser.parse_args()
    texts = pl.scan_parquet(arguments.file).filter(source=arguments.source).head(arguments.count).collect()["text"]
    retriever = SentenceRetriever(fast=arguments.fast)
    report_false_alarms(retriever, "Each message alone", texts.to_list(), 1)
    report_false_alarms(retriever, "With context", texts.to_list(), len(texts))
    unpunctuated_texts = texts.str.to_lowercase().str.strip_chars_end(".!? ").to_list()
    report_false_alarms(retriever, "With context, no final punctuation", unpunctuated_texts, len(texts))
    report_recall(retriever, texts)


if __name__ == "__main__":
    main()
