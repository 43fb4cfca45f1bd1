"""Exports to CTranslate2. Its converters refuse custom models, so its specification is filled in directly."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.interop.folding import fold_deepnorm
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import import_extra

Weights = dict[str, Tensor]


def write_ctranslate2(stored: StoredModel, folder: Path, quantization: str = "float32") -> None:
    specs = import_extra("ctranslate2.specs", "ctranslate2")
    config, tokenizer, weights = stored.card.config, stored.card.translating_tokenizer(), fold_deepnorm(stored)
    bart = {"pre_norm": False, "layernorm_embedding": True, "activation": specs.Activation.GELU}

    class Spec(specs.TransformerSpec):  # type: ignore[name-defined]
        def _alias_variables(self) -> None:
            """To find equal weights it would compare all with all, for 20 seconds at the paper's depth."""
            self.encoder.embeddings[0].weight = self.decoder.projection.weight = "decoder/embeddings/weight"

    spec = Spec(
        specs.TransformerEncoderSpec(config.encoder.layers, config.encoder.heads, **bart),
        specs.TransformerDecoderSpec(config.decoder.layers, config.decoder.heads, **bart),
    )
    embedding = weights["shared.weight"].numpy()
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = spec.decoder.projection.weight = embedding
    for name in ("encoder", "decoder"):
        stack = getattr(spec, name)
        stack.scale_embeddings = False
        stack.position_encodings.encodings = weights[f"{name}.embed_positions.weight"][config.position_offset :].numpy()
        _set_norm(stack.layernorm_embedding, weights, f"{name}.layernorm_embedding")
        for index, layer in enumerate(stack.layer):
            _set_layer(layer, weights, f"{name}.layers.{index}")

    spec.config.layer_norm_epsilon = config.epsilon
    spec.config.decoder_start_token = None  # the translator frames both sides
    spec.register_source_vocabulary(tokenizer.symbols)
    spec.register_target_vocabulary(tokenizer.symbols)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))
    stored.card.save(folder)
    if stored.card.shortlists:  # for those who call CTranslate2 themselves, with `use_vmap=True`
        (folder / "vmap.txt").write_bytes(stored.card.vocabulary_map(stored.card.shortlists).encode())


def _set_layer(layer: Any, weights: Weights, prefix: str) -> None:
    sublayers = [
        (layer.self_attention, layer.self_attention.linear, "self_attn", [["q", "k", "v"], ["out"]]),
    ]
    if hasattr(layer, "attention"):
        sublayers.append((layer.attention, layer.attention.linear, "encoder_attn", [["q"], ["k", "v"], ["out"]]))
    for sublayer, linears, name, fusions in sublayers:
        _set_norm(sublayer.layer_norm, weights, f"{prefix}.{name}_layer_norm")
        for linear, parts in zip(linears, fusions, strict=True):
            _set_linear(linear, weights, *(f"{prefix}.{name}.{part}_proj" for part in parts))
    _set_linear(layer.ffn.linear_0, weights, f"{prefix}.fc1")
    _set_linear(layer.ffn.linear_1, weights, f"{prefix}.fc2")
    _set_norm(layer.ffn.layer_norm, weights, f"{prefix}.final_layer_norm")


def _set_linear(linear: Any, weights: Weights, *parts: str) -> None:
    for kind in ("weight", "bias"):
        setattr(linear, kind, torch.cat([weights[f"{part}.{kind}"] for part in parts]).numpy())


def _set_norm(norm: Any, weights: Weights, name: str) -> None:
    norm.gamma, norm.beta = weights[f"{name}.weight"].numpy(), weights[f"{name}.bias"].numpy()
