"""Attention over packed tokens, one sentence and head at a time, so that nothing is padded or leaves the cache.

Weights are held as [keys, queries], so that the softmax works on whole vectors.
"""

import math

import numpy as np
from numba import prange
from numpy import ndarray

from fairseq_cmpt.nn.kernels.loops.compiling import helper, kernel, task
from fairseq_cmpt.nn.kernels.loops.rows import dropout_factors, exp_of_negative
from fairseq_cmpt.nn.kernels.loops.vectors import LANES, PANEL, lane_numbers, load, load_whole, store, where_less, zeros


@helper
def _multiply_columns(a: ndarray, b: ndarray, out: ndarray, left: int, lanes: int) -> None:
    last = len(out) - 1
    for top in range(0, len(out), 4):
        rows = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)  # the last may be done again
        w = x = y = z = zeros(lanes)
        for k in range(len(b)):
            columns = load_whole(b[k], left, lanes)
            w += a[rows[0], k] * columns
            x += a[rows[1], k] * columns
            y += a[rows[2], k] * columns
            z += a[rows[3], k] * columns
        for row, sums in zip(rows, (w, x, y, z)):  # noqa: B905, as Numba's zip has no `strict`
            store(out[row], left, sums)


@task
def _multiply(a: ndarray, b: ndarray, out: ndarray) -> None:
    """out = a @ b, for matrices so small that a call to BLAS would cost more."""
    for left in range(0, out.shape[1], PANEL):
        if out.shape[1] - left > LANES:
            _multiply_columns(a, b, out, left, PANEL)
        else:
            _multiply_columns(a, b, out, left, LANES)


@task
def _scores(keys: ndarray, queries: ndarray) -> ndarray:
    """keys @ queries.T, with zeros after the last query up to a whole vector."""
    padded = (len(queries) + LANES - 1) // LANES * LANES
    transposed, scores = np.zeros((keys.shape[1], padded), np.float32), np.empty((len(keys), padded), np.float32)
    for query in range(len(queries)):
        for i in range(len(transposed)):
            transposed[i, query] = queries[query, i]
    _multiply(keys, transposed, scores)
    return scores


@helper
def _softmax(scores: ndarray, causal: bool, scale: float) -> None:
    for left in range(0, scores.shape[1], LANES):
        highest, total = zeros(LANES) - math.inf, zeros(LANES)
        for key in range(len(scores)):
            score = load_whole(scores[key], left, LANES)
            if causal:
                score = where_less(lane_numbers(LANES), key - left, -math.inf, score)
                store(scores[key], left, score)
            highest = where_less(highest, score, score, highest)
        for key in range(len(scores)):
            odds = exp_of_negative((load_whole(scores[key], left, LANES) - highest) * scale)
            store(scores[key], left, odds)
            total += odds
        for key in range(len(scores)):
            store(scores[key], left, load_whole(scores[key], left, LANES) * (1 / total))


@helper
def _softmax_backward(weights: ndarray, gradient: ndarray, scale: float) -> None:
    """Turns the gradient of the weights into that of the scores."""
    for left in range(0, weights.shape[1], LANES):
        mean = zeros(LANES)
        for key in range(len(weights)):
            mean += load_whole(weights[key], left, LANES) * load_whole(gradient[key], left, LANES)
        for key in range(len(weights)):
            excess = load_whole(gradient[key], left, LANES) - mean
            store(gradient[key], left, excess * load_whole(weights[key], left, LANES) * scale)


@task
def _drop(weights: ndarray, seed: int, rate: float) -> None:
    for key in range(len(weights) if rate else 0):
        for left in range(0, weights.shape[1], PANEL):
            store(weights[key], left, load(weights[key], left, PANEL) * dropout_factors(seed + key, left, rate))


@task
def _attend(inputs: tuple, context: ndarray, gradients: tuple, backward: bool, causal: bool, draw: tuple) -> None:
    """One head of one sentence. The backward pass computes the weights again, which is faster than storing them."""
    (queries, keys, values), (d_queries, d_keys, d_values) = inputs, gradients
    weights, scale = _scores(keys, queries), 1 / math.sqrt(keys.shape[1])
    _softmax(weights, causal, scale)
    if not backward:
        _drop(weights, *draw)
        _multiply(weights.T, values, context)
        return
    d_scores = _scores(values, context)
    _drop(d_scores, *draw)
    _softmax_backward(weights, d_scores, scale)
    _drop(weights, *draw)
    _multiply(weights, context, d_values)
    _multiply(d_scores, queries, d_keys)
    _multiply(d_scores.T, keys, d_queries)


@helper
def _of_head(sides: tuple, query_rows: slice, key_rows: slice, head: int, heads: int) -> tuple[ndarray, ...]:
    queries, keys = sides
    return queries[query_rows, head], keys[key_rows, head], keys[key_rows, heads + head]


@kernel("(UniTuple(f4[:, :, :], 2), f4[:, :, :], UniTuple(f4[:, :, :], 2), b1, UniTuple(i8[::1], 2), b1, i8, f8)")
def attention(
    sides: tuple, context: ndarray, d_sides: tuple, backward: bool, starts: tuple, causal: bool, seed: int, rate: float
) -> None:
    """Writes `context`, or else reads its gradient there and writes `d_sides`.

    Every array is [tokens, heads, head width]. The sides are the queries, and the keys with the values as more heads.
    """
    heads, (query_starts, key_starts) = context.shape[1], starts
    for number in prange((len(query_starts) - 1) * heads):
        sentence, head = divmod(np.intp(number), heads)
        queries = slice(query_starts[sentence], query_starts[sentence + 1])
        keys = slice(key_starts[sentence], key_starts[sentence + 1])
        inputs, gradients = _of_head(sides, queries, keys, head, heads), _of_head(d_sides, queries, keys, head, heads)
        own_seed = seed + head * key_starts[-1] + key_starts[sentence]  # a number for each key of each head
        _attend(inputs, context[queries, head], gradients, backward, causal, (own_seed, rate))
