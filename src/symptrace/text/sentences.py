"""Sentence splitting with character offsets, and normalization of sentences for the encoder.

Marking a boundary replaces one character with one, so a sentence's offsets are sums of lengths. The offsets of the few
texts that `layout` edits first are mapped back.
"""

import re
import unicodedata
from functools import partial

import polars as pl

from symptrace.text.emoji import remove_emoji
from symptrace.text.emphasis import MAY_HAVE_EMPHASIS, normalize_emphasis, split_hashtags
from symptrace.text.layout import PROTECTED_SPACE, mark_boundaries
from symptrace.text.lists import MAY_HAVE_LIST, flatten_list
from symptrace.text.wrapping import TITLES
from symptrace.utils.escapes import decode_texts
from symptrace.utils.rewriting import MappedText, rewrite_matching

PREPROCESSING_VERSION = 2
"""Incremented whenever splitting or normalization can change a score. A file that records none has version 1."""
FIELD_DTYPE = pl.Enum(["title", "text"])
MAX_SENTENCE_CHARACTERS = 300
"""A longer sentence is split between words, because mean pooling over a long input dilutes a few relevant words."""
PASSAGE_CHARACTERS = 400
"""The upper bound on the mean length of a post's passages."""

_ABBREVIATIONS = (
    *TITLES,
    *(f" {word}" for word in ("mr", "mrs", "dr", "prof", "vs", "approx", "esp", "incl", "appt")),
    *("e.g", "i.e", "E.g", "I.e", "U.S", "U.K"),
)
# Like a closing quotation mark, these end a sentence only before a capital letter.
_WEAK_TERMINATORS = ("..", "…", " etc.", "a.m.", "p.m.")
_QUOTED_TERMINATOR = rf"[.!?](?:[\"”'’“«]|[ \xa0\u202f{PROTECTED_SPACE}]?»)"
_END_BEFORE_CAPITAL = rf"({'|'.join(map(re.escape, _WEAK_TERMINATORS))}|{_QUOTED_TERMINATOR}) ( *[\p{{Lu}}¿¡])"
# The leftmost match takes precedence, so the period of an abbreviation is not a boundary.
_BOUNDARY_REPLACEMENTS = {
    **{f"{word}. ": f"{word}. " for word in _ABBREVIATIONS},
    **{f"{terminator} ": f"{terminator} " for terminator in _WEAK_TERMINATORS},
    **{f"{terminator}\xa0»": f"{terminator}\xa0»" for terminator in ".!?"},
    **{
        f"{terminator}{closer}{space}": f"{terminator}{closer}\n"
        for terminator in ".!?"
        for closer in ("", ")", "*", "**")
        for space in " \t\xa0"
    },
    **dict.fromkeys("\v\f\x85\u2028\u2029", "\n"),
    PROTECTED_SPACE: " ",
}
_SPLIT_PATTERNS = [
    re.compile(rf"(?s).{{{MAX_SENTENCE_CHARACTERS // 3},{MAX_SENTENCE_CHARACTERS}}}{boundary}", re.IGNORECASE)
    for boundary in (
        r"(?<=[.,;:!?…])(?=\s)",
        r"(?=\s(?:and|but|so|because)\s)",
        r"(?=\si(?:['’]?m|['’]?ve)?\s)",
        r"(?=\s(?:y|pero|porque|mas|et|mais|parce|und|aber|weil)\s)",
        r"(?=\s)",
    )
] + [re.compile(r"\s*\S*")]


def split_sentences(posts: pl.DataFrame) -> pl.DataFrame:
    """Split the `title` and then the `text` of each post into sentences.

    Quoted lines, reposts, code blocks and segments with no letter are omitted.

    Returns:
        The columns `row, field, start, end, sentence`, where `sentence` equals `posts[field][row][start:end]`.
    """
    fields = [_split_field(posts[name]).with_columns(field=pl.lit(name, FIELD_DTYPE)) for name in ("title", "text")]
    return pl.concat(fields).sort("row", maintain_order=True).select("row", "field", "start", "end", "sentence")


