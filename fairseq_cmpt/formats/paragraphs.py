"""Turns a paragraph of an office file into one segment with tags, and rebuilds it from the translation.

A format's `Markup` cuts the paragraph into pieces. Its usual formatting needs no tag. Other formatting, a link or a
range becomes `<g1>…</g1>`, a picture or a field `<x2/>`, and a tab `<br n="3"/>`. Only runs of text are made anew:
every other element is moved, so the paragraphs inside a text box or a note are translated on their own.
"""

import html
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby, product
from typing import Any, TypeAlias

import regex
from lxml import etree

from fairseq_cmpt.formats.archives import Archive
from fairseq_cmpt.formats.documents import BROKEN_MARKUP, Document, Filled, InputFile, Segment, unpaired
from fairseq_cmpt.formats.font_slots import Writing
from fairseq_cmpt.formats.xml_file import NOT_IN_XML, append_text, empty
from fairseq_cmpt.text.punctuation import CLOSING, PAUSES, STOPS
from fairseq_cmpt.text.results import Result
from fairseq_cmpt.text.scripts import is_unspaced
from fairseq_cmpt.text.spellings import LETTER

Element: TypeAlias = etree._Element

_TAG = re.compile(r'(</?[a-z][a-z0-9-]*(?: n="\d+")?/?>)')
# Text that is kept: gaps that lay it out, and HTML that was typed or exported into it.
_KEPT = re.compile(r"([\t\n]\s*|[ \xa0]{3,}|\u3000{2,}|</?[A-Za-z][\w:-]*(?: [\w-]+=[^<>]*| ?/)?>|&#?\w+;)")
_ONLY_PUNCTUATION = re.compile(rf"[\s,;:{STOPS}{PAUSES}]{{1,3}}")
_SENTENCE_END = re.compile(rf"[{STOPS}][{CLOSING}]?$")
_RAISED_OR_LOWERED = re.compile("superscript|subscript|baseline=-?[1-9]|text-position=(?!0)")
_CUT_WORD = regex.compile(r"(?<![\p{L}\p{M}])([\p{L}\p{M}]++)(?:(</?g\d+>)++([\p{L}\p{M}]++))++")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]{3,4}$")  # which programs put in for a picture without a description
_MOST_OPEN_RANGES = 50


class Role(Enum):
    TEXT = auto()
    WORD = auto()  # kept, and moves as a word of its sentence does
    BREAK = auto()  # kept, and stays between the text before and after it
    MARK = auto()  # kept, and not part of the sentence
    GROUP = auto()  # holds text to translate


@dataclass(slots=True)
class Piece:
    role: Role
    content: Any  # a text or an element, or None for a group that has no element of its own
    run: Element | None = None  # whose formatting it has; in a group, that of the text without tags
    opens: str = ""  # the name of a range that starts here, such as a bookmark or a field
    closes: str = ""
    look: str = ""
    # A group's pieces. Only those of the `core` are shown to the model.
    lead: list["Piece"] = field(default_factory=list)
    core: list["Piece"] = field(default_factory=list)
    trail: list["Piece"] = field(default_factory=list)


class Markup:
    """How a format writes the inside of a paragraph. This base class is for an element that holds only text."""

    def pieces(self, parent: Element) -> Iterator[Piece]:
        """The pieces of a paragraph, or of an element that it gave as a `GROUP`."""
        yield Piece(Role.TEXT, parent.text or "")

    def look(self, run: Element | None) -> str:
        """The run's formatting, without what a reader cannot see. It is empty for plain text."""
        return ""

    def add_run(self, parent: Element, like: Element | None) -> Element:
        """Appends an empty run with the formatting of `like`, and returns it."""
        return parent

    def add_text(self, parent: Element, text: str, like: Element | None) -> None:
        append_text(parent, text)

    def kept_as(self, pieces: list[Piece]) -> Role | None:
        """The role of a range whose text is not for translating."""
        return None


