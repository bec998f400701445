"""Reads an X (formerly Twitter) archive. Its files are JavaScript assignments, whose JSON value is parsed."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from symptrace.corpus.summary import SkipReason
from symptrace.exceptions import InputError
from symptrace.readers.context import ReadContext
from symptrace.readers.exports.account_messages import SentMessage, select_own_messages
from symptrace.readers.exports.platform import ExportLayout
from symptrace.readers.files.decoding import iter_json_items, read_ascii_head, read_text
from symptrace.readers.files.entries import FileEntry
from symptrace.readers.records import (
    PostRecord,
    build_posts_frame,
    get_list_items,
    get_nested_field,
    get_string_items,
    get_text_field,
    unescape_basic_entities,
)

PLATFORM_NAME = "X"
FORMAT_NAME = "X archive"
EXPECTED_FILES = "tweets.js"

_POST_FILE_NAME = re.compile(r"(tweets?|community-tweet|note-tweet)(-part\d+)?\.js")
_POST_FILE_SIGNATURE = re.compile(r"\s*window\.YTD\.(tweets?|community_tweet|note_tweet)\.part\d+\s*=")
_ARRAY_START = re.compile(r"\s*+(?:window\.YTD\.\w+\.part\d+\s*=\s*)?\[")
_MAX_NOTE_OFFSET_SECONDS = 2
_MAX_NOTE_CANDIDATES = 100
_ACCOUNT_FILE_NAME = "account.js"
_MESSAGE_FILE_NAME = re.compile(r"direct-messages?(-group)?(-part\d+)?\.js")


def _is_message_file(entry: FileEntry) -> bool:
    """Return whether `entry` holds private messages, or names their owner."""
    return entry.name == _ACCOUNT_FILE_NAME or _MESSAGE_FILE_NAME.fullmatch(entry.name) is not None


LAYOUT = ExportLayout(is_message_file=_is_message_file)


def is_post_file(entry: FileEntry, is_standalone: bool) -> bool:
    """Return whether `entry` holds tweets or notes. See `ExportPlatform`."""
    if _POST_FILE_NAME.fullmatch(entry.name):
        return entry.path.parent.name != "js"  # js/ holds the archive's viewer
    return is_standalone and entry.suffix == ".js" and _POST_FILE_SIGNATURE.match(read_ascii_head(entry)) is not None


def read_posts(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> Iterator[PostRecord]:
    """Yield the tweets and, with `include_messages`, the owner's direct messages. See `ExportPlatform`."""
    message_entries = list(filter(_is_message_file, entries[1:]))  # the first is a post file, whatever its name
    yield from _read_tweets([entry for entry in entries if entry not in message_entries], subject, context)
    yield from _read_messages(message_entries, subject, context)


