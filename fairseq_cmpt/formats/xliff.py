"""XLIFF 1.2 and 2. An entry is a segment, or a whole unit where the file has no segments."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from fairseq_cmpt.formats.catalogues import Catalogue, Entry
from fairseq_cmpt.formats.documents import BrokenMarkup
from fairseq_cmpt.formats.xml_file import NOT_IN_XML, XmlFile, add_after, append_text, empty, tag_of
from fairseq_cmpt.support.errors import UserError

_AROUND_TEXT = ("g", "pc", "mrk")  # other inline elements hold the original's code, or nothing
_UNTOUCHED = ("new", "needs-translation", "initial")
_STRETCH = "protected-stretch"  # a temporary element around what <sm/> and <em/> protect
_SEGMENTS = ".//{*}mrk[@mtype='seg']"


class _Place(NamedTuple):
    holder: etree._Element  # a trans-unit, or version 2's segment
    source: etree._Element  # its source, or one of the segments in its seg-source

    @property
    def target(self) -> etree._Element | None:
        whole = self.holder.find("{*}target")
        if whole is None or tag_of(self.source) == "source":
            return whole
        return next((mark for mark in whole.iterfind(_SEGMENTS) if mark.get("mid") == self.source.get("mid")), None)


class XliffCatalogue(Catalogue):
    def __init__(self, content: bytes, name: str) -> None:
        self._file = XmlFile(content, name, "xliff", "XLIFF")
        root = self._file.root
        self._version_2 = root.get("version", "").startswith("2")
        self._described = [root] if self._version_2 else root.findall("{*}file")
        self._keys = ("srcLang", "trgLang") if self._version_2 else ("source-language", "target-language")
        self.source_language, self.target_language = (self._language(key, name) for key in self._keys)
        self._places = {_entry(place): place for place in _places(root, self._version_2)}
        self.entries = list(self._places)

    def set_target_language(self, language: str) -> None:
        for element in self._described:
            element.set(self._keys[1], language if language == self.target_language else language.replace("_", "-"))

    def fill(self, entry: Entry, targets: Sequence[str], is_reviewed: bool = False) -> None:
        place = self._places[entry]
        written = _Inline(place.source).element_of(targets[0])
        if place.target is None:
            _add_target(place)
        target = place.target
        assert target is not None
        target.text, target[:] = written.text, list(written)
        if self._version_2 and is_reviewed:
            place.holder.set("state", "translated")
            place.holder.attrib.pop("subState", None)
        elif self._version_2:
            place.holder.attrib.update({"state": "initial", "subState": "cmpt:needs-review"})
        else:
            place.holder.attrib.pop("approved", None)
            place.holder.find("{*}target").set("state", "translated" if is_reviewed else "needs-review-translation")

    def text(self) -> str:
        return self._file.text()

    def _language(self, key: str, name: str) -> str | None:
        codes = {code.lower(): code for element in self._described if (code := element.get(key))}
        if len(codes) > 1:
            raise UserError(f"{name} has {key} {' and '.join(codes.values())}; export one file for each language pair")
        return next(iter(codes.values()), None)


def _places(root: etree._Element, version_2: bool) -> Iterator[_Place]:
    for holder in root.iter("{*}segment" if version_2 else "{*}trans-unit"):
        choices = filter(None, (element.get("translate") for element in (holder, *holder.iterancestors())))
        if next(choices, "yes") == "yes" and holder.get("restype") != "x-gettext-domain-header":
            whole, segments = holder.findall("{*}source")[:1], holder.findall("{*}seg-source/" + _SEGMENTS)
            target = holder.find("{*}target")
            translated_whole = target is not None and target.find(_SEGMENTS) is None and any(target.itertext())
            yield from (_Place(holder, source) for source in (whole if translated_whole else segments or whole))


def _entry(place: _Place) -> Entry:
    holder, inline = place.holder, _Inline(place.source)
    whole = holder.find("{*}target")
    state = holder.get("state") or (None if whole is None else whole.get("state"))
    target = "" if place.target is None else inline.text_of(place.target)
    # Some tools start a target as a copy of its source.
    if not target.strip() or (state in _UNTOUCHED and target == inline.source):
        target = ""
    draft = state in _UNTOUCHED or state.startswith("needs-") if state else holder.get("approved") == "no"
    finished = bool(target) and (holder.get("approved") == "yes" or not draft)
    unit = holder if tag_of(holder) == "trans-unit" else holder.getparent()
    context = unit.get("resname") or unit.get("name") or unit.get("id") or ""
    return Entry(place.source.sourceline, inline.source, (target,), finished, context=context, locked=_is_locked(place))


def _is_locked(place: _Place) -> bool:
    """True if a segment is locked: by Trados's `sdl:seg`, by memoQ's or Phrase's unit, or by a protecting mark."""
    mid = place.source.get("mid", "").replace("_x0020_", " ")
    described = (seg for seg in place.holder.iterfind("{*}seg-defs/{*}seg") if mid in ("", seg.get("id")))
    locks = (value for one in (place.holder, *described) for key, value in one.items() if key.endswith("locked"))
    return any(value in ("true", "locked") for value in locks) or _is_in_protected_mark(place.source)