class Paragraph:
    def __init__(self, element: Element, markup: Markup) -> None:
        self._markup, self._tagged = markup, dict[str, Piece]()
        self._root = self._group(element, self._pieces(element))
        self.text = _CUT_WORD.sub(_whole_word, self._shown(self._root))

    def fill(self, translation: str) -> None:
        """`translation` must have passed `checked`."""
        opened = [_emptied(self._root)]
        for is_tag, part in enumerate(_TAG.split(translation)):
            if part.startswith("</"):
                opened.pop()
            elif is_tag % 2:
                opened[-1].core.append(piece := self._tagged[part])
                if not part.endswith("/>"):
                    opened.append(_emptied(piece))
            elif part:
                opened[-1].core.append(Piece(Role.TEXT, html.unescape(part), opened[-1].run))
        self._write_inside(self._root, self._root.content)

    def _pieces(self, parent: Element) -> list[Piece]:
        pieces, starts = list[Piece](), list[tuple[str, int]]()
        for piece in self._markup.pieces(parent):
            if piece.role is Role.TEXT:
                for number, text in enumerate(_KEPT.split(piece.content)):
                    if text:
                        role = Role.TEXT if number % 2 == 0 else Role.BREAK if text.isspace() else Role.WORD
                        pieces.append(Piece(role, text, piece.run))
                continue
            is_group = piece.role is Role.GROUP
            pieces.append(self._group(piece.content, self._pieces(piece.content)) if is_group else piece)
            if piece.opens and len(starts) < _MOST_OPEN_RANGES:
                starts.append((piece.opens, len(pieces) - 1))
            elif depths := [depth for depth, (name, _) in enumerate(starts) if name == piece.closes]:
                first, starts = starts[depths[-1]][1], starts[: depths[-1]]
                pieces[first:] = [self._group(None, pieces[first:])]
        return pieces

    def _group(self, element: Element | None, pieces: list[Piece]) -> Piece:
        """Pieces as one. If they have no text to translate, it is not a `GROUP`, and is kept whole."""
        if element is None and (role := self._markup.kept_as(pieces)):
            return Piece(role, None, lead=pieces)
        roles = [piece.role for piece in pieces if piece.role is not Role.TEXT or piece.content.strip()]
        if Role.TEXT not in roles and Role.GROUP not in roles:
            is_space = len(roles) < len(pieces)
            role = Role.BREAK if Role.BREAK in roles else Role.WORD if Role.WORD in roles or is_space else Role.MARK
            return Piece(role, element, lead=pieces)
        shown = [n for n, piece in enumerate(pieces) if piece.role in (Role.TEXT, Role.WORD, Role.GROUP)]
        lead, core, trail, marks = pieces[: shown[0]], list[Piece](), list[Piece](), list[Piece]()
        # A mark would cut the sentence. It goes with a group beside it, as deleted text does, or else to an end.
        for piece in pieces[shown[0] : shown[-1] + 1]:
            if piece.role is Role.MARK and (piece.opens or piece.closes):
                (lead if piece.opens else trail).append(piece)
            elif piece.role is Role.MARK:
                (core[-1].trail if core[-1].role is Role.GROUP else marks).append(piece)
            elif piece.role is Role.GROUP:
                core.append(Piece(Role.GROUP, None, lead=marks, core=[piece]))
                marks = []
            else:
                core.append(piece)
                trail += marks
                marks = []
        run, core = self._by_look(core)
        return Piece(Role.GROUP, element, run, lead=lead, core=core, trail=trail + pieces[shown[-1] + 1 :])

    def _by_look(self, pieces: list[Piece]) -> tuple[Element | None, list[Piece]]:
        """A run with the usual formatting, and the pieces with each stretch of other formatting as a group."""
        texts = [piece for piece in pieces if piece.role is Role.TEXT]
        if len(texts) < 2:
            return texts[0].run if texts else None, pieces
        lengths = Counter[str]()
        for piece in texts:
            piece.look = self._markup.look(piece.run)
            lengths[piece.look] += len(piece.content)
        total, grouped = lengths.total(), list[Piece]()
        usual = min(lengths, key=lambda look: (4 * lengths[look] < total, len(look), -lengths[look]))
        for look, alike in groupby(pieces, lambda piece: piece.look if piece.role is Role.TEXT else usual):
            stretch = list(alike)
            if look == usual or _ONLY_PUNCTUATION.fullmatch("".join(piece.content for piece in stretch)):
                grouped += stretch
            else:
                grouped.append(Piece(Role.GROUP, None, stretch[0].run, look=look, core=stretch))
        return next(piece.run for piece in texts if piece.look == usual), grouped

    def _shown(self, group: Piece) -> str:
        text = ""
        for piece in _innermost(group).core:
            if piece.role is Role.TEXT:
                text += html.escape(piece.content, quote=False)
                continue
            number = len(self._tagged) + 1
            # A superscript gets <s1>, which stays inside its word, as in "1st". A <g1> is moved out of it.
            name = f"{'s' if _RAISED_OR_LOWERED.search(piece.look) else 'g'}{number}"
            is_break = piece.role is Role.BREAK or _SENTENCE_END.search(text[-2:])  # as a footnote's mark often is
            tag = f"<{name}>" if piece.role is Role.GROUP else f'<br n="{number}"/>' if is_break else f"<x{number}/>"
            self._tagged[tag] = piece
            text += f"{tag}{self._shown(piece)}</{name}>" if piece.role is Role.GROUP else tag
        return text

    def _write_inside(self, group: Piece, parent: Element) -> None:
        if group.content is not None:
            empty(parent)
        for piece in (*group.lead, *group.core, *group.trail):
            if isinstance(piece.content, str):
                self._markup.add_text(parent, piece.content, piece.run)
            elif piece.content is None:
                self._write_inside(piece, parent)
            else:
                if piece.role is Role.GROUP:
                    self._write_inside(piece, piece.content)
                is_in_run = piece.run is not None and piece.role is not Role.GROUP
                piece.content.tail = None
                (self._markup.add_run(parent, piece.run) if is_in_run else parent).append(piece.content)


