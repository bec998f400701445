# /// script
# requires-python = ">=3.14"
# dependencies = ["polars>=1", "torch>=2.16,<3", "transformers>=5.27,<6"]
# ///
"""Fine-tune a Hugging Face encoder and a linear head on a table of examples.

`fit.py` runs this in an environment of its own, because transformers needs an older `tokenizers` than symptrace does.
"""

import argparse
import logging
import os
import random
from pathlib import Path

import numpy as np
import polars as pl
import torch
from augmentation import augment_text
from safetensors.torch import save_file
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

EPOCH_FRACTIONS = (1, 0.5, 0.35)
"""The share of the examples in each epoch. Later epochs favour the examples with a high loss."""
FROZEN_LAYER_COUNT = 4
"""Training these lowest layers too takes half as long again, and was no more accurate in a short run."""
LEARNING_RATE = 1.6e-4
LAYER_DECAY = 0.95  # the factor of the learning rate for each layer below the last
HEAD_LEARNING_RATE = 2e-3
WARMUP_FRACTION = 0.03
BATCH_TOKENS = 768
MIN_COUNTED_TOKENS = 16  # bounds the number of short texts in a batch
MAX_TOKENS = 128
MAX_GRADIENT_NORM = 5
CHECKPOINT_STEPS = 200
_LOSS_SCALE = 1 / 32  # about one over the number of examples in a batch
_SAMPLING_LOSS_RANGE = (0.1, 1.0)  # the upper bound keeps mislabelled examples from dominating
_CENTROID_SIZE = 80

logger = logging.getLogger("fine_tune")


