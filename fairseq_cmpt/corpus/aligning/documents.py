"""Reads translated documents, aligns them all together, and says what they gave."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fairseq_cmpt.corpus.aligning.aligner import match_clauses
from fairseq_cmpt.corpus.aligning.choosing import Match
from fairseq_cmpt.corpus.aligning.clauses import Clause, clauses_of
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.text.indexed import evenly_spaced_rows
from fairseq_cmpt.text.languages import is_wrong_script
from fairseq_cmpt.text.splitting import split_sentences

logger = logging.getLogger(__name__)

Translate = Callable[[list[str]], list[str]]  # from the first language into the second

_LEAST_MATCHED = 0.25  # of the shorter document; unrelated ones stay far below it
_FEWEST_PAIRS = 30  # from which a lexicon can be learnt
_MOST_TRANSLATED = 3000  # sentences


class Passage(NamedTuple):
    """A pair, or with a score of 0, the text between two pairs."""

    sides: tuple[Sequence[Clause], ...]
    score: float

    @property
    def row(self) -> Row:
        return tuple(map(_text, self.sides))

    @property
    def lines(self) -> list[str]:
        """Each side's line or paragraph, or their range."""
        return ["–".join(dict.fromkeys(str(one.line) for one in (*side[:1], *side[-1:]))) for side in self.sides]


class Alignment(NamedTuple):
    source: Source
    passages: list[Passage]  # all the text, in order
    fault: str = ""  # why the documents gave nothing

    @property
    def pairs(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.score]

    def lone_sentences(self, side: int) -> Iterator[tuple[int, str]]:
        """Yields the sentences of one side that are in no pair, each with its line."""
        return (one for passage in self.passages if not passage.score for one in _sentences(passage.sides[side]))


def align_documents(
    sources: Sequence[Source], known: Sequence[Row] = (), translate: Translate | None = None, lines: bool = False
) -> list[Alignment]:
    """Aligns sources of two documents each, in one order of languages. With `lines`, each line is a sentence."""
    documents = [
        [clauses_of(source.paragraphs(side, lines), language, lines) for side, language in enumerate(source.languages)]
        for source in sources
    ]
    faults = list(map(_fault, sources, documents))
    sound = [sides for sides, fault in zip(documents, faults, strict=True) if not fault]
    if translate and sound:  # a model's translations teach the lexicon, as a dictionary's do
        sentences = [text for sides in sound for _, text in _sentences(sides[0])]
        sentences = [sentences[place] for place in evenly_spaced_rows(len(sentences), _MOST_TRANSLATED)]
        known = [*known, *zip(sentences, translate(sentences), strict=True)]
    if sound:
        logger.info("learning which words translate which")
    found, alignments = iter(match_clauses(sound, known, lines) if sound else ()), []
    for source, sides, fault in zip(sources, documents, faults, strict=True):
        matches = [] if fault else next(found)
        matched = sum(len(match.first) for match in matches), sum(len(match.second) for match in matches)
        shares = (count / len(side) for count, side in zip(matched, sides, strict=True))
        if not fault and max(shares) < _LEAST_MATCHED:
            fault, matches = f"{source.paths[0]} and {source.paths[1]} do not seem to translate each other", []
        alignments.append(Alignment(source, list(_passages(sides, matches)), fault))
        if fault:
            logger.warning("%s; no pair is taken from them", fault)
    logger.info("%s", summary(alignments))
    if 0 < sum(len(one.pairs) for one in alignments) < _FEWEST_PAIRS and not known:
        logger.warning("so little text is paired mostly by its lengths; check the pairs, or add text or a --dictionary")
    return alignments


def summary(alignments: Sequence[Alignment]) -> str:
    passages, shares = [passage for one in alignments for passage in one.passages], []
    for side, language in enumerate(alignments[0].source.languages):
        lengths = [(len(clause.text), one.score) for one in passages for clause in one.sides[side]]
        share = sum(length for length, score in lengths if score) / max(sum(length for length, _ in lengths), 1)
        shares.append(f"{share:.0%} of the {language} text")
    pairs, aligned = sum(len(one.pairs) for one in alignments), sum(not one.fault for one in alignments)
    return f"aligned {aligned:,} of {len(alignments):,} documents: {pairs:,} pairs, with {' and '.join(shares)}"


def _fault(source: Source, sides: Sequence[Sequence[Clause]]) -> str:
    for path, language, clauses in zip(source.paths, source.languages, sides, strict=True):
        if not clauses:
            return f"{path} has no text to align with {source.paths[path == source.paths[0]]}"
        sample = [clauses[place].text for place in evenly_spaced_rows(len(clauses), 200)]
        if sum(len(text) for text in sample if is_wrong_script(text, language)) > 0.8 * sum(map(len, sample)):
            return f"{path} is not in the script of {language}; check that the two are not swapped"
    first, second = ({clause.text.strip() for clause in clauses} for clauses in sides)
    if sum(map(len, first & second)) > 0.8 * sum(map(len, first | second)):
        return f"{source.paths[0]} and {source.paths[1]} have the same text"
    return ""


def _passages(sides: Sequence[Sequence[Clause]], matches: Sequence[Match]) -> Iterator[Passage]:
    (first, second), done = sides, (0, 0)
    for one, other, score in [*matches, Match(range(len(first), 0), range(len(second), 0), 0.0)]:
        if done != (one.start, other.start):
            yield Passage((first[done[0] : one.start], second[done[1] : other.start]), 0.0)
        if score:
            yield Passage((first[one.start : one.stop], second[other.start : other.stop]), score)
        done = one.stop, other.stop


def _sentences(clauses: Sequence[Clause]) -> Iterator[tuple[int, str]]:
    for line, of_line in groupby(clauses, lambda clause: clause.line):
        yield from ((line, sentence) for sentence in split_sentences(_text(of_line)))


def _text(clauses: Iterable[Clause]) -> str:
    return "".join(clause.text for clause in clauses).strip()
