"""Finds translations among sentence vectors, by the ratio margin (Artetxe and Schwenk, 2019)."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_cmpt.formats.lines import count_aligned_lines, read_blocks
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.progress_bars import progress_bar

_BLOCK = {"cpu": 4096, "cuda": 8192}


class Match(NamedTuple):
    margin: float
    first: int
    second: int


class StoredVectors:
    """The first rows of a .npy file. It is mapped only while rows are copied, as Windows removes no mapped file."""

    def __init__(self, path: Path, rows: int) -> None:
        self._path, self._rows = path, rows

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.array(np.load(self._path, mmap_mode="r")[: self._rows][rows])


def embed_file(embed: Callable[[list[str]], np.ndarray], path: Path, encoding: str, store: Path) -> int:
    """Writes each line's vector to the new .npy file `store`, and returns the number of lines."""
    lines = count_aligned_lines([path], encoding)
    if not lines:
        raise UserError(f"{path} is empty")
    header = {"descr": "<f4", "fortran_order": False, "shape": (lines, embed([]).shape[1])}
    with store.open("ab") as file, progress_bar(f"embedding {path.name}", lines, "lines") as bar:
        np.lib.format.write_array_header_1_0(file, header)
        for block in read_blocks(path, encoding):
            file.write(embed(block).astype("<f4").tobytes())
            bar.update(len(block))
    return lines


def repeats_in(lines: Iterable[str]) -> Tensor:
    """Whether each line repeats an earlier one. Only their hashes are held."""
    hashes = np.fromiter((hash(line.strip()) for line in lines), np.int64)
    repeats = torch.ones(len(hashes), dtype=torch.bool)
    repeats[np.unique(hashes, return_index=True)[1]] = False
    return repeats


class Margins:
    """A pair's cosine, over the mean cosine of both sentences with their nearest neighbours on the other side.

    The vectors may be on disk. `device` holds only a block of cosines and each sentence's neighbours.
    Repeated lines are not counted as neighbours, since a few copies of a translation would bring its margin down to 1.
    """

    def __init__(
        self,
        first: np.ndarray | StoredVectors,
        second: np.ndarray | StoredVectors,
        repeats: Sequence[Tensor],
        neighbours: int,
        device: torch.device | str = "cpu",
        block: int | None = None,
    ) -> None:
        self._device = device = torch.device(device)
        self._block = block = block or _BLOCK[device.type]
        self._vectors, self._repeats = (first, second), [side.to(device) for side in repeats]
        counts = [min(neighbours, int((~other).sum())) for other in reversed(repeats)]
        shapes = list(zip((len(first), len(second)), counts, strict=True))
        self._cosines = [torch.full(shape, -torch.inf, device=device) for shape in shapes]
        self._nearest = [torch.zeros(shape, dtype=torch.long, device=device) for shape in shapes]
        starts = [range(0, len(side), block) for side in self._vectors]
        with progress_bar("comparing", len(starts[0]) * len(starts[1]), "blocks") as bar:
            for ours in starts[0]:
                rows = self._rows(0, ours)
                for theirs in starts[1]:
                    cosines = rows @ self._rows(1, theirs).T
                    self._keep_nearest(0, cosines, ours, theirs)
                    self._keep_nearest(1, cosines.T, theirs, ours)
                    bar.update()
        # A floor, so that a sentence far from everything gets no huge or flipped margin.
        self._mean_cosines = [cosines.mean(1).clamp(min=0.05) for cosines in self._cosines]

    def mutual_best(self, threshold: float) -> list[Match]:
        """The sentences that are each other's best, best first."""
        (margins, theirs), (_, back) = self._best(0), self._best(1)
        is_mutual = back[theirs] == torch.arange(len(theirs), device=self._device)
        ours = (is_mutual & (margins >= threshold) & (margins > 0)).nonzero()[:, 0]
        found = map(Match, margins[ours].tolist(), ours.tolist(), theirs[ours].tolist())
        return sorted(found, key=lambda match: -match.margin)

    def of_aligned(self) -> list[float]:
        starts = range(0, len(self._vectors[0]), self._block)
        cosines = torch.cat([(self._rows(0, start) * self._rows(1, start)).sum(1) for start in starts])
        return (2 * cosines / (self._mean_cosines[0] + self._mean_cosines[1])).tolist()

    def _rows(self, side: int, start: int) -> Tensor:
        return torch.tensor(self._vectors[side][start : start + self._block], device=self._device)

    def _keep_nearest(self, side: int, cosines: Tensor, start: int, other_start: int) -> None:
        rows, count = slice(start, start + len(cosines)), self._cosines[side].shape[1]
        repeats = self._repeats[1 - side][other_start : other_start + cosines.shape[1]]
        new = cosines.masked_fill(repeats, -torch.inf).topk(min(count, cosines.shape[1]))
        best = torch.cat([self._cosines[side][rows], new.values], 1).topk(count)
        candidates = torch.cat([self._nearest[side][rows], new.indices + other_start], 1)
        self._cosines[side][rows], self._nearest[side][rows] = best.values, candidates.gather(1, best.indices)

    def _best(self, side: int) -> tuple[Tensor, Tensor]:
        nearest = self._nearest[side]
        best = (
            2 * self._cosines[side] / (self._mean_cosines[side][:, None] + self._mean_cosines[1 - side][nearest])
        ).max(1)
        return best.values, nearest.gather(1, best.indices[:, None])[:, 0]
