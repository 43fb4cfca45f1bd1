"""Records hashes of the sentences that a model was trained on, and of those held out from it.

A guessed sentence can be checked against the hashes, so they stay with the data and are never shared.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any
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
        # Of each split's arrays, the first is sorted, and the others were added since.
        self._hashes = {split: [np.empty(0, np.uint64)] for split in self.SPLITS}

    @classmethod
    def load(cls, folder: Path) -> "History | None":
        if not (path := folder / HISTORY_FILE).exists():
            return None
        history = cls()
        try:
            with np.load(path) as stored:
                history._hashes = {split: [stored[split]] for split in cls.SPLITS}
        except (ValueError, KeyError, EOFError, BadZipFile):
            raise UserError(f"{path} is damaged; restore it from a copy, or delete it") from None
        return history

    def save(self, folder: Path) -> None:
        arrays: dict[str, Any] = {split: self._sorted(split) for split in self.SPLITS}
        np.savez(folder / HISTORY_FILE, **arrays)

    def add(self, split: str, language: str, sentences: Iterable[str]) -> None:
        """Adds sentences by their keys. A held-out one is also added exactly, so that its set can be rebuilt."""
        sentences = list(sentences)
        self.add_keys(split, language, map(sentence_key, sentences))
        if split != "train":
            self._hashes[split].append(_hashed(f"{language} {text.strip()}" for text in sentences))

    def add_keys(self, split: str, language: str, keys: Iterable[str]) -> None:
        """Like `add`, for a caller that has each `sentence_key` already."""
        self._hashes[split].append(_hashed([f"{language}{_KEY}{key}" for key in keys]))

    def include(self, other: "History") -> None:
        for split in self.SPLITS:
            self._hashes[split] += other._hashes[split]

    def splits_of(self, languages: Sequence[str], row: Sequence[str], exact: bool = False) -> list[str | None]:
        """Returns, for each side, the first split that has its sentence, or None."""
        texts = [" " + text.strip() if exact else _KEY + sentence_key(text) for text in row]
        hashes = _hashed([language + text for language, text in zip(languages, texts, strict=True)])
        return [next((split for split in self.SPLITS if self._has(split, key)), None) for key in hashes]

    def _has(self, split: str, key: np.uint64) -> bool:
        hashes = self._sorted(split)
        place = hashes.searchsorted(key)
        return bool(place < len(hashes) and hashes[place] == key)

    def _sorted(self, split: str) -> np.ndarray:
        if len(arrays := self._hashes[split]) > 1:
            arrays[:] = [np.unique(np.concatenate(arrays))]
        return arrays[0]


def _hashed(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join([blake2b(text.encode(), digest_size=8).digest() for text in texts]), "<u8")
