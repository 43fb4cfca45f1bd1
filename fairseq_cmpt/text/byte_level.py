"""BART's byte-level BPE: each byte is shown as one printable character, and merges stay inside words."""

import regex
from sentencepiece import SentencePieceProcessor

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
ALPHABET = "".join(chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256))
WORDS = regex.compile(r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
_BYTES = {character: bytes([byte]) for byte, character in enumerate(ALPHABET)}
_BETWEEN_WORDS = "\n"  # in no piece, since it is not in the alphabet


def cut(text: str, merger: SentencePieceProcessor) -> list[str]:
    """The pieces of `text`. `merger` has BART's merges, over `ALPHABET`."""
    words = (shown(word) for word in WORDS.findall(text))
    pieces = merger.encode(_BETWEEN_WORDS.join(words), out_type=str)
    return [piece for piece in pieces if piece != _BETWEEN_WORDS]


def shown(text: str) -> str:
    """In the alphabet of the pieces."""
    return text.encode().decode("latin-1").translate(ALPHABET)


def to_bytes(piece: str) -> bytes:
    """What a piece stands for, which may be only part of a character."""
    return b"".join(_BYTES.get(character) or character.encode() for character in piece)
