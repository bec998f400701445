"""Quoted lines in posts whose line breaks an export replaced with spaces.

A quoted line extends to the end of the line, so in such a post it would also cover the writer's reply.
"""

import re

from symptrace.text.wrapping import is_clause_incomplete, starts_clause

GREATER_THAN = r"(?:>|&(?:amp;)?gt;)"
_LESS_THAN = r"(?:<|&(?:amp;)?lt;)"
_EMOTICON_OR_SPOILER = rf"(?:[._\-w/]*{_LESS_THAN}|[._]+{GREATER_THAN}|[:;=][-']?[()\[\]/\\|DPOc3]|!)"
QUOTE_MARKER = rf"{GREATER_THAN}(?!{_EMOTICON_OR_SPOILER})"
FIRST_PERSON = re.compile(
    r"\b(?:i|im|ive|me|my|myself|estoy|tengo|quiero|estou|tenho|quero|meu|minha|je|j['’]ai|ich|mich|mir)\b",
    re.IGNORECASE,
)

_LINE_BREAK = re.compile(r"[\n\v\f\x85\u2028\u2029]")
_QUOTED_LINE = re.compile(rf" *(?:{QUOTE_MARKER} *)+")
_GAP_BEFORE_QUOTE = re.compile(rf"(?<=[^\s>])(?<!&gt;) (?= +{QUOTE_MARKER})")
_GAP = re.compile(r"(?<=\S) +(?=\S)")
_TERMINATOR_AT_END = re.compile(r"[.!?…][\"”'’)*]*$")
_SINGLE_SPACED_TERMINATOR = re.compile(r"\w\w[.!?] [A-Z]")
_NEXT_SENTENCE = re.compile(r"(?:[^.!?… ]| (?! )){0,200}")
_REPLY_OPENER = re.compile(
    r"(?:same(?: here)?|me too|me neither|so (?:do|am) I|I feel the same(?: way)?|exactly|agreed"
    r"|(?:yo|a m[ií]) tambi[eé]n|eu tamb[eé]m|moi (?:aussi|non plus)|ich auch|geht mir genauso)[,.!]",
    re.IGNORECASE,
)
_QUESTION_TO_READER = re.compile(r"(?:how|what|are|do|did|have)\b[^.!?]*\byour?\b[^.!?]*\?$", re.IGNORECASE)
_WELLBEING_QUESTION = re.compile(
    r"(?:how (?:are you(?: doing| feeling)?|do you feel|have you been)|are you (?:ok|okay|alright|all right))"
    r"(?: today| now| lately)?\?*$",
    re.IGNORECASE,
)
_MAX_QUOTE_CHARACTERS = 1000  # a reply is searched for within this distance of the marker, which keeps the time linear


def restore_quote_breaks(text: str) -> str:
    """Insert the line breaks around each quoted line of `text`, preserving its length.

    A text that contains a line break has lost none, and is returned unchanged.
    """
    if _LINE_BREAK.search(text):
        return text
    lines = _GAP_BEFORE_QUOTE.sub("\n", text).split("\n")
    return "\n".join(_insert_break_before_reply(line, is_flattened=len(lines) > 1) for line in lines)


def _insert_break_before_reply(line: str, is_flattened: bool) -> str:
    """End a quoted `line` where a reply starts. `is_flattened` means that the post is known to have lost breaks."""
    if marker := _QUOTED_LINE.match(line):
        for gap in _GAP.finditer(line, marker.end(), marker.end() + _MAX_QUOTE_CHARACTERS):
            if _is_reply_start(line[marker.end() : gap.start()], gap, is_flattened):
                return f"{line[: gap.start()]}\n{line[gap.start() + 1 :]}"
    return line


def _is_reply_start(quote: str, gap: re.Match[str], is_flattened: bool) -> bool:
    """Return whether the text after the spaces `gap` is a reply to `quote`, and not its continuation."""
    has_terminator = bool(_TERMINATOR_AT_END.search(quote[-6:]))
    is_wide_gap = len(gap[0]) > 1
    if (has_terminator or is_wide_gap) and _REPLY_OPENER.match(gap.string, gap.end()):
        return True
    if _WELLBEING_QUESTION.match(quote) and (has_terminator or FIRST_PERSON.match(gap.string, gap.end())):
        return True
    if not is_wide_gap:
        return False
    next_sentence = _NEXT_SENTENCE.match(gap.string, gap.end())
    if next_sentence is None or (FIRST_PERSON.search(quote) and FIRST_PERSON.search(next_sentence[0])):
        return False
    if has_terminator:
        # Many people type two spaces after a sentence, so those alone do not indicate a line break.
        is_unusual_gap = len(gap[0]) > 2 or bool(_SINGLE_SPACED_TERMINATOR.search(quote))
        return is_flattened or is_unusual_gap or bool(_QUESTION_TO_READER.match(quote))
    previous_words = quote.split()
    next_word = next_sentence[0].partition(" ")[0]
    is_complete = len(previous_words) > 1 and not quote.endswith(",")
    return is_complete and starts_clause(next_word) and not is_clause_incomplete(previous_words[-1], next_word)
