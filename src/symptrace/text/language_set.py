"""The languages that a retriever supports, and the words and letters that separate them from all others."""

import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from symptrace.exceptions import InputError
from symptrace.text.language_words import AMBIGUOUS_WORDS, ENGLISH_WORDS

ENGLISH_ONLY = ("en",)
LANGUAGE_NAMES = {"en": "English", "es": "Spanish", "pt": "Portuguese", "fr": "French", "de": "German"}
"""The languages that a retriever can support."""
_ACCENTED_LETTERS = {"es": "áéíóúüñ", "pt": "áàâãçéêíóôõú", "fr": "àâçéèêëîïôœùûü", "de": "äöüß"}


class Thresholds(NamedTuple):
    """The probability of the supported languages below which a text is foreign, or likely to be.

    Each has one value for a text with a further sign of another language, and one for a text without.
    """

    foreign_with_sign: float
    foreign: float
    likely_with_sign: float
    likely: float


# A multilingual encoder finds evidence in foreign text, so that text must be recognized even when it is short.
_MULTILINGUAL_THRESHOLDS = Thresholds(0.02, 0.005, 0.1, 0.05)
_ENGLISH_THRESHOLDS = Thresholds(0.005, 0, 0.05, 0.005)


@dataclass(frozen=True)
class LanguageSet:
    """The resources for one choice of supported languages.

    Attributes:
        codes: The ISO 639-1 codes of the supported languages.
        letters: Their letters beyond ASCII, in both cases.
        words: Their frequent words.
        lexicon: The frequent words of each language, supported or not, that help to decide whether a text is
            supported. It is empty for English alone, for which the identifier suffices.
        foreign_words: The words of `lexicon` that no supported language has.
        thresholds: See `Thresholds`.
    """

    codes: tuple[str, ...]
    letters: str
    words: frozenset[str]
    lexicon: Mapping[str, frozenset[str]]
    foreign_words: frozenset[str]
    thresholds: Thresholds


@cache
def get_language_set(codes: tuple[str, ...]) -> LanguageSet:
    """Return the resources for the supported languages `codes`."""
    letters = "".join(_ACCENTED_LETTERS.get(code, "") for code in codes)
    letters += letters.replace("ß", "").upper()
    words = frozenset().union(*(load_lexicon()[code] for code in codes))
    lexicon, thresholds = (
        ({}, _ENGLISH_THRESHOLDS) if codes == ENGLISH_ONLY else (load_lexicon(), _MULTILINGUAL_THRESHOLDS)
    )
    homographs = _read_word_file()["homographs"].split()
    foreign_words = frozenset().union(*lexicon.values()).difference(words, AMBIGUOUS_WORDS, homographs)
    return LanguageSet(codes, letters, words, lexicon, foreign_words, thresholds)


@cache
def load_lexicon() -> dict[str, frozenset[str]]:
    """Return the frequent words of each language that has a list, with and without their accents."""
    lists = _read_word_file()["languages"]
    lexicon = {code: frozenset(f"{words} {_remove_accents(words)}".split()) for code, words in lists.items()}
    return {"en": frozenset(ENGLISH_WORDS), **lexicon}


@cache
def _read_word_file() -> dict[str, Any]:
    return tomllib.loads(files("symptrace.text").joinpath("frequent_words.toml").read_text("utf-8"))


def _remove_accents(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))


def check_languages(codes: tuple[str, ...]) -> None:
    """Raise `InputError` unless `codes` are English and any others of `LANGUAGE_NAMES`."""
    if "en" not in codes or not set(codes) <= set(LANGUAGE_NAMES):
        raise InputError(
            f"The retriever bundle is for the languages {', '.join(codes)}, but this version supports only en, "
            f"alone or with any of {', '.join(_ACCENTED_LETTERS)}. Upgrade symptrace to use it."
        )


def format_language_names(codes: Iterable[str], conjunction: str = "and") -> str:
    """Return the names of supported languages, as in "English, Spanish and French"."""
    *first_names, last_name = (LANGUAGE_NAMES[code] for code in codes)
    return f"{', '.join(first_names)} {conjunction} {last_name}" if first_names else last_name
