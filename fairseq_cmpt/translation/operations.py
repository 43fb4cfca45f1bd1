"""The few operations in which a search on a CPU spends its time, in plain NumPy. All arrays are float32."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy import ndarray

# Of an odd polynomial, highest power first, fitted so that x * sigmoid(it) is within 4e-6 of GELU. NumPy has no erf.
_GELU_TERMS = np.array([2.23816422e-06, -6.11620095e-05, -2.49723289e-04, 7.2937582e-02, 1.59565627], np.float32)
_GELU_TANH_TERMS = np.array([0, 0, 0, 0.044715, 1], np.float32) * np.float32((8 / np.pi) ** 0.5)
_SWISH_TERMS = np.array([0, 0, 0, 0, 1], np.float32)


class Linear(Protocol):
    def __call__(self, x: ndarray, out: ndarray | None = None) -> ndarray: ...


class Norm(NamedTuple):
    gain: ndarray
    bias: ndarray
    epsilon: float


class Operations:
    def linear(self, weight: ndarray, bias: ndarray | None = None) -> Linear:
        def apply(x: ndarray, out: ndarray | None = None) -> ndarray:
            y = np.matmul(x, weight.T, out=out)
            return y if bias is None else np.add(y, bias, out=y)

        return apply

    def add_and_normalise(self, x: ndarray, alpha: float, addend: ndarray, norm: Norm) -> ndarray:
        """Equations 7 and 8: LayerNorm(alpha * x + addend), in place."""
        averaging = np.full_like(norm.gain, 1 / len(norm.gain))  # a product is far faster than `mean` on short rows
        x *= alpha
        x += addend
        x -= (x @ averaging)[:, None]
        x *= 1 / np.sqrt(np.square(x) @ averaging + norm.epsilon)[:, None]
        x *= norm.gain
        x += norm.bias
        return x

    # The activations work in place, and bear the names that a `NetworkConfig` gives them.
    def gelu(self, x: ndarray) -> ndarray:
        return self.gate(x, _GELU_TERMS)

    def gelu_tanh(self, x: ndarray) -> ndarray:
        return self.gate(x, _GELU_TANH_TERMS)

    def swish(self, x: ndarray) -> ndarray:
        return self.gate(x, _SWISH_TERMS)

    def relu(self, x: ndarray) -> ndarray:
        return np.maximum(x, 0, out=x)

    def gate(self, x: ndarray, terms: ndarray) -> ndarray:
        """x * sigmoid(an odd polynomial of x), in place."""
        square = np.square(x)
        exponent = square * -terms[0]
        for term in terms[1:-1]:
            exponent -= term
            exponent *= square
        exponent -= terms[-1]
        exponent *= x
        np.exp(exponent, out=exponent)
        exponent += 1
        return np.divide(x, exponent, out=x)

    def attend(self, queries: ndarray, memory: ndarray, bias: ndarray, heads: int) -> ndarray:
        """Each row of `memory`, [rows, slots, keys and values], serves an equal run of `queries`, [queries, width].

        `bias`, [slots, queries], is 0 where a slot is seen. Slots come first so that the softmax runs on long vectors.
        """
        (rows, slots, _), (count, width) = memory.shape, queries.shape
        keys, values = memory.reshape(rows, slots, 2, heads, -1).transpose(2, 0, 3, 1, 4)
        scores, context = np.empty((slots, heads, count), np.float32), np.empty((count, width), np.float32)
        by_row = scores.reshape(slots, heads, rows, -1).transpose(2, 1, 0, 3)
        np.matmul(keys, queries.reshape(rows, -1, heads, width // heads).transpose(0, 2, 3, 1), out=by_row)
        scores += bias[:, None]
        scores -= scores.max(0)
        np.exp(scores, out=scores)
        scores /= scores.sum(0)
        np.matmul(by_row.swapaxes(2, 3), values, out=context.reshape(rows, -1, heads, width // heads).swapaxes(1, 2))
        return context

    def best_candidates(self, logits: ndarray, so_far: ndarray, beam: int) -> tuple[ndarray, ndarray, ndarray]:
        """Of each sentence, best first: every way to end, and the `beam` best to go on. Totals, parents and pieces.

        Piece 0 is the end. NumPy's `argmax` is far faster than `argpartition`, so each round takes the best left.
        """
        (sentences, group), everyone = so_far.shape, np.arange(len(logits))
        logits -= np.maximum(logits.max(1, keepdims=True), np.finfo(np.float32).min)
        weights = np.exp(logits, out=logits)
        base = so_far.ravel() - np.log(weights @ np.ones(weights.shape[1], np.float32) + np.finfo(np.float32).tiny)

        totals = np.empty((sentences, group + beam), np.float32)
        parents, pieces = np.empty(totals.shape, int), np.zeros(totals.shape, int)
        totals[:, :group] = (base + np.log(weights[:, 0])).reshape(sentences, group)
        parents[:, :group] = everyone.reshape(sentences, group)
        weights[:, 0] = 0
        next_piece = weights.argmax(1)
        next_total = base + np.log(weights[everyone, next_piece])
        for place in range(group, group + beam):
            taken = parents[:, 0] + next_total.reshape(sentences, group).argmax(1)
            totals[:, place], parents[:, place], pieces[:, place] = next_total[taken], taken, next_piece[taken]
            if place + 1 < group + beam:
                weights[taken, next_piece[taken]] = 0
                next_piece[taken] = best = weights[taken].argmax(1)
                next_total[taken] = base[taken] + np.log(weights[taken, best])
        order = np.arange(sentences)[:, None], (-totals).argsort(1, kind="stable")
        return totals[order], parents[order], pieces[order]
