"""XML of any size, read as a stream."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from fairseq_cmpt.catalogues.xml_file import NoOtherFiles, tag_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import open_bytes

_BLOCK_BYTES = 1 << 15
_MAX_ELEMENTS = 200_000  # inside one unit, which is held in memory


def root_of(path: Path) -> str:
    return tag_of(next(_events(path, "XML"))[1])


def read_elements(path: Path, kind: str, *tags: str) -> Iterator[etree._Element]:
    """Each element of those names, in any namespace. All else is forgotten as it passes."""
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
    """Each start and end of an element. libxml2 refuses entities that multiply."""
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
