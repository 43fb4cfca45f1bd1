"""Office files for tests, and ways to translate them and to look inside."""

import re
from io import BytesIO
from zipfile import ZipFile

from lxml import etree

from benchmarks.office_samples import NAMESPACES, docx, epub, field, odt, paragraph, pptx, run, shape, xlsx, zipped
from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.text.results import Result

__all__ = ["docx", "epub", "field", "odt", "paragraph", "pptx", "run", "shape", "xlsx", "zipped"]


def unzipped(content):
    with ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def shout(text):
    """A translation that changes every word, and leaves tags and entities alone."""
    return re.sub(r"(<[^>]*>|&\w+;)|[a-z]+", lambda found: found[1] or found[0].upper(), text)


def translated(content, name, change=shout, to="de", columns=()):
    """The segments' texts and the filled document. `change` is a function, or the translations in order."""
    document = open_document(content, name, to, FileOptions(columns=columns))
    texts = [segment.text for segment in document.segments]
    return texts, document.filled([Result(text, 0.0) for text in (map(change, texts) if callable(change) else change)])


def select(filled, part, path):
    return etree.fromstring(unzipped(filled.data)[part]).xpath(path, namespaces=NAMESPACES)