class Classifier(torch.nn.Module):
    """A pretrained encoder with frozen embeddings and lower layers, mean pooling and a linear head."""

    def __init__(self, model_directory: Path, output_count: int) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(model_directory)
        self.bert = AutoModel.from_pretrained(
            model_directory, add_pooling_layer=False, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        self.bert.embeddings.requires_grad_(False)
        self.bert.encoder.layer[:FROZEN_LAYER_COUNT].requires_grad_(False)
        self.head = torch.nn.Linear(self.bert.config.hidden_size, output_count)

    def tokenize_texts(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]

    def embed_batch(self, token_ids: list[list[int]]) -> torch.Tensor:
        inputs = self.tokenizer.pad({"input_ids": token_ids}, return_tensors="pt").to(self.head.weight.device)
        mask = inputs["attention_mask"][..., None]
        return (self.bert(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)

    def get_trainable_parameters(self) -> dict[str, torch.Tensor]:
        return {name: value.detach() for name, value in self.named_parameters() if value.requires_grad}


def build_batches(token_ids: list[list[int]], rng: random.Random) -> list[list[int]]:
    """Return shuffled batches of row indices, grouped by length to minimize padding."""
    batches: list[list[int]] = [[]]
    for row in sorted(range(len(token_ids)), key=lambda row: len(token_ids[row]) + 2 * rng.random()):
        if (len(batches[-1]) + 1) * max(len(token_ids[row]), MIN_COUNTED_TOKENS) > BATCH_TOKENS:
            batches.append([])
        batches[-1].append(row)
    rng.shuffle(batches)
    return batches


@torch.no_grad()
def initialize_head(classifier: Classifier, texts: list[str], targets: torch.Tensor) -> None:
    """Point each output at the centroid of its positive examples, which helps with rare symptoms."""
    rows = torch.cat([(column == 1).nonzero()[:_CENTROID_SIZE, 0] for column in targets.T]).unique()
    token_ids = classifier.tokenize_texts([texts[row] for row in rows.tolist()])
    embeddings = torch.empty(len(rows), classifier.head.in_features, device=targets.device)
    for batch in build_batches(token_ids, random.Random(0)):
        embeddings[batch] = classifier.embed_batch([token_ids[index] for index in batch])
    weights = targets[rows].nan_to_num()
    directions = weights.T @ embeddings / weights.sum(0)[:, None] - embeddings.mean(0)
    directions /= (embeddings @ directions.T).std(0)[:, None]
    classifier.head.weight[:] = directions
    classifier.head.bias[:] = targets.nanmean(0).logit() - directions @ embeddings.mean(0)


def create_optimizer(classifier: Classifier) -> torch.optim.Optimizer:
    groups = [{"params": classifier.head.parameters(), "peak_lr": HEAD_LEARNING_RATE}]
    for depth, layer in enumerate(reversed(classifier.bert.encoder.layer)):
        groups.append({"params": layer.parameters(), "peak_lr": LEARNING_RATE * LAYER_DECAY**depth})
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.01, fused=True)


def sample_rows(losses: torch.Tensor, fraction: float, seed: int) -> list[int]:
    """Draw a `fraction` of the examples without replacement, in proportion to their clipped `losses`."""
    weights = losses.cpu().clamp(*_SAMPLING_LOSS_RANGE)
    generator = torch.Generator().manual_seed(seed)
    return torch.multinomial(weights, int(fraction * len(weights)), generator=generator).tolist()


def compute_losses(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return each example's Kullback-Leibler divergence, summed over the targets that are not NaN."""
    known_targets = targets.nan_to_num()
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, known_targets, reduction="none")
    entropy = torch.special.entr(known_targets) + torch.special.entr(1 - known_targets)
    return ((cross_entropy - entropy) * ~targets.isnan()).sum(1)


def train_classifier(classifier: Classifier, examples: pl.DataFrame, checkpoint_path: Path) -> None:
    """Fit `classifier` to the `text`, `targets` and `weight` of `examples`, resuming from any checkpoint."""
    device = classifier.head.weight.device
    texts = examples["text"].str.to_lowercase().to_list()
    targets = torch.tensor(examples["targets"].to_numpy(), device=device)
    weights = torch.tensor(examples["weight"].to_numpy(), dtype=torch.float32, device=device)
    optimizer = create_optimizer(classifier)
    if checkpoint_path.exists():
        state = torch.load(checkpoint_path, map_location=device)
        classifier.load_state_dict(state["parameters"], strict=False)
        optimizer.load_state_dict(state["optimizer"])
    else:
        state = {"epoch": 0, "step": 0, "rows": list(range(len(texts))), "losses": torch.zeros_like(weights)}
        initialize_head(classifier, texts, targets)

    classifier.train()
    for epoch in range(state["epoch"], len(EPOCH_FRACTIONS)):
        if epoch > state["epoch"]:
            state |= {"epoch": epoch, "step": 0, "rows": sample_rows(state["losses"], EPOCH_FRACTIONS[epoch], epoch)}
        rng = random.Random(epoch)
        token_ids = classifier.tokenize_texts([augment_text(texts[row], rng) for row in state["rows"]])
        batches = build_batches(token_ids, rng)
        recent_losses = []
        for step, batch in enumerate(batches[state["step"] :], state["step"] + 1):
            completed_epochs = sum(EPOCH_FRACTIONS[:epoch]) + EPOCH_FRACTIONS[epoch] * step / len(batches)
            progress = completed_epochs / sum(EPOCH_FRACTIONS)
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * max(0, min(progress / WARMUP_FRACTION, 1 - progress))
            rows = [state["rows"][index] for index in batch]
            logits = classifier.head(classifier.embed_batch([token_ids[index] for index in batch]))
            losses = compute_losses(logits, targets[rows])
            (losses @ weights[rows] * _LOSS_SCALE).backward()
            torch.nn.utils.clip_grad_norm_(classifier.parameters(), MAX_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            state["losses"][rows] = losses.detach()
            recent_losses += losses.tolist()
            if step % CHECKPOINT_STEPS == 0:
                logger.info("epoch %d, step %d of %d, loss %.3f", epoch + 1, step, len(batches), np.mean(recent_losses))
                recent_losses.clear()
                parameters = classifier.get_trainable_parameters()
                state |= {"step": step, "parameters": parameters, "optimizer": optimizer.state_dict()}
                torch.save(state, checkpoint_path.with_suffix(".partial"))
                checkpoint_path.with_suffix(".partial").replace(checkpoint_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="A directory with the pretrained encoder and its tokenizer.")
    parser.add_argument("examples", type=Path, help="A Parquet file with `text`, `targets` and `weight`.")
    parser.add_argument("checkpoint", type=Path, help="The file from which an interrupted run resumes.")
    parser.add_argument("output", type=Path, help="The safetensors file of the fitted parameters.")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    torch.manual_seed(0)
    torch.set_num_threads(os.process_cpu_count() or 1)
    examples = pl.read_parquet(arguments.examples)
    classifier = Classifier(arguments.model, examples["targets"].to_numpy().shape[1])
    classifier.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    train_classifier(classifier, examples, arguments.checkpoint)
    parameters = classifier.get_trainable_parameters()
    save_file({name.removeprefix("bert."): value.cpu() for name, value in parameters.items()}, arguments.output)


if __name__ == "__main__":
    main()