def _read_messages(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> list[PostRecord]:
    message_entries = [entry for entry in entries if entry.name != _ACCOUNT_FILE_NAME]
    if not message_entries:
        return []
    accounts = (item for entry in entries if entry.name == _ACCOUNT_FILE_NAME for item in _iter_file_items(entry))
    owner_id = get_text_field(get_nested_field(next(accounts, None), "account"), "accountId")
    messages = (message for entry in message_entries for message in _iter_messages(entry, subject, context))
    return select_own_messages(messages, owner_id, message_entries, context)


def _iter_messages(entry: FileEntry, subject: str, context: ReadContext) -> Iterator[SentMessage]:
    for item in _iter_file_items(entry):
        conversation = get_nested_field(item, "dmConversation")
        events = (
            get_list_items(get_nested_field(conversation, "messages")) if isinstance(conversation, dict) else [None]
        )
        for event in events:
            message = get_nested_field(event, "messageCreate")
            if sender_id := get_text_field(message, "senderId"):
                record = PostRecord(
                    subject=subject,
                    time=get_text_field(message, "createdAt"),
                    text=unescape_basic_entities(get_text_field(message, "text")),
                    id=get_text_field(message, "id"),
                    kind="message",
                    conversation=get_text_field(conversation, "conversationId"),
                )
                yield sender_id, record
            else:
                is_notice = isinstance(event, dict) and message is None  # such as participantsJoin
                context.summary.record_skipped(SkipReason.NOTICES if is_notice else SkipReason.UNKNOWN_RECORDS)


def _read_tweets(entries: Sequence[FileEntry], subject: str, context: ReadContext) -> list[PostRecord]:
    """Return the latest version of each tweet, with the full text of long ones."""
    tweets = []
    notes = []
    edit_histories = []
    for entry in entries:
        for item in _iter_file_items(entry):
            if note := get_nested_field(item, "noteTweet"):
                notes.append(_parse_note(note, subject))
                continue
            tweet = get_nested_field(item, "tweet") or item
            post = _parse_tweet(tweet, subject)
            if post.text.startswith("RT @"):
                context.summary.record_skipped("reposts")
            else:
                tweets.append(post)
                edit_histories.append(_get_version_ids(tweet))

    tweet_ids = {post.id for post in tweets}
    outdated_ids: set[str] = set()
    for version_ids in edit_histories:
        archived_ids = [version_id for version_id in version_ids if version_id in tweet_ids]
        outdated_ids.update(archived_ids[:-1])
    context.summary.record_skipped("earlier versions of edited posts", len(outdated_ids))
    return [post for post in _merge_notes(tweets, notes, entries[0].location) if post.id not in outdated_ids]


def _iter_file_items(entry: FileEntry) -> Iterator[object]:
    text = read_text(entry)
    array_start = _ARRAY_START.match(text)
    if not array_start:
        raise InputError(f"{entry.location}: expected a list of tweets. Download the archive again.")
    return iter_json_items(text, array_start.end(), entry.location)


def _parse_tweet(tweet: object, subject: str) -> PostRecord:
    is_reply = bool(get_text_field(tweet, "in_reply_to_status_id_str", "in_reply_to_status_id"))
    return PostRecord(
        subject=subject,
        time=get_text_field(tweet, "created_at"),
        text=unescape_basic_entities(get_text_field(tweet, "full_text", "text")),
        id=get_text_field(tweet, "id_str", "id"),
        kind="comment" if is_reply else "post",
    )


def _parse_note(note: object, subject: str) -> PostRecord:
    core_text = get_text_field(get_nested_field(note, "core"), "text")
    text = core_text or get_text_field(get_nested_field(note, "noteTweetResults"), "text")
    return PostRecord(
        subject=subject,
        time=get_text_field(note, "createdAt"),
        text=unescape_basic_entities(text),
        id=get_text_field(note, "noteTweetId"),
    )


def _get_version_ids(tweet: object) -> list[str]:
    """Return the ids of all versions of `tweet`, oldest first."""
    edit_info = get_nested_field(tweet, "edit_info")
    edit_control = get_nested_field(edit_info, "initial") or get_nested_field(edit_info, "edit", "editControlInitial")
    return get_string_items(get_nested_field(edit_control, "editTweetIds"))


def _merge_notes(tweets: list[PostRecord], notes: list[PostRecord], location: str) -> list[PostRecord]:
    """Replace the text of each truncated tweet with that of its note, and append the notes that match no tweet.

    The archive stores a long post twice, as a truncated tweet and as a complete note, and only the time links them.
    """
    if not notes:
        return tweets
    timeline = sorted((timestamp, index) for index, timestamp in enumerate(_parse_timestamps(tweets, location)))
    posts = list(tweets)
    merged_indices = set()
    for note, note_timestamp in zip(notes, _parse_timestamps(notes, location), strict=True):
        start = bisect_left(timeline, (note_timestamp - _MAX_NOTE_OFFSET_SECONDS, 0))
        candidate_indices = [
            index
            for timestamp, index in timeline[start : start + _MAX_NOTE_CANDIDATES]
            if timestamp <= note_timestamp + _MAX_NOTE_OFFSET_SECONDS and index not in merged_indices
        ]
        note_text = _normalize_text(note.text)
        matching_indices = [
            index
            for index in candidate_indices
            if (tweet_text := _normalize_text(tweets[index].text)) and note_text.startswith(tweet_text)
        ]
        if matching_indices:
            best_index = max(matching_indices, key=lambda index: len(tweets[index].text))
            posts[best_index] = tweets[best_index]._replace(text=note.text)
            merged_indices.add(best_index)
        else:
            posts.append(note)
    return posts


def _parse_timestamps(posts: list[PostRecord], location: str) -> list[int]:
    """Return each post's Unix time in seconds, or 0 if it has none."""
    return build_posts_frame(posts, location)["time"].dt.epoch("s").fill_null(0).to_list()


def _normalize_text(text: str) -> str:
    """Remove the leading mentions, URLs, whitespace and ellipses in which a tweet and its note differ."""
    return re.sub(r"\A(?:@\w+\s+)+|https?://\S*|[\s.…]", "", text)
