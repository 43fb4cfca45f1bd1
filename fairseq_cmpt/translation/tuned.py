"""Searches as a model was tuned to, wherever the user does not say otherwise."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress, pairwise

from fairseq_cmpt.saved.card import TunedSearch
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions, scored_length

Decode = Callable[[list[int]], str]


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
    sizes = [[0 if _may_repeat(ids, decode) else tuned.no_repeat_ngram for ids in batch.sources] for batch in batches]
    by_size = {}
    for size in {size for of_batch in sizes for size in of_batch}:
        parts = (
            _part(batch, [own == size for own in of_batch]) for batch, of_batch in zip(batches, sizes, strict=True)
        )
        by_size[size] = iter(
            engine.search([one for one in parts if one.sources], replace(options, no_repeat_ngram=size))
        )
    return [next(by_size[size]) for of_batch in sizes for size in of_batch]


def _with_mean(found: Candidate, max_length: int, penalty: float) -> Candidate:
    return found._replace(mean=found.score * scored_length(len(found.ids), max_length) ** (penalty - 1))


def _may_repeat(source: list[int], decode: Decode) -> bool:
    """Whether a right translation could: the source repeats itself, or holds a number or a stand-in."""
    return len(set(pairwise(source))) < len(source) - 1 or any(map(str.isdecimal, decode(source)))


def _part(batch: Batch, is_chosen: list[bool]) -> Batch:
    return batch._replace(sources=[*compress(batch.sources, is_chosen)], lines=[*compress(batch.lines, is_chosen)])
