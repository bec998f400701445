"""The preceding messages that are shown beside a quote."""

import random
from datetime import datetime, timedelta

from chat_support import write_chat

import symptrace
from symptrace.corpus.chat import add_preceding_text
from symptrace.study.database import Study
from symptrace.study.history import load_posts
from symptrace.web.post_context import attach_post_context


def test_each_message_has_the_context_that_the_whole_history_gives_it(tmp_path):
    rng = random.Random(0)
    for chat_index in range(2):
        time = datetime(2025, 1, 20)
        lines = []
        for index in range(40):
            time += timedelta(minutes=rng.choice([0, 1, 5, 5, 5, 6]))
            lines.append(f"{time:%d/%m/%Y, %H:%M} - Ana: ferry {chat_index} at pier {index}\n")
        symptrace.study_add(tmp_path / "a.study", write_chat(tmp_path / "chat.zip", "".join(lines)), "P1", sender="Ana")
    with Study(tmp_path / "a.study").read_transaction() as db:
        posts = add_preceding_text(load_posts(db, 1))
        rows = [row for post in posts.select("post").iter_slices(1) for row in attach_post_context(db, post)]
    assert [row["preceding_messages"] for row in rows] == posts["preceding_text"].to_list()
    assert posts["preceding_text"].str.count_matches("\n").max() == 2
    assert {(row["platform"], row["is_message"]) for row in rows} == {("WhatsApp", True)}
