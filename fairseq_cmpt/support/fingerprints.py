"""A run knows its text and its starting model by their content, so they may move but not change."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def fingerprint(files: Iterable[tuple[Path, object]]) -> str:
    """Changes with the files' bytes and with what each is for, but not with their place."""
    digest = hashlib.sha256()
    for path, purpose in files:
        digest.update(repr((purpose, path.stat().st_size)).encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]


def model_fingerprint(path: Path, patterns: Iterable[str] = ("*.safetensors", "*.bin", "cmpt.json", "vocab*")) -> str:
    """Of a file, or of the files in a folder that make it the model that it is."""
    if not path.is_dir():
        return fingerprint([(path, "")])
    return fingerprint((file, file.name) for pattern in patterns for file in sorted(path.glob(pattern)))