def _split_field(texts: pl.Series) -> pl.DataFrame:
    """Return `row, start, sentence, end` for each sentence of `texts`."""
    texts = texts.cast(pl.String)
    rows = (texts.str.len_bytes() > 0).arg_true()
    marked_texts, edits_by_index = mark_boundaries(texts.gather(rows))
    segments = _split_segments(rows, marked_texts)

    segment = pl.col("segment")
    global_offset = pl.col("width").cum_sum() - pl.col("width")
    is_first_in_post = pl.col("row").ne_missing(pl.col("row").shift())
    post_offset = pl.when(is_first_in_post).then(global_offset).forward_fill()
    indent = segment.str.len_chars() - segment.str.strip_chars_start().str.len_chars()
    start = (global_offset - post_offset + indent).cast(pl.UInt32)
    sentences = (
        segments.select("row", start=start, sentence=segment.str.strip_chars())
        .with_columns(end=pl.col("start") + pl.col("sentence").str.len_chars())
        .filter(pl.col("sentence").str.contains(r"\p{L}"))
    )
    if not edits_by_index:
        return sentences
    edits_by_row = dict(zip(rows.gather(list(edits_by_index)), edits_by_index.values(), strict=True))
    return _restore_originals(sentences, edits_by_row)


def _split_segments(rows: pl.Series, texts: pl.Series) -> pl.DataFrame:
    """Return `row, segment, width`, where `width` is the segment's length including the separator after it."""
    with_line_breaks = (
        pl.col("text")
        .str.replace_all(_END_BEFORE_CAPITAL, "$1\n$2")
        .str.replace_many(list(_BOUNDARY_REPLACEMENTS), list(_BOUNDARY_REPLACEMENTS.values()), leftmost=True)
    )
    segments = (
        pl.LazyFrame({"row": rows, "text": texts})
        .select("row", segment=with_line_breaks.str.split("\n"))
        .explode("segment")
        .with_columns(width=pl.col("segment").str.len_chars().cast(pl.Int64) + 1)
        .collect()
    )
    return _split_long_segments(segments)


def _split_long_segments(segments: pl.DataFrame) -> pl.DataFrame:
    """Replace each segment that exceeds `MAX_SENTENCE_CHARACTERS` with several shorter ones."""
    is_long = segments["width"] > MAX_SENTENCE_CHARACTERS + 1
    if not is_long.any():
        return segments
    indexed = segments.with_row_index("index")
    long_segments = indexed[is_long.arg_true()]
    fragments = pl.Series([_split_long_sentence(text) for text in long_segments["segment"]], dtype=pl.List(pl.String))
    is_last_fragment = pl.col("index").ne_missing(pl.col("index").shift(-1))
    replacements = (
        long_segments.with_columns(segment=fragments)
        .explode("segment")
        .with_columns(width=pl.col("segment").str.len_chars().cast(pl.Int64) + is_last_fragment)
    )
    return indexed.filter(~is_long).merge_sorted(replacements, "index").drop("index")


def _split_long_sentence(sentence: str) -> list[str]:
    """Split `sentence`, losing no character: at punctuation, failing that before a clause, or else at any space."""
    fragments = []
    start = 0
    while len(sentence) - start > MAX_SENTENCE_CHARACTERS:
        fragment = next(match[0] for pattern in _SPLIT_PATTERNS if (match := pattern.match(sentence, start)))
        fragments.append(fragment)
        start += len(fragment)
    return [*fragments, sentence[start:]]


def _restore_originals(sentences: pl.DataFrame, edits_by_row: dict[int, MappedText]) -> pl.DataFrame:
    """Replace the offsets and text of each edited row's sentences with those in the original text."""
    indices = sentences["row"].is_in(list(edits_by_row)).arg_true()
    starts = []
    ends = []
    originals = []
    for row, start, end in sentences.select("row", "start", "end")[indices].iter_rows():
        mapped = edits_by_row[row]
        starts.append(mapped.get_original_offset(start))
        ends.append(mapped.get_original_offset(end))
        originals.append(mapped.original[starts[-1] : ends[-1]])
    return sentences.with_columns(
        sentences["start"].scatter(indices, starts),
        sentences["end"].scatter(indices, ends),
        sentences["sentence"].scatter(indices, originals),
    )


