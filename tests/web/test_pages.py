"""Escaping, pagination, error pages and concurrent requests, over HTTP."""

import html
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import polars as pl
import pytest
from study_support import (
    REDDIT_COMMENTS,
    load_marks,
    read_study_bytes,
    write_reddit_export,
)
from web_support import (
    find_link_url,
    open_client,
    open_study_client,
    post_review,
    serve_study,
    wait_for_page,
)

import symptrace
from symptrace.symptoms.catalogue import SYMPTOM_IDS
from symptrace.web.routes import participants, posts


def test_invalid_urls_return_an_error_page(study_path):
    expected = {"/nowhere": 404, "/participants/7": 404, f"/participants/{10**30}": 400, "/participants/1/model": 404}
    for tab in ("", "/evidence", "/posts", "/report"):
        expected[f"/participants/1{tab}?first=soon"] = 400
        for query in ("first=2030-01-01", "by=phq9&page=99&symptom=phq9_3&words=(", "first=0001-01-01&last=2025-01-06"):
            expected[f"/participants/1{tab}?{query}"] = 200
    with open_study_client(study_path) as client:
        assert {url: client.get(url).status_code for url in expected} == expected
        assert "is not a date" in client.get("/participants/1?last=soon").text
        assert "killing myself" in client.get("/participants/1?last=2025-01-31").text
        assert client.get("/study/profiles.csv").text.startswith("participant,symptoms,sadness")


@pytest.mark.parametrize("special_text", ["<b>&amp;'\"{{ 7*7 }}", "%_[*(\\'; DROP TABLE posts;--", "=../ÄÖ?a=1&b#c"])
def test_special_characters_in_pseudonyms_posts_and_notes_are_escaped(study_path, special_text):
    symptrace.study_add(
        study_path, pl.DataFrame({"text": [f"The sign says {special_text} today.", "A tram."]}), special_text
    )
    with open_study_client(study_path) as client:
        mark = {"post": 7, "field": "text", "start": 0, "end": 13, "symptom": "guilt"}
        review = {"mark": mark, "verdict": "confirmed", "note": f"{special_text}\ud83d"}
        client.post(
            "/reviews", content=json.dumps(review), headers={"Content-Type": "application/json"}
        ).raise_for_status()
        tab_urls = (f"/participants/2{tab}" for tab in ("", "/evidence", "/posts", "/report", "/withdraw"))
        for page in (client.get(url).text for url in ("/", "/study", *tab_urls)):
            assert special_text in html.unescape(page) and "<b>&amp;" not in page
        list_page = client.get("/", params={"search": special_text.lower()}).text
        assert re.findall(r'scope="row"><a href="/\w+/participants/(\d)', list_page) == ["2"]
        assert (
            "1 post, newest first" in client.get("/participants/2/posts", params={"words": special_text.lower()}).text
        )
        add_url = find_link_url(client.get("/participants/2").text, "Add another")
        assert httpx.URL(add_url).params["participant"] == special_text
        assert "\n=" not in client.get("/study/profiles.csv").text
        client.post("/participants/2/withdraw", json={"name": special_text}).raise_for_status()
    assert symptrace.study_list(study_path)["participant"].to_list() == ["P1"]


def test_the_list_is_sorted_before_pagination(study_path, monkeypatch):
    def list_names(query):
        return re.findall(r'scope="row"><a href="[^"]+">(\w+)', client.get(f"/?{query}").text)

    monkeypatch.setattr(participants, "_PAGE_SIZE", 2)
    for name, texts in (("a", ["A tram.", "A bus."]), ("B", ["A tram."])):
        symptrace.study_add(study_path, pl.DataFrame({"text": texts}), name)
    with open_study_client(study_path) as client:
        assert [list_names(query) for query in ("", "page=2", "sort=name")] == [["P1", "a"], ["B"], ["a", "B"]]
        assert (list_names("sort=posts&reverse=1"), list_names("sort=trend&search=b")) == (["B", "a"], ["B"])


def test_the_pages_of_a_long_post_concatenate_to_its_text(tmp_path, monkeypatch):
    def get_words(query):
        quote = re.search(
            r"<blockquote[^>]*>(.*?)</blockquote>", client.get(f"/participants/1/posts?{query}").text, re.S
        )
        return re.sub(r"<a .*?</a>|<[^>]+>|…", "", quote[1]).split()

    monkeypatch.setattr(posts, "_PAGE_CHARACTERS", 100)
    text = " ".join(f"Tram number {number} was on time.{' 12345' * (number % 4)}\n" for number in range(12))
    symptrace.study_add(tmp_path / "a.study", pl.DataFrame({"text": [text]}), "P1")
    with open_study_client(tmp_path / "a.study") as client:
        assert "".join(word for page in range(1, 6) for word in get_words(f"post=1&page={page}")) == "".join(
            text.split()
        )
        assert "9" in get_words(f"post=1&at={text.index('Tram number 9')}")


def test_a_failed_request_logs_no_post_text_or_token(study_path, monkeypatch, caplog):
    monkeypatch.setattr(participants, "create_passage", lambda row: {}[row["text"]])
    with caplog.at_level(logging.DEBUG), serve_study(study_path) as link, open_client(link) as client:
        assert client.get("/participants/1").status_code == 500
    messages = [record.getMessage() for record in caplog.records if not record.name.startswith("http")]
    assert any("KeyError" in line for line in messages)
    assert not any("killing" in line or link.split("=")[1] in line for line in messages)


def test_concurrent_reviews_are_saved_once_per_mark(study_path):
    sleep_mark = load_marks(study_path, "sleep")[0]
    marks = [replace(sleep_mark, symptom=symptom) for symptom in SYMPTOM_IDS[:6] * 2]
    with open_study_client(study_path) as client, ThreadPoolExecutor(4) as executor:
        statuses = list(executor.map(lambda mark: post_review(client, mark, "confirmed").status_code, marks))
    assert sorted(statuses) == [200] * 6 + [409] * 6
    assert symptrace.study_export(study_path).reviews.height == 6


def test_a_sentence_relabelled_as_suicidal_thoughts_is_listed_with_them(study_path):
    mark = load_marks(study_path, "sleep")[0]
    with open_study_client(study_path) as client:
        post_review(client, mark, "relabelled", relabel="suicidal_thoughts").raise_for_status()
        page = client.get("/participants/1/evidence?order=newest").text
    assert page.index("killing myself") < page.index("lie awake") < page.index("terrible insomnia")


def test_a_withdrawal_erases_posts_while_the_app_is_running(study_path):
    with open_study_client(study_path) as client:
        assert "quokka" in client.get("/participants/1/posts").text
        symptrace.study_withdraw(study_path, "P1")
        assert b"quokka" not in read_study_bytes(study_path)
        assert client.get("/participants/1/posts").status_code == 404


def test_posts_in_other_languages_are_shown_as_not_assessed(tmp_path, fit):
    symptrace.study_add(tmp_path / "a.study", write_reddit_export(tmp_path / "export.zip", [REDDIT_COMMENTS[3]]), "P1")
    with open_study_client(tmp_path / "a.study", fit("symptom-vote")) as client:
        for tab in ("", "/evidence", "/model", "/report"):
            page = wait_for_page(client, f"/participants/1{tab}")
            assert ">Not assessed</h" in page and "No evidence" not in page and "alerted" not in page
