"""Segmenters, which split text into a vocabulary's pieces. A `Tokenizer` has one, and gives it the pieces' ids."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import regex
from sentencepiece import SentencePieceProcessor

from fairseq_cmpt.support.errors import UserError, import_extra

SPACE_MARK = "▁"
BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))

# BART's byte-level BPE shows each byte as one printable character, and merges only inside these words.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_ALPHABET = "".join(chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256))
BYTE_LEVEL_WORDS = regex.compile(r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
_BYTES = {character: bytes([byte]) for byte, character in enumerate(BYTE_ALPHABET)}


class Piece(NamedTuple):
    id: int
    start: int  # in characters of the text
    end: int


class Segmenter:
    """The base segmenter. It takes text that is already in pieces, with spaces between them."""

    prefix = b" "  # added before the first piece, and removed in decoding
    unknown_text = " \ufffd"
    is_lossless = squeezes_spaces = False

    def __init__(self, model: Any, ids: Mapping[str, int], unk: int) -> None:
        """`model` is a SentencePiece model, BERT's options or None, as the subclass needs."""
        self.model, self.ids, self.unk = model, ids, unk

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._ids_of(text.split()) for text in texts]

    def encode_with_offsets(self, text: str) -> list[Piece]:
        raise UserError("this model's vocabulary is not SentencePiece's, so it cannot be aligned with words")

    def to_bytes(self, piece: str) -> bytes:
        """Returns the UTF-8 bytes of a piece, which may be only part of a character."""
        return f" {piece}".encode()

    @cached_property
    def byte_ids(self) -> list[int]:
        """The ids of the 256 byte-fallback pieces, or [] if the vocabulary lacks them."""
        return [self.ids[piece] for piece in BYTE_PIECES] if all(map(self.ids.__contains__, BYTE_PIECES)) else []

    def _ids_of(self, pieces: Sequence[str]) -> list[int]:
        return [self.ids.get(piece, self.unk) for piece in pieces]


class SentencePieces(Segmenter):
    unknown_text = "\ufffd"

    def __init__(self, model: SentencePieceProcessor, ids: Mapping[str, int], unk: int) -> None:
        super().__init__(model, ids, unk)
        self.prefix = b" " if model.normalize("a").startswith(SPACE_MARK) else b""
        self.squeezes_spaces = not model.normalize("a ").endswith(SPACE_MARK)
        self._our_ids = self._ids_of(model.id_to_piece(list(range(len(model)))))
        self._our_ids[model.unk_id()] = unk

    @cached_property
    def is_lossless(self) -> bool:  # type: ignore[override]
        """True if the model has byte pieces, keeps white space and folds no character, as our own do."""
        probe = " " + "".join(map(chr, [*range(1, 0xD800), *range(0xF900, 0x10000)])) + "  "
        keeps_text = self.model.normalize(probe).endswith(probe.replace(" ", SPACE_MARK))
        return keeps_text and bool(self.byte_ids) and all(map(self.ids.__contains__, text_pieces_of(self.model)))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        # For a list, SentencePiece starts a thread, which takes longer than a few sentences do.
        segmented = self.model.encode(list(texts), num_threads=-1) if len(texts) > 64 else map(self.model.encode, texts)
        encoded = []
        for text, pieces in zip(texts, segmented, strict=True):
            ids = list(map(self._our_ids.__getitem__, pieces))
            if self.byte_ids and SPACE_MARK in text:
                ids = self._encode_with_space_marks(text)
            elif not self.byte_ids and self.unk in ids:  # a dictionary may list characters that its model lacks
                ids = self._ids_of(self.model.encode(text, out_type=str))
            encoded.append(ids)
        return encoded

    def encode_with_offsets(self, text: str) -> list[Piece]:
        found = self.model.encode(text, return_type="offset_mapping")
        return [Piece(self._our_ids[index], *span) for index, span in zip(found["ids"], found["offsets"], strict=True)]

    def to_bytes(self, piece: str) -> bytes:
        is_byte = self.byte_ids and piece.startswith("<0x") and piece in BYTE_PIECES
        return bytes.fromhex(piece[3:5]) if is_byte else piece.replace(SPACE_MARK, " ").encode()

    def _encode_with_space_marks(self, text: str) -> list[int]:
        """Encodes text with a literal U+2581, which SentencePiece would take for a space, as that character's bytes."""
        originals = iter(re.findall(f"[{SPACE_MARK}\n]", text))
        ids: list[int] = []
        for piece in self.model.encode(text.replace(SPACE_MARK, "\n")):
            if self._our_ids[piece] == self.byte_ids[ord("\n")]:
                ids.extend(self.byte_ids[byte] for byte in next(originals).encode())
            else:
                ids.append(self._our_ids[piece])
        return ids


class BytePairs(Segmenter):
    """BART's byte-level BPE. Its model is a SentencePiece model that holds BART's merges, over `BYTE_ALPHABET`."""

    prefix, unknown_text = b"", "\ufffd"

    def __init__(self, model: SentencePieceProcessor, ids: Mapping[str, int], unk: int) -> None:
        super().__init__(model, ids, unk)
        self.is_lossless = all(map(ids.__contains__, BYTE_ALPHABET))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._ids_of(byte_pairs(text, self.model)) for text in texts]

    def to_bytes(self, piece: str) -> bytes:
        return b"".join(_BYTES.get(character) or character.encode() for character in piece)


class WordPieces(Segmenter):
    """BERT's WordPiece. Its model is the options of `tokenizers`' BertNormalizer."""

    unknown_text = " [UNK]"

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._tokenizer.encode(text).ids for text in texts]

    def encode_with_offsets(self, text: str) -> list[Piece]:
        found = self._tokenizer.encode(text)
        return [Piece(index, *span) for index, span in zip(found.ids, found.offsets, strict=True)]

    def to_bytes(self, piece: str) -> bytes:
        return f" {piece}".removeprefix(" ##").encode()

    @cached_property
    def _tokenizer(self) -> Any:
        """The library's tokenizer. Its only special token is `[UNK]`, so a `[SEP]` in a text stays text."""
        library = import_extra("tokenizers", "huggingface")
        tokenizer = library.Tokenizer(library.models.WordPiece({**self.ids, "[UNK]": self.unk}, unk_token="[UNK]"))
        tokenizer.normalizer = library.normalizers.BertNormalizer(**self.model)
        tokenizer.pre_tokenizer = library.pre_tokenizers.BertPreTokenizer()
        return tokenizer


SEGMENTERS = {"sentencepiece": SentencePieces, "byte_level": BytePairs, "wordpiece": WordPieces, "spaces": Segmenter}


def text_pieces_of(model: SentencePieceProcessor) -> list[str]:
    """Returns a model's pieces in order, without the control and unknown ones."""
    return model.id_to_piece([i for i in range(len(model)) if not (model.is_control(i) or model.is_unknown(i))])


def byte_pairs(text: str, merges: SentencePieceProcessor) -> list[str]:
    """BART's pieces of `text`. No piece holds a newline, so one keeps the words apart."""
    words = map(in_byte_alphabet, BYTE_LEVEL_WORDS.findall(text))
    return [piece for piece in merges.encode("\n".join(words), out_type=str) if piece != "\n"]


def in_byte_alphabet(text: str) -> str:
    return text.encode().decode("latin-1").translate(BYTE_ALPHABET)
