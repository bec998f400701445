"""What the list, the overview, the posts and the report say about reviews, over HTTP."""

import html
import re

import polars as pl
from review_support import ITALIAN_SENTENCE, RISK_SENTENCE, SLEEP_SENTENCE, add_participant, save_review
from study_support import (
    load_marks,
)
from web_support import (
    find_link_url,
    open_study_client,
    strip_tags,
    wait_for_page,
)

import symptrace
from symptrace.study.reviews import Mark
from symptrace.symptoms.catalogue import SUICIDAL_THOUGHTS_ID


def read_risk_column(client, query=""):
    rows = re.findall(r'<th scope="row">(.*?)</th>\s*<td>(.*?)</td>', client.get(f"/?{query}").text, re.S)
    return [(strip_tags(name), strip_tags(cell)) for name, cell in rows]


def test_the_list_shows_dismissed_counts_and_sorts_by_the_displayed_values(tmp_path):
    study_path = tmp_path / "a.study"
    histories = {
        "P10": ["A tram."],
        "p2": ["A bus."],
        "P3": [RISK_SENTENCE],
        "P4": [RISK_SENTENCE],
        "P5": [f"{RISK_SENTENCE} " * 3],
        "P11": [RISK_SENTENCE] * 2,
    }
    for name, texts in histories.items():
        add_participant(study_path, texts, name)
    save_review(study_path, load_marks(study_path, SUICIDAL_THOUGHTS_ID, "P3")[0], "relabelled", relabel="sadness")
    save_review(study_path, load_marks(study_path, SUICIDAL_THOUGHTS_ID, "P4")[0], "rejected")
    for mark in load_marks(study_path, SUICIDAL_THOUGHTS_ID, "P11"):
        save_review(study_path, mark, "confirmed")
    with open_study_client(study_path) as client:
        assert read_risk_column(client) == [
            ("P11", "2 posts"),
            ("P5", "1 post, to review"),
            ("P4", "1 rejected"),
            ("P3", "1 relabelled"),
            ("p2", "No evidence"),
            ("P10", "No evidence"),
        ]
        assert [name for name, _ in read_risk_column(client, "sort=name")] == ["p2", "P3", "P4", "P5", "P10", "P11"]
        for tab in ("", "/report"):
            text = strip_tags(client.get(f"/participants/4{tab}").text)
            assert "1 rejected in review" in text and not re.search("No evidence: [^.]*Suicidal", text)


def test_a_mark_leaves_the_other_symptoms_not_assessed(tmp_path, fit):
    study_path = add_participant(tmp_path / "a.study", [ITALIAN_SENTENCE])
    save_review(study_path, Mark(1, "text", 0, len(ITALIAN_SENTENCE), "guilt"), "confirmed")
    with open_study_client(study_path, fit("bag-of-words")) as client:
        assert read_risk_column(client) == [("P1", "Not assessed")]
        for tab in ("", "?by=phq9", "/evidence?symptom=sleep", "/posts", "/model", "/report"):
            text = strip_tags(wait_for_page(client, f"/participants/1{tab}"))
            assert "Not assessed" in text and not re.search("No (repeated )?evidence|alerted|of 21", text)
        assert "Added in review" in client.get("/participants/1/report").text


def test_the_risk_box_shows_confirmed_sentences_first(tmp_path):
    study_path = add_participant(tmp_path / "a.study", [RISK_SENTENCE] * 7)
    save_review(study_path, load_marks(study_path, SUICIDAL_THOUGHTS_ID)[0], "confirmed")
    with open_study_client(study_path) as client:
        page = client.get("/participants/1").text
    assert re.findall(">(Confirmed|Not reviewed)<", page) == ["Confirmed"] + ["Not reviewed"] * 4
    assert "Read all 7 in their posts (6 not reviewed)" in strip_tags(page)


def test_the_report_has_every_note_once(tmp_path):
    study_path = add_participant(tmp_path / "a.study", [SLEEP_SENTENCE] * 12)
    verdicts = ["rejected", None, "relabelled"] + ["confirmed"] * 9
    for index, (mark, verdict) in enumerate(zip(load_marks(study_path, "sleep"), verdicts, strict=True)):
        save_review(study_path, mark, verdict, relabel="loss_of_libido", note=f"<note {index}>")
    with open_study_client(study_path) as client:
        for query in ("", "?by=phq9"):
            indices = re.findall(r"&lt;note (\d+)", client.get(f"/participants/1/report{query}").text)
            assert sorted(map(int, indices)) == list(range(12))


def test_the_search_highlights_every_word(tmp_path):
    long_text = "The tram was on time. " * 200 + "The <b>zeppelin</b> was late."
    study_path = add_participant(
        tmp_path / "a.study", ["I can\u2019t sleep at night. See you mañana.", "A night bus.", long_text]
    )
    expected = {
        "manana can't": ["can\u2019t", "mañana"],
        "NIGHT sleep": ["sleep", "night"],
        "night": ["night", "night"],
        "night tram": [],
        "<b>zeppelin": ["<b>zeppelin"],
    }
    with open_study_client(study_path) as client:
        for words, matches in expected.items():
            page = client.get("/participants/1/posts", params={"words": words}).text
            assert [html.unescape(match) for match in re.findall('class="match">([^<]*)', page)] == matches
        post_url = find_link_url(page, "Read from here")
        assert 'class="match">&lt;b&gt;zeppelin' in client.get(post_url).text


def test_a_mark_that_starts_inside_a_sentence_is_shown_on_it(tmp_path):
    study_path = add_participant(tmp_path / "a.study", ["A tram came. The zeppelin museum was closed. A bus came."])
    save_review(study_path, Mark(1, "text", 17, 44, "guilt"), "confirmed")
    with open_study_client(study_path) as client:
        assert re.findall("<mark>(.*?)</mark>", client.get("/participants/1/posts").text) == [
            "The zeppelin museum was closed."
        ]


def test_the_heat_map_spans_a_gap_of_over_ten_years(tmp_path):
    posts = pl.DataFrame({"time": ["2010-03-01", "2025-03-01"], "text": ["A tram.", SLEEP_SENTENCE]})
    symptrace.study_add(tmp_path / "a.study", posts, "P1")
    with open_study_client(tmp_path / "a.study") as client:
        page = client.get("/participants/1").text
    assert re.search(r'title="Sleep problems, [^:]* to \d+ \w+ 2025: 1 of 1 post"', page)
