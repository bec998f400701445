"""The part of the preceding messages that a chat message may continue, as in "i just want to" and "disappear"."""

import polars as pl

from symptrace.text.sentences import normalize_sentences, split_sentences
from symptrace.text.wrapping import may_continue_message

_MIN_PREFIX_WORDS = 5
"""A prefix takes further unfinished lines until it has this many words."""
_SENTENCE_END = r"(?:[^.]\.|[!?])[\s\"')]*$"


def add_chat_context(sentences: pl.DataFrame, preceding_texts: pl.Series) -> pl.DataFrame:
    """Add the normalized columns `preceding` and `prefix` to `sentences`. Both are null outside a run of messages.

    `preceding` is the text of the earlier messages. `prefix` is its unfinished end, and is set only for a message's
    first sentence, if that may continue it.

    Args:
        sentences: The `row` and the normalized `text` of each sentence, in post order.
        preceding_texts: Each post's `preceding_text`.
    """
    lines = split_sentences(preceding_texts.fill_null("").to_frame("text").with_columns(title=pl.lit("")))
    lines = lines.select("row", text=normalize_sentences(lines["sentence"])).filter(pl.col("text") != "")
    text = pl.col("text")
    word_count = text.str.count_matches(" ", literal=True) + 1
    later_word_count = word_count.cum_sum(reverse=True).over("row") - word_count
    is_finished = text.str.contains(_SENTENCE_END).cum_max(reverse=True).over("row")
    contexts = (
        lines.with_columns(prefix=pl.when(~is_finished, later_word_count < _MIN_PREFIX_WORDS).then(text))
        .group_by("row")
        .agg(pl.col("prefix").str.join(" "), preceding=text.str.join(" "))
    )
    is_first_sentence = pl.col("row").ne_missing(pl.col("row").shift())
    sentences = sentences.join(contexts, on="row", how="left", maintain_order="left")
    is_continuation = sentences.select(is_first_sentence & (pl.col("prefix") != "") & (text != "")).to_series()
    indices = is_continuation.arg_true()
    pairs = sentences.select("prefix", "text")[indices].iter_rows()
    is_continuation.scatter(indices, [may_continue_message(prefix.split(), rest.split()) for prefix, rest in pairs])
    return sentences.with_columns(prefix=pl.when(is_continuation).then("prefix"))
