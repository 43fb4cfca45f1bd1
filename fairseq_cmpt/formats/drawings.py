"""PowerPoint's slides, and the charts and diagrams of any Office file. All hold their text as DrawingML."""

from collections.abc import Iterator
from copy import copy
from typing import ClassVar

from lxml import etree

from fairseq_cmpt.formats.documents import InputFile
from fairseq_cmpt.formats.font_slots import Writing
from fairseq_cmpt.formats.paragraphs import Element, Markup, OfficeDocument, Piece, Role
from fairseq_cmpt.formats.xml_file import tag_of

GRAPHICS = "chart|diagramData|diagramDrawing"  # the kinds of part that a page or a slide may show
_DRAWING = ("http://schemas.openxmlformats.org/drawingml/2006/main", "http://purl.oclc.org/ooxml/drawingml/main")
_PARAGRAPHS = [f"{{{namespace}}}p" for namespace in _DRAWING]
_PARAGRAPH_STYLES = ["{*}pPr", *(f"{{*}}lvl{level}pPr" for level in range(1, 10))]
KEEPS_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


def namespace_of(element: Element) -> str:
    """The start of its tag, with the braces. Strict and transitional files differ in nothing else that matters here."""
    return element.tag[: element.tag.find("}") + 1]


def is_fallback(paragraph: Element) -> bool:
    """True inside the copy of a shape that is kept for older programs."""
    return next(paragraph.iterancestors("{*}Fallback"), None) is not None


class Runs(Markup):
    """Word, PowerPoint and Excel all put text in `<r><rPr/><t>…</t></r>`."""

    roles: ClassVar[dict[str, Role]] = {}  # by tag; any other element is a mark
    unseen: ClassVar[set[str]] = set()  # the properties of a run that do not show

    def pieces(self, parent: Element) -> Iterator[Piece]:
        for child in parent:
            if tag_of(child) == "r":
                yield from (self.piece(inner, name, child) for inner in child if (name := tag_of(inner)) != "rPr")
            else:
                yield self.piece(child, tag_of(child), None)

    def piece(self, element: Element, name: str, run: Element | None) -> Piece:
        if name == "t":
            return Piece(Role.TEXT, element.text or "", run)
        return Piece(self.roles.get(name, Role.MARK), element, run)

    def look(self, run: Element | None) -> str:
        if run is None or tag_of(run[0]) != "rPr":
            return ""
        shown = []
        for element in run[0].iter():
            if (name := tag_of(element)) not in self.unseen:
                attributes = ((key.rpartition("}")[2], value) for key, value in element.items())
                values = sorted(f"{key}={value}" for key, value in attributes if key not in self.unseen)
                shown += values if name in ("rPr", "rFonts") else [name, *values]
        return " ".join(shown)

    def add_run(self, parent: Element, like: Element | None) -> Element:
        if like is None:
            return etree.SubElement(parent, namespace_of(parent) + "r")
        run = etree.SubElement(parent, like.tag, like.attrib)
        if tag_of(like[0]) == "rPr":
            run.append(copy(like[0]))
        return run

    def add_text(self, parent: Element, text: str, like: Element | None) -> None:
        run = self.add_run(parent, like)
        etree.SubElement(run, namespace_of(run) + "t", KEEPS_SPACES).text = text


class DrawingRuns(Runs):
    roles: ClassVar = {"br": Role.BREAK, "fld": Role.WORD, "m": Role.WORD, "AlternateContent": Role.WORD}
    unseen: ClassVar = {"lang", "altLang", "dirty", "err", "noProof", "smtClean", "smtId"}

    def __init__(self, target: Writing) -> None:
        self._target = target

    def add_text(self, parent: Element, text: str, like: Element | None) -> None:
        run, a = self.add_run(parent, like), namespace_of(parent)
        (run[0] if len(run) else etree.SubElement(run, a + "rPr")).set("lang", self._target.tag)
        etree.SubElement(run, a + "t").text = text

    def add_part(self, document: OfficeDocument, root: Element, line: int = 0) -> None:
        for paragraph in root.iter(*_PARAGRAPHS):
            document.add(paragraph, self, line, is_fallback(paragraph))
        document.add_descriptions(root, line)


class Presentation(OfficeDocument):
    """A segment's line is its slide's number."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        archive, runs = self.archive, DrawingRuns(self.target)
        main = archive.main_part("presentation")
        slides, self._parts = archive.related(main, "slide"), {main: 0}
        ids = (value for one in archive.edit(main).iterfind("{*}sldIdLst/*") for value in one.values())
        for number, slide in enumerate((slides[one] for one in ids if one in slides), 1):
            for part in (slide, *archive.related(slide, f"{GRAPHICS}|notesSlide|comments").values()):
                self._parts.setdefault(part, number)
        for part, number in self._parts.items():
            runs.add_part(self, archive.edit(part), number)
        for master in archive.related(main, "slideMaster|notesMaster").values():
            for part in (master, *archive.related(master, "slideLayout").values()):
                self._parts[part] = 0
                for shape in archive.edit(part).iter("{*}sp"):  # a placeholder's prompt is on no slide
                    if shape.find(".//{*}ph") is None:
                        runs.add_part(self, shape, 1)

    def finish(self) -> None:
        """Reverses the direction of paragraphs and tables, if need be. Left and right do not follow by themselves."""
        if self.source_writing().is_right_to_left == self.target.is_right_to_left:
            return
        roots = list(map(self.archive.edit, self._parts))
        is_inherited = any(root.find(".//{*}bodyStyle/{*}lvl1pPr[@algn]") is not None for root in roots)
        for root in roots:
            for paragraph in root.iter(*_PARAGRAPHS):
                if paragraph.find("{*}pPr") is None:
                    paragraph.insert(0, paragraph.makeelement(namespace_of(paragraph) + "pPr"))
            for style in root.iter(*_PARAGRAPH_STYLES, "{*}tblPr"):
                style.set("rtl", str(int(self.target.is_right_to_left)))
                side = style.get("algn", "" if is_inherited or tag_of(style) != "pPr" else "l")
                if side in ("l", "r"):
                    style.set("algn", "r" if side == "l" else "l")
