"""Everything that determines the `sentences` retriever's scores.

A model file embeds its bundle, so a new default bundle never changes a saved model.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from symptrace.encoders.encoder import Encoder
from symptrace.encoders.parameters import DELTA_SUFFIX, LAYER_COUNT_KEY, Adapter
from symptrace.encoders.quantization import QuantizationParams, deserialize_quantization, serialize_quantization
from symptrace.exceptions import InputError
from symptrace.io.files import PathLike
from symptrace.io.serialization import Tree, compute_tree_digest
from symptrace.symptoms.catalogue import DATA_DIRECTORY
from symptrace.symptoms.prefilters.base import Prefilter
from symptrace.symptoms.prefilters.registry import PREFILTER_CLASSES
from symptrace.symptoms.retrievers.bundle_files import read_bundle_files, write_bundle_files
from symptrace.symptoms.retrievers.description import BundleDescription
from symptrace.symptoms.retrievers.migrations import VERSION_1_DESCRIPTION, migrate_version_1_tree
from symptrace.symptoms.validation import validate_array
from symptrace.text.sentences import PREPROCESSING_VERSION
from symptrace.utils.numerics import round_to_fixed_point

# With these numbers of fractional bits every product and sum is exact, so the summation order changes no bit.
_EMBEDDING_FRACTION_BITS = 14
_HEAD_FRACTION_BITS = 18


@dataclass(frozen=True, eq=False, kw_only=True)
class RetrieverBundle:
    """A fitted sentence classifier with its description.

    The calibrated logits of `output_names` are `encoder.embed_texts(sentences) @ head + bias`.

    Attributes:
        description: The catalogue, encoder, languages, context parameters and preprocessing version.
        adapter: The changes to the pretrained encoder. Its numbers are stored as float16.
        head: Shape (encoder width, outputs).
        bias: Shape (outputs,).
        thresholds: The probability from which a sentence is evidence, with shape (symptoms,).
        prefilter: Selects the sentences that a fast pass encodes.
        quantization: `Encoder.calibrate_quantization()` for this adapter. If None, each machine calibrates its own.
        max_probability: The upper bound of a symptom's probability.
        penalty_weight: The factor by which the prefilter's penalties are subtracted from the logits.

    Raises:
        ValueError: An array has the wrong shape or a value that is not finite.
    """

    description: BundleDescription
    adapter: Adapter
    head: np.ndarray
    bias: np.ndarray
    thresholds: np.ndarray
    prefilter: Prefilter
    quantization: tuple[QuantizationParams, ...] | None = None
    max_probability: float = 1.0
    penalty_weight: float = 0.0

    def __post_init__(self) -> None:
        output_count = len(self.output_names)
        validated_fields = {
            "adapter": {name: _validate_adapter_entry(name, value) for name, value in sorted(self.adapter.items())},
            "head": validate_array("head", self.head, np.float32, (self.description.encoder.width, output_count)),
            "bias": validate_array("bias", self.bias, np.float32, (output_count,)),
            "thresholds": validate_array("thresholds", self.thresholds, np.float32, (len(self.symptom_ids),)),
        }
        for name, value in validated_fields.items():
            object.__setattr__(self, name, value)

    @cached_property
    def symptom_ids(self) -> tuple[str, ...]:
        return tuple(symptom.id for symptom in self.description.symptoms)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        """The columns of logits and scores: the symptom ids, and then `overall`."""
        return (*self.symptom_ids, "overall")

    @cached_property
    def encoder(self) -> Encoder:
        """The 8-bit CPU encoder, which all retrievers of this bundle share."""
        return Encoder(self.description.encoder, self.adapter, self.quantization)

    @cached_property
    def digest(self) -> str:
        """The bundle's identity, which studies record.

        A bundle keeps the digest that it had in format version 1: the description counts only if it differs from the
        one that was implicit then, and the quantization parameters, which are derived from the adapter, do not count.
        """
        identity = {"revision": self.description.encoder.revision} | self._serialize_weights()
        if self.description != VERSION_1_DESCRIPTION:
            identity["description"] = self.description.to_tree()
        return compute_tree_digest(identity)

    def compute_logits(self, embeddings: np.ndarray) -> np.ndarray:
        """Return logits of shape (sentences, outputs) for `embeddings` of shape (sentences, encoder width)."""
        head = round_to_fixed_point(self.head, _HEAD_FRACTION_BITS)
        return round_to_fixed_point(embeddings, _EMBEDDING_FRACTION_BITS) @ head + self.bias

    def compute_probabilities(self, logits: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return scores of shape (sentences, outputs). `overall` is never below the highest symptom score.

        Args:
            logits: The result of `compute_logits`.
            margins: The result of `prefilter.compute_margins` for the same sentences.
        """
        penalties = self.prefilter.compute_penalties(margins, self.output_names)
        return convert_to_probabilities(logits - self.penalty_weight * penalties, self.max_probability)

    def to_tree(self) -> Tree:
        """Return the bundle as JSON values and arrays."""
        return self._serialize_weights() | {
            "prefilter_kind": self.prefilter.kind,
            "description": self.description.to_tree(),
            "quantization": None if self.quantization is None else serialize_quantization(self.quantization),
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        """Invert `to_tree`. A tree from a version 1 model file is migrated.

        Raises:
            InputError: The bundle needs a prefilter or a preprocessing version that this release lacks.
        """
        if "description" not in tree:
            tree = migrate_version_1_tree(tree)
        description = BundleDescription.from_tree(tree["description"])
        prefilter_kind = tree["prefilter_kind"]
        if prefilter_kind not in PREFILTER_CLASSES or description.preprocessing_version > PREPROCESSING_VERSION:
            raise InputError(
                f"A newer symptrace wrote this retriever bundle (prefilter {prefilter_kind!r}, preprocessing version "
                f"{description.preprocessing_version}). Upgrade symptrace to use it."
            )
        return cls(
            description=description,
            adapter=tree["adapter"],
            head=tree["head"],
            bias=tree["bias"],
            thresholds=tree["thresholds"],
            prefilter=PREFILTER_CLASSES[prefilter_kind].from_tree(tree["gate"]),
            quantization=None if tree["quantization"] is None else deserialize_quantization(tree["quantization"]),
            max_probability=tree["ceiling"],
            penalty_weight=tree["caution"],
        )

    def save(self, directory: PathLike) -> None:
        """Write the bundle to `directory`, replacing any bundle there. See `bundle_files`."""
        write_bundle_files(self.to_tree(), Path(directory))

    @classmethod
    def load(cls, directory: PathLike) -> Self:
        """Read the bundle that `save` wrote to `directory`."""
        return cls.from_tree(read_bundle_files(Path(directory)))

    @staticmethod
    @cache
    def load_default() -> RetrieverBundle:
        """Return the bundle that ships with the package. It is read once in each process."""
        return RetrieverBundle.load(DATA_DIRECTORY)

    def _serialize_weights(self) -> Tree:
        # The keys and their order are those of format version 1, and `digest` depends on both.
        return {
            "adapter": dict(self.adapter),
            "head": self.head,
            "bias": self.bias,
            "thresholds": self.thresholds,
            "ceiling": self.max_probability,
            "caution": self.penalty_weight,
            "gate": self.prefilter.to_tree(),
        }


def convert_to_probabilities(logits: np.ndarray, max_probability: float) -> np.ndarray:
    """Return float32 scores in which the symptoms stay below `max_probability`, and `overall` is at least each."""
    scores = expit(logits).astype(np.float32)
    scores[:, :-1] *= max_probability
    scores[:, -1] = scores.max(axis=1)
    return scores


def _validate_adapter_entry(name: str, value: np.ndarray | int) -> np.ndarray | int:
    if name == LAYER_COUNT_KEY:
        return int(value)
    return np.asarray(value, np.uint8) if name.endswith(DELTA_SUFFIX) else validate_array(name, value, np.float16)
