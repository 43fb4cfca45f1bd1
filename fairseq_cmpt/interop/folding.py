"""Rewrites DeepNorm as a plain post-LayerNorm Transformer that computes exactly the same."""

from torch import Tensor

from fairseq_cmpt.saved.stored_model import StoredModel

_READERS_OF_THE_RESIDUAL = (
    "self_attn.q_proj.weight",
    "self_attn.k_proj.weight",
    "self_attn.v_proj.weight",
    "encoder_attn.q_proj.weight",
    "fc1.weight",
)


def fold_deepnorm(stored: StoredModel) -> dict[str, Tensor]:
    """BART's weights. Each LayerNorm but a stack's last now gives alpha * x, and each sublayer divides it out."""
    folded = {"shared.weight": stored.weights["shared.weight"].float()}
    for stack in ("encoder", "decoder"):
        alpha = stored.weights[f"{stack}.alpha"].item()
        last_norm = f"{stack}.layers.{getattr(stored.card.config, stack).layers - 1}.final_layer_norm."
        for name, weight in stored.weights.items():
            if not name.startswith(f"{stack}.") or name.endswith(".alpha"):
                continue
            scale = 1.0
            if name.endswith(_READERS_OF_THE_RESIDUAL):
                scale = 1 / alpha
            elif ("layer_norm." in name or "layernorm_embedding." in name) and not name.startswith(last_norm):
                scale = alpha
            folded[name] = (weight.double() * scale).float()
    if stored.card.config.token_types:  # a source is all of the first type
        folded["encoder.embed_positions.weight"] += stored.weights["token_types.weight"][0]
    return folded
