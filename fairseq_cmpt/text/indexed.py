"""Binarised sentences, in fairseq's memory-mapped format. They are read a batch at a time, and without torch."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from fairseq_cmpt.support.errors import UserError

# An index has this header, with a version, the ids' type and a count. Then come each sentence's size, and its offset.
_HEADER, _MAGIC = struct.Struct("<9sQBQ"), b"MMIDIDX\0\0"
_ID_TYPES = {1: np.uint8, 2: np.int8, 3: np.int16, 4: np.int32, 5: np.int64, 8: np.uint16, 9: np.uint32, 10: np.uint64}
_BLOCK = 1 << 22
_COUNTED_SENTENCES = 20_000
_MOST_MAPPED = 128  # each takes a file handle, of which macOS allows 256 and Linux 1,024
_Self = TypeVar("_Self", bound="Sentences")


def evenly_spaced_rows(total: int, count: int | None) -> np.ndarray:
    """Returns the indices of at most `count` rows, evenly spaced over `total`."""
    count = min(count or total, total)
    return np.arange(count) * total // max(count, 1)


def write_sentences(prefix: Path, sentences: Iterable[list[int]], eos: int) -> None:
    """Writes sentences of ids as `.bin` and `.idx` files, as `fairseq-preprocess` would."""
    rows = [[*ids, eos] for ids in sentences]
    sizes = np.array(list(map(len, rows)), np.int32)
    np.fromiter(chain.from_iterable(rows), np.int32).tofile(f"{prefix}.bin")
    header, offsets = _HEADER.pack(_MAGIC, 1, 4, len(rows)), 4 * (sizes.cumsum(dtype=np.int64) - sizes)
    Path(f"{prefix}.idx").write_bytes(header + sizes.tobytes() + offsets.tobytes())


class Sentences:
    """Sentences of ids, held in one array."""

    def __init__(self, sentences: Sequence[Sequence[int]]) -> None:
        self.lengths = np.array(list(map(len, sentences)), np.int64)
        self._starts = self.lengths.cumsum() - self.lengths
        self._held = np.fromiter(chain.from_iterable(sentences), np.int64)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> list[int]:
        return self._ids[self._starts[row] :][: self.lengths[row]].tolist()

    def __iter__(self) -> Iterator[list[int]]:
        return map(self.__getitem__, range(len(self)))

    def evenly_spaced(self: _Self, count: int | None) -> _Self:
        """Returns at most `count` of the sentences, evenly spaced over the text."""
        if not count or count >= len(self):
            return self
        return self.part(evenly_spaced_rows(len(self), count))

    def part(self: _Self, rows: np.ndarray | slice) -> _Self:
        part = copy(self)
        part.lengths, part._starts = self.lengths[rows], self._starts[rows]
        return part

    def padded(self, rows: np.ndarray, length: int, pad: int) -> np.ndarray:
        """Returns the ids of these rows as [rows, length], padded on the right."""
        offsets = np.arange(length)
        is_token = offsets < self.lengths[rows, None]
        ids = np.full(is_token.shape, pad, dtype=np.int64)
        ids[is_token] = self._ids[(self._starts[rows, None] + offsets)[is_token]]
        return ids

    def piece_counts(self, pieces: int) -> np.ndarray:
        """Returns how often each id occurs, estimated from a sample for a large text."""
        sample = self.evenly_spaced(_COUNTED_SENTENCES)
        ids = np.fromiter(chain.from_iterable(sample), np.int64)
        return np.bincount(ids, minlength=pieces) * len(self) / max(len(sample), 1)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Returns for each sentence the sum of its pieces' `values`."""
        values, blocks = np.append(values, 0), np.array_split(np.arange(len(self)), len(self) // _COUNTED_SENTENCES + 1)
        sums = (values[self.padded(rows, self.lengths[rows].max(initial=0), -1)].sum(1) for rows in blocks)
        return np.concatenate(list(sums))

    def distinct_ids(self) -> set[int]:
        """Returns the ids that occur in the whole text."""
        blocks = (self._ids[start : start + _BLOCK] for start in range(0, len(self._ids), _BLOCK))
        return {index for block in blocks for index in np.bincount(block).nonzero()[0].tolist()}

    @property
    def _ids(self) -> np.ndarray:
        return self._held


class IndexedText(Sentences):
    """One of `fairseq-preprocess`'s files. The ids are memory-mapped while they are in use."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        with Path(f"{prefix}.idx").open("rb") as index:
            magic, _, id_type, count = _HEADER.unpack(index.read(_HEADER.size).ljust(_HEADER.size))
            if magic != _MAGIC:
                raise UserError(f"{index.name} is not memory-mapped; binarise again without --dataset-impl")
            sizes = np.fromfile(index, np.int32, count)
        self.lengths: np.ndarray = sizes - 1  # without the </s>
        self._starts = np.cumsum(sizes, dtype=np.int64) - sizes
        self._file = f"{prefix}.bin", _ID_TYPES[id_type], Path(f"{prefix}.bin").stat().st_mtime_ns

    @property
    def _ids(self) -> np.ndarray:
        return _mapped(*self._file)


@lru_cache(_MOST_MAPPED)
def _mapped(path: str, dtype: type, written_at: int) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype=dtype, mode="r"))
