"""Lists the files of a corpus that may be text, each with its split, and keeps why the others were passed over."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.formats.base import Languages, ReadOptions
from fairseq_cmpt.corpus.names import EBIBLE, NAMING, ROLES, FileName, language_of, pair_in, parse_name, split_of
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.corpus.splits import split_of_word
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import RECORD_FILE
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.tokenizer import DICTIONARY_FILE

logger = logging.getLogger(__name__)

_NOT_CORPUS_TEXT = {".sh", ".py", ".md", ".log", ".bak", ".yaml", ".bin", ".idx", ".npy", ".html", ".htm"}
UNREAD_FORMATS = {
    **dict.fromkeys(("xls", "ods", "numbers", "xlsb"), "save it as .xlsx or CSV"),
    **dict.fromkeys(("zip", "bz2", "xz", "tar", "tgz", "7z", "rar", "zst"), "unpack it"),
    **dict.fromkeys(("parquet", "arrow"), "save it as JSON lines"),
    **dict.fromkeys(("doc", "docx", "odt", "rtf", "pdf", "srt"), "save its text, a sentence a line"),
    "mo": "turn it into PO with msgunfmt",
    "qm": "turn it into TS with lconvert",
}
_SEGMENTED = re.compile(r"\.(tok|bpe|spm|sp|pieces)\b")
_MAX_DEPTH = 3


class File(NamedTuple):
    name: FileName
    split: str
    is_given: bool  # on the command line, and not found in a folder

    @property
    def path(self) -> Path:
        return self.name.path


class Listing:
    def __init__(self, options: ReadOptions, directions: Sequence[Direction]) -> None:
        self.options = options
        self.wanted = [*directions, *([options.pair] if options.pair else [])]
        self.named = {code for pair in self.wanted for code in pair}
        self.passed_over: dict[Path, str] = {}  # each with its cause, unless that is its name alone
        self.pairs: list[Languages] = []  # that the names of files give

    def files_of(self, corpus: Path, corpora: Sequence[Path]) -> list[File]:
        """The files of one of `corpora` that may be text, each with its split."""
        if corpus.is_file():
            if not _may_be_text(corpus):
                raise UserError(f"{corpus} is no corpus file; name its folder, or {NAMING}")
            name = parse_name(corpus, self.named)
            return [File(name, split_of(name) or _split_by_folder(corpus, corpora), is_given=True)]
        _refuse_broken_link(corpus)
        if not corpus.is_dir():
            raise UserError(f"{corpus} does not exist; name a corpus folder or file")
        return self._files_in(corpus, len(corpora) == 1, _MAX_DEPTH, None)

    def pass_over(self, file: File, cause: str) -> list[Source]:
        """Refuses a file that the user named."""
        if file.is_given:
            raise UserError(cause)
        self.passed_over[file.path] = cause
        return []

    def _files_in(self, folder: Path, is_alone: bool, depth: int, own_split: str | None) -> list[File]:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        names = [parse_name(path, self.named) for path in entries if not path.is_dir() and _may_be_text(path)]
        plain_stems = {name.stem for name in names}
        names = [
            name
            for name in names
            if name.ending
            and not name.is_about_the_corpus
            and not (_SEGMENTED.search(name.stem) and _SEGMENTED.sub("", name.stem) in plain_stems)
        ]
        splits = {name: split_of(name) for name in names}
        named_splits = {split for name, split in splits.items() if self._seems_text(name)} - {None}
        # As OPUS and WMT publish them, training files have no split in their names.
        if (not named_splits or (is_alone and "train" not in named_splits)) and not (folder / DICTIONARY_FILE).exists():
            default = split_of_word(folder.absolute().name.lower()) or own_split
            default = default if default and not named_splits else "train"
            splits = {name: split or (default if self._may_be_meant(name) else None) for name, split in splits.items()}
        files = [File(name, split, is_given=False) for name, split in splits.items() if split]
        for file in files:
            _refuse_broken_link(file.path)
        taken = {file.path for file in files}
        self.passed_over |= {path: "" for path in entries if not path.is_dir() and path not in taken}

        has_text = any(self._seems_text(file.name) for file in files)
        for path in entries:
            split = split_of_word(path.name.lower())
            is_part = split or pair_in(path.name, self.named) or re.fullmatch(r"data|supervised|\w+-spanish", path.name)
            if path.is_dir() and not (path / RECORD_FILE).exists() and next(path.glob("*"), None):
                if has_text or not depth or not is_part:
                    self.passed_over[path] = f"{path} is a subfolder; name it too, if it should be read"
                else:
                    files += self._files_in(path, False, depth - 1, split or own_split)
        return files

    def _seems_text(self, name: FileName) -> bool:
        if name.side is None:
            return name.ending != ".txt" or bool(name.pair or self.options.pair)
        return bool(name.pair or name.side in ROLES or name.stem == EBIBLE or language_of(name.side, self.named))

    def _may_be_meant(self, name: FileName) -> bool:
        """So that it is read, or else passed over with its cause."""
        return name.side is None or name.side in UNREAD_FORMATS or self._seems_text(name)


def _split_by_folder(file: Path, corpora: Sequence[Path]) -> str:
    """`test/news.tsv` is test text, unless all the text is in that folder."""
    folder = file.absolute().parent
    is_apart = any(not corpus.absolute().is_relative_to(folder) for corpus in corpora)
    return (is_apart and split_of_word(folder.name.lower())) or "train"


def _may_be_text(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_CORPUS_TEXT and not path.name.endswith("~") and path.name[:2] != "~$"


def _refuse_broken_link(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise UserError(f"{path} is a link to {path.readlink()}, which does not exist; mend the link, or remove it")


def warn_of(passed_over: dict[Path, str]) -> None:
    by_folder = defaultdict(list)
    for path, cause in passed_over.items():
        if cause:
            _warn_once(f"passed over: {cause}")
        else:
            by_folder[path.parent].append(path.name)
    for folder, names in by_folder.items():
        _warn_once(f"{folder}: passed over by their names, as no text for this corpus: {', '.join(names)}")


@cache
def _warn_once(message: str) -> None:
    """`cmpt train` looks at its corpus more than once."""
    logger.warning("%s", message)
