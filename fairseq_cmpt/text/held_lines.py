"""Aligned files in memory, at the size that they have on disk. A list of short strings takes five times that."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from fairseq_cmpt.text.lines import common_length, read_blocks


class HeldLines(Collection[str]):
    def __init__(self, blocks: list[bytes], length: int) -> None:
        self._blocks, self._length = blocks, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return islice(chain.from_iterable(block.decode().split("\n") for block in self._blocks), self._length)

    def __contains__(self, line: object) -> bool:
        return any(line == held for held in self)


def hold_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> list[HeldLines]:
    """As `read_aligned`, for files that are only gone through from start to end."""
    sides, measures = [], []
    for path in paths:
        blocks, total, last_with_text = [], 0, 0
        for lines in read_blocks(path, encoding):
            blocks.append((text := "\n".join(lines)).encode())
            if written := text.rstrip():
                last_with_text = total + written.count("\n") + 1
            total += len(lines)
        sides.append(blocks)
        measures.append((total, last_with_text))
    length = common_length(paths, measures)
    return [HeldLines(blocks, length) for blocks in sides]