_LINK_AND_CODE_REPLACEMENTS = (
    (r"(?-u)(\w)`(s|t|m|ve|re|ll|d)\b", "$1'$2"),
    (r"(?-u:\b)([cdjlmnCDJLMN]|[Qq]u)`([aeiouhyé])", "$1'$2"),
    (r"`[^`]*`", " "),
    (r"\]\((?:[^()\s]|\([^()\s]*\))*(?: \"[^\"]*\")?\)", ""),  # a Markdown link keeps its words
    (r"(?i)(?:https?://|www\.|pic\.twitter\.com/)\S*|\S+\.(?:com|org|net|ly|co|be)/\S*|[\w.+-]+@\w[\w-]*\.[\w.]+", " "),
    (r"\B@\w[\w.@-]*|(?:^|\s)/?u/[\w-]+", " "),
)
_MARKUP_REPLACEMENTS = (
    (r"(\w-)\r?\n", "$1"),
    (r">!|!<|[*^\[\]\\`\p{Cf}]|~~|\b_+|_+\b|^\s*[-+•]\s", ""),
    (r"[#\p{Cc}]", " "),
    (r"(^|\W)»([^«»\s][^«»]*)«", '$1"$2"'),
    (r"«\s*([^«»]*?)\s*»", '"$1"'),
    (r"\s{2,}|[^\S ]", " "),
)
_ASCII_PUNCTUATION = {
    "‘": "'",
    "’": "'",
    "´": "'",
    "ʼ": "'",
    "“": '"',
    "”": '"',
    "„": '"',
    "…": "...",
    "–": "-",
    "—": " - ",
}
_MAY_NEED_NORMALIZATION = rf"[^ a-zA-Z0-9.,'\"!?():;%$-]|  |^-|[:;][^ ]|[xX]D|T[.-]T|{MAY_HAVE_EMPHASIS}"


def normalize_sentences(sentences: pl.Series) -> pl.Series:
    """Decode escapes and remove links, handles, code, Markdown, emoji and emphatic spelling.

    Returns:
        One string for each sentence, which is empty where the sentence is null or no letter remains.
    """
    sentences = sentences.cast(pl.String).fill_null("")
    rows = sentences.str.contains(_MAY_NEED_NORMALIZATION).arg_true()
    texts = decode_texts(sentences.gather(rows)).str.replace_many(_ASCII_PUNCTUATION)
    texts = rewrite_matching(texts, MAY_HAVE_LIST, flatten_list)
    texts = _replace_patterns(texts, _LINK_AND_CODE_REPLACEMENTS)
    texts = remove_emoji(texts)
    texts = rewrite_matching(texts, r"\P{ASCII}", partial(unicodedata.normalize, "NFKC"))
    texts = split_hashtags(texts)
    texts = _replace_patterns(texts, _MARKUP_REPLACEMENTS).str.strip_chars()
    texts = normalize_emphasis(texts)
    normalized = sentences.clone().scatter(rows, texts).str.strip_chars()
    has_letter = normalized.str.contains(r"\p{L}")
    return normalized.scatter((~has_letter).arg_true(), "")


def _replace_patterns(texts: pl.Series, replacements: tuple[tuple[str, str], ...]) -> pl.Series:
    for pattern, replacement in replacements:
        texts = texts.str.replace_all(pattern, replacement)
    return texts


def build_passages(sentences: pl.DataFrame) -> pl.Series:
    """Return the passage that contains each sentence.

    Each post is divided, between sentences, into passages of nearly equal length.

    Args:
        sentences: The post's `row` and the normalized `text` of each sentence, in post order.
    """
    width = pl.col("text").str.len_chars().cast(pl.Int64) + 1
    post_width = width.sum().over("row")
    passage_count = post_width // PASSAGE_CHARACTERS + 1
    doubled_midpoint = 2 * width.cum_sum().over("row") - width  # doubled, so that it is an integer
    index_in_post = doubled_midpoint * passage_count // (2 * post_width)
    indexed = sentences.with_columns(index_in_post=index_in_post).select(
        "text", passage_index=pl.struct("row", "index_in_post").rle_id()
    )
    groups = indexed.group_by(pl.col("passage_index").set_sorted(), maintain_order=True)
    passages = groups.agg(pl.col("text").str.join(" "))["text"]
    return passages.gather(indexed["passage_index"])
