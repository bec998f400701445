"""WhatsApp chats: locales, the owner's own words, and chats in several files."""

import io
import json
import zipfile

import pytest
from support import raises_input_error, run_symptrace

from symptrace.api.convert import convert
from symptrace.corpus.options import ReadOptions
from symptrace.readers.exports import whatsapp_lines
from symptrace.readers.loading import open_corpus
from symptrace.readers.senders import SenderRequiredError

CHAT = "1/13/24, 9:05 PM - Ana: Mine\n1/13/24, 9:06 PM - Bo: Theirs\n1/13/24, 9:07 PM - Bo: Theirs too\n"


@pytest.fixture
def read_chat(write_source):
    """A function that returns the (time, text) of Ana's messages in a chat with the given lines."""

    def read_lines(*lines, **options):
        posts = convert(write_source("chat.txt", "".join(f"{line}\n" for line in lines)), sender="Ana", **options)
        return list(zip(posts["time"].dt.to_string("%F %H:%M"), posts["text"], strict=True))

    return read_lines


def zip_chat(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("_chat.txt", text)
    return data.getvalue()


@pytest.mark.parametrize(
    "header",
    [
        "1/13/24, 9:05\u202fPM -",
        "[1/13/24, 9:05:09\u202fpm]",
        "13/01/2024 à 21:05 -",
        "13.01.24, 9:05 abends -",
        "13/1/2024 9:05 da noite -",
        "13/1/24, 9:05\xa0p.\xa0m. -",
        "2024-01-13, 21 h 05 -",
        "[13.1.2024 klo 21.05.09]",
        "13.01.24 г., 21:05 ч. -",
        "[13-01-2024 21:05:09]",
        "21:05, 13/01/2024 -",
        "13.01.2024 ÖS 9:05 -",
        "2024. 1. 13. 오후 9:05 -",
        "2024년 1월 13일 오후 9:05 -",
        "[2024/1/13 晚上9:05:09]",
        "١٣\u200f/١\u200f/٢٠٢٤، ٩:٠٥ م -",
        "۱۴۰۲/۱۰/۲۳،\u200f ۲۱:۰۵ -",
        "१३/१/२४, ९:०५ pm -",
        "13/1/67 21:05 -",
    ],
)
def test_header_of_any_locale_gives_the_same_time(read_chat, header):
    assert read_chat(f"{header} Ana: Hi: you", f"{header} Bo: No") == [("2024-01-13 21:05", "Hi: you")]


def test_twelve_oclock_is_midnight_or_noon(read_chat):
    lines = ("1/13/24, 12:05 AM - Ana: a", "1/13/24, 12:05 PM - Ana: b")
    assert [time for time, _ in read_chat(*lines)] == ["2024-01-13 00:05", "2024-01-13 12:05"]


def test_unknown_day_period_is_rejected(read_chat):
    with raises_input_error("line 1: '9:05 xy' is not a known time of day"):
        read_chat("1/13/24, 9:05 xy - Ana: a")


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["1/2/24", "13/2/24"], "2024-02-01"),
        (["1/2/24", "1/13/24"], "2024-01-02"),
        (["1/2/24", "2/2/24", "1/3/24"], "2024-02-01"),
        (["24/01/13", "24/01/14", "24/01/15"], "2024-01-13"),
        (["6/30/23", "30/6/2023"], "2023-06-30"),
    ],
)
def test_date_order_is_settled_by_the_other_dates(read_chat, dates, expected):
    assert read_chat(*(f"{date}, 10:00 - Ana: x" for date in dates))[0][0] == f"{expected} 10:00"


def test_ambiguous_dates_need_a_date_order_that_fits(read_chat):
    lines = ("1/2/24, 10:00 - Bo: a", "3/4/24, 10:00 - Ana: b")
    with raises_input_error("line 2: day and month are ambiguous.*--date-order dmy"):
        read_chat(*lines)
    assert read_chat(*lines, date_order="mdy") == [("2024-03-04 10:00", "b")]
    with raises_input_error("'4/13/24' is not a date in the order dmy"):
        read_chat(*lines, "4/13/24, 10:00 - Ana: c", date_order="dmy")


