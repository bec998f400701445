"""Facebook, Instagram, Threads and Messenger."""

import json
import random
from datetime import UTC, datetime

import pytest
from support import raises_input_error

from symptrace.corpus.options import ReadOptions
from symptrace.corpus.summary import SkipReason
from symptrace.readers.exports.meta_notices import is_notice
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.loading import open_corpus
from symptrace.readers.senders import SenderRequiredError

TIME = 1_700_000_000
OWNER = "Inés Ruiz"
FACEBOOK_PROFILE = {"profile_v2": {"name": {"full_name": OWNER}}}
INSTAGRAM_PROFILE = {"profile_user": [{"string_map_data": {"Nombre": {"value": OWNER}}}]}
SEARCHES = {"searches_v2": [{"timestamp": TIME, "data": [{"text": "a private search"}]}]}


def encode_document(document):
    """Return JSON as Meta writes it, with an escape for each byte of UTF-8."""
    data = json.dumps(document, ensure_ascii=False, indent=2).encode()
    return "".join(chr(byte) if byte < 128 else f"\\u{byte:04x}" for byte in data)


def encode_files(files):
    return {name: item if isinstance(item, str) else encode_document(item) for name, item in files.items()}


def build_post(text, second=0):
    return {"timestamp": TIME + second, "data": [{"post": text}], "title": f"{OWNER} wrote on Bo's timeline."}


def build_caption(text, second=0, **fields):
    return {"media": [{"uri": "a.jpg", "creation_timestamp": TIME + second, "title": text, **fields}]}


def build_chat(*messages, members=("Bo", OWNER)):
    """Return a message_N.json of `messages`, which are a sender and a text or a dict of fields, oldest first."""
    records = [
        {"sender_name": sender, "timestamp_ms": (TIME + 100 + index) * 1000}
        | ({"content": content} if isinstance(content, str) else content)
        for index, (sender, content) in enumerate(messages)
    ]
    return {"participants": [{"name": name} for name in members], "messages": records[::-1], "title": "Bo"}


CHAT = build_chat((OWNER, "I can’t sleep 😞"), ("Bo", "Neither can I"))


def read_source(source, **options):
    with open_corpus(source, ReadOptions(**options)) as batches:
        return next(iter(batches)).posts, batches.summary


@pytest.fixture
def read_export(write_source):
    return lambda files, **options: read_source(write_source("p1.zip", encode_files(files)), **options)


@pytest.mark.parametrize("prefix", ["", "your_facebook_activity/", "export/your_activity_across_facebook/"])
def test_facebook_messages_need_consent_and_private_files_stay_closed(read_export, monkeypatch, prefix):
    root = prefix.partition("your_")[0]
    files = {
        f"{prefix}posts/your_posts_1.json": [build_post("Café with @[123:2048:Bo]")],
        f"{prefix}messages/inbox/bo_12345/message_1.json": CHAT,
        f"{root}personal_information/profile_information/profile_information.json": FACEBOOK_PROFILE,
    }
    private_files = {
        f"{root}logged_information/search/your_search_history.json": SEARCHES,
        f"{prefix}messages/inbox/bo_12345/files/your_posts_2.json": [build_post("Bo's file")],
        f"{prefix}posts/other_people's_posts_to_your_timeline.json": {"wall_posts": [build_post("By Bo")]},
    }
    opened_names = set()
    open_entry = FileEntry.open
    monkeypatch.setattr(FileEntry, "open", lambda entry: opened_names.add(entry.name) or open_entry(entry))

    posts, summary = read_export(files | private_files)
    assert posts["text"].to_list() == ["Café with Bo"]
    assert posts["time"][0] == datetime.fromtimestamp(TIME, UTC)
    assert summary.skipped[SkipReason.PRIVATE_MESSAGES] == 1
    posts, summary = read_export(files | private_files, include_messages=True, sender="Bo")
    assert posts.select("kind", "platform", "text").row(1) == ("message", "Facebook", "I can’t sleep 😞")
    assert (posts.height, summary.skipped[SkipReason.OTHER_SENDERS]) == (2, 1)
    assert opened_names == {"your_posts_1.json", "message_1.json", "profile_information.json"}


