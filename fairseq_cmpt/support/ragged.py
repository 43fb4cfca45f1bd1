"""Rows of unequal length on disk, memory-mapped."""

from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

VALUES_ENDING, _ENDS_ENDING = ".values.npy", ".ends.npy"


class RaggedBuilder:
    """Collects rows of [length, columns] integers."""

    def __init__(self, columns: int) -> None:
        self._columns, self._values, self._ends = columns, array("i"), array("q")

    def __len__(self) -> int:
        return len(self._ends)

    def append(self, row: Sequence[Sequence[int]]) -> None:
        for entry in row:
            self._values.extend(entry)
        self._ends.append(len(self._values) // self._columns)

    def save(self, prefix: Path) -> None:
        np.save(f"{prefix}{VALUES_ENDING}", np.array(self._values, dtype=np.int32).reshape(-1, self._columns))
        np.save(f"{prefix}{_ENDS_ENDING}", np.array(self._ends, dtype=np.int64))


class Ragged:
    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._values = np.load(f"{prefix}{VALUES_ENDING}", mmap_mode="r")
        self._ends = np.load(f"{prefix}{_ENDS_ENDING}")
        self.lengths = np.diff(self._ends, prepend=0)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, row: int) -> np.ndarray:
        return np.asarray(self._values[self._ends[row] - self.lengths[row] : self._ends[row]])

    def __reduce__(self) -> tuple[type, tuple]:
        return Ragged, (self._prefix,)
