"""The language of single posts, from their script, their words and the statistical identifier.

A post is foreign if it is in none of the supported languages. `classify_posts` judges each post alone, and
`writer_language` then decides the doubtful ones from their writer's other posts.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache

import numpy as np
import polars as pl

from symptrace.text.language_scores import LanguageScores, score_languages
from symptrace.text.language_set import LanguageSet, Thresholds, get_language_set
from symptrace.text.language_words import AMBIGUOUS_WORDS, ENGLISH_WORDS, FOREIGN_WORDS, INTERNATIONAL_WORDS
from symptrace.text.sentences import normalize_sentences, split_sentences


class Language(IntEnum):
    """The language class of a post, determined from that post alone."""

    SUPPORTED = 0
    NO_WORDS = 1
    UNKNOWN = 2
    LIKELY_FOREIGN = 3
    FOREIGN = 4


LANGUAGE_DTYPE = np.dtype([("class", np.int8), ("code", "U2"), ("is_certain", bool)])
"""A post's `Language`, the ISO 639-1 code of its most probable language, and whether that is more than a guess."""


def _build_word_pattern(words: Iterable[str]) -> str:
    """Return a Polars pattern for any of `words` after whitespace, which excludes links, handles and hashtags."""
    return rf"(?:^|\s)(?i-u:(?:{'|'.join(words)})\b)"


_ENGLISH_WORD = _build_word_pattern(ENGLISH_WORDS)
_ENGLISH_SPELLING = r"i|of|to|for|is|on|at|in|be|or|if|has|by|we|[wt]h[a-z]+|[a-z]{2,}(?:ing|ed|ly|ght|ck|ss|th|'s)"
_ENGLISH_HINT = _build_word_pattern([*ENGLISH_WORDS, _ENGLISH_SPELLING])
NON_ENGLISH_HINT = rf"[\p{{L}}--\p{{ASCII}}]|{_build_word_pattern(FOREIGN_WORDS)}"
_QUOTATION_HINT = r">|gt;|```|~~~|(?:RT|rt):? @"
_WORD = r"[\p{L}\p{M}]+(?:'[a-z]+)?"
_LAUGHTER = r"^(?:[aeiu]?(?:h+[aeiu]+){2,}h*|l(?:o+l+)+|lmf?ao+|h?m+|[aou]+h+|aw+)$"
OTHER_SCRIPT_LETTER = r"[\p{L}--\p{Latin}--\p{Common}]"
# One letter between symbols is an emoticon, as in ¯\_(ツ)_/¯. One Han or Hangul character can be a word.
_EMOTICON_LETTER = rf"^[{OTHER_SCRIPT_LETTER}--\p{{Han}}--\p{{Hangul}}]$"
OTHER_SCRIPT_WORD = rf"(?:{OTHER_SCRIPT_LETTER}\p{{M}}*){{2,}}|[\p{{Han}}\p{{Hangul}}]"
_HASHTAG = r"(^|[^&A-Za-z0-9])(?:#\w+)+"
_MIN_FOREIGN_BYTES = 36  # letter bytes that `Language.FOREIGN` requires in the Latin script: about nine English words
_MIN_DISTINCT_LETTERS = 10  # distinct letters that it requires, which excludes laughter and screams
_MIN_CERTAIN_PROBABILITY = 0.9  # of the code of a text with fewer than `_MIN_FOREIGN_BYTES`
_BATCH_SIZE = 20_000


