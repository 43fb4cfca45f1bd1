"""A vocabulary whose ids are listed one by one: an imported model's, or one of ours that has grown."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text import byte_level
from fairseq_cmpt.text.model_codes import code_in_tag, models_code, users_code
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.tokenizer import BYTE_PIECES, SPACE_MARK, SPECIALS, Piece, Tokenizer, escape, piece_bytes

if TYPE_CHECKING:
    import numpy as np

MASK_SYMBOL = "<mask>"
_ESCAPE = re.compile(r"<U\+([0-9A-F]{4})>")
_LISTED_LANGUAGES = 12  # in a message


@dataclass(frozen=True, repr=False)
class ListedTokenizer(Tokenizer):
    """`model` only cuts text into pieces, and `listing` gives them their ids. What is added goes at its end.

    `cutting` is "sentencepiece"; "byte_level", where `model` merges BART's bytes; or "spaces", which has no `model`
    and takes text that was cut into pieces beforehand.
    """

    listing: str = ""  # each id's symbol, one a line
    controls: tuple[int, ...] = ()  # the ids that stand for no text
    tags: tuple[int, ...] = ()  # of each of `languages`
    any_tag: int | None = None  # stands for every language, in a model that names none
    cutting: str = "sentencepiece"
    target_model: bytes = b""  # cuts the text of `target_languages`, where Marian or fairseq has a second model
    target_languages: tuple[str, ...] = ()
    # Where a model had a vocabulary for each side: the ids that its encoder never had, and those its decoder never had.
    unread: tuple[int, ...] = ()
    unwritten: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if missing := [symbol for symbol in SPECIALS[1:] if symbol not in self.ids]:
            raise UserError(f"this vocabulary lacks {', '.join(missing)}, which every family that is read has")
        pad, eos, unk = (self.ids[symbol] for symbol in SPECIALS[1:])
        vars(self).update(bos=self.ids.get(SPECIALS[0], pad), pad=pad, eos=eos, unk=unk)

    @classmethod
    def of_pieces(cls, model: bytes, pieces: Sequence[str], controls: Iterable[int], **more: Any) -> "ListedTokenizer":
        """`pieces` has each id's text as SentencePiece spells it, or its name if it is among `controls`."""
        controls = set(controls)
        symbols = (piece if index in controls else symbol_of(piece) for index, piece in enumerate(pieces))
        return cls(model, listing="\n".join(symbols), controls=tuple(sorted(controls)), **more)

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "ListedTokenizer":
        """With the same ids, and able to grow."""
        if isinstance(tokenizer, ListedTokenizer):
            return tokenizer
        listing, tags = "\n".join(tokenizer.symbols), tuple(map(tokenizer.tag, tokenizer.languages))
        return cls(**asdict(tokenizer), listing=listing, controls=tuple(tokenizer.control_ids), tags=tags)

    def with_pieces(self, pieces: Iterable[str], **changes: Any) -> "ListedTokenizer":
        """Gives the next ids to those of `pieces` that have none. `changes` brings the `model` that cuts them."""
        new = [symbol for symbol in dict.fromkeys(map(symbol_of, pieces)) if symbol not in self.ids]
        return replace(self, listing="\n".join([self.listing, *new]), **changes)

    def with_only(self, ids: Sequence[int]) -> "ListedTokenizer":
        """Numbers these from 0. They include the special tokens and the tags."""
        new = {old: index for index, old in enumerate(ids)}
        lists: dict[str, Any] = {
            name: tuple(new[old] for old in getattr(self, name) if old in new)
            for name in ("controls", "tags", "unread", "unwritten")
        }
        any_tag = None if self.any_tag is None else new[self.any_tag]
        return replace(self, listing="\n".join(self.symbols[old] for old in ids), any_tag=any_tag, **lists)

    def with_target_pieces(self, pieces: Sequence[str]) -> "ListedTokenizer":
        """One vocabulary from a model's two. This one is that of its sources."""
        both, written = self.with_pieces(pieces), set(pieces)
        unwritten = tuple(index for index, piece in self.pieces_by_id.items() if piece not in written)
        return replace(both, unread=tuple(range(len(self), len(both))), unwritten=unwritten)

    def writing_only(self, language: str) -> "ListedTokenizer":
        """Names the one target language of a model that has no tags."""
        assert self.any_tag is not None
        return replace(self, languages=(language,), tags=(self.any_tag,), target_languages=(language,))

    def with_languages(self, languages: Iterable[str]) -> "ListedTokenizer":
        """Ready to train on these: each has a tag, and there is a `<mask>`, which some families lack."""
        new = sorted({code for code in languages if self.own_code(code) not in self.languages})
        added = [*{MASK_SYMBOL} - self.ids.keys(), *(f"<lang:{code}>" for code in new)]
        size = len(self) + len(added)
        return replace(
            self,
            listing="\n".join([self.listing, *added]),
            controls=(*self.controls, *range(len(self), size)),
            languages=(*self.languages, *new),
            tags=(*self.tags, *range(size - len(new), size)),
            unread=(),
            unwritten=(),
        )

    def own_code(self, language: str) -> str:
        if language in self.languages:
            return language
        if code := models_code(language, self._by_models_code):
            return self._by_models_code[code]
        return short if self.came_with(short := users_code(language)) else language

    def came_with(self, language: str) -> bool:
        return language in self.languages and "<lang:" not in self.symbols[self.tag(language)]

    def tag(self, language: str) -> int:
        if (code := self.own_code(language)) in self.languages:
            return self.tags[self.languages.index(code)]
        if self.any_tag is not None and not self.languages:
            return self.any_tag
        base = users_code(language).split("_")[0]
        near = [f"{code} ({self.symbols[self.tag(code)]})" for code in self.languages if code.split("_")[0] == base]
        known = f"only in another script: {', '.join(near)}" if near else ", ".join(self.languages)
        if not near and len(self.languages) > _LISTED_LANGUAGES:
            known = f"{len(self.languages)}, which its README.md lists"
        raise UserError(
            f"unknown language {language!r}; the vocabulary has {'it ' * bool(near)}{known}. "
            "cmpt train --init-from teaches a model a new one"
        )

    def for_language(self, language: str) -> "ListedTokenizer":
        return self._for_targets if self.target_model and self.own_code(language) in self.target_languages else self

    @property
    def sentencepiece_models(self) -> dict[str, bytes]:
        """None, one or two, by the name of their field."""
        return {name: model for name in ("model", "target_model") if (model := getattr(self, name))}

    @cached_property
    def fingerprint(self) -> str:
        """The controls at the end are left out, because adding them changes no id."""
        size = max(set(range(len(self))) - set(self.controls), default=0) + 1
        steps = [*self.normalization, *self.transforms, self.framing, self.cutting, *self.symbols[:size]]
        return hashlib.sha256(self.model + self.target_model + "\n".join(steps).encode()).hexdigest()[:16]

    @cached_property
    def symbols(self) -> list[str]:
        return self.listing.split("\n")

    @cached_property
    def pieces_by_id(self) -> dict[int, str]:
        """SentencePiece's spelling of each id that stands for text."""
        controls = set(self.controls)
        return {
            index: _ESCAPE.sub(lambda match: chr(int(match[1], 16)), symbol) if "<U+" in symbol else symbol
            for index, symbol in enumerate(self.symbols)
            if index not in controls
        }

    @cached_property
    def added_ids(self) -> Sequence[int]:
        """The pieces that fine-tuning gave an imported vocabulary. They follow the bytes."""
        if self.cutting != "byte_level":
            return range(max(self.byte_ids, default=len(self)), len(self))
        last_byte = max(map(self.processor.piece_to_id, byte_level.ALPHABET))
        return self._our_ids[last_byte + 1 :]

    @cached_property
    def control_ids(self) -> list[int]:
        return list(self.controls)

    @cached_property
    def banned_ids(self) -> list[int]:
        return sorted({*super().banned_ids, *self.unwritten})

    @cached_property
    def unread_ids(self) -> set[int]:
        return {self.unk, *self.unread}

    @cached_property
    def byte_ids(self) -> list[int]:
        ids = list(map(self.ids.get, BYTE_PIECES))
        return [] if None in ids else [index for index in ids if index is not None]

    @cached_property
    def is_lossless(self) -> bool:
        if self.cutting != "sentencepiece":
            return self.cutting == "byte_level" and set(byte_level.ALPHABET) <= self._ids_of_pieces.keys()
        is_listed = self._our_ids.count(self.unk) == len(self._our_ids) - len(self.text_piece_ids)
        return (
            is_listed
            and not self.unread
            and super().is_lossless
            and (not self.target_model or self._for_targets.is_lossless)
        )

    @property
    def mask(self) -> int:
        if MASK_SYMBOL not in self.ids:
            raise UserError("this vocabulary has no <mask>; pass --mask-rate 0, or prepare the text with cmpt prepare")
        return self.ids[MASK_SYMBOL]

    def fairseq_dictionary(self) -> str:
        """fairseq supplies the special tokens itself, unless they lie elsewhere."""
        skipped = len(SPECIALS) if tuple(self.symbols[: len(SPECIALS)]) == SPECIALS else 0
        return "".join(f"{symbol} 1\n" for symbol in self.symbols[skipped:])

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        if self.cutting == "sentencepiece":
            encoded = super().encode_batch(texts)
            if self.byte_ids:
                return encoded
            # A dictionary that was counted on a corpus may list characters that its SentencePiece model lacks.
            return [self._looked_up(t) if self.unk in ids else ids for t, ids in zip(texts, encoded, strict=True)]
        return list(map(self._looked_up, texts))

    def encode_with_offsets(self, text: str) -> list[Piece]:
        if self.cutting != "sentencepiece":
            raise UserError("this model's vocabulary is not SentencePiece's, so it cannot be aligned with words")
        return super().encode_with_offsets(text)

    def is_text(self, ids: "np.ndarray") -> "np.ndarray":
        return self._is_text[ids]

    def decode(self, ids: Iterable[int]) -> str:
        text = super().decode(ids)
        return text.strip(" ") if self._squeezes_spaces else text

    def _looked_up(self, text: str) -> list[int]:
        text = normalize(text, self.normalization)
        if self.cutting == "spaces":
            pieces = text.split()
        elif self.cutting == "byte_level":
            pieces = byte_level.cut(text, self.processor)
        else:
            pieces = self.processor.encode(text, out_type=str)
        ids, unk = self._ids_of_pieces, self.unk
        return [ids.get(piece, unk) for piece in pieces]

    @cached_property
    def _by_models_code(self) -> dict[str, str]:
        codes = (code_in_tag(self.symbols[tag]) for tag in self.tags)
        # A bare code means what users mean by it: M2M-100's `mn` is Cyrillic, and theirs is not.
        named = zip(codes, self.languages, strict=True)
        return {code: language for code, language in named if code and not language.startswith(f"{code}_")}

    @cached_property
    def _for_targets(self) -> "ListedTokenizer":
        return replace(self, model=self.target_model, target_model=b"")

    @cached_property
    def _ids_of_pieces(self) -> dict[str, int]:
        return {piece: index for index, piece in self.pieces_by_id.items()}

    @cached_property
    def _our_ids(self) -> list[int]:
        pieces = self.processor.id_to_piece(list(range(len(self.processor))))
        return [self._ids_of_pieces.get(piece, self.unk) for piece in pieces]

    @cached_property
    def _is_text(self) -> "np.ndarray":
        import numpy as np

        return np.isin(np.arange(len(self)), self.controls, invert=True)

    @cached_property
    def _bytes(self) -> list[bytes]:
        spelled, byte_ids = [b""] * len(self), set(self.byte_ids)
        spelled[self.unk] = (" " * (self.cutting == "spaces") + "\ufffd").encode()
        for index, piece in self.pieces_by_id.items():
            if self.cutting == "sentencepiece":
                spelled[index] = piece_bytes(piece, index in byte_ids)
            else:
                spelled[index] = f" {piece}".encode() if self.cutting == "spaces" else byte_level.to_bytes(piece)
        return spelled

    @cached_property
    def _added_prefix(self) -> bytes:
        return b" " if self.cutting == "spaces" else super()._added_prefix

    @cached_property
    def _squeezes_spaces(self) -> bool:
        return self.cutting == "sentencepiece" and not self.processor.normalize("a ").endswith(SPACE_MARK)


def symbol_of(piece: str) -> str:
    """How a listing spells one of SentencePiece's pieces."""
    return piece if piece.startswith("<0x") and piece in BYTE_PIECES else escape(piece)
