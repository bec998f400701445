"""The `post_id` in the tables of `screen` and `search`."""

import polars as pl

import symptrace

SLEEP = "I can't sleep at night."


def test_post_id_is_the_same_in_every_table_and_after_an_older_post():
    times = ["2024-01-01 10:00", "2024-02-01 10:00", "2024-02-01 10:00", "2024-02-01 10:00"]
    posts = pl.DataFrame({"subject": "a", "time": times, "text": ["A ferry.", "A quokka.", SLEEP, SLEEP]})
    before, after = symptrace.screen(posts[1:]), symptrace.screen(posts)
    post_ids = after.scores["post_id"].to_list()
    assert len(set(post_ids)) == 4
    assert before.scores["post_id"].to_list() == post_ids[1:]
    assert after.evidence.filter(symptom="sleep")["post_id"].to_list() == post_ids[2:]
    ranking = symptrace.search(posts, depth=4).filter(symptom="sleep").sort("post")
    assert ranking["post_id"].to_list() == post_ids


def test_post_id_survives_an_edit_and_hides_only_a_platforms_id(tmp_path):
    def screen_comment(text):
        header = "id,permalink,date,subreddit,body"
        (tmp_path / "comments.csv").write_text(f"{header}\nk3x9q2a,/r/a,2024-01-01 10:00:00 UTC,a,{text}\n")
        return symptrace.screen(tmp_path / "comments.csv").scores["post_id"].item()

    post_id = screen_comment("A ferry.")
    assert screen_comment("A zeppelin.") == post_id
    assert "k3x9q2a" not in post_id
    table = pl.DataFrame({"subject": "a", "post_id": "007", "text": SLEEP})
    assert set(symptrace.screen(table).evidence["post_id"]) == {"007"}
