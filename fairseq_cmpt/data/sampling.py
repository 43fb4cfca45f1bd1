"""What an epoch shows, so that a large language does not drown a small one, nor long sentences the short."""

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
    """Whole passes over `rows`, then a random part of one."""
    passes, rest = divmod(round(rate * len(rows)), max(len(rows), 1))
    return [rows] * passes + [rng.choice(rows, rest, replace=False)]


def mostly_short(lengths: np.ndarray, progress: float, rng: np.random.Generator) -> np.ndarray:
    """Which examples to keep: the short, and of the rest more as `progress` goes from 0 to 1, where it is all.

    A long sentence costs more, and teaches less until the model can tell which of its pieces translates which.
    """
    short = np.quantile(lengths, _SHORT_SHARE) if len(lengths) else 0
    return rng.random(len(lengths)) < (short / lengths) ** (2 * (1 - progress))
