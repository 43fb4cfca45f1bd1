"""Gives each number of a translation the per cent or currency sign that it has in the source, and no other's."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fairseq_cmpt.text.currencies import PREFIXED_SIGN, speaks_of_currency
from fairseq_cmpt.text.languages import is_right_to_left
from fairseq_cmpt.text.numbers import Number, count_percentages, find_numbers
from fairseq_cmpt.translation.repair.marking import Marked

_SIGN_BEFORE = re.compile(r"(?<!\d)%(?=(\d+(?:[.,]\d+)*))")
_SYMBOL_AT_THE_END = re.compile(f"(?:{PREFIXED_SIGN}|[\\u2190-\\u2bff] ?)$")


class NumberSigns:
    def __init__(self, numbers: Sequence[Number], marked: Marked, language: str) -> None:
        """The numbers are the source's, and the language the translation's."""
        self._numbers, self._marked, self._language = numbers, marked, language
        self._percentages = [one for one in numbers if one.is_percentage]
        self._amounts = [one for one in numbers if one.currency]

    def mend(self, text: str) -> str:
        if self._percentages or self._amounts:
            text = self._without_strays(text)
        text = self._with_per_cent_signs(text)
        return self._with_currency_signs(text) if self._amounts else text

    def _without_strays(self, text: str) -> str:
        """Those of the source's signs that the model has given to another of its numbers."""
        for written, _ in _as_written(self._numbers, text):
            before, after = text[: written.start], text[written.end :]
            if self._percentages and not _is_among(written, self._percentages):
                after = after.removeprefix("%")
            is_the_sources = any(one.currency == written.currency for one in self._amounts)
            if is_the_sources and not _is_among(written, self._amounts):
                before = before.removesuffix(written.currency)
            text = before + text[written.start : written.end] + after
        return text

    def _with_per_cent_signs(self, text: str) -> str:
        """A model that learnt from placeholders writes 20% as %20, which is only right where text runs leftwards."""
        if not is_right_to_left(self._language):
            values = {one.digits for one in self._numbers}
            text = _SIGN_BEFORE.sub(lambda found: "" if found[1] in values else found[0], text)
        if not self._percentages or count_percentages(self._marked.shown(text)) >= len(self._percentages):
            return text
        for written, _ in _as_written(self._percentages, text):
            if not written.is_percentage:
                text = f"{text[: written.end]}%{text[written.end :]}"
        return text

    def _with_currency_signs(self, text: str) -> str:
        """A model that never learnt a sign drops it, or writes another symbol in its place."""
        shown = self._marked.shown(text)
        lost = [one for one in self._amounts if not speaks_of_currency(one.currency, shown)]
        for written, number in _as_written(lost, text):
            before, after = text[: written.start], text[written.start :]
            before = before if number.is_negative else _SYMBOL_AT_THE_END.sub("", before)
            text = before + number.currency + after
        return text


def _is_among(written: Number, numbers: Iterable[Number]) -> bool:
    return any(one.values & written.values for one in numbers)


def _as_written(numbers: Iterable[Number], text: str) -> Iterator[tuple[Number, Number]]:
    """Each number of `text` that is one of `numbers`, with that one. The last comes first, so edits move no other."""
    remaining = list(numbers)
    for written in reversed(find_numbers(text)) if remaining else ():
        number = next((one for one in reversed(remaining) if one.values & written.values), None)
        if number and not written.is_month:
            remaining.remove(number)
            yield written, number
