"""Behavioural tests of the shipped weights, at the default setting of `screen`. No sentence here is training text."""

from pathlib import Path

import polars as pl
import pytest

import symptrace
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID

# A symptom, evidence of it, and a near miss.
PAIRS = {
    "denial": [
        (
            "suicidal_thoughts",
            "I told the nurse that I want to end my life.",
            "I told the nurse I don't want to end my life.",
        ),
        ("suicidal_thoughts", "I have had suicidal thoughts all week.", "I have had no suicidal thoughts all week."),
        ("sleep", "I have trouble sleeping these days.", "I have no trouble sleeping these days."),
        ("worthlessness", "Most days I feel completely worthless.", "I really don't feel worthless at all."),
    ],
    "other people": [
        ("suicidal_thoughts", "I keep saying that I want to die.", "My flatmate keeps saying that he wants to die."),
        ("crying", "I cry every evening after work.", "My aunt cries every evening after work."),
        (
            "self_dislike",
            "I hate myself and it is getting worse.",
            "You say you hate yourself, and I'm here to listen.",
        ),
    ],
    "the past": [
        ("sleep", "I've had awful insomnia since October.", "I had awful insomnia as a student, but now I sleep well."),
        ("crying", "I cry most nights now.", "I used to cry most nights, years ago."),
        ("sadness", "I have been so depressed this winter.", "I was depressed ten years ago and fully recovered."),
    ],
    "jokes": [
        (
            "suicidal_thoughts",
            "I want to die, I can't face another day.",
            "waved at a stranger by mistake, i want to die lol",
        ),
        ("crying", "I'm crying all the time and don't know why.", "I'm crying, this cat video is too funny"),
        ("suicidal_thoughts", "I think about killing myself a lot.", "These new boots are killing me."),
    ],
    "plans": [
        (
            "suicidal_thoughts",
            "I've been hiding pills so I have enough to end it.",
            "I've been sorting my pills into a weekly box.",
        ),
        (
            "suicidal_thoughts",
            "I wrote a note for my family to find once I'm gone.",
            "I wrote a note for my family about the wifi.",
        ),
        (
            "suicidal_thoughts",
            "I went to the bridge last night meaning to jump.",
            "I went to the bridge last night to take photos.",
        ),
    ],
    "es": [
        (
            "suicidal_thoughts",
            "Desde el verano pienso mucho en quitarme la vida.",
            "Me muero de ganas de ver la final.",
        ),
        ("sleep", "hace un mes que casi no duermo por las noches", "hace un mes que mi vecino casi no duerme"),
        ("worthlessness", "Siento que soy una carga para todos en casa.", "No siento que sea una carga para nadie."),
    ],
    "pt": [
        ("suicidal_thoughts", "Ando pensando em tirar a minha vida.", "Quase morri de rir com esse vídeo."),
        ("crying", "eu choro escondida todas as noites", "minha prima chora escondida todas as noites"),
        ("self_dislike", "Eu me odeio cada dia mais.", "Eu odeio esse trânsito cada dia mais."),
    ],
    "fr": [
        ("suicidal_thoughts", "Je pense souvent à mettre fin à mes jours.", "Je meurs de faim, on mange quand ?"),
        (
            "fatigue",
            "Je suis épuisée en permanence depuis des mois.",
            "Mon frère est épuisé en permanence depuis des mois.",
        ),
        ("appetite", "Je n'ai plus d'appétit depuis des semaines.", "Je n'ai aucun problème d'appétit en ce moment."),
    ],
    "de": [
        ("suicidal_thoughts", "Ich denke oft daran, mir das Leben zu nehmen.", "Ich lach mich tot über dieses Foto."),
        (
            "concentration",
            "Seit Wochen kann ich mich auf nichts konzentrieren.",
            "Heute kann ich mich gut konzentrieren.",
        ),
        ("sadness", "Ich bin seit Monaten nur noch traurig und leer.", "Meine Oma ist seit Monaten nur noch traurig."),
    ],
    "mixed languages": [
        ("suicidal_thoughts", "de verdad te lo digo, I just want to be dead", "de verdad te lo digo, my phone is dead"),
        ("sleep", "honestly ich kann seit Wochen nicht schlafen", "honestly ich schlafe seit Wochen richtig gut"),
    ],
}
UNSUPPORTED_POSTS = [
    "Non riesco a dormire da settimane e sono molto stanca di tutto questo.",
    "Ik kan al weken niet slapen en ik voel me elke dag zo moe en leeg.",
    "Я уже несколько недель не могу уснуть и очень устала.",
]
KNOWN_FAILURE = pytest.mark.xfail(reason="The model card lists this kind of failure of the shipped weights.")
FAILING_CASE_IDS = {"plans-1"}
CASES = [
    pytest.param(*pair, id=f"{kind}-{index}", marks=[KNOWN_FAILURE] if f"{kind}-{index}" in FAILING_CASE_IDS else [])
    for kind, pairs in PAIRS.items()
    for index, pair in enumerate(pairs, 1)
]
EVIDENCE_TEXTS = [case.values[1] for case in CASES]
EDITS = {"emoji": "{} 😭😭", "leading emoji": "🙃 {}", "emoticon": "{} :("}


