"""Finds the text in corpus folders and files, by their names."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from fairseq_cmpt.annotation.words import read_conllu
from fairseq_cmpt.corpus.tables import read_table
from fairseq_cmpt.corpus.tmx import read_tmx
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import CODE, Direction
from fairseq_cmpt.text.lines import count_aligned_lines, read_lines
from fairseq_cmpt.text.tokenizer import DICTIONARY_FILE

logger = logging.getLogger(__name__)

Languages = tuple[str, ...]  # one for monolingual text, two for parallel text
Row = tuple[str, ...]  # a sentence in each of those languages

_SPLITS = {
    "train": re.compile("train(ing|set)?"),
    "valid": re.compile("(news)?(val|valid|validation|dev)(set)?"),
    "test": re.compile("(news|dev)?(test|tst)(ing|set)?"),
}
_NAME = re.compile(rf"(?P<stem>.+?)(\.(?P<a>{CODE})-(?P<b>{CODE}))?\.(?P<ending>{CODE})")
_CONTAINERS = {"tsv": "table", "txt": "table", "tmx": "tmx", "conllu": "conllu"}
_TREEBANK_NAME = re.compile(rf"(?P<language>[a-z]+)_.+-ud-\w+|.+\.(?P<last>{CODE})")
_UNREAD_FORMATS = {"csv", "xls", "xlsx", "json", "jsonl", "xml", "zip", "bz2", "xz"}
_NOT_CORPUS_TEXT = {".sh", ".py", ".md", ".log", ".bak", ".yaml", ".bin", ".idx", ".npy"}
_NAMING = "name files like train.bo-zh.bo and train.bo-zh.zh, train.bo-zh.tsv, or train.zh"


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    pair: Direction | None = None  # for files whose names give none
    quotes: str | None = None  # what a quoted cell of a table means: "text" or "syntax"


@dataclass(frozen=True)
class Source:
    """Text in `languages`: a file for each, or one table or TMX file that holds both, or CoNLL-U."""

    split: str
    languages: Languages
    paths: tuple[Path, ...]
    container: str | None
    options: ReadOptions

    def __str__(self) -> str:
        return str(self.paths[0])

    @property
    def corpus(self) -> str:
        return self.paths[0].absolute().parent.name

    @property
    def is_annotated(self) -> bool:
        return self.container == "conllu"

    @property
    def is_synthetic(self) -> bool:
        """A model wrote it, as the word in its name or its folder's says, so it is never scored on."""
        return self.corpus.lower() == "synthetic" or "synthetic" in re.findall("[a-z]+", self.paths[0].name.lower())

    def count(self) -> int:
        """The number of rows. Reading it all first finds damage before any slow work starts."""
        if self.container:
            return sum(1 for _ in self.rows())
        return count_aligned_lines(self.paths, self.options.encoding)

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each row with its line number."""
        if self.is_annotated:
            return ((sentence.line, (sentence.text,)) for sentence in read_conllu(self.paths[0], self.options.encoding))
        if self.container == "tmx":
            return read_tmx(self.paths[0], self.languages)
        if self.container == "table":
            return read_table(self.paths[0], self.languages, self.options.encoding, self.options.quotes)
        sides = [read_lines(path, self.options.encoding) for path in self.paths]
        return zip(count(1), zip(*sides, strict=False))


def find_sources(corpora: Sequence[Path], options: ReadOptions) -> list[Source]:
    groups: dict[tuple[Path, str, Languages, str | None], dict[str, Path]] = {}
    for path in _files(corpora):
        stem, languages, ending = _parse_name(path, options.pair)
        sides = groups.setdefault((path.parent, stem, languages, _CONTAINERS.get(ending)), {})
        if sides.setdefault(ending, path) != path:
            raise UserError(f"{sides[ending]} and {path} name the same text; remove one")

    sources = []
    for (_, stem, languages, container), sides in groups.items():
        if not container and (missing := set(languages) - set(sides)):
            raise UserError(f"{next(iter(sides.values()))} has no {missing.pop()} side beside it; {_NAMING}")
        paths = tuple(sides.values()) if container else tuple(sides[language] for language in languages)
        sources.append(Source(_split_of(stem) or "train", languages, paths, container, options))
    return sources


def _files(corpora: Sequence[Path]) -> Iterator[Path]:
    for corpus in dict.fromkeys(corpora):
        if corpus.is_file():
            if not _may_be_text(corpus):
                raise UserError(f"{corpus} is no corpus file; name its folder, or {_NAMING}")
            yield corpus
            continue
        if not corpus.is_dir():
            raise UserError(f"{corpus} does not exist; name a corpus folder or file")
        files = sorted(path for path in corpus.iterdir() if path.is_file() and not path.name.startswith("."))
        wanted = [path for path in files if _split_of(path.name.lower()) and _may_be_text(path)]
        if not wanted and (corpus / DICTIONARY_FILE).exists():
            raise UserError(f"{corpus} is already prepared; name the folder of its text, or give it to fairseq-train")
        if not wanted:
            raise UserError(f"{corpus} holds no train, valid or test file; {_NAMING}")
        if ignored := [path.name for path in files if path not in wanted]:
            _warn_once(f"{corpus}: no train, valid or test text by their names, so not read: {', '.join(ignored)}")
        yield from wanted


@cache
def _warn_once(message: str) -> None:
    """`cmpt train` looks at its corpus more than once."""
    logger.warning("%s", message)


def _may_be_text(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_CORPUS_TEXT and not path.name.endswith("~")


def is_named_as_corpus_text(path: Path, languages: Sequence[str]) -> bool:
    """Like `test.zh` or `train.bo-zh.zh`, and unlike `test.hyp` or `test.hyp.zh`."""
    stem, _, ending = path.name.lower().removesuffix(".gz").rpartition(".")
    return ending in languages and bool(_split_of(stem)) and not {"hyp", "out"} & set(re.findall("[a-z]+", stem))


def _split_of(name: str) -> str | None:
    """By the first word that names one, as in `train2`, `news.dev` and `newstest2016`."""
    words = re.findall("[a-z]+", name)
    return next((split for word in words for split, names in _SPLITS.items() if names.fullmatch(word)), None)


def _parse_name(path: Path, default_pair: Direction | None) -> tuple[str, Languages, str]:
    plain_name = path.name.lower().removesuffix(".gz")
    if plain_name.endswith(".conllu"):
        if (treebank := _TREEBANK_NAME.fullmatch(plain_name.removesuffix(".conllu"))) is None:
            raise UserError(f"{path}: cannot tell its language; name it like train.ug.conllu or ug_udt-ud-train.conllu")
        return treebank[0], (treebank["language"] or treebank["last"],), "conllu"
    name = _NAME.fullmatch(plain_name)
    if name is None or name["ending"] in _UNREAD_FORMATS or re.search(rf"\.{CODE}-{CODE}\b", name["stem"]):
        raise UserError(f"{path}: cannot tell what it holds; {_NAMING}")
    pair, ending = (name["a"], name["b"]) if name["a"] else None, name["ending"]
    if ending in _CONTAINERS:
        if (pair := pair or default_pair) is None:
            raise UserError(f"{path}: cannot tell its languages; pass them, like --pair bo-zh, or {_NAMING}")
        return name["stem"], pair, ending
    if pair and (ending not in pair or pair[0] == pair[1]):
        raise UserError(f"{path}: {ending} is not one side of {'-'.join(pair)}; {_NAMING}")
    if pair is None and default_pair and ending in default_pair:
        pair = default_pair
    return name["stem"], pair or (ending,), ending
