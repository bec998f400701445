import json
from datetime import UTC, datetime

import pytest
from export_builders import build_tiktok_document
from export_support import list_opened_names, read_export, read_texts
from support import raises_input_error

from symptrace.corpus.summary import SkipReason

PRIVATE_FILES = {
    "Your Activity/Login History.txt": "Date: 2024-03-01 08:00:00 UTC\nIP: 192.0.2.1\n",
    "Your Activity/Searches.txt": "Date: 2024-03-01 08:00:00 UTC\nSearch Term: I feel hopeless\n",
    "Posts/Recently Deleted Posts.txt": "Date: 2024-03-01 08:00:00 UTC\nTitle: Deleted\n",
}
FIELD_CHAT = (
    ">>> Chat History with bo:\nDate: 2024-03-02 09:00:00\nFrom: bo\nContent: Theirs\n\nFrom: ines\n\n"
    "Date: 2024-03-02 09:01:00\nFrom: ines\nContent: Mine: one\ntwo\n\n"
)
LINE_CHAT = (
    ">>> Chat History with bo::\n\n2024-03-02 09:01:00 UTC ines: Mine: one\ntwo\n"
    "2024-03-02 09:00:00 UTC bo: Theirs\nines: Theirs too\n"
)


@pytest.mark.parametrize("name", ["user_data_tiktok.json", "user_data.json", "ines.json"])
def test_json_yields_only_the_owners_words(write_source, name):
    messages = [("bo", "PRIVATE"), ("ines", "https://www.tiktokv.com/share/video/1/"), ("ines", "Mine")]
    document = build_tiktok_document(["Comment"], messages)
    document["Comment"]["Comments"]["CommentsList"].append({"body": "PRIVATE"})
    document["Post"] = {
        "Posts": {
            "VideoList": [{"Date": "2024-02-01 09:00:00", "Link": "u", "Title": "Caption", "Location": "PRIVATE"}]
        },
        "Recently Deleted Posts": {"PostList": [{"Date": "2024-02-01 09:00:00", "Title": "PRIVATE"}]},
    }
    source = write_source("p1.zip", {name: json.dumps(document)})
    assert read_texts(source) == ["Caption", "Comment"]
    posts, summary = read_export(source, include_messages=True, source_timezone="Asia/Tokyo")
    assert posts.select("text", "kind").rows() == [("Caption", "post"), ("Comment", "comment"), ("Mine", "message")]
    assert posts["time"][0] == datetime(2024, 2, 1, 9, tzinfo=UTC)
    assert "PRIVATE" not in posts.write_csv() + str(summary)
    assert summary.skipped == {SkipReason.UNKNOWN_RECORDS: 1, SkipReason.OTHER_SENDERS: 1, SkipReason.MEDIA: 1}


def test_messages_without_a_profile_need_a_sender(write_source):
    document = build_tiktok_document(messages=[("bo", "Theirs"), ("ines", "Mine")], owner=None)
    source = write_source("user_data_tiktok.json", json.dumps(document))
    with raises_input_error("'bo'.*--sender"):
        read_export(source)
    assert read_texts(source, sender="Ines") == ["Mine"]


@pytest.mark.parametrize("chat", [FIELD_CHAT, LINE_CHAT])
def test_text_chat_yields_only_the_owners_messages(write_source, chat):
    files = {
        "TikTok/Mensajes directos/Mensajes directos.txt": chat,
        "TikTok/Comentarios/Comentarios.txt": "No hay datos en esta sección",
        "TikTok/Perfil y ajustes/Informacio\u0301n del perfil.txt": "Correo: a\nNombre de usuario: ines\n",
    }
    posts, summary = read_export(write_source("p1.zip", files))
    assert posts["text"].to_list() == ["Mine: one\ntwo"]
    assert (summary.skipped[SkipReason.OTHER_SENDERS], summary.warnings) == (1, [])
    assert read_texts(write_source("renamed.txt", chat), sender="ines") == ["Mine: one\ntwo"]


def test_text_values_end_at_the_next_field(write_source):
    files = PRIVATE_FILES | {
        "Comments/Comments.txt": "Date: 2024-03-01 09:00:00 UTC\nComment: One\nps: two\n\nthree\nNew: a\n\n"
        "Date: 2024-03-01 09:01:00 UTC\nComment: N/A\nNew: b\n\nDate: 2024-03-01 09:02:00 UTC\nNew: c\n",
        "Posts/Posts.txt": "Date: 2024-03-01 08:00:00 UTC\nLink: u\nTitle: Caption\nLocation: Home\n",
    }
    source = write_source("p1", files)
    posts, summary = read_export(source)
    assert posts["text"].to_list() == ["Caption", "One\nps: two\n\nthree"]
    assert summary.skipped[SkipReason.UNKNOWN_RECORDS] == 1
    assert list_opened_names(source) == {"Comments.txt", "Posts.txt"}


def test_videos_without_captions_keep_messages_private(write_source):
    files = {"Video/Videos.txt": "Date: 2024-03-01 08:00:00\nLikes: 5\n", "Direct Messages.txt": LINE_CHAT}
    with raises_input_error("private messages: 1.*--include-messages"):
        read_export(write_source("p1", files), sender="ines")


def test_files_of_different_people_are_not_merged(write_source):
    files = {f"{name}/Comments.txt": f"Date: 2024-03-01 09:00:00\nComment: {name}\n" for name in ("ana", "bo")}
    assert read_export(write_source("cohort", files))[0]["subject"].to_list() == ["ana", "bo"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (PRIVATE_FILES, "never read"),
        ({"TikTok/Maoni/Maoni.txt": "Tarehe: 2024-03-01 09:00:00 UTC\nMaoni: a\n"}, "unsupported language"),
        ({"user_data_tiktok.json": '{"data": []}'}, "layout is unknown"),
        ({"Direct Messages.txt": LINE_CHAT, "Comments.txt": "1. Hello\n"}, "layout is unknown"),
        ({"user_data_tiktok.html": "<html>"}, "HTML"),
    ],
)
def test_unreadable_export_says_what_to_request(write_source, files, cause):
    with raises_input_error(f"{cause}.*Request .* JSON"):
        read_export(write_source("p1.zip", files))
