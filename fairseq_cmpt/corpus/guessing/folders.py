"""Lists a corpus's candidate files with their splits, and records why the other files were skipped."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path

from fairseq_cmpt.corpus.guessing import ReadOptions, names
from fairseq_cmpt.corpus.guessing.names import EBIBLE, NAMING, ROLES, File, language_of, parse_name, split_of_word
from fairseq_cmpt.corpus.manifest import is_manifest
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.formats.rows import Languages
from fairseq_cmpt.support.errors import UserError, warn_once
from fairseq_cmpt.support.ownership import DATA, RECORD_FILE, record_of
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.tokenizer import DICTIONARY_FILE

UNREAD_FORMATS = {
    **dict.fromkeys(("xls", "ods", "numbers", "xlsb"), "save it as .xlsx or CSV"),
    **dict.fromkeys(("zip", "bz2", "xz", "tar", "tgz", "7z", "rar", "zst"), "unpack it"),
    **dict.fromkeys(("parquet", "arrow"), "save it as JSON lines"),
    **dict.fromkeys(("doc", "rtf", "pdf"), "save it as .docx or .txt"),
    **dict.fromkeys(
        ("docx", "odt", "srt"),
        "to have them aligned, name them like a.bo.docx and a.zh.docx, or give the two sides with --pair",
    ),
    "mo": "turn it into PO with msgunfmt",
    "qm": "turn it into TS with lconvert",
}
_NOT_CORPUS_TEXT = {
    ".sh",
    ".py",
    ".md",
    ".log",
    ".bak",
    ".yaml",
    ".yml",
    ".bin",
    ".idx",
    ".npy",
    ".npz",
    ".html",
    ".htm",
}
_SEGMENTED = re.compile(r"\.(tok|bpe|spm|sp|pieces)\b")
_MAX_DEPTH = 3


class Listing:
    """The files to guess about, and what is known of the corpus so far."""

    def __init__(
        self, corpora: Sequence[Path], options: ReadOptions, directions: Sequence[Direction], listed: Sequence[Source]
    ) -> None:
        self.options, self.directions = options, directions
        manifests, corpora = list(filter(is_manifest, corpora)), list(filterfalse(is_manifest, corpora))
        self.wanted = [*directions, *([options.pair] if options.pair else [])]
        self.named = {code for pair in self.wanted for code in pair}  # the codes that surely are languages
        self.pairs: list[Languages] = [source.languages for source in listed if len(source.languages) == 2]
        self.passed_over: dict[Path, str] = {}  # skipped files, each with its reason, or "" if that is only its name
        self._listed = {path.resolve() for source in listed for path in source.paths}
        self._listed |= {path.resolve() for path in manifests}
        self._found = {corpus: self._files_of(corpus, corpora) for corpus in dict.fromkeys(corpora)}
        self.files = [file for files in self._found.values() for file in files]

    def pass_over(self, file: File, cause: str) -> list[Source]:
        """Records that a file is skipped. If the user named the file, it raises the cause as an error instead."""
        if file.is_given:
            raise UserError(cause)
        self.passed_over[file.path] = cause
        return []

    def report(self, sources: Sequence[Source]) -> None:
        """Refuses a folder that gave no text, and warns of every skipped file."""
        paths = (path.absolute() for source in sources for path in source.paths)
        read = {part.resolve() for path in paths for part in (path, *path.parents)}
        for corpus, files in self._found.items():
            cause = next(filter(None, (self.passed_over.get(file.path) for file in files)), None)
            if not corpus.is_dir() or corpus.resolve() in read or (cause and sources):
                continue
            if (corpus / DICTIONARY_FILE).exists():
                cause = f"{corpus} is already prepared; name the folder of its text, or give it to fairseq-train"
            folders = [path.name for path in self.passed_over if path.parent == corpus and path.is_dir()]
            remedy = f"name the subfolders to read, of {', '.join(folders[:10])}" if folders else NAMING
            raise UserError(cause or f"{corpus} holds no train, valid or test file; {remedy}")
        if not sources:
            raise UserError(next(filter(None, self.passed_over.values()), f"the corpus has no text; {NAMING}"))
        by_name = defaultdict(list)
        for path in (path for path in self.passed_over if path.resolve() not in read):
            if self.passed_over[path]:
                warn_once(f"passed over: {self.passed_over[path]}")
            else:
                by_name[path.parent].append(path.name)
        for folder, strays in by_name.items():
            warn_once(f"{folder}: passed over by their names, as no text for this corpus: {', '.join(strays)}")

    def _files_of(self, corpus: Path, corpora: Sequence[Path]) -> list[File]:
        _refuse_broken_link(corpus)
        if corpus.is_dir():
            is_prepared = (record := record_of(corpus)) and record.kind == DATA
            return [] if is_prepared else self._files_in(corpus, len(corpora) == 1, _MAX_DEPTH, None)
        if not corpus.is_file():
            raise UserError(f"{corpus} does not exist; name a corpus folder or file")
        if corpus.resolve() in self._listed:
            return []
        if not _may_be_text(corpus):
            raise UserError(f"{corpus} is no corpus file; name its folder, or {NAMING}")
        # `test/news.tsv` is test text, unless all the text is in that folder.
        file, folder = parse_name(corpus, self.named), corpus.absolute().parent
        is_apart = self._listed or any(not other.absolute().is_relative_to(folder) for other in corpora)
        split = names.split_of(file) or (is_apart and split_of_word(folder.name.lower())) or "train"
        return [file._replace(split=split, is_given=True)]

    def _files_in(self, folder: Path, is_alone: bool, depth: int, own_split: str | None) -> list[File]:
        entries = sorted(path for path in folder.iterdir() if not names.is_hidden(path.name))
        unlisted = [path for path in entries if not path.is_dir() and path.resolve() not in self._listed]
        parsed = [parse_name(path, self.named) for path in unlisted if _may_be_text(path)]
        stems = {file.stem for file in parsed}
        splits = {
            file: names.split_of(file)
            for file in parsed
            if file.ending
            and not file.is_about_the_corpus
            and not (_SEGMENTED.search(file.stem) and _SEGMENTED.sub("", file.stem) in stems)
        }
        named_splits = {split for file, split in splits.items() if self._seems_text(file)} - {None}
        # As OPUS and WMT publish them, training files have no split in their names.
        if (not named_splits or (is_alone and "train" not in named_splits)) and not (folder / DICTIONARY_FILE).exists():
            default = split_of_word(folder.absolute().name.lower()) or own_split
            for file in splits:
                if not splits[file] and (file.side is None or file.side in UNREAD_FORMATS or self._seems_text(file)):
                    splits[file] = default if default and not named_splits else "train"
        files = [file._replace(split=split) for file, split in splits.items() if split]
        for file in files:
            _refuse_broken_link(file.path)
        taken = {file.path for file in files}
        self.passed_over |= {path: "" for path in unlisted if path not in taken}

        has_text = any(map(self._seems_text, files))
        for path in entries:
            if not path.is_dir() or (path / RECORD_FILE).exists() or not next(path.glob("*"), None):
                continue
            split, pair = split_of_word(path.name.lower()), names.pair_in(path.name, self.named)
            if depth and not has_text and (split or pair or re.fullmatch(r"data|supervised|\w+-spanish", path.name)):
                files += self._files_in(path, False, depth - 1, split or own_split)
            else:
                self.passed_over[path] = f"{path} is a subfolder; name it too, if it should be read"
        return files

    def _seems_text(self, file: File) -> bool:
        if file.side is None:
            return file.ending != ".txt" or bool(file.pair or self.options.pair)
        return bool(file.pair or file.side in ROLES or file.stem == EBIBLE or language_of(file.side, self.named))


def _may_be_text(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_CORPUS_TEXT and not path.name.endswith("~") and path.name[:2] != "~$"


def _refuse_broken_link(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise UserError(f"{path} is a link to {path.readlink()}, which does not exist; mend the link, or remove it")
