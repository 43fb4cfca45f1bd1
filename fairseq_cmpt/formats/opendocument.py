"""OpenDocument's texts and presentations, as LibreOffice writes them."""

import re
from collections.abc import Iterator

from lxml import etree

from fairseq_cmpt.formats.documents import InputFile
from fairseq_cmpt.formats.paragraphs import Element, Markup, OfficeDocument, Piece, Role
from fairseq_cmpt.formats.xml_file import append_text, tag_of

_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_TEXT, _STYLE, _FO, _SVG = (_NAMESPACE % name for name in ("text", "style", "xsl-fo-compatible", "svg-compatible"))
_SLOTS = (_FO + "%s", _STYLE + "%s-asian", _STYLE + "%s-complex")  # a property's name in each
_ALIGN = _FO + "text-align"
_MIRRORED = {"left": "right", "start": "right", "right": "left", "end": "left"}  # LibreOffice's start is the left
_UNSEEN = re.compile("rsid|language|country|script|kerning|letter-spacing")
_RANGE = re.compile("(bookmark|change(?=-)|annotation|.*-mark)(-start|-end)?")
_ROLES = {
    **dict.fromkeys(["a", "span", "meta", "bookmark-ref", "reference-ref"], Role.GROUP),
    **dict.fromkeys(["tab", "line-break"], Role.BREAK),
    **dict.fromkeys(["", "soft-page-break", "number", "change"], Role.MARK),
}


class Spans(Markup):
    def __init__(self, root: Element) -> None:
        # LibreOffice makes a style for each session's typing, so a look is a style's properties and not its name.
        self._looks = {}
        for style in root.iterfind("{*}automatic-styles/{*}style"):
            shown = (f"{key}={value}" for one in style for key, value in one.items() if not _UNSEEN.search(key))
            self._looks[style.get(_STYLE + "name")] = style.get(_STYLE + "parent-style-name", "") + " ".join(shown)

    def pieces(self, parent: Element, run: Element | None = None) -> Iterator[Piece]:
        yield _text(parent.text, run)
        for child in parent:
            name = tag_of(child)
            if name == "span" and all(_ROLES.get(tag_of(inner)) is not Role.GROUP for inner in child):
                yield from self.pieces(child, child)
            elif name == "s":
                count = child.get(_TEXT + "c", "1")
                yield Piece(Role.TEXT, " ", run) if count == "1" else Piece(Role.BREAK, child, run)
            elif name == "ruby":  # its reading spells out the source's characters
                yield _text("".join(text for base in child[:1] for text in base.itertext()), run)
            elif edge := _RANGE.fullmatch(name):
                key = edge[1] + "".join(value for key, value in child.items() if key.endswith(("name", "id")))
                is_end = edge[2] == "-end"
                yield Piece(Role.MARK, child, run, opens="" if is_end else key, closes=key if is_end else "")
            elif child.get(_TEXT + "anchor-type", "as-char") != "as-char":
                yield Piece(Role.MARK, child, run)
            else:
                is_link_around_picture = name == "a" and not child.tag.startswith(_TEXT)
                yield Piece(Role.WORD if is_link_around_picture else _ROLES.get(name, Role.WORD), child, run)
            yield _text(child.tail, run)

    def look(self, run: Element | None) -> str:
        name = "" if run is None else run.get(_TEXT + "style-name", "")
        return self._looks.get(name, name)

    def add_run(self, parent: Element, like: Element | None) -> Element:
        return parent if like is None else etree.SubElement(parent, like.tag, like.attrib)

    def add_text(self, parent: Element, text: str, like: Element | None) -> None:
        is_first = not (parent.text or len(parent)) and tag_of(parent) in ("p", "h")
        run = self.add_run(parent, like)
        for number, part in enumerate(re.split("(^ +|(?<= ) +)" if is_first else "(?<= )( +)", text)):
            if number % 2:  # spaces that would be collapsed
                etree.SubElement(run, _TEXT + "s", {_TEXT + "c": str(len(part))})
            else:
                append_text(run, part)


class OpenDocument(OfficeDocument):
    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        parts = ["content.xml", *filter(self.archive.parts.__contains__, ["styles.xml"])]  # the second has the headers
        self._roots = list(map(self.archive.edit, parts))
        if self._roots[0].find("{*}body/{*}spreadsheet") is not None:
            raise self.archive.damaged("it is a spreadsheet")
        for root in self._roots:
            spans = Spans(root)
            for paragraph in root.iter(_TEXT + "p", _TEXT + "h"):
                if next(paragraph.iterancestors(_TEXT + "tracked-changes"), None) is None:
                    self.add(paragraph, spans)
            for description in root.iter(_SVG + "title", _SVG + "desc"):
                self.add(description, Markup())

    def finish(self) -> None:
        source, is_right_to_left = self.source_writing(), self.target.is_right_to_left
        old, new, (language, *subtags) = _SLOTS[source.slot], _SLOTS[self.target.slot], self.target.tag.split("-")
        codes = {"language": language, **{"script" if len(one) == 4 else "country": one for one in subtags}}
        for default in self._roots[-1].iter(_STYLE + "default-style"):
            if default.get(_STYLE + "family") in ("paragraph", "graphic"):
                _properties(default, "text").set(new % "language", language)
                if source.is_right_to_left != is_right_to_left:
                    as_it_was = {_STYLE + "writing-mode": "lr", _ALIGN: "left" if is_right_to_left else "right"}
                    _properties(default, "paragraph").attrib.update(as_it_was)  # which is mirrored below
        for properties in (one for root in self._roots for one in root.iter(_STYLE + "text-properties")):
            for name in ("font-size", "font-style", "font-weight"):
                if value := properties.get(old % name):
                    properties.set(new % name, value)
            if properties.get(new % "language"):
                properties.attrib.pop(new % "script", None)
                properties.attrib.update({new % name: code for name, code in codes.items()})
        if source.is_right_to_left != is_right_to_left:
            for properties in (one for root in self._roots for one in root.iter(_STYLE + "*")):
                if properties.get(_STYLE + "writing-mode") in ("lr-tb", "rl-tb", "lr", "rl"):
                    properties.set(_STYLE + "writing-mode", "rl-tb" if is_right_to_left else "lr-tb")
                if side := _MIRRORED.get(properties.get(_ALIGN)):
                    properties.set(_ALIGN, side)


def _properties(style: Element, kind: str) -> Element:
    """A style's properties of one kind, which are added if it has none. Those of text come last."""
    if (found := style.find(f"{_STYLE}{kind}-properties")) is None:
        style.insert(len(style) - (kind != "text"), found := style.makeelement(f"{_STYLE}{kind}-properties"))
    return found


def _text(text: str | None, run: Element | None) -> Piece:
    return Piece(Role.TEXT, re.sub("[ \t\r\n]+", " ", text or ""), run)
