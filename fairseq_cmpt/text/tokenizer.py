"""The tokenizer: a table of ids, with a segmenter. It alone knows the special ids and the languages' tags."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sentencepiece import SentencePieceProcessor

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.framing import FRAMINGS, SOURCE_TAG, TARGET_TAG, TEXT, Frame
from fairseq_cmpt.text.model_codes import code_in_tag, models_code, users_code
from fairseq_cmpt.text.normalization import normalize, ordered_rules
from fairseq_cmpt.text.segmenters import BYTE_ALPHABET, BYTE_PIECES, SEGMENTERS, Piece, Segmenter, text_pieces_of
from fairseq_cmpt.text.transforms import TRANSFORMS

if TYPE_CHECKING:
    import numpy as np

SPECIALS, MASK = ("<s>", "<pad>", "</s>", "<unk>"), "<mask>"
UNKNOWN = SPECIALS[3]
_BERTS_SPECIALS = ("[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]")
MODEL_FILE, TOKENIZER_FILE, DICTIONARY_FILE = "sentencepiece.model", "vocabulary.json", "dict.txt"
WORDPIECE_FILE = "vocab.txt"
_MODEL_FILES = {"model": MODEL_FILE, "target_model": "target.model"}  # by field; the others are in `TOKENIZER_FILE`
_UNLISTED_FIELDS = ("model", "languages", "normalization", "transforms", "framing")
NO_SOURCE_LANGUAGE = "this model must be told the language that it reads; name it with --from"

# fairseq splits at any white space and reads `</s>` as a control id, so it is shown these as <U+202F>.
_UNSAFE_FOR_FAIRSEQ = re.compile(r"[\s\x00-\x1f\ufeff]|<(?=.)", re.DOTALL)
_ESCAPE = re.compile(r"<U\+([0-9A-F]{4})>")
_LANGUAGES_IN_A_MESSAGE = 12


@dataclass(frozen=True, repr=False)
class Tokenizer:
    """Turns text into ids and back.

    Without a `listing`, the ids are fairseq's four specials, the pieces of `model`, `<mask>`, then the tags. That is
    XLM-R's layout with tags added, so a new language moves no id. A vocabulary that was imported, or has grown, lists
    its ids instead, and whatever is added goes at the end.
    """

    model: bytes  # the serialised SentencePiece model
    languages: tuple[str, ...] = ()
    normalization: tuple[str, ...] = ()
    transforms: tuple[str, ...] = ()  # names in `TRANSFORMS`, which text goes through before it comes here
    framing: str = "cmpt"  # a name in `FRAMINGS`

    listing: str = ""  # each id's symbol, one a line
    controls: tuple[int, ...] = ()  # the listed ids that stand for no text
    tags: tuple[int, ...] = ()  # the listed id of each of `languages`
    any_tag: int | None = None  # stands for every language, in a model that names none
    cutting: str = "sentencepiece"  # a name in `SEGMENTERS`
    target_model: bytes = b""  # segments `target_languages`, if Marian or fairseq has a second model
    target_languages: tuple[str, ...] = ()
    # If a model had a vocabulary for each side: the ids that its encoder never had, and those its decoder never had.
    unread: tuple[int, ...] = ()
    unwritten: tuple[int, ...] = ()
    wordpiece: dict[str, bool | None] | None = None  # BERT's options. Its vocabulary serves an encoder alone.

    bos, pad, eos, unk = range(4)

    def __post_init__(self) -> None:
        if unknown := ({*self.transforms} - TRANSFORMS.keys()) | ({self.framing} - FRAMINGS.keys()):
            raise UserError(f"this model needs {', '.join(sorted(unknown))}, which this fairseq_cmpt lacks; upgrade it")
        if self.listing:
            bos, *needed = _BERTS_SPECIALS[:4] if self.wordpiece else SPECIALS
            if missing := [symbol for symbol in needed if symbol not in self.ids]:
                raise UserError(f"this vocabulary lacks {', '.join(missing)}, which every family that is read has")
            pad, eos, unk = (self.ids[symbol] for symbol in needed)
            vars(self).update(bos=self.ids.get(bos, pad), pad=pad, eos=eos, unk=unk)

    def __len__(self) -> int:
        return len(self.symbols)

    def __repr__(self) -> str:
        return f"Tokenizer({self.fingerprint}, languages={self.languages})"

    def __reduce__(self) -> tuple[type, tuple]:
        return Tokenizer, astuple(self)

    # Making and storing

    @staticmethod
    def of_sentencepiece(path: Path, normalization: tuple[str, ...] = ()) -> "Tokenizer":
        tokenizer = Tokenizer(path.read_bytes(), normalization=normalization)
        try:
            tokenizer.processor.encode("a")
        except RuntimeError:
            raise UserError(f"{path} is no SentencePiece model; name a .model file or a folder") from None
        return tokenizer

    @staticmethod
    def of_pieces(model: bytes, pieces: Sequence[str], controls: Iterable[int], **more: Any) -> "Tokenizer":
        """Makes a listed tokenizer from each id's SentencePiece text, or its name if it is in `controls`."""
        controls = set(controls)
        symbols = (piece if index in controls else symbol_of(piece) for index, piece in enumerate(pieces))
        return Tokenizer(model, listing="\n".join(symbols), controls=tuple(sorted(controls)), **more)

    @staticmethod
    def of_wordpieces(listing: str, wordpiece: dict[str, bool | None]) -> "Tokenizer":
        """Makes BERT's tokenizer. `listing` is the text of its vocab.txt."""
        symbols = listing.split("\n")
        if missing := [symbol for symbol in _BERTS_SPECIALS if symbol not in symbols]:
            raise UserError(f"{WORDPIECE_FILE} lacks {', '.join(missing)}, so it is no vocabulary of BERT's")
        controls = tuple(sorted(map(symbols.index, _BERTS_SPECIALS)))
        return Tokenizer(b"", (), (), (), "bert", listing, controls, cutting="wordpiece", wordpiece=wordpiece)

    @staticmethod
    def of_fields(stored: dict[str, Any]) -> "Tokenizer":
        """Rebuilds a tokenizer from `stored_fields`, or from their JSON."""
        if "wordpiece" in stored:
            return Tokenizer.of_wordpieces(stored["listing"], stored["wordpiece"])
        given: dict[str, Any] = {field.name: stored[field.name] for field in fields(Tokenizer) if field.name in stored}
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        return Tokenizer(**{"model": b"", **given, "normalization": ordered_rules(stored["normalization"])})

    def stored_fields(self) -> dict[str, Any]:
        """Returns the fields to store, without empty bytes, whose pickle a safe load would refuse."""
        stored = {name: value for name, value in asdict(self).items() if value != b"" and name != "wordpiece"}
        if self.wordpiece:
            return {"listing": self.listing, "wordpiece": self.wordpiece}
        return stored if self.listing else {name: stored[name] for name in _UNLISTED_FIELDS}

    @staticmethod
    def load(folder: Path, may_be_berts: bool = False) -> "Tokenizer":
        if not (folder / TOKENIZER_FILE).is_file():
            raise UserError(f"{folder} has no {TOKENIZER_FILE}; name a data folder or a model folder")
        stored = read_json(folder / TOKENIZER_FILE)
        if is_berts := "wordpiece" in stored:
            if not may_be_berts:
                raise UserError(f"{folder} has BERT's vocabulary, which serves tagging and NLI only; start from XLM-R")
            stored["listing"] = (folder / WORDPIECE_FILE).read_bytes().decode()
        models = {name: (folder / file).read_bytes() for name, file in _MODEL_FILES.items() if (folder / file).exists()}
        tokenizer = Tokenizer.of_fields(stored | models)
        if tokenizer.fingerprint != stored["fingerprint"]:
            path = folder / (WORDPIECE_FILE if is_berts else MODEL_FILE)
            raise UserError(f"{path} does not match {TOKENIZER_FILE} beside it; restore both")
        return tokenizer

    def save(self, folder: Path) -> None:
        stored = self.stored_fields()
        for name in stored.keys() & _MODEL_FILES.keys():
            (folder / _MODEL_FILES[name]).write_bytes(stored.pop(name))
        if self.wordpiece:
            (folder / WORDPIECE_FILE).write_bytes(stored.pop("listing").encode())
        else:
            (folder / DICTIONARY_FILE).write_text(self.fairseq_dictionary(), encoding="utf-8")
        write_json(folder / TOKENIZER_FILE, {"fingerprint": self.fingerprint, **stored})

    @cached_property
    def fingerprint(self) -> str:
        """A hash of how text becomes ids. Tags at the end are left out, because adding one changes no id."""
        if self.wordpiece:
            text = self.listing + json.dumps(self.wordpiece, sort_keys=True)
        elif self.listing:
            symbols = self.symbols[: max(self.pieces_by_id, default=0) + 1]
            text = "\n".join([*self.normalization, *self.transforms, self.framing, self.cutting, *symbols])
        else:
            text = ",".join([*self.normalization, *self.transforms, *{self.framing} - {Tokenizer.framing}])
        return hashlib.sha256(self.model + self.target_model + text.encode()).hexdigest()[:16]

    def fairseq_dictionary(self) -> str:
        """Returns the text of dict.txt. It omits the special tokens if they are where fairseq puts its own."""
        skipped = len(SPECIALS) if tuple(self.symbols[: len(SPECIALS)]) == SPECIALS else 0
        return "".join(f"{symbol} 1\n" for symbol in self.symbols[skipped:])

    # Growing

    def listed(self) -> "Tokenizer":
        """Returns a tokenizer with the same ids in an explicit `listing`, so that it can grow."""
        if self.listing:
            return self
        tags = tuple(map(self.tag, self.languages))
        return replace(self, listing="\n".join(self.symbols), controls=tuple(self.control_ids), tags=tags)

    def with_pieces(self, pieces: Iterable[str], **changes: Any) -> "Tokenizer":
        """Returns a tokenizer with the new `pieces` appended. `changes` may replace fields, such as `model`."""
        new = [symbol for symbol in dict.fromkeys(map(symbol_of, pieces)) if symbol not in self.ids]
        return replace(self.listed(), listing="\n".join([*self.symbols, *new]), **changes)

    def writing_only(self, language: str) -> "Tokenizer":
        """Names the one target language of a model that has no tags."""
        assert self.any_tag is not None
        return replace(self, languages=(language,), tags=(self.any_tag,), target_languages=(language,))

    def with_languages(self, languages: Iterable[str]) -> "Tokenizer":
        """Returns a tokenizer with a tag for each of `languages`, and with `<mask>`, which some families lack."""
        new = sorted({code for code in languages if self.own_code(code) not in self.languages})
        if not self.listing:
            return replace(self, languages=(*self.languages, *new))
        symbols = [*self.symbols, *{MASK} - self.ids.keys(), *(f"<lang:{code}>" for code in new)]
        return replace(
            self,
            listing="\n".join(symbols),
            controls=(*self.controls, *range(len(self), len(symbols))),
            languages=(*self.languages, *new),
            tags=(*self.tags, *range(len(symbols) - len(new), len(symbols))),
            unread=(),
            unwritten=(),
        )

    # The table of ids

    @cached_property
    def symbols(self) -> list[str]:
        """Each id's name, with the characters that fairseq would misread escaped."""
        if self.listing:
            return self.listing.removesuffix("\n").split("\n")
        tags = (f"<lang:{language}>" for language in self.languages)
        return [*SPECIALS, *map(symbol_of, text_pieces_of(self.processor)), MASK, *tags]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    @cached_property
    def pieces_by_id(self) -> dict[int, str]:
        """The segmenter's spelling of each id that stands for text."""
        controls = set(self.control_ids)
        return {
            index: _ESCAPE.sub(lambda match: chr(int(match[1], 16)), symbol) if "<U+" in symbol else symbol
            for index, symbol in enumerate(self.symbols)
            if index not in controls
        }

    @property
    def mask(self) -> int:
        if (mask := self.ids.get(_BERTS_SPECIALS[-1] if self.wordpiece else MASK)) is None:
            raise UserError("this vocabulary has no <mask>; pass --mask-rate 0, or prepare the text with cmpt prepare")
        return mask

    @cached_property
    def control_ids(self) -> list[int]:
        """The ids that stand for no text: special tokens and tags."""
        return list(self.controls) if self.listing else [*range(len(SPECIALS)), *range(self.mask, len(self))]

    @cached_property
    def banned_ids(self) -> list[int]:
        """The ids that no translation may hold: control ids except `</s>`, line breaks, and source-only pieces."""
        breaks = [index for index, spelled in enumerate(self._bytes) if re.search(b"[\0\n\r]", spelled)]
        return sorted({*self.control_ids, *breaks, *self.unwritten} - {self.eos})

    @cached_property
    def unread_ids(self) -> set[int]:
        """The ids that the encoder cannot read: `<unk>`, and target-only pieces."""
        return {self.unk, *self.unread}

    @property
    def byte_ids(self) -> list[int]:
        return self._segmenter.byte_ids

    @cached_property
    def added_ids(self) -> Sequence[int]:
        """The ids of the pieces that fine-tuning added to an imported vocabulary. They follow the bytes."""
        if self.cutting != "byte_level":
            return range(max(self.byte_ids, default=len(self)), len(self))
        first = max(map(self.processor.piece_to_id, BYTE_ALPHABET)) + 1
        added = self.processor.id_to_piece(list(range(first, len(self.processor))))
        return [self._segmenter.ids.get(piece, self.unk) for piece in added]

    def is_text(self, ids: "np.ndarray") -> "np.ndarray":
        """Marks the ids that are pieces of text, and not special tokens or tags."""
        return self._is_text[ids]

    @cached_property
    def _is_text(self) -> "np.ndarray":
        import numpy as np

        return np.isin(np.arange(len(self)), self.control_ids, invert=True)

    # Languages, and the frames around a sentence

    def own_code(self, language: str) -> str:
        """Returns the code under which `languages` lists a language. An imported model may know it by several."""
        if language in self.languages or not self.listing:
            return language
        if code := models_code(language, self._by_models_code):
            return self._by_models_code[code]
        return short if self.has_imported_tag(short := users_code(language)) else language

    def has_imported_tag(self, language: str) -> bool:
        """True if the language has an imported model's own tag, and not one that we added."""
        return language in self.languages and "<lang:" not in self.symbols[self.tag(language)]

    def tag(self, language: str) -> int:
        if (code := self.own_code(language)) in self.languages:
            return (self.tags or range(self.mask + 1, len(self)))[self.languages.index(code)]
        if self.any_tag is not None and not self.languages:
            return self.any_tag
        known, base = ", ".join(self.languages), users_code(language).split("_")[0]
        if self.listing:
            if near := [
                f"{one} ({self.symbols[self.tag(one)]})" for one in self.languages if one.split("_")[0] == base
            ]:
                known = f"it only in another script: {', '.join(near)}"
            elif len(self.languages) > _LANGUAGES_IN_A_MESSAGE:
                known = f"{len(self.languages)}, which its README.md lists"
            known += ". cmpt train --init-from teaches a model a new one"
        raise UserError(f"unknown language {language!r}; the vocabulary has {known}")

    @cached_property
    def _by_models_code(self) -> dict[str, str]:
        codes = (code_in_tag(self.symbols[tag]) for tag in self.tags)
        # Skip a code that means something else to users: M2M-100's `mn` is Cyrillic, and ours is not.
        named = zip(codes, self.languages, strict=True)
        return {code: language for code, language in named if code and not language.startswith(f"{code}_")}

    def source_frame(self, to: str | None = None, source: str | None = None) -> Frame:
        """Returns the ids around a source. Without `to`, it is for the encoder alone, and tags may be left out."""
        if to and not source and self.needs_source_language:
            raise UserError(NO_SOURCE_LANGUAGE)
        return self._frame(FRAMINGS[self.framing].source, to, source)

    def second_frame(self) -> Frame:
        """Returns the ids around the second sentence of a pair, which follows the first in the encoder."""
        return self._frame(FRAMINGS[self.framing].second_sentence, None)

    def target_frame(self, to: str) -> Frame:
        """Returns the ids around a target. The decoder starts on the first, and learns to write all the others."""
        return self._frame((*FRAMINGS[self.framing].target_start, TEXT, "</s>"), to)

    @property
    def needs_source_language(self) -> bool:
        return SOURCE_TAG in FRAMINGS[self.framing].source

    @property
    def target_start_size(self) -> int:
        return len(FRAMINGS[self.framing].target_start)

    @property
    def framing_size(self) -> int:
        """The positions that a sentence needs beyond its pieces, in whichever stack needs more."""
        return max(len(FRAMINGS[self.framing].source) - 1, self.target_start_size)

    def _frame(self, symbols: tuple[str, ...], to: str | None, source: str | None = None) -> Frame:
        def ids(part: tuple[str, ...]) -> list[int]:
            languages = {TARGET_TAG: to, SOURCE_TAG: source}
            wanted = [symbol for symbol in part if languages.get(symbol, symbol)]
            return [self.tag(code) if (code := languages.get(symbol)) else self.ids[symbol] for symbol in wanted]

        return Frame(ids(symbols[: symbols.index(TEXT)]), ids(symbols[symbols.index(TEXT) + 1 :]))

    # Text to ids, and back

    def for_language(self, language: str) -> "Tokenizer":
        """Returns the tokenizer for a language: this one, unless an import has a second model for its targets."""
        return self._for_targets if self.target_model and self.own_code(language) in self.target_languages else self

    def encode(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        rules = self.normalization
        return self._segmenter.encode([normalize(text, rules) for text in texts] if rules else texts)

    def encode_with_offsets(self, text: str) -> list[Piece]:
        """Returns the pieces of normalised text, with their spans. A literal U+2581 is read as a space."""
        return self._segmenter.encode_with_offsets(text)

    def decode(self, ids: Iterable[int]) -> str:
        """Returns the text of `ids`. Control ids are left out; an unknown piece and broken bytes become U+FFFD."""
        spelled = b"".join(map(self._bytes.__getitem__, ids))
        text = spelled.removeprefix(self._segmenter.prefix).decode(errors="replace")
        return text.strip(" ") if self._segmenter.squeezes_spaces else text

    def piece_text(self, index: int) -> str:
        """One piece, with the space before it if it starts a word."""
        return self._bytes[index].decode(errors="replace")

    def spell(self, ids: Iterable[int]) -> str:
        """The line that `fairseq-preprocess` turns into these ids."""
        return " ".join(map(self.symbols.__getitem__, ids))

    @property
    def is_lossless(self) -> bool:
        """True if every text survives encoding and decoding unchanged."""
        are_targets = not self.target_model or self._for_targets.is_lossless
        return self._segmenter.is_lossless and not self.unread and are_targets

    @property
    def sentencepiece_models(self) -> dict[str, bytes]:
        """The tokenizer's SentencePiece models, none to two, by the name of their field."""
        return {name: model for name in _MODEL_FILES if (model := getattr(self, name))}

    @cached_property
    def processor(self) -> SentencePieceProcessor:
        return SentencePieceProcessor(model_proto=self.model)

    @cached_property
    def _segmenter(self) -> Segmenter:
        ids = {piece: index for index, piece in self.pieces_by_id.items()}
        return SEGMENTERS[self.cutting](self.processor if self.model else self.wordpiece, ids, self.unk)

    @cached_property
    def _for_targets(self) -> "Tokenizer":
        return replace(self, model=self.target_model, target_model=b"")

    @cached_property
    def _bytes(self) -> list[bytes]:
        spelled = [b""] * len(self)
        spelled[self.unk] = self._segmenter.unknown_text.encode()
        for index, piece in self.pieces_by_id.items():
            spelled[index] = self._segmenter.to_bytes(piece)
        return spelled


def symbol_of(piece: str) -> str:
    """Returns a piece's symbol in the table of ids, with unsafe characters escaped like <U+202F>."""
    if piece.startswith("<0x") and piece in BYTE_PIECES:
        return piece
    return _UNSAFE_FOR_FAIRSEQ.sub(lambda match: f"<U+{ord(match[0]):04X}>", piece)