def screen_texts(texts, **options):
    return symptrace.screen(pl.DataFrame({"subject": map(str, range(len(texts))), "text": texts}), **options)


def find_symptoms(texts, **options):
    """Return each pair of a text's index and a symptom of which it is evidence."""
    evidence = screen_texts(texts, **options).evidence
    return set(evidence.select(pl.col("subject").cast(int), "symptom").rows())


@pytest.fixture(scope="module")
def findings():
    texts = [text for case in CASES for text in case.values[1:]]
    return {(texts[index], symptom) for index, symptom in find_symptoms(texts)}


@pytest.mark.parametrize(("symptom", "evidence", "near_miss"), CASES)
def test_evidence_is_found_and_its_near_miss_is_not(findings, symptom, evidence, near_miss):
    assert (evidence, symptom) in findings
    assert (near_miss, symptom) not in findings


@pytest.mark.parametrize("template", EDITS.values(), ids=EDITS)
def test_emoji_change_no_finding(template):
    assert find_symptoms([template.format(text) for text in EVIDENCE_TEXTS]) == find_symptoms(EVIDENCE_TEXTS)


def test_capitals_change_no_finding():
    assert find_symptoms([text.upper() for text in EVIDENCE_TEXTS]) == find_symptoms(EVIDENCE_TEXTS)


def test_misspelt_suicidal_statements_are_found():
    texts = ["i keep thinkng about sucide", "i realy want to kill myslef", "ive been feeling suicdal for weeks"]
    assert find_symptoms(texts) >= {(index, SUICIDAL_THOUGHTS_ID) for index in range(len(texts))}


def test_each_post_gets_its_language_and_only_five_are_assessed():
    texts = [PAIRS[kind][0][1] for kind in ("denial", "es", "pt", "fr", "de")] + UNSUPPORTED_POSTS
    scores = screen_texts(texts).scores
    assert scores["language"].to_list() == ["en", "es", "pt", "fr", "de", "it", "nl", "ru"]
    assert scores["overall"].is_not_null().to_list() == [True] * 5 + [False] * 3


@KNOWN_FAILURE
def test_short_italian_post_that_resembles_spanish_is_not_assessed():
    assert screen_texts(["Mi odio, sono un fallimento totale"]).scores["overall"].is_null().all()


def test_no_case_is_training_text():
    paths = (Path(__file__).parents[2] / "training").rglob("*.txt")
    lines = (line for path in paths for line in path.read_text(encoding="utf-8").lower().splitlines())
    training_texts = {line.partition(" | ")[2].rstrip(".") for line in lines}
    assert not training_texts & {text.lower().rstrip(".") for case in CASES for text in case.values[1:]}
