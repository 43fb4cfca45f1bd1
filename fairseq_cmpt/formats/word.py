"""Word's documents: the body, headers, footers, notes and comments, with their tables and text boxes."""

import re
from typing import ClassVar

import regex
from lxml import etree

from fairseq_cmpt.formats.documents import InputFile
from fairseq_cmpt.formats.drawings import GRAPHICS, DrawingRuns, Runs, is_fallback, namespace_of
from fairseq_cmpt.formats.font_slots import Slot, Writing
from fairseq_cmpt.formats.paragraphs import Element, OfficeDocument, Piece, Role
from fairseq_cmpt.formats.xml_file import tag_of

_TEXT_FIELD = re.compile(r"(?i)\s*(HYPERLINK|REF|STYLEREF|TOC|INDEX|FORMTEXT)\b")  # any other's result is computed
_UNSEEN_FIELD = re.compile(r"(?i)\s*(XE|TC|TA)\b")  # entries for an index
_RANGE = re.compile("(.*)(Start|End)")
_CHARACTERS = {"noBreakHyphen": "-", "softHyphen": "", "proofErr": "", "lastRenderedPageBreak": ""}
_LANGUAGES = ("val", "eastAsia", "bidi")  # by slot
_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}  # complex scripts obey only the second of each
# Word refuses properties that are out of order. These must come after the one that is added.
_AFTER_LANGUAGE = "eastAsianLayout specVanish oMath rPrChange"
_AFTER = {
    "rPr lang": _AFTER_LANGUAGE,
    **dict.fromkeys(["rPr rtl", "rPr cs"], f"em lang {_AFTER_LANGUAGE}"),
    "pPr bidi": "adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc "
    "textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr pPrChange",
    "sectPr bidi": "rtlGutter docGrid printerSettings sectPrChange",
    "tblPr bidiVisual": "tblStyleRowBandSize tblStyleColBandSize tblW jc tblCellSpacing tblInd tblBorders shd "
    "tblLayout tblCellMar tblLook tblCaption tblDescription tblPrChange",
}
_LATER = {key: set(names.split()) for key, names in _AFTER.items()}


