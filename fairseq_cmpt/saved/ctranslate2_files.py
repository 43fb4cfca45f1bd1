"""A model as the files that CTranslate2 loads, from a folder or from memory.

Its converters refuse custom models, and its specification classes import torch and take 20 seconds over the paper's
256 layers. So the file is written directly. Later versions of CTranslate2 read the files of earlier ones.
"""

import json
import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
from numpy import ndarray

from fairseq_cmpt.saved.arrays import fold_deepnorm
from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard

CONFIG_FILE, VOCABULARY_FILE, SHORTLIST_FILE = "config.json", "shared_vocabulary.json", "vmap.txt"

_FILE_VERSION, _SPECIFICATION, _REVISION = 6, "TransformerSpec", 7
# In the order of CTranslate2's type ids; uint16 holds bfloat16.
_TYPES = ("float32", "int8", "int16", "int32", "float16", "uint16")
_ACTIVATIONS = ("relu", "gelu_tanh", "swish", "gelu")  # in the order of CTranslate2's activation ids
# For each sublayer: CTranslate2's name, our LayerNorm, and our projections that make each of its linear layers.
_SELF = (
    "self_attention",
    "self_attn_layer_norm",
    ["self_attn.q_proj self_attn.k_proj self_attn.v_proj", "self_attn.out_proj"],
)
_CROSS = (
    "attention",
    "encoder_attn_layer_norm",
    ["encoder_attn.q_proj", "encoder_attn.k_proj encoder_attn.v_proj", "encoder_attn.out_proj"],
)
_FEED_FORWARD = "ffn", "final_layer_norm", ["fc1", "fc2"]
_SUBLAYERS = {"encoder": (_SELF, _FEED_FORWARD), "decoder": (_SELF, _CROSS, _FEED_FORWARD)}


def ctranslate2_files(
    card: ModelCard, weights: Mapping[str, ndarray], quantization: str = "float32"
) -> dict[str, bytes]:
    """Returns the content of each CTranslate2 file, by name. `weights` is a `Network`'s state dict."""
    tokenizer = card.translating_tokenizer()
    config = {
        **{f"{name}_token": tokenizer.symbols[getattr(tokenizer, name)] for name in ("bos", "eos", "unk")},
        "layer_norm_epsilon": card.config.epsilon,
        # The translator adds the special tokens itself, on both sides.
        "add_source_bos": False,
        "add_source_eos": False,
        "decoder_start_token": None,
    }
    tables = {
        "decoder/embeddings/weight": card.config.target_table,
        "decoder/projection/weight": card.config.output_table,
        "encoder/embeddings_0/weight": "shared.weight",
    }
    stored = {ours: theirs for theirs, ours in reversed(tables.items())}  # a tied table is stored under its first name
    aliases = {theirs: stored[ours] for theirs, ours in tables.items() if theirs != stored[ours]}
    variables = chain(
        ((theirs, weights[ours]) for ours, theirs in stored.items()),
        _variables(card, fold_deepnorm(card.config, weights)),
    )
    return {
        CTRANSLATE2_FILE: _serialised(dict(_quantised(variables, quantization)), aliases),
        CONFIG_FILE: json.dumps(config, indent=2).encode(),
        VOCABULARY_FILE: json.dumps(tokenizer.symbols, indent=0).encode(),
        **({SHORTLIST_FILE: shortlist_file(card, card.shortlists)} if card.shortlists else {}),
    }


def shortlist_file(card: ModelCard, languages: Iterable[str]) -> bytes:
    """Returns a vocabulary map that limits CTranslate2, under `use_vmap=True`, to the pieces of these languages."""
    ids = sorted({index for language in languages for index in card.writable_ids(language)})
    return f"\t{card.translating_tokenizer().spell(ids)}\n".encode()


def _variables(card: ModelCard, weights: Mapping[str, ndarray]) -> Iterator[tuple[str, ndarray]]:
    def norm(theirs: str, ours: str) -> list[tuple[str, ndarray]]:
        return [(f"{theirs}/gamma", weights[f"{ours}.weight"]), (f"{theirs}/beta", weights[f"{ours}.bias"])]

    config = card.config
    if config.output_bias:
        yield "decoder/projection/bias", weights["output_bias"]
    for stack, shape in config.stacks.items():
        yield f"{stack}/num_heads", np.array(shape.heads, np.int16)
        settings = {"activation": _ACTIVATIONS.index(config.activation), "pre_norm": shape.pre_norm}
        for setting, value in (settings | {"scale_embeddings": config.scales_embeddings}).items():
            yield f"{stack}/{setting}", np.array(value, np.int8)
        positions = weights[f"{stack}.embed_positions.weight"][config.position_offset :]
        yield f"{stack}/position_encodings/encodings", positions
        if config.embedding_norm:
            yield from norm(f"{stack}/layernorm_embedding", f"{stack}.layernorm_embedding")
        if shape.pre_norm:
            yield from norm(f"{stack}/layer_norm", f"{stack}.layer_norm")
        for index in range(shape.layers):
            for sublayer, layer_norm, linears in _SUBLAYERS[stack]:
                theirs, ours = f"{stack}/layer_{index}/{sublayer}", f"{stack}.layers.{index}"
                yield from norm(f"{theirs}/layer_norm", f"{ours}.{layer_norm}")
                for number, parts in enumerate(linears):
                    for kind in ("weight", "bias"):
                        fused = np.concatenate([weights[f"{ours}.{part}.{kind}"] for part in parts.split()])
                        yield f"{theirs}/linear_{number}/{kind}", fused


def _quantised(variables: Iterable[tuple[str, ndarray]], quantization: str) -> Iterator[tuple[str, ndarray]]:
    for name, value in variables:
        if quantization == "int8" and name.endswith("/weight"):
            scale = _int8_scales(value)
            yield from [(name, np.rint(value * scale[:, None]).astype(np.int8)), (f"{name}_scale", scale)]
        elif quantization == "float16" and value.ndim:
            yield name, value.astype(np.float16)
        elif quantization == "bfloat16" and value.ndim:  # the upper half of a float32, rounded
            yield name, ((value.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)
        else:
            yield name, value


def _int8_scales(weight: ndarray) -> ndarray:
    """For each row, the scale at which each weight, and the sum of any two neighbours, is within 127.

    Without VNNI, a processor multiplies two neighbours by unsigned bytes and adds them in 16 bits, which may saturate.
    """
    neighbours = weight[:, 1:] + weight[:, :-1]
    return 127 / np.maximum(np.abs(weight).max(1), np.abs(neighbours).max(1)).clip(1e-20)


def _serialised(variables: Mapping[str, ndarray], aliases: Mapping[str, str]) -> bytes:
    def text(name: str) -> bytes:
        return struct.pack("<H", len(name) + 1) + name.encode() + b"\0"

    parts: list[bytes | memoryview]
    parts = [struct.pack("<I", _FILE_VERSION), text(_SPECIFICATION), struct.pack("<II", _REVISION, len(variables))]
    for name, value in variables.items():
        header = value.ndim, *value.shape, _TYPES.index(value.dtype.name), value.nbytes
        parts += [text(name), struct.pack(f"<B{value.ndim}IBI", *header), np.ascontiguousarray(value).data]
    return b"".join([*parts, struct.pack("<I", len(aliases)), *map(text, chain(*aliases.items()))])
