"""Formats a table for a terminal, Markdown, LaTeX or CSV, and escapes its cells."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},  # these could extend a \\ or form a ligature
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")

MACHINE_HEADING = "machine (do not edit)"  # in a review list, over the second copy of the translation


class TextTable(NamedTuple):
    rows: Sequence[Sequence[str]]  # the first has the headings
    words: int  # the number of leading columns that hold text and are left-aligned. The others hold numbers.

    def plain(self) -> str:
        rows = [list(map(one_line, row)) for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        forms = [f"{'<' if place < self.words else '>'}{width}" for place, width in enumerate(widths)]
        return "\n".join("  ".join(map(format, row, forms)).rstrip() for row in rows)

    def markdown(self) -> str:
        head, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in self.rows)
        return "\n".join([head, "|---" * self.words + "|--:" * (len(self.rows[0]) - self.words) + "|", *body])

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""

        def cell(place: int, text: str) -> str:
            return latex_text(text) if place < self.words else re.sub(r"(?<!\w)-(?=\d)", "$-$", latex_text(text))

        head, *body = (" & ".join(cell(*item) for item in enumerate(row)) + r" \\" for row in self.rows)
        columns = "l" * self.words + "r" * (len(self.rows[0]) - self.words)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}"])


def csv_of(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    cells = ((never_a_formula(cell) if isinstance(cell, str) else cell for cell in row) for row in rows)
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(cells)
    return text.getvalue()


def never_a_formula(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def as_typed(cell: str) -> str:
    """Undoes `never_a_formula`."""
    return cell[1:] if never_a_formula(cell[1:]) == cell else cell


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(str.maketrans(_LATEX)))
