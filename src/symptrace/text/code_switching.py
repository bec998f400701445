"""Extraction of the clauses in a supported language from sentences that mix it with a foreign one."""

import re

import numpy as np
import polars as pl

from symptrace.text.clauses import find_supported_clauses
from symptrace.text.language import NON_ENGLISH_HINT, OTHER_SCRIPT_LETTER, OTHER_SCRIPT_WORD, Language, classify_posts
from symptrace.text.language_set import ENGLISH_ONLY
from symptrace.text.sentences import normalize_sentences, split_sentences
from symptrace.text.wrapping import is_clause_boundary
from symptrace.utils.escapes import MAY_HAVE_ESCAPES, decode_escapes, decode_texts
from symptrace.utils.rewriting import MappedText

_CLAUSE_SCHEMA = {"index": pl.UInt32, "start": pl.UInt32, "end": pl.UInt32, "sentence": pl.String, "text": pl.String}
# One letter inside a Latin word is a lookalike or a unit, but one kana or one letter between spaces is a word.
_OTHER_SCRIPT_TOKEN = rf"{OTHER_SCRIPT_WORD}|[\p{{Hiragana}}\p{{Katakana}}]|(?:^|\s){OTHER_SCRIPT_LETTER}(?:\s|$)"
# Consecutive words of another script, with their punctuation and brackets.
_OTHER_SCRIPT_RUN = (
    rf"\p{{Ps}}*(?:{_OTHER_SCRIPT_TOKEN})(?:[^\p{{Latin}}]*[\p{{L}}\p{{M}}--\p{{Latin}}])?"
    r"[\p{Pe}[\P{ASCII}&&\p{P}]]*"
)
_NEXT_WORD = re.compile(r"[\s,;:.!?)–—-]*([A-Za-z][\w'’]*)")
_TRIMMED = re.compile(r"[^\s,;:.!?)–—-](?:.*[^\s,;:(–—-])?", re.DOTALL)


def select_supported_text(
    posts: pl.DataFrame, sentences: pl.DataFrame, supported: tuple[str, ...]
) -> tuple[pl.DataFrame, np.ndarray]:
    """Classify `posts`, and replace each sentence that has foreign words with its clauses in a supported language.

    Only such clauses remain of a `Language.FOREIGN` post. Any other post may be in a supported language, so it loses no
    sentence, but words of another script are removed. A sentence that mixes supported languages stays whole.

    Args:
        posts: The columns `title` and `text`.
        sentences: The result of `split_sentences(posts)`, with the normalized `text` added.
        supported: The codes of the supported languages.

    Returns:
        A frame with the columns of `sentences`, in the same order of posts, fields and offsets, and the result of
        `classify_posts`.
    """
    languages = classify_posts(posts, supported, sentences)
    return _extract_clauses(sentences, languages[sentences["row"].to_numpy()], supported), languages


def detect_foreign_texts(texts: pl.Series, supported: tuple[str, ...]) -> np.ndarray:
    """Return a mask of the texts that are `Language.FOREIGN` and have no clause in one of the `supported` languages."""
    posts = pl.DataFrame({"text": texts.cast(pl.String)}).with_columns(title=pl.lit(""))
    languages = classify_posts(posts, supported)
    is_foreign = languages["class"] == Language.FOREIGN
    sentences = split_sentences(posts.filter(is_foreign))
    rows = np.flatnonzero(is_foreign)[sentences["row"].to_numpy()]
    decoded_sentences = decode_texts(sentences["sentence"]).to_list()
    clauses = find_supported_clauses(decoded_sentences, languages["code"][rows].tolist(), supported)
    is_foreign[rows[np.array([bool(spans) for spans in clauses], bool)]] = False
    return is_foreign


def _extract_clauses(sentences: pl.DataFrame, post_languages: np.ndarray, supported: tuple[str, ...]) -> pl.DataFrame:
    """Return the sentences of `select_supported_text`, given the language of each sentence's post."""
    classes = post_languages["class"]
    is_foreign = classes == Language.FOREIGN
    has_other_script = sentences["text"].str.contains(_OTHER_SCRIPT_TOKEN).to_numpy() & (
        classes < Language.LIKELY_FOREIGN
    )
    if supported == ENGLISH_ONLY:  # its encoder scores a clause too low beside any word of another language
        unknown_indices = np.flatnonzero((classes == Language.UNKNOWN) & ~has_other_script)
        is_foreign[unknown_indices] = (
            sentences["text"].gather(unknown_indices).str.contains(NON_ENGLISH_HINT).to_numpy()
        )
        is_foreign |= classes == Language.LIKELY_FOREIGN
    is_kept = ~is_foreign & ~has_other_script
    if is_kept.all():
        return sentences

    indices = np.flatnonzero(~is_kept).tolist()
    mapped_sentences = _decode_sentences(sentences["sentence"].gather(indices))
    runs = pl.Series([mapped.text for mapped in mapped_sentences]).str.extract_all(_OTHER_SCRIPT_RUN).to_list()
    foreign_texts = [mapped.text for index, mapped in zip(indices, mapped_sentences, strict=True) if is_foreign[index]]
    clause_spans = iter(find_supported_clauses(foreign_texts, post_languages["code"][is_foreign].tolist(), supported))
    records = []
    for index, mapped, sentence_runs in zip(indices, mapped_sentences, runs, strict=True):
        if has_other_script[index]:
            text, spans = _split_at_other_script(mapped.text, sentence_runs)
        else:
            text = mapped.text
            spans = next(clause_spans)
            is_kept[index] = not spans and classes[index] != Language.FOREIGN
        for start, end in spans:
            original_start = mapped.get_original_offset(start)
            original_end = mapped.get_original_offset(end)
            original = mapped.original[original_start:original_end]
            records.append((index, original_start, original_end, original, text[start:end]))

    clauses = pl.DataFrame(records, _CLAUSE_SCHEMA, orient="row")
    sources = sentences[clauses["index"]]
    extracted = sources.with_columns(
        start=sources["start"] + clauses["start"],
        end=sources["start"] + clauses["end"],
        sentence=clauses["sentence"],
        text=normalize_sentences(clauses["text"]),
    )
    return pl.concat([sentences.filter(is_kept), extracted]).sort("row", "field", "start")


def _decode_sentences(sentences: pl.Series) -> list[MappedText]:
    mapped_sentences = [MappedText(sentence) for sentence in sentences]
    for index in sentences.str.contains(MAY_HAVE_ESCAPES).arg_true():
        decode_escapes(mapped_sentences[index])
    return mapped_sentences


def _split_at_other_script(sentence: str, runs: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """Return `sentence` with spaces in place of the other-script `runs`, and the spans of its remaining clauses.

    A run inside a clause, such as a name, does not split it, so that the clause keeps its subject and its negation.
    """
    bounds = []
    clause_start = 0
    for run in runs:
        start = sentence.index(run)
        end = start + len(run)
        next_word = _NEXT_WORD.match(sentence, end)
        if next_word and is_clause_boundary(sentence[clause_start:start].split(), next_word[1]):
            bounds.append((clause_start, start))
            clause_start = end
        sentence = sentence[:start] + " " * len(run) + sentence[end:]
    bounds.append((clause_start, len(sentence)))
    return sentence, [match.span() for start, end in bounds if (match := _TRIMMED.search(sentence, start, end))]
