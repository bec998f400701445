"""`download`: fetches every model file ahead of time."""

from pathlib import Path

import polars as pl

from symptrace.encoders.download import (
    DOWNLOAD_ALLOWLIST,
    fetch_encoder_file,
    get_encoder_directory,
    install_encoder_file,
)
from symptrace.encoders.word_vectors import embed_encoder_vocabulary
from symptrace.exceptions import InputError, Parameter
from symptrace.io.files import PathLike
from symptrace.symptoms.retrievers.bundle import RetrieverBundle
from symptrace.utils.logging import logger


def download(out: PathLike | None = None) -> pl.DataFrame:
    """Fetch and verify every model file, so that no later call needs a network. Intact files are not fetched again.

    Args:
        out: A directory for the files, to be copied to a machine with no network and named in `SYMPTRACE_ENCODER`
            there. By default this machine is prepared: the files go to the directory in `SYMPTRACE_ENCODER`, or else to
            Hugging Face's cache, and symptrace's own cache is built from them.

    Returns:
        A row for each file: `encoder`, `file`, `bytes` and `path`.

    Raises:
        InputError: A file cannot be downloaded, or `out` is not a directory.
    """
    directory = get_encoder_directory() if out is None else Path(out).expanduser()
    if directory and directory.exists() and not directory.is_dir():
        raise InputError(
            t"{directory}: this is not a directory. Name one in {Parameter('out')}, or in SYMPTRACE_ENCODER."
        )
    rows = []
    for spec in DOWNLOAD_ALLOWLIST:
        for file in (spec.tokenizer_file, spec.weights_file):
            path = install_encoder_file(spec, file, directory) if directory else fetch_encoder_file(spec, file)
            rows.append((spec.repository, file.name, path.stat().st_size, str(path)))
    if out is None:
        logger.info("Preparing the encoders and the word vectors.")
        RetrieverBundle.load_default().encoder.embed_texts([""])
        embed_encoder_vocabulary()
    return pl.DataFrame(rows, schema=["encoder", "file", "bytes", "path"], orient="row")
