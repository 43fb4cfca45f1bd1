"""Translates a document on disk into another."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.formats.catalogues import Catalogue
from fairseq_cmpt.formats.documents import Document, FileOptions, Filled
from fairseq_cmpt.formats.endings import (
    CATALOGUES,
    ENDINGS,
    READERS,
    UNSUPPORTED,
    ending_of,
    open_document,
    read_catalogue,
    read_whole,
    refuse_unsupported,
)
from fairseq_cmpt.formats.lines import STANDARD_INPUT, encoding_of, name_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.support.outputs import binary_output
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import find_language
from fairseq_cmpt.text.results import Handling, Result
from fairseq_cmpt.text.tokenizer import TOKENIZER_FILE
from fairseq_cmpt.translation.review import Review
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import BLOCK_LINES, Translator

logger = logging.getLogger(__name__)


def document_ending(source: Path, output: Path | None, languages: Sequence[str]) -> str | None:
    """None for lines of text, which is also what `test.ts` holds for a model of Tsonga."""
    ending = ending_of((output if source == STANDARD_INPUT and output else source).name)
    if ending[1:] in ("txt", *languages) or (source == STANDARD_INPUT and ending in (".tsv", ".csv")):
        return None  # piped lines may be saved as a table, as the rows of --nbest are
    return ending if ending in ENDINGS or ending in UNSUPPORTED else None


def refuse_before_loading(source: Path, output: Path | None, model: Path) -> None:
    """Refuses an unsupported format at once, unless only loading the model can tell what its languages are."""
    ending, settings = document_ending(source, output, ()), model / TOKENIZER_FILE
    if ending in UNSUPPORTED and (settings.is_file() or not model.exists()):
        stored = read_json(settings) if settings.is_file() else {}
        if ending[1:] not in stored.get("languages", ()):
            refuse_unsupported(name_of(source), ending)


def translate_file(
    translator: Translator,
    source: Path,
    output: Path | None,
    to: str,
    options: SearchOptions,
    handling: Handling,
    review: Review,
    reading: FileOptions = FileOptions(),
    overwrite: bool = False,
) -> None:
    """Writes `output` whole or not at all. Without one, it writes to standard output."""
    document = open_source(translator, source, output, to, options, handling, reading)
    with binary_output(output, overwrite) as file:
        filled = fill(translator, document, to, options, handling)
        file.write(filled.data)
    for segment, result in zip(document.segments, filled.results, strict=True):
        review.add(*segment, result)
    logger.info("segments translated: %s", f"{len(document.segments):,}")


def open_source(
    translator: Translator,
    source: Path,
    output: Path | None,
    to: str,
    options: SearchOptions,
    handling: Handling,
    reading: FileOptions,
) -> Document:
    """Opens a document, and refuses it if its translation cannot go into `output`."""
    ending = document_ending(source, output, translator.tokenizer.languages) or ".txt"
    refuse_unsupported(name_of(source), ending)
    if options.nbest > 1:
        raise UserError(f"a {ending} file has room for one translation; drop --nbest")
    content = read_whole(source)
    reading = reading._replace(encoding=encoding_of(source, reading.encoding))
    document = open_document(content, name_of(source), translator.target_language(to, handling.raw), reading, ending)
    with protecting():  # reading the output here does not make it an input
        _check_output(output, ending, content)
    return document


def fill(translator: Translator, document: Document, to: str, options: SearchOptions, handling: Handling) -> Filled:
    stated = document.source_language and find_language(document.source_language, translator.tokenizer.languages)
    handling = replace(handling, source=handling.source or stated, html=document.is_html)
    texts, results = [segment.text for segment in document.segments], list[Result]()
    with progress_bar("translating", len(texts), "segments") as bar:
        for start in range(0, len(texts), BLOCK_LINES):
            results += translator.results(texts[start : start + BLOCK_LINES], to, options, handling)
            bar.update(len(results) - start)
    return document.filled(results)


def _check_output(output: Path | None, ending: str, content: bytes) -> None:
    """Refuses another format, an archive on the screen, and a catalogue that someone has worked on."""
    is_archive = content.startswith(b"PK\3\4")  # which programs open only under its own ending
    if not output:
        if is_archive and sys.stdout.isatty():
            raise UserError(f"a {ending} file cannot be shown here; name an --output that ends in {ending}")
        return
    written = ending_of(output.name)
    readers = {**CATALOGUES, **READERS}
    is_another = written in ENDINGS and written != ".txt" and readers[written] != readers[ending]
    if is_another or (is_archive and written not in (ending, "")):
        raise UserError(f"a {ending} file stays one; name an output that ends in {ending}, not {output}")
    if written in CATALOGUES and output.is_file() and output.stat().st_size:
        lost = _finished(read_catalogue(output)) - _finished(CATALOGUES[ending](content, ""))
        if lost:
            raise UserError(
                f"{output} has finished translations that the input lacks ({len(lost):,}); "
                "fill its gaps by naming it as the input, or name another output"
            )


def _finished(catalogue: Catalogue) -> set[tuple[str, tuple[str, ...]]]:
    return {(entry.source, entry.targets) for entry in catalogue.entries if entry.finished}
