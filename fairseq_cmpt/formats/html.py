"""Translates HTML a block of text at a time. The parser gives each tag's position, so the markup is kept exactly."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from turbohtml import Comment, Element, Namespace, Node, Text, TokenType, tokenize

from fairseq_cmpt.formats.documents import Document, Filled, InputFile, Segment
from fairseq_cmpt.formats.html_page import declared, page_encoding, parse, refuse_other_syntax
from fairseq_cmpt.text.results import Result

_INLINE = re.compile(
    "a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|img|input|ins|kbd|mark|math|q|s|samp|small|span|strike"
    "|strong|su[bp]|svg|time|tt|u|var|wbr|ruby|r[bpt]|rtc|[a-z][a-z0-9]*-[a-z0-9-]*"
)
VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_RAW = re.compile("iframe|noembed|noframes|plaintext|script|style|textarea|xmp")
_CODE = re.compile("code|kbd|math|pre|samp|svg|var")
# An older Mastodon does not mark its @names, or its addresses, of which it hides the beginning and the end.
_FORBIDDEN = '[translate="no" i], .notranslate, a.u-url.mention, a:has(> span.invisible:first-child)'
_ALLOWED = '[translate="yes" i], [translate=""]'
# The attributes that people read, and the elements on which they do. A named button's value is sent to the server.
_READ_ATTRIBUTES = {
    **dict.fromkeys(["alt", "placeholder", "abbr", "aria-label", "aria-description", "aria-placeholder"], "*"),
    "title": ":not(link, style)",
    "label": "option, optgroup, track",
    "value": 'input:is([type="button" i], [type="reset" i], [type="submit" i]:not([name]))',
    "content": 'meta:is([name="description" i], [name="keywords" i], [property$=":title"], [property$=":description"])',
}
_TEMPLATE_CODE = re.compile("[{<][{%?]")
_STAND_IN = re.compile(r'<[a-z0-9-]+ n="(\d+)"/?>')
_SLOT = re.compile("\0(\\d+)(.?)\0")  # a segment's number, and the quotation mark around it if it is an attribute
_MOST_OPEN = 50  # elements that `still_protected` follows, so that its callers take linear time
_SPACES = " \t\r\n\f"


class _PieceRole(Enum):
    BOUNDARY = auto()  # ends a block
    TEXT = auto()
    OPENING = auto()  # an inline element's tag
    CLOSING = auto()
    KEPT = auto()  # untranslated, and treated as one word of its sentence
    READING = auto()  # ruby, which spells out the source's characters, and is left out of a translation


class _Piece(NamedTuple):
    role: _PieceRole
    markup: str
    line: int
    name: str = ""


class _Tag(NamedTuple):
    start: int
    end: int
    element: Element
    role: _PieceRole
    starts_raw_text: bool = False  # raw text, as in <script>, holds no tags
    translates_attributes: bool = False


class Html(Document):
    is_html = True

    def __init__(self, text: str, to: str) -> None:
        self.segments = []
        self._hidden: list[str] = []  # the markup behind each stand-in
        text = declared(text.replace("\0", "\ufffd"), to)
        pieces = _with_roles_of_text([piece for piece in self._pieces(text) if piece.markup])
        groups = groupby(pieces, lambda piece: piece.role is _PieceRole.BOUNDARY)
        self._page = "".join(self._block(list(group)) for _, group in groups)  # with a slot for each segment

    def filled(self, results: Sequence[Result]) -> Filled:
        def translation(slot: re.Match[str]) -> str:
            text, quote = results[int(slot[1])].text, slot[2]
            if quote:
                return text.replace(quote, f"&#{ord(quote)};")
            return _STAND_IN.sub(original, text)

        def original(stand_in: re.Match[str]) -> str:
            number = int(stand_in[1])
            return _SLOT.sub(translation, self._hidden[number]) if number < len(self._hidden) else ""

        return Filled(_SLOT.sub(translation, self._page), results)

    def _pieces(self, text: str) -> Iterator[_Piece]:
        """Splits the page into tags and text. All text has the role `TEXT` until `_with_roles_of_text` refines it."""
        done, line, is_raw = 0, 1, False
        for tag in sorted(_tags(parse(text)), key=lambda tag: tag.start):
            yield from _between_tags(text[done : tag.start], line, is_raw)
            line += text.count("\n", done, tag.start)
            markup = self._with_slots(tag, text, line) if tag.translates_attributes else text[tag.start : tag.end]
            yield _Piece(tag.role, markup, line, tag.element.tag)
            line += text.count("\n", tag.start, tag.end)
            done, is_raw = tag.end, tag.starts_raw_text
        yield from _between_tags(text[done:], line, is_raw)

    def _with_slots(self, tag: _Tag, text: str, line: int) -> str:
        """A start tag as it is written, with a slot for each attribute to translate."""
        markup, done, place = "", tag.start, tag.element.source_location
        for name, span in place.attrs.items() if place else ():
            if name in _READ_ATTRIBUTES and tag.element.matches(_READ_ATTRIBUTES[name]):
                value = text[span.start_offset : span.end_offset].partition("=")[2].lstrip(_SPACES)
                quote, words = (value[0], value[1:-1]) if value.startswith(("'", '"')) else ('"', value)
                if words.strip() and not _TEMPLATE_CODE.search(words):
                    slot = self._slot(line + text.count("\n", tag.start, span.start_offset), words, quote)
                    markup += text[done : span.end_offset - len(value)] + quote + slot + quote
                    done = span.end_offset
        return markup + text[done : tag.end]

    def _block(self, pieces: list[_Piece]) -> str:
        markup = "".join(piece.markup for piece in pieces)
        if not any(piece.role is _PieceRole.TEXT and piece.markup.strip() for piece in pieces):
            return markup
        shown = ""
        for role, group in groupby(pieces, lambda piece: piece.role):
            if role is _PieceRole.KEPT:
                shown += f'<x n="{self._hide("".join(piece.markup for piece in group))}"/>'
            elif role is not _PieceRole.READING:
                shown += "".join(map(self._shown, group))
        before, after = markup[: -len(markup.lstrip(_SPACES))], markup[len(markup.rstrip(_SPACES)) :]
        return before + self._slot(pieces[0].line + before.count("\n"), shown) + after

    def _shown(self, piece: _Piece) -> str:
        if piece.role is _PieceRole.CLOSING:
            return f"</{piece.name}>"
        if piece.role is _PieceRole.OPENING and piece.markup != f"<{piece.name}>":
            return f'<{piece.name} n="{self._hide(piece.markup)}">'
        return piece.markup

    def _hide(self, markup: str) -> int:
        self._hidden.append(markup)
        return len(self._hidden) - 1

    def _slot(self, line: int, text: str, quote: str = "") -> str:
        self.segments.append(Segment(line, re.sub(f"[{_SPACES}]+", " ", text).strip(" ")))
        return f"\0{len(self.segments) - 1}{quote}\0"


def open_html(file: InputFile) -> Document:
    page = file.text(page_encoding(file.content) if file.options.encoding == "utf-8" else None)
    refuse_other_syntax(page, file.name)
    return Html(page, file.to)


def still_protected(markup: str) -> str:
    """Start tags that stand for the elements which `markup` leaves open, from the first that is not translated."""
    tags, translates = "", True
    for probe in parse(markup + "<p cmpt-probe>").select("[cmpt-probe]")[-1:]:
        for element in reversed([one for one in probe.ancestors if isinstance(one, Element)][-_MOST_OPEN:]):
            translates = _translates(element, translates and not _CODE.fullmatch(element.tag))
            if tags or not translates:
                tags += f'<{element.tag} translate="{"yes" if translates else "no"}">'
    return tags


def _tags(tree: Node) -> Iterator[_Tag]:
    """Yields each tag that is written in the source, in no particular order."""
    for node, role, outer in _walk(tree):
        if isinstance(node, Element) and (place := node.source_location):
            is_raw = node.namespace is Namespace.HTML and bool(_RAW.fullmatch(node.tag) or node.tag == "title")
            is_read = role is not _PieceRole.READING and _translates(node, outer is _PieceRole.TEXT)
            yield _Tag(place.start_tag.start_offset, place.start_tag.end_offset, node, role, is_raw, is_read)
            if end := place.end_tag:
                yield _Tag(
                    end.start_offset, end.end_offset, node, _PieceRole.CLOSING if role is _PieceRole.OPENING else role
                )


def _with_roles_of_text(pieces: list[_Piece]) -> list[_Piece]:
    """Gives each text the role of its element. The parser gives text no position, so each is replaced by its number."""
    numbered = [piece.markup for piece in pieces]
    for number, piece in enumerate(pieces):
        if piece.role is _PieceRole.TEXT:  # white space becomes a comment, as neither opens or closes an element
            numbered[number] = f"\ufdd0{number};" if piece.markup.strip(_SPACES) else f"<!--\ufdd0{number};-->"
    nodes = _walk(parse("".join(numbered)))
    texts = ((node.data, role) for node, role, _ in nodes if isinstance(node, Text | Comment))
    roles = {int(number): role for text, role in texts for number in re.findall("\ufdd0([0-9]{1,9});", text)}
    return [piece._replace(role=roles.get(number, piece.role)) for number, piece in enumerate(pieces)]


def _walk(tree: Node) -> Iterator[tuple[Node, _PieceRole, _PieceRole]]:
    """Each node with its role, and the role of the text around it."""
    waiting = [(tree, _PieceRole.TEXT, False)]
    while waiting:
        node, outer, is_sealed = waiting.pop()
        role = inner = outer
        if isinstance(node, Element) and not is_sealed:
            role, inner, is_sealed = _roles(node, outer)
        yield node, role, outer
        waiting += ((child, inner, is_sealed) for child in node.children)


def _roles(element: Element, outer: _PieceRole) -> tuple[_PieceRole, _PieceRole, bool]:
    """The roles of an element's tags and of its text, and whether all that it holds shares them."""
    name = element.tag
    inherited = outer is _PieceRole.TEXT and not _CODE.fullmatch(name)
    translates = _translates(element, inherited) and not _RAW.fullmatch(name)
    inner = _PieceRole.TEXT if translates else _PieceRole.KEPT
    if name in ("rp", "rt", "rtc"):
        return _PieceRole.READING, _PieceRole.READING, True
    if not _INLINE.fullmatch(name):
        return _PieceRole.BOUNDARY, inner, False
    if VOID.fullmatch(name) or not (translates or element.select_one(_ALLOWED)):
        return _PieceRole.KEPT, _PieceRole.KEPT, True
    return _PieceRole.READING if name in ("ruby", "rb") else _PieceRole.OPENING, inner, False


def _translates(element: Element, inherited: bool) -> bool:
    if element.tag in ("html", "body"):  # a mark on the whole page only keeps browsers from offering a translation
        return True
    if element.matches(_FORBIDDEN):
        return False
    return inherited or element.matches(_ALLOWED)


def _between_tags(text: str, line: int, is_raw: bool) -> Iterator[_Piece]:
    """Text, and what the tree has no place for: comments, declarations, and tags that the parser ignored."""
    done, spaced = 0, text.replace("\r", " ")
    for token in tokenize(spaced, capture_source=True) if "<" in text and not is_raw else ():
        if token.source and token.type is not TokenType.TEXT:
            start = spaced.index(token.source, done)
            yield _Piece(_PieceRole.TEXT, text[done:start], line)
            line += text.count("\n", done, start)
            done = start + len(token.source)
            is_inline = token.source.startswith("<!--") or _INLINE.fullmatch(token.tag or "")
            yield _Piece(_PieceRole.KEPT if is_inline else _PieceRole.BOUNDARY, text[start:done], line)
            line += token.source.count("\n")
    yield _Piece(_PieceRole.TEXT, text[done:], line)
