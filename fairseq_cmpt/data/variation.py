"""Shows scarce pairs differently in each epoch. Every change follows from the example's key alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairseq_cmpt.data.copying import CopyLessons
from fairseq_cmpt.data.hashing import hash_keys, uniform
from fairseq_cmpt.data.parting import PairParter
from fairseq_cmpt.data.splitting import PieceSplitter
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

_JOINING, _COPYING, _SOURCE_SPLITTING, _PARTING, _TARGET_SPLITTING = range(5)  # so that each draws its own numbers
_DENOISING_RAMP, _SPLITTING_RAMP = 10, 60  # passes


@dataclass(frozen=True)
class Variation:
    """The fields after `tokenizer` are the task's flags. Arrays of ids are padded on the right."""

    tokenizer: Tokenizer
    joining: float = 0
    copying: float = 0
    source_splitting: float = 0
    target_splitting: float = 0
    parting: float = 0
    earlier_passes: int = 0

    def __post_init__(self) -> None:
        for name in ("joining", "copying", "source_splitting", "target_splitting", "parting"):
            if not 0 <= getattr(self, name) <= 1:
                raise UserError(f"--{name.replace('_', '-')} must be from 0 to 1")

    def parted(self, sides: np.ndarray, keys: np.ndarray, is_plain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`sides` is [2, pairs, length]. Only real translations, which `is_plain` marks, are taken apart.

        A pair's first sentence keeps its row, and the others get new ones. Also gives each row's pair.
        """
        if not self.parting:
            return sides, np.arange(len(keys))
        origins, added = list(range(len(keys))), []
        is_drawn = is_plain & (uniform(keys, _PARTING) < self.parting)
        for row in np.flatnonzero(is_drawn & self._parter.may_part(sides)).tolist():
            first, *others = (self._padded(pair, sides.shape[2]) for pair in self._parter(*self._pair(sides, row)))
            sides[:, row] = first
            added += [pair[:, None] for pair in others]
            origins += [row] * len(others)
        return np.concatenate([sides, *added], 1), np.array(origins)

    def partners(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each key, the row to join to its pair, from 0 to its `rows`; or -1."""
        draws = uniform(keys, _JOINING) / max(self.joining, 1e-12)
        return np.where(draws < 1, draws * rows, -1).astype(np.int64)

    def joined(self, sides: np.ndarray, has_partner: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """`sides` is [2, pairs, length], and `partners` the same for the pairs that have one."""
        pad, length = self.tokenizer.pad, sides.shape[2]
        sides = self._widened(sides, length + partners.shape[2])
        sides[:, has_partner, length:] = partners
        sides = np.take_along_axis(sides, np.argsort(sides == pad, axis=2, kind="stable"), 2)
        return sides[:, :, : (sides != pad).sum(2).max()]

    def with_copies(
        self, sides: np.ndarray, keys: np.ndarray, lessons: list[CopyLessons | None], longest: int
    ) -> np.ndarray:
        """`lessons` has each pair's."""
        for row in np.flatnonzero(uniform(keys, _COPYING) < self.copying).tolist():
            if teach := lessons[row]:
                pair = teach(*self._pair(sides, row), int(keys[row]))
                if (length := max(map(len, pair))) <= longest:
                    sides = self._widened(sides, length)
                    sides[:, row] = self._padded(pair, sides.shape[2])
        return sides

    def split_sources(self, sources: np.ndarray, keys: np.ndarray, strength: float, longest: int) -> np.ndarray:
        return self._split(sources, hash_keys(keys, _SOURCE_SPLITTING), self.source_splitting * strength, longest)

    def split_targets(self, targets: np.ndarray, keys: np.ndarray, strength: float, longest: int) -> np.ndarray:
        return self._split(targets, hash_keys(keys, _TARGET_SPLITTING), self.target_splitting * strength, longest)

    def splitting_strength(self, epoch: int) -> float:
        """Splitting only pays against memorising."""
        return self.risen(epoch, _SPLITTING_RAMP)

    def denoising_strength(self, epoch: int) -> float:
        """While the pairs are still new, they teach more in the same time."""
        return self.risen(epoch, _DENOISING_RAMP)

    def risen(self, epoch: int, passes: int) -> float:
        """From 0 in a run's first pass to 1 after `passes`."""
        return min((self.earlier_passes + epoch - 1) / passes, 1)

    def _split(self, sentences: np.ndarray, keys: np.ndarray, rate: float, longest: int) -> np.ndarray:
        return self.splitter(sentences, keys, rate, longest) if rate else sentences

    def _pair(self, sides: np.ndarray, row: int) -> tuple[list[int], list[int]]:
        source, target = (ids[ids != self.tokenizer.pad].tolist() for ids in sides[:, row])
        return source, target

    def _padded(self, pair: Sequence[list[int]], length: int) -> np.ndarray:
        return np.array([ids + [self.tokenizer.pad] * (length - len(ids)) for ids in pair])

    def _widened(self, sides: np.ndarray, length: int) -> np.ndarray:
        added = length - sides.shape[2]
        return np.pad(sides, ((0, 0), (0, 0), (0, added)), constant_values=self.tokenizer.pad) if added > 0 else sides

    @cached_property
    def splitter(self) -> PieceSplitter:
        return PieceSplitter(self.tokenizer)

    @cached_property
    def _parter(self) -> PairParter:
        return PairParter(self.tokenizer)
