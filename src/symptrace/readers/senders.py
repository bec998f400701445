"""Selects the participant among the senders of a chat that does not mark its owner."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from symptrace.exceptions import InputError, Parameter
from symptrace.utils.formatting import format_truncated_list, format_value

_MAX_LISTED_SENDERS = 30
_PHONE_NUMBER = re.compile(r"\+?[\d\s().\-\u2010-\u2015]{7,}")
_IGNORED_CHARACTERS = re.compile(r"[\ufe00-\ufe0f]|^\s*~")
"""Variation selectors, and the tilde that WhatsApp puts before the name of someone who is not a contact."""


class SenderRequiredError(InputError):
    """A chat does not mark its owner, and `sender` names none of its senders.

    Attributes:
        location: The chat's name.
        message_counts: The number of messages of each sender, most first. Each key is a valid value for `sender`.
    """

    def __init__(self, location: str, message_counts: Mapping[str, int], names: Sequence[str] = ()) -> None:
        self.location = location
        self.message_counts = dict(sorted(message_counts.items(), key=lambda item: -item[1]))
        senders = (f"{format_value(name)} ({count:,})" for name, count in self.message_counts.items())
        problem = "this chat does not mark which sender is the participant"
        if names:
            problem = f"no sender is called {' or '.join(map(format_value, names))}"
        super().__init__(
            t"{location}: {problem}. Its senders, with their message counts, are "
            t"{format_truncated_list(senders, _MAX_LISTED_SENDERS)}. Name the participant with {Parameter('sender')}."
        )


def normalize_sender(name: str) -> str:
    """Return `name` without differences of case, Unicode form, spacing, invisible marks or phone number format."""
    name = unicodedata.normalize("NFKC", remove_invisible_marks(name))
    if _PHONE_NUMBER.fullmatch(name):
        return re.sub(r"\D", "", name)
    return " ".join(_IGNORED_CHARACTERS.sub("", name).replace("’", "'").casefold().split())


def remove_invisible_marks(text: str) -> str:
    """Return `text` without format characters, such as the marks of text direction, and without outer spaces."""
    return "".join(character for character in text if unicodedata.category(character) != "Cf").strip()


def select_senders(message_counts: Mapping[str, int], names: Sequence[str], location: str) -> set[str]:
    """Return the keys of `message_counts` that `names` select. A chat's only sender must be named too.

    If several senders match a name, such as "Ana" and "~ ana", they may be different people, and only the one with
    exactly that spelling is selected.

    Args:
        message_counts: The number of messages of each sender, as the export spells them.
        names: `ReadOptions.sender`.
        location: The chat's name in the error.

    Raises:
        SenderRequiredError: There are messages, and `names` selects no sender.
    """
    senders_by_key: dict[str, list[str]] = {}
    for sender in message_counts:
        senders_by_key.setdefault(normalize_sender(sender), []).append(sender)
    selected_senders = set()
    for name in names:
        matches = senders_by_key.get(normalize_sender(name), [])
        if len(set(map(_get_visible_spelling, matches))) > 1:
            matches = [sender for sender in matches if _get_visible_spelling(sender) == _get_visible_spelling(name)]
        selected_senders.update(matches)
    if message_counts and not selected_senders:
        raise SenderRequiredError(location, count_by_spelling(message_counts), names)
    return selected_senders


def count_by_spelling(message_counts: Mapping[str, int]) -> Counter[str]:
    """Return `message_counts` under the names as a user sees and types them."""
    visible_counts: Counter[str] = Counter()
    for sender, count in message_counts.items():
        visible_counts[_get_visible_spelling(sender)] += count
    return visible_counts


def _get_visible_spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", remove_invisible_marks(name)).split())
