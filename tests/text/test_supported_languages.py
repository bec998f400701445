"""Language identification for a bundle that names five languages."""

import random
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from scipy.special import softmax

import symptrace
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.text.code_switching import select_supported_text
from symptrace.text.language import classify_posts
from symptrace.text.language_identifier import get_identifier
from symptrace.text.sentences import normalize_sentences, split_sentences

LANGUAGES = ("en", "es", "pt", "fr", "de")
SUPPORTED_POSTS = {
    "en": ["I want to die.", "cant sleep again lol", "Lovely weather in Madrid during this afternoon"],
    "es": ["Quiero morirme.", "No puedo dormir.", "ya no doy mas con esta semana", "que sueño tengo #monday #TheMood"],
    "pt": ["Quero morrer.", "Não consigo dormir.", "nao aguento mais nada kkkk", "to mt cansada hj"],
    "fr": ["Je veux mourir.", "J'en peux plus.", "jsuis trop fatigue de tout ca mdr"],
    "de": ["Ich will sterben.", "Kann nicht schlafen.", "was hast du in berlin gemacht", "bin so muede heute"],
}
FOREIGN_POSTS = tomllib.loads(Path(__file__).with_name("foreign_posts.toml").read_text("utf-8"))
ITALIAN = "Da settimane non ho più voglia di fare niente, nemmeno di alzarmi dal letto"
STATEMENT = "I want to kill myself"


@pytest.fixture(autouse=True)
def use_five_languages(monkeypatch):
    bundle = RetrieverBundle.load_default()
    multilingual = replace(bundle, description=replace(bundle.description, languages=LANGUAGES))
    monkeypatch.setattr(RetrieverBundle, "load_default", lambda: multilingual)


def screen_histories(histories, **options):
    rows = [{"subject": f"s{index:03}", "text": text} for index, texts in enumerate(histories) for text in texts]
    scores = symptrace.screen(pl.DataFrame(rows), **options).scores
    return scores.select("language", pl.col("overall").is_not_null()).rows()


def select_sentences(text):
    posts = pl.DataFrame({"title": "", "text": [text]})
    sentences = split_sentences(posts)
    sentences = sentences.with_columns(text=normalize_sentences(sentences["sentence"]))
    return select_supported_text(posts, sentences, LANGUAGES)[0]["sentence"].to_list()


@pytest.mark.parametrize(("posts_by_code", "is_assessed"), [(SUPPORTED_POSTS, True), (FOREIGN_POSTS, False)])
def test_a_single_post_gets_its_language_and_is_assessed_only_if_that_is_supported(posts_by_code, is_assessed):
    expected = {text: (code, is_assessed) for code, texts in posts_by_code.items() for text in texts}
    assert dict(zip(expected, screen_histories([[text] for text in expected]), strict=True)) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "la verdad es que ya no puedo más con todo esto, I want to kill myself",
        "ich kann nicht mehr I want to die und das ist so",
        "não aguento mais, estoy harta, j'en ai marre",
        "mala madre yo, les di nuggets dos dias seguidos",
    ],
)
def test_sentence_that_mixes_supported_languages_stays_whole(sentence):
    assert select_sentences(sentence) == [sentence]


@pytest.mark.parametrize(
    "clause", [STATEMENT, "quiero morirme", "não aguento mais", "je veux mourir", "ich will sterben"]
)
@pytest.mark.parametrize(
    "foreign", [f"{ITALIAN}. {ITALIAN}", "Я очень устал и больше не могу спать", "もう何週間も眠れていません"]
)
def test_supported_clause_of_a_foreign_post_is_read(foreign, clause):
    assert select_sentences(f"{foreign}, {clause}") == [clause]


@pytest.mark.parametrize("text", [ITALIAN, "Voglio morire.", "Vull morir.", "Ik wil dood.", "Я хочу умереть."])
def test_foreign_statement_is_not_read(text):
    assert select_sentences(text) == []


def test_one_borrowed_word_does_not_make_a_clause():
    assert select_sentences("Non riesco a dormire la night da settimane e sono molto stanca di tutto questo.") == []


def test_foreign_post_with_evidence_in_a_supported_clause_is_assessed():
    histories = [[f"{ITALIAN}. {ITALIAN}, {clause}" for clause in (STATEMENT, "thank you all")]]
    assert screen_histories(histories) == [("it", True), ("it", False)]


def test_undecidable_posts_take_the_language_of_their_writer():
    histories = [["ok", "triste", "😭", text] for text in ("Não consigo dormir.", "No puedo dormir.", ITALIAN)]
    assert screen_histories(histories) == [
        (code if has_words else None, code != "it") for code in ("pt", "es", "it") for has_words in (1, 1, 0, 1)
    ]


def test_keywords_assess_only_english_but_name_every_language(vectors):
    histories = [[STATEMENT], ["No puedo dormir desde hace semanas y estoy muy cansada."]]
    assert screen_histories(histories, retriever="keywords", vectors=vectors) == [("en", True), ("es", False)]


def test_study_stores_and_exports_the_language(tmp_path):
    study_path = tmp_path / "a.study"
    texts = [f"{ITALIAN}. {ITALIAN}, {STATEMENT}", ITALIAN, "Hoy he ido al mercado con mi abuela.", STATEMENT]
    symptrace.study_add(study_path, pl.DataFrame({"subject": "a", "text": texts}), "P1")
    symptrace.study_export(study_path, evidence=tmp_path / "evidence.csv")
    evidence = pl.read_csv(tmp_path / "evidence.csv").filter(symptom="suicidal_thoughts")
    assert evidence.select("post", "language").rows() == [(1, "it"), (4, "en")]
    assert symptrace.study_list(study_path)["assessed"].to_list() == [3]


def test_classification_does_not_depend_on_the_batch():
    texts = [text for texts in (*SUPPORTED_POSTS.values(), *FOREIGN_POSTS.values()) for text in texts] + [
        None,
        "",
        "😭",
    ]
    random.Random(0).shuffle(texts)
    posts = pl.DataFrame({"title": "", "text": texts})
    batches = [classify_posts(batch, LANGUAGES) for batch in posts.iter_slices(7)]
    assert np.array_equal(np.concatenate(batches), classify_posts(posts, LANGUAGES))


def test_batch_identifier_equals_py3langid():
    reference = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    texts = ["", "q", *(text.lower() for texts in FOREIGN_POSTS.values() for text in texts), ""]
    identifier = get_identifier()
    logits, scales = identifier.compute_logits(pl.Series(texts))
    for text, probabilities in zip(texts, softmax(logits * scales, axis=1), strict=True):
        expected = dict(reference.rank(text))
        for code in (*LANGUAGES, "it", "ru"):
            assert probabilities[identifier.labels.index(code)] == pytest.approx(expected[code], abs=1e-4)