def _is_in_protected_mark(element: etree._Element) -> bool:
    return any(map(_is_protected, (element, *element.iterancestors("{*}mrk"))))


def _is_protected(element: etree._Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") == "protected"


def _protecting(opened: frozenset[str], element: etree._Element) -> frozenset[str]:
    """The ids of the `<sm translate="no"/>` marks that are open after `element`."""
    for mark in element.iter("{*}sm", "{*}em"):
        opened = opened | {mark.get("id", "")} if _is_protected(mark) else opened - {mark.get("startRef")}
    return opened


def _add_target(place: _Place) -> None:
    """Adds an empty target to a unit. A segmented unit's target gets the same segments."""
    segmented = place.holder.find("{*}seg-source")
    if (target := place.holder.find("{*}target")) is None:
        target = add_after(place.holder.find("{*}source") if segmented is None else segmented, "target")
    if tag_of(place.source) == "source":
        return
    if target.find(_SEGMENTS) is None:
        target.text, target[:] = segmented.text, list(map(deepcopy, segmented))
        for mark in target.findall(_SEGMENTS):
            if not _is_in_protected_mark(mark):
                empty(mark)
    else:
        etree.SubElement(target, place.source.tag, place.source.attrib)


def _with_stretches(original: etree._Element, opened: frozenset[str]) -> etree._Element:
    """A copy in which each protected stretch, with its marks, is one element."""
    if not opened and original.find(".//{*}sm") is None:
        return original
    copy = etree.Element(original.tag, original.attrib)
    copy.tail, holder = original.tail, etree.SubElement(copy, _STRETCH) if opened else copy
    holder.text = original.text
    for child in original:
        opened = _protecting(opened, child)
        if holder is copy and opened:
            holder = etree.SubElement(copy, _STRETCH)
        holder.append(deepcopy(_with_stretches(child, opened) if holder is copy else child))
        if holder is not copy and not opened:
            holder.tail, holder[-1].tail, holder = child.tail, None, copy
    return copy


class _Inline:
    """Writes a source's inline elements as short tags, and makes the same elements from a translation's tags."""

    def __init__(self, source: etree._Element) -> None:
        self._literal_text = "".join(source.itertext())
        self._names: dict[tuple[str, str | None, int], str] = {}
        self._elements: dict[str, etree._Element] = {}  # by tag
        self._opened = frozenset[str]()  # a mark may protect text up to a later segment of its unit
        if tag_of(source.getparent()) == "segment" and source.getparent().getparent().find(".//{*}sm") is not None:
            for earlier in source.xpath("../preceding-sibling::*/*[local-name() = 'source']"):
                self._opened = _protecting(self._opened, earlier)
        self.source = self.text_of(source)

    def text_of(self, element: etree._Element, seen: list[tuple[str, str | None]] | None = None) -> str:
        if seen is None:
            element, seen = _with_stretches(element, self._opened), []
        text = element.text or ""
        for child in element:
            if tag := tag_of(child):
                paired = tag in _AROUND_TEXT and not _is_protected(child)
                seen.append(identity := (tag, child.get("id") or child.get("mid")))
                name = self._name((*identity, seen.count(identity)), "g" if paired else "x")
                tags = (f"<{name}>", f"</{name}>") if paired else (f"<{name}/>",)
                self._elements |= {tag: child for tag in tags if tag not in self._elements}
                text += self.text_of(child, seen).join(tags) if paired else tags[0]
            text += child.tail or ""
        return text

    def element_of(self, text: str) -> etree._Element:
        parts = re.split(r"(</?[gx]\d+/?>)", NOT_IN_XML.sub("", text))
        if sorted(part for part in parts if part in self._elements) != sorted(self._elements):
            raise BrokenMarkup
        opened = [(etree.Element("target"), etree.Element("target"))]  # each new element, and its original
        for part in parts:
            parent, original = opened[-1][0], self._elements.get(part)
            if original is None:
                append_text(parent, part)
            elif part.endswith("/>"):
                parent.append(deepcopy(original))
                parent[-1].tail = None
            elif not part.startswith("</"):
                opened.append((etree.SubElement(parent, original.tag, original.attrib), original))
            elif opened.pop()[1] is not original:
                raise BrokenMarkup
        etree.strip_tags(opened[0][0], _STRETCH)
        return opened[0][0]

    def _name(self, identity: tuple[str, str | None, int], letter: str) -> str:
        if identity not in self._names:
            name = f"{letter}{len(self._names) + 1}"
            while re.search(f"</?{name}/?>", self._literal_text) or name in self._names.values():
                name += "0"
            self._names[identity] = name
        return self._names[identity]
