"""First weights that already translate piece by piece, which saves a short run from having to discover how."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.layers import DecoderLayer
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.word_order import attend_by_position

_OUTPUT_GAIN = 2.0
_LEXICON_WEIGHT = 2.0  # of a piece's translations, beside 1 for what is its own
_SPELLING_WEIGHT, _RUN_SIZES = 1.5, (2, 3, 4)


@torch.no_grad()
def resemble_by_spelling(embedding: Tensor, texts: Sequence[str]) -> None:
    """Pieces that share runs of letters start alike, as the forms of a word do. `texts` has each row's."""
    numbers: dict[str, int] = {}
    runs = [[numbers.setdefault(run, len(numbers)) for run in _runs(text.lower())] for text in texts]
    starts = torch.tensor([0, *map(len, runs[:-1])]).cumsum(0)
    vectors = torch.randn(len(numbers), embedding.shape[1])
    spelled = F.embedding_bag(torch.tensor([*chain(*runs)]), vectors, starts, mode="sum")
    embedding.copy_(F.normalize(F.normalize(embedding) + _SPELLING_WEIGHT * F.normalize(spelled)))


def _runs(text: str) -> list[str]:
    runs = [text[start : start + size] for size in _RUN_SIZES for start in range(len(text) - size + 1)]
    return [*runs, f"\n{text.strip()}"] if text.strip() else []


@torch.no_grad()
def start_quickly(network: Network, sources: Tensor, targets: Tensor, probabilities: Tensor) -> None:
    """For a fresh network. The tensors are a lexicon: each entry's two pieces, and P(target | source)."""
    width = network.config.width
    layers = [layer for layer in network.decoder.layers if isinstance(layer, DecoderLayer)]
    # With tied embeddings the decoder would begin by predicting its own input. Mixed signs cancel that,
    signs = torch.ones(width)
    signs[::2] = -1
    layers[-1].final_layer_norm.weight.copy_(_OUTPUT_GAIN * signs)
    # and cross-attention undoes them, so it begins by predicting whatever resembles the source's pieces.
    for layer in layers:
        rotation = nn.init.orthogonal_(torch.empty(width, width))
        layer.encoder_attn.kv_proj.weight[width:] = rotation
        layer.encoder_attn.out_proj.weight.copy_(signs[:, None] * rotation.T)
    _resemble_translations(network.shared.weight, sources, targets, probabilities)
    attend_by_position(network)


def _resemble_translations(embedding: Tensor, sources: Tensor, targets: Tensor, probabilities: Tensor) -> None:
    """`sources` is sorted."""
    starts = torch.searchsorted(sources, torch.arange(len(embedding)))
    expected = F.embedding_bag(targets, embedding, starts, mode="sum", per_sample_weights=probabilities.to(embedding))
    embedding.copy_(F.normalize(embedding + _LEXICON_WEIGHT * F.normalize(expected)))
