"""Finds which words of a translation come from a phrase of its source, by leaving words out.

The model scores its translation three times: for the whole source, for the phrase alone, and for the source without the
phrase. A word belongs to the phrase if it is far less likely without it. That needs nothing but an engine's scores.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from typing import NamedTuple

import regex

from fairseq_cmpt.text.punctuation import PAUSES, STOPS
from fairseq_cmpt.text.scripts import characters_of
from fairseq_cmpt.text.stand_ins import Place, StandIns
from fairseq_cmpt.text.words import SPACED_WORD
from fairseq_cmpt.translation.glossary import is_word_edge, lowered
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Marked
from fairseq_cmpt.translation.repair.placing import places_of

# These are log-probabilities, chosen on valid sets.
_LEAST_GAIN = 1.5  # that the phrase must give a word
_OWN_WORD_GAIN = 2.0  # for a word of the phrase's own translation
_FORESEEN = -1.0  # a word that is likelier with every source only continues the one before it
_WHOLE_WEIGHT = 0.7  # of the score for the whole source, beside that for the phrase alone
_CERTAIN = 100.0  # the gain of a mark, whose place in the source is known
_LONGEST_ALONE = 60  # characters; a longer phrase's own translation is seldom found word for word

_WORD = regex.compile(rf"(?:{SPACED_WORD}|\d)+|\p{{L}}\p{{M}}*|[{MARKS}]", regex.VERSION1)
_PUNCTUATION = rf"[^\w\s{MARKS}]*"
_BLANKS = f" {characters_of('joiners')}"


class Scores(NamedTuple):
    """A translation's pieces, as the model scores them for one source."""

    ends: list[int]  # in characters
    values: list[float]  # log-probabilities; the last is for the end of the sentence


Score = Callable[[Sequence[tuple[str, str]]], list[Scores]]  # takes sources with their translations


class Word(NamedTuple):
    start: int
    end: int
    gain: float  # above 0 if it belongs to the phrase


@dataclass
class Phrase:
    """`source[start:end]`, whose words are looked for in `translation`. Both texts may hold marks."""

    source: str
    translation: str
    marked: Marked
    start: int
    end: int
    is_head: bool = False  # it began before the source, so it must begin the translation
    is_tail: bool = False
    words: list[Word] = field(default_factory=list)  # of the translation, once an `Aligner` has weighed them
    alone: str = ""  # the model's translation of the phrase by itself

    def sides(self) -> tuple[Place, bool]:
        """Its whole words, and whether it has none. Then these are the words before it, since it follows them."""
        words = [one.span() for one in _WORD.finditer(self.source)]
        if inside := [(start, end) for start, end in words if max(start, self.start) < min(end, self.end)]:
            return (inside[0][0], inside[-1][1]), False
        return (0, self.start), True

    def place(self, gaps: Sequence[Place]) -> Place:
        """The best run of words within one of these parts of the translation."""
        (first, last), is_wordless = self.sides()
        is_last = self.is_tail or (is_wordless and not _WORD.search(self.source, self.end))
        runs = [self._best_run(gap, is_wordless) for gap in (gaps[-1:] if is_last else gaps)]
        _, (low, high), words = max(runs, key=lambda run: run[0])
        start, end = (words[0].start, words[-1].end) if words else (low, low)
        if is_wordless:
            start = end = end + _reach(_WORD.split(self.source[: self.start])[-1], self.translation[end:high])
            first = last = self.start
        elif words and (exact := self._exact_place(max(words, key=lambda word: word.gain), low, high)):
            start, end = exact
        before, after = self.source[self.start : first], self.source[last : self.end]
        start -= _reach(before[::-1], self.translation[low:start][::-1], self.start == 0)
        end += _reach(after, self.translation[end:high], self.end == len(self.source))
        return low if self.is_head else start, high if self.is_tail else end

    def _best_run(self, gap: Place, is_wordless: bool) -> tuple[float, Place, list[Word]]:
        words = [Word(max(start, gap[0]), min(end, gap[1]), gain) for start, end, gain in self.words]
        words = [word for word in words if word.start < word.end]
        most, run, total, first = 0 if is_wordless else -inf, slice(0), 0.0, 0
        for count, word in enumerate(words, 1):
            if total <= 0 and not (self.is_head or is_wordless):
                total, first = 0, count - 1
            total += word.gain
            if total > most and (count == len(words) or not self.is_tail):
                most, run = total, slice(first, count)
        return most, gap, words[run]

    def _exact_place(self, surest: Word, low: int, high: int) -> Place | None:
        """A piece may hold several words. A copy of the phrase, or its own translation, tells where they part."""
        (first, last), _ = self.sides()
        for is_copy, words in ((True, self.source[first:last]), (False, self.alone)):
            for start, end in _whole_places(words, self.translation):
                if low <= start < surest.end and surest.start < end <= high:
                    if is_copy:  # tags may be inside a word, as in H<i>2</i>O
                        return start + max(self.start - first, 0), end - max(last - self.end, 0)
                    return start, end
        return None