class WordRuns(Runs):
    roles: ClassVar = {
        **dict.fromkeys(["hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "sdtContent"], Role.GROUP),
        **dict.fromkeys(["dir", "bdo"], Role.GROUP),
        **dict.fromkeys(["br", "cr", "tab", "ptab", "oMathPara", "fldChar", "instrText"], Role.BREAK),
        **dict.fromkeys(["footnoteReference", "endnoteReference", "oMath", "object", "sym", "pgNum"], Role.WORD),
    }
    unseen: ClassVar = {"lang", "noProof", "webHidden", "hint", "rtl", "cs", "kern", "spacing", "w", *_TWINS.values()}

    def __init__(self, w: str, target: Writing) -> None:
        self._w, self._target, self._slot = w, target, target.slot
        self._flag = "rtl" if target.is_right_to_left else "cs"
        own = rf"\p{{scx={target.script}}}" if self._slot is Slot.COMPLEX else r"\p{L}"
        self._foreign = regex.compile(rf"([^\P{{L}}{own}](?:[^{own}]*[^\W{own}])?)")

    def piece(self, element: Element, name: str, run: Element | None) -> Piece:
        w, piece = self._w, super().piece(element, name, run)
        if name == "t":
            piece.content = piece.content.replace("\n", " ")
        elif name in _CHARACTERS:
            return Piece(Role.TEXT, _CHARACTERS[name], run)
        elif name == "ruby":  # its reading spells out the source's characters
            return Piece(Role.TEXT, "".join(one.text or "" for one in element.iterfind(f"{w}rubyBase//{w}t")), run)
        elif name == "fldChar" and (kind := element.get(w + "fldCharType")) != "separate":
            piece.opens, piece.closes = ("field", "") if kind == "begin" else ("", "field")
        elif name == "fldSimple":
            piece.role = Role.GROUP if _TEXT_FIELD.match(element.get(w + "instr", "")) else Role.WORD
        elif name in ("drawing", "pict", "AlternateContent"):
            piece.role = Role.WORD if element.find(".//{*}inline") is not None else Role.MARK
        elif edge := _RANGE.fullmatch(name):
            key = edge[1] + element.get(w + "id", "")
            piece.opens, piece.closes = (key, "") if edge[2] == "Start" else ("", key)
        return piece

    def kept_as(self, pieces: list[Piece]) -> Role | None:
        parts = (one.content for one in pieces if getattr(one.content, "tag", "") == self._w + "instrText")
        if pieces[0].opens != "field" or _TEXT_FIELD.match(code := "".join(part.text or "" for part in parts)):
            return None
        return Role.MARK if _UNSEEN_FIELD.match(code) else Role.WORD

    def add_text(self, parent: Element, text: str, like: Element | None) -> None:
        """Latin words get runs of their own, since Word would lay them out as the complex script around them."""
        w = self._w
        for number, part in enumerate(self._foreign.split(text)):
            if not part:
                continue
            super().add_text(parent, part, like)
            properties = _properties(parent[-1])
            etree.strip_elements(properties, w + "rtl", w + "cs")
            if number % 2 == 0:
                _property(properties, "lang").set(w + _LANGUAGES[self._slot], self._target.tag)
                if self._slot is Slot.COMPLEX:
                    _property(properties, self._flag)
            # The hint gives quotation marks and dashes the East Asian font.
            if (fonts := properties.find(w + "rFonts")) is not None:
                fonts.attrib.pop(w + "hint", None)
            if self._slot is Slot.EAST_ASIAN:
                if fonts is None:
                    properties.insert(tag_of(properties[0]) == "rStyle", fonts := properties.makeelement(w + "rFonts"))
                fonts.set(w + "hint", "eastAsia")


class WordDocument(OfficeDocument):
    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        archive = self.archive
        main = archive.main_part("document")
        texts = [main, *sorted(set(archive.related(main, "footnotes|endnotes|comments|header|footer").values()))]
        self._roots = list(map(archive.edit, [*texts, *archive.related(main, "styles|numbering|settings").values()]))
        self._w = w = namespace_of(self._roots[0])
        if self._writing(self._roots[0]).slot is Slot.COMPLEX:
            self._copy_twins({twin: plain for plain, twin in _TWINS.items()})
        runs, drawings = WordRuns(w, self.target), DrawingRuns(self.target)
        for part in texts:
            for paragraph in archive.edit(part).iter(w + "p"):
                self.add(paragraph, runs, is_copy=is_fallback(paragraph))
        for part in texts:
            self.add_descriptions(archive.edit(part))
        for part in archive.related(main, GRAPHICS).values():
            drawings.add_part(self, archive.edit(part))
        self._bound = {one: _control_text(one) for root in self._roots for one in root.iter("{*}dataBinding")}

    def finish(self) -> None:
        w, target = self._w, self.target
        for binding, text in self._bound.items():  # Word would refill a bound control, as a cover's title is
            if _control_text(binding) != text:
                binding.getparent().remove(binding)
        for root in self._roots:
            for language in root.iter(w + "lang", w + "themeFontLang"):  # the second picks the theme's font
                language.set(w + _LANGUAGES[target.slot], target.tag)
            if target.slot is Slot.COMPLEX:
                etree.strip_elements(root, *(w + twin for twin in _TWINS.values()))
            for flag in list(root.iter(w + "bidi", w + "bidiVisual")):
                if target.is_right_to_left or not self._writing(flag.getparent().getparent()).is_right_to_left:
                    flag.getparent().remove(flag)
            for element in root.iter(w + "p", w + "tbl", w + "sectPr") if target.is_right_to_left else ():
                name = tag_of(element)
                properties = element if name == "sectPr" else _properties(element)
                _property(properties, "bidiVisual" if name == "tbl" else "bidi")
        if target.slot is Slot.COMPLEX:
            self._copy_twins(_TWINS)

    def _writing(self, element: Element) -> Writing:
        return Writing.of_text(text.text or "" for text in element.iter(self._w + "t"))

    def _copy_twins(self, twins: dict[str, str]) -> None:
        """Gives each of these properties' values to its twin."""
        for root in self._roots:
            for found in list(root.iter(*(self._w + name for name in twins))):
                name = tag_of(found)
                if (twin := found.getparent().find(self._w + twins[name])) is None:
                    twin = found.makeelement(self._w + twins[name])
                    found.addnext(twin) if name in _TWINS else found.addprevious(twin)
                twin.attrib.clear()
                twin.attrib.update(found.attrib)


def _control_text(binding: Element) -> str:
    return binding.xpath("string(../..)")


def _properties(element: Element) -> Element:
    """The properties of a run, a paragraph or a table, which are added if it has none."""
    if (found := next(element.iterchildren(element.tag + "Pr"), None)) is None:
        element.insert(0, found := element.makeelement(element.tag + "Pr"))
    return found


def _property(properties: Element, name: str) -> Element:
    """Finds a property, or adds it where the schema wants it, and before those of later versions of Word."""
    w, later, place = namespace_of(properties), _LATER[f"{tag_of(properties)} {name}"], 0
    for child in properties:
        if child.tag == w + name:
            return child
        if tag_of(child) in later or not str(child.tag).startswith(w):
            break
        place += 1
    properties.insert(place, added := properties.makeelement(w + name))
    return added