def test_facebook_records_of_each_shape(read_export):
    def build_comment(text, author, second):
        return {"timestamp": TIME + second, "data": [{"comment": {"comment": text, "author": author}}]}

    photo = {"data": [{"media": {"uri": "a.jpg", "title": "Album", "description": "A post"}}]}
    posts, summary = read_export(
        {
            "profile_information.json": FACEBOOK_PROFILE,
            "your_posts__check_ins__photos_and_videos_1.json": [
                build_post("A post") | {"attachments": [photo]},
                {"timestamp": TIME, "data": [{"update_timestamp": TIME}], "title": "Inés shared a link."},
                {"timestamp": TIME, "data": [{"story": "An unknown key"}]},
            ],
            "your_posts_2.json": build_post("A record without its list", 1),
            "groups/group_posts_and_comments.json": {"group_posts_v2": [build_post("In a group", 2)]},
            "comments.json": {"comments_v2": [build_comment("Mine", OWNER, 3), build_comment("Not mine", "Bo", 4)]},
            "posts/posts_on_other_pages_and_profiles.json": [
                {"timestamp": TIME + 1, "label_values": [{"label": "Message", "value": "A post"}]},
                {"timestamp": TIME + 5, "label_values": [{"label": "Mensaje", "value": "Ánimo"}]},
                {"timestamp": TIME + 6, "label_values": [{"label": "Lugar", "value": "Calle Mayor 1"}]},
            ],
        }
    )
    assert posts["text"].to_list() == ["A post", "A record without its list", "In a group", "Mine", "Ánimo"]
    assert posts["kind"].to_list() == ["post", "post", "post", "comment", "post"]
    assert (summary.skipped[SkipReason.UNKNOWN_RECORDS], summary.skipped[SkipReason.OTHER_SENDERS]) == (2, 1)
    assert "posts_on_other_pages_and_profiles.json" in summary.warnings[1]


def test_caption_is_read_only_if_its_photo_was_uploaded_with_a_post_that_has_no_text(read_export):
    def build_photo_post(text, caption, photo_age):
        media = {"uri": "a.jpg", "creation_timestamp": TIME - photo_age, "title": "Album", "description": caption}
        return build_post(text) | {"attachments": [{"data": [{"media": media}] * 2}]}

    records = [build_photo_post("A", "A", 0), build_photo_post("", "B", 2), build_photo_post("", "Shared", 9000)]
    assert read_export({"your_posts_1.json": records})[0]["text"].to_list() == ["A", "B"]


@pytest.mark.parametrize("posts", [[{"timestamp": TIME, "attachments": []}], [{"unknown": "shape"}]])
def test_posts_without_readable_text_still_make_consent_necessary(read_export, posts):
    files = {"your_posts_1.json": posts, "messages/inbox/bo_12345/message_1.json": CHAT}
    with raises_input_error("private messages"):
        read_export(files, sender=OWNER)


@pytest.mark.parametrize("directory", ["", "your_instagram_activity/"])
def test_instagram_and_threads(read_export, directory):
    carousel = {"title": "Two photos", "creation_timestamp": TIME + 1, "media": [{"title": ""}, {"title": ""}]}
    draft = [{"label": "Caption", "value": "Unpublished"}, {"label": "Draft", "value": "True"}]
    files = {
        "media/posts_1.json": [build_caption("One photo"), carousel],
        "media/stories.json": {"ig_stories": [{"uri": "a", "creation_timestamp": TIME + 2, "title": "A story"}]},
        "media/posts.json": [
            {"label_values": [{"label": "Media", **build_caption("Labelled", 3)}]},
            {"timestamp": TIME, "label_values": draft},
        ],
        "threads/threads_and_replies.json": {
            "text_post_app_text_posts": [build_caption("A reply", 4, text_app_post={"is_reply": True})]
        },
        "messages/inbox/bo_12345/message_1.json": CHAT,
    }
    posts, _ = read_export(
        {directory + name: document for name, document in files.items()}
        | {
            "personal_information/personal_information.json": INSTAGRAM_PROFILE,
            "past_instagram_insights/posts.json": [build_caption("Statistics")],
        },
        include_messages=True,
    )
    assert posts.select("platform", "kind", "text").rows() == [
        *(("Instagram", "post", text) for text in ("One photo", "Two photos", "A story", "Labelled")),
        ("Threads", "comment", "A reply"),
        ("Instagram", "message", "I can’t sleep 😞"),
    ]


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"Comment": "same", "Media Owner": "bo"}, "same"),
        ({"Media-eigenaar": "bo", "Opmerking": "ja"}, "ja"),
        ({"Comentário": "tá"}, "tá"),
        ({"Właściciel": "bo.99", "Komentarz": "Też tak mam"}, "Też tak mam"),
        ({"Komentarz": "tak", "Właściciel": "bo.99"}, "tak"),
        ({"Właściciel": "bo.99"}, None),
    ],
)
def test_instagram_comment_in_any_language(read_export, fields, expected_text):
    string_map = {label: {"value": value} for label, value in fields.items()} | {"Czas": {"timestamp": TIME + 1}}
    posts, summary = read_export(
        {
            "content/posts_1.json": [build_caption("A")],
            "comments/post_comments_1.json": [{"string_map_data": string_map}],
        }
    )
    assert posts["text"].to_list()[1:] == ([expected_text] if expected_text else [])
    assert summary.skipped.get(SkipReason.UNKNOWN_RECORDS, 0) == (expected_text is None)


