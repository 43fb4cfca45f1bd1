"""What a translator asks of an engine, and the rules by which every engine finds the same translations.

- Probabilities are shared out among the pieces that are allowed: the card's `writable_ids`, less the end at the first
  step, and less any that would complete a blocked repeat. The forced start of a target counts for nothing.
- A hypothesis ends when its end is among the `beam` best candidates of a step. The `beam` best others go on.
- A sentence is done once `beam` hypotheses have ended, and one of them was its step's best candidate. Without that
  second condition, junk beside one confident hypothesis ends first, and the translation is a stump.
- At the length limit, the `beam` best candidates end as they are.
- The `beam` likeliest of those that ended are `ranked` under the length penalty.

These are CTranslate2's rules at length penalty 0, as its search cannot be changed and fairseq's can.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Protocol

from fairseq_cmpt.saved.card import TunedSearch
from fairseq_cmpt.support.errors import UserError

Decode = Callable[[list[int]], str]

_REPEATED_PHRASE = 5  # pieces


@dataclass(frozen=True)
class SearchOptions:
    """A translator gives an option that is None the value which its model was tuned to."""

    beam: int = 5
    nbest: int = 1
    length_penalty: float | None = None  # a score is the log-probability over length ** length_penalty
    no_repeat_ngram: int | None = None  # no run of this many pieces occurs twice; 0 allows all
    sampling: bool = False
    top_k: int = 0  # sample among this many pieces; 0 is all
    top_p: float = 1.0  # or among the fewest that hold this much probability
    temperature: float = 1.0

    def checked(self) -> "SearchOptions":
        """Refuses a user's options that are out of range, or contradict each other."""
        if not (1 <= self.beam <= 100 and 1 <= self.nbest <= 100):
            raise UserError("--beam and --nbest must be from 1 to 100")
        if min(self.blocked_run, self.top_k) < 0 or not 0 < self.top_p <= 1:
            raise UserError("--top-p must be in (0, 1], and counts not negative")
        if not (1e-9 <= self.temperature <= 1e9 and abs(self.length_power) <= 50):
            raise UserError("--temperature must be from 1e-9 to 1e9, and --length-penalty from -50 to 50")
        if not self.sampling and (self.top_k or self.top_p < 1 or self.temperature != 1):
            raise UserError("--top-k, --top-p and --temperature need --sampling")
        if self.top_k and self.top_p < 1:
            raise UserError("choose one of --top-k and --top-p")
        return self

    @property
    def length_power(self) -> float:
        return 1.0 if self.length_penalty is None else self.length_penalty

    @property
    def blocked_run(self) -> int:
        return self.no_repeat_ngram or 0

    @property
    def hypotheses(self) -> int:
        """How many the search keeps for each sentence."""
        return self.nbest if self.sampling else max(self.beam, self.nbest)


class Candidate(NamedTuple):
    ids: list[int]  # of its text alone
    score: float
    piece_scores: Sequence[float] = ()
    mean: float = 0.0  # its score at length penalty 1, which engines leave to the translator


class Batch(NamedTuple):
    sources: list[list[int]]  # framed
    language: str  # to write
    target_start: list[int]  # the decoder starts on the first, and must write the others
    max_length: int  # of a translation's text, in pieces
    lines: Sequence[int] = ()  # which of the translator's lines each source is from


class Engine(Protocol):
    batch_hypotheses: int  # how many it searches best at once

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        """For each source of each batch, its `options.nbest` best translations."""

    def score(self, batch: Batch, targets: list[list[int]]) -> list[list[float]]:
        """For each source, the log-probability of each piece of its target, and then of the end."""

    def seed(self, seed: int) -> None:
        """Makes sampling repeatable."""


def ranked(ended: Sequence[tuple[float, int]], max_length: int, options: SearchOptions) -> list[tuple[int, float]]:
    """The index and the score of the `nbest` winners, from each ended hypothesis's log-probability and text length."""
    likeliest = sorted(enumerate(ended), key=lambda item: -item[1][0])[: options.hypotheses]
    scores = [
        (index, total / scored_length(length, max_length) ** options.length_power)
        for index, (total, length) in likeliest
    ]
    return sorted(scores, key=lambda item: -item[1])[: options.nbest]


def scored_length(text_length: int, max_length: int) -> int:
    """The end counts, and one that was cut off has none."""
    return min(text_length + 1, max_length)


def search_as_tuned(
    engine: Engine, batches: list[Batch], options: SearchOptions, tuned: TunedSearch | None, decode: Decode
) -> list[list[Candidate]]:
    """As `engine.search`, and each candidate has its `mean`."""
    tuned = TunedSearch() if tuned is None or options.sampling else tuned
    if options.length_penalty is None:
        options = replace(options, length_penalty=tuned.length_penalty)
    limits = (batch.max_length for batch in batches for _ in batch.sources)
    return [
        [_with_mean(one, limit, options.length_power) for one in candidates]
        for candidates, limit in zip(_blocking(engine, batches, options, tuned, decode), limits, strict=True)
    ]


def _blocking(
    engine: Engine, batches: list[Batch], options: SearchOptions, tuned: TunedSearch, decode: Decode
) -> list[list[Candidate]]:
    if options.no_repeat_ngram is not None or not tuned.no_repeat_ngram:
        return engine.search(batches, options)
    sizes = [[_blocked_run(ids, tuned.no_repeat_ngram, decode) for ids in batch.sources] for batch in batches]
    by_size = {}
    for size in {size for of_batch in sizes for size in of_batch}:
        parts = (
            part_of(batch, [own == size for own in of_batch]) for batch, of_batch in zip(batches, sizes, strict=True)
        )
        by_size[size] = iter(
            engine.search([one for one in parts if one.sources], replace(options, no_repeat_ngram=size))
        )
    return [next(by_size[size]) for of_batch in sizes for size in of_batch]


def _with_mean(found: Candidate, max_length: int, penalty: float) -> Candidate:
    return found._replace(mean=found.score * scored_length(len(found.ids), max_length) ** (penalty - 1))


def _blocked_run(source: list[int], tuned: int, decode: Decode) -> int:
    """A right translation may repeat as its source does, so the blocked run grows with the source's longest repeat.

    Nothing is blocked for a source that repeats a whole phrase, or holds a number or a stand-in.
    """
    if any(map(str.isdecimal, decode(source))):
        return 0
    for added, size in enumerate(range(2, _REPEATED_PHRASE + 1)):
        runs = [tuple(source[start : start + size]) for start in range(len(source) - size + 1)]
        if len(set(runs)) == len(runs):
            return tuned + added
    return 0


def part_of(batch: Batch, is_chosen: list[bool]) -> Batch:
    return batch._replace(sources=[*compress(batch.sources, is_chosen)], lines=[*compress(batch.lines, is_chosen)])
