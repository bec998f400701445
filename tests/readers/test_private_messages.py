"""Private messages: Reddit's and X's, pasted chats on any platform, and names that are not the participant's."""

import io
import json
import zipfile

import pytest
from export_support import list_opened_names, read_export, read_texts
from support import raises_input_error

REDDIT_FILES = {
    "comments.csv": "id,permalink,date,ip,subreddit,body\nc1,/r/a,2024-01-01 10:00:00 UTC,,a,Public\n",
    "messages.csv": "id,permalink,thread_id,date,ip,from,to,subject,body\n"
    "m1,/m,,2024-01-02 10:00:00 UTC,,bo,ana,Their subject,Theirs\n"
    'm2,/m,m1,2024-01-02 10:01:00 UTC,,Ana,bo,re: Their subject,"> Theirs\n\nMine & more"\n',
    "chat_history.csv": "message_id,created_at,username,message,channel_url\n"
    "h1,2024-01-03 10:00:00 UTC,/u/ana,Mine too,room\nh2,2024-01-03 10:01:00 UTC,bo,Theirs,room\n",
    "statistics.csv": "statistic,value\nemail address,ana@example.org\naccount name,ana\n",
}


def format_x_file(name, items):
    return f"window.YTD.{name}.part0 = {json.dumps(items)}"


def format_x_messages(name, day, text):
    events = [
        {"messageCreate": {"id": f"{day}{sender}", "senderId": sender, "text": body, "createdAt": f"2024-01-0{day}"}}
        for sender, body in (("1", text), ("2", "Theirs"))
    ]
    return format_x_file(
        name, [{"dmConversation": {"conversationId": name, "messages": [*events, {"joinConversation": {}}]}}]
    )


X_FILES = {
    "data/tweets.js": format_x_file("tweets", [{"tweet": {"id": "9", "created_at": "2024-01-01", "text": "Public"}}]),
    "data/direct-messages.js": format_x_messages("direct_messages", 2, "Mine &amp; more"),
    "data/direct-messages-group.js": format_x_messages("direct_messages_group", 3, "Mine too"),
    "data/account.js": format_x_file("account", [{"account": {"accountId": "1"}}]),
}
archives = pytest.mark.parametrize(("files", "sender"), [(REDDIT_FILES, "ana"), (X_FILES, "1")], ids=["reddit", "x"])


def format_encrypted_chat(*texts):
    messages = [
        {"senderName": "Ana", "text": text, "timestamp": 1_711_400_000_000 + index} for index, text in enumerate(texts)
    ]
    return json.dumps({"participants": ["Ana", "Bo Berg"], "threadName": "Bo Berg_12", "messages": messages})


@archives
def test_own_messages_are_opened_only_with_include_messages(write_source, files, sender):
    source = write_source("export.zip", files)
    assert list_opened_names(source) <= {"comments.csv", "tweets.js"}
    posts, summary = read_export(source, include_messages=True)
    assert posts.select("title", "text").rows() == [("", "Public"), ("", "Mine & more"), ("", "Mine too")]
    assert posts.filter(kind="message")["conversation"].n_unique() == 2
    assert summary.skipped["other people's messages"] == 2


@archives
def test_messages_need_sender_if_the_account_file_is_missing(write_source, files, sender):
    source = write_source("export.zip", dict(list(files.items())[:-1]))
    with raises_input_error("does not mark which sender"):
        read_texts(source, include_messages=True)
    assert read_texts(source, include_messages=True, sender=[sender, "Ana"]) == ["Public", "Mine & more", "Mine too"]


@pytest.mark.parametrize(
    "quotation",
    [
        "[25/3, 10:01] Bo: Theirs\nand more",
        "[10:01 p. m., 25/3/2024] +52 1 55 1234 5678: Theirs",
        "25.03.24, 21:14 - Bo: Theirs",
        "Bo Berg, [25.03.2024 10:01]\nTheirs",
        "Bo — Today at 9:14 PM\nTheirs",
        "Bo — 25/03/2024 21:14\nTheirs",
        "[9:14 PM]Bo: Theirs",
        "> Theirs\n> and more",
    ],
)
def test_pasted_chat_is_dropped_on_any_platform(write_source, quotation):
    source = write_source("chat.json", format_encrypted_chat(f"What do I say?\n{quotation}", quotation))
    posts, summary = read_export(source, sender="Ana")
    assert (posts["text"].to_list(), summary.skipped) == (["What do I say?"], {"quotations": 2})


def test_times_in_own_words_are_no_pasted_chat(write_source):
    texts = ["Awake at 3:15: again", "Plan — 10:30\nnothing", "25/03/24 10:30 - dentist", ">_< ugh", "[sigh] me: tired"]
    assert read_texts(write_source("chat.json", format_encrypted_chat(*texts)), sender="Ana") == texts


@pytest.mark.parametrize(
    "notice",
    [
        "Añadiste a Bo al grupo.",
        "Ana añadió a Bo al grupo.",
        "Cambiaste el apodo de Bo a Bobo.",
        "Iniciaste una llamada de audio",
        "Você adicionou Bo ao grupo.",
        "Vous avez ajouté Bo au groupe.",
        "Du hast Bo zur Gruppe hinzugefügt.",
    ],
)
def test_translated_meta_notice_is_not_a_message(write_source, notice):
    texts = ["Cambiaste mi vida.", "Du hast mich verlassen.", "Você saiu da minha vida."]
    assert read_texts(write_source("chat.json", format_encrypted_chat(notice, *texts)), sender="Ana") == texts


def test_subject_is_not_named_after_the_other_person(write_source):
    posts, _ = read_export(write_source("Bo Berg_12.json", format_encrypted_chat("Mine")), sender="Ana")
    assert posts["subject"].to_list() == ["Ana"]


def test_sender_other_than_the_profiles_owner_gets_a_warning(write_source, caplog):
    files = {
        "profile_information.json": json.dumps({"profile_v2": {"name": {"full_name": "Bo Berg"}}}),
        "your_facebook_activity/messages/inbox/ana_1/message_1.json": json.dumps(
            {"messages": [{"sender_name": name, "timestamp_ms": 1, "content": "Hi"} for name in ("Ana", "Bo Berg")]}
        ),
    }
    read_export(write_source("export.zip", files), sender="Ana")
    assert "names someone other than the owner" in caplog.text


def test_export_that_was_zipped_again_with_a_note_is_read(write_source):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("comments.csv", REDDIT_FILES["comments.csv"])
    files = {"export.zip": data.getvalue(), "note.txt": "Here it is", "consent.pdf": "%PDF"}
    assert read_texts(write_source("p1.zip", files)) == ["Public"]


@pytest.mark.parametrize(
    ("name", "head", "remedy"),
    [
        ("conversations.json", '[{"title": "a", "mapping": {"a": {"mess', "Export data"),
        ("user_data_tiktok.json", '{"Comment": {"Comments": {"CommentsList": [{"Da', "Download your data"),
        ("messages.json", '[{"ID": 1, "Timestamp": "", "Contents": "a"}, {"ID', "Request the data again"),
    ],
)
def test_cut_off_json_says_what_to_request(write_source, name, head, remedy):
    with raises_input_error(f"cut off.*{remedy}"):
        read_texts(write_source(name, head))