def test_source_timezone_keeps_the_order_across_both_clock_changes(read_chat):
    stamps = ["31/3/24, 2:30", "27/10/24, 2:50", "27/10/24, 2:10", "27/10/24, 2:55", "27/10/24, 3:00"]
    lines = (f"{stamp} - {'Bo' if index == 2 else 'Ana'}: {index}" for index, stamp in enumerate(stamps))
    assert read_chat(*lines, source_timezone="Europe/Madrid") == [
        ("2024-03-31 01:30", "0"),
        ("2024-10-27 00:50", "1"),
        ("2024-10-27 01:55", "3"),
        ("2024-10-27 02:00", "4"),
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<Medien ausgeschlossen>", []),
        ("<Mídia oculta>\nA caption", ["A caption"]),
        ("null", []),
        ("", []),
        ("IMG-20240113-WA0001.jpg (plik załączony)\nA caption", ["A caption"]),
        ("Bo Berg.vcf (file attached)", []),
        ("My CV.pdf (archivo adjunto)\nMy CV.pdf", []),
        ("location: https://maps.google.com/?q=51.5,-0.1", []),
        ("POLL:\nPizza?\nOPTION: Yes (1 vote)\nOPTION: No (0 votes)", []),
        ("You deleted this message", []),
        ("Fixed <This message was edited>", ["Fixed"]),
        ("@4915112345678 @\u2068Bo Berg\u2069 come", ["come"]),
        ("Look:\n[12/1, 10:00] Bo: I give up\n[12/1, 10:01] Bo: really", ["Look:"]),
        ("[10:00, 12/01/2024] Bo: I give up", []),
        ("Look:\n[1/13/24, 9:00:00 PM] Ana: Another Ana\nand more", ["Look:"]),
        ("Plan\n14.01.24 10:30 - dentist", ["Plan\n14.01.24 10:30 - dentist"]),
        ("He said [12/1, 10:00] Bo: I give up", ["He said"]),
        ("Mine\n 1/13/24, 9:06 PM - Bo: An indented header", ["Mine"]),
        ("Mine\n1/13/24, 9:06 (PM) — Bo: An unknown header", ["Mine"]),
        ("Esperando el mensaje. Esto puede demorar un poco.", []),
        ("Esperando el mensaje. Nunca llega", ["Esperando el mensaje. Nunca llega"]),
        ("<3", ["<3"]),
        ("see notes.pdf (page two)", ["see notes.pdf (page two)"]),
    ],
)
def test_android_body_keeps_only_typed_words(read_chat, body, expected):
    rows = read_chat("1/13/24, 9:05 PM - Ana: First", f"1/13/24, 9:06 PM - Ana: {body}")
    assert [text for _, text in rows[1:]] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("{} \u200eAna ha cambiato numero", []),
        ("{} \u200eSONDAGGIO:\nPizza?", []),
        ("\u200e{} \u200e<allegato: 1.jpg>", []),
        ("\u200e{} Bo Berg.pdf • \u200e1 page \u200e<attached: 1.pdf>", []),
        ("\u200e{} A caption \u200eimmagine omessa", ["A caption"]),
        ("{} Fixed \u200e<Tätä viestiä on muokattu>", ["Fixed"]),
    ],
)
def test_ios_marks_identify_notices_in_any_language(read_chat, line, expected):
    prefix = "[13/01/24, 21:05:09] Ana:"
    assert [text for _, text in read_chat(f"{prefix} First", line.format(prefix))[1:]] == expected


def test_pasted_chat_with_forged_headers_is_not_the_owners(read_chat, caplog):
    pasted_lines = ("1/13/24, 9:05 PM - Bo: My old chat:", "5/20/22, 8:00 AM - Ana: Another Ana")
    assert read_chat(*pasted_lines, "1/13/24, 9:06 PM - Ana: Oh") == [("2024-01-13 21:06", "Oh")]
    assert "line 2: skipped 1 message" in caplog.text


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["21:15 - Bo: 13/01/24, 10:00 - Cy: Hi", "10:01 - Ana: Another Ana"], ["End"]),
        (["21:15 - Bo: Look", "10:00 - Cy: Hi", "10:01 - Ana: Another Ana"], ["End"]),
        (["21:15 - Bo: I have landed", "15:00 - Bo: Hi", "15:01 - Ana: Mine"], ["Mine", "End"]),
    ],
)
def test_earlier_headers_of_the_same_day_are_dropped_only_with_evidence_of_pasting(read_chat, lines, expected):
    rows = read_chat(*(f"13/01/24, {line}" for line in (*lines, "21:16 - Ana: End")))
    assert [text for _, text in rows] == expected


def test_pasted_dates_do_not_settle_the_date_order(read_chat):
    lines = ("01/02/24, 21:14 - Bo: Look", "1/13/23, 21:14 - Cy: Hi", "01/02/24, 21:15 - Ana: Mine")
    with raises_input_error("day and month are ambiguous"):
        read_chat(*lines)
    assert read_chat(*lines, date_order="dmy") == [("2024-02-01 21:15", "Mine")]


