"""A translation memory: reuses an approved translation where that is sure, and otherwise shows the nearest one."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from fairseq_cmpt.text.results import Doubt, Severity
from fairseq_cmpt.text.spellings import fold
from fairseq_cmpt.text.splitting import split_sentences
from fairseq_cmpt.translation.adapting import adapted

NEAR_MATCH = "near_match"  # the kind of a doubt
LEAST_SIMILARITY = 0.7
_MOST_ALIKE = 20  # entries with the same letters that are tried, the latest first
_NOT_WORDS = re.compile(r"[\W\d](?:(?<=[%$])(?:\([^()]*\))?[-+#.$\d]*[a-z_]*|(?<=\{)[^{}]*)?")
_SPACES = re.compile(r"[^\S\u202f]{2,}|[^\S \u202f]")
_ORDER, _MIXER = 4, np.uint32(0x9E3779B1)
_SHORT_LINE, _THINNING = 30, 4  # of a longer line, only every fourth n-gram is indexed
_MOST_POSTINGS, _CANDIDATES = 10_000, 100


class Match(NamedTuple):
    percent: int
    source: str
    translation: str


class Memory(dict[str, str]):
    """By source text, its approved translation into `to`. Without `to`, only exact matches are found."""

    def __init__(self, pairs: Mapping[str, str] | None = None, to: str | None = None) -> None:
        stripped = ((source.strip(), target.strip()) for source, target in (pairs or {}).items())
        super().__init__((source, target) for source, target in stripped if source and target)
        self.to = to

    def translation(self, text: str) -> str | None:
        """With the white space that `text` has around it. Another spelling of a source finds it too."""
        if not (core := text.strip()) or (approved := self.get(core) or self._adapted(_spelled(core))) is None:
            return None
        start = text.index(core)
        return text[:start] + approved + text[start + len(core) :]

    def nearest(self, text: str) -> Match | None:
        """Returns the entry that the fewest edits of characters turn into `text`, if that is near."""
        wanted = _spelled(text).lower()
        rows = {row: self._sources[row].lower() for row in self._index.candidates(wanted)}
        found = process.extractOne(wanted, rows, scorer=Levenshtein.normalized_similarity)
        if not found or found[1] < LEAST_SIMILARITY:
            return None
        return Match(min(round(100 * found[1]), 99), *self._entries[found[2]])

    def near_matches(self, text: str) -> list[Doubt]:
        """Returns a note with the match of a text that was not reused, or else one for each of its sentences."""
        if not (self and self.to) or self.translation(text):
            return []
        sentences = [one for line in text.splitlines() for one in split_sentences(line) if not self.translation(one)]
        whole = self.nearest(text) if sentences else None
        matches = [whole] if whole or sentences == [text] else map(self.nearest, sentences)
        reason = "is a {}% match of the memory's “{}”, which is translated “{}”"
        return [Doubt(NEAR_MATCH, reason.format(*match), Severity.NOTE) for match in matches if match]

    @cached_property
    def of_targets(self) -> "Memory":
        return Memory({target: target for target in self.values()})

    def _adapted(self, text: str) -> str | None:
        """Adapts the most similar entry that can be adapted. Two that are as similar must agree."""
        found = defaultdict(set)
        rows = self._by_letters.get(_letters(text), [])[::-1]
        if same := [row for row in rows if self._sources[row] == text]:
            return self._entries[same[0]][1]
        for row in rows[:_MOST_ALIKE]:
            if self.to and (translation := adapted(self._sources[row], self._entries[row][1], text, self.to)):
                found[Levenshtein.distance(self._sources[row], text)].add(translation)
        best, *others = found[min(found)] if found else [None]
        return None if others else best

    @cached_property
    def _entries(self) -> list[tuple[str, str]]:
        return list(self.items())

    @cached_property
    def _sources(self) -> list[str]:
        return list(map(_spelled, self))

    @cached_property
    def _by_letters(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, source in enumerate(self._sources):
            rows[_letters(source)].append(row)
        return rows

    @cached_property
    def _index(self) -> "_NgramIndex":
        return _NgramIndex([source.lower() for source in self._sources])


def _spelled(text: str) -> str:
    return _SPACES.sub(" ", fold(text)).strip()


def _letters(text: str) -> str:
    """A quick key, which is equal for texts that differ only in what `adapted` may carry over."""
    return _NOT_WORDS.sub("", text.casefold())


class _NgramIndex:
    """Finds the lines that share most of a text's rarer character n-grams, so that few need an edit distance."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lengths = np.array(list(map(len, lines)), np.int32)
        hashes, rows = _ngrams(lines), np.arange(len(lines), dtype=np.uint32).repeat(self._lengths + _ORDER - 1)
        is_kept = (self._lengths <= _SHORT_LINE)[rows] | (hashes < 2**32 // _THINNING)
        entries = np.sort(hashes[is_kept].astype(np.uint64) << np.uint64(32) | rows[is_kept])
        self._hashes, self._rows = (entries >> np.uint64(32)).astype(np.uint32), entries.astype(np.uint32)

    def candidates(self, text: str) -> list[int]:
        hashes = np.unique(_ngrams([text]))
        starts, ends = (self._hashes.searchsorted(hashes, side) for side in ("left", "right"))
        rarest = np.argsort(ends - starts, kind="stable")
        before = np.cumsum((ends - starts)[rarest]) - (ends - starts)[rarest]
        postings = [self._rows[starts[one] : ends[one]][:_MOST_POSTINGS] for one in rarest[before < _MOST_POSTINGS]]
        rows, shared = np.unique(np.concatenate(postings), return_counts=True)
        lengths = self._lengths[rows]
        shares = shared * np.where(lengths > _SHORT_LINE, _THINNING, 1) / np.maximum(lengths, len(text))
        fits = np.minimum(lengths, len(text)) >= LEAST_SIMILARITY * np.maximum(lengths, len(text))
        return rows[fits][np.argsort(-shares[fits], kind="stable")[:_CANDIDATES]].tolist()


def _ngrams(lines: Sequence[str]) -> np.ndarray:
    """Returns a hash of each n-gram. Those that reach over a line's start or end count too."""
    gap = "\n" * (_ORDER - 1)
    characters = np.frombuffer(gap.join(["", *lines, ""]).encode("utf-32-le", "replace"), np.uint32)
    hashes = np.zeros(len(characters) - len(gap), np.uint32)
    for start in range(_ORDER):
        hashes += characters[start : start + len(hashes)]
        hashes *= _MIXER
    return hashes
