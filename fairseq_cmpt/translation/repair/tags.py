"""Takes paired tags out of a text, which the model then reads whole, and puts them around their words' translation."""

import html
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from fairseq_cmpt.text.results import Doubt, Result, Severity
from fairseq_cmpt.text.stand_ins import Place
from fairseq_cmpt.translation.repair.aligning import Phrase
from fairseq_cmpt.translation.repair.marking import MARK, Marked, Role

Tag = tuple[int, str]  # its place in a text without tags, and its mark

_UNPLACED = Doubt("tag", "has tags whose words its translation may lack; check their place", Severity.CHECK)


class Passage(NamedTuple):
    """A part of a text, and what is written for it."""

    source: str
    translation: str
    is_translated: bool = True  # else it is a copy, but for its punctuation


@dataclass
class Element(Phrase):
    """As much of a pair of tags as lies within one passage."""

    opening: str = ""
    closing: str = ""
    children: list["Element"] = field(default_factory=list)


def without_tags(text: str, marked: Marked) -> tuple[str, list[Tag]]:
    if not marked.has_tags:
        return text, []
    found = [mark for mark in MARK.finditer(text) if marked.hidden[mark[0]].role in (Role.OPENING, Role.CLOSING)]
    tags = [(mark.start() - earlier, mark[0]) for earlier, mark in enumerate(found)]
    return text.translate(dict.fromkeys(ord(mark) for _, mark in tags)), tags


class Tagging:
    """One translation on its way to its tags. An `Aligner` must weigh the `elements` before `tagged` is called."""

    def __init__(self, text: str, tags: Sequence[Tag], passages: Sequence[Passage], marked: Marked) -> None:
        self._passages, self._marked, self.elements = passages, marked, list[Element]()
        self._tags: list[list[Tag]] = [[] for _ in passages]
        starts = [0, *accumulate(len(one.source) for one in passages[:-1])]
        moved, number = _mapping(text, "".join(one.source for one in passages)), 0
        for place, mark in tags:  # one that lies between two passages goes with its words
            find = bisect_right if marked.hidden[mark].role is Role.OPENING else bisect_left
            number = max(find(starts, moved(place)) - 1, number)
            self._tags[number].append((moved(place) - starts[number], mark))
        self._trees = list(map(self._tree, passages, self._tags))

    def tagged(self, result: Result) -> Result:
        doubts = list[Doubt]()
        text = "".join(
            self._written(passage, tags, tree, doubts) if tags else passage.translation
            for passage, tags, tree in zip(self._passages, self._tags, self._trees, strict=True)
        )
        return result._replace(text=text).with_doubts(*doubts)

    def _tree(self, passage: Passage, tags: list[Tag]) -> list[Element]:
        outermost, opened = list[Element](), list[Element]()
        if not (tags and passage.is_translated):
            return outermost
        translation = html.unescape(passage.translation) if self._marked.is_html else passage.translation
        if translation.replace(" ", "") == passage.source.replace(" ", ""):  # the tags of a copy stay where they are
            return outermost
        texts = passage.source, translation, self._marked
        for place, mark in tags:
            if self._marked.hidden[mark].role is Role.OPENING:
                self.elements.append(Element(*texts, place, len(passage.source), is_tail=True, opening=mark))
                (opened[-1].children if opened else outermost).append(self.elements[-1])
                opened.append(self.elements[-1])
            elif opened:
                closed = opened.pop()
                closed.end, closed.closing, closed.is_tail = place, mark, False
            else:
                self.elements.append(Element(*texts, 0, place, is_head=True, closing=mark, children=outermost))
                outermost = self.elements[-1:]
        return outermost

    def _written(self, passage: Passage, tags: list[Tag], tree: list[Element], doubts: list[Doubt]) -> str:
        text = passage.translation
        is_escaped = self._marked.is_html and html.escape(html.unescape(text), quote=False) == text
        text = html.unescape(text) if is_escaped else text
        if tree:
            tags = list(_placed(tree, (0, len(text)), doubts))
        else:
            moved = _mapping(passage.source, text)
            tags = [(moved(place), mark) for place, mark in tags]
        for place, mark in reversed(tags):
            text = text[:place] + mark + text[place:]
        return html.escape(text, quote=False) if is_escaped else text


def _placed(elements: Sequence[Element], within: Place, doubts: list[Doubt]) -> Iterator[Tag]:
    """The tags of elements that lie side by side, in their new order. Short ones choose their words first."""
    gaps, places = [within], list[tuple[Place, Element]]()
    for element in sorted(elements, key=_turn):
        start, end = element.place(gaps)
        taken = max(number for number, (low, high) in enumerate(gaps) if low <= start and end <= high)
        before, after = (gaps[taken][0], start), (end, gaps[taken][1])
        gaps[taken : taken + 1] = [after] if element.is_head else [before] if element.is_tail else [before, after]
        places.append(((start, end), element))
        has_words = any(word.gain > 0 and max(word.start, start) < min(word.end, end) for word in element.words)
        if not (has_words or element.sides()[1]):
            doubts.append(_UNPLACED)
    for place, element in sorted(places, key=lambda one: (not one[1].is_head, one[1].is_tail, one[0], one[1].start)):
        yield place[0], element.opening
        yield from _placed(element.children, place, doubts)
        yield place[1], element.closing


def _turn(element: Element) -> tuple[bool, bool, bool, int]:
    return not element.is_head, not element.is_tail, element.sides()[1], element.end - element.start


def _mapping(text: str, changed: str) -> Callable[[int], int]:
    """From each place in a text to the same place in a copy that is spelled a little otherwise."""
    blocks = Levenshtein.opcodes(text, changed, score_hint=0).as_matching_blocks()
    ours, theirs = [0, *(block.a for block in blocks)], [0, *(block.b for block in blocks), len(changed)]

    def moved(place: int) -> int:
        block = bisect_right(ours, place) - 1
        return min(theirs[block] + place - ours[block], theirs[block + 1]) if place else 0

    return moved
