"""fairseq's `Dictionary`, as each of its commands needs it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.data.data_utils import post_process

from fairseq_cmpt.text.tokenizer import SPECIALS, Tokenizer


class _ListedDictionary(Dictionary):
    def number(self, symbols: list[str]) -> None:
        """Sets the symbols, with ids from 0. Marian's special tokens are not where fairseq puts its own."""
        self.symbols, self.count = list(symbols), [1] * len(symbols)
        self.indices = {symbol: index for index, symbol in enumerate(symbols)}
        self.pad_index, self.eos_index, self.unk_index = (self.indices[name] for name in SPECIALS[1:])
        self.bos_index = self.indices.get(SPECIALS[0], self.pad_index)


class TextDictionary(_ListedDictionary):
    """Reads and writes real text, so `fairseq-generate` and `fairseq-interactive` need no --bpe.

    A line that the tokenizer would alter is carried as its characters instead, in ids past the vocabulary's end.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.use(tokenizer)

    def use(self, tokenizer: Tokenizer) -> None:
        """Switches to `tokenizer` in place, because fairseq's commands take the dictionary before they load a model."""
        self.tokenizer = tokenizer
        self.number(tokenizer.symbols)

    def string(self, tensor: torch.Tensor, bpe_symbol: str | None = None, *_: Any, **__: Any) -> str:
        """Decodes ids to text. `bpe_symbol` is --post-process, which only text that is still in pieces needs."""
        if tensor.dim() == 2:
            return "\n".join(self.string(row, bpe_symbol) for row in tensor)
        ids, size = tensor.tolist(), len(self.tokenizer)
        text = "".join(chr(index - size) for index in ids if index >= size) or self.tokenizer.decode(ids)
        return text if self.tokenizer.model else post_process(text, bpe_symbol)

    def encode_line(self, line: str, *_: Any, append_eos: bool = True, **__: Any) -> torch.Tensor:
        """Encodes a line. Without `append_eos`, the line is a constraint, which the search always needs as pieces."""
        ids = self.tokenizer.encode(line)
        if append_eos and self.tokenizer.decode(ids) != line:
            ids = [len(self.tokenizer) + ord(character) for character in line]
        return torch.tensor([*ids, self.eos()] if append_eos else ids, dtype=torch.int32)


class PieceDictionary(_ListedDictionary):
    """A faster dictionary for `fairseq-preprocess`. It gives the stock ids, without a tensor assignment per piece."""

    @classmethod
    def load(cls, f: str) -> "PieceDictionary":
        """Loads a dict.txt. If the file lists the special tokens too, its order gives all the ids."""
        lines = Path(f).read_text(encoding="utf-8").split("\n")
        if "</s> 1" not in lines:
            return super().load(f)
        dictionary = cls()
        dictionary.number([line.removesuffix(" 1") for line in lines if line])
        return dictionary

    def encode_line(
        self, line: str, consumer: Callable[[str, int], None] | None = None, append_eos: bool = True, **_: Any
    ) -> torch.Tensor:
        pieces = line.split()
        try:
            ids = list(map(self.indices.__getitem__, pieces))
        except KeyError:
            ids = [self.indices.get(piece, self.unk()) for piece in pieces]
            if consumer is not None:  # fairseq counts the unknown pieces this way
                for piece, index in zip(pieces, ids, strict=True):
                    consumer(piece, index)
        return torch.from_numpy(np.array([*ids, self.eos()] if append_eos else ids, dtype=np.int32))
