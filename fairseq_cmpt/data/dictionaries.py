"""fairseq's `Dictionary`, as each of its commands needs it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary

from fairseq_cmpt.text.tokenizer import Tokenizer


class TextDictionary(Dictionary):
    """Reads and writes real text, so `fairseq-generate` and `fairseq-interactive` need no --bpe.

    A line that the tokenizer would alter is carried as its characters instead, in ids past the vocabulary's end.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        for symbol in tokenizer.symbols[tokenizer.first_piece :]:
            self.add_symbol(symbol)

    def string(self, tensor: torch.Tensor, *_: Any, **__: Any) -> str:
        if tensor.dim() == 2:
            return "\n".join(map(self.string, tensor))
        ids, size = tensor.tolist(), len(self.tokenizer)
        return "".join(chr(index - size) for index in ids if index >= size) or self.tokenizer.decode(ids)

    def encode_line(self, line: str, *_: Any, append_eos: bool = True, **__: Any) -> torch.Tensor:
        """Without `append_eos` it is a constraint, which the search needs as pieces."""
        ids = self.tokenizer.encode(line)
        if append_eos and self.tokenizer.decode(ids) != line:
            ids = [len(self.tokenizer) + ord(character) for character in line]
        return torch.tensor(ids + [self.eos()] * append_eos, dtype=torch.int32)


class PieceDictionary(Dictionary):
    """For `fairseq-preprocess`: the stock ids, without the stock tensor assignment for every piece."""

    def encode_line(
        self, line: str, consumer: Callable[[str, int], None] | None = None, append_eos: bool = True, **_: Any
    ) -> torch.Tensor:
        pieces = line.split()
        try:
            ids = list(map(self.indices.__getitem__, pieces))
        except KeyError:
            ids = [self.indices.get(piece, self.unk()) for piece in pieces]
            if consumer is not None:  # which counts the unknown pieces
                for piece, index in zip(pieces, ids, strict=True):
                    consumer(piece, index)
        return torch.from_numpy(np.array(ids + [self.eos()] * append_eos, dtype=np.int32))
