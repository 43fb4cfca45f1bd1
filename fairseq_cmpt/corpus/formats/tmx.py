"""Translation memories in TMX."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from lxml import etree

from fairseq_cmpt.catalogues.xml_file import tag_of
from fairseq_cmpt.corpus.formats.base import (
    GAP,
    Languages,
    NoPairs,
    Notes,
    ReadOptions,
    Rows,
    closed_up,
    labels_for,
    refuse_long,
)
from fairseq_cmpt.corpus.formats.xml import read_elements
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_PAIRED_CODES, _LONE_CODES = ("bpt", "ept", "it"), ("ph", "ut")
_BREAK = re.compile(r"(?i)</?(br|p|div|li|t[dhr]|h\d)\b|\\(n|par|line|tab)\b|\n|&nbsp")
_VARIABLE = re.compile(r"%(\(\w+\)|\d+\$)?[\d.]*l*[a-zA-Z]|%\d+|\$?\{\w+\}|\{\{\w+\}\}")
_UNITS_FOR_LANGUAGES = 1000


def languages_of(path: Path, options: ReadOptions) -> list[str]:
    units = islice(_units(path, Notes()), _UNITS_FOR_LANGUAGES)
    return list(dict.fromkeys(label for _, texts in units for label in texts if label))


def read_rows(path: Path, languages: Languages, options: ReadOptions, notes: Notes) -> Rows:
    """A missing side is empty. A further variant in one language gives a further pair."""
    seen: set[str] = set()
    found: set[str] = set()
    for line, texts in _units(path, notes):
        seen.update(texts)
        sides = []
        for language in languages:
            labels = _labels_for(language, tuple(texts))
            if len(labels) > 1:
                raise UserError(
                    f"{path}, line {line}: both {' and '.join(labels)}; use one of those codes in the name or in --pair"
                )
            found.update([language] * len(labels))
            sides.append(texts[labels[0]] if labels else [""])
        sources, targets = sides
        if len(sources) == len(targets):
            pairs = list(zip(sources, targets, strict=True))
        else:
            pairs = [(source, targets[0]) for source in sources] + [(sources[0], target) for target in targets[1:]]
        if len(pairs) > 1:
            notes["further variants, as pairs of their own"] += len(pairs) - 1
        for pair in pairs:
            yield line, refuse_long(pair, path, line)
    if missing := [language for language in languages if language not in found]:
        others = ", ".join(sorted(seen)) or "no language"
        raise NoPairs(f"{path} has no {missing[0]} text, but {others}; use its codes in the name or in --pair")


_labels_for = lru_cache(maxsize=256)(labels_for)


def _units(path: Path, notes: Notes) -> Iterator[tuple[int, dict[str, list[str]]]]:
    for unit in read_elements(path, "tu", "TMX"):
        texts = defaultdict(list)
        for segment in unit.iterfind("{*}tuv/{*}seg"):
            variant = segment.getparent()
            label = as_code(variant.get(_XML_LANG, variant.get("lang", "")))
            texts[label].append(closed_up(_text(segment, notes)))
        yield unit.sourceline, texts


def _text(element: etree._Element, notes: Notes) -> str:
    """A variable such as %s stays. Other inline codes go, and leave a space where they may part two words."""
    parts = [element.text or ""]
    for child in element:
        tag, code = tag_of(child), "".join(child.itertext())
        if tag not in _PAIRED_CODES + _LONE_CODES:
            parts.append(_text(child, notes))
        elif tag in _LONE_CODES and _VARIABLE.fullmatch(code):
            parts.append(GAP + code + GAP)
        else:
            notes["inline codes removed"] += 1
            is_break = _BREAK.search(code) or child.get("type") in ("lb", "pb", "cb")
            parts.append("\n" if is_break else GAP * (tag in _LONE_CODES))
        parts.append(child.tail or "")
    return "".join(parts)
