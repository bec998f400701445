from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from symptrace.encoders.download import fetch_encoder_file
from symptrace.encoders.encoder import Encoder
from symptrace.encoders.spec import MULTILINGUAL_MINILM_L12 as SPEC
from symptrace.encoders.tokenizer import _load_tokenizer_once, load_tokenizer

TEXTS = [
    "I lie awake until dawn most nights.",
    "Ya no disfruto de nada 😞",
    "Estou cansada de tudo.",
    "Je n'ai plus goût à rien, mon cœur.",
    "Ich fühle mich völlig wertlos.",
]
UNKNOWN_ID = 3


@pytest.fixture(scope="module")
def published_tokenizer():
    return tokenizers.Tokenizer.from_file(fetch_encoder_file(SPEC, SPEC.tokenizer_file)).compile()


def list_token_ids(texts):
    token_ids, offsets = load_tokenizer(SPEC).tokenize_texts(pl.Series(texts, dtype=pl.String))
    return [token_ids[start:end].tolist() for start, end in pairwise(offsets)]


def test_embeddings_match_pytorch_in_float32_and_approximately_in_8_bits():
    exact_embeddings = Encoder(SPEC, {"layers": 2}, exact=True).embed_texts(TEXTS)
    # From the first two layers of transformers' BertModel on the lower-cased texts, mean-pooled.
    assert exact_embeddings[:, 0] == pytest.approx([0.0388, -0.0146, 0.0261, 0.1533, 0.2403], abs=2e-4)
    encoder = Encoder(SPEC, {"layers": 2})
    embeddings = encoder.embed_texts(TEXTS)
    assert (embeddings - exact_embeddings).std() < 0.03 * exact_embeddings.std()
    assert np.array_equal(embeddings, np.vstack([encoder.embed_texts([text]) for text in TEXTS]))


words = st.sampled_from(" ".join(TEXTS).split()) | st.text("aeinrstAEÉéñßçœŒ'’¿!.-19€ \n\xa0\u0301\u200d😭❤️🫠")


@given(st.lists(st.lists(words).map(" ".join), max_size=4))
def test_tokens_are_the_published_tokenizers_for_lower_case_text(published_tokenizer, texts):
    expected = [
        published_tokenizer.encode(text.lower(), add_special_tokens=False, padding=None, truncation=None).ids
        for text in texts
    ]
    assert list_token_ids(texts) == expected


@pytest.mark.parametrize("text", ["a <s> b</s>", "<mask> <pad> <UNK>", "привет, 世界", "dziękuję"])
def test_special_token_names_and_other_scripts_are_encoded_as_text(published_tokenizer, text):
    [token_ids] = list_token_ids([text])
    assert min(token_ids) > UNKNOWN_ID
    assert published_tokenizer.decode(token_ids) == text.lower()


def test_styled_capitals_have_the_tokens_of_plain_text():
    styled_ids, plain_ids = list_token_ids(["𝐈 ＦＥＥＬ Empty", "i feel empty"])
    assert styled_ids == plain_ids


def test_tokens_are_independent_of_the_batch_and_of_earlier_calls():
    texts = [*TEXTS, "", "<s> ﬁn™ 𝐈 e\u0301te\u0301 so\u200bft\x07ly▁x", "🫠🫠 привет 世界", "responsabilidades" * 40]
    _load_tokenizer_once.cache_clear()  # a process's first calls compile only subsets of the vocabulary
    expected = list_token_ids(texts[:5]) + [list_token_ids([text])[0] for text in texts[5:]]
    assert list_token_ids(texts * 2000) == expected * 2000
