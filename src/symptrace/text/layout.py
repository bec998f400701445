"""Edits before sentence splitting: a line break marks each boundary, and quoted text and code are masked."""

import re
from collections.abc import Callable
from functools import partial, reduce
from operator import or_

import polars as pl

from symptrace.text.abbreviations import MAY_HAVE_ABBREVIATION, join_abbreviations
from symptrace.text.emoji import EMOJI, EMOJI_RUN
from symptrace.text.emphasis import EMPHASIZED_WORD
from symptrace.text.lists import MAY_HAVE_LIST, find_lists
from symptrace.text.quotes import GREATER_THAN, QUOTE_MARKER, restore_quote_breaks
from symptrace.text.wrapping import MAY_BE_WRAPPED, is_clause_boundary, unwrap_lines
from symptrace.utils.escapes import MAY_HAVE_ESCAPES, decode_escapes
from symptrace.utils.rewriting import MappedText

type _Step = Callable[[MappedText], None]

PROTECTED_SPACE = "\x1f"
"""A placeholder for a space at which no sentence may end."""

_QUOTED_TEXT_OR_CODE = re.compile(
    r"```[\s\S]*?```"
    r"|^~~~[^~\n]*\n[\s\S]*?^~~~"
    r"|\b(?:RT|rt):? @\w[\s\S]*"
    rf"|^[ \t]*{QUOTE_MARKER}.*"
    # People indent their paragraphs too, so an indented line is code only if it looks like code.
    r"|^(?: {4}|\t)(?=.*(?:\w = |[{}]|\);|\w\(\)|\w\([\"'])).*",
    re.MULTILINE,
)
# An inline quotation stays in one sentence with its attribution.
_INLINE_QUOTATION = re.compile(
    r'(?<!\w)"[^"\s][^"\n]{0,200}"|“[^“”\n]{1,200}”|`[^`\n]{1,200}`|\[[^\[\]\n]{1,200}\]\('
    r'|„[^„“”"\n]{1,200}[“”"]|«[^«»\n]{1,200}»|»[^«»\s][^«»\n]{0,200}«'
)

_SENTENCE_START = r"[A-ZÀ-Ý][a-zà-ÿ]|[AIiÉ][ '’]|[JL]['’][a-zà-ÿ]|C['’][eé]|[¿¡][A-Za-zÀ-ÿ]"
_TERMINATOR_WITHOUT_SPACE = re.compile(rf"[.!?](?<=[a-zß-ÿ.!?]{{2}}[.!?])(?={_SENTENCE_START})")
_CODE_OR_LINK = re.compile(r"[/@=_\\]|www\.|\w\(")
_NEXT_WORD = re.compile(r" *([¿¡]?[^\W\d_][\w'’]*)")

_WORD_WITH_PERIOD = rf"{EMPHASIZED_WORD}\. "
_PERIOD_SEPARATED_WORDS = re.compile(
    rf"(?:^|(?<=[.!?] ))(?:{_WORD_WITH_PERIOD}){{2,}}+(?:{EMPHASIZED_WORD}(?=[.!?]|$))?", re.MULTILINE
)
_FUNCTION_WORD = re.compile(
    r"\b(?:i|im|am|is|a|the|to|so|my|me|myself|not|of|cant|dont|can|don"
    r"|estoy|puedo|quiero|tengo|n[aã]o|estou|quero|je|suis|peux|ich|kann|nicht)\b",
    re.IGNORECASE,
)

_MAX_LIST_CHARACTERS = 300  # `sentences.MAX_SENTENCE_CHARACTERS`, beyond which items would be split from their heading


def mark_boundaries(texts: pl.Series) -> tuple[pl.Series, dict[int, MappedText]]:
    """Apply the layout edits that precede sentence splitting.

    Returns:
        The edited texts, and by index the offset mapping of each text that changed.
    """
    # One union of the patterns would overflow the regex engine's state cache, and be ten times slower.
    indices = reduce(or_, (texts.str.contains(pattern) for pattern, _ in _STEPS)).arg_true()
    if indices.is_empty():
        return texts, {}
    candidates = texts.gather(indices)
    mapped = [MappedText(text) for text in candidates]
    for pattern, step in _STEPS:
        if rows := candidates.str.contains(pattern).arg_true().to_list():
            for row in rows:
                step(mapped[row])
            candidates.scatter(rows, [mapped[row].text for row in rows])
    edited = {index: text for index, text in zip(indices, mapped, strict=True) if text.text != text.original}
    return texts.clone().scatter(indices, candidates), edited


def _make_length_preserving_step(edit: Callable[[str], str]) -> _Step:
    """Wrap `edit`, which must preserve the length of the text, as a step."""

    def apply_edit(mapped: MappedText) -> None:
        mapped.text = edit(mapped.text)

    return apply_edit


def _make_substitution_step(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]) -> _Step:
    return lambda mapped: mapped.replace_matches(pattern, replace)


def _normalize_line_breaks(text: str) -> str:
    return text.replace("\r\n", " \n").replace("\r", "\n").replace(PROTECTED_SPACE, "\n")


