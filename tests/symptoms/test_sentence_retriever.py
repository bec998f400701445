from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import SYMPTOM_SENTENCES, raises_input_error

from symptrace.encoders.encoder import Encoder
from symptrace.symptoms.catalogue import SYMPTOM_IDS, Symptom
from symptrace.symptoms.prefilters.base import Prefilter
from symptrace.symptoms.prefilters.linear import BUCKET_COUNT, LinearPrefilter, compute_hashed_features
from symptrace.symptoms.prefilters.registry import PREFILTER_CLASSES
from symptrace.symptoms.retrievers import sentences as sentences_module
from symptrace.symptoms.retrievers.base import EVIDENCE_SCHEMA
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.description import ContextParams
from symptrace.symptoms.retrievers.migrations import VERSION_1_DESCRIPTION
from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.utils.progress import redirect_progress

SLEEP = "I can't sleep at night."
CRYING = "I keep crying."
ITALIAN = "Non riesco a dormire la night da settimane e sono molto stanca di tutto questo."
POSTS = pl.DataFrame(
    [
        ("", "The bakery opens on Monday."),
        (CRYING, "🙂 Nice cake. I can’t **sleep** at night."),
        ("", f"> {SLEEP}\nThe shop sells bread."),
        ("", f"> What have you been doing with the garden?\n{ITALIAN}"),
        (None, "https://example.org/i-keep-crying"),
        (CRYING, None),
    ],
    schema=["title", "text"],
    orient="row",
)


class LengthPrefilter(Prefilter):
    """Passes the sentences of at least `min_length` characters."""

    kind = "length"

    def __init__(self, min_length):
        self.min_length = min_length

    def compute_margins(self, sentences):
        return sentences.str.len_chars().to_numpy()[:, None].astype(np.float32) - self.min_length

    def to_tree(self):
        return {"min_length": self.min_length}

    @classmethod
    def from_tree(cls, tree):
        return cls(tree["min_length"])


@pytest.fixture(scope="module")
def bundle():
    """A head that detects one sentence for each of two symptoms, and a prefilter that passes the word "night"."""
    head = np.zeros((384, 22))
    embeddings = Encoder(VERSION_1_DESCRIPTION.encoder).embed_texts([SLEEP, CRYING])
    for symptom_id, embedding in zip(("sleep", "crying"), embeddings, strict=True):
        head[:, SYMPTOM_IDS.index(symptom_id)] = 10 * embedding / (embedding @ embedding)
    prefilter_weights = np.zeros((BUCKET_COUNT, 2))
    prefilter_weights[compute_hashed_features(pl.Series(["night"])).indices, 0] = 4
    return RetrieverBundle(
        description=VERSION_1_DESCRIPTION,
        adapter={},
        head=head,
        bias=np.full(22, -8),
        thresholds=np.full(21, 0.5),
        prefilter=LinearPrefilter(prefilter_weights, bias=[0, 0], thresholds=[1, 1]),
    )


def test_evidence_is_the_authors_sentence_verbatim(bundle):
    evidence = SentenceRetriever(bundle).retrieve_findings(POSTS).evidence
    assert evidence.schema == pl.Schema(EVIDENCE_SCHEMA)
    assert evidence.drop("score").rows() == [
        (1, "crying", "title", 0, 14, CRYING),
        (1, "sleep", "text", 13, 40, "I can’t **sleep** at night."),
        (5, "crying", "title", 0, 14, CRYING),
    ]
    # Without context, each sentence has a logit of 2. Its passage subtracts at most 1.5.
    assert evidence["score"][2] == pytest.approx(0.881, abs=1e-3)
    assert evidence["score"][:2].is_between(0.622, 0.87).all()


def test_post_score_is_the_sentence_maximum_and_nan_for_a_foreign_post(bundle):
    retriever = SentenceRetriever(bundle)
    findings = retriever.retrieve_findings(POSTS)
    sentences = [CRYING, "🙂 Nice cake.", SLEEP]
    maxima = retriever.score_sentences(pl.Series(sentences), pl.Series([" ".join(sentences)] * 3)).max(axis=0)
    assert np.array_equal(findings.scores[1], maxima[:21])
    assert findings.overall == pytest.approx([0, maxima[21], 0, np.nan, 0, 0.881], abs=0.01, nan_ok=True)
    assert np.isnan(findings.scores[3]).all()
    assert not findings.scores[4].any()


def test_fast_pass_scores_only_the_sentences_that_pass_the_prefilter(bundle):
    full_pass = SentenceRetriever(bundle).retrieve_findings(POSTS)
    fast_pass = SentenceRetriever(bundle, fast=True).retrieve_findings(POSTS)
    assert fast_pass.evidence.equals(full_pass.evidence.filter(symptom="sleep"))
    assert np.array_equal(fast_pass.overall, [0, full_pass.evidence["score"][1], 0, np.nan, 0, 0], equal_nan=True)
    assert SentenceRetriever(bundle, fast=True, strictness=10).retrieve_findings(POSTS).evidence.is_empty()


