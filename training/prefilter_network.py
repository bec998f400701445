"""Trains the convolutional prefilter on the encoder's probabilities."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

EMBEDDING_WIDTH = 64
CHANNEL_COUNT = 96
HIDDEN_WIDTH = 128
KERNEL_SIZE = 3
BATCH_SIZE = 128
LEARNING_RATE = 3e-3
TOKEN_LEARNING_RATE = 1e-2
WEIGHT_DECAY = 0.05
DROPOUT_RATE = 0.1
MAX_TOKENS = 128
_PADDING_ID = -1
_PCA_TOKEN_COUNT = 20_000
_RANGE_SAMPLE_SIZE = 20_000
_BATCHES_PER_POOL = 8  # sentences are sorted by length within a pool, to save padding


class PrefilterNetwork(nn.Module):
    """Embeddings, two convolutions, max pooling of both, and two dense layers.

    An embedding is a learned projection of the pretrained one, plus a learned offset. The projection is shared, so
    what is learned about a token carries over to its translations and to similar tokens that training never saw.
    """

    def __init__(self, pretrained_embeddings: np.ndarray, mean_targets: np.ndarray) -> None:
        super().__init__()
        table = functional.normalize(torch.tensor(pretrained_embeddings, dtype=torch.float32), dim=1)
        table -= table[:_PCA_TOKEN_COUNT].mean(dim=0)
        table /= table.std()
        self.pretrained = nn.Embedding.from_pretrained(table)
        self.projection = nn.Linear(table.shape[1], EMBEDDING_WIDTH, bias=False)
        self.offsets = nn.Embedding.from_pretrained(torch.zeros(len(table), EMBEDDING_WIDTH), freeze=False, sparse=True)
        self.first = nn.Conv1d(EMBEDDING_WIDTH, CHANNEL_COUNT, KERNEL_SIZE, padding="same")
        self.second = nn.Conv1d(CHANNEL_COUNT, CHANNEL_COUNT, KERNEL_SIZE, padding="same")
        self.hidden = nn.Linear(2 * CHANNEL_COUNT, HIDDEN_WIDTH)
        self.output = nn.Linear(HIDDEN_WIDTH, len(mean_targets))
        self.dropout = nn.Dropout(DROPOUT_RATE)
        variances, components = torch.linalg.eigh(torch.cov(table[:_PCA_TOKEN_COUNT].T))
        with torch.no_grad():
            self.projection.weight.copy_((components / variances.sqrt())[:, -EMBEDDING_WIDTH:].T)
            self.output.bias.copy_(torch.logit(torch.tensor(mean_targets), eps=1e-4))

    def embed_tokens(self, token_ids: torch.Tensor) -> torch.Tensor:
        return self.projection(self.pretrained(token_ids)) + self.offsets(token_ids)

    def forward(self, token_ids: torch.Tensor) -> dict[str, torch.Tensor]:
        """Return each layer's values for each sentence, given padded `token_ids`. Those of `output` are the logits."""
        is_token = (token_ids != _PADDING_ID)[:, None, :]
        unique_ids, indices = token_ids.clamp(min=0).unique(return_inverse=True)
        embeddings = self.dropout(functional.embedding(indices, self.embed_tokens(unique_ids))).transpose(1, 2)
        first = self.first(embeddings * is_token).relu() * is_token
        second = self.second(first).relu() * is_token
        pooled = {"first": first.max(dim=2).values, "second": second.max(dim=2).values}
        hidden = self.hidden(self.dropout(torch.cat(list(pooled.values()), dim=1))).relu()
        return pooled | {"hidden": hidden, "output": self.output(hidden)}


def train_prefilter(
    token_ids: list[list[int]],
    targets: np.ndarray,
    sample_weight: np.ndarray,
    pretrained_embeddings: np.ndarray,
    epoch_count: int,
) -> dict[str, np.ndarray]:
    """Fit the network, on CUDA if it is available.

    Args:
        token_ids: Each sentence's indices into `pretrained_embeddings`.
        targets: The encoder's probabilities, with shape (sentences, outputs).
        sample_weight: Shape (sentences,).
        pretrained_embeddings: The encoder's embedding of each of the prefilter's tokens, commonest first.
        epoch_count: The number of passes over the sentences.

    Returns:
        `embeddings`; `<layer>.weight` and `<layer>.bias` for the layers `first`, `second`, `hidden` and `output`; and
        `<layer>.range`, each channel's highest activation in a sample, for all but `output`.
    """
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = PrefilterNetwork(pretrained_embeddings, np.average(targets, axis=0, weights=sample_weight)).to(device)
    padded_ids, lengths = pad_token_ids(token_ids)
    inputs = torch.tensor(padded_ids, device=device)
    target_tensor = torch.tensor(targets, dtype=torch.float32, device=device)
    weights = torch.tensor(sample_weight / sample_weight.mean(), dtype=torch.float32, device=device)[:, None]
    batches = [batch for _ in range(epoch_count) for batch in _draw_batches(lengths, rng)]
    dense_parameters = [
        parameter
        for parameter in network.parameters()
        if parameter.requires_grad and parameter is not network.offsets.weight
    ]
    optimizers = [
        torch.optim.AdamW(dense_parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True),
        torch.optim.SparseAdam([network.offsets.weight], TOKEN_LEARNING_RATE),
    ]
    schedulers = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 100, 1 - step / len(batches)))
        for optimizer in optimizers
    ]
    for batch in batches:
        logits = network(inputs[batch, : lengths[batch].max()])["output"]
        functional.binary_cross_entropy_with_logits(logits, target_tensor[batch], weights[batch]).backward()
        for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
    sample_batches = batches[: _RANGE_SAMPLE_SIZE // BATCH_SIZE]
    return _export_arrays(network, [inputs[batch, : lengths[batch].max()] for batch in sample_batches])


def pad_token_ids(token_ids: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids as an array of shape (sentences, MAX_TOKENS), and each sentence's length in it."""
    padded_ids = np.full((len(token_ids), MAX_TOKENS), _PADDING_ID, np.int32)
    for row, ids in zip(padded_ids, token_ids, strict=True):
        row[: len(ids)] = ids[:MAX_TOKENS]
    return padded_ids, (padded_ids != _PADDING_ID).sum(axis=1)


def _draw_batches(lengths: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return one epoch's batches of sentence indices, in random order."""
    order = rng.permutation(len(lengths))
    pool_indices = np.arange(len(order)) // (_BATCHES_PER_POOL * BATCH_SIZE)
    order = order[np.lexsort((lengths[order], pool_indices))]
    return [order[start : start + BATCH_SIZE] for start in rng.permutation(range(0, len(order), BATCH_SIZE))]


@torch.no_grad()
def _export_arrays(network: PrefilterNetwork, sample_batches: list[torch.Tensor]) -> dict[str, np.ndarray]:
    network.eval()
    all_ids = torch.arange(network.offsets.num_embeddings, device=sample_batches[0].device)
    tensors = {"embeddings": network.embed_tokens(all_ids)}
    for layer in ("first", "second", "hidden", "output"):
        tensors |= network.get_submodule(layer).state_dict(prefix=f"{layer}.")
    activations = [network(batch) for batch in sample_batches]
    for layer in ("first", "second", "hidden"):
        tensors[f"{layer}.range"] = torch.cat([values[layer] for values in activations]).amax(dim=0)
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
