"""The offer to rescore a released study, in Chromium."""

import shutil
from pathlib import Path

from playwright.sync_api import expect
from review_support import SLEEP_SENTENCE, add_participant
from web_support import serve_study

RELEASED_STUDY = Path(__file__).parents[1] / "fixtures" / "version-1.study"


def test_offer_is_reached_from_a_participant_and_keeps_the_reviews(page, tmp_path):
    path = add_participant(Path(shutil.copy(RELEASED_STUDY, tmp_path / "a.study")), [SLEEP_SENTENCE], "P3")
    with serve_study(path) as link:
        page.goto(link)
        expect(page.get_by_text("Scored by another version", exact=True)).to_have_count(2)
        page.get_by_role("link", name="P1").click()
        page.get_by_role("link", name="Scored by another version").click()
        offer = page.locator("#rescoring-offer")
        for text in ("scored 2 participants", "not comparable", "their 7 posts", "Not assessed so far: 1 post"):
            expect(offer).to_contain_text(text)
        page.get_by_role("button", name="Score again").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        expect(page.get_by_text("Scored 7 posts again.")).to_be_visible()
        expect(page.get_by_text("another version")).to_have_count(0)
        page.get_by_role("link", name="P1").click()
        page.get_by_role("link", name="Evidence", exact=True).click()
        expect(page.locator(".sentence.confirmed, .sentence.relabelled")).to_have_count(3)
        expect(page.get_by_text("Raised at the interview.")).to_be_visible()
