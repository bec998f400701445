import socket
from dataclasses import replace

import numpy as np
import pytest
from tokenizers import Tokenizer

from symptrace.encoders.download import fetch_encoder_file
from symptrace.encoders.encoder import Encoder
from symptrace.encoders.parameters import merge_adapter
from symptrace.encoders.pretrained import load_pretrained_parameters
from symptrace.encoders.quantization import QuantizationParams
from symptrace.encoders.spec import MINILM_L6
from symptrace.encoders.tokenizer import load_tokenizer

TEXTS = [
    "I lie awake until dawn most nights.",
    "Insomnia keeps me up every night.",
    "The bakery opens again on Monday morning.",
    "honestly nobody would notice if i vanished",
    "Why does the train always leave early?",
]


@pytest.fixture(scope="module")
def encoder():
    return Encoder(MINILM_L6)


@pytest.fixture
def adapter():
    rng = np.random.default_rng(0)
    return {
        "layers": 2,
        "encoder.layer.0.attention.self.value.lora_a": rng.normal(0, 0.05, (4, 384)),
        "encoder.layer.0.attention.self.value.lora_b": rng.normal(0, 0.05, (384, 4)),
        "encoder.layer.1.output.dense.lora_a": rng.normal(0, 0.05, (4, 1536)),
        "encoder.layer.1.output.dense.lora_b": rng.normal(0, 0.05, (384, 4)),
        "encoder.layer.1.output.LayerNorm.bias": rng.normal(0, 0.1, 384),
    }


def compute_cosines(first, second):
    return (first * second).sum(axis=-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def test_adapted_encoder_matches_pytorch_in_float32_and_approximately_in_8_bits(adapter):
    exact_embeddings = Encoder(MINILM_L6, adapter, exact=True).embed_texts(TEXTS)
    # From transformers' BertModel with the same adapter, mean-pooled.
    assert exact_embeddings[0, :5] == pytest.approx([0.1414, -0.1127, 0.1528, 0.0494, 0.2921], abs=1e-3)
    assert compute_cosines(Encoder(MINILM_L6, adapter).embed_texts(TEXTS), exact_embeddings).min() > 0.995


def test_stored_quantization_parameters_replace_local_calibration(adapter):
    locally_calibrated = Encoder(MINILM_L6, adapter)
    expected = locally_calibrated.embed_texts(TEXTS)
    quantization = locally_calibrated.calibrate_quantization()
    assert np.array_equal(Encoder(MINILM_L6, adapter, quantization).embed_texts(TEXTS), expected)
    coarser = [QuantizationParams(params.center, 2 * params.scale) for params in quantization]
    embeddings = Encoder(MINILM_L6, adapter, coarser).embed_texts(TEXTS)
    assert not np.array_equal(embeddings, expected)
    assert compute_cosines(embeddings, expected).min() > 0.99


def test_pretrained_encoder_approximates_the_published_graph(encoder):
    embeddings = encoder.embed_texts(TEXTS)
    import onnxruntime  # after the encoder has disabled its telemetry

    tokenizer = Tokenizer.from_str(fetch_encoder_file(MINILM_L6, MINILM_L6.tokenizer_file).read_text("utf-8")).compile()
    session = onnxruntime.InferenceSession(fetch_encoder_file(MINILM_L6, MINILM_L6.weights_file))
    for text, embedding in zip(TEXTS, embeddings, strict=True):
        ids = np.array([tokenizer.encode(text, padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        assert compute_cosines(session.run(None, inputs)[0][0].mean(axis=0), embedding) > 0.995


def test_embeddings_are_independent_of_the_batch(encoder):
    rng = np.random.default_rng(0)
    words = load_tokenizer(MINILM_L6).list_words()
    texts = [" ".join(words[index] for index in rng.choice(len(words), length)) for length in [0, 1, 2, 7, 30] * 16]
    embeddings = encoder.embed_texts(texts)
    assert embeddings.shape == (80, 384)
    assert np.array_equal(embeddings, np.vstack([encoder.embed_texts([text]) for text in texts]))
    assert np.array_equal(embeddings[::-1], encoder.embed_texts(texts[::-1]))


def test_long_text_is_the_weighted_mean_of_its_windows(encoder):
    long_text, first_window, last_window = encoder.embed_texts(
        ["cat " * 508 + "sad " * 127, "cat " * 254, "sad " * 127]
    )
    assert long_text == pytest.approx(0.8 * first_window + 0.2 * last_window, abs=1e-5)


def test_layer_count_and_window_size_come_from_the_spec():
    encoder = Encoder(replace(MINILM_L6, layer_count=1, max_tokens=6), exact=True)
    long_text, first_window, last_window = encoder.embed_texts(["cat " * 4 + "sad " * 4, "cat " * 4, "sad " * 4])
    assert long_text == pytest.approx((first_window + last_window) / 2, abs=1e-5)
    assert np.array_equal(first_window, Encoder(MINILM_L6, {"layers": 1}, exact=True).embed_texts(["cat " * 4])[0])


def test_special_tokens_in_a_text_are_encoded_as_plain_text(encoder):
    assert np.array_equal(*encoder.embed_texts(["a [SEP] b", "a [ sep ] b"]))


def test_empty_input_gives_an_empty_matrix(encoder):
    assert encoder.embed_texts([]).shape == (0, 384)


def test_vocabulary_excludes_subwords_special_tokens_and_numbers():
    words = set(load_tokenizer(MINILM_L6).list_words())
    assert {"sad", "worthless"} <= words
    assert not {"##ing", "[CLS]", "1990"} & words


def test_adapter_with_an_unknown_name_or_a_wrong_shape_is_rejected():
    pretrained = load_pretrained_parameters(MINILM_L6)
    for adapter in ({"bert.embeddings.LayerNorm.bias": np.zeros(384)}, {"embeddings.LayerNorm.bias": np.zeros(3)}):
        with pytest.raises(ValueError, match="does not fit"):
            merge_adapter(pretrained, adapter, MINILM_L6.layer_count)


def test_cached_files_open_no_connection(monkeypatch):
    expected = fetch_encoder_file(MINILM_L6, MINILM_L6.tokenizer_file)
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda *address: attempts.append(address))
    assert fetch_encoder_file(MINILM_L6, MINILM_L6.tokenizer_file) == expected
    assert attempts == []