def classify_posts(
    posts: pl.DataFrame, supported: tuple[str, ...], sentences: pl.DataFrame | None = None
) -> np.ndarray:
    """Return an entry of `LANGUAGE_DTYPE` for each post, ignoring quoted text and code.

    Args:
        posts: The columns `title` and `text`.
        supported: The codes of the supported languages, which include English.
        sentences: The result of `split_sentences(posts)` with the normalized `text` added, if it is already computed.
    """
    language_set = get_language_set(supported)
    other_codes = [code for code in supported if code != "en"]
    fields = posts.select(pl.col("title", "text").cast(pl.String).fill_null(""))
    field_contains = pl.col("title", "text").str.contains
    is_english = (
        pl.any_horizontal(field_contains(_ENGLISH_WORD))
        & pl.any_horizontal(field_contains(f"(?s){_ENGLISH_HINT}.*?{_ENGLISH_HINT}"))
        & ~pl.any_horizontal(field_contains(f"{NON_ENGLISH_HINT}|{_QUOTATION_HINT}"))
    )
    is_undecided = ~fields.select(is_english).to_series().to_numpy()
    languages = np.full(posts.height, np.array((Language.SUPPORTED, "en", True), LANGUAGE_DTYPE))
    languages[is_undecided] = (Language.NO_WORDS, "", False)
    if sentences is None:
        sentences = split_sentences(fields.filter(is_undecided))
        rows = np.flatnonzero(is_undecided)[sentences["row"].to_numpy()]
        sentences = sentences.select("sentence", row=rows, text=normalize_sentences(sentences["sentence"]))
    undecided_sentences = sentences.filter(is_undecided[sentences["row"].to_numpy()])
    for batch in undecided_sentences.group_by("row").agg("sentence", "text").iter_slices(_BATCH_SIZE):
        rows = batch["row"].to_numpy()
        languages[rows] = _classify_texts(batch["text"].list.join(" "), language_set)
        # Writers of any language use English hashtags, so a post is foreign if the text without them is.
        raw_texts = batch["sentence"].list.join(" ")
        has_hashtag = raw_texts.str.contains(_HASHTAG).to_numpy()
        if has_hashtag.any():
            untagged_texts = normalize_sentences(raw_texts.filter(has_hashtag).str.replace_all(_HASHTAG, "$1 "))
            untagged = _classify_texts(untagged_texts, language_set)
            tagged_rows = rows[has_hashtag]
            is_foreign = untagged["class"] >= np.maximum(languages["class"][tagged_rows], Language.LIKELY_FOREIGN)
            is_other_supported = (untagged["class"] == Language.SUPPORTED) & np.isin(untagged["code"], other_codes)
            is_replaced = is_foreign | is_other_supported
            languages[tagged_rows[is_replaced]] = untagged[is_replaced]
    return languages


@cache
def _get_word_lists(supported: tuple[str, ...]) -> tuple[pl.Series, pl.Series]:
    """Return the lexicon's words that are not English, and its foreign words, as arguments for `is_in`."""
    language_set = get_language_set(supported)
    lexicon_words = frozenset().union(*language_set.lexicon.values()).difference(ENGLISH_WORDS, AMBIGUOUS_WORDS)
    return (
        pl.Series([list(lexicon_words)], dtype=pl.List(pl.String)),
        pl.Series([list(language_set.foreign_words)], dtype=pl.List(pl.String)),
    )


def _count_language_cues(texts: pl.Series, language_set: LanguageSet) -> pl.DataFrame:
    """Return each lowercased `text` with its informative `words` and the counts that indicate its language."""
    lexicon_words, foreign_words = _get_word_lists(language_set.codes)
    word = pl.element()
    words = pl.col("words")
    text = pl.col("text")
    is_informative = ~word.is_in(INTERNATIONAL_WORDS) & ~word.str.contains(f"{_LAUGHTER}|{_EMOTICON_LETTER}")

    def count_words(condition: pl.Expr) -> pl.Expr:
        return words.list.eval(condition).list.sum()

    lowercase = texts.str.to_lowercase().to_frame("text")
    return lowercase.with_columns(words=text.str.extract_all(_WORD).list.filter(is_informative)).with_columns(
        word_count=words.list.len(),
        letter_bytes=words.list.join("").str.len_bytes(),
        other_script_bytes=text.str.extract_all(OTHER_SCRIPT_WORD).list.join("").str.len_bytes(),
        english_count=count_words(word.is_in(ENGLISH_WORDS)),
        ambiguous_count=count_words(word.is_in(AMBIGUOUS_WORDS)),
        english_hint_count=text.str.count_matches(_ENGLISH_HINT),
        non_english_count=count_words(word.is_in(FOREIGN_WORDS)),
        non_english_hint_count=count_words(word.is_in(FOREIGN_WORDS) | word.str.contains(r"\P{ASCII}")),
        lexicon_count=count_words(word.is_in(lexicon_words)),
        foreign_count=count_words(word.is_in(foreign_words)),
    )


