import logging
import zipfile
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
from support import NEUTRAL_SENTENCES, SYMPTOM_SENTENCES, generate_cohort, raises_input_error, run_symptrace

import symptrace
from symptrace.cli.flags import format_for_terminal
from symptrace.readers.loading import read_corpus
from symptrace.symptoms import search
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.text.sentences import split_sentences

SLEEP = SYMPTOM_SENTENCES[1]
CRYING = SYMPTOM_SENTENCES[2]
DOC_TEMPLATE = "<DOC>\n\t<DOCNO>{}</DOCNO>\n\t<PRE>We moved.</PRE>\n\t<TEXT>{}</TEXT>\n\t<POST></POST>\n</DOC>\n"


def write_trec_file(path, sentences_by_id):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(DOC_TEMPLATE.format(*item) for item in sentences_by_id.items()), encoding="utf-8")
    return path


def test_command_writes_a_run_that_evaluate_scores(tmp_path):
    write_trec_file(tmp_path / "in/s_1.trec", {f"a_{post}_0": text for post, text in enumerate(NEUTRAL_SENTENCES)})
    write_trec_file(tmp_path / "in/s_2.trec", {"b_0_0": SLEEP, "b_0_1": CRYING, "b_0_2": "..."})
    process = run_symptrace("search", "in", "--out", "run", "--sentences", "sentences.csv", cwd=tmp_path)
    assert process.stdout == "Ranked 12 sentences for each of 21 symptoms. Wrote run.\n"
    assert "the prefilter left none out" in process.stderr
    assert "sentences with no words: 1" in process.stderr
    lines = [line.split(" ") for line in (tmp_path / "run").read_text().splitlines()]
    first_sleep_line = lines[15 * 12]
    assert first_sleep_line[:4] + first_sleep_line[5:] == ["16", "Q0", "b_0_0", "0001", "symptrace"]
    table = pl.read_csv(tmp_path / "sentences.csv")
    assert [np.float32(line[4]) for line in lines] == table["score"].cast(pl.Float32).to_list()
    first_crying_row = table.filter(symptom="crying", rank=1).select("query", "id", "subject", "sentence", "before")
    assert first_crying_row.rows() == [(10, "b_0_1", "b", CRYING, "We moved.")]
    (tmp_path / "qrels").write_text("query,doc_id,relevant\n16,b_0_0,True\n16,a_7_0,False\n10,b_0_1,True\n")
    assert symptrace.evaluate(tmp_path / "run", tmp_path / "qrels")["ap"] == 1


def test_ids_contain_no_spaces_and_identify_the_sentence():
    subject_ids = {"s1_00": "Ann Lee", "s1_01": "Ann%20Lee", "s1_02": "zoë_1\u2003x"}
    posts = generate_cohort(1, 4, 6).with_columns(pl.col("subject").replace(subject_ids))
    ranking = symptrace.search(posts).filter(query=1)
    corpus = read_corpus(posts)
    assert ranking["id"].n_unique() == ranking.height == split_sentences(corpus.posts).height
    assert ranking["id"].str.contains("^[!-~]+$").all()
    for sentence_id, sentence, before, after in ranking.select("id", "sentence", "before", "after").iter_rows():
        subject, post_number, sentence_number = sentence_id.rsplit("_", 2)
        post = corpus.posts.filter(subject=unquote(subject), post=int(post_number))
        padded_sentences = ["", *split_sentences(post)["sentence"], ""]
        assert padded_sentences[int(sentence_number) - 1 : int(sentence_number) + 2] == [before, sentence, after]


def test_ranking_equals_brute_force_for_any_batching():
    [frame] = search.iter_post_sentences(read_corpus(generate_cohort(2, 6)).posts)
    ranking, _ = search.rank_sentences([frame], 7)
    batched_ranking, _ = search.rank_sentences(frame.reverse().iter_slices(40), 7, min_candidate_count=None)
    assert batched_ranking.equals(ranking)
    passages = frame["before"] + " " + frame["sentence"] + " " + frame["after"]
    scores = SentenceRetriever().score_sentences(frame["sentence"], passages)
    for query in range(1, 22):
        expected = sorted(zip(scores[:, query - 1].tolist(), frame["id"], strict=True), reverse=True)[:7]
        assert ranking.filter(query=query).select("score", "id").rows() == expected


