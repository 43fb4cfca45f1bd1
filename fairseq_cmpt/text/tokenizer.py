"""One tokenizer for all languages: text to ids and back, unchanged. It alone knows the special ids."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sentencepiece import SentencePieceProcessor

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.framing import FRAMINGS, SOURCE_TAG, TARGET_TAG, TEXT, Frame
from fairseq_cmpt.text.normalization import normalize, ordered_rules
from fairseq_cmpt.text.transforms import TRANSFORMS

if TYPE_CHECKING:
    import numpy as np

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
PADDING, UNKNOWN = SPECIALS[1], SPECIALS[3]
MODEL_FILE, SETTINGS_FILE, DICTIONARY_FILE = "sentencepiece.model", "vocabulary.json", "dict.txt"
_MODEL_FILES = {"model": MODEL_FILE, "target_model": "target.model"}  # by field; the others are in `SETTINGS_FILE`

NO_SOURCE_LANGUAGE = "this model must be told the language that it reads; name it with --from"

SPACE_MARK = "▁"
BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(256))
# fairseq splits at any white space and reads `</s>` as a control id, so it is shown these as <U+202F>.
_UNSAFE_FOR_FAIRSEQ = re.compile(r"[\s\x00-\x1f\ufeff]|<(?=.)", re.DOTALL)


class Piece(NamedTuple):
    id: int
    start: int  # in characters of the text
    end: int


@dataclass(frozen=True)
class Tokenizer:
    """Ids are fairseq's four specials, the pieces, `<mask>`, then one tag per language.

    That is XLM-R's layout with the tags added, and a new language moves no id.
    """

    model: bytes
    languages: tuple[str, ...] = ()
    normalization: tuple[str, ...] = ()
    transforms: tuple[str, ...] = ()  # names in `TRANSFORMS`, which text goes through before it comes here
    framing: str = "cmpt"  # a name in `FRAMINGS`

    bos, pad, eos, unk, first_piece = range(5)

    def __post_init__(self) -> None:
        if unknown := ({*self.transforms} - TRANSFORMS.keys()) | ({self.framing} - FRAMINGS.keys()):
            raise UserError(f"this model needs {', '.join(sorted(unknown))}, which this fairseq_cmpt lacks; upgrade it")

    @classmethod
    def load(cls, folder: Path) -> "Tokenizer":
        if not (folder / SETTINGS_FILE).is_file():
            raise UserError(f"{folder} has no {SETTINGS_FILE}; name a data folder or a model folder")
        settings = read_json(folder / SETTINGS_FILE)
        if "wordpiece" in settings:
            raise UserError(f"{folder} has BERT's vocabulary, which serves tagging and NLI only; start from XLM-R")
        models = {name: (folder / file).read_bytes() for name, file in _MODEL_FILES.items() if (folder / file).exists()}
        tokenizer = cls.of_fields(settings | models)
        if tokenizer.fingerprint != settings["fingerprint"]:
            raise UserError(f"{folder / MODEL_FILE} does not match {SETTINGS_FILE} beside it; restore both")
        return tokenizer

    @staticmethod
    def of_fields(stored: dict[str, Any]) -> "Tokenizer":
        """From `asdict` of one, or from that as JSON."""
        from fairseq_cmpt.text.listed import ListedTokenizer

        kind = ListedTokenizer if "listing" in stored else Tokenizer
        given: dict[str, Any] = {field.name: stored[field.name] for field in fields(kind) if field.name in stored}
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        given.setdefault("model", b"")
        given["normalization"] = ordered_rules(stored["normalization"])
        return kind(**given)

    @classmethod
    def of_sentencepiece(cls, path: Path, normalization: tuple[str, ...] = ()) -> "Tokenizer":
        tokenizer = cls(path.read_bytes(), normalization=normalization)
        try:
            tokenizer.encode("a")
        except RuntimeError:
            raise UserError(f"{path} is no SentencePiece model; name a .model file or a folder") from None
        return tokenizer

    def save(self, folder: Path) -> None:
        settings = asdict(self)
        for name, file in _MODEL_FILES.items():
            if model := settings.pop(name, None):
                (folder / file).write_bytes(model)
        (folder / DICTIONARY_FILE).write_text(self.fairseq_dictionary(), encoding="utf-8")
        write_json(folder / SETTINGS_FILE, {"fingerprint": self.fingerprint, **settings})

    def __len__(self) -> int:
        return len(self.symbols)

    def __repr__(self) -> str:
        return f"Tokenizer({self.fingerprint}, languages={self.languages})"

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), astuple(self)

    @cached_property
    def fingerprint(self) -> str:
        """Names how text becomes ids. Languages are left out, because adding one changes no id."""
        steps = [*self.normalization, *self.transforms, *{self.framing} - {Tokenizer.framing}]
        return hashlib.sha256(self.model + ",".join(steps).encode()).hexdigest()[:16]

    @cached_property
    def symbols(self) -> list[str]:
        """Each id's name, in a spelling that fairseq cannot damage."""
        pieces = [piece if is_byte else escape(piece) for piece, is_byte in self.pieces]
        return [*SPECIALS, *pieces, "<mask>", *(f"<lang:{language}>" for language in self.languages)]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    @cached_property
    def pieces(self) -> list[tuple[str, bool]]:
        """SentencePiece's own spelling of the ids from 4 on, and whether each stands for one raw byte."""
        return [(self.processor.id_to_piece(i), self.processor.is_byte(i)) for i in self.text_piece_ids]

    @cached_property
    def byte_ids(self) -> list[int]:
        return [index for index, (_, is_byte) in enumerate(self.pieces, self.first_piece) if is_byte]

    @cached_property
    def banned_ids(self) -> list[int]:
        """What no translation may hold: control ids, and anything that would break its line."""
        breaks = [index for index, spelled in enumerate(self._bytes) if re.search(b"[\0\n\r]", spelled)]
        return sorted({*self.control_ids, *breaks} - {self.eos})

    @cached_property
    def control_ids(self) -> list[int]:
        """Those that stand for no text."""
        return [*range(self.first_piece), *range(self.mask, len(self))]

    @cached_property
    def unread_ids(self) -> set[int]:
        """Those that tell the encoder only that something unknown stood there."""
        return {self.unk}

    @cached_property
    def is_lossless(self) -> bool:
        """True of our own models: they have byte pieces, keep white space and fold no character."""
        probe = " " + "".join(map(chr, [*range(1, 0xD800), *range(0xF900, 0x10000)])) + "  "
        return self.processor.normalize(probe).endswith(probe.replace(" ", SPACE_MARK)) and bool(self.byte_ids)

    @property
    def mask(self) -> int:
        return self.first_piece + len(self.pieces)

    def tag(self, language: str) -> int:
        if language not in self.languages:
            raise UserError(f"unknown language {language!r}; the vocabulary has {', '.join(self.languages)}")
        return self.mask + 1 + self.languages.index(language)

    def own_code(self, language: str) -> str:
        """The name under which `languages` lists a language, if an imported model knows it by several."""
        return language

    def came_with(self, language: str) -> bool:
        """Whether one of `languages` has an imported model's own tag."""
        return False

    def for_language(self, language: str) -> "Tokenizer":
        """The one that encodes text of this language: this one, unless an imported model cuts its targets apart."""
        return self

    def with_languages(self, languages: Iterable[str]) -> "Tokenizer":
        return replace(self, languages=(*self.languages, *sorted(set(languages) - set(self.languages))))

    def fairseq_dictionary(self) -> str:
        return "".join(f"{symbol} 1\n" for symbol in self.symbols[self.first_piece :])

    def spell(self, ids: Iterable[int]) -> str:
        """The line that `fairseq-preprocess` turns into these ids."""
        symbols = self.symbols
        return " ".join([symbols[index] for index in ids])

    def encode(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        texts = [normalize(text, self.normalization) for text in texts] if self.normalization else list(texts)
        # For a list, SentencePiece starts a thread, which takes longer than a few sentences do.
        segmented = (
            self.processor.encode(texts, num_threads=-1) if len(texts) > 64 else map(self.processor.encode, texts)
        )
        our_ids = self._our_ids
        return [
            self._encode_with_space_marks(text)
            if SPACE_MARK in text and self.byte_ids
            else [our_ids[piece] for piece in pieces]
            for text, pieces in zip(texts, segmented, strict=True)
        ]

    def encode_with_offsets(self, text: str) -> list[Piece]:
        """For text that is already normalised. A literal U+2581 is read as a space."""
        found = self.processor.encode(text, return_type="offset_mapping")
        return [Piece(self._our_ids[index], *span) for index, span in zip(found["ids"], found["offsets"], strict=True)]

    def source_frame(self, to: str | None = None, source: str | None = None) -> Frame:
        """Around what the encoder reads. Without `to` it is not for translating, and a tag may be left out."""
        if to and not source and self.needs_source_language:
            raise UserError(NO_SOURCE_LANGUAGE)
        return self._frame(FRAMINGS[self.framing].source, to, source)

    @property
    def needs_source_language(self) -> bool:
        return SOURCE_TAG in FRAMINGS[self.framing].source

    def second_frame(self) -> Frame:
        """Around the second sentence of a pair, which follows the first in the encoder."""
        return self._frame(FRAMINGS[self.framing].second_sentence, None)

    def target_frame(self, to: str) -> Frame:
        """The decoder starts on the first id, and learns to write all the others."""
        return self._frame((*FRAMINGS[self.framing].target_start, TEXT, "</s>"), to)

    @property
    def target_start_size(self) -> int:
        return len(FRAMINGS[self.framing].target_start)

    @property
    def framing_size(self) -> int:
        """The positions that a sentence needs beyond its pieces, in whichever stack needs more."""
        return max(len(FRAMINGS[self.framing].source) - 1, self.target_start_size)

    def is_text(self, ids: "np.ndarray") -> "np.ndarray":
        """Which ids are pieces, and no special token or tag."""
        return (ids >= self.first_piece) & (ids < self.mask)

    def decode(self, ids: Iterable[int]) -> str:
        """Control ids are left out; an unknown piece and a broken byte sequence become U+FFFD."""
        spelled = b"".join(map(self._bytes.__getitem__, ids))
        return spelled.removeprefix(self._added_prefix).decode(errors="replace")

    def piece_text(self, index: int) -> str:
        """One piece, with the space before it if it starts a word."""
        return self._bytes[index].decode(errors="replace")

    @cached_property
    def processor(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(model_proto=self.model)

    @cached_property
    def text_piece_ids(self) -> list[int]:
        """SentencePiece's ids of the pieces that stand for text."""
        model = self.processor
        return [i for i in range(len(model)) if not (model.is_control(i) or model.is_unknown(i))]

    def _frame(self, symbols: tuple[str, ...], to: str | None, source: str | None = None) -> Frame:
        def ids(part: tuple[str, ...]) -> list[int]:
            languages = {TARGET_TAG: to, SOURCE_TAG: source}
            wanted = [symbol for symbol in part if languages.get(symbol, symbol)]
            return [self.tag(code) if (code := languages.get(symbol)) else self.ids[symbol] for symbol in wanted]

        return Frame(ids(symbols[: symbols.index(TEXT)]), ids(symbols[symbols.index(TEXT) + 1 :]))

    def _encode_with_space_marks(self, text: str) -> list[int]:
        """SentencePiece takes a literal U+2581 for a space, so a newline holds its place, then its bytes do."""
        originals = iter(re.findall(f"[{SPACE_MARK}\n]", text))
        ids: list[int] = []
        for piece in self.processor.encode(text.replace(SPACE_MARK, "\n")):
            if self._our_ids[piece] == self.byte_ids[ord("\n")]:
                ids.extend(self.byte_ids[byte] for byte in next(originals).encode())
            else:
                ids.append(self._our_ids[piece])
        return ids

    @cached_property
    def _our_ids(self) -> list[int]:
        ours = {theirs: index for index, theirs in enumerate(self.text_piece_ids, self.first_piece)}
        return [ours.get(theirs, self.unk) for theirs in range(len(self.processor))]

    @cached_property
    def _bytes(self) -> list[bytes]:
        spelled = [piece_bytes(*piece) for piece in self.pieces]
        return [b"", b"", b"", "\ufffd".encode(), *spelled] + [b""] * (1 + len(self.languages))

    @cached_property
    def _added_prefix(self) -> bytes:
        return b" " if self.processor.normalize("a").startswith(SPACE_MARK) else b""


def piece_bytes(piece: str, is_byte: bool) -> bytes:
    """What a SentencePiece piece stands for."""
    return bytes.fromhex(piece[3:5]) if is_byte else piece.replace(SPACE_MARK, " ").encode()


def escape(piece: str) -> str:
    """A piece of text as a symbol."""
    return _UNSAFE_FOR_FAIRSEQ.sub(lambda match: f"<U+{ord(match[0]):04X}>", piece)
