"""One sentence on its way through a model: what the model is shown, and how its answer is checked and mended."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from fairseq_cmpt.text.loops import without_loops
from fairseq_cmpt.text.numbers import has_same_numbers
from fairseq_cmpt.text.spans import Kind, find_spans, may_hold_spans
from fairseq_cmpt.text.stand_ins import STAND_INS
from fairseq_cmpt.translation.repair import placing
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Marked, Role
from fairseq_cmpt.translation.repair.number_check import NumberCheck
from fairseq_cmpt.translation.repair.placing import WORD_OR_MARK, Slot, Target
from fairseq_cmpt.translation.results import CUT_OFF, Doubt, Result, Severity

_ILL_FORMED = re.compile(f"[\x00-\x1f\x7f-\x9f\u2028\u2029\ue000-\uf8ff\ufeff\ufffd-\uffff{MARKS}]+")
_NEEDS_A_LOOK = re.compile(r"[>}\ufeff\ufffd-\uffff]|\s$")
_STAND_IN = re.compile(r"[%％] ?(\d)(\d*(?:\.\d+)*)")
_SYNTAX = re.compile(r"[%${}<>`\\]")
_LATIN_WORD, _OTHER_LETTER = re.compile("[A-Za-z][A-Za-z0-9]+"), re.compile(r"[^\W\d\x00-\u036f\u1e00-\u1eff]")
_FIRST_EMOJI = "\u2600"

# As so many faults. Each thing that is missing is one.
_LOST_NAME, _MADE_UP, _MENDED, _EMPTY = 0.125, 0.25, 0.5, 1000
_WAS_ILL_FORMED = Doubt("ill_formed", "had broken characters in its translation", Severity.CHECK)
_LOOPED = Doubt("loop", "looped, and the repeats were cut", Severity.CHECK)
_REORDERED = Doubt("order", "has placeholders that cannot change places; check them", Severity.CHECK)
UNTRANSLATED = Doubt("empty", "got no translation, and was copied", Severity.FAULT)


class Draft(NamedTuple):
    result: Result  # its text holds marks
    faults: float  # 0 if the model's own words are right, and 1 or more if something is still missing
    missing: Sequence[Slot] = ()


class Sentence:
    def __init__(self, text: str, marked: Marked, target: Target, visible: Sequence[Slot] = ()) -> None:
        """The model reads the `visible` slots as they are, and a stand-in for each mark."""
        self.text, self.marked, self.target, self.visible = text, marked, target, visible
        self.hidden: list[Slot] = []
        self._wraps: list[Slot] = []
        self._stand_ins: dict[str, str] = {}  # each one's mark
        self._is_bare = not (visible or MARK.search(text))
        # Latin words amid another script are mostly names.
        self._names = _LATIN_WORD.findall(text.lower()) if _OTHER_LETTER.search(text) else []
        self.shown = text if self._is_bare else " ".join(filter(None, MARK.sub(self._show, text).split(" ")))

    def hiding(self, slots: Sequence[Slot]) -> "Sentence":
        """The same sentence, with marks in place of these slots too."""
        text, visible, done = "", [], 0
        for slot in sorted({*slots, *self.visible}):
            if slot.start >= done:
                text, done = text + self.text[done : slot.start], slot.end
                if slot not in slots:
                    visible.append(slot._replace(start=len(text), end=len(text) + slot.end - slot.start))
                text += slot.mark if slot in slots else self.text[slot.start : slot.end]
        return Sentence(text + self.text[done:], self.marked, self.target, visible)

    def check(self, result: Result) -> Draft:
        """Reads one of the model's translations, and mends in it what needs no other search."""
        text, doubts, never_ended = result.text, list(result.doubts), CUT_OFF in result.doubts
        unlooped = without_loops(text, self.shown, never_ended)
        if self._is_bare and not doubts and unlooped == text and _is_plain(text) and has_same_numbers(self.text, text):
            return Draft(result, self._lost_names(text))
        if _ILL_FORMED.search(unlooped):
            doubts.append(_WAS_ILL_FORMED)
        has_looped, text = unlooped != text, self._with_marks(_ILL_FORMED.sub("", unlooped).strip())
        text, missing = (
            self._claimed(text, {slot: [slot.wanted] for slot in self.visible}) if self.visible else (text, [])
        )
        missing += [slot for slot in self.hidden if slot.mark not in text]
        cleaned = self._without_made_up(text)
        faults = _MADE_UP * (cleaned != text) + _MENDED * (has_looped or never_ended or _WAS_ILL_FORMED in doubts)
        # What was removed may have stood between the rounds of a loop.
        text = without_loops(cleaned, self.shown) if faults else cleaned
        if has_looped or text != cleaned:
            doubts = [*(doubt for doubt in doubts if doubt != CUT_OFF), _LOOPED]
        if not WORD_OR_MARK.search(text):
            return Draft(result._replace(text=""), _EMPTY)
        if self.visible or "%" in text or not has_same_numbers(self.text, text):
            numbers = self._numbers.check(text)
            text, faults = numbers.text, faults + numbers.faults
            doubts += numbers.doubts
            missing += numbers.missing
        faults += len(missing) + (self._in_order(text) != text) + self._lost_names(unlooped)
        return Draft(result._replace(text=text, doubts=tuple(doubts)), faults, missing)

    def swapping(self, draft: Draft, own_words: Mapping[Slot, Sequence[str]]) -> Draft:
        """Puts each missing term in place of the model's own words for it."""
        text, missing = self._claimed(draft.result.text, {slot: own_words.get(slot, ()) for slot in draft.missing})
        return Draft(draft.result._replace(text=text), draft.faults - len(draft.missing) + len(missing), missing)

    def finish(self, draft: Draft, is_part: bool = False) -> Result:
        """Puts back whatever is still missing. A part of a sentence is escaped for HTML with the whole."""
        if not draft.result.text:
            copied = self.hiding(self.visible)
            return copied.finish(Draft(draft.result._replace(text=copied.text, doubts=(UNTRANSLATED,)), 0), is_part)
        if not (self.marked.hidden or self.marked.is_html):
            return draft.result
        text, doubts = draft.result.text, list(draft.result.doubts)
        for slot in sorted(draft.missing):
            text = self._numbers.in_place_of_a_wrong_one(slot, text) or self._inserted(slot, text)
            reason = f"lost {self.marked.shown(slot.mark):.60}, which was put back; check its place"
            doubts.append(Doubt(slot.kind, reason, Severity.CHECK))
        if draft.faults >= 1 and (ordered := self._in_order(text)) != text:
            text, doubts = ordered, [*doubts, _REORDERED]
        for slot in (*self.hidden, *self.visible):
            text = placing.as_a_word(text, slot.mark, self.marked)
        text = placing.with_room(text, self.marked)
        for slot in self._wraps:
            before, mark, after = (text if slot.mark in text else self._inserted(slot, text)).partition(slot.mark)
            text = before.rstrip(" ") + mark + after.lstrip(" ")
        if self.marked.is_html and not is_part:
            text = html.escape(text, quote=False)
        return draft.result._replace(text=text, doubts=tuple(doubts))

    @cached_property
    def _numbers(self) -> NumberCheck:
        return NumberCheck(self.text, self.visible, self.marked, self.target)

    @cached_property
    def _free_text(self) -> str:
        return self.hiding(self.visible).text if self.visible else self.text

    def _lost_names(self, text: str) -> float:
        """A name may have been translated, so its loss only ranks the beam."""
        return _LOST_NAME * any(name not in text.lower() for name in self._names)

    def _show(self, mark: re.Match[str]) -> str:
        is_wrap = self.marked.hidden[mark[0]].role is Role.WRAP
        (self._wraps if is_wrap else self.hidden).append(Slot(*mark.span(), mark[0], "span"))
        # The text may seem to have a stand-in of its own, as Uyghur writes 15% as %15.
        free = (one for one in STAND_INS if one not in self._stand_ins and one not in self.text)
        if is_wrap or not self.target.copies_stand_ins or not (stand_in := next(free, None)):
            return " "
        self._stand_ins[stand_in] = mark[0]
        return stand_in + " " * self.text[mark.end() : mark.end() + 1].isdecimal()

    def _with_marks(self, text: str) -> str:
        unused = dict(self._stand_ins)

        def marked(found: re.Match[str]) -> str:
            mark = None if found[2] and self._has_number(found[1] + found[2]) else unused.pop(f"%{found[1]}", None)
            return mark + found[2] if mark else found[0]

        return _STAND_IN.sub(marked, text) if unused else text

    def _claimed(self, text: str, words: Mapping[Slot, Sequence[str]]) -> tuple[str, list[Slot]]:
        """Puts each slot's mark in place of the first of its words that the text has. Also gives those without."""
        missing = []
        for slot in sorted(words, key=lambda slot: -len(slot.wanted)):
            is_placeholder = slot.kind == "span" and not self.marked.hidden[slot.mark].inner
            find = placing.place_of_placeholder if is_placeholder else placing.places_of_words
            if places := next(filter(None, (find(one, text) for one in words[slot])), None):
                text = placing.replaced(text, places, slot.mark, slot.start / len(self.text))
            else:
                missing.append(slot)
        return text, missing

    def _without_made_up(self, text: str) -> str:
        """Without the placeholders, tags and addresses that the source lacks."""
        while (self.marked.hidden or may_hold_spans(text)) and (made_up := list(self._made_up(text))):
            for start, end in reversed(made_up):
                text = text[:start] + text[end:]
            text = text.replace("  ", " ").strip()
        return text

    def _made_up(self, text: str) -> Iterator[tuple[int, int]]:
        plain, is_found = MARK.sub("§", text), False
        for start, end, kind in find_spans(plain):
            span = plain[start:end]
            is_amount = span[0] in "$%" and self._has_number(span[1:].rstrip("%"))
            if not (is_amount or span in self._free_text or (kind is Kind.SYMBOL and span < _FIRST_EMOJI)):
                is_found = True
                yield start, end
        if not is_found and self.marked.hidden:  # half a placeholder would stop the program that fills them in
            yield from (found.span() for found in _SYNTAX.finditer(text) if found[0] not in self._free_text)

    def _has_number(self, digits: str) -> bool:
        return any(number.digits == digits for number in self._numbers.numbers)

    def _inserted(self, slot: Slot, text: str) -> str:
        return placing.inserted(text, slot, self.text, self.target)

    def _in_order(self, text: str) -> str:
        if len(self.hidden) + len(self.visible) < 2:
            return text
        slots = sorted([*self.hidden, *self.visible])
        marks = [slot.mark for slot in slots if self.marked.hidden[slot.mark].keeps_order and slot.mark in text]
        following = iter(marks)
        return MARK.sub(lambda found: next(following) if found[0] in marks else found[0], text)


def _is_plain(text: str) -> bool:
    """True of most translations: words, and nothing else that needs a closer look."""
    return text[:1].isalnum() and not (_NEEDS_A_LOOK.search(text) or may_hold_spans(text))
