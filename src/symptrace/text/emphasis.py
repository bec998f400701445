"""Normalization of emphatic spelling: repeated letters, hashtags, and a period after every word."""

import re
from itertools import groupby
from string import ascii_lowercase

import polars as pl

from symptrace.text.language_words import is_foreign_context
from symptrace.utils.rewriting import rewrite_matching

EMPHASIZED_WORD = r"[A-Za-zÀ-ÖØ-öø-ÿ'’]+"
_TRIPLE_LETTER = "|".join(
    [f"(?i-u:{'|'.join(letter * 3 for letter in ascii_lowercase)})", *(letter * 3 for letter in "áãäéíóöúü")]
)
_PERIOD_SEPARATED_WORDS = rf"(?:{EMPHASIZED_WORD}\. ){{2,}}{EMPHASIZED_WORD}"
MAY_HAVE_EMPHASIS = rf"{_TRIPLE_LETTER}|^{_PERIOD_SEPARATED_WORDS}"
"""A Polars pattern for the sentences that `normalize_emphasis` can change."""

_DOUBLE_LETTER_WORDS = """
all annoyed annoying appetite asleep awfully bleed bleeding been better bless blood book boo called cheer cool cutting
deep depressed depressing depression dizzy door dull fall falling feel feeling feelings feels fell finally food fool
free full funny gonna good goodbye gotta guess happy hell hello helpless hopeless horrible ill keep kill killed killing
less literally little look looking mess messed miss mood need needed needs off pass pills pissed pointless poor pretty
really restless sadness school see seems shitty sleep sleeping sleepless sleepy small soon sorry still stress stressed
suffer suffering sweet tell terrible too totally unhappy useless wanna week weeks well will worried worry worthless
allein alleine alles immer kaputt leer schlimm llorar llorando morrer socorro estressada estressado personne
"""
_REPEATED_LETTER = re.compile(r"([a-zà-ÿ])\1{2,}", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-zÀ-ÖØ-öø-ÿ]{3,}")
_GERMAN_COMPOUND = re.compile(r"\w{0,20}[aeiouäöü]([flmnpst])\1\1(?!\1)\w{3,}")  # "Stresssymptome"
_HASHTAG = re.compile(r"(?<!\w)#\w+")
_WORD_BOUNDARY_IN_HASHTAG = re.compile(r"(?<=[a-zà-ÿ])(?=[A-ZÀ-Ý0-9])|(?<=[A-Z0-9])(?=[A-Z][a-zà-ÿ])|_")


def _collapse_repeats(word: str) -> str:
    return "".join(letter for letter, _ in groupby(word.lower()))


_DOUBLE_LETTER_SPELLINGS = {_collapse_repeats(word): word for word in _DOUBLE_LETTER_WORDS.split()}


def split_hashtags(sentences: pl.Series) -> pl.Series:
    """Rewrite "#SoSad" as "#So Sad"."""
    return rewrite_matching(sentences, r"#[0-9A-Za-zÀ-ÿ]+[A-ZÀ-Ý_0-9]", lambda text: _HASHTAG.sub(_split_hashtag, text))


def normalize_emphasis(sentences: pl.Series) -> pl.Series:
    """Rewrite "sooo saaad" as "so sad", and "I. Am. Sad." as "I Am Sad."."""
    sentences = rewrite_matching(sentences, _TRIPLE_LETTER, lambda text: _WORD.sub(_shorten_word, text))
    return rewrite_matching(sentences, rf"^{_PERIOD_SEPARATED_WORDS}\W*$", lambda text: text.replace(". ", " "))


def _split_hashtag(match: re.Match[str]) -> str:
    return _WORD_BOUNDARY_IN_HASHTAG.sub(" ", match[0])


def _shorten_word(match: re.Match[str]) -> str:
    word = match[0]
    if not _REPEATED_LETTER.search(word):
        return word
    collapsed = _collapse_repeats(word)
    if len(collapsed) == 1:  # "zzz", "III"
        return word
    spelling = _DOUBLE_LETTER_SPELLINGS.get(collapsed)
    # "goood" is "good", but "goddd" is not: only a repeated letter can stand for a double one.
    pattern = _REPEATED_LETTER.sub(r"\1+", word.lower())
    if spelling and re.fullmatch(pattern, spelling):
        return spelling
    is_compound = _GERMAN_COMPOUND.fullmatch(word) and is_foreign_context(match)
    return word if is_compound else _REPEATED_LETTER.sub(r"\1", word)
