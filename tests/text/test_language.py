import numpy as np
import polars as pl
import pytest

from symptrace.text.clauses import find_supported_clauses
from symptrace.text.code_switching import detect_foreign_texts
from symptrace.text.language import classify_posts
from symptrace.text.language_set import ENGLISH_ONLY
from symptrace.text.writer_language import select_foreign_posts

SPANISH = "No puedo dormir desde hace semanas y estoy muy cansada de todo esto."
FOREIGN_TEXTS = [
    SPANISH,
    SPANISH.upper(),
    f"{SPANISH} Ayer vimos The Matrix en casa de mi hermana. " * 50,
    "Ich kann in der Nacht nicht mehr schlafen, was mich sehr müde macht.",
    "Je suis tellement fatigué de tout en ce moment, on verra demain.",
    "Het is al weken zo dat ik niet meer kan slapen en we zijn moe.",
    "Não aguento mais essa vida, estou muito cansado de tudo.",
    "aku capek banget sama semuanya, pengen tidur terus",
    "Я очень устал и больше не могу спать",
    "我最近总是睡不着觉，什么都不想做",
    "मुझे कई दिनों से नींद नहीं आ रही है और मैं बहुत थक गया हूँ",
]
ASSESSABLE_TEXTS = [
    None,
    "",
    "estoy triste",
    "I have not slept properly for weeks and I am exhausted.",
    "im so tired, no energy, no sleep, no appetite, kms",
    "omg bruh ngl im sooo ded rn fr fr lmaooo smh tbh idk",
    "ah dinnae ken whit tae dae wi masel ony mair, pure scunnered",
    "I no fit sleep again, dis life don tire me well well",
    "hahahahahahaha hahahahah ahahahahaha hahahahahah",
    "😭" * 40,
    "sad https://example.org/no-puedo-dormir-desde-hace-semanas-y-estoy-muy-cansada",
    f"so sad\n> {SPANISH}",
    "```\nvoid dormir(int semanas) { cansada = todo + esto * nunca / siempre; }\n```",
    f"{SPANISH} {SPANISH} I want to kill myself. {SPANISH}",
]


def detect_non_english(texts):
    return detect_foreign_texts(texts, ENGLISH_ONLY)


@pytest.mark.parametrize("text", FOREIGN_TEXTS, ids=range(len(FOREIGN_TEXTS)))
def test_non_english_text_is_detected(text):
    assert detect_non_english(pl.Series([text])).tolist() == [True]


@pytest.mark.parametrize("text", ASSESSABLE_TEXTS, ids=range(len(ASSESSABLE_TEXTS)))
def test_short_ambiguous_and_partly_english_text_is_not_flagged(text):
    assert detect_non_english(pl.Series([text])).tolist() == [False]


def test_results_are_in_input_order():
    expected = [False] * len(ASSESSABLE_TEXTS) + [True] * len(FOREIGN_TEXTS)
    assert detect_non_english(pl.Series([*ASSESSABLE_TEXTS, *FOREIGN_TEXTS])).tolist() == expected
    assert detect_non_english(pl.Series([])).shape == (0,)


def find_foreign_posts(posts):
    subject_indices = np.unique(posts["subject"].to_list(), return_inverse=True)[1]
    return select_foreign_posts(subject_indices, classify_posts(posts, ENGLISH_ONLY)["class"])


def compute_foreign_mask(*texts):
    return find_foreign_posts(pl.DataFrame({"subject": "a", "title": "", "text": texts})).tolist()


SHORT_ENGLISH = ["ok", "lol", "ngl fr fr", "tired af", "hahaha", "kms", "Pokémon", "😭", r"¯\_(ツ)_/¯", "ಠ_ಠ", "bruh"]
ENGLISH = "I have not slept properly for weeks and I am exhausted."


@pytest.mark.parametrize("text", ["死にたい", "累", "Мне плохо", "أنا متعب", "죽고 싶어", "नींद नहीं", "lol 我不想活了"])
def test_short_post_in_another_script_is_foreign_in_an_english_history(text):
    assert compute_foreign_mask(text, *[ENGLISH] * 20) == [True] + [False] * 20


@pytest.mark.parametrize(
    "history",
    [
        ["Ya no aguanto.", "Estoy fatal", "Me siento sola."],
        ["Voglio morire.", "Non dormo più.", "Piango sempre."],
        ["Ich kann nicht mehr.", "Bin so müde."],
        ["Chcę umrzeć.", "Nie mogę spać."],
        ["ok", "😭", "fatal", SPANISH],
    ],
)
def test_short_posts_of_a_foreign_writer_are_foreign(history):
    assert all(compute_foreign_mask(*history))


def test_short_posts_of_an_english_writer_are_not_foreign():
    assert not any(compute_foreign_mask(*SHORT_ENGLISH))
    assert [text for text in SHORT_ENGLISH if compute_foreign_mask(text)[0]] == []
    assert not any(compute_foreign_mask(*SHORT_ENGLISH, ENGLISH, ENGLISH, SPANISH)[:-1])


def test_english_posts_of_a_bilingual_writer_are_not_foreign():
    assert compute_foreign_mask("No puedo dormir.", SPANISH, "ok", *[ENGLISH] * 4) == [True, True] + [False] * 5


def test_subjects_are_classified_separately_in_any_row_order():
    posts = pl.DataFrame({"subject": list("abab"), "title": "", "text": ["ok", "ok", SPANISH, ENGLISH]})
    assert find_foreign_posts(posts).tolist() == [True, False, True, False]
    assert find_foreign_posts(posts.clear()).shape == (0,)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("estoy muy cansada de todo esto, I hate myself", ["I hate myself"]),
        ("ich kann nicht mehr I want to die und das ist so", ["I want to die"]),
        ("眠れない。I can’t stop crying.もう嫌だ", ["I can’t stop crying."]),
        ("la verdad, I don't, like, want to die", ["I don't, like, want to die"]),
        ("Не могу спать, i wanna die", ["i wanna die"]),
        ("giornata davvero pesante al lavoro I want to die", ["I want to die"]),
        ("Ayer vimos una película en casa", []),
    ],
)
def test_english_clause_spans_exclude_foreign_words(sentence, expected):
    (spans,) = find_supported_clauses([sentence], [""], ENGLISH_ONLY)
    assert [sentence[start:end] for start, end in spans] == expected
