"""Sentence vectors from the similarity decoder, and masked-word predictions from the mask decoder."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.packing import padded
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.masks import encode_with_masks
from fairseq_cmpt.text.splitting import encode_in_parts
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_source

Example = TypeVar("Example")
_BATCH_SENTENCES = 64


class Guess(NamedTuple):
    text: str
    probability: float


@torch.inference_mode()
def in_batches(
    examples: Sequence[Example],
    length: Callable[[Example], int],
    compute: Callable[[list[Example]], Tensor],
    width: int,
) -> Tensor:
    """Runs `compute` on batches of similar length. Returns a row of `width` numbers per example, in their order."""
    by_length = sorted(range(len(examples)), key=lambda index: length(examples[index]))
    rows = torch.empty(len(examples), width)
    for start in range(0, len(examples), _BATCH_SENTENCES):
        chosen = by_length[start : start + _BATCH_SENTENCES]
        rows[chosen] = compute([examples[index] for index in chosen]).float().cpu()
    return rows


def sentence_vectors(network: Network, tokenizer: Tokenizer, lines: Sequence[str]) -> np.ndarray:
    """A unit vector for each line, or zeros for a blank one.

    A line that is too long for the model is split, and gets the mean of its parts' vectors, weighted by their lengths.
    """
    frame, device = tokenizer.source_frame(), network.shared.weight.device
    room = network.config.encoder.max_positions - frame.size
    texts = [transform_source(line, tokenizer.transforms).text for line in lines]
    parts = [
        (number, part)
        for number, (text, ids) in enumerate(zip(texts, tokenizer.encode_batch(texts), strict=True))
        if text.strip()
        for part in ([ids] if len(ids) <= room else encode_in_parts(text, tokenizer, room))
    ]

    def vectors(batch: list[list[int]]) -> Tensor:
        tokens = padded(list(map(frame.around, batch)), tokenizer.pad).to(device)
        return F.normalize(network.similarity_decoder(network.encode(tokens)).float())

    of_parts = in_batches([ids for _, ids in parts], len, vectors, network.config.width)
    owners = torch.tensor([number for number, _ in parts], dtype=torch.long)
    weights = torch.tensor([max(len(ids), 1) for _, ids in parts]).unsqueeze(1)
    return F.normalize(torch.zeros(len(lines), network.config.width).index_add(0, owners, of_parts * weights)).numpy()


@torch.inference_mode()
def guess_masks(network: Network, tokenizer: Tokenizer, line: str, top: int, mask: str) -> list[list[Guess]]:
    """For each `mask` in the line, the `top` likeliest pieces."""
    ids, limit = tokenizer.source_frame().around(encode_with_masks(line, tokenizer, mask)), network.config.encoder
    if len(ids) > limit.max_positions:
        raise UserError(f"the text has {len(ids)} tokens, over the model's {limit.max_positions}; split it")
    tokens = torch.tensor([ids], device=network.shared.weight.device)
    probabilities = network.mask_logits(network.encode(tokens).states[tokens[0] == tokenizer.mask]).softmax(1)
    banned = [*tokenizer.banned_ids, tokenizer.eos]
    probabilities[:, banned] = 0
    best = probabilities.topk(min(top, len(tokenizer) - len(banned)))
    return [
        [Guess(tokenizer.piece_text(index), chance) for index, chance in zip(pieces, chances, strict=True)]
        for pieces, chances in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
