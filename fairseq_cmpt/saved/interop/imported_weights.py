"""Helpers for all importers: converts a model's embedding tables and sizes, and checks the resulting weights."""

import logging
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer, symbol_of

logger = logging.getLogger(__name__)

POSITION_OFFSET = 2  # fairseq's tables of positions begin with two unused rows, and so do those of its descendants
_HEADS = ("mask_decoder.", "similarity_decoder.")
# Our name for each activation of `transformers` and of fairseq.
_ACTIVATIONS = {
    **dict.fromkeys(("gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu_accurate"), "gelu_tanh"),
    **{"gelu": "gelu", "relu": "relu", "swish": "swish", "silu": "swish"},
}


def our_activation(theirs: str, model: object) -> str:
    if theirs not in _ACTIVATIONS:
        raise UserError(f"{model} has the activation {theirs}; these are read: {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[theirs]


def stack_of(name: str, weights: dict[str, Tensor], heads: int, positions: int = 0) -> StackConfig:
    """The sizes of the "encoder" or "decoder", from its weights. `positions` is for one without a learned table."""
    layers = sum(key.startswith(name) and key.endswith("fc1.weight") for key in weights)
    if f"{name}.embed_positions.weight" in weights or not positions:
        positions = len(weights[f"{name}.embed_positions.weight"]) - POSITION_OFFSET
    return StackConfig(layers, len(weights[f"{name}.layers.0.fc1.weight"]), heads, positions)


def fewest_tables(
    source: Tensor, target: Tensor, output: Tensor, bias: Tensor | None = None
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The embeddings and the output layer, with equal tables tied, and the `NetworkConfig` settings that say so."""
    shares, ties = (a is b or torch.equal(a, b) for a, b in ((source, target), (target, output)))
    weights = {"shared.weight": source}
    if not shares:
        weights["target_embedding.weight"] = target
    if not ties:
        weights["output_projection.weight"] = output
    if bias is not None and bias.any():
        weights["output_bias"] = bias.flatten()
    return weights, {"shares_embeddings": shares, "ties_output": ties, "output_bias": "output_bias" in weights}


def in_one_vocabulary(
    tokenizer: Tokenizer, pieces: Sequence[str], controls: Container[int], source: Tensor, *of_target: Tensor
) -> tuple[Tokenizer, list[Tensor]]:
    """Merges a model's two vocabularies. Returns one tokenizer, and the model's tables with a row for each of its ids.

    `tokenizer` is the source's. `pieces` has the target's by id, and `controls` the ids there that stand for no text.
    A piece that only targets have gets the encoder's row of `<unk>`. One that was never a target gets the decoder's row
    of `<pad>`, which it has learnt not to write.
    """
    written = dict.fromkeys(piece for row, piece in enumerate(pieces) if row not in controls)
    both = tokenizer.with_pieces(written)
    unwritten = tuple(index for index, piece in tokenizer.pieces_by_id.items() if piece not in written)
    both = replace(both, unread=tuple(range(len(tokenizer), len(both))), unwritten=unwritten)

    row_of = {piece if row in controls else symbol_of(piece): row for row, piece in enumerate(pieces)}
    rows = [row_of.get(symbol, row_of[both.symbols[both.pad]]) for symbol in both.symbols]
    unknown = source[both.unk].expand(len(both) - len(source), -1)
    return both, [torch.cat([source, unknown]), *(table[rows] for table in of_target)]


def completed(
    card: ModelCard, weights: dict[str, Tensor], name: str, origins: Mapping[str, str], left_out: Iterable[str] = ()
) -> StoredModel:
    """Checks the weights against the network, and adds our heads. Logs unused tensors by their name in `origins`."""
    with torch.device("meta"):
        network = Network(card.config)
    state, spare = network.state_dict(), _spare_parts(card.config)
    spare |= {
        f"{stack}.alpha": torch.tensor(getattr(network, stack).alpha, dtype=torch.float64)
        for stack in card.config.stacks
    }
    for ours, wanted in state.items():
        if ours not in weights and ours not in spare:
            raise UserError(f"{name} lacks the tensor for {ours}")
        if ours in weights and weights[ours].shape != wanted.shape:
            shapes = f"{list(weights[ours].shape)}, but its config and vocabulary give {list(wanted.shape)}"
            raise UserError(f"{name}: the tensor for {ours} has shape {shapes}")
    unused = sorted([*left_out, *(origins.get(ours, ours) for ours in weights.keys() - state.keys())])
    made = [ours for ours in state if ours not in weights and ours.startswith(_HEADS)]
    if unused:
        logger.info("tensors not used: %s", ", ".join(unused))
    if made:
        logger.info("tensors made at random: %s (only CMPT's own losses use them)", ", ".join(made))
    return StoredModel(card, {ours: weights[ours] if ours in weights else spare[ours] for ours in state})


def _spare_parts(config: NetworkConfig) -> dict[str, Tensor]:
    """Returns the tensors that an import may lack: our heads, and sinusoids. A minimal network makes them."""
    stacks = {name: replace(stack, layers=1, feed_forward=1) for name, stack in config.stacks.items()}
    torch.manual_seed(0)
    state = Network(replace(config, vocabulary_size=1, **stacks)).state_dict()  # type: ignore[arg-type]
    fixed = () if config.positions == "learned" else ("encoder.embed_positions.", "decoder.embed_positions.")
    spare = {name: weight for name, weight in state.items() if name.startswith(_HEADS + fixed)}
    return spare | {"mask_decoder.bias": torch.zeros(config.vocabulary_size)}
