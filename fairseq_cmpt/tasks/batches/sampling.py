"""Temperature sampling, the length curriculum, batching, and stateless random numbers."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

_SHORT_SHARE = 0.8


def sampling_rates(sizes: Sequence[int], groups: Sequence[Hashable], temperature: float) -> list[float]:
    """How often an epoch shows each example of each text.

    A group, such as a direction, gets a share in proportion to size ** (1 / temperature),
    and the epoch is as long as all the texts together.
    """
    totals: Counter[Hashable] = Counter()
    for group, size in zip(groups, sizes, strict=True):
        totals[group] += size
    weights = {group: total ** (1 / temperature) for group, total in totals.items()}
    scale = sum(sizes) / (sum(weights.values()) or 1)
    return [scale * weights[group] / max(totals[group], 1) for group in groups]


def draw(rows: np.ndarray, rate: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Returns the rows of `rate` passes: whole passes, and then a random part of one."""
    passes, rest = divmod(round(rate * len(rows)), max(len(rows), 1))
    return [rows] * passes + [rng.choice(rows, rest, replace=False)]


def mostly_short(lengths: np.ndarray, progress: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the examples to keep. Some of the longest 20% are skipped: fewer as `progress` goes to 1, then none.

    A long sentence costs more, and teaches less until attention has learnt to align.
    """
    short = np.quantile(lengths, _SHORT_SHARE) if len(lengths) else 0
    return rng.random(len(lengths)) < (short / lengths) ** (2 * (1 - progress))


def unpadded_batches(
    indices: np.ndarray, lengths: np.ndarray, max_tokens: int | None, max_sentences: int | None
) -> list[np.ndarray]:
    """Cuts `indices` into batches in their order. `max_tokens` counts real tokens, where fairseq counts padding too."""
    before, ends = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), [0]
    while (start := ends[-1]) < len(indices):
        fitting = np.searchsorted(before, before[start] + (max_tokens or before[-1]), side="right") - 1
        ends.append(max(min(int(fitting), start + (max_sentences or len(indices))), start + 1))
    return np.split(indices, ends[1:-1])


def hash_keys(*keys: np.ndarray | int) -> np.ndarray:
    """64 well-mixed bits for each element of the broadcast keys (SplitMix64's finaliser)."""
    state = np.zeros(1, dtype=np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> np.uint64(31))
    return state


def uniform(*keys: np.ndarray | int) -> np.ndarray:
    """Returns a random number in [0, 1) for each element of the broadcast keys."""
    return (hash_keys(*keys) >> np.uint64(11)) / 2.0**53
