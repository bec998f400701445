"""A small fictional export of each platform. Each gets the tests in readers/test_export_samples.py."""

from dataclasses import dataclass, field

import export_builders as builders


@dataclass(frozen=True)
class ExportSample:
    """One export.

    Attributes:
        platform: The `platform` of its posts.
        files: The content of each relative path: text, bytes, or a dict or list that is written as JSON. The first
            file holds the first of `texts`. It is the one that is mutated, truncated and made too large.
        texts: The texts that are read, oldest first.
        options: The read options that it needs.
        limit_name: The constant in `corpus.limits` that bounds the first file.
    """

    platform: str
    files: dict
    texts: list
    options: dict = field(default_factory=dict)
    limit_name: str = "MAX_DOCUMENT_BYTES"


EXPORT_SAMPLES = {
    "discord-json": ExportSample(
        "Discord",
        {
            "Messages/c100000000000000001/messages.json": builders.build_discord_messages("Olá <@12>", "> a\nb"),
            "Messages/c100000000000000001/channel.json": builders.DISCORD_SERVER,
            "Messages/c100000000000000002/messages.json": builders.build_discord_messages("Private", hour=10),
            "Messages/c100000000000000002/channel.json": builders.DISCORD_DIRECT,
        },
        ["Olá", "b"],
    ),
    "discord-csv": ExportSample(
        "Discord",
        {
            "messages/100000000000000002/messages.csv": "ID,Timestamp,Contents,Attachments\n"
            '1213000000000000002,2024-03-01 09:01:00.123000+00:00,"Müde,\nheute",\n'
            "1213000000000000001,2024-03-01 09:00:00+00:00,Hi,\n",
            "messages/100000000000000002/channel.json": builders.DISCORD_DIRECT,
        },
        ["Hi", "Müde,\nheute"],
        limit_name="MAX_POST_BYTES",
    ),
    "tiktok-json": ExportSample(
        "TikTok",
        {"user_data_tiktok.json": builders.build_tiktok_document(["Qué risa"], [("bo", "Theirs"), ("ines", "Mine")])},
        ["Qué risa", "Mine"],
        {"include_messages": True},
    ),
    "tiktok-comments": ExportSample(
        "TikTok",
        {
            "TikTok/Comentarios/Comentarios.txt": "Fecha: 2024-03-02 09:00:00 UTC\nComentario: Adiós\nFoto: N/A\n\n"
            "Fecha: 2024-03-01 09:00:00 UTC\nComentario: ¿Qué tal?\nYo fatal\nFoto: N/A\n\n",
        },
        ["¿Qué tal?\nYo fatal", "Adiós"],
    ),
    "tiktok-messages": ExportSample(
        "TikTok",
        {
            "Direct Messages/Direct Messages.txt": ">>> Chat History with bo::\n\n"
            "2024-03-01 09:01:00 UTC ines: Müde\nheute\n2024-03-01 09:00:00 UTC bo: Theirs\n",
            "Profile/Profile Info.txt": "Email: a@example.com\nUsername: ines\n",
        },
        ["Müde\nheute"],
    ),
    "youtube": ExportSample(
        "YouTube",
        {builders.YOUTUBE_PATH: builders.build_youtube_csv('{"text":"Très"},{"text":" bien\n!"}', '{"text":"Hi"}')},
        ["Très bien\n!", "Hi"],
        limit_name="MAX_POST_BYTES",
    ),
    "bluesky": ExportSample(
        "Bluesky",
        {
            "repo.car": builders.build_bluesky_car(
                {f"app.bsky.feed.post/{text}": builders.build_bluesky_post(2 * text) for text in "abcd"}
            )
        },
        ["aa", "bb", "cc", "dd"],
    ),
    "chatgpt": ExportSample(
        "ChatGPT",
        {
            "conversations.json": [
                builders.build_chatgpt_conversation(
                    ("a", "root", "user", ["Olá"]), ("b", "a", "assistant", ["Hi"]), ("c", "b", "user", ["Bye"])
                )
            ]
        },
        ["Olá", "Bye"],
    ),
    "claude": ExportSample(
        "Claude",
        {
            "conversations.json": [
                builders.build_claude_conversation(
                    ("a", builders.CLAUDE_ROOT_ID, "human", [{"type": "text", "text": "Olá"}]),
                    ("b", "a", "assistant", "Hi"),
                    ("c", "b", "human", "Bye"),
                )
            ]
        },
        ["Olá", "Bye"],
    ),
    "facebook": ExportSample(
        "Facebook",
        {
            "your_facebook_activity/posts/your_posts_1.json": [
                {"timestamp": 1700000000, "data": [{"post": "Caf\xc3\xa9"}], "title": "Ana updated her status."},
                {"timestamp": 1700000001, "data": [{"comment": {"comment": "Same", "author": "Ana"}}]},
                {"timestamp": 1700000002, "label_values": [{"label": "Message", "value": "Hello", "media": []}]},
            ],
            "your_facebook_activity/messages/inbox/bo_12345/message_1.json": {
                "participants": [{"name": "Bo"}, {"name": "Ana"}],
                "messages": [{"sender_name": "Ana", "timestamp_ms": 1700000003000, "content": "Tired"}],
            },
            "personal_information/profile_information/profile_information.json": {"profile_v2": {"name": "Ana"}},
        },
        ["Café", "Same", "Hello", "Tired"],
        {"include_messages": True},
    ),
    "instagram": ExportSample(
        "Instagram",
        {
            "your_instagram_activity/media/posts_1.json": [
                {"media": [{"uri": "a.jpg", "creation_timestamp": 1700000000, "title": "Caf\xc3\xa9"}]},
                {"string_map_data": {"Opmerking": {"value": "Ja"}, "Tijd": {"timestamp": 1700000001}}},
                {"title": "bo", "string_list_data": [{"value": "Nice", "timestamp": 1700000002}]},
            ]
        },
        ["Café", "Ja", "Nice"],
    ),
    "messenger": ExportSample(
        "Messenger",
        {
            "inbox/bo_12345/message_1.json": {
                "participants": [{"name": "Bo"}, {"name": "Ana"}],
                "messages": [
                    {"sender_name": "Bo", "timestamp_ms": 1700000001000, "content": "Oh"},
                    {"sender_name": "Ana", "timestamp_ms": 1700000000000, "content": "Look", "share": {"link": "a"}},
                ],
                "thread_path": "inbox/bo_12345",
            },
            "Cy_1.json": {
                "participants": ["Cy", "Ana"],
                "threadName": "Cy_1",
                "messages": [{"senderName": "Ana", "timestamp": 1700000002000, "text": "Adiós", "isUnsent": False}],
            },
        },
        ["Look", "Adiós"],
        {"sender": "Ana"},
    ),
    "telegram": ExportSample(
        "Telegram",
        {
            "result.json": {
                "personal_information": {"user_id": 1},
                "chats": {
                    "list": [
                        {
                            "type": "personal_chat",
                            "id": 2,
                            "messages": [
                                {"type": "message", "date": "2021-01-01T10:00:00", "from_id": 1, "text": "Adiós"},
                                {"type": "message", "date_unixtime": "1700000000", "from_id": "user2", "text": "Oh"},
                                {
                                    "type": "message",
                                    "date_unixtime": "1700000001",
                                    "from_id": "user1",
                                    "text": ["So ", {"type": "bold", "text": "tired"}],
                                },
                            ],
                        }
                    ]
                },
            }
        },
        ["Adiós", "So tired"],
    ),
    "whatsapp-android": ExportSample(
        "WhatsApp",
        {
            "Chat de WhatsApp con Bo.txt": "13/1/24, 9:04\u202fp.\xa0m. - Creaste el grupo\n"
            "13/1/24, 9:05\u202fp.\xa0m. - Inés: ¿Qué tal?\nYo fatal\n"
            "13/1/24, 9:06\u202fp.\xa0m. - Bo: Regular\n"
            "2/2/24, 12:06\u202fa.\xa0m. - Inés: <Multimedia omitido>\n"
            "3/2/24, 9:07\u202fa.\xa0m. - Inés: Adiós <Se editó este mensaje.>\n"
        },
        ["¿Qué tal?\nYo fatal", "Adiós"],
        {"sender": "inés"},
    ),
    "whatsapp-ios": ExportSample(
        "WhatsApp",
        {
            "_chat.txt": "[13.01.24, 21:05:09] Jörg: \u200eNachrichten und Anrufe sind verschlüsselt.\n"
            "[13.01.24, 21:05:10] Jörg: Müde\nheute\n"
            "\u200e[13.01.24, 21:06:00] Jörg: \u200eBild weggelassen\n"
            "[14.01.24, 08:00:00] Bo: Oh\n",
            "00000012-PHOTO.jpg": b"\xff\xd8",
        },
        ["Müde\nheute"],
        {"sender": "Jörg"},
    ),
}
