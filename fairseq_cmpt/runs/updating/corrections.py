"""Reads corrections: the changed rows of review lists, and the pairs of any other parallel file."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.review_lists import ReviewList, review_lists
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.formats.rows import Row, one_segment
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction, find_language, is_wrong_script, one_way, scripts_of

logger = logging.getLogger(__name__)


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
            for table in review_lists(file, options):
                found.setdefault(file, []).extend(_reviewed_rows(table, options, directions, translate))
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


def _reviewed_rows(
    table: ReviewList, options: ReadOptions, directions: Sequence[Direction], translate: Translate
) -> list[Correction]:
    if options.pair:
        directions = list(filter(None, [_own_direction(options.pair, directions)]))
    rows = {row.line: row for row in table.rows}
    fitting = {line: [way for way in directions if all(map(row.may_be_in, (0, 1), way))] for line, row in rows.items()}
    if others := [line for line in rows if not fitting[line]]:
        logger.warning(
            "%s: rows in other languages are passed over: %d, from line %d", table.place, len(others), others[0]
        )
    pairs = {line: (row.source, row.translation) for line, row in rows.items() if fitting[line]}
    ways = _directions_by_script(pairs, fitting, table.place)

    def is_reviewed(line: int) -> bool:
        if (row := rows[line]).is_reviewed is None:
            return row.translation != one_segment(translate(row.source, ways[line]))
        return bool(row.is_reviewed)

    reviewed = [Correction(f"{table.place}:{line}", ways[line], pairs[line]) for line in filter(is_reviewed, ways)]
    logger.info("%s: %s of its %s rows were corrected", table.place, f"{len(reviewed):,}", f"{len(rows):,}")
    return reviewed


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
