"""The identity and shape of a public sentence encoder."""

from dataclasses import dataclass
from typing import Self

from symptrace.io.serialization import Tree


@dataclass(frozen=True)
class EncoderFile:
    """A file of a model repository: its relative path, and the SHA-256 of its content in hexadecimal."""

    name: str
    sha256: str

    def to_tree(self) -> Tree:
        return {"name": self.name, "sha256": self.sha256}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(name=tree["name"], sha256=tree["sha256"])


@dataclass(frozen=True, kw_only=True)
class EncoderSpec:
    """A BERT-style encoder on the Hugging Face Hub.

    Attributes:
        repository: The repository id, `owner/name`.
        revision: The commit hash of the repository.
        tokenizer_file: The tokenizer, in the JSON format of the `tokenizers` library.
        weights_file: The pretrained parameters.
        width: The number of dimensions of an embedding.
        layer_count: The number of transformer layers.
        head_count: The number of attention heads in each layer.
        max_tokens: The longest input, including the start and end tokens. Longer texts are split into windows.
        alphabet: A regex character class. A Unigram vocabulary loses its tokens with other characters, except those of
            a single character, which makes it quicker to load. Words within the alphabet keep their tokens.
        lowercase: Convert texts to lower case after the tokenizer's own normalization. Only for a Unigram vocabulary.
    """

    repository: str
    revision: str
    tokenizer_file: EncoderFile
    weights_file: EncoderFile
    width: int
    layer_count: int
    head_count: int
    max_tokens: int
    alphabet: str | None = None
    lowercase: bool = False

    def to_tree(self) -> Tree:
        return {
            "repository": self.repository,
            "revision": self.revision,
            "tokenizer_file": self.tokenizer_file.to_tree(),
            "weights_file": self.weights_file.to_tree(),
            "width": self.width,
            "layer_count": self.layer_count,
            "head_count": self.head_count,
            "max_tokens": self.max_tokens,
            "alphabet": self.alphabet,
            "lowercase": self.lowercase,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(
            repository=tree["repository"],
            revision=tree["revision"],
            tokenizer_file=EncoderFile.from_tree(tree["tokenizer_file"]),
            weights_file=EncoderFile.from_tree(tree["weights_file"]),
            width=tree["width"],
            layer_count=tree["layer_count"],
            head_count=tree["head_count"],
            max_tokens=tree["max_tokens"],
            alphabet=tree.get("alphabet"),
            lowercase=tree.get("lowercase", False),
        )


MINILM_L6 = EncoderSpec(
    repository="Xenova/all-MiniLM-L6-v2",
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    tokenizer_file=EncoderFile("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    weights_file=EncoderFile("onnx/model.onnx", "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"),
    width=384,
    layer_count=6,
    head_count=12,
    max_tokens=256,
)
"""The encoder of the default word vectors and of the bundles in version 1 model files, so it must not change."""

MULTILINGUAL_MINILM_L12 = EncoderSpec(
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    tokenizer_file=EncoderFile("tokenizer.json", "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
    weights_file=EncoderFile("model.safetensors", "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    width=384,
    layer_count=12,
    head_count=12,
    max_tokens=128,
    alphabet=r"[\x00-\xffŒœŸẞ\p{Common}\p{Inherited}]",  # Latin-1 and the rest of French and German; symbols, emoji
    lowercase=True,
)
"""The encoder of the default bundle."""
