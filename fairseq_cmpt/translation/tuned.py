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
    """As `engine.search`. A tuned length penalty only ranks: scores stay means, which the review list needs."""
    if tuned is None or options.sampling:
        return engine.search(batches, options)
    if options.length_penalty is None:
        found = search_as_tuned(engine, batches, replace(options, length_penalty=tuned.length_penalty), tuned, decode)
        limits = (batch.max_length for batch in batches for _ in batch.sources)
        return [
            [_with_mean_score(one, limit, tuned.length_penalty) for one in candidates]
            for candidates, limit in zip(found, limits, strict=True)
        ]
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


def _with_mean_score(found: Candidate, max_length: int, penalty: float) -> Candidate:
    return found._replace(score=found.score * scored_length(len(found.ids), max_length) ** (penalty - 1))


def _may_repeat(source: list[int], decode: Decode) -> bool:
    """Whether a right translation could: the source repeats itself, or holds a number or a stand-in."""
    return len(set(pairwise(source))) < len(source) - 1 or any(map(str.isdecimal, decode(source)))


def _part(batch: Batch, is_chosen: list[bool]) -> Batch:
    return batch._replace(sources=[*compress(batch.sources, is_chosen)], lines=[*compress(batch.lines, is_chosen)])
