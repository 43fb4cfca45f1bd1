"""Translation memories in TMX, read as a stream."""

import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import MAX_LINE_CHARACTERS, open_bytes

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_CODES = [f"{{*}}{tag}" for tag in ("bpt", "ept", "it", "ph", "ut")]
_LINE_BREAK = re.compile(r"[ \t]*[\r\n][ \t\r\n]*")


def read_tmx(path: Path, languages: tuple[str, ...]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each unit's text in `languages`, where `zh` also takes `zh-CN`. A missing side is empty."""
    seen: set[str] = set()
    for line, texts in _units(path):
        seen.update(texts, (code.split("_")[0] for code in texts))
        row = tuple(_text_in(language, texts, f"{path}, line {line}") for language in languages)
        if max(map(len, row)) > MAX_LINE_CHARACTERS:
            raise UserError(f"{path}, line {line}: longer than {MAX_LINE_CHARACTERS:,} characters; split the unit")
        yield line, row
    if missing := set(languages) - seen:
        found = ", ".join(sorted(seen)) or "no language"
        raise UserError(f"{path} has no {missing.pop()} text, but {found}; name its languages with --pair")


def _text_in(language: str, texts: dict[str, str], place: str) -> str:
    variants = [language] if language in texts else [code for code in texts if code.startswith(language + "_")]
    if len(variants) > 1:
        raise UserError(f"{place}: both {' and '.join(variants)}; use one of those codes in the name or in --pair")
    return texts[variants[0]] if variants else ""


def _units(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with open_bytes(path) as stream:
            for _, unit in etree.iterparse(stream, tag="{*}tu", resolve_entities="internal"):
                yield unit.sourceline, _texts(unit)
                unit.clear()
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
    except (etree.XMLSyntaxError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not well-formed TMX ({error}); export it again") from None


def _texts(unit: etree._Element) -> dict[str, str]:
    etree.strip_elements(unit, *_FORMATTING_CODES, with_tail=False)
    texts: dict[str, str] = {}
    for segment in unit.iterfind("{*}tuv/{*}seg"):
        variant = segment.getparent()
        code = variant.get(_XML_LANG, variant.get("lang", "")).lower().replace("-", "_")
        texts[code] = _LINE_BREAK.sub(" ", "".join(segment.itertext()).strip("\r\n"))
    return texts
