"""A foreign model's embeddings and output layer, as the fewest tables that compute the same."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.text.tokenizer import PADDING, Tokenizer


def fewest_tables(
    source: Tensor, target: Tensor, output: Tensor, bias: Tensor | None
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The weights under our names, and the `NetworkConfig` settings that say which there are."""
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
    tokenizer: Tokenizer, target_symbols: Sequence[str], source: Tensor, *of_target: Tensor
) -> list[Tensor]:
    """The tables of a model with a second vocabulary for its targets, with a row for each id of `tokenizer`.

    That lists the source's pieces, then the others. The encoder reads those as unknown, as it did before. A piece
    that was never a target gets the row of `<pad>`, which the decoder has learnt not to write.
    """
    row_of = {symbol: row for row, symbol in enumerate(target_symbols)}
    rows = [row_of.get(symbol, row_of[PADDING]) for symbol in tokenizer.symbols]
    unknown = source[tokenizer.unk].expand(len(tokenizer) - len(source), -1)
    return [torch.cat([source, unknown]), *(table[rows] for table in of_target)]
