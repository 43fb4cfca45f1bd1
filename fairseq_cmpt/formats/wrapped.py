"""Plain text, by lines or by paragraphs. Each script has its own way to join hard-wrapped lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from statistics import median_high, quantiles

import regex

from fairseq_cmpt.formats.documents import Document, InputFile
from fairseq_cmpt.formats.splicing import Place, Spliced
from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.punctuation import CLOSING, STOPS
from fairseq_cmpt.text.scripts import any_of, is_unspaced, signs_meaning, wrapping_characters

_JOINS = f"{wrapping_characters()}|[\u202f\u180e]"  # Mongolian's two hold a word together
_NO_SPACE = regex.compile(
    rf"""(?<={_JOINS}|\w-|{regex.escape(tibetan.DOUBLE_SHAD)})\n | \xad\n | \n(?={_JOINS}|\p{{M}})
       | (?<={tibetan.LETTER})(?<!{tibetan.SPACE_FOLLOWS})\n(?=\p{{Tibetan}})""",
    regex.VERBOSE,
)
_LINE = re.compile(r"([ \t\u3000]*)([^\r\n]*)(?:\r\n?|\n)?")
_ITEM = regex.compile(rf"(?:[-*+•·▪]|\(?(?:\d\d?|[a-z])[.)])\s|[①-⒛]|{any_of('list_number')}")
_RULE = re.compile(r"([-=_*~#])\1{2,}\s*$")
_WIDE = regex.compile(r"\p{East_Asian_Width=Wide}")
_NARROWEST, _WIDEST = 30, 200  # columns, at which text is wrapped
_SHORT = 0.6  # of the usual line; a line with this much room left was ended by its writer


def open_text(file: InputFile) -> Document:
    text = file.text()
    lines = (Place(*line.span(), [line[0]], str) for line in re.finditer(r"[^\r\n]+", text))
    return Spliced(file, text, _paragraphs(text) if file.options.reflow else lines)


def is_wrapped(lines: Sequence[str]) -> bool:
    """True if most lines are about as wide as the widest, and end in mid-sentence."""
    widths = [len(line) + len(_WIDE.findall(line)) for line in lines]
    if len(lines) < 3 or not _NARROWEST <= (usual := quantiles(widths, n=10, method="inclusive")[-1]) <= _WIDEST:
        return False
    is_open = (not line.rstrip(f" {CLOSING}").endswith(tuple(STOPS)) for line in lines)
    return sum(width >= 0.8 * usual for width in compress(widths, is_open)) > len(lines) / 2


def unwrapped(text: str) -> str:
    """`text` on one line."""
    lines = (line.strip(" \t\u3000") for line in re.split("[\r\n]", text))
    return _NO_SPACE.sub("", "\n".join(filter(None, lines))).replace("\n", " ")


def _paragraphs(text: str) -> Iterator[Place]:
    """The paragraphs of plain text. Each is written on one line."""
    block: list[re.Match[str]] = []
    for line in _LINE.finditer(text):  # the last is empty
        if line[2].strip() and not _RULE.match(line[2]):
            block.append(line)
        elif block:
            first, width = block[0], median_high(len(one[2]) for one in block)
            for one, following in zip(block, [*block[1:], None], strict=True):
                if not (following and _runs_on(first, one, following, width)):
                    yield Place(first.start(2), one.end(2), [unwrapped(text[first.start(2) : one.end(2)])], str)
                    first = following or first
            block = []


def _runs_on(first: re.Match[str], line: re.Match[str], following: re.Match[str], width: int) -> bool:
    """True if `following` goes on with the paragraph that runs from `first` to `line`."""
    has_stop = line[2].rstrip(f" {CLOSING}").endswith((":", *signs_meaning(":"), *STOPS))
    next_word = "" if is_unspaced(following[2][0]) else following[2].split()[0]
    is_short = (has_stop or line is first) and len(line[2] + next_word) < _SHORT * width
    if _ITEM.match(following[2]):  # or a dash inside a sentence
        return following[2][0] == "-" and not (has_stop or is_short or _ITEM.match(first[2]))
    is_indented = len(following[1]) > len(line[1]) and not _ITEM.match(line[2])
    return following[2][0].islower() or not (is_indented or is_short)
