"""TER's count of edits. It follows sacreBLEU's search step by step, for the same figure in much less time.

sacreBLEU fills a banded table of edit distances for every shift that it tries. The exact distance, which RapidFuzz
finds at once, is never greater, so only the most promising shifts need the table. And wherever the best path stays
inside the band, a few integers' bits can stand in for it (Hyyrö, 2001).
"""

from collections import defaultdict
from collections.abc import Iterator
from math import floor
from typing import NamedTuple

from rapidfuzz.distance.Levenshtein import distance
from sacrebleu.metrics.lib_ter import BeamEditDistance

# Tercom's limits
_BAND, _LONGEST_SHIFT, _FARTHEST_SHIFT, _MOST_SHIFTS_TRIED = 25, 10, 50, 1000


class _Alignment(NamedTuple):
    edits: int
    steps: str  # " " keeps a word of the hypothesis, "s" replaces and "d" deletes one, and "i" inserts a word


def count_edits(hypothesis: str, reference: str) -> int:
    """Returns TER's number of edits, shifts included. Each character of the strings stands for a word."""
    if hypothesis == reference or not (hypothesis and reference):
        return abs(len(hypothesis) - len(reference))
    wanted = _Reference(reference)
    now, shifts, tried = wanted.align(hypothesis), 0, 0
    while True:
        moves = list(wanted.moves(hypothesis, now.steps, _MOST_SHIFTS_TRIED - tried))
        if (tried := tried + len(moves)) >= _MOST_SHIFTS_TRIED:
            return shifts + now.edits
        # The fewest edits win, then the longest and the earliest shift.
        options = [
            (edits, -length, start, target, text)
            for start, length, target in set(moves)
            if (edits := distance(text := _shifted(hypothesis, start, length, target), reference)) < now.edits
        ]
        best, best_rank = now, (now.edits, -_LONGEST_SHIFT - 1, 0, 0)
        for fewest_edits, length, start, target, text in sorted(options):
            if (fewest_edits, length, start, target) > best_rank:
                break
            if (rank := ((aligned := wanted.align(text)).edits, length, start, target)) < best_rank:
                best, best_rank, hypothesis = aligned, rank, text
        if best is now:
            return shifts + now.edits
        now, shifts = best, shifts + 1


def _shifted(text: str, start: int, length: int, target: int) -> str:
    rest = text[:start] + text[start + length :]
    place = target - length if target > start + length else target
    return rest[:place] + text[start : start + length] + rest[place:]


class _Reference:
    def __init__(self, words: str) -> None:
        self._words = words
        self._places: dict[str, list[int]] = defaultdict(list)
        self._bits: dict[str, int] = defaultdict(int)
        for place, word in enumerate(words):
            self._places[word].append(place)
            self._bits[word] |= 1 << place

    def align(self, hypothesis: str) -> _Alignment:
        """Aligns a hypothesis. Ties prefer a match or substitution, then a deletion, then an insertion."""
        rows, steps = self._table(hypothesis), []
        row, column, slope, edits = len(hypothesis), len(self._words), len(self._words) / len(hypothesis), 0
        while row and column:
            if not -_BAND <= column - floor(row * slope) < _BAND:
                return self._align_in_band(hypothesis)
            same_as_diagonal, more_than_above = rows[row - 1]
            bit = 1 << column - 1
            if hypothesis[row - 1] == self._words[column - 1]:
                step = " "
            else:
                step, edits = "s" if not same_as_diagonal & bit else "d" if more_than_above & bit else "i", edits + 1
            steps.append(step)
            row, column = row - (step != "i"), column - (step != "d")
        if floor(row * slope) > _BAND:
            return self._align_in_band(hypothesis)
        return _Alignment(edits + row + column, "d" * row + "i" * column + "".join(reversed(steps)))

    def moves(self, hypothesis: str, steps: str, enough: int) -> Iterator[tuple[int, int, int]]:
        """The start, the length and the target of each shift that brings wrong words to where they are wanted."""
        after, position = [0], 0  # the place in the hypothesis after each word of the reference
        for step in steps:
            position += step != "i"
            if step != "d":
                after.append(position)
        ours, theirs = steps.replace("i", ""), steps.replace("d", "")
        for start, word in enumerate(hypothesis):
            for place in self._places.get(word, ()):
                if abs(place - start) > _FARTHEST_SHIFT:
                    continue
                is_wrong = is_wanted = False
                for length in range(1, min(_LONGEST_SHIFT, len(ours) - start, len(theirs) - place) + 1):
                    end, their_end = start + length - 1, place + length - 1
                    if hypothesis[end] != self._words[their_end] or start < after[place + 1] <= end + 1:
                        break
                    is_wrong, is_wanted = is_wrong or ours[end] != " ", is_wanted or theirs[their_end] != " "
                    if is_wrong and is_wanted:
                        for target in dict.fromkeys(after[place : place + length + 1]):
                            yield start, length, target
                            if not (enough := enough - 1):
                                return

    def _table(self, hypothesis: str) -> list[tuple[int, int]]:
        """For each row of distances, the cells that equal their diagonal neighbour, and that exceed the one above."""
        rows, everything = [], (1 << len(self._words)) - 1
        rises, falls = everything, 0  # along a row
        for word in hypothesis:
            equal = self._bits[word]
            same_as_diagonal = (((equal & rises) + rises) ^ rises) | equal | falls
            more, less = falls | ~(same_as_diagonal | rises), same_as_diagonal & rises
            rows.append((same_as_diagonal, more))
            more = more << 1 | 1
            rises, falls = (less << 1 | ~(same_as_diagonal | more)) & everything, more & same_as_diagonal & everything
        return rows

    def _align_in_band(self, hypothesis: str) -> _Alignment:
        return _Alignment(*BeamEditDistance(list(self._words))(list(hypothesis)))
