"""One sentence on its way through a model: what the model is shown, and how each of its hypotheses is checked."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from fairseq_cmpt.text.cldr import writes_per_cent_first
from fairseq_cmpt.text.loops import loops
from fairseq_cmpt.text.numbers import LARGE_NUMERAL, Differences, compare_numbers
from fairseq_cmpt.text.results import MADE_UP, Doubt, Result, Severity
from fairseq_cmpt.text.spans import Kind, find_spans
from fairseq_cmpt.text.stand_ins import StandIns
from fairseq_cmpt.translation.repair import placing
from fairseq_cmpt.translation.repair.aligning import Aligner, Phrase
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Marked, Role
from fairseq_cmpt.translation.repair.placing import WORD_OR_MARK, Slot, Target

# Half a character, a control character, or one that would be taken for a mark.
_ILL_FORMED = re.compile(f"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffd-\uffff{MARKS}]+")
_FOR_PROGRAMS = (Kind.MARKUP, Kind.TAG, Kind.BRACES, Kind.PLACEHOLDER)
_SYNTAX = re.compile(r"[%${}<>]")
_HALF_A_STAND_IN = re.compile(r"(?<!\d)(?<!\d )%(?! ?\d)")
_QUOTED_MARK = re.compile(rf"(?<!\w)'([{MARKS}])")
_LABEL, _ANGLE_BRACKET = re.compile(r"<\w[^<>]*\w>"), re.compile("[<＜〈《]")
_DIGIT = re.compile(r"\d")
_LATIN_WORD, _OTHER_LETTER = re.compile("[A-Za-z][A-Za-z0-9]+"), re.compile(r"[^\W\d\x00-\u036f\u1e00-\u1eff]")
_MOST_GAPS_TRIED = 24  # for a lost span or term; each costs the model one scoring

_WAS_ILL_FORMED = Doubt("ill_formed", "had broken characters in its translation", Severity.CHECK)
_REORDERED = Doubt("order", "has placeholders that cannot change places; check them", Severity.CHECK)
_REPEATED = Doubt("span", "had a placeholder twice in its translation", Severity.CHECK)
_LOST_BRACKETS = Doubt("span", "has angle brackets that its translation lacks", Severity.CHECK)
_QUOTED = Doubt("span", "has a variable in apostrophes, which ICU would not fill in", Severity.CHECK)
_WORDLESS = Doubt("empty", "has no word in its translation", Severity.FAULT)
LOOPS = Doubt("loop", "has a translation that repeats itself", Severity.CHECK)
UNTRANSLATED = Doubt("empty", "got no translation, and was copied", Severity.FAULT)


class Faults(NamedTuple):
    """What is wrong with a hypothesis, gravest first. Of two hypotheses, the one that compares as less is better."""

    is_empty: bool = False
    missing: int = 0  # spans and terms, and their order
    malformed: int = 0  # a loop, a cut, broken characters or a made-up placeholder
    # A right translation may have the faults below, so they do not put it behind one that is far less likely.
    is_unlikely: bool = False
    lost_numbers: int = 0
    added_numbers: int = 0
    lost_names: int = 0


class Draft(NamedTuple):
    """A checked hypothesis."""

    result: Result  # its text holds marks
    faults: Faults = Faults()
    missing: Sequence[Slot] = ()


class Sentence:
    def __init__(self, text: str, marked: Marked, target: Target, visible: Sequence[Slot] = ()) -> None:
        """The model reads the `visible` slots as they are, and a stand-in for each mark."""
        self.text, self.marked, self.target, self.visible = text, marked, target, visible
        slots = [Slot(*mark.span(), mark[0], "span") for mark in MARK.finditer(text)]
        self._wraps = [slot for slot in slots if marked.hidden[slot.mark].role is Role.WRAP]
        self.hidden = [slot for slot in slots if marked.hidden[slot.mark].role is not Role.WRAP]
        self.shown, self.stand_ins = text, None
        if slots:
            self.stand_ins = StandIns([text], [[slot[:2] for slot in self.hidden if target.copies_stand_ins]])
            self.shown = " ".join(filter(None, MARK.sub(" ", self.stand_ins.sides[0]).split(" ")))
        # Latin words amid another script are mostly names.
        self._names = _LATIN_WORD.findall(text.lower()) if _OTHER_LETTER.search(text) else []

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

    def check(self, result: Result, is_unlikely: bool = False) -> Draft:
        """Finds the marks' places in a hypothesis, and counts its faults. Its words stay as the model wrote them."""
        text, broken = _ILL_FORMED.subn("", result.text)
        doubts = [_WAS_ILL_FORMED] if broken else []
        if loops(text, self.shown):
            doubts.append(LOOPS)
        if self.stand_ins:
            text = self._without_repeats(self.stand_ins.restore(text), doubts)
        text, missing = self._claimed(text.strip(), {slot: [slot.wanted] for slot in self.visible})
        missing += [slot for slot in self.hidden if slot.mark not in text]
        if not text:
            return Draft(result._replace(text=""), Faults(is_empty=True))
        if not WORD_OR_MARK.search(text):
            doubts.append(_WORDLESS)
        if made_up := ", ".join(dict.fromkeys(self._made_up(text))):
            doubts.append(Doubt(MADE_UP, f"has {made_up:.60} in its translation only", Severity.CHECK))
        if "<" in self.text and _LABEL.search(self.text) and not _ANGLE_BRACKET.search(text):
            doubts.append(_LOST_BRACKETS)
        if "'" in text and not self.marked.is_icu and self._quotes_a_variable(text):
            doubts.append(_QUOTED)
        numbers = self._changed_numbers(text)
        faults = Faults(
            missing=len(missing) + (self._in_order(text) != text),
            malformed=len(doubts) + sum(doubt.kind == "cut_off" for doubt in result.doubts),
            is_unlikely=is_unlikely,
            lost_numbers=len(numbers.lost),
            added_numbers=len(numbers.added) if _DIGIT.search(self._free_text) else 0,
            lost_names=sum(name not in result.text.lower() for name in self._names),
        )
        doubts += _number_doubts(numbers)
        return Draft(result._replace(text=text, doubts=(*result.doubts, *doubts)), faults, missing)

    def swapping(self, draft: Draft, own_words: Mapping[Slot, Sequence[str]]) -> Draft:
        """Puts each missing term in place of the model's own words for it."""
        text, missing = self._claimed(draft.result.text, {slot: own_words.get(slot, ()) for slot in draft.missing})
        faults = draft.faults._replace(missing=draft.faults.missing - len(draft.missing) + len(missing))
        return Draft(draft.result._replace(text=text), faults, missing)

    def finish(self, draft: Draft, aligner: Aligner) -> Result:
        """Puts back whatever was hidden and is still missing."""
        if not draft.result.text:
            copied = self.hiding(self.visible)
            return copied.finish(Draft(draft.result._replace(text=copied.text, doubts=(UNTRANSLATED,))), aligner)
        if not (self.marked.hidden or self.marked.is_html):
            return draft.result
        text, doubts = draft.result.text, list(draft.result.doubts)
        for slot in sorted(draft.missing):
            text = self._inserted(slot, text, aligner)
            reason = f"lost {self.marked.shown(slot.mark):.60}, which was put back; check its place"
            doubts.append(Doubt(slot.kind, reason, Severity.CHECK))
        if draft.faults.missing and (ordered := self._in_order(text)) != text:
            text, doubts = ordered, [*doubts, _REORDERED]
        for slot in (*self.hidden, *self.visible):
            if self.marked.hidden[slot.mark].role is Role.TERM:
                text = placing.as_a_word(text, slot.mark, self.marked)
        for slot in self._wraps:
            before, mark, after = (text if slot.mark in text else self._wrapped(slot, text)).partition(slot.mark)
            text = before.rstrip(" ") + mark + after.lstrip(" ")
        if self.marked.is_html:
            text = html.escape(text, quote=False)
        return draft.result._replace(text=text, doubts=tuple(doubts))

    @cached_property
    def _free_text(self) -> str:
        """The source with marks in place of its terms and placeholders."""
        return self.hiding(self.visible).text if self.visible else self.text

    def _without_repeats(self, text: str, doubts: list[Doubt]) -> str:
        """Only a placeholder with a name or a number can be filled in twice."""
        for slot in self.hidden:
            before, mark, after = text.partition(slot.mark)
            if mark and mark in after:
                doubts += [_REPEATED] if _REPEATED not in doubts else []
                text = text if self.marked.is_reusable(mark) else before + mark + after.replace(mark, "")
        return text

    def _claimed(self, text: str, words: Mapping[Slot, Sequence[str]]) -> tuple[str, list[Slot]]:
        """Puts each slot's mark in place of the first of its words that the text has. Also gives those without."""
        missing = []
        for slot in sorted(words, key=lambda slot: -len(slot.wanted)):
            is_placeholder = slot.wanted == self.marked.hidden[slot.mark].text and slot.kind == "span"
            find = placing.place_of_placeholder if is_placeholder else placing.places_of_words
            if places := next(filter(None, (find(one, text) for one in words[slot])), None):
                text = placing.replaced(text, places, slot.mark, slot.start / len(self.text))
            else:
                missing.append(slot)
        return text, missing

    def _made_up(self, text: str) -> Iterator[str]:
        """The placeholders and tags that only the translation has, and signs that would begin one."""
        if not _SYNTAX.search(text):
            return
        source, plain = self.marked.original(self._free_text), MARK.sub("§", text)
        for start, end, kind in find_spans(plain):
            span = plain[start:end]
            if kind in _FOR_PROGRAMS and span not in source and not self._is_amount(span, source):
                yield span
        syntax = source + "{}" * self.marked.is_icu
        signs = (sign for sign in _SYNTAX.findall(text) if sign in syntax and sign not in self._free_text)
        yield from (sign for sign in signs if not (self.marked.is_html and sign in "<>"))
        if self.stand_ins and "%" not in self._free_text:
            yield from _HALF_A_STAND_IN.findall(text)

    def _quotes_a_variable(self, text: str) -> bool:
        """To ICU, '{item}' is plain text. Nothing tells whether a message without a choice is ICU's."""
        marks = (found[1] for found in _QUOTED_MARK.finditer(text) if found[0] not in self.text)
        return any(self.marked.shown(mark).startswith("{") for mark in marks)

    def _is_amount(self, span: str, source: str) -> bool:
        """$5 and %5 look like placeholders, but may be a price and a percentage."""
        if not span[1:].isdecimal():
            return False
        return writes_per_cent_first(self.target.language) if span[0] == "%" else "$" not in source

    def _changed_numbers(self, text: str) -> Differences:
        if not (_DIGIT.search(self._free_text + text) or LARGE_NUMERAL.search(self._free_text)):
            return Differences()
        return compare_numbers(self._free_text, text, self.target.source_languages, self.target.language)

    def _inserted(self, slot: Slot, text: str, aligner: Aligner) -> str:
        """Where the model likes it best. In a long sentence, it goes by the words that it held or followed."""
        gaps = placing.gaps(text, self.target)
        if (slot.wanted or self.target.copies_stand_ins) and len(gaps) <= _MOST_GAPS_TRIED:
            choices = [placing.inserted(text, slot.mark, gap, self.target) for gap in self._nearest(gaps, slot)]
            return aligner.likeliest(self.text, choices, self.marked)
        phrase = Phrase(self.text, text, self.marked, slot.start, slot.end if slot.wanted else slot.start)
        aligner.weigh([phrase])
        start, _ = phrase.place([(0, len(text))])
        return placing.inserted(text, slot.mark, min(gaps, key=lambda gap: abs(gap - start)), self.target)

    def _wrapped(self, slot: Slot, text: str) -> str:
        """With a line break that leaves each line its share of the text."""
        gaps = placing.gaps(text, self.target)
        return placing.inserted(text, slot.mark, self._nearest(gaps, slot)[0] or gaps[1], self.target)

    def _nearest(self, gaps: list[int], slot: Slot) -> list[int]:
        expected = gaps[-1] * slot.start / max(len(self.text) - 1, 1)
        return sorted(gaps, key=lambda gap: abs(gap - expected))

    def _in_order(self, text: str) -> str:
        if len(self.hidden) + len(self.visible) < 2:
            return text
        slots = sorted([*self.hidden, *self.visible])
        marks = [slot.mark for slot in slots if self.marked.hidden[slot.mark].keeps_order and slot.mark in text]
        following = iter(marks)
        return MARK.sub(lambda found: next(following) if found[0] in marks else found[0], text)


def _number_doubts(numbers: Differences) -> list[Doubt]:
    lost, added, in_words = (f"{', '.join(one):.60}" for one in numbers)
    if lost:
        written = f"has {added}" if added else "does not have that in digits"
        return [Doubt("number", f"has {lost}, but its translation {written}", Severity.CHECK)]
    if added:
        return [Doubt("number", f"has {added} in its translation only", Severity.NOTE)]
    return [Doubt("number", f"has {in_words}, which its translation spells out", Severity.NOTE)] if in_words else []
