"""Builds fictional files in the export formats of Discord, TikTok, YouTube, Bluesky, ChatGPT and Claude."""

import csv
import hashlib
import io

import libipld

DISCORD_SERVER = {"id": "100000000000000001", "type": "GUILD_TEXT", "guild": {"id": "9", "name": "Chess"}}
DISCORD_DIRECT = {"id": "100000000000000002", "type": "DM", "recipients": ["3", "4"]}
YOUTUBE_PATH = "Takeout/YouTube and YouTube Music/comments/comments.csv"
YOUTUBE_HEADER = "Comment ID,Channel ID,Comment Create Timestamp,Price,Parent Comment ID,Video ID,Comment Text"
CLAUDE_ROOT_ID = "00000000-0000-4000-8000-000000000000"


def build_discord_messages(*texts, hour=9):
    """Return messages a minute apart, newest first."""
    return [
        {
            "ID": 1213000000000000000 + 100 * hour + minute,
            "Timestamp": f"2024-03-01 {hour:02}:{minute:02}:00",
            "Contents": text,
            "Attachments": "",
        }
        for minute, text in enumerate(texts)
    ][::-1]


def build_tiktok_document(comments=(), messages=(), owner="ines"):
    """Return an export with logins and searches. `messages` are pairs of sender and text, oldest first."""
    chat = [
        {"Date": f"2024-03-02 09:{minute:02}:00", "From": sender, "Content": text}
        for minute, (sender, text) in enumerate(messages)
    ]
    comment_list = [{"date": f"2024-03-01 09:{minute:02}:00", "comment": text} for minute, text in enumerate(comments)]
    return {
        "Comment": {"Comments": {"App": 1, "CommentsList": comment_list or None}},
        "Direct Message": {"Direct Messages": {"ChatHistory": {"Chat History with bo:": chat[::-1]}}},
        "Profile And Settings": {"Profile Info": {"ProfileMap": {"userName": owner, "emailAddress": "PRIVATE"}}},
        "Your Activity": {
            "Login History": {"LoginHistoryList": [{"Date": "2024-03-01 08:00:00", "IP": "PRIVATE"}]},
            "Searches": {"SearchList": [{"Date": "2024-03-01 08:00:00", "SearchTerm": "PRIVATE"}]},
        },
    }


def build_youtube_csv(*cells, header=YOUTUBE_HEADER, day=1):
    stream = io.StringIO()
    rows = (
        [f"Ugx{day}a{minute}", "UCabc", f"2024-03-{day:02}T09:{minute:02}:00.5+00:00", "0", "", "v1", cell]
        for minute, cell in enumerate(cells)
    )
    csv.writer(stream, lineterminator="\n").writerows(rows)
    return f"{header}\n{stream.getvalue()}"


def add_block(blocks, value):
    """Add `value` to `blocks` and return its link: a version 1 CID of DAG-CBOR with a SHA-256 hash."""
    link = libipld.CID(b"\x01\x71\x12\x20" + hashlib.sha256(libipld.encode_dag_cbor(value)).digest())
    blocks[link] = value
    return link


def build_bluesky_car(records, deleted_records=()):
    """Return a repository of `records` by key, in a tree whose nodes have up to two entries."""
    blocks = {}

    def add_node(keys):
        if not keys:
            return None
        indices = sorted({len(keys) // 3, 2 * len(keys) // 3})
        entries = []
        previous_key = ""
        for index, end in zip(indices, [*indices[1:], len(keys)], strict=True):
            key = keys[index]
            prefix_length = max(length for length in range(len(key)) if previous_key.startswith(key[:length]))
            link = add_block(blocks, records[key])
            subtree = add_node(keys[index + 1 : end])
            entries.append({"p": prefix_length, "k": key[prefix_length:].encode(), "v": link, "t": subtree})
            previous_key = key
        return add_block(blocks, {"l": add_node(keys[: indices[0]]), "e": entries})

    for record in deleted_records:
        add_block(blocks, record)
    commit = add_block(blocks, {"did": "did:plc:example", "version": 3, "data": add_node(sorted(records))})
    return libipld.encode_car([commit], dict(reversed(blocks.items())))


def build_bluesky_post(text, time="2024-03-01T09:00:00.000Z", **fields):
    return {"$type": "app.bsky.feed.post", "text": text, "createdAt": time, **fields}


def build_chatgpt_conversation(*turns, current_node=None, start=1709283600):
    """Return a conversation of `(id, parent id, role, parts or content)` turns, which are a second apart."""
    mapping = {"root": {"id": "root", "message": None, "parent": None}}
    for second, (node_id, parent_id, role, parts) in enumerate(turns):
        content = parts if isinstance(parts, dict) else {"content_type": "text", "parts": parts}
        message = {"id": node_id, "author": {"role": role}, "create_time": start + second + 0.5, "content": content}
        mapping[node_id] = {"id": node_id, "message": message, "parent": parent_id}
    return {"title": "PRIVATE", "create_time": start, "mapping": mapping, "current_node": current_node}


def build_claude_conversation(*turns, account="a1", day=1):
    """Return a conversation of `(id, parent id, sender, text or content blocks)` turns, which are a second apart."""
    messages = [
        {
            "uuid": message_id,
            "text": content if isinstance(content, str) else "PRIVATE",
            "content": [] if isinstance(content, str) else content,
            "sender": sender,
            "created_at": f"2024-03-{day:02}T09:00:{second:02}.000000Z",
        }
        | ({"parent_message_uuid": parent_id} if parent_id else {})
        for second, (message_id, parent_id, sender, content) in enumerate(turns)
    ]
    return {"uuid": f"c{day}", "name": "PRIVATE", "account": {"uuid": account}, "chat_messages": messages}
