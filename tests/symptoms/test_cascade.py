"""The convolutional prefilter, with a small seeded random network, and the three settings of `screen`."""

import importlib
import pickle
import string
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from support import NEUTRAL_SENTENCES, SYMPTOM_SENTENCES, generate_cohort, raises_input_error

import symptrace
from symptrace.symptoms.catalogue import SYMPTOM_IDS
from symptrace.symptoms.prefilters import convolutional
from symptrace.symptoms.prefilters.convolutional import ConvolutionalPrefilter
from symptrace.symptoms.prefilters.network import quantize_network
from symptrace.symptoms.prefilters.tokenizer import PrefilterTokenizer
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.symptoms.retrievers.sentences import SentenceRetriever

SENTENCES = pl.Series([*SYMPTOM_SENTENCES, *NEUTRAL_SENTENCES])
POSTS = pl.DataFrame({"subject": "ann", "title": "", "text": SENTENCES})
TOKENS = ("<unk>", "▁", "▁nao", "▁the", *string.ascii_lowercase)
TOKENIZER = PrefilterTokenizer(TOKENS, np.full(len(TOKENS), -3))
WEIGHT_SHAPES = {"first": (12, 8, 3), "second": (12, 12, 3), "hidden": (16, 24), "output": (22, 16)}


def compute_float_activations(arrays, token_ids):
    """The reference implementation, for one sentence."""
    activations = {}
    values = arrays["embeddings"][token_ids]
    for name in ("first", "second"):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, ((1, 1), (0, 0))), 3, axis=0)
        values = np.maximum(np.einsum("tik,oik->to", windows, arrays[f"{name}.weight"]) + arrays[f"{name}.bias"], 0)
        activations[name] = values.max(axis=0)
    pooled = np.concatenate([activations["first"], activations["second"]])
    hidden = np.maximum(arrays["hidden.weight"] @ pooled + arrays["hidden.bias"], 0)
    return activations | {"hidden": hidden, "output": arrays["output.weight"] @ hidden + arrays["output.bias"]}


