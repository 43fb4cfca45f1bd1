"""Products of float32 matrices through 16-bit integers, of which a vector holds twice as many.

A line is a row of the left matrix or a column of the right one. Each stretch of DEPTH numbers in a line is scaled to
the length NORM, and rounded. By the Cauchy-Schwarz inequality no sum then passes NORM squared, so none overflows.
Integer sums are exact, so the result does not depend on the number of threads.
An int32 holds a pair of rounded numbers: one from each half of the stretch.
"""

import math
from typing import Any

import numpy as np
from numba import prange
from numpy import ndarray

from fairseq_cmpt.nn.kernels.loops.compiling import helper, kernel, task
from fairseq_cmpt.nn.kernels.loops.rows import ROUNDER
from fairseq_cmpt.nn.kernels.loops.vectors import (
    PANEL,
    as_floats,
    load,
    load_whole,
    pair_products,
    reinterpreted,
    store,
    total,
    zeros,
)

NORM, DEPTH = 32000, 256
TILE = 32  # rows of the left matrix that one task takes, and keeps in the first cache
_ROUNDED = "i4[:, :, :, :, ::1], f4[:, :, :, ::1]"


@helper
def _unravelled(number: int, middle: int, inner: int) -> tuple:
    """The indices of three nested loops, which `prange` counts with one number."""
    outer, rest = divmod(np.intp(number), middle * inner)
    return outer, rest // inner, rest % inner


@helper
def _paired(low: Any, high: Any, scale: Any) -> Any:
    return reinterpreted(low * scale + ROUNDER) & 0xFFFF | reinterpreted(high * scale + ROUNDER) << 16


@helper
def _unit(squares: float) -> np.float32:
    """What the integer 1 stands for. A number that is not finite makes this so, and with it the product."""
    return math.sqrt(np.float32(squares + 1e-30)) * np.float32(1 / NORM)


@helper
def _round_rows(x: ndarray, pairs: ndarray, units: ndarray) -> None:
    """Rounds `x`, [lines, depth], into `pairs`, [lines, half the depth]."""
    for line in range(len(x)):
        squares = zeros(PANEL)
        for k in range(0, x.shape[1], PANEL):
            row = load(x[line], k, PANEL)
            squares += row * row
        units[line] = _unit(total(squares))
    half = (x.shape[1] + 1) // 2
    for line in range(len(x)):
        scale = np.float32(1) / units[line]
        for k in range(0, half, PANEL):
            store(pairs[line], k, _paired(load(x[line], k, PANEL), load(x[line], half + k, PANEL), scale))


@helper
def _round_columns(x: ndarray, pairs: ndarray, units: ndarray, totals: ndarray) -> None:
    """Rounds `x`, [depth, lines], into `pairs`, [half the depth, lines], and adds each line's sum to `totals`."""
    half = (len(x) + 1) // 2
    for left in range(0, x.shape[1], PANEL):
        squares = sums = zeros(PANEL)
        for k in range(len(x)):
            row = load(x[k], left, PANEL)
            squares += row * row
            sums += row
        store(totals, left, load(totals, left, PANEL) + sums)
        store(units, left, squares)
        for line in range(left, left + PANEL):
            units[line] = _unit(units[line])
        scales = 1 / load(units, left, PANEL)
        for k in range(half):
            high = load(x[half + k], left, PANEL) if half + k < len(x) else zeros(PANEL)
            store(pairs[k], left, _paired(load(x[k], left, PANEL), high, scales))


@task
def _rounded(x: ndarray, units: ndarray, totals: ndarray) -> ndarray:
    """Rounds up to TILE rows, and returns [TILE, half the depth]. The pairs lie in memory as the numbers did."""
    half = (x.shape[1] + 1) // 2
    if x.strides[0] == x.itemsize:
        across = np.empty((half, TILE), np.int32)
        _round_columns(x.T, across, units, totals)
        return across.T
    along = np.empty((TILE, half), np.int32)
    _round_rows(x, along, units)
    return along


