"""What the readers of all formats share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import Direction, as_code, identify, same_language, scripts_of
from fairseq_cmpt.text.lines import MAX_LINE_CHARACTERS

Languages = tuple[str, ...]  # one for monolingual text, two for parallel text
Row = tuple[str, ...]  # a sentence in each of those languages
Rows = Iterator[tuple[int, Row]]  # each with its line number
Notes = Counter[str]  # what a reader left out or changed, and how often; a remark has no count

GAP = "\0"  # stands where an inline code was, until `closed_up` sees what is around it

_LINE_BREAK = re.compile(r"[\r\n\u2028\u2029]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Tibetan}\u3000-\u303f\uff00-\uffef"
_SILENT_GAP = regex.compile(rf"\0(?=[\p{{Pe}}\p{{Pf}}.,;:!?]|[{_UNSPACED}])|(?<=[\p{{Ps}}\p{{Pi}}{_UNSPACED}])\0")


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    pair: Direction | None = None  # for files whose names give none
    quotes: str | None = None  # what a quoted cell of a table means: "text" or "syntax"
    columns: Sequence[str] = ()  # of a table: their headings, or their numbers from 1


class NoPairs(UserError):
    """The file holds nothing of what was asked for, so in a folder it may be a stray."""


def one_segment(text: str) -> str:
    """A line break becomes a space, and indentation goes."""
    return " ".join(filter(None, map(str.strip, _LINE_BREAK.split(text))))


def closed_up(text: str) -> str:
    """Each GAP becomes a space, where the words around it would otherwise run together."""
    if GAP not in text:
        return one_segment(text)
    text = _SILENT_GAP.sub("", re.sub("\0+", GAP, text))
    return one_segment(text.replace(GAP, "\n"))


def refuse_long(row: Row, place: object, line: int) -> Row:
    if max(map(len, row)) > MAX_LINE_CHARACTERS:
        raise UserError(f"{place}, line {line}: longer than {MAX_LINE_CHARACTERS:,} characters; split it")
    return row


def labels_for(language: str, labels: Iterable[str]) -> list[str]:
    """Those of a file's own language labels that may be `language`. Several mean that the user must choose.

    A plain `zh` does not choose between `zh-CN` and `zh-TW`. A plain `mn` serves `mn_cyrl`, as its text can be checked.
    """
    kin = [label for label in dict.fromkeys(labels) if identify(label).base == identify(language).base]
    if exact := [label for label in kin if as_code(label) == language]:
        return exact
    alike = [label for label in kin if same_language(label, language)]
    if "_" not in language:
        return [label for label in kin if scripts_of(label) == scripts_of(language) or label in alike] if alike else []
    return alike or [label for label in kin if label.isalpha() and scripts_of(label) != scripts_of(language)]
