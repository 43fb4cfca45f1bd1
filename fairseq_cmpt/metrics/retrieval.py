"""How often a sentence's nearest neighbour is its translation."""

from collections.abc import Sequence

import numpy as np


def retrieval_accuracy(queries: np.ndarray, candidates: np.ndarray, candidate_texts: Sequence[str]) -> float:
    """Percentage at rank 1, for unit vectors in which row i translates row i. An identical sentence counts."""
    nearest = (queries @ candidates.T).argmax(axis=1)
    return 100 * float(np.mean([candidate_texts[j] == candidate_texts[i] for i, j in enumerate(nearest)]))
