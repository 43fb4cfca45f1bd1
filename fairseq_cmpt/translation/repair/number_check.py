"""Holds a translation to the numbers of its source."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from fairseq_cmpt.text.currencies import PREFIXED_SIGN, SIGN_AFTER
from fairseq_cmpt.text.languages import is_right_to_left
from fairseq_cmpt.text.numbers import Number, find_numbers, is_named, spelled_out, unmatched
from fairseq_cmpt.translation.repair.marking import Marked
from fairseq_cmpt.translation.repair.number_signs import NumberSigns
from fairseq_cmpt.translation.repair.placing import Slot, Target, replaced
from fairseq_cmpt.translation.results import Doubt, Severity

_BEFORE = re.compile(rf"(?:(?<![A-Za-z])[A-Za-z]{{1,8}}|{PREFIXED_SIGN}|%|(?<!\S)[-−])$")
_AFTER = re.compile(r"[%°]|[A-Z]{1,3}(?![a-z])")
# As so much of a fault: a translation that needs less mending wins.
_SPELLED_OUT, _ADDED, _MISTAKEN = 0.1, 0.2, 0.3


class Checked(NamedTuple):
    text: str
    faults: float
    doubts: Sequence[Doubt] = ()
    missing: Sequence[Slot] = ()


class NumberCheck:
    def __init__(self, source: str, others: Sequence[Slot], marked: Marked, target: Target) -> None:
        """A number inside one of the `others` is that slot's business."""
        self._source, self._marked, self._target = source, marked, target
        self.numbers = [
            one for one in find_numbers(source) if not any(start <= one.start < end for start, end, *_ in others)
        ]
        self._signs = NumberSigns(self.numbers, marked, target.language)
        self._slots: dict[Number, Slot] = {}

    def check(self, text: str) -> Checked:
        """Writes spelled-out numbers in digits, and replaces wrong numbers if as many right ones are missing."""
        text = self._signs.mend(text)
        lost, faults, (absent, extra) = list[Number](), 0.0, self._unmatched(text)
        for number in absent:
            if is_named(number, text, self._target.language):
                continue
            if places := list(spelled_out(number, text)):
                text = replaced(text, places, self._marked.mark(number.digits), number.start / len(self._source))
                faults += _SPELLED_OUT
            else:
                lost.append(number)
        wrong = self._wrong(text) if faults else [one for one in extra if not one.is_month]
        if lost and len(lost) == len(wrong):
            return self._mended(text, lost, wrong, faults)
        if not lost and (added := [one.digits for one in wrong if self.numbers or len(one.digits) > 1]):
            reason = f"has {', '.join(added)} in its translation, but not in digits in the source"
            return Checked(text, faults + _ADDED * bool(self.numbers), [Doubt("number", reason, Severity.NOTE)])
        return Checked(text, faults, missing=list(map(self._slot_of, lost)))

    def in_place_of_a_wrong_one(self, slot: Slot, text: str) -> str | None:
        """None if the slot is not of these numbers, or the translation has no wrong one."""
        number = next((number for number, its in self._slots.items() if its == slot), None)
        if not number or not (wrong := self._wrong(text)):
            return None
        return self._signs.mend(self._replacing(max(wrong, key=lambda one: _likeness(one, number)), slot, text))

    def _mended(self, text: str, lost: list[Number], wrong: list[Number], faults: float) -> Checked:
        pairs, doubts = [], []
        for number in sorted(lost, key=lambda number: -max(_likeness(one, number) for one in wrong)):
            pairs.append((max(wrong, key=lambda one: _likeness(one, number)), number))
            wrong.remove(pairs[-1][0])
        for written, number in sorted(pairs, reverse=True):
            text = self._replacing(written, self._slot_of(number), text)
            had, wanted = (one.restated(self._target.is_chinese) for one in (written, number))
            # A word like "million" may have been misread.
            severity = Severity.NOTE if written.power == number.power else Severity.CHECK
            doubts.append(Doubt("number", f"had {had} for {wanted}, now mended", severity))
        # A wrong number may have taken the text's only sign with it.
        return Checked(self._signs.mend(text), faults + _MISTAKEN, doubts)

    def _unmatched(self, text: str) -> tuple[list[Number], list[Number]]:
        return unmatched(self.numbers, find_numbers(text), self._target.is_chinese)

    def _wrong(self, text: str) -> list[Number]:
        return [one for one in self._unmatched(text)[1] if not one.is_month]

    def _slot_of(self, number: Number) -> Slot:
        if number not in self._slots:
            start, end = _with_affixes(number, self._source)
            before, after = self._source[start : number.whole[0]], self._source[number.whole[1] : end]
            digits = number.restated(self._target.is_chinese)
            if number.is_percentage:
                before, after = before.strip("%"), "%"
            elif number.currency not in before:
                before += number.currency
            written = before + digits + after
            self._slots[number] = Slot(start, end, self._marked.mark(written), "number")
        return self._slots[number]

    def _replacing(self, wrong: Number, slot: Slot, text: str) -> str:
        """The wrong number keeps a sign or a unit where the right one brings none."""
        right, (start, end) = self._marked.hidden[slot.mark].text, _with_affixes(wrong, text)
        is_placeholder = text[start] == "%" and not is_right_to_left(self._target.language)
        is_anothers = text[start : wrong.whole[0]] in {one.currency for one in self.numbers if one.currency}
        start = wrong.whole[0] if right[0].isdecimal() and not (is_placeholder or is_anothers) else start
        end = end if right[-1].isascii() and not right[-1].isdecimal() else wrong.whole[1]
        if (sign := SIGN_AFTER.match(text, end)) and sign[1] in right:
            end = sign.end()
        if right[-1] == "%" and wrong.is_percentage and text[end - 1] != "%":  # it has the word, or a sign
            return text[:start] + self._marked.mark(right[:-1]) + text[end:]
        return text[:start] + slot.mark + text[end:]


def _with_affixes(number: Number, text: str) -> tuple[int, int]:
    """Its place with its sign and unit, or with the letters that make it a name, like MP3."""
    start, end = number.whole
    before, after = _BEFORE.search(text, max(start - 9, 0), start), _AFTER.match(text, end)
    return before.start() if before else start, after.end() if after else end


def _likeness(written: Number, wanted: Number) -> float:
    shorter, longer = sorted([len(written.digits), len(wanted.digits)])
    return SequenceMatcher(None, written.digits, wanted.digits).ratio() + 0.5 * shorter / longer
