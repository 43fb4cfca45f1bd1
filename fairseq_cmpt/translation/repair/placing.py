"""Where in a translation a mark belongs: in place of its words, or between two words."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.punctuation import CLOSING, PAUSES, STOPS
from fairseq_cmpt.text.stand_ins import Place
from fairseq_cmpt.translation.glossary import is_in_a_word, is_word_edge, lowered
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Marked

WORD_OR_MARK = re.compile(rf"[^\W_]|[{MARKS}]")
_CLOSING = re.compile(rf"[\s:;,…{STOPS}{PAUSES}{CLOSING}]*$")
_LONGEST_ENDING = 3
_UNSPACED_PAIR = re.compile("[“\u3001-\u9fff\uff01-\uff60][”\u3001-\u9fff\uff01-\uff60]")


class Target(NamedTuple):
    """What a repair must know of the language that is written."""

    language: str
    separator: str  # between words
    copies_stand_ins: bool
    joins: Callable[[str], bool]  # whether two characters are often one word
    source_languages: Sequence[str]  # the likely ones


class Slot(NamedTuple):
    """A part of the source, and what must be in its place in the translation."""

    start: int
    end: int
    mark: str  # hides what is written
    kind: str  # of the doubt, if it is lost: span or term
    wanted: str = ""  # the words by which it is found in a translation


def places_of_words(words: str, text: str) -> list[Place]:
    """In any case. A longer word may have a short ending, but a number none."""
    ending = _LONGEST_ENDING * (len(words) > _LONGEST_ENDING and not words[-1].isdecimal())
    return [
        (start, end)
        for start, end in places_of(lowered(words), lowered(text))
        if is_word_edge(text, start) and any(is_word_edge(text, end + more) for more in range(ending + 1))
    ]


def place_of_placeholder(placeholder: str, text: str) -> list[Place]:
    """The first at which it does not run on, as $HOME does in $HOMEDIR."""
    whole = (
        (start, end)
        for start, end in places_of(placeholder, text)
        if not re.fullmatch(r"\w\w", text[end - 1 : end + 1], re.ASCII)
    )
    return [place] if (place := next(whole, None)) else []


def replaced(text: str, places: Iterable[Place], mark: str, share: float) -> str:
    """With `mark` at the one of `places` that is nearest to this share of the way through `text`."""
    place = min(places, key=lambda place: abs(place[0] / len(text) - share), default=None)
    return text[: place[0]] + mark + text[place[1] :] if place else text


def gaps(text: str, target: Target) -> list[int]:
    """The places between words, with the start, and the end before any closing punctuation."""
    last = _CLOSING.search(text, max(len(text) - 8, 0))
    end = last.start() if last else len(text)
    return [0, *(place for place in range(1, end) if _is_between_words(text, place, target)), end]


def inserted(text: str, mark: str, place: int, target: Target) -> str:
    return join_words([text[:place], mark, text[place:]], target.separator)


def join_words(parts: Sequence[str], separator: str) -> str:
    """With `separator` between words. Two numbers or Latin words never run together, in any language."""
    text = ""
    for part in filter(None, parts):
        if text and _is_word_or_mark(part[0]) and (_is_word_or_mark(text[-1]) or text[-1] in ",.:;!?"):
            text += separator or " " * all(one.isascii() or bool(MARK.match(one)) for one in text[-1] + part[0])
        text += part
    return text


def as_a_word(text: str, mark: str, marked: Marked) -> str:
    """A model sets a stand-in apart, but a Chinese word takes no spaces, and a Tibetan one takes a tsheg."""
    before, found, after = text.partition(mark)
    if not found:
        return text
    own, left, right = marked.shown(mark), before.rstrip(" "), after.lstrip(" ")
    if not (before != left and tibetan.ends_without_a_shad(left)):
        before = left + _joint(marked.shown(left[-2:]), before[len(left) :], own)
    return before + mark + _joint(own, after.removesuffix(right), marked.shown(right[:3])) + right


def _joint(left: str, spaces: str, right: str) -> str:
    return "" if _UNSPACED_PAIR.fullmatch(left[-1:] + right[:1]) else tibetan.joint(left, spaces, right)


def places_of(words: str, text: str) -> Iterator[Place]:
    start = -1
    while words and (start := text.find(words, start + 1)) >= 0:
        yield start, start + len(words)


def _is_word_or_mark(character: str) -> bool:
    return is_in_a_word(character) or bool(MARK.match(character))


def _is_between_words(text: str, place: int, target: Target) -> bool:
    before, after = text[place - 1], text[place]
    if (is_gap := before in (" ", tibetan.TSHEG)) or target.separator:
        return is_gap and not after.isdecimal()
    return not (before.isascii() or unicodedata.category(after)[0] in "MP" or target.joins(before + after))