def test_only_typed_messages_are_kept(read_export):
    share = {"link": "https://example.org/a", "share_text": "Someone else's caption"}
    chat = build_chat(
        (OWNER, {"content": "Look at this", "share": share}),
        (OWNER, {"content": "Nessie sent an attachment.", "share": share}),
        (OWNER, {"content": share["share_text"], "share": share}),
        (OWNER, {"photos": [{"uri": "a.jpg"}]}),
        (OWNER, {"content": "Taken back", "is_unsent": True}),
        (OWNER, {"content": "Rozmowa zakończona.", "call_duration": 0}),
        (OWNER, "Reacted ❤️ to your message "),
        (OWNER, {"new_field": {"text": "?"}}),
        (OWNER, "so tired (edited)"),
    )
    namesake_chat = build_chat((OWNER, "Either of two people"), members=(OWNER, OWNER))
    posts, summary = read_export(
        {
            "your_instagram_activity/messages/inbox/bo_12345/message_1.json": chat,
            "your_instagram_activity/messages/inbox/inesruiz_12345/message_1.json": namesake_chat,
            "personal_information/personal_information.json": INSTAGRAM_PROFILE,
        }
    )
    assert posts["text"].to_list() == ["Look at this", "so tired"]
    assert summary.skipped == {
        SkipReason.MEDIA: 2,
        SkipReason.FORWARDS: 1,
        SkipReason.DELETED: 1,
        SkipReason.NOTICES: 2,
        SkipReason.UNKNOWN_RECORDS: 1,
        "messages in chats where someone else has the participant's name": 1,
    }


def test_notices_are_distinguished_from_typed_sentences():
    notices = [
        *("Liked a message", "You sent an attachment.", "Inés sent an attachment.", "Inés Ruiz left the group."),
        *("You set the nickname for Bo to I want to die.", "Reaccionó con 😢 a tu mensaje", "Curtiu uma mensagem"),
        *("Vous avez envoyé une pièce jointe.", "Du hast einen Anhang gesendet.", "You missed a call from Bo."),
    ]
    sentences = [
        *("I sent an attachment.", "She reacted badly to your message", "Reacted badly to your message"),
        *("he liked a message and never replied", "I left the group.", "You left the group and I felt alone."),
    ]
    assert [text for text in notices + sentences if is_notice(text, OWNER, False)] == notices


def test_profile_that_names_no_member_requires_a_sender(read_export):
    files = {
        "messages/inbox/bo_12345/message_1.json": build_chat(("Inés", "Mine"), ("Bo", "Hi"), members=("Inés", "Bo")),
        "personal_information/personal_information.json": INSTAGRAM_PROFILE,
    }
    with pytest.raises(SenderRequiredError) as raised:
        read_export(files)
    assert raised.value.message_counts == {"Inés": 1, "Bo": 1}
    assert read_export(files, sender="inés")[0].select("platform", "text").rows() == [("Instagram", "Mine")]


def test_encrypted_chats(write_source):
    def build_encrypted_chat(name, *messages):
        records = [
            {"senderName": sender, "text": text, "timestamp": TIME * 1000, "type": "text", "isUnsent": False} | fields
            for sender, text, fields in messages
        ]
        return json.dumps({"participants": [name, OWNER], "threadName": f"{name}_1", "messages": records})

    files = {
        "Bo_1.json": build_encrypted_chat(
            "Bo", (OWNER, "No sé", {}), (OWNER, "qué hacer", {}), (OWNER, "Gone", {"isUnsent": True}), ("Bo", "Oh", {})
        ),
        "Cy_2.json": build_encrypted_chat("Cy", ("Cy", "Hi", {}), (OWNER, "Unavailable", {"type": "placeholder"})),
    }
    source = write_source("messages.zip", files)
    with raises_input_error(r"messages.zip: .*'Inés Ruiz' \(4\).*--sender"):
        read_source(source)
    for sources in (source, [write_source(name, text) for name, text in files.items()]):
        posts, _ = read_source(sources, sender=OWNER, participant="p1")
        assert posts.select("text", "preceding_text").rows() == [("No sé", None), ("qué hacer", "No sé")]


