"""Types and helpers that the readers of all formats share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import regex

from fairseq_cmpt.formats.lines import MAX_LINE_CHARACTERS
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code, identify, same_language, scripts_of

Languages = tuple[str, ...]  # one for monolingual text, two for parallel text
Row = tuple[str, ...]  # a sentence in each of those languages
Rows = Iterator[tuple[int, Row]]  # each with its line number
Cells = tuple[int, list[str]]  # a table's row, with the number of its first line
Notes = Counter[str]  # what a reader left out or changed, and how often; a remark has no count
Item = TypeVar("Item")

TOP_ROWS, _MAX_TOP_ROWS = 200, 100_000  # a table's top: this many rows with text, and at most this many in all
GAP = "\0"  # marks a removed inline code, until `closed_up` resolves it

_LINE_BREAK = re.compile(r"[\r\n\u2028\u2029]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Tibetan}\u3000-\u303f\uff00-\uffef"
_SILENT_GAP = regex.compile(rf"\0(?=[\p{{Pe}}\p{{Pf}}.,;:!?]|[{_UNSPACED}])|(?<=[\p{{Ps}}\p{{Pi}}{_UNSPACED}])\0")


class FileLayout(NamedTuple):
    """Where the pairs are in a file that holds both sides. The fields are keys of the manifest."""

    columns: tuple[str, ...] = ()  # for each language: a table's column, a catalogue's side, or a code in the file
    sheet: str = ""
    separator: str = ""
    quotes: str = ""
    header_rows: int = 0
    width: int = 0
    language_columns: tuple[str, ...] = ()


class NoPairs(UserError):
    """The file holds none of the requested pairs. In a folder, such a file may be skipped."""


def cached_by_file(size: int) -> Callable[[Callable[..., Item]], Callable[..., Item]]:
    """Caches what a function read from a path until the file changes, as a corpus is read in several passes."""

    def decorate(read: Callable[..., Item]) -> Callable[..., Item]:
        @lru_cache(size)
        def read_version(modified: int, length: int, *arguments: Any) -> Item:
            return read(*arguments)

        return lambda path, *others: read_version(path.stat().st_mtime_ns, path.stat().st_size, path, *others)

    return decorate


def take_top(items: Iterator[Item], has_text: Callable[[Item], object]) -> list[Item]:
    top, with_text = [], 0
    for item in islice(items, _MAX_TOP_ROWS):
        top.append(item)
        if (with_text := with_text + bool(has_text(item))) == TOP_ROWS:
            break
    return top


def one_segment(text: str, line_break: str = " ") -> str:
    """Joins text into one line, with `line_break` in place of each, and without indentation."""
    return line_break.join(filter(None, map(str.strip, _LINE_BREAK.split(text))))


def closed_up(text: str) -> str:
    """Replaces each GAP by a space where words would otherwise run together, and removes the others."""
    if GAP not in text:
        return one_segment(text)
    text = _SILENT_GAP.sub("", re.sub("\0+", GAP, text))
    return one_segment(text.replace(GAP, "\n"))


def refuse_long(row: Row, place: object, line: int) -> Row:
    if max(map(len, row)) > MAX_LINE_CHARACTERS:
        raise UserError(f"{place}, line {line}: longer than {MAX_LINE_CHARACTERS:,} characters; split it")
    return row


def labels_for(language: str, labels: Iterable[str]) -> list[str]:
    """Returns those of a file's language labels that may mean `language`. If several do, the user must choose.

    A plain `zh` does not choose between `zh-CN` and `zh-TW`. A plain `mn` serves `mn_cyrl`, as its text can be checked.
    """
    kin = [label for label in dict.fromkeys(labels) if identify(label).base == identify(language).base]
    if exact := [label for label in kin if as_code(label) == language]:
        return exact
    alike = [label for label in kin if same_language(label, language)]
    if "_" not in language:
        return [label for label in kin if scripts_of(label) == scripts_of(language) or label in alike] if alike else []
    return alike or [label for label in kin if label.isalpha() and scripts_of(label) != scripts_of(language)]
