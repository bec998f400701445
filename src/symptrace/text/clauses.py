"""Detection of clauses in a supported language inside a sentence of another language."""

import re
from dataclasses import dataclass
from functools import cache

import polars as pl

from symptrace.text.language_scores import score_languages
from symptrace.text.language_set import get_language_set
from symptrace.text.language_words import AMBIGUOUS_WORDS, ENGLISH_WORDS, FOREIGN_WORDS

_LINK_OR_TAG = re.compile(r"(?:https?://|www\.)[!-~]*|(?<![&A-Za-z0-9])(?:[#@]\w+)+")
_CLAUSE_ENDING = re.compile(r"(?: +#[A-Za-z]\w*)*[.!?]?", re.ASCII)
_MIN_SUPPORTED_PROBABILITY = 0.4
_MAX_SHARED_FRACTION = 0.75  # of a clause's frequent words that the post's language may also have


@dataclass(frozen=True)
class _Vocabulary:
    """The words that separate the supported languages from the language of one post.

    Attributes:
        token: Matches a word or a punctuation mark. The group `word` has only letters of supported languages.
        english: Frequent English words that the post's language lacks.
        frequent: Frequent words of the supported languages.
        shared: Frequent words of both a supported language and the post's language.
        foreign: Words that end a clause.
    """

    token: re.Pattern[str]
    english: frozenset[str]
    frequent: frozenset[str]
    shared: frozenset[str]
    foreign: frozenset[str]


@dataclass(frozen=True)
class _Segment:
    """A run of words with no punctuation or foreign word.

    Attributes:
        words: The match of each word.
        candidates: The parts of `words` that may be a clause, in order of preference. Each has its text if the
            identifier must confirm it, and otherwise None.
        ends_at_foreign_word: Whether a foreign word follows.
    """

    words: list[re.Match[str]]
    candidates: list[tuple[slice, str | None]]
    ends_at_foreign_word: bool


def find_supported_clauses(
    sentences: list[str], post_codes: list[str], supported: tuple[str, ...]
) -> list[list[tuple[int, int]]]:
    """Return the start and end offsets of each supported clause in each sentence.

    Punctuation and foreign words delimit segments. Supported segments with no foreign one between them are joined.
    Links, handles and hashtags do not make a clause, but hashtags that follow a clause belong to it.

    Args:
        sentences: Sentences of posts that may be foreign.
        post_codes: The language of each sentence's post.
        supported: The codes of the supported languages.
    """
    segment_lists = [
        _split_segments(sentence, _get_vocabulary(supported, code))
        for sentence, code in zip(sentences, post_codes, strict=True)
    ]
    texts = {text for segments in segment_lists for segment in segments for _, text in segment.candidates if text}
    text_series = pl.Series(list(texts), dtype=pl.String)
    probabilities = score_languages(text_series, get_language_set(supported)).supported
    confirmed_texts = set(text_series.filter(probabilities > _MIN_SUPPORTED_PROBABILITY))
    return [
        _join_clauses(sentence, segments, confirmed_texts)
        for sentence, segments in zip(sentences, segment_lists, strict=True)
    ]


@cache
def _get_vocabulary(supported: tuple[str, ...], post_code: str) -> _Vocabulary:
    languages = get_language_set(supported)
    post_words = frozenset() if post_code in supported else languages.lexicon.get(post_code, frozenset())
    frequent = languages.words.union(AMBIGUOUS_WORDS)
    letters = f"[A-Za-z{languages.letters}]+"
    token = rf"(?P<word>{letters}(?:['’]{letters})?(?![À-ɏ]))|[A-Za-zÀ-ɏ]+|[^\W\d_]+|[,;:.!?¿¡()—]"
    foreign = (frozenset(FOREIGN_WORDS) - languages.words) | (post_words & languages.foreign_words)
    return _Vocabulary(
        re.compile(token), frozenset(ENGLISH_WORDS) - post_words, frequent, frequent & post_words, foreign
    )


def _split_segments(sentence: str, vocabulary: _Vocabulary) -> list[_Segment]:
    masked = _LINK_OR_TAG.sub(lambda match: " " * len(match[0]), sentence)
    segments = []
    words: list[re.Match[str]] = []
    for token in [*vocabulary.token.finditer(masked), None]:
        if token and token["word"] and token[0].lower() not in vocabulary.foreign:
            words.append(token)
            continue
        candidates = _find_candidates([word[0].lower().replace("’", "'") for word in words], vocabulary)
        segments.append(_Segment(words, candidates, bool(token and token[0][0].isalpha())))
        words = []
    return segments


def _find_candidates(words: list[str], vocabulary: _Vocabulary) -> list[tuple[slice, str | None]]:
    """Return all the `words`, and then those from the first frequent word to one past the last."""
    indices = [index for index, word in enumerate(words) if word in vocabulary.frequent]
    shared_count = sum(word in vocabulary.shared for word in words)
    if len(words) < 2 or not indices or shared_count > _MAX_SHARED_FRACTION * len(indices):
        return []
    has_english_word = any(word in vocabulary.english for word in words)
    parts = [slice(len(words))]
    if len(indices) > 1:
        parts.append(slice(indices[0], indices[-1] + 2))
    return [
        (part, None if has_english_word and 2 * len(indices) >= len(words[part]) else " ".join(words[part]))
        for part in parts
    ]


def _join_clauses(sentence: str, segments: list[_Segment], confirmed_texts: set[str]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    can_extend_span = False
    for segment in segments:
        parts = (part for part, text in segment.candidates if text is None or text in confirmed_texts)
        if clause := segment.words[next(parts, slice(0))]:
            is_continuation = can_extend_span and clause[0] is segment.words[0]
            start = spans.pop()[0] if is_continuation else clause[0].start()
            spans.append((start, clause[-1].end()))
            can_extend_span = True
        elif len(segment.words) > 1:
            can_extend_span = False
        if segment.ends_at_foreign_word:
            can_extend_span = False
    return [(start, ending.end()) for start, end in spans if (ending := _CLAUSE_ENDING.match(sentence, end))]