def test_invalid_day_does_not_make_the_year_come_first(read_chat):
    assert read_chat("25/03/24, 21:14 - Ana: Mine", "59/03/24, 21:15 - Bo: No") == [("2024-03-25 21:14", "Mine")]


def test_day_period_with_a_hyphen_starts_a_message(read_chat):
    lines = (
        "13/01/2024 9:14 da manhã - Ana: a",
        "13/01/2024 12:00 meio-dia - Bo: b",
        "14/01/2024 12:00 meia-noite - Ana: c",
    )
    assert read_chat(*lines) == [("2024-01-13 09:14", "a"), ("2024-01-14 00:00", "c")]


@pytest.mark.parametrize(
    ("name", "last_body", "sender", "expected"),
    [
        ("chat.txt", "Bye", "Ana: Work", ["Theirs", "Bye"]),
        ("chat.txt", "<Media omitted>", "Ana", ["Note: mine"]),
        ("WhatsApp Chat with Ana_ Work.txt", "Bye", "Ana", ["Note: mine"]),
    ],
)
def test_sender_with_a_colon_in_their_name_is_another_person(write_source, name, last_body, sender, expected):
    bodies = ("Note: mine", "Work: Theirs", f"Work: {last_body}")
    chat = write_source(name, "".join(f"1/13/24, 9:05 PM - Ana: {body}\n" for body in bodies))
    assert convert(chat, sender=sender)["text"].to_list() == expected


@pytest.mark.parametrize("label", ["{} (file attached)", "\u200e<attached: {}>"])
@pytest.mark.parametrize("name", ["WhatsApp Chat with Ana.txt", "WhatsApp Chat - Ana.zip"])
def test_chat_that_was_sent_as_an_attachment_is_not_read(write_source, caplog, name, label):
    attachment = "1/14/23, 9:05 PM - Ana: Another Ana\n"
    files = {"_chat.txt": f"{CHAT}1/13/24, 9:08 PM - Bo: {label.format(name)}\n"}
    files[name] = zip_chat(attachment) if name.endswith(".zip") else attachment
    assert convert(write_source("chat.zip", files), sender="Ana")["text"].to_list() == ["Mine"]
    assert "chats that were sent as an attachment: 1" in caplog.text


@pytest.mark.parametrize(("name", "title"), [("p1.txt", "For the study\n\n"), ("p1.csv", "")])
def test_renamed_chat_is_read_under_a_title_or_another_suffix(write_source, name, title):
    assert convert(write_source(name, title + CHAT), sender="Ana")["text"].to_list() == ["Mine"]


def test_archive_next_to_a_chat_gets_a_warning(write_source, caplog):
    convert(write_source("p1.zip", {"_chat.txt": CHAT, "instagram.zip": zip_chat("")}), sender="Ana")
    assert "instagram.zip: not read" in caplog.text


def test_files_next_to_an_export_of_one_file_are_read(write_source):
    comments = {"Comment": {"Comments": {"CommentsList": [{"Date": "2024-01-01 10:00:00", "Comment": "Public"}]}}}
    files = {"user_data_tiktok.json": json.dumps(comments), "a.txt": CHAT, "b.zip": zip_chat(CHAT.replace(":0", ":1"))}
    posts = convert(write_source("p1", files), sender="Ana", participant="P1", subject_column="none")
    assert posts["text"].to_list() == ["Public", "Mine", "Mine"]


def test_chat_among_an_exports_files_gets_a_warning(write_source, caplog):
    files = {"comments.csv": "id,permalink,date,subreddit,body\nc1,/r/a,2024-01-01,a,Public\n", "a.txt": CHAT}
    assert convert(write_source("p1", files), sender="Ana")["text"].to_list() == ["Public"]
    assert "a.txt: not read" in caplog.text


def test_block_boundary_inside_a_message_changes_nothing(read_chat, monkeypatch):
    text = "\n".join(["a long line"] * 15_000)
    monkeypatch.setattr(whatsapp_lines, "_BLOCK_BYTES", 1)
    rows = read_chat(*(f"1/13/24, 9:05 PM - {sender}: {text}" for sender in ("Bo", "Ana", "Bo")))
    assert rows == [("2024-01-13 21:05", text)]


@pytest.mark.parametrize("tail", [b"1/13/24, 9:0", b"1/13/24, 9:08 PM - B"])
def test_cut_off_chat_keeps_its_whole_messages_and_warns(write_source, caplog, tail):
    source = write_source("_chat.txt", "1/13/24, 9:05 PM - Ana: Olé\n".encode() + tail)
    assert convert(source, sender="Ana")["text"].to_list() == ["Olé"]
    assert "cut off" in caplog.text


