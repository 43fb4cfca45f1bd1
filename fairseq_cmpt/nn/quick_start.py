"""`--quick-start`: initial weights that already translate piece by piece and attend by position."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.families import character_runs
from fairseq_cmpt.nn.layers import DecoderLayer, Layer
from fairseq_cmpt.nn.network import Network

_OUTPUT_GAIN = 2.0
_LEXICON_WEIGHT = 2.0  # the weight of a piece's translations, beside 1 for its own embedding
_SPELLING_WEIGHT = 1.5
_MOST_WAVES, _FASTEST, _SLOWEST = 8, 2.0, 0.04  # the position sinusoids: how many, and their radians per position
_SLOW = 0.25  # cross-attention uses only slower sinusoids, as word orders differ
_POSITION_NORM = 1.2  # beside 1 for a piece's own embedding
_NEIGHBOUR_SCORE, _DIAGONAL_SCORE = 8.0, 3.0  # attention logits at the favoured position
_ENCODER_OFFSETS, _DECODER_OFFSETS, _CROSS_OFFSETS = (-1, 1), (-1,), (0, 0)  # one head for each offset


@torch.no_grad()
def resemble_by_spelling(embedding: Tensor, texts: Sequence[str]) -> None:
    """Makes the embeddings of pieces that share character n-grams similar. `texts` has each row's text."""
    numbers: dict[str, int] = {}
    runs = [[numbers.setdefault(run, len(numbers)) for run in character_runs(text)] for text in texts]
    starts = torch.tensor([0, *map(len, runs[:-1])]).cumsum(0)
    vectors = torch.randn(len(numbers), embedding.shape[1])
    spelled = F.embedding_bag(torch.tensor([*chain(*runs)]), vectors, starts, mode="sum")
    embedding.copy_(F.normalize(F.normalize(embedding) + _SPELLING_WEIGHT * F.normalize(spelled)))


@torch.no_grad()
def start_quickly(network: Network, sources: Tensor, targets: Tensor, probabilities: Tensor) -> None:
    """Initialises a new network from a lexicon, given as each entry's two pieces and P(target | source)."""
    width = network.config.width
    layers = [layer for layer in network.decoder.layers if isinstance(layer, DecoderLayer)]
    # With tied embeddings the decoder would begin by predicting its own input. Mixed signs cancel that.
    signs = torch.ones(width)
    signs[::2] = -1
    layers[-1].final_layer_norm.weight.copy_(_OUTPUT_GAIN * signs)
    # Cross-attention undoes the signs, so the decoder begins by predicting whatever resembles the source's pieces.
    for layer in layers:
        rotation = nn.init.orthogonal_(torch.empty(width, width))
        layer.encoder_attn.kv_proj.weight[width:] = rotation
        layer.encoder_attn.out_proj.weight.copy_(signs[:, None] * rotation.T)
    _resemble_translations(network.shared.weight, sources, targets, probabilities)
    attend_by_position(network)


def _resemble_translations(embedding: Tensor, sources: Tensor, targets: Tensor, probabilities: Tensor) -> None:
    """Moves each piece's embedding towards those of its translations. `sources` must be sorted."""
    starts = torch.searchsorted(sources, torch.arange(len(embedding)))
    expected = F.embedding_bag(targets, embedding, starts, mode="sum", per_sample_weights=probabilities.to(embedding))
    embedding.copy_(F.normalize(embedding + _LEXICON_WEIGHT * F.normalize(expected)))


@torch.no_grad()
def attend_by_position(network: Network) -> None:
    """Makes some heads attend to neighbours and to the diagonal. The network must be new, with unit embeddings."""
    width = network.config.width
    head_width = width // max(stack.heads for stack in network.config.stacks.values())
    if (waves := min(_MOST_WAVES, head_width // 2, width // 8)) < 2:
        return
    speeds, reserved = _FASTEST * (_SLOWEST / _FASTEST) ** torch.linspace(0, 1, waves), slice(2 * waves)
    network.shared.weight[:, reserved] = 0
    network.shared.weight.copy_(F.normalize(network.shared.weight))
    for stack in network.stacks:
        positions = stack.embed_positions.weight.zero_()
        angles = torch.arange(len(positions))[:, None] * speeds
        positions[:, reserved] = torch.cat([angles.cos(), angles.sin()], 1) * _POSITION_NORM / waves**0.5
        for layer in stack.layers:
            assert isinstance(layer, Layer)
            _aim_layer(layer, speeds)
            for name, part in layer.named_modules():
                if isinstance(part, nn.Linear) and name.endswith(("out_proj", "fc2")):
                    part.weight[reserved] = 0


def _aim_layer(layer: Layer, speeds: Tensor) -> None:
    queries, keys, _ = layer.self_attn.qkv_proj.weight.chunk(3)
    offsets = _DECODER_OFFSETS if isinstance(layer, DecoderLayer) else _ENCODER_OFFSETS
    _aim(queries, keys, layer.self_attn.heads, offsets, speeds, speeds > 0, _NEIGHBOUR_SCORE)
    if isinstance(layer, DecoderLayer):
        cross = layer.encoder_attn
        keys, _ = cross.kv_proj.weight.chunk(2)
        _aim(cross.q_proj.weight, keys, cross.heads, _CROSS_OFFSETS, speeds, speeds < _SLOW, _DIAGONAL_SCORE)


def _aim(
    queries: Tensor, keys: Tensor, heads: int, offsets: tuple[int, ...], speeds: Tensor, is_used: Tensor, score: float
) -> None:
    """Makes each of the first heads favour the key at its offset from the query. Half of the heads stay free."""
    width, rows = len(queries), is_used.repeat(2)
    # The squared norm of the sinusoids in use, after the embeddings' LayerNorm.
    squared_length = width * _POSITION_NORM**2 / (1 + _POSITION_NORM**2) * is_used.float().mean()
    gain = (score * (width / heads) ** 0.5 / squared_length) ** 0.5
    for head, offset in enumerate(offsets[: heads // 2]):
        for weight, shift in ((queries, offset), (keys, 0)):
            cos, sin = (shift * speeds).cos().diag(), (shift * speeds).sin().diag()
            turned = torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])[rows]
            weight.chunk(heads)[head][: len(turned)] = F.pad(gain * turned, (0, width - len(rows)))
