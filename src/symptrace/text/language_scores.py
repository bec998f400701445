"""The probability that each text is in a supported language, and its most probable language."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import softmax

from symptrace.text.language_identifier import get_identifier
from symptrace.text.language_set import LANGUAGE_NAMES, LanguageSet, load_lexicon

# Labels that have no ISO 639-1 code, or that the identifier gives to the slang of a larger language.
_CODE_BY_LABEL = {
    "pcm": "en",
    **dict.fromkeys(("ext", "an"), "es"),
    **dict.fromkeys(("gcf", "gcr"), "fr"),
    **dict.fromkeys(("lij", "vec"), "it"),
    **dict.fromkeys(("ary", "arz"), "ar"),
    **dict.fromkeys(("wuu", "yue"), "zh"),
    **{"bcl": "tl", "fuv": "ff", "grc": "el", "gug": "gn", "hbo": "he", "kik": "ki", "ltg": "lv", "sdh": "ku"},
    "uzs": "uz",
}
_NO_LANGUAGE_LABEL = "zxx"
_WORD_LOGIT = 12  # added to a language for each of its frequent words in a text
_COMMON_LANGUAGES = [*LANGUAGE_NAMES, "ar", "hi", "id", "it", "ja", "nl", "pl", "ru", "tr", "zh"]
_COMMON_LANGUAGE_LOGIT = 1.5  # their prior in the choice of a code
_BATCH_SIZE = 2000


class LanguageScores(NamedTuple):
    """An entry for each text.

    Attributes:
        supported: The summed probability of the supported languages.
        foreign: The sum over the other languages among the top three, because related languages share probability.
        top: The probability of the most probable label.
        is_top_supported: Whether that label is a supported language.
        code: The ISO 639-1 code of the most probable language, which is empty if it has none.
        code_probability: The probability of `code`.
    """

    supported: np.ndarray
    foreign: np.ndarray
    top: np.ndarray
    is_top_supported: np.ndarray
    code: np.ndarray
    code_probability: np.ndarray


def score_languages(texts: pl.Series, languages: LanguageSet) -> LanguageScores:
    """Score `texts`, which consist of lowercase words with one space between them."""
    if texts.is_empty():  # the identifier loads slowly
        return LanguageScores(*(np.empty(0, dtype) for dtype in ("f", "f", "f", bool, "U2", "f")))
    batches = [_score_batch(texts.slice(start, _BATCH_SIZE), languages) for start in range(0, len(texts), _BATCH_SIZE)]
    return LanguageScores(*map(np.concatenate, zip(*batches, strict=True)))


def _score_batch(texts: pl.Series, languages: LanguageSet) -> LanguageScores:
    identifier = get_identifier()
    codes = _get_label_codes()
    logits, scales = identifier.compute_logits(texts)
    lexicon_logits = (logits + _compute_word_logits(texts)) * scales
    is_supported = np.isin(codes, languages.codes)
    is_foreign = ~is_supported & (np.array(identifier.labels) != _NO_LANGUAGE_LABEL)

    probabilities = softmax(lexicon_logits if languages.lexicon else logits * scales, axis=1)
    top_indices = probabilities.argmax(axis=1)
    top_three = np.argpartition(probabilities, -3, axis=1)[:, -3:]
    priors = np.isin(identifier.labels, _COMMON_LANGUAGES) * np.float32(_COMMON_LANGUAGE_LOGIT)
    code_probabilities = softmax(lexicon_logits + priors, axis=1)
    code_indices = code_probabilities.argmax(axis=1)
    return LanguageScores(
        supported=probabilities[:, is_supported].sum(axis=1),
        foreign=(np.take_along_axis(probabilities, top_three, axis=1) * is_foreign[top_three]).sum(axis=1),
        top=probabilities.max(axis=1),
        is_top_supported=is_supported[top_indices],
        code=codes[code_indices],
        code_probability=(code_probabilities * (codes[:, None] == codes)[code_indices]).sum(axis=1),
    )


def _compute_word_logits(texts: pl.Series) -> np.ndarray:
    """Return, with shape (texts, labels), the logits of each text's distinct frequent words."""
    word_dtype, word_logits = _get_word_logits()
    words = texts.str.split(" ").to_frame("word").with_row_index("row").explode("word")
    entries = words.with_columns(pl.col("word").cast(word_dtype, strict=False).to_physical()).drop_nulls()
    coordinates = entries["row"].to_numpy(), entries["word"].to_numpy()
    has_word = sparse.csr_array((np.ones(entries.height, bool), coordinates), (len(texts), len(word_logits)))
    return has_word @ word_logits


@cache
def _get_word_logits() -> tuple[pl.Enum, np.ndarray]:
    """Return the lexicon's words, and their logits with shape (words, labels)."""
    lexicon = load_lexicon()
    words = pl.Series(sorted(frozenset().union(*lexicon.values())))
    labels = get_identifier().labels
    logits = np.zeros((len(words), len(labels)), np.float32)
    for code, language_words in lexicon.items():
        logits[words.is_in(language_words).to_numpy(), labels.index(code)] = _WORD_LOGIT
    return pl.Enum(words), logits


@cache
def _get_label_codes() -> np.ndarray:
    codes = (_CODE_BY_LABEL.get(label, label) for label in get_identifier().labels)
    return np.array([code if len(code) == 2 else "" for code in codes], "U2")