@pytest.fixture(scope="module")
def arrays():
    rng = np.random.default_rng(0)
    arrays = {"embeddings": rng.normal(size=(len(TOKENS), 8))}
    for name, shape in WEIGHT_SHAPES.items():
        arrays[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        arrays[f"{name}.bias"] = rng.normal(size=shape[0]) / 2
    arrays["output.bias"] -= 2
    activations = [compute_float_activations(arrays, ids) for ids in TOKENIZER.encode_texts(SENTENCES)]
    return arrays | {f"{name}.range": np.max([row[name] for row in activations], axis=0) for name in WEIGHT_SHAPES}


@pytest.fixture(scope="module")
def prefilter(arrays):
    """Passes about half of `SENTENCES`, and about a quarter at the fast strictness."""
    embeddings, layers = quantize_network(arrays)
    zeros = np.zeros(22)
    prefilter = ConvolutionalPrefilter(
        tokenizer=TOKENIZER, embeddings=embeddings, layers=layers, thresholds=zeros, fast_margins=zeros
    )
    threshold, fast_threshold = np.quantile(prefilter.compute_margins(SENTENCES).max(axis=1), [0.5, 0.75])
    return replace(prefilter, thresholds=zeros + threshold, fast_margins=zeros + fast_threshold - threshold)


@pytest.fixture(scope="module")
def bundle(prefilter):
    return replace(RetrieverBundle.load_default(), prefilter=prefilter)


@pytest.fixture
def default_bundle(bundle, monkeypatch):
    monkeypatch.setattr(RetrieverBundle, "load_default", lambda: bundle)


def test_tokenizer_ignores_case_accents_and_spacing():
    texts = pl.Series(["Não  THE", "nao the", "na\u0303o\tthe", "x 你", "", None])
    assert TOKENIZER.encode_texts(texts) == [[2, 3], [2, 3], [2, 3], [1, TOKENS.index("x"), 1, 0], [0], [0]]
    assert texts[0] == "Não  THE"


def test_quantized_network_agrees_with_floating_point(arrays, prefilter):
    expected = np.array([compute_float_activations(arrays, ids)["output"] for ids in TOKENIZER.encode_texts(SENTENCES)])
    logits = logit(prefilter.estimate_probabilities(prefilter.compute_margins(SENTENCES)))
    assert logits == pytest.approx(expected, abs=0.1)
    assert np.abs(logits - expected).mean() < 0.15 * expected.std(axis=0).mean()


@settings(max_examples=25)
@given(st.lists(st.text("aeNÃo ▁你\0\n", max_size=12) | st.sampled_from(SENTENCES.to_list()), max_size=20))
def test_margins_are_independent_of_the_batch(prefilter, texts):
    sentences = pl.Series(texts, dtype=pl.String)
    margins = prefilter.compute_margins(sentences)
    assert margins.shape == (len(texts), 22)
    for index, row in enumerate(margins):
        assert np.array_equal(prefilter.compute_margins(sentences[index : index + 1])[0], row)


def test_margins_are_independent_of_batch_sizes(prefilter, monkeypatch):
    sentences = pl.concat([SENTENCES] * 9)
    expected = prefilter.compute_margins(sentences)
    monkeypatch.setattr(convolutional, "_BATCH_SIZE", 50)
    monkeypatch.setattr(convolutional, "_BATCH_TOKENS", 40)
    assert np.array_equal(prefilter.compute_margins(sentences), expected)


def test_saved_and_pickled_prefilters_give_equal_margins(bundle, tmp_path):
    expected = bundle.prefilter.compute_margins(SENTENCES)
    bundle.save(tmp_path)
    loaded = RetrieverBundle.load(tmp_path)
    assert loaded.digest == bundle.digest
    for copy in (loaded.prefilter, pickle.loads(pickle.dumps(bundle.prefilter))):
        assert np.array_equal(copy.compute_margins(SENTENCES), expected)


def test_calibration_keeps_each_required_share_of_findings(arrays, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training")
    rng = np.random.default_rng(0)
    texts = pl.Series(["".join(rng.choice(list(string.ascii_lowercase), 9)) for _ in range(2000)])
    is_finding = rng.random((len(texts), 21)) < 0.05
    is_labelled = np.arange(len(texts)) < 500
    prefilter = importlib.import_module("prefilter_distillation").build_prefilter(
        arrays | {"tokens": np.array(TOKENS), "log_probabilities": TOKENIZER.log_probabilities},
        texts,
        is_finding,
        np.full(21, 0.5),
        texts,
        min_recall=np.where(is_labelled, 0.7, 0.5),
        min_suicidal_recall=0.8,
        min_fast_recall=0.4,
    )
    is_kept = is_finding & prefilter.select_sentences(texts)[:, None]
    suicidal_column = SYMPTOM_IDS.index("suicidal_thoughts")
    assert 0.8 <= is_kept[:, suicidal_column].sum() / is_finding[:, suicidal_column].sum() < 0.85
    assert is_kept[is_labelled].sum() / is_finding[is_labelled].sum() >= 0.7
    assert is_finding[prefilter.select_sentences(texts, prefilter.fast_strictness)].sum() / is_finding.sum() >= 0.4
    assert prefilter.fast_strictness[suicidal_column] == 0 < prefilter.fast_strictness.max()


def test_passed_sentences_keep_the_encoders_scores_and_the_others_get_estimates(bundle):
    is_passed = bundle.prefilter.select_sentences(SENTENCES)
    scores = SentenceRetriever(bundle, fast=True).score_sentences(SENTENCES)
    assert np.array_equal(scores[is_passed], SentenceRetriever(bundle).score_sentences(SENTENCES)[is_passed])
    probabilities = bundle.prefilter.estimate_probabilities(bundle.prefilter.compute_margins(SENTENCES))[~is_passed]
    estimates = scores[~is_passed, :-1]
    is_low = probabilities[:, :-1] < 0.9 * bundle.thresholds
    assert is_low.any()
    assert np.array_equal(estimates[is_low], probabilities[:, :-1][is_low])
    assert np.array_equal(scores[:, -1], scores.max(axis=1))


def test_estimates_are_never_evidence_and_a_post_without_words_scores_zero(bundle):
    output = bundle.prefilter.layers["output"]
    layers = bundle.prefilter.layers | {"output": replace(output, bias=output.bias + 20 / output.scale)}
    confident_bundle = replace(bundle, prefilter=replace(bundle.prefilter, layers=layers))
    posts = pl.DataFrame({"title": "", "text": [SYMPTOM_SENTENCES[0], "https://example.org", "123"]})
    findings = SentenceRetriever(confident_bundle, fast=True, strictness=100).retrieve_findings(posts)
    assert findings.evidence.is_empty()
    assert (findings.scores[0] < bundle.thresholds).all()
    assert findings.scores[0] == pytest.approx(bundle.thresholds, rel=0.02)
    assert not findings.scores[1:].any()


def test_post_score_is_the_maximum_of_encoded_and_estimated_sentences_in_any_batch(bundle):
    retriever = SentenceRetriever(bundle, fast=True, context=False)
    posts = pl.DataFrame({"title": SENTENCES, "text": SENTENCES.reverse()})
    scores = retriever.retrieve_findings(posts).scores
    single_scores = np.vstack([retriever.retrieve_findings(post).scores for post in POSTS.iter_slices(1)])
    assert np.array_equal(scores, np.maximum(single_scores, single_scores[::-1]))
    assert retriever.retrieve_findings(posts.clear()).scores.shape == (0, 21)


@pytest.mark.usefixtures("default_bundle")
def test_each_setting_finds_a_subset_of_the_slower_one_and_is_named_in_the_report(tmp_path):
    findings = []
    for name, options in {"fast": {"fast": True}, "cascade": {}, "exhaustive": {"exhaustive": True}}.items():
        findings.append(set(symptrace.screen(POSTS, report=tmp_path / name, **options).evidence.rows()))
        assert f"Retriever: sentences ({name}: " in (tmp_path / name / "index.html").read_text(encoding="utf-8")
    assert findings[0] < findings[1] < findings[2]


def test_settings_have_different_cache_keys(bundle):
    fast_options = {"fast": True, "strictness": bundle.prefilter.fast_strictness}
    assert len({SentenceRetriever(bundle, **options).cache_key for options in ({}, {"fast": True}, fast_options)}) == 3


def test_exhaustive_and_fast_together_are_refused():
    with raises_input_error("--exhaustive .* --fast"):
        symptrace.screen(POSTS, exhaustive=True, fast=True)


@pytest.mark.usefixtures("default_bundle")
def test_search_ranks_with_the_encoders_scores():
    assert symptrace.search(POSTS, depth=5).equals(symptrace.search(POSTS, depth=5, exhaustive=True))


def test_evidence_model_predicts_alike_after_saving(bundle, monkeypatch, tmp_path):
    permissive_prefilter = replace(bundle.prefilter, thresholds=bundle.prefilter.thresholds - 5)
    permissive_bundle = replace(bundle, prefilter=permissive_prefilter)
    monkeypatch.setattr(RetrieverBundle, "load_default", lambda: permissive_bundle)
    model = symptrace.train(generate_cohort(1), "evidence")
    model.save(tmp_path / "evidence.model")
    posts = generate_cohort(2)
    expected = symptrace.predict(model, posts)
    assert symptrace.predict(tmp_path / "evidence.model", posts).equals(expected)
