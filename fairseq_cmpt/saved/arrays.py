"""A model folder's weights as NumPy arrays, for translating without the seconds that importing torch takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

WEIGHTS_FILE = "model.safetensors"
PREFIX = "model."  # of BART's names


def read_arrays(folder: Path) -> dict[str, np.ndarray] | None:
    """A `Network`'s state dict. None if it holds bfloat16, which NumPy lacks, or if `StoredModel` would refuse it."""
    try:
        with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
            names = [name for name in file.keys() if name.startswith(PREFIX)]  # noqa: SIM118, as it is no dict
            if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
                return None
            return {name.removeprefix(PREFIX): file.get_tensor(name) for name in names}
    except (SafetensorError, OSError):
        return None


def in_float32(weights: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Of arrays, or of tensors on the CPU. Those in float32 are not copied."""
    return {
        name: weight.astype(np.float32, copy=False) if isinstance(weight, np.ndarray) else weight.float().numpy()
        for name, weight in weights.items()
    }