def _classify_texts(texts: pl.Series, language_set: LanguageSet) -> np.ndarray:
    """Return an entry of `LANGUAGE_DTYPE` for each normalized text."""
    cues = _count_language_cues(texts, language_set)
    rule_classes = _classify_by_words(cues)
    languages = np.empty(len(texts), LANGUAGE_DTYPE)
    languages["class"] = rule_classes.fill_null(Language.UNKNOWN.value).to_numpy()
    languages["code"] = "en"
    is_long = cues["letter_bytes"].to_numpy() >= _MIN_FOREIGN_BYTES
    languages["is_certain"] = is_long | (languages["class"] == Language.SUPPORTED)

    is_undecided = rule_classes.is_null().to_numpy()
    needs_identifier = is_undecided | (languages["class"] >= Language.LIKELY_FOREIGN)
    cues = cues.filter(needs_identifier).with_columns(pl.col("words").list.join(" "))
    scores = score_languages(cues["words"], language_set)
    languages["class"][is_undecided] = _classify_by_scores(cues, scores, language_set.thresholds)[
        is_undecided[needs_identifier]
    ]
    languages["code"][needs_identifier] = scores.code
    languages["is_certain"][needs_identifier] |= scores.code_probability >= _MIN_CERTAIN_PROBABILITY
    return languages


def _classify_by_words(cues: pl.DataFrame) -> pl.Series:
    """Return the `Language` that the script or the English word lists indicate, or null if they do not suffice."""
    word_count = pl.col("word_count")
    english_count = pl.col("english_count")
    english_hint_count = pl.col("english_hint_count")
    hint_count = pl.col("non_english_hint_count")
    is_short = pl.col("letter_bytes") < _MIN_FOREIGN_BYTES
    language = (
        pl.when(pl.col("text").str.strip_chars() == "")
        .then(Language.NO_WORDS.value)
        .when(2 * pl.col("other_script_bytes") > pl.col("letter_bytes"))
        .then(Language.FOREIGN.value)
        .when(english_count > 2 * hint_count, 5 * (english_count + pl.col("ambiguous_count")) >= 2 * word_count)
        .then(Language.SUPPORTED.value)
        .when(pl.col("lexicon_count") > 0)
        .then(None)
        .when(word_count >= 2, 2 * pl.col("non_english_count") >= word_count, english_hint_count == 0, is_short)
        .then(Language.LIKELY_FOREIGN.value)
        .when((word_count < 2) | ((hint_count == 0) & (5 * english_hint_count >= word_count)))
        .then(Language.UNKNOWN.value)
    )
    return cues.select(language).to_series()


def _classify_by_scores(cues: pl.DataFrame, scores: LanguageScores, thresholds: Thresholds) -> np.ndarray:
    """Return the `Language` that the identifier's `scores` indicate for each text of `cues`."""
    is_long = cues["letter_bytes"].to_numpy() >= _MIN_FOREIGN_BYTES
    has_foreign_word = cues["foreign_count"].to_numpy() > 0
    max_probabilities = np.where(is_long | has_foreign_word, thresholds.foreign_with_sign, thresholds.foreign)
    is_foreign = (scores.supported < max_probabilities) & (scores.foreign > 0.8) & (cues["word_count"].to_numpy() >= 2)
    is_repetitive = is_foreign & is_long
    is_repetitive[is_repetitive.copy()] = [
        len(set(text)) <= _MIN_DISTINCT_LETTERS for text in cues["words"].filter(is_repetitive)
    ]
    is_likely_foreign = np.where(
        has_foreign_word | (cues["non_english_hint_count"].to_numpy() > 0),
        (scores.supported < thresholds.likely_with_sign) & (scores.foreign > 0.2),
        (scores.supported < thresholds.likely) & (scores.foreign > 0.6),
    )
    rules = (
        (scores.is_top_supported & (scores.top > 0.5), Language.SUPPORTED),
        (scores.is_top_supported | (scores.top < 0.1) | is_repetitive, Language.UNKNOWN),
        (is_foreign, Language.FOREIGN),
        (is_likely_foreign, Language.LIKELY_FOREIGN),
    )
    return np.select([condition for condition, _ in rules], [language for _, language in rules], Language.UNKNOWN)


def find_foreign_candidates(texts: pl.Series) -> pl.DataFrame:
    """Return the row index (`post`) and `text` of the long texts that word lists do not identify as English.

    This is a cheap prefilter for `detect_foreign_texts`: it does not load the identifier.
    """
    text = pl.col("text")
    english_count = text.str.count_matches(_ENGLISH_WORD)
    return (
        pl.DataFrame({"text": texts.cast(pl.String)})
        .with_row_index("post")
        .filter(text.str.len_bytes() >= _MIN_FOREIGN_BYTES)
        .filter(english_count <= text.str.count_matches(NON_ENGLISH_HINT))
    )
