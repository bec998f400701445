"""The interface of a prefilter."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl

from symptrace.io.serialization import Tree


class Prefilter(ABC):
    """A fast model that predicts in which sentences the encoder will find evidence.

    A subclass is listed in `registry.PREFILTER_CLASSES`, and stays there while any released model file holds one.

    Attributes:
        kind: The name under which bundles store the subclass.
        has_penalties: Whether the subclass overrides `compute_penalties`, so that encoded sentences need margins.
    """

    kind: ClassVar[str]
    has_penalties: ClassVar[bool] = False

    @property
    def fast_strictness(self) -> float | np.ndarray:
        """The margin that `screen --fast` requires, for all outputs or for each. Default: 0, as in the cascade."""
        return 0

    @abstractmethod
    def compute_margins(self, sentences: pl.Series) -> np.ndarray:
        """Return each output's logit minus its threshold, with shape (sentences, prefilter outputs).

        `sentences` are normalized. A sentence's margins must not depend on the other sentences.
        """

    @abstractmethod
    def to_tree(self) -> Tree:
        """Return the fitted state as JSON values and arrays."""

    @classmethod
    @abstractmethod
    def from_tree(cls, tree: Tree) -> Self:
        """Invert `to_tree`."""

    def select_sentences(self, sentences: pl.Series, strictness: float | np.ndarray = 0) -> np.ndarray:
        """Return True for each normalized sentence with a margin of at least `strictness`."""
        return select_by_margins(self.compute_margins(sentences), strictness)

    def estimate_probabilities(self, margins: np.ndarray) -> np.ndarray | None:
        """Return estimates of the encoder's scores, with shape (sentences, bundle outputs), or None if it has none."""
        return None

    def compute_penalties(self, margins: np.ndarray, output_names: Sequence[str]) -> np.ndarray:
        """Return the amount by which `margins` lower each logit, with shape (sentences, outputs). Default: zero."""
        return np.zeros((len(margins), len(output_names)), np.float32)


def select_by_margins(margins: np.ndarray, strictness: float | np.ndarray) -> np.ndarray:
    """Return True for each row in which a margin reaches `strictness`, which is for all columns or for each."""
    # Reducing over the columns is several times faster than `any(axis=1)` on so few of them.
    return np.logical_or.reduce(list((margins >= strictness).T))
