"""EPUB's books. Each chapter is read as HTML, and the title and the table of contents as plain elements."""

import html
import re
from collections.abc import Sequence
from html.entities import html5
from itertools import islice

from lxml import etree

from fairseq_cmpt.formats.archives import Archive
from fairseq_cmpt.formats.documents import Document, Filled, InputFile, Segment
from fairseq_cmpt.formats.html import VOID, Html
from fairseq_cmpt.formats.paragraphs import Element, checked
from fairseq_cmpt.formats.xml_file import tag_of
from fairseq_cmpt.text.languages import is_right_to_left, public_tag
from fairseq_cmpt.text.results import Result

_DUBLIN_CORE, _XML_LANG = "{http://purl.org/dc/elements/1.1/}", "{http://www.w3.org/XML/1998/namespace}lang"


class Book(Document):
    """A segment's line is its paragraph's number."""

    is_html = True

    def __init__(self, file: InputFile) -> None:
        self._archive = archive = Archive(file)
        self._language, self._direction = public_tag(file.to), "rtl" if is_right_to_left(file.to) else "ltr"
        if (start := archive.read("META-INF/container.xml").find(".//{*}rootfile")) is None:
            raise archive.damaged("it names no package")
        self._package = archive.edit(package := start.get("full-path", ""))
        self._labels = list(self._package.iter(_DUBLIN_CORE + "title", _DUBLIN_CORE + "description"))
        self._chapters: list[tuple[Element, Html]] = []
        items = {item.get("id"): item for item in self._package.iterfind("{*}manifest/{*}item")}
        spine = (reference.get("idref") for reference in self._package.iter("{*}itemref"))
        for item in (items[name] for name in dict.fromkeys([*spine, *items]) if name in items):
            kind = item.get("media-type")
            if kind == "application/x-dtbncx+xml":
                self._labels += archive.edit(archive.find(item.get("href", ""), package)).iter("{*}text")
            elif kind == "application/xhtml+xml":
                root = self._chapter(archive.find(item.get("href", ""), package))
                self._chapters.append((root, Html(etree.tostring(root, encoding="unicode"), file.to)))
        self._labels = [label for label in self._labels if (label.text or "").strip()]
        texts = [html.escape(" ".join(label.text.split()), quote=False) for label in self._labels]
        texts += (text for _, chapter in self._chapters for _, text in chapter.segments)
        self.segments = [Segment(number, text) for number, text in enumerate(texts, 1)]

    def _chapter(self, part: str) -> Element:
        """The chapter's tree, changed so that an HTML parser reads it as an XML parser does."""
        self._archive.parts[part] = re.sub(rb"&(\w+;)", _numbered, self._archive.parts[part])
        root = self._archive.edit(part)
        for element in root.iter(etree.Element):
            if not VOID.fullmatch(tag_of(element)):
                element.text = element.text or ""  # which also turns CDATA into escaped text
        return root

    def filled(self, results: Sequence[Result]) -> Filled:
        results = [checked(segment.text, result) for segment, result in zip(self.segments, results, strict=True)]
        remaining = iter(results)
        for label, result in zip(self._labels, remaining, strict=False):
            label.text = html.unescape(result.text)
        for root, chapter in self._chapters:
            page = chapter.filled(list(islice(remaining, len(chapter.segments)))).text
            translated = etree.fromstring(page)
            for added in translated.findall("*/{*}meta[@charset]")[len(root.findall("*/{*}meta[@charset]")) :]:
                added.getparent().remove(added)  # XML declares its own encoding, and EPUB 2 forbids this one
            root[:] = list(translated)
            self._declare(root)
        for language in self._package.findall(f".//{_DUBLIN_CORE}language")[:1]:
            language.text = self._language
        for spine in self._package.iter("{*}spine") if self._package.get("version", "") >= "3" else ():
            spine.set("page-progression-direction", self._direction)
        return Filled(self._archive.packed(), results)

    def _declare(self, root: Element) -> None:
        """Sets the language of the page, and of each element that repeats the book's old one."""
        old = (self._package.findtext(f".//{_DUBLIN_CORE}language") or "").split("-")[0]
        root.attrib.update({_XML_LANG: self._language, "dir": self._direction})
        for element in root.iter(etree.Element):
            is_whole = tag_of(element) in ("html", "body")
            for name, value in element.items():
                if name in ("lang", _XML_LANG) and (is_whole or value.split("-")[0] == old):
                    element.set(name, self._language)
                elif name == "dir" and is_whole:
                    element.set(name, self._direction)


def _numbered(entity: re.Match[bytes]) -> bytes:
    """HTML's named characters are defined in a DTD, which is never read."""
    characters = html5.get(entity[1].decode(), "")
    return b"".join(b"&#%d;" % ord(character) for character in characters) or entity[0]
