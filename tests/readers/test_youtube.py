import pytest
from export_builders import YOUTUBE_HEADER, YOUTUBE_PATH, build_youtube_csv
from export_support import list_opened_names, read_export, read_texts
from support import raises_input_error

from symptrace.corpus.summary import SkipReason

PRIVATE_FILES = {
    "Takeout/YouTube and YouTube Music/history/search-history.json": '[{"title": "Searched for help"}]',
    "Takeout/YouTube and YouTube Music/subscriptions/subscriptions.csv": "Channel Id,Channel Title\nUCb,Bo\n",
    "Takeout/Contacts/contacts.csv": "Name,Notes\nBo,A friend\n",
}


def test_segments_are_joined_without_mentions(write_source):
    cells = [
        '{"takeoutSegments":[{"text":"See "},{"text":"2:31","videoLink":{}}]}',
        '{"text":"@bo","mention":{"externalChannelId":"UCb"}},{"text":" same\nhere"},{"emoji":{}}',
        "Plain text",
        '{"runs":[]}',
        '{"text":"Cut',
    ]
    posts, summary = read_export(write_source("download.csv", build_youtube_csv(*cells)))
    assert posts["text"].to_list() == ["See 2:31", "same\nhere", "Plain text"]
    assert summary.skipped == {SkipReason.UNKNOWN_RECORDS: 2}


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("YouTube y YouTube Music/comentarios/comentarios(1).csv", "ID de comentario,ID de canal,Fecha,a,b,c,Texto"),
        ("YouTube et YouTube\xa0Music/commentaires/commentaires.csv", "ID,ID de la chaîne,Création,a,b,c,Contenu"),
        ("YouTube na YouTube Music/maoni/maoni.csv", "Kitambulisho,Chaneli,Muda,a,b,c,Maandishi"),
    ],
)
def test_translated_names_are_read(write_source, path, header):
    files = {f"Takeout/{path}": build_youtube_csv('{"text":"Hola"}', header=header)}
    posts, _ = read_export(write_source("p1.zip", files))
    assert posts.select("id", "text", "kind").rows() == [("Ugx1a0", "Hola", "comment")]
    assert posts["time"].null_count() == 0


def test_split_takeout_is_one_export_whose_other_files_are_never_opened(write_source, tmp_path):
    parts = [
        {YOUTUBE_PATH: build_youtube_csv('{"text":"a"}')},
        {YOUTUBE_PATH.replace(".csv", "(1).csv"): build_youtube_csv('{"text":"b"}', day=2)},
        PRIVATE_FILES,
    ]
    paths = [write_source(f"p1/takeout-20240301T090000Z-1-00{index}.zip", part) for index, part in enumerate(parts, 1)]
    for source in (paths, tmp_path / "p1"):
        assert read_texts(source, participant="p1") == ["a", "b"]
        assert list_opened_names(source) == {"comments.csv", "comments(1).csv"}


def test_table_with_a_subject_column_is_still_a_table(write_source):
    table = "subject,Comment Create Timestamp,text\nana,2024-03-01,a\nbo,2024-03-01,b\n"
    assert read_export(write_source("youtube/comments.csv", table))[0]["subject"].to_list() == ["ana", "bo"]


def test_file_with_only_a_header_has_no_posts(write_source):
    with raises_input_error("found no posts"):
        read_export(write_source("p1", {YOUTUBE_PATH: f"{YOUTUBE_HEADER}\n"}))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (PRIVATE_FILES, "has no comments.csv"),
        ({"Takeout/YouTube/my-comments/my-comments.html": "<html>"}, "HTML"),
        ({YOUTUBE_PATH: "a,b\n1,2\n"}, "layout is unknown"),
    ],
)
def test_unreadable_takeout_says_what_to_request(write_source, files, cause):
    with raises_input_error(f"{cause}.*Request a new Google Takeout"):
        read_export(write_source("p1.zip", files))