@task
def _round_panel(x: ndarray, pairs: ndarray, units: ndarray) -> None:
    """Like `_round_columns`, whichever way `x` lies in memory."""
    if x.strides[1] == x.itemsize:
        _round_columns(x, pairs, units, units[:0])
        return
    along = _rounded(x.T, units, units[:0])
    for k in range(along.shape[1]):
        for line in range(PANEL):
            pairs[k, line] = along[line, k]


@kernel(f"(f4[:, :, :], {_ROUNDED})")
def round_right(b: ndarray, pairs: ndarray, units: ndarray) -> None:
    """Fills `pairs`, [matrices, stretches, panels, half a stretch, PANEL], and the `units` of their lines."""
    matrices, stretches, panels, _ = units.shape
    for number in prange(matrices * stretches * panels):
        matrix, stretch, panel = _unravelled(number, stretches, panels)
        x = b[matrix, stretch * DEPTH : (stretch + 1) * DEPTH, panel * PANEL : (panel + 1) * PANEL]
        _round_panel(x, pairs[matrix, stretch, panel], units[matrix, stretch, panel])


@helper
def _sums(left: ndarray, top: int, right: ndarray) -> tuple[Any, ...]:
    """Multiplies four rows by a panel. Their sums stay in eight registers."""
    a = b = c = d = reinterpreted(zeros(PANEL))
    for k in range(left.shape[1]):
        pairs = load_whole(right[k], 0, PANEL)
        a += pair_products(left[top, k], pairs)
        b += pair_products(left[top + 1, k], pairs)
        c += pair_products(left[top + 2, k], pairs)
        d += pair_products(left[top + 3, k], pairs)
    return a, b, c, d


@task
def _multiply_tile(
    out: ndarray, a: ndarray, b: tuple, panels: range, addend: ndarray, alpha: float, beta: float, row_sums: ndarray
) -> None:
    (right, right_units), left_units = b, np.empty(TILE, np.float32)
    for stretch in range(len(right)):
        left = _rounded(a[:, stretch * DEPTH : (stretch + 1) * DEPTH], left_units, row_sums)
        for panel in panels:
            start, scales = panel * PANEL, alpha * load(right_units[stretch, panel], 0, PANEL)
            for top in range(0, len(out), 4):
                for row, sums in enumerate(_sums(left, top, right[stretch, panel]), top):
                    if row < len(out):
                        y = as_floats(sums) * (scales * left_units[row])
                        if stretch:
                            y += load(out[row], start, PANEL)
                        elif beta:
                            y += beta * load(addend[row], start, PANEL)
                        store(out[row], start, y)


@kernel(f"(f4[:, :, ::1], f4[:, :, :], Tuple(({_ROUNDED})), f4[:, :, :], f4, f4, f4[::1], i8)")
def product(
    out: ndarray, a: ndarray, b: tuple, addend: ndarray, alpha: float, beta: float, row_sums: ndarray, threads: int
) -> None:
    """out = alpha * a @ b + beta * addend, where b is from `round_right`. `row_sums`, unless empty, gains a's."""
    pairs, units = b
    tiles, panels = math.ceil(a.shape[1] / TILE), units.shape[2]
    shares = min(math.ceil(threads / (len(a) * tiles)), panels)  # where rows are few, tasks share the columns
    for number in prange(len(a) * tiles * shares):
        matrix, tile, share = _unravelled(number, tiles, shares)
        rows, right = slice(tile * TILE, (tile + 1) * TILE), (pairs[matrix], units[matrix])
        own_panels = range(share * panels // shares, (share + 1) * panels // shares)
        sums = row_sums[:0] if share else row_sums[rows]
        _multiply_tile(out[matrix, rows], a[matrix, rows], right, own_panels, addend[matrix, rows], alpha, beta, sums)
