"""Reads `--dictionary` files into entries, and writes those to a data folder. They are never valid or test text."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

from fairseq_cmpt.corpus.cleaning import HeldOut
from fairseq_cmpt.corpus.data_folder import DICTIONARY
from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.guessing.columns import UnsureColumns
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.corpus.sources import sources_into
from fairseq_cmpt.formats.rows import Languages, Row
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.indexed import write_sentences
from fairseq_cmpt.text.languages import is_wrong_script
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.senses import senses_of
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_for_training

logger = logging.getLogger(__name__)


def dictionary_sources(paths: Sequence[Path], pairs: Sequence[Languages], options: ReadOptions) -> list[Source]:
    """Returns the sources of each dictionary, for those of the corpus's language `pairs` that it holds."""
    sources: list[Source] = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            raise UserError(f"{path} does not exist; name a table with a word and its translation on each row")
        try:
            found = _sources_of(path, pairs, ReadOptions(options.encoding))
        except UserError:  # --columns and --quotes may be meant for the corpus alone, so they apply only if needed
            found = _sources_of(path, pairs, replace(options, pair=None))
        _refuse_column_of_two_languages(found)
        sources += (source._replace(split=DICTIONARY) for source in found)
    return sources


def _sources_of(path: Path, pairs: Sequence[Languages], options: ReadOptions) -> list[Source]:
    found, errors = list[Source](), []
    for pair in pairs:
        try:
            found += (source for source in sources_into(path, pair[0], pair[1], options) if _holds(source, pair))
        except UnsureColumns:
            raise
        except UserError as error:  # the file need not hold every pair
            errors.append(error)
    if not found:
        wanted = " or ".join(map("-".join, pairs)) or "translated"
        raise next(iter(errors), UserError(f"{path} has no {wanted} entries; name a dictionary of the corpus"))
    return found


def _refuse_column_of_two_languages(sources: Sequence[Source]) -> None:
    """Without a header, a column in Latin letters fits any language that has them."""
    seen: dict[tuple[Path, str, str], str] = {}
    for source in sources:
        for column, language in zip(source.layout.columns, source.languages, strict=False):
            first = seen.setdefault((source.paths[0], source.layout.sheet, column), language)
            if column.isdecimal() and first != language and not source.layout.language_columns:
                raise Ambiguous(f"{source}: column {column} may be {first} or {language}; add a header that says which")


def _holds(source: Source, pair: Languages) -> bool:
    """True if most rows are in the pair's scripts, which tells the pair of a table without a header."""
    fits = [_fits(row, source.languages) for _, row in source.rows() if all(row)]
    return {*source.languages} == {*pair} and 2 * sum(fits) > len(fits)


def read_entries(sources: Sequence[Source], rules: Sequence[str] = ()) -> dict[Languages, list[Row]]:
    """Returns the distinct entries of each pair, whose languages are sorted. An entry has one sense of each side."""
    entries: dict[Languages, dict[Row, None]] = defaultdict(dict)
    for source in sources:
        order = 1 if source.languages[0] < source.languages[1] else -1
        rows = [row for _, row in source.rows(line_break="; ") if any(row)]
        found = [list(_entries(tuple(normalize(text, rules) for text in row), source.languages)) for row in rows]
        entries[source.languages[::order]] |= dict.fromkeys(entry[::order] for of_row in found for entry in of_row)
        skipped = f"; {unfit:,} rows lack a side, or are in another script" if (unfit := found.count([])) else ""
        logger.info("%s: %s entries of %s%s", source, f"{sum(map(len, found)):,}", "-".join(source.languages), skipped)
        if example := next(chain(*found), None):
            logger.info("%s", source.example(example))
    return {pair: list(of_pair) for pair, of_pair in entries.items()}


def write_entries(
    entries: dict[Languages, list[Row]], folder: Path, tokenizer: Tokenizer, held_out: HeldOut
) -> dict[str, int]:
    """Binarises the entries, less any that is a valid or test line. Returns how many each pair has."""
    sizes = {}
    for pair, of_pair in entries.items():
        rows = [transform_for_training(row, tokenizer.transforms) for row in of_pair if not held_out.fault(pair, row)]
        sizes[name := "-".join(pair)] = len(rows)
        for language, side in zip(pair, zip(*rows, strict=True), strict=False):
            sentences = tokenizer.for_language(language).encode_batch(side)
            write_sentences(folder / f"{DICTIONARY}.{name}.{language}", sentences, tokenizer.eos)
    return sizes


def _entries(row: Row, languages: Languages) -> Iterator[Row]:
    return (entry for entry in product(*map(senses_of, row)) if _fits(entry, languages))


def _fits(row: Row, languages: Languages) -> bool:
    return not any(map(is_wrong_script, row, languages))
