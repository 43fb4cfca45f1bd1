"""BERT's vocabulary, with BERT's ids. It serves wherever only the encoder reads text."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.framing import Frame
from fairseq_cmpt.text.tokenizer import SETTINGS_FILE, Piece, Tokenizer

WORDPIECE_FILE = "vocab.txt"
_CONTROLS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


@dataclass(frozen=True)
class WordPieceTokenizer:
    listing: str = field(repr=False)  # the text of vocab.txt
    wordpiece: dict[str, bool | None]  # the options of `tokenizers`' BertNormalizer

    languages: ClassVar[tuple[str, ...]] = ()
    normalization: ClassVar[tuple[str, ...]] = ()
    transforms: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        if missing := [symbol for symbol in _CONTROLS if symbol not in self.ids]:
            raise UserError(f"{WORDPIECE_FILE} lacks {', '.join(missing)}, so it is no vocabulary of BERT's")

    def save(self, folder: Path) -> None:
        (folder / WORDPIECE_FILE).write_bytes(self.listing.encode())
        write_json(folder / SETTINGS_FILE, {"fingerprint": self.fingerprint, "wordpiece": self.wordpiece})

    def __len__(self) -> int:
        return len(self.symbols)

    def __repr__(self) -> str:
        return f"WordPieceTokenizer({self.fingerprint})"

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256((self.listing + json.dumps(self.wordpiece, sort_keys=True)).encode()).hexdigest()[:16]

    @cached_property
    def symbols(self) -> list[str]:
        return self.listing.removesuffix("\n").split("\n")

    @cached_property
    def ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    @property
    def banned_ids(self) -> list[int]:
        return [self.ids[symbol] for symbol in _CONTROLS]

    @property
    def pad(self) -> int:
        return self.ids["[PAD]"]

    @property
    def mask(self) -> int:
        return self.ids["[MASK]"]

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return list(map(self.encode, texts))

    def encode_with_offsets(self, text: str) -> list[Piece]:
        found = self._tokenizer.encode(text)
        return [Piece(index, *span) for index, span in zip(found.ids, found.offsets, strict=True)]

    def source_frame(self) -> Frame:
        return Frame([self.ids["[CLS]"]], [self.ids["[SEP]"]])

    def second_frame(self) -> Frame:
        return Frame([], [self.ids["[SEP]"]])

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self.symbols[index] for index in ids).replace(" ##", "").removeprefix("##")

    def piece_text(self, index: int) -> str:
        """One piece, with the space before it if it starts a word."""
        return f" {self.symbols[index]}".removeprefix(" ##")

    @cached_property
    def _tokenizer(self) -> Any:
        """It is told of no special tokens, so `[SEP]` in a text stays text."""
        library = import_extra("tokenizers", "huggingface")
        tokenizer = library.Tokenizer(library.models.WordPiece(self.ids, unk_token="[UNK]"))
        tokenizer.normalizer = library.normalizers.BertNormalizer(**self.wordpiece)
        tokenizer.pre_tokenizer = library.pre_tokenizers.BertPreTokenizer()
        return tokenizer


AnyTokenizer = Tokenizer | WordPieceTokenizer


def load_tokenizer(folder: Path) -> AnyTokenizer:
    settings = read_json(folder / SETTINGS_FILE) if (folder / SETTINGS_FILE).is_file() else {}
    if "wordpiece" not in settings:
        return Tokenizer.load(folder)
    tokenizer = WordPieceTokenizer((folder / WORDPIECE_FILE).read_bytes().decode(), settings["wordpiece"])
    if tokenizer.fingerprint != settings["fingerprint"]:
        raise UserError(f"{folder / WORDPIECE_FILE} does not match {SETTINGS_FILE} beside it; restore both")
    return tokenizer
