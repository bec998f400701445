"""Fictional chat exports."""

import json
import zipfile

OTHER_PERSON_WORDS = ("Bartolomew", "Quillfeather", "platypus", "harpsichord")
"""The other person's name and words in `CHAT` and in `write_tiktok_export`."""
CHAT = """\
13/01/2025, 23:30 - Ana Ruiz: The quokka enclosure opens on Monday.
14/01/2025, 09:00 - Bartolomew Quillfeather: I saw a platypus and I cannot stop crying.
14/01/2025, 22:10 - Ana Ruiz: about the <b>zeppelin</b> thing
14/01/2025, 22:11 - Bartolomew Quillfeather: Bring the harpsichord
and the platypus too
14/01/2025, 22:12 - Ana Ruiz: I keep thinking about killing myself.
15/01/2025, 08:00 - Ana Ruiz: The ferry left on time.
"""


def write_chat(path, chat=CHAT):
    """Write a WhatsApp export in which, as in a real one, the file is named after the other person."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("WhatsApp Chat with Bartolomew Quillfeather.txt", chat)
    return path


def write_tiktok_export(path):
    """Write an export with one comment, and a private message each from its owner and from another person."""
    messages = [
        {"Date": "2025-02-03 10:00:00", "From": "Bartolomew", "Content": "Tune the harpsichord."},
        {"Date": "2025-02-03 10:01:00", "From": "cleo", "Content": "The marmalade is ready."},
    ]
    comments = [{"Date": "2025-02-02 18:00:00", "Comment": "I have had terrible insomnia every night this month."}]
    export = {
        "Comment": {"Comments": {"CommentsList": comments}},
        "Direct Message": {"Direct Messages": {"ChatHistory": {"Chat History with Bartolomew:": messages}}},
        "Profile": {"Profile Information": {"ProfileMap": {"userName": "cleo"}}},
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(export))
    return path
