"""Reads a data folder from stock `fairseq-preprocess`, which has a dictionary for each language."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.fairseq_vocabularies import (
    fitting_model,
    is_mostly_among,
    models_in,
    read_dictionary,
    text_pieces,
    tokenizer_of,
)
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.segmenters import text_pieces_of
from fairseq_cmpt.text.tokenizer import SPECIALS, Tokenizer, symbol_of


@dataclass(frozen=True)
class StockDictionaries:
    folder: Path
    by_language: dict[str, list[str]]  # each id's piece

    @classmethod
    def of(cls, folder: Path) -> "StockDictionaries | None":
        found = {path.stem[5:].lower(): read_dictionary(path) for path in sorted(folder.glob("dict.*.txt"))}
        return cls(folder, found) if found else None

    def own_tokenizer(self) -> Tokenizer:
        """Returns one tokenizer for all the languages. Without a SentencePiece model in the folder, it takes pieces."""
        pieces = list(dict.fromkeys(chain(*self.by_language.values())))
        tokenizer = tokenizer_of(pieces, fitting_model(pieces, models_in([self.folder])))
        if tokenizer.model:  # an export also needs ids for BPE's intermediate merges
            tokenizer = tokenizer.with_pieces(text_pieces_of(tokenizer.processor))
        return tokenizer.with_languages(self.by_language)

    def fits(self, tokenizer: Tokenizer) -> bool:
        return is_mostly_among([*map(symbol_of, chain(*map(text_pieces, self.by_language.values())))], tokenizer.ids)

    def sentences(self, prefix: Path, tokenizer: Tokenizer) -> IndexedText:
        """Opens a binarised file, renumbered to the ids of `tokenizer`."""
        language = prefix.suffix[1:]
        if language.lower() not in self.by_language:
            raise UserError(f"{self.folder} has no dict.{language}.txt; copy in the one that binarised {prefix.name}")
        pieces = self.by_language[language.lower()][len(SPECIALS) :]
        specials = tokenizer.bos, tokenizer.pad, tokenizer.eos, tokenizer.unk
        ids = np.array([*specials, *(tokenizer.ids.get(symbol_of(piece), tokenizer.unk) for piece in pieces)], np.int32)
        return _Renumbered(prefix, ids)


class _Renumbered(IndexedText):
    def __init__(self, prefix: Path, new_ids: np.ndarray) -> None:
        super().__init__(prefix)
        self._new_ids = new_ids

    @cached_property
    def _ids(self) -> np.ndarray:
        """The renumbered ids. They are held in memory, unless they are unchanged, as under a joined dictionary."""
        old, new = super()._ids, self._new_ids
        if (highest := int(old.max(initial=0))) >= len(new):
            raise UserError(f"{self.prefix} has ids beyond its dictionary; copy in the one that binarised it")
        return old if np.array_equal(new[: highest + 1], np.arange(highest + 1)) else new[old]
