"""One text of a corpus: its files, how to read them, and a survey of their content."""

import os
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.formats.conllu import read_conllu
from fairseq_cmpt.formats.documents import FileOptions, Segment
from fairseq_cmpt.formats.endings import open_document, read_whole
from fairseq_cmpt.formats.lines import common_length
from fairseq_cmpt.formats.pairs import SIDE_FORMATS, read_pairs
from fairseq_cmpt.formats.rows import FileLayout, Languages, Notes, Row, Rows
from fairseq_cmpt.formats.wrapped import is_wrapped
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.text_tables import one_line
from fairseq_cmpt.text.languages import sentence_separator
from fairseq_cmpt.text.splitting import split_sentences

CONLLU = ".conllu"
DOCUMENT = ".document"  # running text in any format of documents; two of them are yet to be aligned
NUMBERED = re.compile(r"\S*\d\t")  # a line that starts with its id

_RANGE = "<range>"
_SURVEYED_ROWS = 500
_SHOWN_CHARACTERS = 60


class Survey(NamedTuple):
    size: int  # in rows
    first_rows: list[Row]
    remarks: list[str]


class Source(NamedTuple):
    """An entry of the manifest. Its text is in a file for each language, or in one file that holds both."""

    paths: tuple[Path, ...]
    split: str
    languages: Languages
    ending: str  # the format's file ending
    encodings: tuple[str, ...]  # one for each file
    layout: FileLayout = FileLayout()
    is_synthetic: bool = False  # a model wrote it, so it is never scored on

    def __str__(self) -> str:
        return str(self.paths[0])

    @property
    def corpus(self) -> str:
        return corpus_name(self.paths[0].absolute().parent)

    @property
    def is_annotated(self) -> bool:
        return self.ending == CONLLU

    @property
    def holds_both(self) -> bool:
        return len(self.paths) < len(self.languages)

    @property
    def needs_aligning(self) -> bool:
        return self.ending == DOCUMENT and len(self.paths) == 2

    def paragraphs(self, side: int, keep_lines: bool = False) -> list[Segment]:
        """Returns the text of one document. Hard-wrapped lines are joined, unless they are to be kept."""

        def read(reflow: bool) -> list[Segment]:
            path, options = self.paths[side], FileOptions(self.encodings[side], reflow=reflow, is_running_text=True)
            return open_document(read_whole(path), str(path), self.languages[side], options).paragraphs()

        found = read(reflow=False)
        return read(reflow=True) if not keep_lines and is_wrapped([one.text for one in found[:1000]]) else found

    def rows(self, notes: Notes | None = None, line_break: str = " ") -> Rows:
        path, encoding, notes = self.paths[0], self.encodings[0], Notes() if notes is None else notes
        if self.is_annotated:
            return ((sentence.line, (sentence.text,)) for sentence in read_conllu(path, encoding))
        if self.ending == DOCUMENT:
            return self._sentences()
        if self.holds_both:
            rows = read_pairs(path, self.ending, encoding, self.layout, self.languages, notes, line_break)
        else:
            rows = self._aligned_lines()
        return join_verse_ranges(rows, self.languages, notes)

    def survey(self) -> Survey:
        """Reads the whole text, so that damage is found before any slow work. Returns its size and its first rows."""
        rows = self.rows(notes := Notes())
        first_rows = [row for _, row in islice(rows, _SURVEYED_ROWS)]
        size = len(first_rows) + sum(1 for _ in rows)
        for path, side in zip(self.paths, zip(*first_rows, strict=True), strict=False):
            if not self.holds_both and len(side) > 1 and all(map(NUMBERED.match, side)):
                raise UserError(f"{path}: each line starts with an id and a tab; remove them, as with: cut -f 2-")
        return Survey(size, first_rows, [f"{note}: {number:,}" if number else note for note, number in notes.items()])

    def summary(self, survey: Survey) -> str:
        """Returns a summary of the text for the log, with an example row."""
        files = " and ".join([str(self), *(path.name for path in self.paths[1:])])
        unit = ("line", "pair")[len(self.languages) - 1] + ("" if survey.size == 1 else "s")
        lines = [f"{files}: " + "; ".join([f"{survey.size:,} {self.split} {unit}", *survey.remarks])]
        if row := next((row for row in survey.first_rows if all(map(str.strip, row))), None):
            lines.append(self.example(row))
        return "\n".join(lines)

    def example(self, row: Row) -> str:
        """Shows a row's sides with their languages, so that a wrong guess is seen."""
        shown = (one_line(text[:_SHOWN_CHARACTERS]) + ("…" if text[_SHOWN_CHARACTERS:] else "") for text in row)
        return "\n".join(f"  {language}: {text}" for language, text in zip(self.languages, shown, strict=True))

    def _sentences(self) -> Rows:
        """Yields each document's sentences. Until two are aligned, the other side of each row is empty."""
        for side in (sides := range(len(self.paths))):
            for line, paragraph in self.paragraphs(side):
                for sentence in split_sentences(one_line(paragraph)):
                    yield line, tuple(sentence if one == side else "" for one in sides)

    def _sides(self) -> Iterator[Iterator[str]]:
        return map(SIDE_FORMATS[self.ending], self.paths, self.encodings)

    def _aligned_lines(self) -> Rows:
        for number, row in enumerate(zip_longest(*self._sides()), start=1):
            if None not in row:
                yield number, row
            elif any(text and text.strip() for text in row):
                common_length(self.paths, [(length := sum(1 for _ in side), length) for side in self._sides()])


def join_verse_ranges(rows: Rows, languages: Languages, notes: Notes) -> Rows:
    """Joins eBible's verse ranges. `<range>` marks a verse whose text is in the line above; both sides are joined."""
    held: tuple[int, Row] | None = None
    for line, row in rows:
        if _RANGE not in map(str.strip, row):
            if held:
                yield held
            held = line, row
        elif held:
            notes["verses joined to the one above"] += 1
            held = held[0], tuple(map(_joined, held[1], row, languages))
    if held:
        yield held


def _joined(verses: str, verse: str, language: str) -> str:
    """Appends a verse to a range. A side that lacks one of the verses is incomplete, so it becomes empty."""
    if verse.strip() == _RANGE:
        return verses
    return sentence_separator(language).join((verses, verse)) if verses.strip() and verse.strip() else ""


def corpus_name(folder: Path) -> str:
    """A shared model's README shows it, so a home folder does not give its owner's name."""
    return "home" if str(folder) == os.path.expanduser("~") else folder.name  # noqa: PTH111, which fails without a home