def test_chat_that_is_cut_off_inside_a_character_is_rejected(write_source):
    with raises_input_error("cut off inside a character"):
        convert(write_source("_chat.txt", "1/13/24, 9:05 PM - Ana: Olé 😀".encode()[:-1]), sender="Ana")


@pytest.mark.parametrize("sender", [None, "An"])
def test_chat_is_rejected_with_its_senders_until_one_is_named(write_source, sender):
    with pytest.raises(SenderRequiredError, match=r"'Bo' \(2\), 'Ana' \(1\)") as raised:
        convert(write_source("_chat.txt", CHAT), sender=sender, participant="Ana")
    assert raised.value.message_counts == {"Bo": 2, "Ana": 1}


@pytest.mark.parametrize(
    ("name", "sender"),
    [
        ("Ine\u0301s", " INÉS "),
        ("~\u202fInés", "inés"),
        ("\u202a+34\xa0612\u2011345\u2011678\u202c", "+34612345678"),
        ("Ana ❤\ufe0f", "ana ❤"),
    ],
)
def test_sender_matches_as_typed(write_source, name, sender):
    assert convert(write_source("_chat.txt", CHAT.replace("Ana", name)), sender=sender)["text"].to_list() == ["Mine"]


def test_senders_that_differ_only_in_case_stay_apart(write_source):
    source = write_source("_chat.txt", CHAT.replace("Bo", "ana"))
    assert convert(source, sender="Ana")["text"].to_list() == ["Mine"]
    with pytest.raises(SenderRequiredError):
        convert(source, sender="ANA")


def test_command_takes_two_names_of_one_person(write_source, tmp_path):
    source = write_source("WhatsApp Chat with Bo.txt", CHAT + "1/14/24, 9:05 PM - Ana, new phone: Again\n")
    result = run_symptrace(
        "convert", source, "--sender", "Ana", "--sender", "Ana, new phone", "--out", tmp_path / "o.csv"
    )
    assert "other people's messages: 2" in result.stderr
    assert convert(tmp_path / "o.csv").select("subject", "text").rows() == [("Ana", "Mine"), ("Ana", "Again")]
    assert "Bo" not in (tmp_path / "o.csv").read_text()


@pytest.mark.parametrize("name", ["p1", "p1.zip"])
def test_several_chats_are_one_history_in_which_overlapping_exports_count_once(write_source, name):
    files = {
        "WhatsApp Chat with Bo.txt": CHAT,
        "renamed.txt": CHAT + "1/14/24, 9:05 PM - Ana: Later\n" * 2,
        "WhatsApp Chat - Cy.zip": zip_chat(CHAT.replace("Bo", "Cy")),
    }
    with open_corpus(write_source(name, files), ReadOptions(sender="Ana")) as batches:
        (corpus,) = batches
    assert corpus.posts.select("subject", "text").rows() == [("p1", "Mine")] * 2 + [("p1", "Later")] * 2
    assert corpus.posts["conversation"].n_unique() == 2
    assert batches.summary.sender_counts.keys() == {"Ana", "Bo", "Cy"}


def test_chats_given_as_separate_sources_are_one_subject(write_source, caplog):
    sources = [
        write_source("WhatsApp Chat - Bo.zip", {"_chat.txt": CHAT}),
        write_source("WhatsApp Chat - Cy.zip", {"_chat.txt": CHAT.replace("Ana", "Anita")}),
        write_source("Chat de WhatsApp con Di.txt", "2/1/24, 9:05 PM - Ana: Hola\n"),
    ]
    posts = convert(sources, sender="Ana")
    assert posts.select("subject", "text").rows() == [("Ana", "Mine"), ("Ana", "Hola")]
    assert "Cy.zip/_chat.txt: the participant sent nothing here" in caplog.text


def test_table_named_after_whatsapp_is_still_a_table(write_source):
    assert convert(write_source("whatsapp_posts.txt", "user,text\na,b\n")).select("subject", "text").rows() == [
        ("a", "b")
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("_chat.txt", "expected a WhatsApp chat"), ("msgstore.db.crypt14", "choose Export chat")]
)
def test_unreadable_file_says_what_to_request(write_source, name, message):
    with raises_input_error(message):
        convert(write_source(name, "Something else\n"), sender="Ana")


def test_sender_that_selects_nothing_in_a_table_gets_a_warning(write_source, caplog):
    convert(write_source("chat.csv", "user,text\nAna,a\nBo,b\n"), sender="Ana")
    assert "all 2 subjects were read" in caplog.text
