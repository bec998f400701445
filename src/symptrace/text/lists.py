"""Lists whose heading denies the items or attributes them to someone else, and must be read together with them."""

import re
from typing import NamedTuple

from symptrace.text.list_headings import HEADING_RULES, MAY_HAVE_HEADING, HeadingRules
from symptrace.text.quotes import QUOTE_MARKER
from symptrace.text.wrapping import is_clause_incomplete

MAY_HAVE_LIST = rf"(?:{MAY_HAVE_HEADING})[^\n.]*\n"
"""A Polars pattern that matches every text in which `find_lists` can find a list."""

_LINE = re.compile(r"^[ \t]*(?P<content>\S(?:.*\S)?)", re.MULTILINE)
_QUOTED_LINE = re.compile(QUOTE_MARKER)
_PRECEDING_SENTENCES = re.compile(r".*[a-zà-ÿ]{2}[.!?] +")
_HEADING_MARKUP = re.compile(r"^#{1,6} |[*_]+")
_MARKED_HEADING = re.compile(r"#{1,6} .*|(\*{1,3}|_{1,3})[^\s*_].*\1|.*:[*_]*")
_BULLET = re.compile(r"(?:[-*+•–]|\d{1,2}[.)])[ \t]+|•")
_PLAIN_ITEM = re.compile(r"[^\W\d_][^\s.!?]*(?: [^\s.!?]+){0,7}")  # a short phrase
_MAX_HEADING_CHARACTERS = 120


class HeadedList(NamedTuple):
    """A list in a text.

    Attributes:
        start: The offset of the heading.
        heading: The heading without Markdown.
        lines: The match of each line of the items, whose `content` group includes any bullet.
        rules: The rules of the heading's language.
    """

    start: int
    heading: str
    lines: list[re.Match[str]]
    rules: HeadingRules


def find_lists(text: str) -> list[HeadedList]:
    """Return the lists in `text` whose heading denies the items or attributes them to someone else."""
    lines = list(_LINE.finditer(text))
    lists: list[HeadedList] = []
    for index, line in enumerate(lines[:-1]):
        is_item = bool(lists) and line.start() <= lists[-1].lines[-1].start()
        if is_item or _QUOTED_LINE.match(line["content"]):
            continue
        preceding = _PRECEDING_SENTENCES.match(line["content"])
        offset = preceding.end() if preceding else 0
        raw_heading = line["content"][offset:]
        heading = _HEADING_MARKUP.sub("", raw_heading).strip()
        if len(heading) > _MAX_HEADING_CHARACTERS:
            continue
        matching_rules = (r for r in HEADING_RULES if r.denial.search(heading) or r.attribution.search(heading))
        if not (rules := next(matching_rules, None)):
            continue
        first_person = rules.statement if rules.denial.search(heading) else rules.first_person
        if not _BULLET.match(lines[index + 1]["content"]):
            is_marked = _MARKED_HEADING.fullmatch(raw_heading)
            items = _take_plain_items(lines, index, first_person, rules.contrast) if is_marked else []
        elif heading.endswith(":") or not _BULLET.match(raw_heading):
            items = _take_bullet_items(lines, index, first_person)
        else:
            continue
        if items:
            lists.append(HeadedList(line.start("content") + offset, heading, items, rules))
    return lists


def _take_bullet_items(
    lines: list[re.Match[str]], heading_index: int, first_person: re.Pattern[str]
) -> list[re.Match[str]]:
    """Return the lines of the bulleted items after a heading, or none if one of them matches `first_person`."""
    items = []
    for index in range(heading_index + 1, len(lines)):
        line = lines[index]
        content = line["content"]
        if content.endswith(":") or not (_BULLET.match(content) or _is_continuation(lines[index - 1], line)):
            break
        if first_person.search(content):
            return []
        items.append(line)
    return items


def _is_continuation(previous_line: re.Match[str], line: re.Match[str]) -> bool:
    """Return whether `line` is the wrapped remainder of the item on `previous_line`."""
    is_indented = line.start("content") > line.start()
    is_incomplete = is_clause_incomplete(previous_line["content"].split()[-1], line["content"].split()[0])
    return _count_breaks(previous_line, line) == 1 and line["content"][0].islower() and (is_indented or is_incomplete)


def _count_breaks(previous_line: re.Match[str], line: re.Match[str]) -> int:
    return line.string.count("\n", previous_line.end(), line.start())


def _take_plain_items(
    lines: list[re.Match[str]], heading_index: int, first_person: re.Pattern[str], contrast: re.Pattern[str]
) -> list[re.Match[str]]:
    """Return the short phrases after a heading, up to a line that is a sentence or starts another paragraph."""
    items: list[re.Match[str]] = []
    max_break_count = 2
    for index in range(heading_index + 1, len(lines)):
        line = lines[index]
        content = line["content"]
        break_count = _count_breaks(lines[index - 1], line)
        is_phrase = _PLAIN_ITEM.fullmatch(content) and not (
            contrast.match(content) or _MARKED_HEADING.fullmatch(content)
        )
        if break_count > max_break_count or not is_phrase or first_person.search(content):
            break
        max_break_count = break_count
        items.append(line)
    return items


def flatten_list(sentence: str) -> str:
    """Rewrite a list as one line, such as "I no longer have insomnia or fatigue". Other sentences are unchanged."""
    lists = find_lists(sentence)
    if not lists:
        return sentence
    start, heading, lines, rules = lists[0]
    has_bullets = bool(_BULLET.match(lines[0]["content"]))
    phrases: list[str] = []
    for line in lines:
        content = line["content"].rstrip(".,;")
        if bullet := _BULLET.match(content):
            phrases.append(content[bullet.end() :])
        elif has_bullets and phrases:
            phrases[-1] += f" {content}"
        else:
            phrases.append(content)
    if denial := rules.denial.search(heading):
        # "Things" or "Symptoms" adds nothing, but a clause about the writer may be evidence.
        prefix = heading[: denial.start()]
        flattened = (prefix if rules.first_person.search(prefix) else "") + rules.format_denial(denial, phrases)
    else:
        flattened = f"{heading.removesuffix(':')}: {rules.separator.join(phrases)}"
    return f"{sentence[:start]}{flattened}{sentence[lines[-1].end() :]}"
