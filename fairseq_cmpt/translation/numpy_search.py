"""Beam search and sampling in NumPy. `search.py` states the rules, which every engine follows."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from fairseq_cmpt.translation.numpy_network import NumpyNetwork
from fairseq_cmpt.translation.operations import Linear
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions, ranked


class Output(NamedTuple):
    """The output layer of one language. The search numbers pieces by their place here, and the end is the first."""

    ids: ndarray
    logits: Linear
    # The logits of the special tokens, for a card's `stock_search`. Then no probability is shared out, and a sentence
    # is done as soon as `beam` hypotheses have ended.
    specials: Linear | None = None


class Hypotheses(NamedTuple):
    pieces: ndarray  # [hypotheses, steps]
    running: ndarray  # [hypotheses, steps + 1]: the log-probability before the first piece, and after each

    def extended(self, parents: ndarray, pieces: ndarray, totals: ndarray) -> "Hypotheses":
        parents = parents.ravel()
        return Hypotheses(
            np.concatenate([self.pieces[parents], pieces.reshape(-1, 1)], 1),
            np.concatenate([self.running[parents], totals.reshape(-1, 1)], 1),
        )


def search_together(
    network: NumpyNetwork, output: Output, batches: list[Batch], options: SearchOptions, random: np.random.Generator
) -> list[list[Candidate]]:
    """For each source of these batches, which are of one language."""
    # A draw is a search of its own, with a beam of one.
    beam, copies = (1, options.nbest) if options.sampling else (options.hypotheses, 1)
    decoding = network.start_decoding([[ids for ids in batch.sources for _ in range(copies)] for batch in batches])
    limits = np.repeat([batch.max_length for batch in batches], [len(batch.sources) * copies for batch in batches])
    count = len(limits)
    for token in batches[0].target_start:
        states = decoding.step(np.full((count, 1), token))

    sentences, ended = np.arange(count), [list[tuple[float, ndarray, ndarray]]() for _ in range(count)]
    endings, best_has_ended = np.zeros(count, int), np.full(count, bool(output.specials))
    open_ones = Hypotheses(np.zeros((count, 0), int), np.zeros((count, 1), np.float32))
    room = np.empty((count * beam, len(output.ids)), np.float32)  # fresh memory at each step would have to be paged in
    for step in range(limits.max()):
        logits = output.logits(states, out=room[: len(states)])
        whole = output.specials and np.logaddexp(_log_sum(logits), _log_sum(output.specials(states)))
        if step == 0:
            logits[:, 0] = -np.inf
        if 0 < options.blocked_run <= step:
            _block_repeats(logits, open_ones.pieces, options.blocked_run)
        so_far = open_ones.running[:, -1].reshape(len(sentences), -1)
        if whole is not None:
            so_far = so_far + (_log_sum(logits) - whole).reshape(so_far.shape)
        if options.sampling:
            totals, parents, pieces = _draw(logits, so_far, options, random)
        else:
            totals, parents, pieces = network.operations.best_candidates(logits, so_far, beam)

        is_last = limits[sentences] == step + 1
        ends = ((pieces[:, :beam] == 0) | is_last[:, None]) & (totals[:, :beam] > -np.inf)
        if output.specials:
            ends &= endings[sentences, None] + ends.cumsum(1) <= beam
        if len((places := ends.nonzero())[0]):
            new = open_ones.extended(parents[places], pieces[places], totals[places])
            for sentence, *hypothesis in zip(sentences[places[0]].tolist(), totals[places].tolist(), *new, strict=True):
                ended[sentence].append(tuple(hypothesis))
            endings[sentences] += ends.sum(1)
            best_has_ended[sentences] |= ends[:, 0]

        totals = np.where(pieces == 0, -np.inf, totals)
        is_done = (best_has_ended & (endings >= beam))[sentences] | is_last | (totals.max(1) == -np.inf)
        if not len(rows := _remaining(is_done)):
            break
        places = rows[:, None], (-totals[rows]).argsort(1, kind="stable")[:, :beam]
        sentences, open_ones = sentences[rows], open_ones.extended(parents[places], pieces[places], totals[places])
        decoding.go_on(rows, parents[places])
        states = decoding.step(output.ids[pieces[places]])

    return [
        _best(output, [one for draw in ended[first : first + copies] for one in draw], int(limits[first]), options)
        for first in range(0, count, copies)
    ]


def _log_sum(logits: ndarray) -> ndarray:
    highest = np.maximum(logits.max(1), np.finfo(np.float32).min)
    return highest + np.log(np.exp(logits - highest[:, None]).sum(1))


def _remaining(is_done: ndarray) -> ndarray:
    """The rows that go on. The last ones fill the gaps, so that the others' keys and values stay where they are."""
    remaining = np.flatnonzero(~is_done)
    rows = np.arange(len(remaining))
    rows[is_done[: len(rows)]] = remaining[remaining >= len(rows)]
    return rows


def _best(
    output: Output, ended: list[tuple[float, ndarray, ndarray]], max_length: int, options: SearchOptions
) -> list[Candidate]:
    candidates = []
    for index, score in ranked(
        [(total, len(pieces) - (not pieces[-1])) for total, pieces, _ in ended], max_length, options
    ):
        _, pieces, running = ended[index]
        text = pieces if pieces[-1] else pieces[:-1]
        candidates.append(Candidate(output.ids[text].tolist(), score, (running[1:] - running[:-1]).tolist()))
    return candidates


def _draw(
    logits: ndarray, so_far: ndarray, options: SearchOptions, random: np.random.Generator
) -> tuple[ndarray, ndarray, ndarray]:
    """One candidate for each hypothesis, as `Operations.best_candidates` gives them."""
    logits -= np.maximum(logits.max(1, keepdims=True), np.finfo(np.float32).min)
    logits /= options.temperature
    weights, everyone = np.exp(logits), np.arange(len(logits))
    mass = weights.sum(1, keepdims=True) + np.finfo(np.float32).tiny
    if 0 < options.top_k < weights.shape[1]:
        weights *= weights >= np.partition(weights, -options.top_k)[:, -options.top_k, None]
    if options.top_p < 1:
        falling = -np.sort(-weights)
        needed = (falling.cumsum(1)[:, :-1] < options.top_p * mass).sum(1)
        weights *= weights >= falling[everyone, needed, None]
    cumulative = weights.cumsum(1, dtype=np.float64)
    pieces = (cumulative > cumulative[:, -1:] * random.random((len(logits), 1))).argmax(1)
    return so_far + logits[everyone, pieces, None] - np.log(mass), everyone[:, None], pieces[:, None]


def _block_repeats(logits: ndarray, written: ndarray, size: int) -> None:
    """Forbids each piece that would complete a run of `size` for the second time."""
    runs = np.lib.stride_tricks.sliding_window_view(written, size, 1)
    rows, starts = (runs[:, :, :-1] == written[:, None, written.shape[1] - size + 1 :]).all(2).nonzero()
    logits[rows, runs[rows, starts, -1]] = -np.inf
