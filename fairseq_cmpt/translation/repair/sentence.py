"""One sentence on its way through a model: what the model is shown, and how its answer is checked and mended."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from fairseq_cmpt.text.loops import without_loops
from fairseq_cmpt.text.numbers import Number, find_numbers, is_named, spelled_out, unmatched
from fairseq_cmpt.text.spans import Kind, find_spans, may_hold_spans
from fairseq_cmpt.text.stand_ins import STAND_INS
from fairseq_cmpt.translation.glossary import is_word_edge, lowered
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Marked, Role
from fairseq_cmpt.translation.results import Doubt, Result, Severity

_ILL_FORMED = re.compile(f"[\x00-\x1f\x7f-\x9f\u2028\u2029\ue000-\uf8ff\ufeff\ufffd-\uffff{MARKS}]+")
_NEEDS_A_LOOK = re.compile(r"[\d>}\ufeff\ufffd-\uffff]|\s$")
_MARK_OR_DIGIT = re.compile(rf"[\d{MARKS}]")
_STAND_IN = re.compile(r"[%％] ?(\d)(\d*)")
_EMPTY = 1000  # faults
_SYNTAX = re.compile(r"[%${}<>`\\]")
_WORD_CHARACTER, _DIGIT = re.compile(r"[^\W_]"), re.compile(r"\d")
_IN_AN_ADDRESS = re.compile(rf"[.,:;!?]*[\w/{MARKS}]")
_CLOSING = re.compile(r"""[\s.!?:;,"'”’»)。！？：；，）」』؟،།᠃…]*$""")
_BEFORE_A_NUMBER = re.compile(r"(?:(?<![A-Za-z])[A-Za-z]{1,8}|[$£€¥%]|(?<!\S)[-−])$")
_AFTER_A_NUMBER = re.compile(r"[%°]|[A-Z]{1,3}(?![a-z])")


class Target(NamedTuple):
    """What every sentence of one call shares."""

    language: str
    separator: str  # between words
    is_chinese: bool
    copies_stand_ins: bool
    joins: Callable[[str], bool]  # whether two characters are often one word


class Slot(NamedTuple):
    """A part of the source, and what must be in its place in the translation."""

    start: int
    end: int
    mark: str  # hides what is written
    kind: str  # of the doubt, if it is lost: span, term or number
    wanted: str = ""  # the words by which it is found in a translation


class Draft(NamedTuple):
    result: Result  # its text holds marks
    faults: float  # 0 if the model's own words are right, and 1 or more if something is still missing
    missing: Sequence[Slot] = ()


