"""Content hashes, by which a run recognises its corpus and its starting model after they have moved."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def fingerprint(files: Iterable[tuple[Path, object]]) -> str:
    """Returns a hash of the files' bytes and purposes. Their paths do not count."""
    digest = hashlib.sha256()
    for path, purpose in files:
        digest.update(repr((purpose, path.stat().st_size)).encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]


def model_fingerprint(path: Path, patterns: Iterable[str] = ("*.safetensors", "*.bin", "cmpt.json", "vocab*")) -> str:
    """Returns the fingerprint of a file, or of the files in a folder that match `patterns`."""
    if not path.is_dir():
        return fingerprint([(path, "")])
    return fingerprint((file, file.name) for pattern in patterns for file in sorted(path.glob(pattern)))


def text_fingerprint(*lines: str) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
