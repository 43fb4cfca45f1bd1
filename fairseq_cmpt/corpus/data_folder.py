"""Opens a data folder, ours or stock fairseq's: a vocabulary, and binarised text under fairseq's usual names."""

import re
import zlib
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_cmpt.corpus.report import REPORT_FILE, TEXT_FOLDER
from fairseq_cmpt.corpus.stock_folder import StockDictionaries
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.languages import CODE, Direction
from fairseq_cmpt.text.lexicon import Lexicon, learn_lexicon, mean_lexicon
from fairseq_cmpt.text.tokenizer import TOKENIZER_FILE, Tokenizer
from fairseq_cmpt.text.transforms import transform_for_training
from fairseq_cmpt.text.word_list import Learnt, Pair, WordList, learn_words
from fairseq_cmpt.text.words import WordSplitter

TAUGHT, BACK_TRANSLATED = "taught", "back_translated"  # in place of the split, for pairs that a model wrote
DICTIONARY = "dictionary"  # in place of the split, for the entries of --dictionary
# An update's training text ends with these two parts. A folder's name cannot hold the slash.
EARLIER_CORRECTIONS, NEW_CORRECTIONS = "corrections/earlier", "corrections/new"
# Word links to learn from: for all language pairs together, and the least for one.
_LEXICON_LINKS, _LEAST_LINKS = 12_000_000, 500_000
_MOST_PAIRS = 50_000  # for the word list
_NOVELTY_SLACK = 0.02  # or one new word would be much, in a text that has very few
_INDEX_NAME = re.compile(rf"(?P<split>[^.]+)(\.(?P<a>{CODE})-(?P<b>{CODE}))?\.(?P<language>{CODE})")

