"""Rewrites DeepNorm as a plain post-LayerNorm Transformer that computes exactly the same."""

from collections.abc import Mapping

import numpy as np

from fairseq_cmpt.nn.config import NetworkConfig

_READERS_OF_THE_RESIDUAL = (
    "self_attn.q_proj.weight",
    "self_attn.k_proj.weight",
    "self_attn.v_proj.weight",
    "encoder_attn.q_proj.weight",
    "fc1.weight",
)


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
