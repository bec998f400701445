"""Random mutations of files, for the fuzz tests."""

import os

ROUND_COUNT = int(os.environ.get("SYMPTRACE_FUZZ_ROUNDS", 40))
FUZZ_TOKENS = [
    *(bytes([byte]) for byte in b'\0\n\r\t ",;<>&{}[]\\-.09\xff\xc3'),
    b"\\ud800",
    b"9" * 30,
    b"null",
    b"^.*$",
]
EDGE_CASE_VALUES = [None, True, -1, 1e300, 10**30, "", "\ud800", "9999-99-99", [], [[]], [None], {}, {"a": {}}]


def mutate_bytes(data, rng):
    """Return `data` after one to three random insertions, replacements or deletions, and sometimes truncated."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(data) + 1)
        tokens = [rng.choice(FUZZ_TOKENS), rng.choice(FUZZ_TOKENS)]
        preceding_bytes = data[rng.randrange(start + 1) : start][:40]
        inserted_bytes = rng.choice([b"", *tokens, preceding_bytes])
        deleted_count = rng.choice([0, 1, len(inserted_bytes), len(inserted_bytes), 8])
        data = data[:start] + inserted_bytes + data[start + deleted_count :]
    return data if rng.random() < 0.9 else data[: rng.randrange(len(data) + 1)]


def mutate_json(value, rng):
    if rng.random() < 0.1:
        return rng.choice(EDGE_CASE_VALUES)
    if isinstance(value, dict):
        return {name: mutate_json(item, rng) for name, item in value.items() if rng.random() > 0.05}
    return [mutate_json(item, rng) for item in value] if isinstance(value, list) else value
