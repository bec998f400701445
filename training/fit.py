# /// script
# requires-python = ">=3.14,<3.15"
# dependencies = ["symptrace", "torch>=2.16,<3"]
#
# [tool.uv.sources]
# symptrace = { path = "..", editable = true }
# ///
"""Refit the packaged bundle: fine-tune the encoder, calibrate it and distil the prefilter."""

import argparse
import logging
import os
import subprocess
from pathlib import Path

from bundling import DESCRIPTION, build_bundle
from fitted_encoder import FittedEncoder
from huggingface_hub import snapshot_download
from labelled_data import CORPUS_FILENAMES, TRAINING_DIRECTORY, read_real_corpora

from examples import build_examples
from symptrace.encoders.download import fetch_encoder_file
from symptrace.io.files import atomic_path
from symptrace.symptoms.catalogue import DATA_DIRECTORY
from symptrace.utils.logging import logger

_CONFIG_FILENAMES = ["config.json", "tokenizer_config.json"]


def download_pretrained_model() -> str:
    """Return the Hub cache's directory of the pretrained encoder, with the files that transformers needs."""
    spec = DESCRIPTION.encoder
    for file in (spec.tokenizer_file, spec.weights_file):
        fetch_encoder_file(spec, file)
    filenames = [*_CONFIG_FILENAMES, spec.tokenizer_file.name, spec.weights_file.name]
    return snapshot_download(spec.repository, revision=spec.revision, allow_patterns=filenames)


def main(data_directory: Path, work_directory: Path, output_directory: Path) -> None:
    work_directory.mkdir(parents=True, exist_ok=True)
    real_posts, real_sentences = read_real_corpora(data_directory)
    examples_path = work_directory / "examples.parquet"
    if not examples_path.exists():
        with atomic_path(examples_path) as path:
            build_examples(real_posts, real_sentences).write_parquet(path)
    parameters_path = work_directory / "encoder.safetensors"
    if not parameters_path.exists():
        command = [os.environ.get("UV", "uv"), "run", "--script", str(TRAINING_DIRECTORY / "fine_tune.py")]
        inputs = [download_pretrained_model(), str(examples_path), str(work_directory / "checkpoint.pt")]
        subprocess.run([*command, *inputs, str(parameters_path)], check=True)
    encoder = FittedEncoder(DESCRIPTION.encoder, parameters_path, work_directory / "logits")
    bundle = build_bundle(encoder, real_posts, real_sentences, work_directory / "prefilter.npz")
    output_directory.mkdir(parents=True, exist_ok=True)
    bundle.save(output_directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"A directory with {', '.join(CORPUS_FILENAMES.values())}.")
    parser.add_argument(
        "--work", type=Path, required=True, help="The checkpoint directory. It contains real sentences."
    )
    parser.add_argument(
        "--out", type=Path, default=DATA_DIRECTORY, help="The bundle directory. Default: the package's."
    )
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logger.setLevel(logging.INFO)
    main(arguments.data, arguments.work, arguments.out)