CorpusSizes = Sequence[tuple[str, int]]  # each corpus of a text with its lines, in their stored order


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stock = None if (path / TOKENIZER_FILE).exists() else StockDictionaries.of(path)
        self.tokenizer = self._stock.own_tokenizer() if self._stock else Tokenizer.load(path)
        self._prefixes = {_in_our_case(file.stem): file.with_suffix("") for file in sorted(path.glob("*.idx"))}
        self._names = [name for stem in self._prefixes if (name := _INDEX_NAME.fullmatch(stem))]
        for dictionary in () if self._stock else path.glob("dict.*.txt"):
            if not self.tokenizer.fairseq_dictionary().startswith(dictionary.read_text(encoding="utf-8")):
                raise UserError(f"{dictionary} is a foreign vocabulary; binarise with --srcdict {path}/dict.txt")

    @property
    def is_stock(self) -> bool:
        return self._stock is not None

    def read_as(self, tokenizer: Tokenizer) -> bool:
        """Switches a stock folder to the ids of `tokenizer`, if that has its pieces. Returns whether it did."""
        if fits := self._stock is not None and self._stock.fits(tokenizer):
            self.tokenizer = tokenizer
        return fits

    def pairs(self, split: str) -> list[Direction]:
        return list(dict.fromkeys((n["a"], n["b"]) for n in self._names if n["split"] == split and n["a"]))

    def has(self, split: str, direction: Direction) -> bool:
        return direction in self.pairs(split) or direction[::-1] in self.pairs(split)

    def parallel(self, split: str, direction: Direction) -> tuple[IndexedText, IndexedText | None]:
        """Returns the source and the target, or None for a target that was not binarised. bo-zh serves zh-bo too."""
        if not self.has(split, direction):
            available = ", ".join(map("-".join, self.pairs(split))) or "no pair"
            raise UserError(f"{self.path} has no {split} text for {'-'.join(direction)}; it has {available}")
        pair = self._as_stored(split, direction)
        source, target = (f"{split}.{'-'.join(pair)}.{language}" for language in direction)
        if target not in self._prefixes:
            return self._sentences(source), None
        sides = self._sentences(source), self._sentences(target)
        if len(sides[0]) != len(sides[1]):
            sizes = [f"{side.prefix} has {len(side)}" for side in sides]
            raise UserError(f"{sizes[0]} lines but {sizes[1]}; binarise again")
        return sides

    def corpus_sizes(self, split: str, direction: Direction) -> CorpusSizes:
        texts = read_json(path).get("texts", {}) if (path := self.path / REPORT_FILE).exists() else {}
        text = texts.get("-".join(self._as_stored(split, direction)))
        return text["splits"].get(split, []) if text else []

    def training_parts(self, direction: Direction) -> dict[str, tuple[IndexedText, ...]]:
        """Returns the training text's sides in parts: under "" its corpora, and then an update's corrections."""
        sides, parts = list(filter(None, self.parallel("train", direction))), {}
        sizes, end = dict(self.corpus_sizes("train", direction)), len(sides[0])
        for name in (NEW_CORRECTIONS, EARLIER_CORRECTIONS, ""):
            if (start := end - sizes.get(name, 0) if name else 0) < end:
                parts[name], end = tuple(side.part(slice(start, end)) for side in sides), start
        return dict(reversed(parts.items()))

    def lexicon(self, direction: Direction, split: str = "train") -> Lexicon:
        """Returns the stored lexicon. It is learnt now if there is none, or if the text was binarised again."""
        source, target = self.parallel(split, direction)
        if not target:
            return mean_lexicon([])
        if (path := self._lexicon_path(split, direction)).exists():
            with np.load(path) as stored:
                if stored["checksum"] == self._checksum(split, direction):
                    return Lexicon(*(stored[name] for name in Lexicon._fields))
        entries = [*filter(None, self.parallel(DICTIONARY, direction))] if self.has(DICTIONARY, direction) else []
        return learn_lexicon(source, target, len(self.tokenizer), self._links(split), entries)

    def word_list(self, direction: Direction, split: str = "train") -> WordList:
        """Returns the lexicon of whole words, with the dictionaries' entries. Like `lexicon`, it may be learnt now."""
        entries = self._decoded(DICTIONARY, direction)
        return WordList(direction, self._learnt_words(split, direction), self._word_splitter(direction), entries)

    def save_lexicons(self) -> None:
        """Learns and stores the lexicons of each training pair: of pieces in both directions, and of words."""
        for pair in self.pairs("train"):
            for direction in (pair, pair[::-1]):
                path, checksum = self._lexicon_path("train", direction), self._checksum("train", direction)
                np.savez_compressed(path, checksum=checksum, **self.lexicon(direction)._asdict())
            words = {"checksum": self._checksum("train", pair), **self._learnt_words("train", pair)}
            write_json(self._words_path("train", pair), words)

    def valid_novelty(self, words: WordList) -> float:
        """Returns how much rarer the words of the valid sources are than those of new text like the training text."""
        sources = (source for source, _ in self._decoded("valid", words.direction))
        return (words.novelty("\n".join(sources)) + _NOVELTY_SLACK) / (words.usual_novelty + _NOVELTY_SLACK)

    def held_out_text(self, split: str, direction: Direction) -> list[list[str]]:
        """The sources and any references as the user gave them, or decoded where the folder has only ids."""
        sides = [side for side in self.parallel(split, direction) if side is not None]
        pair = self._as_stored(split, direction)
        paths = [self.path / TEXT_FOLDER / f"{split}.{'-'.join(pair)}.{language}" for language in direction]
        if all(map(Path.exists, paths)):
            texts = [list(read_lines(path)) for path in paths]
            rows = (transform_for_training(row, self.tokenizer.transforms) for row in zip(*texts, strict=False))
            # fairseq-preprocess may have replaced the ids since.
            segmenters = zip(map(self.tokenizer.for_language, direction), zip(*rows, strict=True), strict=False)
            if [segmenter.encode_batch(side) for segmenter, side in segmenters] == list(map(list, sides)):
                return texts
        return [list(map(self.tokenizer.decode, side)) for side in sides]

    def pieces_by_language(self, split: str) -> dict[str, set[int]]:
        pieces: dict[str, set[int]] = {}
        for language, text in self.all_text(split):
            pieces.setdefault(language, set()).update(text.distinct_ids() if len(text) else ())
        return pieces

    def monolingual(self, split: str) -> list[tuple[str, IndexedText]]:
        """Each language's text that has no translation."""
        names = [name for name in self._names if name["split"] == split and not name["a"]]
        return [(name["language"], self._sentences(name[0])) for name in names]

    def all_text(self, split: str) -> list[tuple[str, IndexedText]]:
        """Monolingual text and each side of the parallel text, with its language."""
        names = [name for name in self._names if name["split"] == split]
        return [(name["language"], self._sentences(name[0])) for name in names]

    def _learnt_words(self, split: str, direction: Direction) -> Learnt:
        pair = self._as_stored(split, direction)
        stored = read_json(path) if (path := self._words_path(split, pair)).exists() else {}
        if stored.get("checksum") == self._checksum(split, pair):
            return stored
        return learn_words(pair, self._decoded(split, pair, _MOST_PAIRS), self._word_splitter(pair), self._links(split))

    def _word_splitter(self, pair: Direction) -> WordSplitter:
        """In a script without spaces, the vocabulary's pieces and the dictionaries' entries are the words."""
        pieces = map(self.tokenizer.piece_text, range(len(self.tokenizer)))
        return WordSplitter(chain(pieces, *self._decoded(DICTIONARY, pair)))

    def _decoded(self, split: str, direction: Direction, most: int | None = None) -> list[Pair]:
        source, target = self.parallel(split, direction) if self.has(split, direction) else (None, None)
        if not (source and target):
            return []
        rows = zip(source.evenly_spaced(most), target.evenly_spaced(most), strict=True)
        return [(self.tokenizer.decode(given), self.tokenizer.decode(written)) for given, written in rows]

    def _as_stored(self, split: str, direction: Direction) -> Direction:
        return direction if direction in self.pairs(split) else direction[::-1]

    def _links(self, split: str) -> int:
        return max(_LEXICON_LINKS // len(self.pairs(split)), _LEAST_LINKS)

    def _checksum(self, split: str, direction: Direction) -> int:
        return zlib.crc32(b"".join(side.lengths.tobytes() for side in self.parallel(split, direction) if side))

    def _words_path(self, split: str, pair: Direction) -> Path:
        return self.path / f"{split}.{'-'.join(pair)}.words.json"

    def _lexicon_path(self, split: str, direction: Direction) -> Path:
        return self.path / f"{split}.{'-'.join(direction)}.lexicon.npz"

    def _sentences(self, name: str) -> IndexedText:
        prefix = self._prefixes.get(name, self.path / name)
        return self._stock.sentences(prefix, self.tokenizer) if self._stock else IndexedText(prefix)


def _in_our_case(name: str) -> str:
    """Lower-cases the language codes in a file's name, as in `train.en_XX-zh_CN.en_XX`."""
    split, dot, languages = name.partition(".")
    return split + dot + languages.lower()
