"""A model folder's weights as NumPy arrays, for translating without the seconds that importing torch takes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

WEIGHTS_FILE = "model.safetensors"
PREFIX = "model."  # of BART's names
_MAX_READ_BYTES = 300_000_000


def read_arrays(folder: Path) -> dict[str, np.ndarray] | None:
    """A `Network`'s state dict. None if it holds bfloat16, which NumPy lacks, or if `StoredModel` would refuse it."""
    try:
        with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
            names = [name for name in file.keys() if name.startswith(PREFIX)]  # noqa: SIM118, as it is no dict
            if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
                return None
            if (folder / WEIGHTS_FILE).stat().st_size > _MAX_READ_BYTES:
                return _mapped(folder / WEIGHTS_FILE, names)
            return {name.removeprefix(PREFIX): file.get_tensor(name) for name in names}
    except (SafetensorError, OSError):
        return None


def _mapped(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    """CTranslate2 makes its own copy of the layers, so these need take no memory for long. `safetensors` would copy."""
    content = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header, arrays = json.loads(content[8:start].tobytes()), {}
    for name in names:
        (first, end), kind = header[name]["data_offsets"], header[name]["dtype"].replace("F", "float")
        arrays[name.removeprefix(PREFIX)] = (
            content[start + first : start + end].view(kind).reshape(header[name]["shape"])
        )
    return arrays


def in_float32(weights: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Of arrays, or of tensors on the CPU. Those in float32 are not copied."""
    return {
        name: np.asarray(one.float() if hasattr(one, "float") else one, np.float32) for name, one in weights.items()
    }
