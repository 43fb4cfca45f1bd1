"""Termbases in TBX, of 2008 and of 2019."""

import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from fairseq_cmpt.corpus.formats.base import Languages, NoPairs, Notes, ReadOptions, Rows, labels_for, one_segment
from fairseq_cmpt.corpus.formats.xml import read_elements
from fairseq_cmpt.support.errors import UserError

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_UNWANTED = re.compile("(?i)deprecated|superseded|obsolete|notRecommended|forbidden")

Terms = dict[str, list[tuple[str, str]]]  # by language, each term and its status


def languages_of(path: Path, options: ReadOptions) -> list[str]:
    return list(dict.fromkeys(label for _, terms in _concepts(path) for label in terms if label))


def read_rows(path: Path, languages: Languages, options: ReadOptions, notes: Notes) -> Rows:
    """Each of a concept's terms in the first language, with its preferred term in the second."""
    seen: set[str] = set()
    for line, terms in _concepts(path):
        seen.update(terms)
        sides = [labels_for(language, terms) for language in languages]
        if len(sides[1]) > 1:
            raise UserError(f"{path}, line {line}: both {' and '.join(sides[1])}; export only the one that you want")
        sources, targets = ([term for label in labels for term in terms[label]] for labels in sides)
        if allowed := [(term, status) for term, status in targets if not _UNWANTED.search(status)]:
            target, _ = max(allowed, key=lambda one: "preferred" in one[1].lower())
            yield from ((line, (source, target)) for source, _ in sources)
    if missing := [language for language in languages if not labels_for(language, seen)]:
        raise NoPairs(f"{path} has no {missing[0]} terms, but {', '.join(sorted(seen)) or 'no language'}; name another")


def _concepts(path: Path) -> Iterator[tuple[int, Terms]]:
    for name in ("termEntry", "conceptEntry"):
        for concept in read_elements(path, name, "TBX"):
            terms: Terms = {}
            for section in concept.iter("{*}langSet", "{*}langSec"):
                label = section.get(_XML_LANG, section.get("lang", "")).strip().lower().replace("-", "_")
                terms.setdefault(label, []).extend(map(_term, section.iter("{*}term")))
            yield concept.sourceline, terms


def _term(element: etree._Element) -> tuple[str, str]:
    statuses = (
        note.text or ""
        for note in element.getparent()
        if re.search("(?i)status|authorization", f"{note.tag} {note.get('type')}")
    )
    return one_segment("".join(element.itertext())), " ".join(statuses)
