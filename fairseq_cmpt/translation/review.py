"""Tells the user which lines to check: a few as warnings, and all of them in a table, worst first."""

import logging
from contextlib import ExitStack
from itertools import compress
from math import ceil, exp, log
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import text_output
from fairseq_cmpt.support.text_tables import MACHINE_HEADING, csv_of, one_line
from fairseq_cmpt.text.results import UNSURE, Result, Severity
from fairseq_cmpt.translation.memory import NEAR_MATCH

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 10
_RISK = {Severity.NOTE: 0.0, Severity.CHECK: 0.3, Severity.FAULT: 10.0}  # as so much less log-probability
_HEADINGS = ("file", "line", "severity", "reason", "confidence", "estimate", "source", "translation", MACHINE_HEADING)


class _Row(NamedTuple):
    line: int
    source: str
    result: Result
    file: str


def risk(result: Result) -> float:
    """The higher, the worse a translation is likely to be."""
    quality = result.mean if result.estimate is None else log(max(result.estimate, 0.1) / 100)
    return max((_RISK[doubt.severity] for doubt in result.doubts), default=0.0) - quality


class Review:
    """A context that takes each line's result. With a path, it writes the table on leaving, whole or not at all."""

    def __init__(
        self, path: Path | None, overwrite: bool = False, names_files: bool = False, share: float | None = None
    ) -> None:
        if share and not path:
            raise UserError("--review-share sets the length of the review list; name that with --review")
        if path and path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise UserError(f"the review list is written as text, which spreadsheets open; name {path.stem}.csv")
        self._path, self._overwrite, self._names_files = path, overwrite, names_files
        self._rows, self._warnings = list[_Row](), 0
        self._share, self._near_matches = share, 0

    def __enter__(self) -> "Review":
        self._stack = ExitStack()
        self._file = self._stack.enter_context(text_output(self._path, self._overwrite)) if self._path else None
        return self

    def add(self, line: int, source: str, result: Result, file: str = "") -> None:
        if not (result.doubts or (self._share and source.strip())):
            return
        self._near_matches += any(doubt.kind == NEAR_MATCH for doubt in result.doubts)
        if self._file:
            self._rows.append(_Row(line, source, result, file))
        elif grave := [doubt.reason for doubt in result.doubts if doubt.severity > Severity.NOTE]:
            self._warnings += 1
            if self._warnings <= _MOST_WARNINGS:
                logger.warning("%sline %d %s", file and f"{file}, ", line, one_line("; it ".join(grave[:3])))

    def __exit__(self, *error: Any) -> None:
        if error[0]:
            self._stack.__exit__(*error)
            return
        with self._stack:
            if self._file:
                self._rows = self._listed()
                self._file.write(self._table())
                logger.info("lines to check: %s, listed in %s", f"{len(self._rows):,}", self._path)
            elif self._warnings > _MOST_WARNINGS:
                more = self._warnings - _MOST_WARNINGS
                logger.warning("%s more lines need a check; --review FILE lists them all", f"{more:,}")
            if self._near_matches and not self._file:
                logger.info("lines with a near match in the memory: %d; --review FILE shows them", self._near_matches)

    def _listed(self) -> list[_Row]:
        """Worst first. With a share, only the worst lines are unsure. A line with another doubt is always listed."""
        rows = sorted(self._rows, key=lambda row: -risk(row.result))
        if not self._share:
            return rows
        worst, listed = ceil(round(self._share * len(rows), 6)), []
        for place, row in enumerate(rows):
            others = tuple(doubt for doubt in row.result.doubts if doubt != UNSURE)
            if doubts := others or ((UNSURE,) if place < worst and row.result.mean else ()):
                listed.append(row._replace(result=row.result._replace(doubts=doubts)))
        return listed

    def _table(self) -> str:
        """Excel takes a table for UTF-8 only if it begins with a byte-order mark."""
        rows = [
            (
                file,
                line,
                max(doubt.severity for doubt in result.doubts).name.lower(),
                "; ".join(doubt.reason for doubt in result.doubts),
                f"{exp(min(result.mean, 0)):.2f}" if result.mean else "",
                "" if result.estimate is None else f"{result.estimate:.0f}",
                source,
                result.text,
                result.text,  # the reviewer changes the first copy, so that cmpt update sees which rows were corrected
            )
            for line, source, result, file in self._rows
        ]
        is_csv = ".csv" in map(str.lower, self._path.suffixes) if self._path else True
        is_wanted = {"file": self._names_files, "estimate": any(row.result.estimate is not None for row in self._rows)}
        columns = [is_wanted.get(heading, True) for heading in _HEADINGS]
        return "\ufeff" + csv_of((compress(row, columns) for row in [_HEADINGS, *rows]), "," if is_csv else "\t")