class OfficeDocument(Document):
    """An archive whose text is in paragraphs."""

    is_html = True

    def __init__(self, file: InputFile) -> None:
        self.archive, self.target, self.segments = Archive(file), Writing.of_language(file.to), []
        self._paragraphs: list[tuple[Paragraph, int]] = []  # each with the index of its segment
        self._indices: dict[str, int] = {}
        self._descriptions: list[tuple[Element, str, Element]] = []  # a shape, its attribute, and a holder of the text

    def add(self, element: Element, markup: Markup, line: int = 0, is_copy: bool = False) -> None:
        """Adds a paragraph, by default with the next number. A copy shares the segment of the same text."""
        if not LETTER.search(_TAG.sub("", (paragraph := Paragraph(element, markup)).text)):
            return
        if not (is_copy and paragraph.text in self._indices):
            self._indices[paragraph.text] = len(self.segments)
            self.segments.append(Segment(line or len(self.segments) + 1, paragraph.text))
        self._paragraphs.append((paragraph, self._indices[paragraph.text]))

    def add_descriptions(self, root: Element, line: int = 0) -> None:
        """Adds the alternative text of DrawingML's pictures and shapes."""
        for shape, name in product(root.iter("{*}docPr", "{*}cNvPr"), ("title", "descr")):
            if (text := shape.get(name)) and not _FILE_NAME.search(text):
                (holder := etree.Element(name)).text = text
                self.add(holder, Markup(), line, is_copy=True)
                self._descriptions.append((shape, name, holder))

    def source_writing(self) -> Writing:
        return Writing.of_text(_TAG.sub("", text) for _, text in self.segments)

    @abstractmethod
    def finish(self) -> None:
        """Makes the changes that follow the text's, such as declaring its language and direction."""

    def filled(self, results: Sequence[Result]) -> Filled:
        results = [checked(segment.text, result) for segment, result in zip(self.segments, results, strict=True)]
        for paragraph, index in self._paragraphs:
            if results[index].text != paragraph.text:
                paragraph.fill(results[index].text)
        for shape, name, holder in self._descriptions:
            shape.set(name, holder.text)
        self.finish()
        return Filled(self.archive.packed(), results)


def checked(source: str, result: Result) -> Result:
    """The result with text that XML can hold. If it has lost, gained or crossed a tag, the source takes its place."""
    parts = _TAG.split(result.text)
    if _structure(parts[1::2]) != _structure(_TAG.findall(source)) or not result.text.strip():
        return result._replace(text=source).with_doubts(BROKEN_MARKUP)
    parts[::2] = (html.escape(NOT_IN_XML.sub("", html.unescape(text)), quote=False) for text in parts[::2])
    return result._replace(text="".join(parts))


def _structure(tags: list[str]) -> tuple[list[str], ...]:
    """What a translation may not change: which tags there are, the order of the breaks, and the tags left unpaired."""
    return sorted(tags), [tag for tag in tags if tag.startswith("<br ")], unpaired(tags)


def _whole_word(found: regex.Match[str]) -> str:
    """Moves tags out of a word, so that they hold all of it."""
    word = found[1] + "".join(found.captures(3))
    opening, slash, rest = "".join(found.captures(2)).partition("</")
    return found[0] if any(map(is_unspaced, word)) else opening + word + slash + rest


def _innermost(group: Piece) -> Piece:
    """A group that fills another needs no tags of its own."""
    while len(group.core) == 1 and group.core[0].role is Role.GROUP:
        group = group.core[0]
    return group


def _emptied(group: Piece) -> Piece:
    (group := _innermost(group)).core = []
    return group
