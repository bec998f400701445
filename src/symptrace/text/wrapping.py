"""Detection of soft line breaks, which wrap a sentence, from the adjacent words and the line lengths."""

import re
from itertools import pairwise

TITLES = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Sra", "Dra", "Mme")
"""Abbreviations whose period never ends a sentence."""
MAY_BE_WRAPPED = rf"(?:[^.!?:\s]|(?:{'|'.join(TITLES)})\.)[ \t]*\r?\n[ \t]*\S|\S[ \t]*\r?\n[ \t]*[a-z]"
"""A Polars pattern that selects the texts to pass to `unwrap_lines`."""

# Widths of a wrapped paragraph, in characters.
_MIN_WIDTH = 30
_TYPICAL_WIDTH = 60
_MAX_WIDTH = 135


def _parse_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CLAUSE_INTRODUCERS = _parse_words("""
    a an the my your our their and but or because cause cuz if when whenever while that than what how why where
    which whether until unless since though although as like think thought said say says saying told mean wish feel
    know of with from sometimes then realize realise believe guess hope doubt sure pretend
    que porque cuando aunque pero una unas unos los las del mis sin quando uma meu minha sem une les des avec sans
    parce quand und aber oder dass weil wenn ob ein eine einen einem einer kein keine keinen mein meine meinen meinem
    meiner der dem das mit ohne von vom zum zur auf für habe hab
""")
_NON_FINAL_WORDS = _CLAUSE_INTRODUCERS | _parse_words("""
    i im ive i'm i've i'd i'll he she we they it's he's she's they're you're to for in at by into about without am
    is are was were be been being have has had having do does did will would could should can cannot cant dont didnt
    wont not no never very so such really just any some every his its able want wanna gonna going keep keeps kept
    feeling feels felt get getting longer used
    de el un en por para muy tan estoy tengo quiero puedo siento voy nunca não nao em muito estou tenho quero consigo
    sinto vou je j'ai ne n'ai suis veux peux vais très trop dans pour et ich bin kann zu sehr
""")
_NON_INITIAL_WORDS = _parse_words("""
    of to myself himself herself me him them anymore than up out off about with for from at in into on or and is are
    was were has be ago enough any more again night day days time all either too lately
    de del más mais nada pas rien mehr nicht mich mir
""")
_INITIAL_WORDS = _parse_words("""
    i im ive i'm i've i'd i'll my we he she they you it's its there's can't cant cannot don't dont didn't haven't no
    not nobody nothing everything everyone just still feeling feel want wanna wish hate went got had woke why what
    how please so also anyway estoy quiero tengo estou quero tenho je j'ai ich
""")
_SENTENCE_OPENERS = _parse_words("""
    And But So It It's This That There Now Then My We He She They You If When What
    Pero Yo Hoy Mas Eu Hoje Mais Je J'ai Aber Und Ich Heute
""")
_MAX_FRAGMENT_WORDS = 4
_BLOCK_START = re.compile(r"(?:[-*+•–]|\d{1,2}[.)]|#{1,6})\s|[>|•]|&(?:amp;)?gt;|```|~~~|[-=_*]{3}")
_STANDALONE_LINE = re.compile(r"#{1,6}\s|```|~~~|\|")
_QUOTE = re.compile(r">|&(?:amp;)?gt;")
_SENTENCE_END = re.compile(r"[.!?…:](?: ?»|[\"”'’)*“«])*$")
_INNER_SENTENCE_END = re.compile(r"\w\w[.!?] +\w")


def is_clause_incomplete(last_word: str, next_word: str) -> bool:
    """Return whether `last_word` requires a continuation that `next_word` can begin."""
    if next_word in _SENTENCE_OPENERS:
        return False
    last_word = _normalize_word(last_word)
    if starts_clause(next_word):
        is_subject = _normalize_word(next_word).split("'")[0] in ("i", "im", "ive", "he", "she", "we", "they")
        if is_subject or next_word.istitle():
            return last_word in _CLAUSE_INTRODUCERS
    return last_word in _NON_FINAL_WORDS or last_word.endswith("n't")


def is_clause_boundary(previous_words: list[str], next_word: str) -> bool:
    """Return whether `previous_words` form a complete clause and `next_word` starts a new sentence."""
    starts_sentence = next_word.istitle() or _normalize_word(next_word).split("'")[0] in ("i", "im", "ive")
    return starts_sentence and len(previous_words) > 1 and not is_clause_incomplete(previous_words[-1], next_word)


