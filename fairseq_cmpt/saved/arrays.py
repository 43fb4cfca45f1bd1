"""Reads weights as NumPy arrays, and folds DeepNorm into them, so that translating need not import torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.support.errors import UserError

WEIGHTS_FILE = "model.safetensors"
PREFIX = "model."  # before each tensor's name, as in BART
_MAX_READ_BYTES = 300_000_000
_INPUT_PROJECTIONS = (
    "self_attn.q_proj.weight",
    "self_attn.k_proj.weight",
    "self_attn.v_proj.weight",
    "encoder_attn.q_proj.weight",
    "fc1.weight",
)


def read_arrays(folder: Path) -> dict[str, np.ndarray]:
    """Returns a model folder's state dict."""
    path = folder / WEIGHTS_FILE
    try:
        with safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if name.startswith(PREFIX)]  # noqa: SIM118, as it is no dict
            has_bfloat16 = any(file.get_slice(name).get_dtype() == "BF16" for name in names)
            if has_bfloat16 or path.stat().st_size > _MAX_READ_BYTES:
                return _mapped(path, names)
            return {name.removeprefix(PREFIX): file.get_tensor(name) for name in names}
    except (SafetensorError, OSError) as error:
        raise UserError(f"{path} is missing or damaged ({error}); copy it again") from None


def _mapped(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Memory-maps the tensors. `safetensors` would copy them, and CTranslate2 makes its own copy anyway."""
    content = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header, arrays = json.loads(content[8:start].tobytes()), {}
    for name in names:
        (first, end), kind = header[name]["data_offsets"], header[name]["dtype"]
        stored = content[start + first : start + end]
        if kind == "BF16":  # NumPy lacks it. It is the upper half of a float32.
            stored, kind = stored.view(np.uint16).astype(np.uint32) << 16, "F32"
        arrays[name.removeprefix(PREFIX)] = stored.view(kind.replace("F", "float")).reshape(header[name]["shape"])
    return arrays


def in_float32(weights: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Converts arrays or CPU tensors to float32 arrays, copying only where needed."""
    return {
        name: np.asarray(one.float() if hasattr(one, "float") else one, np.float32) for name, one in weights.items()
    }


def fold_deepnorm(config: NetworkConfig, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the translation weights with DeepNorm's alpha folded in, as a plain post-norm Transformer's.

    Each LayerNorm but a stack's last is multiplied by alpha, and each sublayer's input projection is divided by it.
    """
    folded = {name: weights[name] for name in ("shared.weight", config.target_table, config.output_table)}
    folded |= {"output_bias": weights["output_bias"]} if config.output_bias else {}
    for stack in ("encoder", "decoder"):
        alpha = weights[f"{stack}.alpha"].item()
        last_norm = f"{stack}.layers.{getattr(config, stack).layers - 1}.final_layer_norm."
        for name, weight in weights.items():
            if not name.startswith(f"{stack}.") or name.endswith(".alpha"):
                continue
            scale = 1.0
            if name.endswith(_INPUT_PROJECTIONS):
                scale = 1 / alpha
            elif ("layer_norm." in name or "layernorm_embedding." in name) and not name.startswith(last_norm):
                scale = alpha
            folded[name] = weight if scale == 1 else weight * scale
    if config.token_types:  # every source token has type 0
        folded["encoder.embed_positions.weight"] = (
            weights["encoder.embed_positions.weight"] + weights["token_types.weight"][0]
        )
    return folded
