"""Which sentences a model was trained on, and which were held out from it. It keeps hashes, and no text."""

from array import array
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from fairseq_cmpt.support.errors import UserError

HISTORY_FILE = "history.npz"


class History:
    SPLITS = ("train", "valid", "test")

    def __init__(self) -> None:
        self._hashes = {split: np.empty(0, np.uint64) for split in self.SPLITS}  # sorted
        self._added = {split: array("Q") for split in self.SPLITS}

    @classmethod
    def load(cls, folder: Path) -> "History | None":
        if not (path := folder / HISTORY_FILE).exists():
            return None
        history = cls()
        try:
            with np.load(path) as stored:
                history._hashes = {split: stored[split] for split in cls.SPLITS}
        except (ValueError, KeyError, EOFError, BadZipFile):
            raise UserError(f"{path} is damaged; restore it from a copy, or delete it") from None
        return history

    def save(self, folder: Path) -> None:
        np.savez(
            folder / HISTORY_FILE, train=self._sorted("train"), valid=self._sorted("valid"), test=self._sorted("test")
        )

    def add(self, split: str, language: str, sentences: Iterable[str]) -> None:
        self._added[split].extend(_hash(language, text) for text in sentences)

    def include(self, other: "History") -> None:
        for split in self.SPLITS:
            self._added[split].frombytes(other._sorted(split).tobytes())

    def splits_of(self, languages: Sequence[str], row: Sequence[str]) -> list[str | None]:
        """For each side, the first split that has its sentence, if one does."""
        hashes = [np.uint64(_hash(language, text)) for language, text in zip(languages, row, strict=True)]
        return [next((split for split in self.SPLITS if self._has(split, key)), None) for key in hashes]

    def _has(self, split: str, key: np.uint64) -> bool:
        hashes = self._sorted(split)
        place = hashes.searchsorted(key)
        return bool(place < len(hashes) and hashes[place] == key)

    def _sorted(self, split: str) -> np.ndarray:
        if self._added[split]:
            self._hashes[split] = np.union1d(self._hashes[split], np.array(self._added[split], np.uint64))
            self._added[split] = array("Q")
        return self._hashes[split]


def _hash(language: str, text: str) -> int:
    return int.from_bytes(blake2b(f"{language} {text.strip()}".encode(), digest_size=8).digest(), "little")