def may_continue_message(previous_words: list[str], next_words: list[str]) -> bool:
    """Return whether a chat message can be the rest of the previous one. Case is ignored, as phones capitalize both."""
    next_word = _normalize_word(next_words[0])
    if is_clause_incomplete(previous_words[-1], next_word) or next_word in _NON_INITIAL_WORDS:
        return True
    return min(len(previous_words), len(next_words)) <= _MAX_FRAGMENT_WORDS and not starts_clause(next_word)


def unwrap_lines(text: str) -> str:
    """Replace each line break that falls inside a sentence with a space, which preserves the length of `text`."""
    lines = text.split("\n")
    output_lines = []
    start = 0
    for end in range(1, len(lines) + 1):
        is_paragraph_end = end == len(lines) or not lines[end].strip() or not lines[end - 1].strip()
        if is_paragraph_end:
            paragraph = lines[start:end]
            separators = [" " if is_soft else "\n" for is_soft in _find_soft_breaks(paragraph)]
            output_lines += [line + separator for line, separator in zip(paragraph, [*separators, "\n"], strict=True)]
            start = end
    return "".join(output_lines)[:-1]


def _normalize_word(word: str) -> str:
    return word.lower().replace("’", "'").lstrip('"“(*„«¿¡')


def starts_clause(word: str) -> bool:
    """Return whether `word` typically begins a clause."""
    return word.istitle() or word.startswith(("#", "@", "http", "www.")) or _normalize_word(word) in _INITIAL_WORDS


def _find_soft_breaks(paragraph: list[str]) -> list[bool]:
    """Return, for each line of `paragraph` except the last, whether the next line continues it."""
    if len(paragraph) < 2:
        return []
    lines = [line.strip() for line in paragraph]
    width = max((len(line) for line in lines if " " in line), default=0)
    breaks = [_LineBreak(line, next_line, width) for line, next_line in pairwise(lines)]
    open_breaks = [line_break for line_break in breaks if line_break.is_joinable and not line_break.ends_sentence]
    full_breaks = [line_break for line_break in open_breaks if line_break.is_full]
    is_prose = bool(_SENTENCE_END.search(lines[-1]) or any(map(_INNER_SENTENCE_END.search, lines)))
    # Independent lines can have equal lengths by coincidence, so some break must also look like a continuation.
    has_continuation = any(
        line_break.splits_clause
        or line_break.continues_prose
        or (not line_break.starts_clause and (is_prose or width >= _MIN_WIDTH))
        for line_break in full_breaks
    )
    is_wrapped = has_continuation and 3 * len(full_breaks) > 2 * len(open_breaks)
    # With this much evidence, a full line also continues into one that starts like a clause.
    min_regular_width = _MIN_WIDTH if is_prose else _TYPICAL_WIDTH
    min_full_break_count = 3 if is_prose else 4
    is_regular = width >= min_regular_width or len(full_breaks) >= min_full_break_count
    return [
        line_break.splits_clause
        or (is_prose and line_break.continues_prose)
        or (is_wrapped and line_break.is_full and (is_regular or not line_break.starts_clause))
        for line_break in breaks
    ]


class _LineBreak:
    """The features of the break between `line` and `next_line`, in a paragraph whose longest line has `width`."""

    def __init__(self, line: str, next_line: str, width: int) -> None:
        last_word = line.rsplit(maxsplit=1)[-1]
        next_word = next_line.split(maxsplit=1)[0]
        is_title = last_word.endswith(".") and last_word[:-1] in TITLES
        self.ends_sentence = bool(_SENTENCE_END.search(last_word[-6:])) and not is_title
        self.starts_clause = starts_clause(next_word)
        self.is_joinable = not (_BLOCK_START.match(next_line) or _STANDALONE_LINE.match(line))
        is_incomplete = is_title or is_clause_incomplete(last_word, next_word)
        if _QUOTE.match(line):  # joining a reply to a quoted line would hide the reply
            self.is_joinable &= is_incomplete and not self.starts_clause
        self.is_full = self.is_joinable and width <= _MAX_WIDTH and len(line) + 1 + len(next_word) > width * 0.9
        is_open = self.is_joinable and not self.ends_sentence
        is_continuation = next_word.lower().rstrip(".,!?") in _NON_INITIAL_WORDS and not self.starts_clause
        is_continuation |= last_word.endswith((",", "-")) and (next_word.islower() or width >= _TYPICAL_WIDTH)
        self.splits_clause = is_open and (
            (is_incomplete and (self.is_full or next_word.islower())) or (is_continuation and self.is_full)
        )
        # A writer who capitalizes a line would also capitalize the next one, if it began a new sentence.
        is_lowercase_continuation = next_word.islower() and (
            not self.starts_clause or (self.is_full and width >= _TYPICAL_WIDTH)
        )
        self.continues_prose = is_open and line[0].isupper() and " " in line and is_lowercase_continuation
