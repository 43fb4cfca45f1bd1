"""Opens a document by its file's ending, or says why that format cannot be translated."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from fairseq_cmpt.formats.catalogues import Catalogue, CatalogueDocument
from fairseq_cmpt.formats.documents import Document, FileOptions, InputFile
from fairseq_cmpt.formats.lines import MAX_LINE_CHARACTERS, name_of, open_bytes
from fairseq_cmpt.support.errors import UserError

MAX_BYTES = 64_000_000  # after unpacking; a catalogue is held in memory
# A format is one row. Its reader takes an `InputFile`, returns a `Document`, and is imported on first use.
READERS = {
    **dict.fromkeys([".docx", ".docm", ".dotx"], "word:WordDocument"),
    **dict.fromkeys([".pptx", ".pptm"], "drawings:Presentation"),
    **dict.fromkeys([".odt", ".odp"], "opendocument:OpenDocument"),
    ".epub": "epub:Book",
    **dict.fromkeys([".xlsx", ".xlsm"], "spreadsheets:Workbook"),
    **dict.fromkeys([".csv", ".tsv"], "spreadsheets:SeparatedTable"),
    ".srt": "subtitles:Subtitles",
    ".vtt": "subtitles:WebVtt",
    **dict.fromkeys([".ass", ".ssa"], "subtitles:Ass"),
    **dict.fromkeys([".md", ".markdown"], "markdown:Markdown"),
    ".json": "strings:Json",
    **dict.fromkeys([".yaml", ".yml"], "strings:Yaml"),
    ".xml": "android:AndroidStrings",
    **dict.fromkeys([".html", ".htm"], "html:open_html"),
    ".txt": "wrapped:open_text",
}
_PROSE_READERS = ("word", "drawings", "opendocument", "epub", "subtitles", "markdown", "html", "wrapped")
PROSE = {ending for ending, reader in READERS.items() if reader.partition(":")[0] in _PROSE_READERS}
_ENDINGS_BY_REMEDY = {
    "convert it to PO or XLIFF, as Translate Toolkit and Weblate do": (
        "json5 jsonc arb toml ini properties strings stringsdict xcstrings plist ftl resx resw "
        "cfg conf desktop lang rc php jsp asp aspx erb vue js"
    ),
    "save the text to translate as a .txt file, with a segment on each line": (
        "jsonl ndjson parquet tmx tbx conllu sgm sgml svg pdf"
    ),
    "convert it to HTML, as pandoc does": ("mdx rmd qmd rst adoc asciidoc tex latex ipynb xhtml shtml fb2"),
    "save it as .docx": "doc dot wps rtf pages fodt mht mhtml",
    "save it as .xlsx": "xls xlsb ods numbers",
    "save it as .pptx": "ppt pps",
    "convert it to .srt, as ffmpeg and Subtitle Edit do": "sub sbv smi ttml dfxp lrc",
    "translate the .po or .ts file that it was compiled from": "mo gmo qm",
    "unpack it, and translate each file": "zip tar tgz bz2 xz zst 7z rar sdlppx mqxlz",
}
UNSUPPORTED = {f".{ending}": remedy for remedy, endings in _ENDINGS_BY_REMEDY.items() for ending in endings.split()}


def _on_demand(kind: str) -> Callable[[bytes, str], Catalogue]:
    """Returns a catalogue reader that is imported on first use, so that plain lines do not wait for its libraries."""
    return lambda content, name: resolve_name(f"fairseq_cmpt.formats.{kind}")(content, name)


# Each takes the file's bytes and its name, and finds its encoding in the file.
CATALOGUES = {
    **dict.fromkeys([".po", ".pot"], _on_demand("po:PoCatalogue")),
    ".ts": _on_demand("qt:QtCatalogue"),
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff"], _on_demand("xliff:XliffCatalogue")),
}
ENDINGS = (*CATALOGUES, *READERS)
TABLES = [ending for ending, reader in READERS.items() if reader.startswith("spreadsheets:")]


def ending_of(name: str) -> str:
    """Returns a name's ending in lower case, without `.gz`. A name may be nothing but its ending."""
    return Path("_" + Path(name).name.lower().removesuffix(".gz")).suffix


def read_catalogue(path: Path) -> Catalogue:
    """Opens a file that has one of the endings of `CATALOGUES`, and may be gzipped."""
    return CATALOGUES[ending_of(path.name)](read_whole(path), str(path))


def read_whole(path: Path) -> bytes:
    """Returns a file's bytes, unpacked. Refuses a file of over `MAX_BYTES` without unpacking the rest."""
    try:
        with open_bytes(path) as stream:
            content = stream.read(MAX_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}); copy it again, or drop the .gz") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{name_of(path)} holds over {MAX_BYTES // 10**6} MB; split it into smaller files")
    return content


def refuse_unsupported(name: str, ending: str) -> None:
    """Refuses a structured format, which translating line by line would ruin."""
    if ending in UNSUPPORTED:
        raise UserError(f"{name}: the {ending} format is not supported; {UNSUPPORTED[ending]}")


def open_document(
    content: bytes, name: str, to: str, options: FileOptions = FileOptions(), ending: str | None = None
) -> Document:
    """Opens a document. `ending` is one of `ENDINGS`, by default that of `name`. A catalogue names its own encoding."""
    ending = ending or ending_of(name)
    document: Document
    if ending in CATALOGUES:
        document = CatalogueDocument(CATALOGUES[ending](content, name), name, to)
    else:
        reader = resolve_name(f"fairseq_cmpt.formats.{READERS.get(ending, READERS['.txt'])}")
        document = reader(InputFile(content, name, to, options))
    for line, text in document.segments:
        if len(text) > MAX_LINE_CHARACTERS and not options.is_running_text:
            raise UserError(f"{name}, line {line}: longer than {MAX_LINE_CHARACTERS:,} characters; split it")
    return document