def test_catalogue_context_and_prefilter_come_from_the_bundle(bundle, monkeypatch):
    monkeypatch.setitem(PREFILTER_CLASSES, LengthPrefilter.kind, LengthPrefilter)
    description = replace(
        bundle.description,
        symptoms=(Symptom("insomnia", "Insomnia", ("insomnia",)), Symptom("tears", "Tears", ("tears",))),
        context=ContextParams(min_score=0.1, max_logit_shift=0),
    )
    columns = [SYMPTOM_IDS.index("sleep"), SYMPTOM_IDS.index("crying"), -1]
    arrays = {"head": bundle.head[:, columns], "bias": bundle.bias[columns], "thresholds": [0.5, 0.5]}
    tree = replace(bundle, description=description, prefilter=LengthPrefilter(20), **arrays).to_tree()
    findings = SentenceRetriever(RetrieverBundle.from_tree(tree), fast=True).retrieve_findings(POSTS)
    assert findings.scores.shape == (POSTS.height, 2)
    assert findings.evidence.select("symptom", "score").rows() == [("insomnia", pytest.approx(0.881, abs=1e-3))]


def test_bundle_for_an_undetectable_language_is_rejected(bundle):
    with raises_input_error("languages en, fi, but"):
        SentenceRetriever(replace(bundle, description=replace(bundle.description, languages=("en", "fi"))))


def test_cache_key_depends_on_the_bundle_and_on_every_setting(bundle):
    default = RetrieverBundle.load_default()
    retrievers = [
        SentenceRetriever(default),
        SentenceRetriever(bundle),
        SentenceRetriever(replace(default, quantization=None)),
        SentenceRetriever(default, fast=True),
        SentenceRetriever(default, fast=True, strictness=1),
        SentenceRetriever(default, gpu=True),
        SentenceRetriever(default, context=False),
    ]
    assert len({retriever.cache_key for retriever in retrievers}) == len(retrievers)


@pytest.mark.parametrize(("fast", "expected_rows"), [(False, [0, 1, 2, 5]), (True, [1])])
def test_score_posts_equals_retrieve(bundle, fast, expected_rows):
    retriever = SentenceRetriever(bundle, fast=fast)
    findings = retriever.retrieve_findings(POSTS)
    rows, scores, _ = retriever.score_posts(POSTS)
    assert rows.tolist() == expected_rows
    assert np.array_equal(scores, np.column_stack([findings.scores, findings.overall])[rows])


def test_scores_are_independent_of_other_posts_and_of_batch_sizes(bundle, monkeypatch):
    retriever = SentenceRetriever(bundle)
    expected = retriever.retrieve_findings(POSTS)
    single_post_scores = np.vstack([retriever.retrieve_findings(post).scores for post in POSTS.iter_slices(1)])
    assert np.array_equal(single_post_scores, expected.scores, equal_nan=True)
    for name, size in (("_BATCH_BYTES", 150), ("_THREAD_BATCH_BYTES", 40), ("_ENCODER_BATCH_SIZE", 2)):
        monkeypatch.setattr(sentences_module, name, size)
    progress = []
    with redirect_progress(lambda _, fraction: progress.append(fraction)):
        batched = retriever.retrieve_findings(POSTS)
    assert np.array_equal(batched.scores, expected.scores, equal_nan=True)
    assert batched.evidence.equals(expected.evidence)
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx(1)


def test_passage_is_skipped_only_if_no_symptom_can_reach_its_min_score():
    retriever = SentenceRetriever()
    sentences = pl.Series(["I am so tired.", "I feel awful."])
    passages = sentences + " " + " ".join(SYMPTOM_SENTENCES[:3])
    without_context = retriever.score_sentences(sentences)
    with_context = retriever.score_sentences(sentences, passages)
    is_raised = with_context[:, :-1] > without_context[:, :-1]
    assert is_raised.any()
    assert (retriever.score_sentences(sentences, passages, min_scores=1) == without_context).all()
    for row, symptom_index in np.argwhere(is_raised):
        min_scores = np.where(np.arange(21) == symptom_index, with_context[row, symptom_index], 1)
        assert (retriever.score_sentences(sentences, passages, min_scores)[row] == with_context[row]).all()


def test_empty_input_gives_empty_results(bundle):
    retriever = SentenceRetriever(bundle, fast=True)
    findings = retriever.retrieve_findings(POSTS.clear())
    assert findings.scores.shape == (0, 21)
    assert findings.evidence.is_empty()
    assert retriever.score_posts(POSTS.clear())[1].shape == (0, 22)
    assert retriever.score_sentences(pl.Series([], dtype=pl.String)).shape == (0, 22)
