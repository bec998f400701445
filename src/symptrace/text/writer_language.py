"""Which posts are foreign, and the language of each, given the other posts of their writer."""

import numpy as np
import polars as pl

from symptrace.text.language import Language

_MIN_FOREIGN_SHARE = 0.1  # share of foreign posts in a history at which its likely foreign posts count as foreign


def select_foreign_classes(counts: np.ndarray) -> np.ndarray:
    """Decide, for each history, which `Language` classes count as foreign.

    Args:
        counts: Post counts of shape (histories, `Language` classes).

    Returns:
        A mask of the same shape.
    """
    supported_count, _, unknown_count, likely_count, foreign_count = counts.T
    is_foreign_majority = foreign_count + likely_count > supported_count
    is_foreign_writer = is_foreign_majority & ((foreign_count > 0) | (3 * likely_count > unknown_count))
    other_foreign_count = foreign_count + likely_count - 1  # excludes the post that is being classified
    other_post_count = other_foreign_count + supported_count + unknown_count
    is_bilingual = (other_foreign_count > 0) & (other_foreign_count >= _MIN_FOREIGN_SHARE * other_post_count)
    is_foreign = np.zeros(counts.shape, bool)
    is_foreign[:, Language.NO_WORDS] = is_foreign_writer
    is_foreign[:, Language.UNKNOWN] = is_foreign_writer
    is_foreign[:, Language.LIKELY_FOREIGN] = is_foreign_writer | is_bilingual
    is_foreign[:, Language.FOREIGN] = True
    return is_foreign


def select_foreign_posts(subject_indices: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return a mask of the foreign posts, given each post's subject index and `Language` class.

    A foreign post is not assessed unless it has evidence.
    """
    counts = np.zeros((subject_indices.max(initial=0) + 1, len(Language)), int)
    np.add.at(counts, (subject_indices, classes), 1)
    return select_foreign_classes(counts)[subject_indices, classes]


def resolve_language_codes(subject_indices: np.ndarray, languages: np.ndarray, supported: tuple[str, ...]) -> pl.Series:
    """Return the ISO 639-1 code of each post, which is null if it has no words or its language has no code.

    A post whose own code is uncertain takes its writer's most frequent language: among the foreign ones if the post is
    foreign, and otherwise among the supported ones.

    Args:
        subject_indices: The subject of each post.
        languages: The result of `classify_posts`.
        supported: The codes of the supported languages.
    """
    posts = pl.DataFrame({name: languages[name].copy() for name in ("class", "code", "is_certain")}).with_columns(
        subject=subject_indices, is_foreign=select_foreign_posts(subject_indices, languages["class"])
    )
    is_consistent = pl.col("is_foreign") != pl.col("code").is_in(supported)
    is_decided = pl.col("is_certain") & is_consistent
    writer_codes = (
        posts.filter(is_decided)
        .group_by("subject", "is_foreign", "code")
        .len()
        .sort("len", "code", descending=[True, False])
        .group_by("subject", "is_foreign")
        .agg(writer_code=pl.col("code").first())
    )
    # Without a decided post, a guess stands unless it contradicts the post's class.
    own_code = pl.when(is_consistent).then("code").when(~pl.col("is_foreign")).then(pl.lit(supported[0]))
    code = pl.when(is_decided).then("code").otherwise(pl.coalesce("writer_code", own_code))
    language = pl.when(pl.col("class") != Language.NO_WORDS.value, code != "").then(code)
    posts = posts.join(writer_codes, on=["subject", "is_foreign"], how="left", maintain_order="left")
    return posts.select(language=language).to_series()
