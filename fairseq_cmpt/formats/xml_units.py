"""TMX, TBX and WMT's test sets, streamed as units that each hold one text in several languages."""

import gzip
import html
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from fairseq_cmpt.formats import rows as base
from fairseq_cmpt.formats.lines import open_bytes, read_text
from fairseq_cmpt.formats.rows import GAP, NoPairs, Notes, Row, Rows, closed_up, one_segment, refuse_long
from fairseq_cmpt.formats.xml_file import NoOtherFiles, tag_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code

Units = Iterator[tuple[int, dict[str, list[Any]]]]  # each with its line, and its versions by the label of a language

_PAIRED_CODES, _LONE_CODES = ("bpt", "ept", "it"), ("ph", "ut")
_BREAK = re.compile(r"(?i)</?(br|p|div|li|t[dhr]|h\d)\b|\\(n|par|line|tab)\b|\n|&nbsp")
_VARIABLE = re.compile(r"%(\(\w+\)|\d+\$)?[\d.]*l*[a-zA-Z]|%\d+|\$?\{\w+\}|\{\{\w+\}\}")
_UNWANTED_TERM = re.compile("(?i)deprecated|superseded|obsolete|notRecommended|forbidden")
_ENTITY = re.compile(r"&#?\w{1,8};")
_MAX_SGML_CHARACTERS = 64_000_000
_BLOCK_BYTES = 1 << 15
_MAX_ELEMENTS = 200_000  # inside one unit, which is held in memory

_labels_for = lru_cache(maxsize=256)(base.labels_for)


class UnitFormat(NamedTuple):
    units: Callable[[Path, Notes], Units]
    pairs: Callable[[list[Any], list[Any], Notes], list[Row]]  # makes pairs from a unit's versions in two languages
    joins_sources: bool = False  # so that the terms of both en-US and en-GB are found in English


def unit_pairs(path: Path, format: UnitFormat, codes: tuple[str, ...], notes: Notes) -> Rows:
    found: dict[str, bool] = dict.fromkeys(codes, False)
    seen: set[str] = set()
    for line, versions in format.units(path, notes):
        seen.update(versions)
        sides: list[list[Any]] = []
        for code in codes:
            labels = _labels_for(code, tuple(versions))
            if len(labels) > 1 and (sides or not format.joins_sources):
                raise UserError(
                    f"{path}, line {line}: both {' and '.join(labels)}; use one of those codes in the name or in --pair"
                )
            found[code] |= bool(labels)
            sides.append([version for label in labels for version in versions[label]])
        for pair in format.pairs(sides[0], sides[1], notes):
            yield line, refuse_long(pair, path, line)
    if missing := [code for code in codes if not found[code]]:
        others = ", ".join(sorted(seen)) or "no language"
        raise NoPairs(f"{path} has no {missing[0]} text, but {others}; use its codes in the name or in --pair")


def root_of(path: Path) -> str:
    return tag_of(next(_events(path, "XML"))[1])


def _elements(path: Path, kind: str, *tags: str) -> Iterator[etree._Element]:
    """Streams the elements with these tags, in any namespace, and frees the rest of the tree as it goes."""
    unit, held, namespaced = None, 0, tuple("}" + tag for tag in tags)
    for event, element in _events(path, kind):
        if unit is not None and element is not unit:
            if (held := held + 1) > 2 * _MAX_ELEMENTS:
                place = f"{path}, line {unit.sourceline}"
                raise UserError(f"{place}: over {_MAX_ELEMENTS:,} elements in one <{tag_of(unit)}>; split it")
        elif event == "end":
            if unit is not None:
                yield unit
            unit, held = None, 0
            element.clear()
            while element.getparent() is not None and element.getprevious() is not None:
                del element.getparent()[0]
        elif element.tag in tags or element.tag.endswith(namespaced):
            unit = element


