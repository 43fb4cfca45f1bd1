"""From a file's ending to its kind of document."""

from fairseq_cmpt.catalogues.formats import CATALOGUES, ending_of
from fairseq_cmpt.documents.base import Document, PlainText
from fairseq_cmpt.documents.catalogue import CatalogueDocument
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import MAX_LINE_CHARACTERS


def _subtitles(text: str, name: str, to: str) -> Document:
    from fairseq_cmpt.documents.subtitles import Subtitles  # on demand, as every translation asks for `ENDINGS`

    return Subtitles(text, name)


def _html(text: str, name: str, to: str) -> Document:
    from fairseq_cmpt.documents.html import Html

    return Html(text, to)


_OF_TEXT = {
    ".srt": _subtitles,
    ".html": _html,
    ".htm": _html,
    ".txt": lambda text, name, to: PlainText(text),
}
ENDINGS = (*CATALOGUES, *_OF_TEXT)


def open_document(content: bytes, name: str, to: str, encoding: str = "utf-8", ending: str | None = None) -> Document:
    """The ending, by default that of `name`, is one of `ENDINGS`. A catalogue names its own encoding."""
    ending = ending or ending_of(name)
    document: Document
    if ending in CATALOGUES:
        document = CatalogueDocument(CATALOGUES[ending](content, name), name, to)
    else:
        document = _OF_TEXT[ending](_decode(content, name, encoding), name, to)
    for line, text in document.segments:
        if len(text) > MAX_LINE_CHARACTERS:
            raise UserError(f"{name}, line {line}: longer than {MAX_LINE_CHARACTERS:,} characters; split it")
    return document


def _decode(content: bytes, name: str, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise UserError(f"unknown --encoding {encoding}; try utf-8, gb18030 or utf-16") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        remedy = "save it as UTF-8, or give cmpt translate its --encoding"
        raise UserError(f"{name}, line {line}: not valid {encoding}; {remedy}") from None
