"""A metric's counts for each line, from which the score of any set of lines follows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

Formula = Callable[[list[float]], float]


@dataclass(frozen=True)
class Counts:
    rows: np.ndarray  # [lines, counts]
    formula: Formula  # turns the counts' sums into a score
    signature: str = ""
    line_formula: Formula | None = None  # for single lines, if they are scored differently

    @classmethod
    def of_mean(cls, values: Iterable[float]) -> "Counts":
        """Returns the counts for a metric that is the mean of its lines' scores."""
        scores = np.fromiter(values, float)
        return cls(np.column_stack([scores, np.ones(len(scores))]), ratio)

    def __getitem__(self, lines: slice | np.ndarray) -> "Counts":
        return replace(self, rows=self.rows[lines])

    def score(self) -> float:
        return self.formula(self.rows.sum(0).tolist())

    def by_line(self) -> list[float]:
        return list(map(self.line_formula or self.formula, self.rows.tolist()))


def ratio(sums: list[float]) -> float:
    return sums[0] / sums[1] if sums[1] else 0.0
