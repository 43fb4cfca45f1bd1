"""Finds the texts in corpus folders and files. A file is taken, passed over by name, or refused with its cause."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import combinations, islice
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.formats import FORMATS, TABLE
from fairseq_cmpt.corpus.formats.base import Languages, NoPairs, Notes, ReadOptions, Row, labels_for
from fairseq_cmpt.corpus.formats.columns import holds_text
from fairseq_cmpt.corpus.names import (
    CONLLU,
    NAMING,
    ROLES,
    FileName,
    language_of,
    pair_in,
    parse_name,
    split_of,
)
from fairseq_cmpt.corpus.sides import are_a_pair, count_lines, first_lines, lengths_agree
from fairseq_cmpt.corpus.source import NUMBERED, Source
from fairseq_cmpt.corpus.splits import split_of_word
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import RECORD_FILE
from fairseq_cmpt.text.languages import CODE, Direction, find_language, one_way, same_language, shortest_code
from fairseq_cmpt.text.lines import binary_kind, read_lines
from fairseq_cmpt.text.tokenizer import DICTIONARY_FILE

__all__ = ["ReadOptions", "Row", "Source", "find_sources"]

logger = logging.getLogger(__name__)

_NOT_CORPUS_TEXT = {".sh", ".py", ".md", ".log", ".bak", ".yaml", ".bin", ".idx", ".npy", ".html", ".htm"}
_UNREAD_FORMATS = {
    **dict.fromkeys(("xls", "ods", "numbers", "xlsb"), "save it as .xlsx or CSV"),
    **dict.fromkeys(("zip", "bz2", "xz", "tar", "tgz", "7z", "rar", "zst"), "unpack it"),
    **dict.fromkeys(("parquet", "arrow"), "save it as JSON lines"),
    **dict.fromkeys(("doc", "docx", "odt", "rtf", "pdf", "srt"), "save its text, a sentence a line"),
    "mo": "turn it into PO with msgunfmt",
    "qm": "turn it into TS with lconvert",
}
_AMERICAS_NLP = {"bzd", "cni", "hch", "nah", "oto", "quy", "shp", "tar", "ctp", "guc", "agr"}  # each beside Spanish
_SEGMENTED = re.compile(r"\.(tok|bpe|spm|sp|pieces)\b")
_MAX_DEPTH = 3
_LINES_TO_JUDGE = 30


class _File(NamedTuple):
    name: FileName
    split: str
    is_given: bool  # on the command line, and not found in a folder

    @property
    def path(self) -> Path:
        return self.name.path


def find_sources(corpora: Sequence[Path], options: ReadOptions, directions: Sequence[Direction] = ()) -> list[Source]:
    """`directions` choose among the languages of a text that has more than two, and give the codes their spelling."""
    finder = _Finder(options, directions)
    found = {corpus: finder.files_of(corpus, corpora) for corpus in dict.fromkeys(corpora)}
    sources = finder.sources([file for files in found.values() for file in files])
    taken = {path for source in sources for path in source.paths}
    for corpus, files in found.items():
        if corpus.is_dir() and taken.isdisjoint(file.path for file in files):
            causes = [finder.passed_over[file.path] for file in files if finder.passed_over.get(file.path)]
            if causes and sources:
                continue
            if not causes and (corpus / DICTIONARY_FILE).exists():
                raise UserError(
                    f"{corpus} is already prepared; name the folder of its text, or give it to fairseq-train"
                )
            raise UserError(causes[0] if causes else f"{corpus} holds no train, valid or test file; {NAMING}")
    if not sources:
        raise UserError(next(filter(None, finder.passed_over.values()), f"the corpus has no text; {NAMING}"))
    _warn_of(finder.passed_over)
    return _with_one_code_each(sources, finder.wanted)


class _Finder:
    def __init__(self, options: ReadOptions, directions: Sequence[Direction]) -> None:
        self.options, self.encoding = options, options.encoding
        self.wanted = [*directions, *([options.pair] if options.pair else [])]
        self.named = {code for pair in self.wanted for code in pair}
        self.passed_over: dict[Path, str] = {}  # each with its cause, unless that is its name alone
        self.pairs: list[Languages] = []  # that the names of files give

    def files_of(self, corpus: Path, corpora: Sequence[Path]) -> list[_File]:
        """The files of one of `corpora` that may be text, each with its split."""
        if corpus.is_file():
            if not _may_be_text(corpus):
                raise UserError(f"{corpus} is no corpus file; name its folder, or {NAMING}")
            name = parse_name(corpus, self.named)
            return [_File(name, split_of(name) or _split_by_folder(corpus, corpora), is_given=True)]
        _refuse_broken_link(corpus)
        if not corpus.is_dir():
            raise UserError(f"{corpus} does not exist; name a corpus folder or file")
        return self._files_in(corpus, len(corpora) == 1, _MAX_DEPTH, None)

    def sources(self, files: list[_File]) -> list[Source]:
        files = [self._as_table_if_tabbed(file) for file in files]
        self.pairs = list(dict.fromkeys(file.name.pair for file in files if file.name.pair))
        self.named |= {code for pair in self.pairs for code in pair}
        groups: dict[tuple[object, ...], list[_File]] = defaultdict(list)
        for file in files:
            name = file.name
            is_side = name.side is not None and name.ending != CONLLU
            groups[(name.path.parent, name.stem, name.ending, name.pair) if is_side else (name.path,)].append(file)

        # Training text goes first, as its pairs tell how to take the files that name none.
        found: dict[tuple[object, ...], list[Source]] = {}
        for key in sorted(groups, key=lambda key: (groups[key][0].split != "train", *self._doubts(groups[key][0]))):
            first = groups[key][0]
            if first.name.ending == CONLLU:
                found[key] = [self._treebank(first)]
            elif first.name.side is None:
                found[key] = self._whole_file(first, files)
            else:
                found[key] = self._sides(groups[key], files, [one for some in found.values() for one in some])
            self.pairs += [source.languages for source in found[key] if len(source.languages) == 2]
        return [source for key in groups for source in found[key]]

    def _doubts(self, file: _File) -> tuple[bool, bool]:
        """Whether its name gives no pair, and whether it is a table whose headings give none either."""
        name = file.name
        if name.pair or name.side or self.options.pair or FORMATS.get(name.ending) is not TABLE:
            return not name.pair, False
        with suppress(UserError):
            return True, len(TABLE.languages(file.path, self.options)) < 2
        return True, True

    def _files_in(self, folder: Path, is_alone: bool, depth: int, own_split: str | None) -> list[_File]:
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
        files = [_File(name, split, is_given=False) for name, split in splits.items() if split]
        for file in files:
            _refuse_broken_link(file.path)
        taken = {file.path for file in files}
        self.passed_over |= {path: "" for path in entries if not path.is_dir() and path not in taken}

        has_text = any(self._seems_text(file.name) for file in files)
        for path in entries:
            split = split_of_word(path.name.lower())
            is_part = split or pair_in(path.name, self.named) or re.fullmatch(r"data|supervised|\w+-spanish", path.name)
            if path.is_dir() and is_part and not (path / RECORD_FILE).exists():
                if has_text or not depth:
                    self.passed_over[path] = f"{path} is a folder beside the text; name it too, if it should be read"
                else:
                    files += self._files_in(path, False, depth - 1, split or own_split)
        return files

    def _seems_text(self, name: FileName) -> bool:
        if name.side is None:
            return name.ending != ".txt" or bool(name.pair or self.options.pair)
        return bool(name.pair or name.side in ROLES or language_of(name.side, self.named))

    def _may_be_meant(self, name: FileName) -> bool:
        """So that it is read, or else passed over with its cause."""
        return name.side is None or name.side in _UNREAD_FORMATS or self._seems_text(name)

    def _as_table_if_tabbed(self, file: _File) -> _File:
        """`pairs_zh.txt` and `train.zh.jsonl` may hold both sides."""
        name = file.name
        if name.side is None or not re.search(r"(?i)\.(txt|jsonl|xml)(\.gz)?$", name.path.name):
            return file
        with suppress(UserError):
            if name.ending != ".txt":
                holds_both = len(FORMATS[name.ending].languages(name.path, self.options)) > 1
            else:
                lines = list(filter(None, islice(read_lines(name.path, self.encoding), _LINES_TO_JUDGE)))
                rows = [line for line in lines if "\t" in line.strip() or "|||" in line]  # titles have neither
                holds_both = 2 * len(rows) > len(lines)
                holds_both = holds_both and not all(NUMBERED.match(row) and row.count("\t") < 2 for row in rows)
            if holds_both:
                return file._replace(name=name._replace(side=None))
        return file

    def _treebank(self, file: _File) -> Source:
        if file.name.side is None:
            raise UserError(
                f"{file.path}: cannot tell its language; name it like train.ug.conllu or ug_udt-ud-train.conllu"
            )
        return Source(file.split, (file.name.side,), (file.path,), CONLLU, self.options)

    def _whole_file(self, file: _File, files: list[_File]) -> list[Source]:
        """A table, a catalogue or a translation memory."""
        name = file.name
        if name.ending not in FORMATS:
            return self._pass_over(file, f"{file.path}: cannot tell what it holds; {NAMING}")
        if name.ending == ".xml" and _has_sides_beside(file, files):  # OPUS's list of links
            return self._pass_over(file._replace(is_given=False), "")
        format = FORMATS[name.ending]
        try:
            pairs = [name.pair] if name.pair else self._pairs_inside(file)
            for pair in pairs if not (file.is_given or name.pair) or name.ending == ".xml" else ():
                next(format.rows(file.path, pair, self.options, Notes()), None)
        except NoPairs as error:
            if name.is_only_a_split and name.ending != ".txt":
                raise
            return self._pass_over(file, str(error))
        sources = [Source(file.split, pair, (file.path,), name.ending, self.options, pair) for pair in pairs]
        return sources if name.pair or self.options.pair else list(map(_shortened, sources))

    def _pairs_inside(self, file: _File) -> list[Languages]:
        if self.options.pair:
            return [self.options.pair]
        format = FORMATS[file.name.ending]
        labels = [label for label in format.languages(file.path, self.options) if re.fullmatch(CODE, label)]
        for choices in (self.wanted, self.pairs):
            if pairs := [pair for pair in choices if all(labels_for(code, labels) for code in pair)]:
                return list({frozenset(pair): pair for pair in pairs}.values())
        if len(labels) == 2:
            return [tuple(labels)]
        if len(labels) < 2 and len(set(self.pairs)) == 1 and (file.is_given or file.name.is_only_a_split):
            return self.pairs[:1]
        if format is TABLE and len(labels) < 2:
            _refuse_without_text(file.path, self.options)
        cause = f"it has {', '.join(labels[:10])}" if len(labels) > 2 else "cannot tell its languages"
        example = "-".join(labels[:2]) if len(labels) > 2 else "bo-zh"
        may_be_stray = self.pairs and len(labels) < 2 and not file.name.is_only_a_split
        raise (NoPairs if may_be_stray else UserError)(
            f"{file.path}: {cause}; pass the two to read, like --pair {example}, or put them in its name"
        )

    def _sides(self, group: list[_File], files: list[_File], so_far: list[Source]) -> list[Source]:
        """Files of one language each, whose names differ in nothing else."""
        sides, unknown = self._by_language(group)
        pair = group[0].name.pair
        if pair and sides.keys() >= set(pair):
            sources = [self._source([sides[code] for code in pair], pair)]
        elif pair:
            sources = []
            for file in sides.values():
                self._lone_side(file, next(code for code in pair if code not in sides))
        else:
            sources = self._unnamed_pair(sides, so_far)
        for file in unknown:
            is_sidecar = bool(sources) or _has_text_beside(file, files)
            if len(sides) == 1 and not pair:
                self._refuse_likely_side(file, *sides.items())
            self._unknown_ending(file._replace(is_given=file.is_given and not is_sidecar), is_sidecar)
        return sources

    def _by_language(self, group: list[_File]) -> tuple[dict[str, _File], list[_File]]:
        sides: dict[str, _File] = {}
        language: str | None
        unknown, words = [], {file.name.side for file in group}
        for file in group:
            word, pair = file.name.side or "", file.name.pair
            named = self.named | _AMERICAS_NLP if "es" in words else self.named
            if word in ROLES and word not in named and (known_pair := pair or self.options.pair):
                language = known_pair[ROLES[word]]
                language = None if any(other and same_language(other, language) for other in words) else language
            elif pair:
                language = find_language(language_of(word, named) or word, pair)
            else:
                language = language_of(word, named)
            if not language or (not pair and self._is_no_text(file, among_others=len(group) > 1)):
                unknown.append(file)
            elif sides.setdefault(language, file) != file:
                if not re.search(r"(?i)[-_.]ref[-_.]?[a-z]\.", file.path.name):
                    raise UserError(f"{sides[language].path} and {file.path} name the same text; remove one")
                self.passed_over[file.path] = f"{file.path} is a further reference; cmpt score takes several"
        return sides, unknown

    def _is_no_text(self, file: _File, among_others: bool) -> bool:
        """`train.id` may list ids, and `test.pt` be a checkpoint."""
        if file.is_given and not among_others:
            return False
        with file.path.open("rb") as stream:
            if file.name.side in ("pt", "so") and binary_kind(stream.read(512)):
                return True
        if not among_others or file.name.side not in ("id", "no"):
            return False
        lines = list(filter(None, first_lines(file.name, self.encoding)))
        return bool(lines) and not holds_text(lines)

    def _unnamed_pair(self, sides: dict[str, _File], so_far: list[Source]) -> list[Source]:
        """Like `train.bo` and `train.zh`: a pair if their lines match, and otherwise a text each."""
        pairs: list[Languages] = []
        if self.options.pair and (pair := _found_in(self.options.pair, sides)):
            pairs = [pair]
        elif len(sides) > 1:
            pairs = self._matching_pairs(sides)
        sources = [self._source([sides[code] for code in pair], pair) for pair in pairs]
        for language, file in sides.items():
            if any(language in pair for pair in pairs):
                continue
            texts = [source.languages for source in so_far if source.split == "train"]
            is_trained_alone = any(len(text) == 1 and same_language(text[0], language) for text in texts)
            bare = [one.languages for one in so_far if len(one.paths) == 2 and not parse_name(one.paths[0]).pair]
            expected = [*bare, *([self.options.pair] if self.options.pair else [])]
            partners = [code for pair in expected if find_language(language, pair) for code in pair]
            partners = [code for code in partners if not same_language(code, language)]
            if file.split != "train" and (pairs or self.options.pair) and len(sides) > 1 and not partners:
                self.passed_over[file.path] = ""
            elif partners and not is_trained_alone and (file.split != "train" or not (self.pairs or so_far)):
                self._lone_side(file, partners[0])
            else:
                sources.append(self._source([file], (language,)))
        return sources

    def _matching_pairs(self, sides: dict[str, _File]) -> list[Languages]:
        chosen = [pair for wanted in (self.wanted or self.pairs) if (pair := _found_in(wanted, sides))]
        if chosen:
            return [pair for pair in one_way([(a, b) for a, b in chosen]) if self._are_a_pair(sides, pair)]
        if len(sides) == 2:
            return [pair] if self._are_a_pair(sides, pair := tuple(sides)) else []
        sizes = {language: count_lines(file.name, self.encoding) for language, file in sides.items()}
        alike = [language for language in sides if list(sizes.values()).count(sizes[language]) > 1]
        if len(alike) == 2:
            return [pair] if self._are_a_pair(sides, pair := tuple(alike)) else []
        if alike and (
            len(alike) == len(sides) or lengths_agree(sides[alike[0]].name, sides[alike[1]].name, self.encoding)
        ):
            example = "-".join(map(shortest_code, alike[:2]))
            raise UserError(
                f"{sides[alike[0]].path} has as many lines as {len(alike) - 1} files beside it; choose their pairs, "
                f"like --lang-pairs {example}, or give monolingual files different names, like train.web.zh"
            )
        return []

    def _are_a_pair(self, sides: dict[str, _File], pair: Languages) -> bool:
        first, second = (sides[code] for code in pair)
        # Beside train.bo-zh.*, the name train.bo is the usual one of monolingual text.
        may_be_apart = first.split == "train" and any(set(pair) == set(other) for other in self.pairs)
        return are_a_pair(first.name, second.name, pair, self.encoding, may_be_apart)

    def _lone_side(self, file: _File, missing: str) -> None:
        cause = f"{file.path} has no {missing} side beside it"
        if file.split == "train":
            raise UserError(f"{cause}; {NAMING}")
        self.passed_over[file.path] = f"{cause}, so it cannot be scored; cmpt translate takes it"

    def _refuse_likely_side(self, file: _File, other: tuple[str, _File]) -> None:
        """An ending that is no known language, on text with as many lines as the file beside it."""
        word, is_likely = file.name.side or "", False
        if re.fullmatch("[a-z]{2,3}", word) and word not in ("tok", "bpe", "spm", "raw", "old", "tmp", *ROLES):
            with suppress(UserError):
                lines = list(filter(None, first_lines(file.name, self.encoding)))
                is_likely = holds_text(lines) and count_lines(file.name, self.encoding) == count_lines(
                    other[1].name, self.encoding
                )
        if is_likely:
            raise UserError(
                f"{file.path} has as many lines as {other[1].path.name}; if {word} is a language, "
                f"pass --pair {word}-{other[0]}, and if not, move the file away"
            )

    def _unknown_ending(self, file: _File, is_sidecar: bool) -> None:
        word, pair = file.name.side or "", file.name.pair
        if word in ROLES:
            cause = f"{file.path}: cannot tell its language; pass the source's and the target's, like --pair bo-zh"
        elif word in _UNREAD_FORMATS:
            cause = f"{file.path}: .{word} files are not read; {_UNREAD_FORMATS[word]}"
        elif pair:
            cause = f"{file.path}: {word} is not one side of {'-'.join(pair)}; {NAMING}"
        else:
            cause = f"{file.path}: .{word} is no format or language that is known; if it is a language, name it in "
            cause += f"--pair or add its script, like train.{word[:3]}_latn"
        is_meant = pair or (file.name.is_only_a_split and (word in ROLES or word in _UNREAD_FORMATS))
        if is_meant and not is_sidecar and (word in _UNREAD_FORMATS or word in ROLES or language_of(word, ())):
            raise UserError(cause)
        self._pass_over(file, "" if is_sidecar and pair else cause)

    def _pass_over(self, file: _File, cause: str) -> list[Source]:
        if file.is_given:
            raise UserError(cause)
        self.passed_over[file.path] = cause
        return []

    def _source(self, files: list[_File], languages: Languages) -> Source:
        first = files[0]
        source = Source(first.split, languages, tuple(file.path for file in files), first.name.ending, self.options)
        is_flores = not first.name.pair and len(files) == 2 and all(re.match("[a-z]{3}_", code) for code in languages)
        return _shortened(source) if is_flores else source


def _split_by_folder(file: Path, corpora: Sequence[Path]) -> str:
    """`test/news.tsv` is test text, unless all the text is in that folder."""
    folder = file.absolute().parent
    is_apart = any(not corpus.absolute().is_relative_to(folder) for corpus in corpora)
    return (is_apart and split_of_word(folder.name.lower())) or "train"


def _found_in(pair: Languages, sides: dict[str, _File]) -> Languages | None:
    found = tuple(filter(None, (find_language(code, sides) for code in pair)))
    return found if len(set(found)) == 2 else None


def _refuse_without_text(table: Path, options: ReadOptions) -> None:
    """Refuses what is no table of text at all. Which columns are the pair can wait until its languages are known."""
    try:
        next(TABLE.rows(table, ("source", "target"), options, Notes()), None)
    except UserError as error:
        if isinstance(error, NoPairs):
            raise


def _has_sides_beside(file: _File, files: list[_File]) -> bool:
    namesakes = (one.name for one in files if (one.path.parent, one.name.stem) == (file.path.parent, file.name.stem))
    return any(name.side in (name.pair or ()) for name in namesakes)


def _has_text_beside(file: _File, files: list[_File]) -> bool:
    """As `train.en-zh.zip` has, once it is unpacked."""
    return any(
        other.path.parent == file.path.parent
        and f"{file.name.stem}.".startswith(f"{other.name.stem}.")
        and (other.name.side is None or other.name.side in (other.name.pair or ()))
        for other in files
        if other != file
    )


def _shortened(source: Source) -> Source:
    """Codes that the user did not choose, like `zho_Hans` and `en-US`, become `zh` and `en`."""
    short = tuple(map(shortest_code, source.languages))
    return replace(source, languages=short) if len(set(short)) == len(short) else source


def _with_one_code_each(sources: list[Source], wanted: Sequence[Direction]) -> list[Source]:
    """Codes of one language become the one that the user gave, or else the shortest."""
    given = [code for pair in wanted for code in pair]
    codes = list(dict.fromkeys([*given, *sorted({code for one in sources for code in one.languages}, key=_by_length)]))
    told_apart = {frozenset(pair) for pair in [*wanted, *(source.languages for source in sources)]}

    @cache
    def chosen(code: str) -> str:
        kin = [other for other in codes if same_language(code, other)]
        kin = [other for other in codes if same_language(kin[0], other)]
        agree = all(same_language(*two) and frozenset(two) not in told_apart for two in combinations(kin, 2))
        return kin[0] if agree and code not in given else code

    return [replace(source, languages=tuple(map(chosen, source.languages))) for source in sources]


def _by_length(code: str) -> tuple[int, str]:
    return len(code), code


def _may_be_text(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_CORPUS_TEXT and not path.name.endswith("~") and path.name[:2] != "~$"


def _refuse_broken_link(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise UserError(f"{path} is a link to {path.readlink()}, which does not exist; mend the link, or remove it")


def _warn_of(passed_over: dict[Path, str]) -> None:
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
