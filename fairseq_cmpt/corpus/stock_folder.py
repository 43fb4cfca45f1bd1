"""Reads a stock fairseq project's `dict.xx.txt` files, its SentencePiece model, and the text that they binarised."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from sentencepiece import SentencePieceProcessor

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.segmenters import text_pieces_of
from fairseq_cmpt.text.tokenizer import SPECIALS, Tokenizer, symbol_of

SPECIAL_IDS = range(len(SPECIALS))
_ENTRY = re.compile(r"(.+?) \d+(?: #fairseq:overwrite)?\s*")
_FILLER = re.compile(r"madeupword\d{4}")
_MODEL_PATTERNS = ("*.model", "*.spm")
_LEAST_SHARE = 0.9  # the share of a dictionary's pieces that a model must have; unknown characters are listed too


def read_dictionary(path: Path) -> list[str]:
    """Reads a fairseq dictionary. Returns each id's piece, starting with the four special tokens."""
    pieces = list(SPECIALS)
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").rstrip().split("\n"), 1):
        if not (entry := _ENTRY.fullmatch(line)):
            raise UserError(f"{path}, line {number}: no piece and count; name a dictionary from fairseq-preprocess")
        pieces.append(entry[1])
    return pieces


def _text_pieces(dictionary: Sequence[str]) -> list[str]:
    """Returns a dictionary's pieces, without the special tokens and fairseq's `madeupword` padding."""
    return [piece for piece in dictionary[len(SPECIALS) :] if not _FILLER.fullmatch(piece)]


def _is_mostly_among(pieces: Collection[str], known: Collection[str]) -> bool:
    return sum(piece in known for piece in pieces) >= _LEAST_SHARE * len(pieces)


def models_in(folders: Iterable[Path]) -> list[Path]:
    """The files that may be SentencePiece models."""
    return [path for folder in folders for pattern in _MODEL_PATTERNS for path in sorted(folder.glob(pattern))]


def fitting_model(dictionary: Sequence[str], candidates: Iterable[Path]) -> Path | None:
    """The SentencePiece model whose pieces are most like the dictionary's, if any has nearly all of them."""
    wanted, likeness = set(_text_pieces(dictionary)), {}
    for path in candidates:
        try:
            processor = SentencePieceProcessor(model_proto=path.read_bytes())
            pieces = set(processor.id_to_piece(list(range(len(processor)))))
        except (RuntimeError, OSError):
            continue  # other things are called .model too
        if pieces and _is_mostly_among({piece for piece in wanted if len(piece) > 1} or wanted, pieces):
            likeness[path] = len(wanted & pieces), -len(pieces)
    return max(likeness, key=likeness.__getitem__, default=None)


def tokenizer_of(dictionary: Sequence[str], model: Path | None, **settings: Any) -> Tokenizer:
    """Returns a tokenizer with the dictionary's ids. Without a `model`, it takes text that is already in pieces."""
    content, cutting = (model.read_bytes(), "sentencepiece") if model else (b"", "spaces")
    return Tokenizer.of_pieces(content, dictionary, SPECIAL_IDS, cutting=cutting, **settings)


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
        return _is_mostly_among([*map(symbol_of, chain(*map(_text_pieces, self.by_language.values())))], tokenizer.ids)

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
