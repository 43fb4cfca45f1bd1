"""Finds the texts in corpus folders and files. A file is taken, passed over by name, or refused with its cause."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import combinations, islice
from pathlib import Path

from fairseq_cmpt.corpus.formats import FORMATS, TABLE
from fairseq_cmpt.corpus.formats.base import Languages, NoPairs, Notes, ReadOptions, Row, labels_for
from fairseq_cmpt.corpus.formats.columns import fits_script
from fairseq_cmpt.corpus.listing import File, Listing, warn_of
from fairseq_cmpt.corpus.names import CONLLU, EBIBLE, NAMING
from fairseq_cmpt.corpus.side_files import SideFiles
from fairseq_cmpt.corpus.sides import first_lines
from fairseq_cmpt.corpus.source import NUMBERED, Source, shortened
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import CODE, Direction, is_known_language, same_language, scripts_of
from fairseq_cmpt.text.lines import read_lines
from fairseq_cmpt.text.tokenizer import DICTIONARY_FILE

__all__ = ["ReadOptions", "Row", "Source", "find_sources"]


_LINES_TO_JUDGE = 30


def find_sources(corpora: Sequence[Path], options: ReadOptions, directions: Sequence[Direction] = ()) -> list[Source]:
    """`directions` choose among the languages of a text that has more than two, and give the codes their spelling."""
    listing = Listing(options, directions)
    found = {corpus: listing.files_of(corpus, corpora) for corpus in dict.fromkeys(corpora)}
    sources = _Finder(listing).sources([file for files in found.values() for file in files])
    taken = {path for source in sources for path in source.paths}
    for corpus, files in found.items():
        if corpus.is_dir() and taken.isdisjoint(file.path for file in files):
            causes = [listing.passed_over[file.path] for file in files if listing.passed_over.get(file.path)]
            if causes and sources:
                continue
            if not causes and (corpus / DICTIONARY_FILE).exists():
                raise UserError(
                    f"{corpus} is already prepared; name the folder of its text, or give it to fairseq-train"
                )
            folders = [path.name for path in listing.passed_over if path.parent == corpus and path.is_dir()]
            remedy = f"name the subfolders to read, of {', '.join(folders[:10])}" if folders else NAMING
            if causes or not any(path.parent == corpus for path in found):
                raise UserError(causes[0] if causes else f"{corpus} holds no train, valid or test file; {remedy}")
    if not sources:
        raise UserError(next(filter(None, listing.passed_over.values()), f"the corpus has no text; {NAMING}"))
    read = {folder for path in taken for folder in path.absolute().parents}
    warn_of({path: cause for path, cause in listing.passed_over.items() if path.absolute() not in read})
    return _with_one_code_each(sources, listing.wanted)


class _Finder:
    """Makes sources of the listed files."""

    def __init__(self, listing: Listing) -> None:
        self.listing, self.options, self.encoding = listing, listing.options, listing.options.encoding

    def sources(self, files: list[File]) -> list[Source]:
        files = [self._as_table_if_tabbed(file) for file in files]
        self.listing.pairs = list(dict.fromkeys(file.name.pair for file in files if file.name.pair))
        self.listing.named |= {code for pair in self.listing.pairs for code in pair}
        self.listing.named |= {file.name.side or "" for file in files if file.name.stem == EBIBLE}
        files = [self._without_side(file) if self._has_false_code(file, files) else file for file in files]
        groups: dict[tuple[object, ...], list[File]] = defaultdict(list)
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
                so_far = [one for some in found.values() for one in some]
                found[key] = SideFiles(self.listing).sources(groups[key], files, so_far)
            self.listing.pairs += [source.languages for source in found[key] if len(source.languages) == 2]
        return [source for key in groups for source in found[key]]

    def _doubts(self, file: File) -> tuple[bool, bool]:
        """Whether its name gives no pair, and whether it is a table whose headings give none either."""
        name = file.name
        if name.pair or name.side or self.options.pair or FORMATS.get(name.ending) is not TABLE:
            return not name.pair, False
        with suppress(UserError):
            return True, len(TABLE.languages(file.path, self.options)) < 2
        return True, True

    def _as_table_if_tabbed(self, file: File) -> File:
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
                return self._without_side(file)
        return file

    def _without_side(self, file: File) -> File:
        return file._replace(name=file.name._replace(side=None))

    def _has_false_code(self, file: File, files: list[File]) -> bool:
        """Many short words are codes. In `corpus_mt.txt`, something else must bear the language out."""
        name, code = file.name, file.name.side or ""
        is_word = re.search(rf"^{code}[-_ ]|[-_ ]{code}\.", name.path.name.lower()) and re.fullmatch("[a-z]{2,3}", code)
        if not is_word or name.pair or name.ending == CONLLU or not is_known_language(code):
            return False
        if any(same_language(code, other) for other in ("en", *self.listing.named)):
            return False
        if scripts_of(code) not in ((), ("Latn",)) and fits_script(first_lines(name, self.encoding), code):
            return False
        others = [one.name for one in files if one != file]
        has_partner = any(one.side and (one.path.parent, one.stem) == (name.path.parent, name.stem) for one in others)
        if has_partner or code == "mt":  # which is nearly always machine translation
            return code == "mt"
        for other in others:
            with suppress(UserError, KeyError):
                labels = [other.side] if other.side else FORMATS[other.ending].languages(other.path, self.options)
                if any(same_language(code, label) for label in labels):
                    return False
        return True

    def _treebank(self, file: File) -> Source:
        if file.name.side is None:
            raise UserError(
                f"{file.path}: cannot tell its language; name it like train.ug.conllu or ug_udt-ud-train.conllu"
            )
        return Source(file.split, (file.name.side,), (file.path,), CONLLU, self.options)

    def _whole_file(self, file: File, files: list[File]) -> list[Source]:
        """A table, a catalogue or a translation memory."""
        name = file.name
        if name.ending not in FORMATS:
            return self.listing.pass_over(file, f"{file.path}: cannot tell what it holds; {NAMING}")
        if name.ending == ".xml" and _has_sides_beside(file, files):  # OPUS's list of links
            return self.listing.pass_over(file._replace(is_given=False), "")
        format = FORMATS[name.ending]
        try:
            pairs = [name.pair] if name.pair else self._pairs_inside(file)
            for pair in pairs if not (file.is_given or name.pair) or name.ending == ".xml" else ():
                next(format.rows(file.path, pair, self.options, Notes()), None)
        except NoPairs as error:
            if name.is_only_a_split and name.ending != ".txt":
                raise
            return self.listing.pass_over(file, str(error))
        sources = [Source(file.split, pair, (file.path,), name.ending, self.options, pair) for pair in pairs]
        return sources if name.pair or self.options.pair else list(map(shortened, sources))

    def _pairs_inside(self, file: File) -> list[Languages]:
        if self.options.pair:
            return [self.options.pair]
        format = FORMATS[file.name.ending]
        labels = [label for label in format.languages(file.path, self.options) if re.fullmatch(CODE, label)]
        for choices in (self.listing.wanted, self.listing.pairs):
            if pairs := [pair for pair in choices if all(labels_for(code, labels) for code in pair)]:
                return list({frozenset(pair): pair for pair in pairs}.values())
        if len(labels) == 2:
            return [tuple(labels)]
        if len(labels) < 2 and len(set(self.listing.pairs)) == 1 and (file.is_given or file.name.is_only_a_split):
            return self.listing.pairs[:1]
        if format is TABLE and len(labels) < 2:
            _refuse_without_text(file.path, self.options)
        cause = f"it has {', '.join(labels[:10])}" if len(labels) > 2 else "cannot tell its languages"
        example = "-".join(labels[:2]) if len(labels) > 2 else "bo-zh"
        may_be_stray = self.listing.pairs and len(labels) < 2 and not file.name.is_only_a_split
        raise (NoPairs if may_be_stray else UserError)(
            f"{file.path}: {cause}; pass the two to read, like --pair {example}, or put them in its name"
        )


def _refuse_without_text(table: Path, options: ReadOptions) -> None:
    """Refuses what is no table of text at all. Which columns are the pair can wait until its languages are known."""
    try:
        next(TABLE.rows(table, ("source", "target"), options, Notes()), None)
    except UserError as error:
        if isinstance(error, NoPairs):
            raise


def _has_sides_beside(file: File, files: list[File]) -> bool:
    namesakes = (one.name for one in files if (one.path.parent, one.name.stem) == (file.path.parent, file.name.stem))
    return any(name.side in (name.pair or ()) for name in namesakes)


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
