import polars as pl
import pytest

from symptrace.symptoms.retrievers.sentences import SentenceRetriever
from symptrace.text.sentences import split_sentences

DENYING_HEADINGS = [
    "I don't have any of the following",
    "Problems I no longer have",
    "Things I’ve never experienced",
    "None of these apply to me",
    "My sister's symptoms",
]
HEADING_FORMATS = ["{}:", "## {}", "**{}**", "**{}:**", "__{}__:"]
LIST_FORMATS = ["\n- {}\n- {}", "\n\n* {}\n* {}", "\r\n1. {}\r\n2. {}", "\n{}\n{}", "\n\n{}\n\n{}"]
LONG_LIST = "- trouble with falling asleep at night\n" * 10 + "- suicidal thoughts"


def find_evidence(texts):
    return SentenceRetriever().retrieve_findings(pl.DataFrame({"title": "", "text": texts})).evidence


def format_lists(heading):
    return [
        heading_format.format(heading) + list_format.format("constant crying", "suicidal thoughts")
        for heading_format in HEADING_FORMATS
        for list_format in LIST_FORMATS
    ]


@pytest.mark.parametrize("heading", DENYING_HEADINGS)
def test_items_under_a_denying_or_attributing_heading_are_not_evidence(heading):
    assert find_evidence(format_lists(heading))["sentence"].to_list() == []


def test_items_under_an_affirming_heading_are_evidence():
    texts = format_lists("Problems I have")
    assert set(find_evidence(texts)["row"]) == set(range(len(texts)))


@pytest.mark.parametrize(
    "items",
    [
        "- thoughts of killing myself",
        "- thoughts of\n  suicide\n- constant crying",
        pytest.param(LONG_LIST, marks=pytest.mark.xfail(reason="The model card lists this failure of the weights.")),
    ],
    ids=["reflexive", "wrapped", "long"],
)
def test_heading_applies_to_every_item(items):
    assert find_evidence([f"Things I no longer have:\n{items}"]).is_empty()


def test_no_item_of_a_long_list_is_separated_from_its_heading():
    text = f"Things I no longer have:\n{LONG_LIST}"
    [sentence] = split_sentences(pl.DataFrame({"title": "", "text": [text]}))["sentence"]
    assert sentence.startswith("Things I no longer have:\n- trouble")


@pytest.mark.parametrize(
    ("template", "statement"),
    [
        ("{} Things I no longer have:\n- insomnia", "I want to kill myself."),
        ("I do not have any of these:\ninsomnia\n{}", "I want to kill myself"),
        ("I do not have any of these:\ninsomnia\n\n{}", "suicidal thoughts every day"),
        ("**What I no longer have**\ninsomnia\n**What remains**\n{}", "suicidal thoughts"),
    ],
)
def test_statement_outside_a_denied_list_is_evidence(template, statement):
    assert statement in find_evidence([template.format(statement)])["sentence"]
