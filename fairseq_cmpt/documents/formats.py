"""From a file's ending to its kind of document, or to the reason why it cannot be translated."""

from pathlib import Path

from fairseq_cmpt.catalogues.formats import CATALOGUES, ending_of
from fairseq_cmpt.documents.base import Document, PlainText
from fairseq_cmpt.documents.catalogue import CatalogueDocument
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import MAX_LINE_CHARACTERS, refuse_garbling

_HTML = (".html", ".htm")
ENDINGS = (*CATALOGUES, ".srt", *_HTML, ".txt")
_ENDINGS_BY_REMEDY = {
    "convert it to PO or XLIFF, as Translate Toolkit and Weblate do": (
        "json json5 jsonc arb yaml yml toml ini properties strings stringsdict xcstrings plist ftl xml resx resw"
    ),
    "save the text to translate as a .txt file, with a segment on each line": (
        "csv tsv jsonl ndjson xls xlsx xlsm ods parquet tmx tbx conllu sgm sgml svg ppt pptx odp pdf"
    ),
    "convert it to HTML, as pandoc does": "md markdown mdx rst adoc asciidoc tex latex ipynb xhtml epub fb2",
    "save it as HTML or as plain text": "doc docx docm odt rtf mht mhtml",
    "convert it to .srt, as ffmpeg and Subtitle Edit do": "vtt ass ssa sub sbv smi ttml dfxp lrc",
    "translate the .po or .ts file that it was compiled from": "mo gmo qm",
    "unpack it, and translate each file": "zip tar tgz bz2 xz zst 7z rar sdlppx mqxlz",
}
UNSUPPORTED = {f".{ending}": remedy for remedy, endings in _ENDINGS_BY_REMEDY.items() for ending in endings.split()}


def refuse_unsupported(name: str, ending: str) -> None:
    """Translating such a file line by line would ruin it."""
    if ending in UNSUPPORTED:
        raise UserError(f"{name}: the {ending} format is not supported; {UNSUPPORTED[ending]}")


def open_document(content: bytes, name: str, to: str, encoding: str = "utf-8", ending: str | None = None) -> Document:
    """The ending, by default that of `name`, is one of `ENDINGS`. A catalogue names its own encoding."""
    ending = ending or ending_of(name)
    document: Document
    if ending in CATALOGUES:
        document = CatalogueDocument(CATALOGUES[ending](content, name), name, to)
    elif ending in _HTML:
        from fairseq_cmpt.documents.html import Html  # on demand, as every translation asks for `ENDINGS`
        from fairseq_cmpt.documents.html_page import page_encoding

        document = Html(_decode(content, name, page_encoding(content) if encoding == "utf-8" else encoding), to)
    elif ending == ".srt":
        from fairseq_cmpt.documents.subtitles import Subtitles

        document = Subtitles(_decode(content, name, encoding), name, to)
    else:
        document = PlainText(_decode(content, name, encoding))
    for line, text in document.segments:
        if len(text) > MAX_LINE_CHARACTERS:
            raise UserError(f"{name}, line {line}: longer than {MAX_LINE_CHARACTERS:,} characters; split it")
    return document


def _decode(content: bytes, name: str, encoding: str) -> str:
    try:
        refuse_garbling(content, Path(name), encoding)
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise UserError(f"unknown --encoding {encoding}; try utf-8, gb18030 or utf-16") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        remedy = "save it as UTF-8, or give cmpt translate its --encoding"
        raise UserError(f"{name}, line {line}: not valid {encoding}; {remedy}") from None
