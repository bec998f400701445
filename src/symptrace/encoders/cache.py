"""Files in the cache directory, each verified against a checksum before it is used."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from symptrace.io.files import atomic_path, check_outputs, get_cache_directory
from symptrace.io.serialization import Tree, compute_tree_digest
from symptrace.utils.logging import logger

_SILENT_WAIT_SECONDS = 10


def compute_cache_key(inputs: Tree, source_names: Iterable[str]) -> str:
    """Return a hash of `inputs` and of the files `source_names` in this package, which build a cache file from them."""
    sources = [hashlib.sha256(Path(__file__).with_name(name).read_bytes()).hexdigest() for name in source_names]
    return compute_tree_digest(inputs | {"sources": sources})[:24]


def get_cached_file(name: str, write_file: Callable[[Path], object]) -> Path:
    """Return the path of the cache file `name`. If it is missing or damaged, `write_file(path)` first creates it.

    Of several processes that need the file at once, one creates it while the others wait.
    """
    path = get_cache_directory() / name
    checksum_path = path.with_name(f"{name}.xxh3")
    if _is_intact(path, checksum_path):
        return path
    with lock_cache_entry(name):
        if _is_intact(path, checksum_path):
            return path
        if path.exists() and checksum_path.exists():
            logger.warning(f"{path}: this cache file does not match its checksum, so it is being rebuilt.")
        check_outputs([path, checksum_path])  # removes the temporary files of a killed process
        with atomic_path(checksum_path) as temporary_checksum_path, atomic_path(path) as temporary_path:
            write_file(temporary_path)
            temporary_checksum_path.write_bytes(_compute_checksum(temporary_path))
    return path


@contextmanager
def lock_cache_entry(name: str) -> Iterator[None]:
    """Exclude other threads and processes from the block. The operating system releases the lock of a dead process."""
    from filelock import FileLock, Timeout

    lock = FileLock(get_cache_directory() / "locks" / name)
    try:
        acquired_lock = lock.acquire(timeout=_SILENT_WAIT_SECONDS)
    except Timeout:
        logger.info("Waiting for another process, which is downloading or preparing the encoder.")
        acquired_lock = lock.acquire()
    with acquired_lock:
        yield


def _is_intact(path: Path, checksum_path: Path) -> bool:
    return path.exists() and checksum_path.exists() and _compute_checksum(path) == checksum_path.read_bytes()


def _compute_checksum(path: Path) -> bytes:
    """Every start verifies over 100 MB, and XXH3 detects damage as SHA-256 does, in a tenth of the time."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest().encode()