def _mask_quoted_text_and_code(text: str) -> str:
    return _QUOTED_TEXT_OR_CODE.sub(lambda match: "\n" + " " * (len(match[0]) - 1), text)


def _join_quotations(text: str) -> str:
    return _INLINE_QUOTATION.sub(lambda match: match[0].replace(" ", PROTECTED_SPACE), text)


def _join_lists(text: str) -> str:
    """Keep each list in one sentence with a heading that denies its items or attributes them to someone else.

    The items that do not fit in that sentence are masked.
    """
    segments = []
    offset = 0
    for start, _, lines, _ in find_lists(text):
        end = lines[-1].end()
        joined_end = max((line.end() for line in lines if line.end() - start <= _MAX_LIST_CHARACTERS), default=end)
        joined = re.sub(r"\s", PROTECTED_SPACE, text[start:joined_end])
        segments += [text[offset:start], joined, "\n" * (end - joined_end)]
        offset = end
    return "".join([*segments, text[offset:]])


def _get_line_prefix(match: re.Match[str]) -> str:
    """Return the last 80 characters, at most, of the line before `match`."""
    return match.string[max(match.start() - 80, 0) : match.start()].rpartition("\n")[2]


def _insert_break_after_terminator(match: re.Match[str]) -> str:
    """End a sentence at a terminator that no space follows, unless it is inside code, a link or a quotation."""
    token_start = _get_line_prefix(match).rpartition(" ")[2]
    token_end = match.string[match.start() : match.end() + 20].partition(" ")[0]
    token = token_start + token_end
    is_inside_token = _CODE_OR_LINK.search(token) or PROTECTED_SPACE in token or token.startswith(("`", '"', "“"))
    return match[0] if is_inside_token else match[0] + "\n"


def _insert_break_after_emoji(match: re.Match[str]) -> str:
    """End a sentence at an emoji that follows a terminator, or that separates a complete clause from another."""
    prefix = _get_line_prefix(match)
    previous_words = [word for word in EMOJI_RUN.split(prefix)[-1].split(" ") if word]
    next_word = _NEXT_WORD.match(match.string, match.end())
    if not next_word or not previous_words or PROTECTED_SPACE in previous_words[-1]:
        return match[0]
    last_word = previous_words[-1]
    if last_word.endswith((".", "!", "?")) and not last_word.endswith(".."):
        is_boundary = not prefix.endswith(" ")  # after a space, the punctuation already ends the sentence
    else:
        is_boundary = not last_word.endswith(",") and is_clause_boundary(previous_words, next_word[1])
    return match[0] + "\n" if is_boundary else match[0]


def _join_period_separated_words(match: re.Match[str]) -> str:
    """Join "I. Am. Tired.", which is one sentence, but not "Tired. Empty. Alone.", which is three."""
    run = match[0].rstrip()
    if run.count(" ") < 2 or not _FUNCTION_WORD.search(run):
        return match[0]
    return run.replace(" ", PROTECTED_SPACE) + match[0][len(run) :]


_MAY_HAVE_QUOTATION = (
    "|".join(
        rf"{opener}[^{closer}\n]*[.!?…][^{closer}\n]* [^{closer}\n]*{closer}"
        for opener, closer in ('""', "“”", "``", (r"\[", r"\]"))
    )
    + r"|[„«][^\n]*[.!?…]|»[^«\n]*[.!?…][^«\n]*«"
)
# In order of application. Each step is slow, so it runs only on the texts in which Polars finds its pattern.
_STEPS: tuple[tuple[str, _Step], ...] = (
    (MAY_HAVE_ESCAPES, decode_escapes),
    (rf"\r|{PROTECTED_SPACE}", _make_length_preserving_step(_normalize_line_breaks)),
    (rf"(?:^ ?|  ){GREATER_THAN}", _make_length_preserving_step(restore_quote_breaks)),
    (MAY_HAVE_LIST, _make_length_preserving_step(_join_lists)),
    (MAY_BE_WRAPPED, _make_length_preserving_step(unwrap_lines)),
    (
        rf"```|~~~|(?:RT|rt):? @|(?m:^[ \t]*{GREATER_THAN}|^ {{4}}|^\t)",
        _make_length_preserving_step(_mask_quoted_text_and_code),
    ),
    (_MAY_HAVE_QUOTATION, _make_length_preserving_step(_join_quotations)),
    (MAY_HAVE_ABBREVIATION, _make_length_preserving_step(partial(join_abbreviations, protected_space=PROTECTED_SPACE))),
    (
        rf"[a-zß-ÿ]{{2}}[.!?]+(?:{_SENTENCE_START})",
        _make_substitution_step(_TERMINATOR_WITHOUT_SPACE, _insert_break_after_terminator),
    ),
    (rf"[.!?](?:{EMOJI})|{EMOJI} *[A-ZiÀ-Ý¿¡]", _make_substitution_step(EMOJI_RUN, _insert_break_after_emoji)),
    (
        rf"(?m:^|[.!?] )(?:{_WORD_WITH_PERIOD}){{2}}",
        _make_substitution_step(_PERIOD_SEPARATED_WORDS, _join_period_separated_words),
    ),
)
