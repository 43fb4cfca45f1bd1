"""Qt Linguist's TS files."""

import re
from collections.abc import Sequence
from functools import cache

from lxml import etree

from fairseq_cmpt.formats.catalogues import Catalogue, Entry, plural_rule
from fairseq_cmpt.formats.xml_file import NOT_IN_XML, XmlFile, add_after, append_text, empty
from fairseq_cmpt.text.languages import identify

_MARKUP_OR_QUOTE = re.compile(r"""(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<!DOCTYPE[^>\[]*\[.*?\]>|<[^>]*>|["']""")
_QUOTES = {'"': "&quot;", "'": "&apos;"}
# The languages for which Qt's lupdate makes another number of plural forms than gettext's rule has.
_FORMS = {
    **dict.fromkeys(["bi", "fa", "fj", "gn", "hu", "na", "om", "tr", "tt", "za"], 1),
    **dict.fromkeys(["br", "ca", "es", "fr", "he", "it", "km", "kw", "lo", "pt", "to", "wo"], 2),
    **dict.fromkeys(["dv", "ga", "gv", "ik", "mi", "mk", "sa", "sm"], 3),
    "mt": 4,
    "cy": 5,
}


class QtCatalogue(Catalogue):
    def __init__(self, content: bytes, name: str) -> None:
        self._file = XmlFile(content, name, "TS", "Qt's TS")
        self._escapes_quotes = b"&apos;" in content or b"&quot;" in content
        # Cached, as lxml scans all of a context's messages.
        name_of = cache(lambda context: context.findtext("name") or "")
        self._messages = {
            _entry(message, name_of(message.getparent())): message
            for message in self._file.root.iter("message")
            if message.find("source") is not None and _type(message) not in ("obsolete", "vanished")
        }
        self.entries = list(self._messages)
        self.source_language = self._file.root.get("sourcelanguage") or None
        self.target_language = self._file.root.get("language") or None

    def set_target_language(self, language: str) -> None:
        self._file.root.set("language", language)

    def form_sources(self, entry: Entry) -> list[str]:
        if entry.plural is None:
            return [entry.source]
        # The file's empty plural forms may have been made before its language was set.
        language = self._file.root.get("language", "")
        count = _FORMS.get(identify(language).base) or plural_rule(language)[0]
        return [entry.source] * max(count, len(entry.targets) if any(entry.targets) else 0)

    def fill(self, entry: Entry, targets: Sequence[str], is_reviewed: bool = False) -> None:
        message = self._messages[entry]
        if (translation := message.find("translation")) is None:
            translation = add_after(list(message.iterchildren(etree.Element))[-1], "translation")
        if is_reviewed:
            translation.attrib.pop("type", None)
        else:
            translation.set("type", "unfinished")
        places = [translation]
        if entry.plural is not None:
            places = translation.findall("numerusform") or [etree.SubElement(translation, "numerusform")]
            while len(places) < len(targets):
                places.append(add_after(places[-1], "numerusform"))
            while len(places) > len(targets):
                places[-2].tail = places[-1].tail
                translation.remove(places.pop())
        for place, text in zip(places, targets, strict=True):
            if text != _text(place):
                _write(place, text)

    def text(self) -> str:
        text = self._file.text()
        if self._escapes_quotes:  # as Qt's tools do, so that a diff shows only what was filled
            return _MARKUP_OR_QUOTE.sub(lambda found: _QUOTES.get(found[0], found[0]), text)
        return text


def _type(message: etree._Element) -> str | None:
    translation = message.find("translation")
    return "unfinished" if translation is None else translation.get("type")


def _entry(message: etree._Element, context: str) -> Entry:
    source, counted = _text(message.find("source")), message.get("numerus") == "yes"
    targets = tuple(map(_text, message.iterfind("translation/numerusform" if counted else "translation")))
    finished = bool(targets) and all(targets) and _type(message) is None
    singular_form = 1 if len(targets) >= 5 else 0  # Arabic and Welsh start with a form for none
    plural = source if counted else None
    return Entry(message.sourceline, source, targets, finished, plural, context, singular_form=singular_form)


def _text(element: etree._Element) -> str:
    """Returns an element's text, or that of its first length variant."""
    if (variant := element.find("lengthvariant")) is not None:
        return _text(variant)
    return (element.text or "") + "".join(_byte(child) + (child.tail or "") for child in element)


def _byte(element: etree._Element) -> str:
    """Returns the control character that Qt writes as `<byte value="x1b"/>`."""
    code = re.fullmatch(r"x([01]?[0-9a-fA-F])|(\d\d?)", element.get("value") or "") if element.tag == "byte" else None
    return chr(int(code[1], 16) if code[1] else int(code[2])) if code else ""


def _write(element: etree._Element, text: str) -> None:
    empty(element)
    element.attrib.pop("variants", None)
    for number, part in enumerate(NOT_IN_XML.split(text)):
        if number % 2:
            etree.SubElement(element, "byte", value=f"x{ord(part):x}")
        else:
            append_text(element, part)
