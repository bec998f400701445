"""Stores a bundle's tree as a directory of files that are small enough for a Git repository.

| File | Content |
|---|---|
| `bundle.json` | The description and the prefilter's kind |
| `weights.zip` | The head, the thresholds, the prefilter and the number of adapter shards |
| `adapter-N.zip` | The shards of the adapter |
| `quantization.zip` | The quantization parameters, if the bundle has them |
"""

import json
from pathlib import Path

import numpy as np

from symptrace.io.files import open_atomic_stream
from symptrace.io.serialization import Tree, load_tree, save_tree

_METADATA_FILENAME = "bundle.json"
_WEIGHTS_FILENAME = "weights.zip"
_SHARD_FILENAME = "adapter-{}.zip"
_QUANTIZATION_FILENAME = "quantization.zip"
_METADATA_KEYS = ("prefilter_kind", "description")
_MAX_SHARD_BYTES = 2_800_000
_MAX_TOTAL_BYTES = 30_000_000
_ARRAY_HEADER_BYTES = 400  # the ZIP and NPY headers of one array, and its entry in the index


def write_bundle_files(tree: Tree, directory: Path) -> None:
    """Write `tree` to `directory`, replacing any bundle there.

    Raises:
        ValueError: The bundle or one of its adapter's arrays exceeds the size limit.
    """
    _check_sizes(tree)
    shards = _split_into_shards(tree["adapter"])
    for path in directory.glob(_SHARD_FILENAME.format("*")):
        path.unlink()
    for number, shard in enumerate(shards, 1):
        save_tree(shard, directory / _SHARD_FILENAME.format(number))
    if tree["quantization"] is None:
        (directory / _QUANTIZATION_FILENAME).unlink(missing_ok=True)
    else:
        save_tree(tree["quantization"], directory / _QUANTIZATION_FILENAME)
    weights = {key: value for key, value in tree.items() if key not in (*_METADATA_KEYS, "quantization")}
    save_tree(weights | {"adapter": len(shards)}, directory / _WEIGHTS_FILENAME)
    metadata = {key: tree[key] for key in _METADATA_KEYS}
    with open_atomic_stream(directory / _METADATA_FILENAME) as file:
        file.write(f"{json.dumps(metadata, indent=2)}\n".encode())


def read_bundle_files(directory: Path) -> Tree:
    """Return the tree that `write_bundle_files` wrote to `directory`."""
    metadata = json.loads((directory / _METADATA_FILENAME).read_bytes())
    weights = load_tree(directory / _WEIGHTS_FILENAME)
    adapter: Tree = {}
    for number in range(1, weights["adapter"] + 1):
        adapter |= load_tree(directory / _SHARD_FILENAME.format(number))
    quantization_path = directory / _QUANTIZATION_FILENAME
    quantization = load_tree(quantization_path) if quantization_path.exists() else None
    return weights | metadata | {"adapter": adapter, "quantization": quantization}


def _check_sizes(tree: Tree) -> None:
    total_bytes = _estimate_bytes(tree)
    largest_array_bytes = max(map(_estimate_bytes, tree["adapter"].values()), default=0)
    if total_bytes > _MAX_TOTAL_BYTES or largest_array_bytes > _MAX_SHARD_BYTES:
        raise ValueError(
            f"the bundle takes {total_bytes:,} bytes and its largest adapter array {largest_array_bytes:,}; "
            f"the limits are {_MAX_TOTAL_BYTES:,} and {_MAX_SHARD_BYTES:,}"
        )


def _split_into_shards(adapter: Tree) -> list[Tree]:
    shards: list[Tree] = []
    for name, value in adapter.items():
        if not shards or _estimate_bytes(shards[-1]) + _estimate_bytes(value) > _MAX_SHARD_BYTES:
            shards.append({})
        shards[-1][name] = value
    return shards


def _estimate_bytes(value: object) -> int:
    """Return the stored size of an array, or of the arrays in nested dicts."""
    if isinstance(value, dict):
        return sum(map(_estimate_bytes, value.values()))
    return value.nbytes + _ARRAY_HEADER_BYTES if isinstance(value, np.ndarray) else 0