class Sentence:
    hidden: Sequence[Slot] = ()
    _wraps: Sequence[Slot] = ()
    _numbers: Sequence[Number] = ()
    _longest_first: Sequence[Slot] = ()

    def __init__(self, text: str, marked: Marked, target: Target, visible: Sequence[Slot] = ()) -> None:
        """`visible` are the terms and elements that the model reads as words. Marks are shown as stand-ins."""
        self.text, self.marked, self.target, self.visible = text, marked, target, visible
        self.shown = self._plain = text  # the latter without the visible slots
        self._stand_ins: dict[str, str] = {}
        self._is_bare = not (visible or _MARK_OR_DIGIT.search(text))
        if self._is_bare:
            return
        slots = [Slot(*found.span(), found[0], "span") for found in MARK.finditer(text)]
        self._wraps = [slot for slot in slots if marked.hidden[slot.mark].role is Role.WRAP]
        self.hidden = [slot for slot in slots if marked.hidden[slot.mark].role is not Role.WRAP]
        numbers = find_numbers(text) if _DIGIT.search(text) else []
        self._numbers = [one for one in numbers if not any(slot.start <= one.start < slot.end for slot in visible)]
        self._longest_first = sorted(visible, key=lambda slot: -len(slot.wanted))
        for slot in reversed(visible):
            self._plain = f"{self._plain[: slot.start]} {self._plain[slot.end :]}"
        self._number_slots: dict[Number, Slot] = {}
        self.shown = MARK.sub(self._show, text) if self.hidden or self._wraps else text
        if self.hidden and not target.copies_stand_ins:
            self.shown = " ".join(self.shown.split())

    def hiding(self, slots: Sequence[Slot]) -> "Sentence":
        """The same sentence, with marks in place of these terms and numbers too."""
        text, visible, done = "", [], 0
        for slot in sorted({*slots, *self.visible}):
            if slot.start >= done:
                text += self.text[done : slot.start]
                if slot in slots:
                    text += slot.mark
                else:
                    visible.append(slot._replace(start=len(text), end=len(text) + slot.end - slot.start))
                    text += self.text[slot.start : slot.end]
                done = slot.end
        return Sentence(text + self.text[done:], self.marked, self.target, visible)

    def check(self, result: Result) -> Draft:
        """Reads one of the model's translations, and mends in it what needs no other search."""
        if (
            self._is_bare
            and not result.doubts
            and _is_plain(result.text)
            and without_loops(result.text, self.text) is result.text
        ):
            return Draft(result, 0)
        doubts = list(result.doubts)
        text, faults = _ILL_FORMED.sub("", result.text), 0.5 * len(doubts)
        if text != result.text:
            faults += 0.5
            doubts.append(Doubt("ill_formed", "had broken characters in its translation", Severity.CHECK))
        unlooped = without_loops(text, self.shown, never_ended=bool(result.doubts))
        if unlooped != text:
            text, faults = unlooped, faults + 0.5
            doubts = [doubt for doubt in doubts if doubt.kind != "cut_off"]
            doubts.append(Doubt("loop", "looped, and the repeats were cut", Severity.CHECK))
        text = self._with_marks(text.strip())
        missing = [slot for slot in self.hidden if slot.mark not in text]
        for slot in self._longest_first:
            claimed = self._claim(slot, slot.wanted, text)
            missing += [slot] * (claimed == text)
            text = claimed
        if (cleaned := self._without_made_up(text)) != text:
            text, faults = cleaned, faults + 0.25
        if not (_WORD_CHARACTER.search(text) or MARK.search(text)):
            return Draft(result._replace(text=""), _EMPTY)
        if self._numbers or _DIGIT.search(text):
            text, lost, mended = self._check_numbers(text, doubts)
            missing, faults = missing + lost, faults + mended
        if len(self.hidden) + len(self.visible) > 1 and self._in_order(text) != text:
            faults += 1
        return Draft(Result(text, result.score, tuple(doubts), result.piece_scores), faults + len(missing), missing)

    def swapping(self, draft: Draft, own_words: dict[Slot, list[str]]) -> Draft:
        """Puts each missing term in place of the model's own words for it."""
        text, missing = draft.result.text, []
        for slot in draft.missing:
            claims = (self._claim(slot, words, text) for words in own_words.get(slot, ()))
            swapped = next((claimed for claimed in claims if claimed != text), text)
            missing += [slot] * (swapped == text)
            text = swapped
        faults = draft.faults - len(draft.missing) + len(missing)
        return Draft(draft.result._replace(text=text), faults, missing)

    def finish(self, draft: Draft, escapes: bool = True) -> Result:
        """Puts back whatever is still missing, at about its place in the source."""
        if self._is_bare and not self.marked.is_html:
            return draft.result
        text, doubts = draft.result.text, list(draft.result.doubts)
        for slot in sorted(draft.missing):
            number = next((number for number, its in self._number_slots.items() if its == slot), None)
            wrong = [one for one in self._unmatched(text)[1] if not one.is_month] if number else []
            if number and wrong:
                text = self._replacing(max(wrong, key=lambda one: _likeness(one, number)), slot, text)
            else:
                text = self._inserting(slot, text)
            what = self.marked.shown(slot.mark)
            reason = f"lost {what if len(what) < 40 else what[:39] + '…'}, which was put back; check its place"
            doubts.append(Doubt(slot.kind, reason, Severity.CHECK))
        if draft.faults >= 1 and (ordered := self._in_order(text)) != text:
            text = ordered
            doubts.append(Doubt("order", "has placeholders that cannot change places; check them", Severity.CHECK))
        text = MARK.sub(self._apart_from_digits, text)
        if self.marked.is_html and escapes:
            text = html.escape(text, quote=False)
        for slot in self.hidden:
            if self.marked.hidden[slot.mark].role is Role.ADDRESS:  # or a reader cannot tell where it ends
                before, mark, after = text.partition(slot.mark)
                before += " " * bool(_IN_AN_ADDRESS.match(before[-1:]))
                text = before + mark + " " * bool(_IN_AN_ADDRESS.match(after)) + after
        for slot in self._wraps:
            before, mark, after = (text if slot.mark in text else self._inserting(slot, text)).partition(slot.mark)
            text = before.rstrip(" ") + mark + after.lstrip(" ")
        return draft.result._replace(text=text, doubts=tuple(doubts))

    def _apart_from_digits(self, mark: re.Match[str]) -> str:
        """Or two numbers would become a third."""
        own, text = self.marked.shown(mark[0]), mark.string
        before, after = text[max(mark.start() - 2, 0) : mark.start()], self.marked.shown(text[mark.end() :][:2])
        joins_before = own[:1].isdecimal() and re.search(r"\d[.,]?$", before)
        return " " * bool(joins_before) + mark[0] + " " * bool(own[-1:].isdecimal() and re.match(r"[.,]?\d", after))

    def _show(self, found: re.Match[str]) -> str:
        if self.marked.hidden[found[0]].role is Role.WRAP or not self.target.copies_stand_ins:
            return " "
        # Uyghur writes 15% as %15.
        free = (one for one in STAND_INS if one not in self._stand_ins and one not in self.text)
        if not (stand_in := next(free, None)):
            return " "
        self._stand_ins[stand_in] = found[0]
        return stand_in + " " * found.string[found.end() : found.end() + 1].isdecimal()

    def _with_marks(self, text: str) -> str:
        unused = dict(self._stand_ins)

        def marked(found: re.Match[str]) -> str:
            is_percentage = found[2] and any(number.digits == found[1] + found[2] for number in self._numbers)
            mark = None if is_percentage else unused.pop(f"%{found[1]}", None)
            return mark + found[2] if mark else found[0]

        return _STAND_IN.sub(marked, text) if unused else text

    def _without_made_up(self, text: str) -> str:
        """Without the placeholders, tags and addresses that the source lacks."""
        if not (made_up := list(self._made_up(text))):
            return text
        for start, end in reversed(made_up):
            text = text[:start] + text[end:]
        return self._without_made_up(text).replace("  ", " ").strip()

    def _made_up(self, text: str) -> Iterator[tuple[int, int]]:
        plain, is_found = MARK.sub("§", text), False
        for start, end, kind in find_spans(plain):
            span = plain[start:end]
            is_amount = span[0] in "$%" and any(number.digits == span[1:] for number in self._numbers)
            if not (is_amount or span in self._plain or (kind is Kind.SYMBOL and span[0] < "\u2600")):
                is_found = True
                yield start, end
        if not is_found and self.marked.hidden:  # half a placeholder would stop the program that fills them in
            yield from (found.span() for found in _SYNTAX.finditer(text) if found[0] not in self._plain)

    def _claim(self, slot: Slot, words: str, text: str) -> str:
        """Puts the slot's mark in place of the words, if the text has them."""
        if slot.kind == "span" and not self.marked.hidden[slot.mark].inner:  # a placeholder, shown as it is
            places = [place for place in _places(words, text) if not _runs_on(words[-1] + text[place[1] :][:1])][:1]
        else:
            places = [place for place in _places(lowered(words), lowered(text)) if _is_a_word(text, *place)]
        place = self._nearest(places, slot.start, text)
        return text[: place[0]] + slot.mark + text[place[1] :] if place else text

    def _check_numbers(self, text: str, doubts: list[Doubt]) -> tuple[str, list[Slot], float]:
        lost, extra = self._unmatched(text)
        faults = 0.0
        lost = [one for one in lost if not is_named(one, text, self.target.language)]
        for number in list(lost):
            if place := self._nearest(list(spelled_out(number, text)), number.start, text):
                text, faults = text[: place[0]] + self.marked.mark(number.digits) + text[place[1] :], faults + 0.1
                lost.remove(number)
        if faults:
            extra = self._unmatched(text)[1]
        wrong = [one for one in extra if not one.is_month]
        if lost and len(lost) == len(wrong):  # as when 4817 becomes 428
            places = []
            for number in sorted(lost, key=lambda number: -max(_likeness(one, number) for one in wrong)):
                places.append((max(wrong, key=lambda one: _likeness(one, number)), number))
                wrong.remove(places[-1][0])
            for written, number in sorted(places, reverse=True):
                text = self._replacing(written, self._slot_of(number), text)
                doubts.append(Doubt("number", f"had {written.digits} for {number.digits}, now mended", Severity.NOTE))
            return text, [], faults + 0.3
        if not lost and (added := [one.digits for one in wrong if self._numbers or len(one.digits) > 1]):
            reason = f"has {', '.join(added)} in its translation, but not in digits in the source"
            doubts.append(Doubt("number", reason, Severity.NOTE))
            faults += 0.2 * bool(self._numbers)
        return text, list(map(self._slot_of, lost)), faults

    def _unmatched(self, text: str) -> tuple[list[Number], list[Number]]:
        return unmatched(self._numbers, find_numbers(text), self.target.is_chinese)

    def _slot_of(self, number: Number) -> Slot:
        """With its sign and unit, or the letters that make it a name, like MP3."""
        if number not in self._number_slots:
            start, end = _with_affixes(number, self.text)
            before, after = self.text[start : number.whole[0]], self.text[number.whole[1] : end]
            digits = number.restated(self.target.is_chinese)
            written = digits + "%" if before == "%" else before + digits + after
            self._number_slots[number] = Slot(start, end, self.marked.mark(written), "number")
        return self._number_slots[number]

    def _replacing(self, wrong: Number, slot: Slot, text: str) -> str:
        right, (start, end) = self.marked.hidden[slot.mark].text, _with_affixes(wrong, text)
        start = wrong.whole[0] if right[0].isdecimal() else start
        end = end if right[-1].isascii() and not right[-1].isdecimal() else wrong.whole[1]
        return text[:start] + slot.mark + text[end:]

    def _inserting(self, slot: Slot, text: str) -> str:
        last = _CLOSING.search(text, max(len(text) - 8, 0))
        end = last.start() if last else len(text)
        if not _WORD_CHARACTER.search(self.text, 0, slot.start):
            earlier = [text.find(mark) for mark in MARK.findall(self.text, 0, slot.start)]
            place = max(earlier, default=-1) + 1
        elif not _WORD_CHARACTER.search(self.text, slot.end):
            place = end
        else:
            expected = slot.start / (len(self.text) - slot.end + slot.start) * end
            nearest = sorted(range(1, end + 1), key=lambda place: abs(place - expected))
            place = next((place for place in nearest if place == end or self._is_between_words(text, place)), end)
        return join_words([text[:place], slot.mark, text[place:]], self.target.separator)

    def _is_between_words(self, text: str, place: int) -> bool:
        before, after = text[place - 1], text[place]
        if before in " ་" or self.target.separator:
            return before in " ་" and not after.isdecimal()
        is_inside = before.isascii() or unicodedata.category(after)[0] in "MP" or self.target.joins(before + after)
        return not is_inside

    def _in_order(self, text: str) -> str:
        slots = sorted([*self.hidden, *self.visible])
        marks = [slot.mark for slot in slots if self.marked.hidden[slot.mark].keeps_order and slot.mark in text]
        following = iter(marks)
        return MARK.sub(lambda found: next(following) if found[0] in marks else found[0], text)

    def _nearest(self, places: list[tuple[int, int]], start: int, text: str) -> tuple[int, int] | None:
        return min(places, key=lambda place: abs(place[0] / len(text) - start / len(self.text)), default=None)