def test_prefiltered_source_still_fills_every_list():
    texts = [SLEEP, *(f"Bus number {number} goes to the market." for number in range(200))]
    [frame] = search.iter_post_sentences(read_corpus(pl.DataFrame({"subject": "a", "text": texts})).posts)
    ranking, counts = search.rank_sentences(frame.iter_slices(64), 20, min_candidate_count=30)
    assert (counts.sentence_count, counts.candidate_count, ranking.height) == (201, 30, 21 * 20)
    assert ranking.filter(query=16)["sentence"][0] == SLEEP
    summary = format_for_terminal(counts.format_summary())
    assert "that passed the prefilter, and the" in summary
    assert "(--exhaustive gives it all)" in summary
    reversed_ranking, _ = search.rank_sentences([frame.reverse()], 20, min_candidate_count=30)
    assert reversed_ranking.equals(ranking)


def test_mixed_sources_are_deduplicated_by_id(tmp_path, caplog):
    caplog.set_level(logging.INFO, "symptrace")
    trec_path = write_trec_file(tmp_path / "a.trec", {"b_0_0": SLEEP, "c_0_0": CRYING})
    with zipfile.ZipFile(tmp_path / "copy.zip", "w") as archive:
        archive.write(trec_path, "a.trec")
    italian = "Non riesco a dormire la notte e sono molto stanca di tutto quello che succede a casa."
    posts = pl.DataFrame({"subject": "a", "text": [NEUTRAL_SENTENCES[0], italian]})
    ranking = symptrace.search([trec_path, tmp_path / "copy.zip", posts])
    assert sorted(ranking.filter(query=16)["id"]) == ["a_1_1", "b_0_0", "c_0_0"]
    assert "sentences in an unsupported language: 1" in caplog.text


def test_cluster_ranking_equals_the_local_ranking(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(search, "_CANDIDATE_BATCH_SIZE", 20)
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as cluster:
        cluster_ranking = symptrace.search(generate_cohort(2, 6), depth=5, cluster=cluster.scheduler_address)
    assert cluster_ranking.equals(symptrace.search(generate_cohort(2, 6), depth=5))


@pytest.mark.parametrize(
    ("read_options", "expected_ids"),
    [
        ({"authors": "C"}, {"c_0_0"}),
        ({"drop_diagnoses": True}, {"b_0_0", "c_0_0"}),
        ({"authors": "b", "drop_diagnoses": True}, {"b_0_0"}),
    ],
)
def test_read_options_select_the_same_trec_sentences_as_in_convert(tmp_path, read_options, expected_ids):
    sentences = {"c_0_0": CRYING, "b_0_0": SLEEP, "b_1_0": "I was diagnosed with depression last year."}
    source = write_trec_file(tmp_path / "a.trec", sentences)
    ranking = symptrace.search(source, **read_options)
    assert set(ranking["id"]) == expected_ids
    posts = symptrace.convert(source, **read_options)
    assert set(ranking.select("subject", "sentence").rows()) == set(posts.select("subject", "text").rows())


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (SLEEP, {"depth": 0}, "--depth.* from 1 to 10,000, not 0"),
        (SLEEP, {"run_name": "my run"}, "no spaces"),
        (SLEEP, {"sentences": "words.txt"}, "follows its extension"),
        ("Non riesco a dormire la notte e sono stanca di tutto.", {}, "no sentence in a supported language"),
        ("...", {}, "no sentence in a supported language"),
        ("<DOCNO>", {}, "line 1: expected a <DOC>"),
    ],
)
def test_invalid_input_writes_no_file(tmp_path, text, settings, message):
    source = write_trec_file(tmp_path / "a.trec", {"a_0_0": text})
    source.write_text(source.read_text().replace("We moved.", ""))
    with raises_input_error(message):
        symptrace.search(source, tmp_path / "run", **settings)
    assert list(tmp_path.iterdir()) == [source]


def test_output_cannot_replace_a_source(tmp_path):
    source = write_trec_file(tmp_path / "a.trec", {"a_0_0": SLEEP})
    with raises_input_error("inputs are never replaced"):
        symptrace.search(source, source)


def test_trec_files_in_a_nested_archive_are_rejected(tmp_path):
    source = write_trec_file(tmp_path / "a.trec", {"a_0_0": SLEEP})
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in/inner.zip", "w") as archive:
        archive.write(source, "a.trec")
    with raises_input_error("Name that archive"):
        symptrace.search(tmp_path / "in")
