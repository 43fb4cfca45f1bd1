"""Random numbers that are a pure function of their keys, for a whole batch at once."""

import numpy as np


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
    """In [0, 1)."""
    return (hash_keys(*keys) >> np.uint64(11)) / 2.0**53