def _events(path: Path, kind: str) -> Iterator[tuple[str, etree._Element]]:
    """Streams each start and end of an element. libxml2 refuses entities that multiply."""
    parser = etree.XMLPullParser(
        ("start", "end"), resolve_entities="internal", collect_ids=False, remove_comments=True, remove_pis=True
    )
    parser.resolvers.add(NoOtherFiles())
    try:
        with open_bytes(path) as stream:
            parser.feed(stream.read(_BLOCK_BYTES).lstrip(b" \t\r\n"))
            while block := stream.read(_BLOCK_BYTES):
                yield from parser.read_events()
                parser.feed(block)
        parser.close()
        yield from parser.read_events()
    except (etree.XMLSyntaxError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not well-formed {kind} ({' '.join(str(error).split())}); export it again") from None


def _label(element: etree._Element) -> str:
    return as_code(element.get("{http://www.w3.org/XML/1998/namespace}lang", element.get("lang", "")))


def _tmx_units(path: Path, notes: Notes) -> Units:
    for unit in _elements(path, "TMX", "tu"):
        texts = defaultdict(list)
        for segment in unit.iterfind("{*}tuv/{*}seg"):
            texts[_label(segment.getparent())].append(closed_up(_tmx_text(segment, notes)))
        yield unit.sourceline, texts


def _tmx_text(element: etree._Element, notes: Notes) -> str:
    """Returns a segment's text. A variable such as %s stays, and other inline codes are removed or become a space."""
    parts = [element.text or ""]
    for child in element:
        tag, code = tag_of(child), "".join(child.itertext())
        if tag not in _PAIRED_CODES + _LONE_CODES:
            parts.append(_tmx_text(child, notes))
        elif tag in _LONE_CODES and _VARIABLE.fullmatch(code):
            parts.append(GAP + code + GAP)
        else:
            notes["inline codes removed"] += 1
            if _BREAK.search(code) or child.get("type") in ("lb", "pb", "cb"):
                parts.append("\n")
            elif tag in _LONE_CODES:
                parts.append(GAP)
        parts.append(child.tail or "")
    return "".join(parts)


def _tmx_pairs(sources: list[str], targets: list[str], notes: Notes) -> list[Row]:
    """Returns a unit's pairs. A missing side is empty, and each further variant gives a further pair."""
    sources, targets = sources or [""], targets or [""]
    if len(sources) == len(targets):
        pairs: list[Row] = list(zip(sources, targets, strict=True))
    else:
        pairs = [*((source, targets[0]) for source in sources), *((sources[0], target) for target in targets[1:])]
    if len(pairs) > 1:
        notes["further variants, as pairs of their own"] += len(pairs) - 1
    return pairs


def _tbx_units(path: Path, notes: Notes) -> Units:
    """Yields TBX's concepts, whose versions are terms with their status. It also takes TBX 2019's element names."""
    for concept in _elements(path, "TBX", "termEntry", "conceptEntry"):
        terms = defaultdict(list)
        for section in concept.iter("{*}langSet", "{*}langSec"):
            for term in section.iter("{*}term"):
                kinds = ((f"{note.tag} {note.get('type')}", note.text or "") for note in term.getparent())
                status = " ".join(text for kind, text in kinds if re.search("(?i)status|authorization", kind))
                terms[_label(section)].append((one_segment("".join(term.itertext())), status))
        yield concept.sourceline, terms


def _tbx_pairs(sources: list[tuple[str, str]], targets: list[tuple[str, str]], notes: Notes) -> list[Row]:
    """Each of a concept's terms in the first language, with its preferred term in the second."""
    allowed = [(term, status) for term, status in targets if not _UNWANTED_TERM.search(status)]
    best = max(allowed, key=lambda one: "preferred" in one[1].lower(), default=None)
    return [(source, best[0]) for source, _ in sources] if best else []


def _wmt_units(path: Path, notes: Notes) -> Units:
    """Yields a WMT file's units, matching segments by id and repeated ids by order. System outputs are not read."""
    for document in _elements(path, "XML", "doc"):
        units: dict[tuple[str, int], tuple[int, dict[str, list[str]]]] = {}
        for side in document.iter("{*}src", "{*}ref"):
            turns = Counter[str]()
            for segment in side.iter("{*}seg"):
                turns[name := segment.get("id", "")] += 1
                if text := one_segment("".join(segment.itertext())):
                    _, texts = units.setdefault((name, turns[name]), (segment.sourceline, defaultdict(list)))
                    texts[_label(side)].append(text)
        yield from units.values()


def _wmt_pairs(sources: list[str], targets: list[str], notes: Notes) -> list[Row]:
    if not (sources and targets):
        notes["segments without a translation passed over"] += 1
        return []
    if further := len(sources) + len(targets) - 2:
        notes["further references passed over"] += further
    return [(sources[0], targets[0])]


UNIT_FORMATS = {
    ".tmx": UnitFormat(_tmx_units, _tmx_pairs),
    ".tbx": UnitFormat(_tbx_units, _tbx_pairs, joins_sources=True),
    ".xml": UnitFormat(_wmt_units, _wmt_pairs),
}


def sgml_segments(path: Path, encoding: str) -> Iterator[str]:
    """The text of each <seg> of one side. These files leave `&` and `<` bare, so no XML parser reads them."""
    text = read_text(path, encoding, _MAX_SGML_CHARACTERS)
    tags = iter(found := list(re.finditer(r"(?i)<(/?)seg\b[^<>]{0,500}>", text)))
    if not found:
        raise NoPairs(f"{path} has no <seg>, as WMT's files have; save its text, a sentence a line")
    for start in tags:
        if start[0].endswith("/>"):
            yield ""
        elif not start[1] and (end := next(tags, None)) and end[1]:
            segment = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text[start.end() : end.start()])
            yield refuse_long((one_segment(segment),), path, 1)[0]
        else:
            line = text.count("\n", 0, start.start()) + 1
            raise UserError(f"{path}, line {line}: <seg> and </seg> do not match; copy the file again")
