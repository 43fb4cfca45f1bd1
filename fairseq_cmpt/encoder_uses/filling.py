"""Fills the gaps in a line, with the mask decoder."""

from typing import NamedTuple

import torch

from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.masks import encode_with_masks
from fairseq_cmpt.text.tokenizer import Tokenizer


class Guess(NamedTuple):
    text: str
    probability: float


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