@dataclass
class Aligner:
    score: Score
    translate: Callable[[Sequence[str]], list[str]]

    def weigh(self, phrases: Sequence[Phrase]) -> None:
        """Gives each phrase its `words`, and its translation `alone`. The model is asked only where it has a choice."""
        asked, pairs, short = [], [], []
        for phrase in phrases:
            (first, last), is_wordless = phrase.sides()
            inside, outside = phrase.source[first:last], phrase.source[:first] + phrase.source[last:].lstrip(_BLANKS)
            has_inside, has_outside = (bool(_WORD.search(MARK.sub("", text))) for text in (inside, outside))
            gains = dict.fromkeys(MARK.findall(outside), -_CERTAIN) | dict.fromkeys(MARK.findall(inside), _CERTAIN)
            words = _WORD.finditer(phrase.translation)
            phrase.words = [
                Word(word.start(), word.end(), gains.get(word[0], 1 if has_inside else -1)) for word in words
            ]
            if has_inside and has_outside:
                show = _showing(phrase.source, phrase.marked)
                asked.append((phrase, show))
                pairs += [(show(text).strip(), show(phrase.translation)) for text in (phrase.source, inside, outside)]
                if len(inside) <= _LONGEST_ALONE and not (is_wordless or MARK.search(inside)):
                    short.append((phrase, inside))
        for (phrase, _), alone in zip(short, self.translate([text for _, text in short]) if short else (), strict=True):
            phrase.alone = alone.strip(f" ,{STOPS}{PAUSES}")
        scores = iter(self.score(pairs) if pairs else ())
        for phrase, show in asked:
            phrase.words = _weighed(phrase, show, *islice(scores, 3))

    def likeliest(self, source: str, translations: Sequence[str], marked: Marked) -> str:
        show = _showing(source, marked)
        totals = [sum(one.values) for one in self.score([(show(source), show(text)) for text in translations])]
        return translations[totals.index(max(totals))]


def _showing(source: str, marked: Marked) -> Callable[[str], str]:
    """Gives a text as the model knows it: with stand-ins for the source's marks, and with terms spelled out."""
    originals = StandIns([source], [[mark.span() for mark in MARK.finditer(source)]]).originals
    stand_ins = {mark: stand_in for stand_in, mark in originals.items()}
    return lambda text: MARK.sub(lambda mark: stand_ins.get(mark[0]) or marked.shown(mark[0]), text)


def _weighed(phrase: Phrase, show: Callable[[str], str], whole: Scores, alone: Scores, without: Scores) -> list[Word]:
    words, text, done = list[Word](), phrase.translation, 0
    own = _whole_places(phrase.alone, text)
    for word in phrase.words:
        if abs(word.gain) == _CERTAIN:
            words.append(word)
            continue
        first = max(bisect_right(whole.ends, len(show(text[: word.start]))), done)
        done = bisect_left(whole.ends, len(show(text[: word.end]))) + 1
        rows = list(zip(*(one.values[first:done] for one in (whole, alone, without)), strict=True))
        gain = sum(_WHOLE_WEIGHT * one + (1 - _WHOLE_WEIGHT) * other - lacking for one, other, lacking in rows)
        if any(start < word.end and word.start < end for start, end in own):
            gain += _OWN_WORD_GAIN
        is_next = words and abs(words[-1].gain) != _CERTAIN and not text[words[-1].end : word.start].strip(_BLANKS)
        if is_next and sum(map(min, rows)) > _FORESEEN:  # as is a word within the last one's piece, which has no rows
            words[-1] = Word(words[-1].start, word.end, words[-1].gain + gain)
        else:
            words.append(word._replace(gain=gain - _LEAST_GAIN))
    return words


def _whole_places(words: str, text: str) -> list[Place]:
    return [
        place for place in places_of(lowered(words), lowered(text)) if all(is_word_edge(text, one) for one in place)
    ]


def _reach(edge: str, following: str, is_at_the_end: bool = False) -> int:
    """How much of what follows its words a phrase takes: punctuation and spaces, if it has such an `edge` itself."""
    if is_at_the_end and not _WORD.search(following):
        return len(following)
    taken = regex.match(_PUNCTUATION * bool(edge.strip(_BLANKS)) + " *" * edge.endswith(" "), following)
    return taken.end() if taken else 0