@pytest.mark.parametrize("is_directory", [False, True])
def test_split_export_is_one_subject(write_source, tmp_path, is_directory):
    parts = {
        "Xk3bQ9aZ": {"posts/your_posts_1.json": [build_post("A post")]},
        "p0Lm2WcD": {"messages/inbox/bo_12345/message_1.json": CHAT},
        "Ty77hGf1": {"logged_information/search/your_search_history.json": SEARCHES, "posts/media/a.jpg": "-"},
    }
    sources = [
        write_source(f"p1/facebook-ines-2025-03-01-{suffix}.zip", encode_files(files))
        for suffix, files in parts.items()
    ]
    sources = tmp_path / "p1" if is_directory else sources
    assert read_source(sources, participant="p1")[0]["text"].to_list() == ["A post"]
    posts, _ = read_source(sources, include_messages=True, sender=OWNER)
    assert (posts.height, posts["subject"].n_unique()) == (2, 1)


def test_parts_with_different_profiles_are_not_merged(write_source, tmp_path):
    for name in ("Ana", "Bo"):
        files = {"profile_information.json": {"profile_v2": {"name": name}}, "messages/inbox/a/message_1.json": CHAT}
        write_source(f"all/facebook-export-2025-03-01-{name}.zip", encode_files(files))
    with raises_input_error("different accounts"):
        read_source(tmp_path / "all")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("your_facebook_activity/posts/your_posts__check_ins__photos_and_videos_1.html", "<html>", "HTML format"),
        ("messages/inbox/bo_12345/message_1.html", "<html>", "HTML format"),
        ("comments.json", {"media_comments": [["2019-01-01T10:00:00", "Hi", "bo"]]}, "layout of 2020"),
        ("your_instagram_activity/media/posts_1.json", {"entries": [{"body": "Hi"}]}, "unknown layout"),
        ("your_facebook_activity/messages/inbox/a/message_1.json", {"thread": []}, "unknown layout"),
        ("logged_information/search/your_search_history.json", SEARCHES, "none of its owner's posts"),
        ("your_posts_1.json", '[{"timestamp": 1', "cut off"),
        ("profile_information.json", FACEBOOK_PROFILE, "no posts or messages"),
    ],
)
def test_unreadable_export_says_what_to_request(read_export, name, content, cause):
    with raises_input_error(f"{cause}.*Request a new export .* JSON format"):
        read_export({name: content})


def test_standalone_file_is_identified_by_its_contents(write_source):
    for document, platform in (([build_post("Hi")], "Facebook"), ([build_caption("Hi")], "Instagram")):
        posts, _ = read_source(write_source("p1.json", encode_document(document)))
        assert posts.select("platform", "text").rows() == [(platform, "Hi")]
    with raises_input_error("never read as posts"):
        read_source(write_source("p1.json", encode_document(SEARCHES)), participant="p1")


@pytest.mark.parametrize("name", ["comments.json", "posts_1.json", "stories.json", "message_1.json", "result.json"])
def test_table_with_the_name_of_an_export_file_is_still_a_table(write_source, name):
    rows = json.dumps([{"subject": "a", "timestamp": TIME, "text": "Hi"}])
    for source in (write_source(name, rows), write_source("tables", {name: rows})):
        assert read_source(source)[0].select("subject", "text").rows() == [("a", "Hi")]


def test_renamed_files_in_a_directory_are_separate_subjects(write_source):
    source = write_source("all", encode_files({"ann.json": [build_post("One")], "bob.json": [build_caption("Two")]}))
    posts, _ = read_source(source)
    assert posts.select("subject", "platform", "text").rows() == [
        ("ann", "Facebook", "One"),
        ("bob", "Instagram", "Two"),
    ]


def test_any_text_survives_mojibake_and_correct_text_is_unchanged(write_source):
    rng = random.Random(0)
    texts = [f"{index}" + "".join(rng.choices("aé ñ’Ãß😞日я\u00a0", k=8)) + "." for index in range(200)]
    posts = [build_post(text, index) for index, text in enumerate(texts)]
    assert read_source(write_source("your_posts_1.json", encode_document(posts)))[0]["text"].to_list() == texts
    correct_posts = json.dumps([build_post("Não sé ’")])
    assert read_source(write_source("your_posts_1.json", correct_posts))[0]["text"].to_list() == ["Não sé ’"]
