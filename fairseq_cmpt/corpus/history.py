"""Records hashes of the sentences that a model was trained on, and of those held out from it.

A guessed sentence can be checked against the hashes, so they stay with the data and are never shared.
"""

import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from fairseq_cmpt.support.errors import UserError

HISTORY_FILE = "history.npz"

_KEY = "~"  # precedes a sentence's key when hashing; a space precedes its exact text
# Stored hashes depend on these, so they do not follow the scripts' profiles.
_FINAL_MARKS = ".!?,;:\"')»”’。、」』】་།༎༏༐༑༔؟۔،؛᠁᠂᠃᠄᠈᠉।॥\u200b\u200e\u200f"
_OPENING_MARKS = "\"'(«“‘„「『【¿¡༄༅།\u200b\u200e\u200f"


def sentence_key(text: str) -> str:
    """Returns a key that is equal for sentences that differ only in case, spacing, Unicode form or end punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u180e", "")
    key = text.replace(" ", "").casefold()
    if not key.isprintable():
        key = "".join(key.split())
    return key.rstrip(_FINAL_MARKS).lstrip(_OPENING_MARKS) or key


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
        """Adds sentences by their keys. A held-out one is also added exactly, so that its set can be rebuilt."""
        sentences = list(sentences)
        self.add_keys(split, language, map(sentence_key, sentences))
        if split != "train":
            self._added[split].extend(_hash(language, " " + text.strip()) for text in sentences)

    def add_keys(self, split: str, language: str, keys: Iterable[str]) -> None:
        """Like `add`, for a caller that has each `sentence_key` already."""
        digests = [blake2b(f"{language}{_KEY}{key}".encode(), digest_size=8).digest() for key in keys]
        self._added[split].frombytes(np.frombuffer(b"".join(digests), "<u8").astype(np.uint64).tobytes())

    def include(self, other: "History") -> None:
        for split in self.SPLITS:
            self._added[split].frombytes(other._sorted(split).tobytes())

    def splits_of(self, languages: Sequence[str], row: Sequence[str], exact: bool = False) -> list[str | None]:
        """Returns, for each side, the first split that has its sentence, or None."""
        texts = [" " + text.strip() if exact else _KEY + sentence_key(text) for text in row]
        hashes = [np.uint64(_hash(language, text)) for language, text in zip(languages, texts, strict=True)]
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
    return int.from_bytes(blake2b((language + text).encode(), digest_size=8).digest(), "little")
