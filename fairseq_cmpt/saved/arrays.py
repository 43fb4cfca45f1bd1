"""A model's weights as NumPy arrays, for translating and exporting without the seconds that importing torch takes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from fairseq_cmpt.nn.config import NetworkConfig

WEIGHTS_FILE = "model.safetensors"
PREFIX = "model."  # of BART's names
_MAX_READ_BYTES = 300_000_000
_READERS_OF_THE_RESIDUAL = (
    "self_attn.q_proj.weight",
    "self_attn.k_proj.weight",
    "self_attn.v_proj.weight",
    "encoder_attn.q_proj.weight",
    "fc1.weight",
)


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


def fold_deepnorm(config: NetworkConfig, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Only what translates. Each LayerNorm but a stack's last now gives alpha * x, and each sublayer divides it out."""
    folded = {name: weights[name] for name in ("shared.weight", config.target_table, config.output_table)}
    folded |= {"output_bias": weights["output_bias"]} if config.output_bias else {}
    for stack in ("encoder", "decoder"):
        alpha = weights[f"{stack}.alpha"].item()
        last_norm = f"{stack}.layers.{getattr(config, stack).layers - 1}.final_layer_norm."
        for name, weight in weights.items():
            if not name.startswith(f"{stack}.") or name.endswith(".alpha"):
                continue
            scale = 1.0
            if name.endswith(_READERS_OF_THE_RESIDUAL):
                scale = 1 / alpha
            elif ("layer_norm." in name or "layernorm_embedding." in name) and not name.startswith(last_norm):
                scale = alpha
            folded[name] = weight if scale == 1 else weight * scale
    if config.token_types:  # a source is all of the first type
        folded["encoder.embed_positions.weight"] = (
            weights["encoder.embed_positions.weight"] + weights["token_types.weight"][0]
        )
    return folded
