"""The last step of every import: checks the weights against the network, and makes what only we have."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_HEADS = ("mask_decoder.", "similarity_decoder.")


def completed(
    card: ModelCard, weights: dict[str, Tensor], name: str, origins: Mapping[str, str], left_out: Iterable[str] = ()
) -> StoredModel:
    """Logs every tensor that is not used, under its name in `origins`, and every one that had to be made."""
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
    """What a source may lack: our heads, and sinusoids. They come from a network cut down to nearly nothing else."""
    stacks = {name: replace(stack, layers=1, feed_forward=1) for name, stack in config.stacks.items()}
    torch.manual_seed(0)
    state = Network(replace(config, vocabulary_size=1, **stacks)).state_dict()  # type: ignore[arg-type]
    fixed = () if config.positions == "learned" else ("encoder.embed_positions.", "decoder.embed_positions.")
    spare = {name: weight for name, weight in state.items() if name.startswith(_HEADS + fixed)}
    return spare | {"mask_decoder.bias": torch.zeros(config.vocabulary_size)}
