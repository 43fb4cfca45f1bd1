"""The vocabulary of a stock fairseq project: its `dict.xx.txt` files, and the SentencePiece model that cut its text."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import SPECIALS, Tokenizer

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


def text_pieces(dictionary: Sequence[str]) -> list[str]:
    """Returns a dictionary's pieces, without the special tokens and fairseq's `madeupword` padding."""
    return [piece for piece in dictionary[len(SPECIALS) :] if not _FILLER.fullmatch(piece)]


def is_mostly_among(pieces: Collection[str], known: Collection[str]) -> bool:
    return sum(piece in known for piece in pieces) >= _LEAST_SHARE * len(pieces)


def models_in(folders: Iterable[Path]) -> list[Path]:
    """The files that may be SentencePiece models."""
    return [path for folder in folders for pattern in _MODEL_PATTERNS for path in sorted(folder.glob(pattern))]


def fitting_model(dictionary: Sequence[str], candidates: Iterable[Path]) -> Path | None:
    """The SentencePiece model whose pieces are most like the dictionary's, if any has nearly all of them."""
    wanted, likeness = set(text_pieces(dictionary)), {}
    for path in candidates:
        try:
            processor = SentencePieceProcessor(model_proto=path.read_bytes())
            pieces = set(processor.id_to_piece(list(range(len(processor)))))
        except (RuntimeError, OSError):
            continue  # other things are called .model too
        if pieces and is_mostly_among({piece for piece in wanted if len(piece) > 1} or wanted, pieces):
            likeness[path] = len(wanted & pieces), -len(pieces)
    return max(likeness, key=likeness.__getitem__, default=None)


def tokenizer_of(dictionary: Sequence[str], model: Path | None, **settings: Any) -> Tokenizer:
    """Returns a tokenizer with the dictionary's ids. Without a `model`, it takes text that is already in pieces."""
    controls, cutting = range(len(SPECIALS)), "sentencepiece" if model else "spaces"
    return Tokenizer.of_pieces(model.read_bytes() if model else b"", dictionary, controls, cutting=cutting, **settings)
