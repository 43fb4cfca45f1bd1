"""Reads corrections: the changed rows of review lists, and the pairs of any other parallel file."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.guessing.dialects import find_header, read_tables
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.formats.endings import ending_of
from fairseq_cmpt.formats.rows import Row, one_segment
from fairseq_cmpt.formats.tables import JSON, SEPARATED, WORKBOOKS, Table, column_named
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.text_tables import as_typed
from fairseq_cmpt.text.languages import Direction, find_language, is_wrong_script, one_way, scripts_of

logger = logging.getLogger(__name__)

# The headings of a review list. A reviewer may add a column for the corrections, and the server names the languages.
_SIDES, _LANGUAGES = ("source", "translation"), ("source_lang", "target_lang")
_OPTIONAL = ("machine", *_LANGUAGES, "correction")


class Correction(NamedTuple):
    place: str  # the file and the line
    direction: Direction
    row: Row


Translate = Callable[[str, Direction], str]


def read_corrections(
    paths: Sequence[Path], options: ReadOptions, directions: Sequence[Direction], translate: Translate
) -> list[Correction]:
    """Returns the corrections in the order of `paths`. `directions` and `translate` are the model's."""
    found: dict[Path, list[Correction]] = {}
    for path in paths:
        for file in sorted(path.glob("[!.~]*")) if path.is_dir() else [path]:
            for table, header in _review_lists(file, options):
                found.setdefault(file, []).extend(_changed_rows(table, header, options, directions, translate))
    others = [path for path in paths if path not in found]
    if mixed := [file for file in found if file.parent in others]:
        raise UserError(f"{mixed[0]} is a review list; name the files of its folder, as with {mixed[0].parent}/*")
    for source in _sources(others, options, directions) if others else ():
        if (direction := _own_direction(source.languages, directions)) is None:
            logger.warning("%s is passed over: the model does not translate %s", source, "-".join(source.languages))
        elif source.split != "train" and source.paths[0] not in paths:
            logger.warning("%s is passed over as %s text; name the file itself to learn it", source, source.split)
        else:
            order = 1 if find_language(source.languages[0], direction) == direction[0] else -1
            logger.info("%s", source.summary(source.survey()))
            rows = (Correction(f"{source}:{n}", direction, row[::order]) for n, row in source.rows())
            found.setdefault(source.paths[0], []).extend(one for one in rows if all(map(str.strip, one.row)))
    if not any(found.values()):
        raise UserError(
            f"{paths[0]} holds no correction for {', '.join(map('-'.join, directions))}; change a review list's "
            "translation column, or name pairs of those languages"
        )
    in_order = sorted(found, key=lambda file: next((n for n, one in enumerate(paths) if file.is_relative_to(one)), 0))
    return [correction for file in in_order for correction in found[file]]


def _sources(paths: Sequence[Path], options: ReadOptions, directions: Sequence[Direction]) -> list[Source]:
    """The model's languages settle only what the files leave open, as a file's own order tells its direction."""
    try:
        return find_sources(paths, options)
    except Ambiguous:
        only_pair = directions[0] if len(one_way(directions)) == 1 else None
        return find_sources(paths, replace(options, pair=options.pair or only_pair), directions)


def _own_direction(languages: Sequence[str], directions: Sequence[Direction]) -> Direction | None:
    codes = tuple(find_language(code, chain(*directions)) for code in languages)
    return next((direction for way in (codes, codes[::-1]) for direction in directions if direction == way), None)


def _review_lists(path: Path, options: ReadOptions) -> Iterator[tuple[Table, int]]:
    """Yields each table of the file that is a review list, or names each row's direction, with its header's index.

    --columns makes it a plain table.
    """

    def is_header(cells: list[str]) -> bool:
        has_sides = all(column_named(name, cells) is not None for name in _SIDES)
        return has_sides and any(column_named(name, cells) is not None for name in ("severity", *_OPTIONAL))

    if path.is_file() and ending_of(path.name) in (*SEPARATED, *WORKBOOKS, *JSON) and not options.columns:
        tables = read_tables(path, options, is_header)
        yield from ((table, header) for table in tables if (header := find_header(table, is_header)) is not None)


def _changed_rows(
    table: Table, header: int, options: ReadOptions, directions: Sequence[Direction], translate: Translate
) -> list[Correction]:
    """A row that nobody changed is the model's own doubtful output, and must not be learnt."""
    start, headings = table.top[header]
    places = {name: place for name in (*_SIDES, *_OPTIONAL) if (place := column_named(name, headings)) is not None}
    body = table.body(start, len(headings), list(places.values()))
    rows = {line: dict(zip(places, map(as_typed, cells), strict=True)) for line, cells in body}
    pairs = {line: (row["source"], row.get("correction") or row["translation"]) for line, row in rows.items()}
    pairs = {line: pair for line, pair in pairs.items() if all(pair)}
    if options.pair:
        directions = list(filter(None, [_own_direction(options.pair, directions)]))
    named = {line: [rows[line].get(name, "") for name in _LANGUAGES] for line in pairs}
    fitting = {line: [way for way in directions if all(map(_may_be, named[line], way))] for line in pairs}
    if others := [line for line in pairs if not fitting[line]]:
        logger.warning(
            "%s: rows in other languages are passed over: %d, from line %d", table.place, len(others), others[0]
        )
    ways = _directions_by_script({line: pairs[line] for line in pairs if fitting[line]}, fitting, table.place)

    def is_changed(line: int) -> bool:
        row, (source, translation) = rows[line], pairs[line]
        if "machine" in row or row.get("correction"):
            return translation != row.get("machine", row["translation"])
        if column_named("severity", headings) is None:
            return "correction" not in row
        return translation != one_segment(translate(source, ways[line]))  # the list has no second copy

    changed = [Correction(f"{table.place}:{line}", ways[line], pairs[line]) for line in filter(is_changed, ways)]
    logger.info("%s: %s of its %s rows were corrected", table.place, f"{len(changed):,}", f"{len(pairs):,}")
    return changed


def _may_be(label: str, language: str) -> bool:
    return label in ("", "auto") or find_language(label, [language]) is not None


def _directions_by_script(
    rows: Mapping[int, Row], allowed: Mapping[int, Sequence[Direction]], place: str
) -> dict[int, Direction]:
    """Returns each line's direction. A row that fits several, or none, takes the one that most rows fit."""
    fitting = {line: [way for way in allowed[line] if not any(map(is_wrong_script, rows[line], way))] for line in rows}
    votes = Counter(chain(*fitting.values()))
    chosen = {line: max(fitting[line] or allowed[line], key=votes.__getitem__) for line in rows}
    for line, direction in chosen.items():
        alike = [way for way in allowed[line] if [*map(scripts_of, way)] == [*map(scripts_of, direction)]]
        if len(alike) > 1:
            names = list(map("-".join, alike))
            raise UserError(f"{place} may be {' or '.join(names)}; say which, like --pair {names[0]}")
    return chosen
