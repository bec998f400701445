"""Finds an encoder's files in a local directory, or fetches them from the Hugging Face Hub through its cache.

A local directory has a subdirectory for each encoder, named as its repository is. One encoder's files can also be in
the directory itself.
"""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context
from pathlib import Path
from typing import Any

from symptrace.encoders.cache import lock_cache_entry
from symptrace.encoders.download_errors import describe_download_error
from symptrace.encoders.spec import MINILM_L6, MULTILINGUAL_MINILM_L12, EncoderFile, EncoderSpec
from symptrace.exceptions import InputError
from symptrace.io.files import atomic_path, check_outputs, compute_file_checksum
from symptrace.utils.logging import logger
from symptrace.utils.progress import track_progress

DIRECTORY_VARIABLE = "SYMPTRACE_ENCODER"
# A model file names its encoder, and a file from someone else must not be able to start an arbitrary download.
DOWNLOAD_ALLOWLIST = (MULTILINGUAL_MINILM_L12, MINILM_L6)
_MAX_TIMEOUT_SECONDS = 86_400


def get_encoder_directory() -> Path | None:
    """Return the directory in `SYMPTRACE_ENCODER`, if that is set."""
    directory = os.environ.get(DIRECTORY_VARIABLE)
    return Path(directory).expanduser() if directory else None


def fetch_encoder_file(spec: EncoderSpec, file: EncoderFile) -> Path:
    """Return the path of one of the encoder's files, verified against its checksum.

    The file comes from the directory in `SYMPTRACE_ENCODER` if that is set, and otherwise from the Hub.

    Raises:
        InputError: The file is missing or damaged, or cannot be downloaded.
    """
    if (directory := get_encoder_directory()) is None:
        return _fetch_from_hub(spec, file)
    if path := _find_in_directory(spec, file, directory):
        return path
    subdirectory = _get_subdirectory(spec, directory)
    raise InputError(
        f"{directory}: this {DIRECTORY_VARIABLE} directory has no intact {file.name} of {spec.repository}. Run "
        f"`symptrace download --out DIR` on a machine with a network and copy DIR's content here, or put "
        f"{_format_files(spec)} in {subdirectory}."
    )


def install_encoder_file(spec: EncoderSpec, file: EncoderFile, directory: Path) -> Path:
    """Return the path of the verified `file` in `directory`, where it is copied or downloaded to if it is missing.

    Raises:
        InputError: The file cannot be downloaded.
    """
    if path := _find_in_directory(spec, file, directory):
        return path
    path = _get_subdirectory(spec, directory) / Path(file.name).name
    check_outputs([path])
    source_directory = get_encoder_directory()
    source_path = (source_directory and _find_in_directory(spec, file, source_directory)) or _fetch_from_hub(spec, file)
    with atomic_path(path) as temporary_path:
        shutil.copyfile(source_path, temporary_path)
        temporary_path.chmod(0o644)  # a public file, which several users may share
    return path


def format_size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB"


def _get_subdirectory(spec: EncoderSpec, directory: Path) -> Path:
    return directory / Path(spec.repository).name


def _find_in_directory(spec: EncoderSpec, file: EncoderFile, directory: Path) -> Path | None:
    parents = (_get_subdirectory(spec, directory), directory)
    paths = dict.fromkeys(parent / name for parent in parents for name in (file.name, Path(file.name).name))
    return next((path for path in paths if path.is_file() and _is_intact(path, file)), None)


def _fetch_from_hub(spec: EncoderSpec, file: EncoderFile) -> Path:
    if not any((spec.repository, spec.revision) == (known.repository, known.revision) for known in DOWNLOAD_ALLOWLIST):
        raise InputError(
            f"Revision {spec.revision!r} of {spec.repository} is unknown. "
            "Use the symptrace version that created the model."
        )
    import huggingface_hub as hub

    with lock_cache_entry(f"download-{spec.revision}"):
        cached_path = hub.try_to_load_from_cache(spec.repository, file.name, revision=spec.revision)
        if isinstance(cached_path, str):
            if _is_intact(Path(cached_path), file):
                return Path(cached_path)
            logger.warning(f"{cached_path}: this file does not match its checksum, so it is being downloaded again.")
        try:
            # In a new context the download has its own progress bar, even within another task.
            path = Context().run(_download_file, spec, file, replace=isinstance(cached_path, str))
        except Exception as error:  # the Hub's client has no base class for its errors
            raise _create_download_error(spec, describe_download_error(error)) from error
    if not _is_intact(path, file):
        reason = "the server sent a file with the wrong checksum. Check any proxy and HF_ENDPOINT"
        raise _create_download_error(spec, reason)
    return path


def _is_intact(path: Path, file: EncoderFile) -> bool:
    return compute_file_checksum(path) == file.sha256


def _download_file(spec: EncoderSpec, file: EncoderFile, replace: bool) -> Path:
    """Download `file` into the Hub's cache. If `replace` is set, a copy that is there already is not used."""
    import huggingface_hub as hub

    # The client reads its environment variable only on import, which the calling program may have done already.
    # The flag covers the User-Agent details, the request for a list of coding agents, and Xet's reports.
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    # HF_HUB_ETAG_TIMEOUT is set very high to mean "no timeout", and from 25 days on it overflows the client's poll.
    timeout = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    hub.constants.HF_HUB_ETAG_TIMEOUT = timeout
    # The metadata request fails at once when there is no network, whereas the download retries for half a minute.
    url = hub.hf_hub_url(spec.repository, file.name, revision=spec.revision)
    byte_count = hub.get_hf_file_metadata(url, token=False, timeout=timeout).size or 0
    logger.info(
        f"Downloading {file.name} ({format_size(byte_count)}) of the encoder {spec.repository}. "
        "This happens once, and no post is sent."
    )
    with _track_download(file, byte_count) as bar_class:
        path = hub.hf_hub_download(
            spec.repository,
            file.name,
            revision=spec.revision,
            token=False,
            force_download=replace,
            tqdm_class=bar_class,
        )
    return Path(path)


@contextmanager
def _track_download(file: EncoderFile, byte_count: int) -> Iterator[Any]:
    """Yield a `tqdm` class that forwards the progress of the Hub's client to `track_progress`."""
    from tqdm import tqdm

    reported_bytes = 0

    class ForwardingBar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: object) -> None:
            super().__init__(**options | {"file": io.StringIO()})

        def display(self, *_: object, **__: object) -> None:
            nonlocal reported_bytes
            if self.n > reported_bytes:  # a Xet download has two bars, and a retry can restart one
                advance(self.n - reported_bytes)
                reported_bytes = self.n

    with track_progress(f"Downloading {file.name}", byte_count) as advance:
        yield ForwardingBar


def _format_files(spec: EncoderSpec) -> str:
    url = f"https://huggingface.co/{spec.repository}/tree/{spec.revision}"
    return f"{spec.tokenizer_file.name} and {spec.weights_file.name} from {url}"


def _create_download_error(spec: EncoderSpec, reason: str) -> InputError:
    return InputError(
        f"The encoder {spec.repository} could not be downloaded: {reason}, or run `symptrace download --out DIR` on "
        f"another machine, copy DIR here and name it in the environment variable {DIRECTORY_VARIABLE}."
    )
