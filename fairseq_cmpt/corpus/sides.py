"""Whether two files of one language each, like `train.bo` and `train.zh`, translate each other line by line."""

from itertools import islice
from statistics import StatisticsError, correlation

from fairseq_cmpt.corpus.formats import SIDE_FORMATS
from fairseq_cmpt.corpus.formats.base import Languages, Notes
from fairseq_cmpt.corpus.names import FileName
from fairseq_cmpt.corpus.source import join_verse_ranges
from fairseq_cmpt.support.errors import UserError

_FIRST_LINES, _LINES_TO_JUDGE = 500, 30


def are_a_pair(first: FileName, second: FileName, pair: Languages, encoding: str, may_be_apart: bool) -> bool:
    """False for two monolingual texts, and refuses what could be either. `may_be_apart` asks for proof of a pair."""
    sizes, agree = (count_lines(first, encoding), count_lines(second, encoding)), lengths_agree(first, second, encoding)
    is_close = min(sizes) > 0 and abs(sizes[0] - sizes[1]) <= max(1, min(sizes) // 100)
    is_equal = is_close and sizes[0] == sizes[1]
    if is_equal and (agree or (agree is None and not may_be_apart)):
        return True
    if agree or (is_equal and agree is None) or (is_close and not may_be_apart):
        if not is_equal:
            cause = f"{first.path} has {sizes[0]:,} lines but {second.path} has {sizes[1]:,}"
            remedy = "if they are a pair, add or remove the odd lines"
        else:
            cause = f"{first.path} and {second.path} have as many lines, but their lengths do not show a pair"
            remedy = f"if they are a pair, check their order and pass --pair {'-'.join(pair)}"
        raise UserError(f"{cause}; {remedy}, and if not, give them different names, like train.web.{pair[1]}")
    return False


def lengths_agree(first: FileName, second: FileName, encoding: str) -> bool | None:
    """Whether long lines face long lines, as translations do. None if there is too little to tell by."""
    rows = zip(first_lines(first, encoding), first_lines(second, encoding), strict=False)
    joined = join_verse_ranges(enumerate(rows), ("und", "und"), Notes())
    sides = list(zip(*((len(a), len(b)) for _, (a, b) in joined if a and b), strict=True))
    if not sides or len(sides[0]) < _LINES_TO_JUDGE or any(max(side) < 2 * min(side) for side in sides):
        return None
    try:
        agreement = correlation(*([length**0.5 for length in side] for side in sides))
    except StatisticsError:
        return None
    chance = len(sides[0]) ** -0.5
    return True if agreement > max(0.3, 4 * chance) else False if agreement < 0.6 - 2 * chance else None


def first_lines(name: FileName, encoding: str) -> list[str]:
    """Enough lines of one side to judge it by."""
    return list(islice(SIDE_FORMATS[name.ending](name.path, encoding), _FIRST_LINES))


def count_lines(name: FileName, encoding: str) -> int:
    """The number of lines of one side, without blank ones at its end."""
    lines = enumerate(SIDE_FORMATS[name.ending](name.path, encoding), start=1)
    return max((number for number, line in lines if line), default=0)
