"""Dropout and the cross-entropy, which work on one row at a time."""

import math
from typing import Any

from numba import prange
from numpy import ndarray

from fairseq_cmpt.nn.kernels.loops.compiling import helper, kernel
from fairseq_cmpt.nn.kernels.loops.vectors import (
    PANEL,
    lane_numbers,
    largest,
    load,
    reinterpreted,
    store,
    total,
    where_less,
    zeros,
)

ROUNDER = 1.5 * 2**23  # adding this to a float32 leaves the nearest integer in its lowest bits
_LN_2 = math.log(2)
_ROW = 2048  # numbers in one task of dropout


@helper
def exp_of_negative(x: Any) -> Any:
    """It is 0 below -40, which keeps results, and their squares, clear of the slow subnormal numbers."""
    twos = x * (1 / _LN_2) + ROUNDER
    r = x - (twos - ROUNDER) * _LN_2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return where_less(x, -40, 0, series * reinterpreted((reinterpreted(twos) + 127) << 23))


@helper
def _hashed(bits: Any) -> Any:
    bits = (bits ^ bits >> 16) * 0x85EBCA6B
    return (bits ^ bits >> 13) * 0xC2B2AE35


@helper
def dropout_factors(seed: int, start: int, rate: float) -> Any:
    """0 or 1 / (1 - rate), by a hash of a row's seed and of each column, so that the backward pass needs no mask."""
    bits = _hashed(_hashed(reinterpreted(zeros(PANEL)) + seed) + (lane_numbers(PANEL) + start) * 0x9E3779B9)
    return where_less(bits >> 8, int(rate * 2**24), 0, 1 / (1 - rate))


@helper
def _drop_row(out: ndarray, x: ndarray, residual: ndarray, alpha: float, seed: int, rate: float) -> None:
    for start in range(0, len(x), PANEL):
        kept = load(x, start, PANEL) * dropout_factors(seed, start, rate)
        store(out, start, kept + alpha * load(residual, start, PANEL) if alpha else kept)


@kernel("(f4[::1], f4[::1], f4[::1], f8, i8, f8)")
def dropout(out: ndarray, x: ndarray, residual: ndarray, alpha: float, seed: int, rate: float) -> None:
    """out = dropout(x) + alpha * residual"""
    for row in prange(math.ceil(len(x) / _ROW)):
        part = slice(row * _ROW, (row + 1) * _ROW)
        _drop_row(out[part], x[part], residual[part], alpha, seed + row, rate)


@helper
def _replace_row(x: ndarray, target: int, smoothing: float, shares: ndarray) -> tuple[float, float]:
    """Returns the losses against the target, and against `shares`."""
    of_target, highests, means, sums = x[target], zeros(PANEL) + x[target], zeros(PANEL), zeros(PANEL)
    for start in range(0, len(x), PANEL):
        logits = where_less(lane_numbers(PANEL), len(x) - start, load(x, start, PANEL), of_target)
        highests = where_less(highests, logits, logits, highests)
        means += logits * load(shares, start, PANEL)
    highest = largest(highests)
    for start in range(0, len(x), PANEL):
        odds = where_less(lane_numbers(PANEL), len(x) - start, exp_of_negative(load(x, start, PANEL) - highest), 0)
        store(x, start, odds)
        sums += odds
    inverse = 1 / total(sums)
    for start in range(0, len(x), PANEL):
        store(x, start, load(x, start, PANEL) * inverse - smoothing * load(shares, start, PANEL))
    x[target] -= 1 - smoothing
    log_total = highest - math.log(inverse)
    return log_total - of_target, log_total - total(means)


@kernel("(f4[:, ::1], i8[:], f8, f4[::1], f4[:, ::1])")
def cross_entropy(logits: ndarray, targets: ndarray, smoothing: float, shares: ndarray, losses: ndarray) -> None:
    """Replaces each row of logits by its smoothed loss's gradient, while the row is in the first cache."""
    for row in prange(len(logits)):
        losses[row, 0], losses[row, 1] = _replace_row(logits[row], targets[row], smoothing, shares)
