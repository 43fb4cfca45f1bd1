"""JSON as a table: one object on each line, or one array. Keys are headings, and nested ones are joined by dots."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_cmpt.formats.lines import read_lines, read_text
from fairseq_cmpt.formats.rows import Cells, NoPairs, refuse_long, take_top
from fairseq_cmpt.support.errors import UserError

_MAX_CHARACTERS = 200_000_000  # the limit for a single array, which is held in memory
_MAX_KEYS = 1000
_DAMAGE = re.compile("[\0\ud800-\udfff]")  # NUL and surrogates, which JSON can escape but no text holds

Records = Iterator[tuple[int, Any]]


def read_json_file(path: Path, encoding: str) -> Iterator[Cells] | None:
    """The rows of a file that is one value. None if it is JSON lines."""
    with suppress(ValueError, RecursionError):  # such as a line that is too long, or no whole value
        first, _, *_ = filter(str.strip, take_top(read_lines(path, encoding), str.strip))
        json.loads(first)
        return None
    return _table(_members(read_text(path, encoding, _MAX_CHARACTERS), str(path)), str(path))


def read_json_lines(lines: Iterator[str], name: str) -> Iterator[Cells]:
    """Returns the rows of JSON lines, or of one array that is spread over the lines."""
    top = take_top(lines, str.strip)
    first = next(filter(None, map(str.strip, top)), "")
    if first in ("[", "{") or re.match(r"\[\s*[\[{]", first):
        return _table(_members("\n".join(chain(top, lines)), name), name)
    return _table(_parsed_lines(chain(top, lines), name), name)


def _parsed_lines(lines: Iterable[str], name: str) -> Records:
    for number, line in enumerate(lines, start=1):
        try:
            yield number, json.loads(line) if line.strip() else None
        except (ValueError, RecursionError):
            raise UserError(f"{name}, line {number}: no JSON object; put one whole object on each line") from None


def _members(text: str, name: str) -> Records:
    """Returns the numbered records of an array, of the one array in an object, or of an object of columns."""
    try:
        value = json.loads(text) if text.strip() else []
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name}, line {getattr(error, 'lineno', 1)}: not valid JSON; export it again") from None
    if isinstance(value, dict):
        arrays = {key: one for key, one in value.items() if isinstance(one, list) and one}
        tables = [one for one in arrays.values() if isinstance(one[0], dict | list)]
        if len(tables) > 1:
            raise NoPairs(f"{name} has several arrays ({', '.join(arrays)!s:.80}); save each in a file of its own")
        if not tables and len(arrays) > 1 and len(set(map(len, arrays.values()))) == 1:
            tables = [[dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]]
        value = tables[0] if tables else _numbered_records(value) or [value]
    return enumerate(value if isinstance(value, list) else [value], start=1)


def _numbered_records(value: dict[str, Any]) -> list[Any]:
    """The records of `{"1": {"bo": …}}`, or of `{"bo": {"1": …}}` as pandas writes it. Empty for other objects."""
    if not all(isinstance(one, dict) for one in value.values()):
        return []
    if all(re.search(r"\d", key) for key in value):
        return list(value.values())
    numbers = next(iter(value.values())).keys()
    if all(map(str.isdecimal, numbers)) and all(column.keys() == numbers for column in value.values()):
        return [{key: column[number] for key, column in value.items()} for number in numbers]
    return []


def _table(records: Records, name: str) -> Iterator[Cells]:
    """Yields the records as rows of cells. If they are objects, their keys come first, as a row at line 0."""
    top = take_top(records, lambda record: record[1])
    has_keys = not any(isinstance(record, list) for _, record in top[:1])

    def fields(number: int, record: Any) -> dict[str, str]:
        if record is not None and not isinstance(record, dict if has_keys else list):
            raise NoPairs(f"{name}, line {number}: no JSON object; put one whole object on each line")
        try:
            found = dict(_flattened(record or {}, ""))
        except RecursionError:
            raise UserError(f"{name}, line {number}: nested too deeply; give each sentence a key of its own") from None
        if _DAMAGE.search("".join(chain(found, found.values()))):
            raise UserError(f"{name}, line {number}: holds an escaped NUL or half a character; remove it")
        refuse_long(("", *found.values()), name, number)
        return found

    keys = list(dict.fromkeys(key for record in top for key in fields(*record)))
    if len(keys) > _MAX_KEYS:
        raise NoPairs(f"{name} has over {_MAX_KEYS:,} keys; write an object for each pair, with the same keys")
    if not keys and any(record for _, record in top):
        raise NoPairs(f"{name} has its text in lists, as chats do; give each side a key, like bo and zh")
    if has_keys:
        yield 0, keys
    for number, record in chain(top, records):
        found = fields(number, record)
        if found and found.keys().isdisjoint(keys):
            raise UserError(f"{name}, line {number}: none of the first lines' keys; give all lines the same keys")
        yield number, [found.get(key, "") for key in keys]


def _flattened(value: dict[str, Any] | list[Any], prefix: str) -> Iterator[tuple[str, str]]:
    """Yields a record's values, with nested keys joined by dots. Lists are left out."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict):
            yield from _flattened(item, f"{prefix}{key}.")
        elif not isinstance(item, list):
            is_missing = item is None or (isinstance(item, float) and math.isnan(item))  # NaN is pandas' empty cell
            yield f"{prefix}{key}", "" if is_missing else str(item)