def join_words(parts: Sequence[str], separator: str) -> str:
    """With `separator` between words. Two numbers or Latin words never run together, in any language."""
    text = ""
    for part in filter(None, parts):
        pair = text[-1:] + part[0]
        is_word = [
            bool(_WORD_CHARACTER.match(one) or MARK.match(one)) or unicodedata.category(one)[0] == "M" for one in pair
        ]
        if text and is_word[1] and (is_word[0] or pair[0] in ",.:;!?"):
            text += separator or " " * all(one.isascii() or bool(MARK.match(one)) for one in pair)
        text += part
    return text


def _places(words: str, text: str) -> Iterator[tuple[int, int]]:
    start = -1
    while words and (start := text.find(words, start + 1)) >= 0:
        yield start, start + len(words)


def _runs_on(pair: str) -> bool:
    return len(pair) == 2 and pair.isascii() and pair.replace("_", "a").isalnum()


def _is_a_word(text: str, start: int, end: int) -> bool:
    """A longer word may have a short ending, but a number none."""
    if not is_word_edge(text, start):
        return False
    longest_ending = 3 * (end - start > 3 and not text[end - 1].isdecimal())
    return any(is_word_edge(text, place) for place in range(end, end + longest_ending + 1))


def _is_plain(text: str) -> bool:
    """True of most translations: words, and nothing else that needs a closer look."""
    return text[:1].isalpha() and not (_NEEDS_A_LOOK.search(text) or may_hold_spans(text))


def _with_affixes(number: Number, text: str) -> tuple[int, int]:
    start, end = number.whole
    before, after = _BEFORE_A_NUMBER.search(text, max(start - 9, 0), start), _AFTER_A_NUMBER.match(text, end)
    return before.start() if before else start, after.end() if after else end


def _likeness(written: Number, wanted: Number) -> float:
    lengths = sorted([len(written.digits), len(wanted.digits)])
    return SequenceMatcher(None, written.digits, wanted.digits).ratio() + 0.5 * lengths[0] / lengths[1]
