"""Takes a marked text apart into sentences to translate and text to keep, and puts their translations together."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.languages import sentence_separator
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, CLOSING, STOPS, between_sentences, in_own_punctuation, own_sign
from fairseq_cmpt.text.results import Doubt, Handling, Result, Severity, joined, too_long
from fairseq_cmpt.text.scripts import any_of, characters_of
from fairseq_cmpt.text.spans import FOLIO, may_hold_spans
from fairseq_cmpt.text.spellings import CAPITALS, INVISIBLE, LETTER, in_ordinary_case
from fairseq_cmpt.text.splitting import sentence_ends, split_to_fit
from fairseq_cmpt.text.variants import Spelling
from fairseq_cmpt.translation.glossary import Glossary
from fairseq_cmpt.translation.memory import Memory
from fairseq_cmpt.translation.repair.letters import foreign_words, is_all_readable, main_class
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Hidden, Marked, Role
from fairseq_cmpt.translation.repair.placing import Slot, Target
from fairseq_cmpt.translation.repair.repertoire import Repertoire
from fairseq_cmpt.translation.repair.sentence import Sentence
from fairseq_cmpt.translation.repair.tags import Passage

_BLANK = f"\\s{INVISIBLE}"
_LIST_NUMBER = any_of("list_number", "[①-⒛⓫-⓾❶-➓㈠-㈩㊀-㊉]")
_LEADING = re.compile(
    rf"[{_BLANK}]*(?:(?:[-*] \[[ x]\]|[-*+•·▪–—>#]{{1,6}}|\(?\d{{1,2}}[.)]|[IVX]{{1,6}}\.|\(?[a-z]\))\s+"
    rf"|{_LIST_NUMBER}\s*)?"
)
_WRAPPED = re.compile(r"\[+[^][]+\]+|\*[^*]+\*|_[^_]+_|<[^<>]+>")
_QUOTED = re.compile(r'"[^"]+"|“[^“”]+”|„[^„“]+“|«[^«»]+»|「[^「」]+」')
_QUOTATION_MARK = re.compile('["“”„«»「」『』]')
_OPTIONAL_PLURAL = re.compile(r"(?<=[a-z]{2})\((e?s)\)")
_WITHOUT_INVISIBLE = str.maketrans(dict.fromkeys(INVISIBLE))
_PLAIN = re.compile(
    rf"(?!..?[.)]|{_LIST_NUMBER}|.*(?:{CAPITALS}{{2}}|{tibetan.MAY_END_INSIDE}|[&_~]|s\)))[^{STOPS}]*(?:[{STOPS}]|\S)"
)
_SHORT = 160  # characters
_ACCESS_KEY = re.compile(
    r"""(?: (?<![\w&])[&_~] | (?<=[A-Za-z])(?<![a-z]{4})&(?![A-Z])(?!(?<=\b.&).\b)  # not b&b
          | (?:(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2}))[_~](?![A-Z]) )  # E_xit, but not x_axis
        ([A-Za-z])(?![A-Za-z]*[_~])""",
    re.VERBOSE,
)
_ENDING = re.compile(rf"[\s{STOPS}]*")
_LONGEST_LABEL = 60  # characters
_UNSEEN = Doubt("unseen_script", "is in a script that the model never learnt, and was copied", Severity.FAULT)


class Gap(NamedTuple):
    """Between two sentences."""

    spaces: str
    stop: str  # the first one's last character, or a comma for a shad that may only end a clause


Part = str | Gap | Result | Passage | Sentence  # a string is kept, and only a sentence needs the model


class Layout:
    def __init__(
        self,
        repertoire: Repertoire,
        to: str,
        source: str | None,
        room: int,
        handling: Handling,
        convert: Spelling = str,
    ) -> None:
        """`room` is the number of pieces that the model can read. `convert` respells what is in the target language."""
        self.repertoire, self.source, self.room, self._convert = repertoire, source, room, convert
        self.letters, self._abbreviating = repertoire.letters(to, source), repertoire.abbreviating(to, source)
        copies_stand_ins = repertoire.copies_stand_ins(to)
        self.target = Target(to, sentence_separator(to), copies_stand_ins, repertoire.joins, self._abbreviating)
        self.respell = partial(repertoire.respell, to=to, source=source)
        terms = handling.glossary if isinstance(handling.glossary, Glossary) else Glossary(handling.glossary)
        self.glossary = terms.respelled(repertoire.spellings(to, source))
        self.memory = handling.memory if isinstance(handling.memory, Memory) else Memory(handling.memory, to)
        self._may_be_plain = not (self.glossary or self.memory or (self.letters.shares_a_script and not source))

    def parts(self, text: str, marked: Marked, by_clauses: bool = False) -> list[Part]:
        """Cuts a text into parts. In a short one, clauses that may be sentences stay together unless `by_clauses`."""
        if not marked.hidden and self._is_plain(text):
            return [Sentence(text, marked, self.target)]
        if approved := self._approved(text, marked):
            return approved
        parts: list[Part] = []
        by_clauses |= len(text) > _SHORT and tibetan.DOUBLE_SHAD not in text  # classical sentences are long
        for start, end in pairwise([-1, *_breaks(text, marked), len(text)]):
            parts += self._block(text[start + 1 : end], marked, by_clauses)
            parts.append(text[end : end + 1])
        return [part for part in parts if part != ""]

    def hiding_approved(self, text: str, marked: Marked) -> str:
        """Hides what the memory has together with its tags, before those are taken out."""
        if not (self.memory and marked.has_tags):
            return text
        if (approved := self.memory.translation(marked.original(text))) is not None:
            return marked.mark(approved, Role.BREAK)
        breaks = (place + after for place in _breaks(text, marked) for after in (0, 1))
        cuts = sorted({0, *breaks, *sentence_ends(text, self._abbreviating), len(text)})
        parts = [text[start:end] for start, end in pairwise(cuts)]
        found = (MARK.search(part) and self.memory.translation(marked.original(part)) for part in parts)
        return "".join(marked.mark(one, Role.BREAK) if one else part for part, one in zip(parts, found, strict=True))

    def join(
        self, parts: Sequence[Part], translations: Sequence[Result], marked: Marked
    ) -> tuple[Result, list[Passage]]:
        """`translations` has one for each `Sentence` among the parts. Also gives what was written for which text."""
        if len(parts) == len(translations) == 1 and not marked.has_tags:
            return translations[0], []
        passages, doubts, found = list[Passage](), list[Doubt](), iter(translations)
        for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
            last = passages[-1].translation[-1:] if passages else ""
            if isinstance(part, Gap):
                passage = Passage(part.spaces, self._between(marked.shown(last), part, before, after), False)
            elif isinstance(part, str):
                is_doubled = isinstance(before, Sentence) and part[0] in STOPS and last == part[0]
                kept, is_beside_words = part[is_doubled:], marked.has_words and not LETTER.search(part)
                passage = Passage(
                    part, in_own_punctuation(kept, self.target.language) if is_beside_words else kept, False
                )
            elif isinstance(part, Passage):
                passage = part
            else:
                result = next(found) if isinstance(part, Sentence) else part
                passage = Passage(part.text, result.text, result.text not in (part.text, _escaped(part.text, marked)))
                doubts += result.doubts
            if passages and _ENDING.fullmatch(passage.source):  # a stop stays with its sentence
                source, text, is_translated = passages.pop()
                passage = Passage(source + passage.source, text + passage.translation, is_translated)
            passages.append(passage)
        text = "".join(one.translation for one in passages)
        return joined(translations, "")._replace(text=text, doubts=tuple(doubts)), passages

    def _is_plain(self, text: str) -> bool:
        """True of a line that is one sentence and needs no change, as most are. It spares them the slower steps."""
        return (
            self._may_be_plain
            and bool(_PLAIN.fullmatch(text))
            and (text[-1] not in STOPS or (self.repertoire.knows_sentences and text[-1] in self.repertoire.alphabet))
            and text[0].isalnum()
            and (classes := text.translate(self.letters)).strip(" m") != ""
            and is_all_readable(classes)
            and self.respell(text) == text
            and self._fits(text)
        )

    def _block(self, text: str, marked: Marked, by_clauses: bool) -> Iterator[Part]:
        if approved := self._approved(text, marked):
            yield from approved
            return
        if not LETTER.search(text):
            yield visible if (visible := text.translate(_WITHOUT_INVISIBLE)).strip() == "" else text
            return
        leading = _LEADING.match(text)
        start = leading.end() if leading else 0
        core = text[start:].rstrip()
        if _QUOTED.fullmatch(core) and sentence_ends(core[1:-1], self._abbreviating):  # no one sentence has both marks
            start, core = start + 1, core[1:-1]
        yield Passage(text[:start], text[:start].translate(_WITHOUT_INVISIBLE), False) if start else ""
        # A mark may be a word, or stand for a space.
        plain = MARK.sub(lambda mark: _for_splitting(mark[0], marked), core) if marked.hidden else core
        ends = sentence_ends(plain, self._abbreviating, doubtful=by_clauses or bool(self.memory))
        has_shads = ends and tibetan.SHAD in plain
        sure_ends = set(sentence_ends(plain, self._abbreviating, doubtful=False) if has_shads else ends)
        for first, end in pairwise([0, *ends, len(core)]):
            sentence = core[first:end].lstrip()
            if first:
                stop = core[max(first - 4, 0) : first].rstrip(CLOSING)[-1:]
                yield Gap(core[first : end - len(sentence)], stop if first in sure_ends else ",")
            yield from (ends and self._approved(sentence, marked)) or self._sentence(sentence, marked)
        yield text[start + len(core) :]

    def _approved(self, text: str, marked: Marked) -> list[Part]:
        if not self.memory or (approved := self.memory.translation(marked.original(text))) is None:
            return []
        approved = approved if MARK.search(text) else _escaped(approved, marked)
        return [Passage(text, marked.mark(approved) if may_hold_spans(approved) else approved)]

    def _sentence(self, text: str, marked: Marked) -> Iterator[Part]:
        before, core, after = self._without_edges(text, marked) if marked.hidden else ("", text, "")
        if _WRAPPED.fullmatch(core):  # as [laughs] is in a subtitle
            start, end = len(core) - len(core.lstrip("[*_<")), len(core.rstrip("]*_>"))
            before, core, after = before + core[:start], core[start:end], core[end:] + after
        core, access_key = (core, "") if marked.is_html else _without_access_key(core, marked)
        spelled = self._spelled(core, marked)
        classes = spelled.translate(self.letters)
        if doubt := self._reason_to_copy(spelled, classes):
            yield Result(text if doubt is _UNSEEN else self._convert(text), 0.0, (doubt,))
            return
        if "s" not in classes and "S" not in classes:
            yield text
            return
        spelled, doubts = self._hiding_foreign_words(spelled, classes, marked)
        spelled, stop = self._without_unknown_stop(in_ordinary_case(spelled, self.repertoire.pieces))
        pieces = [spelled] if self._fits(spelled) else split_to_fit(spelled, self._fits)
        if len(pieces) > 1:
            doubts.append(too_long(self.repertoire.positions, len(pieces)))
        yield Result(before, 0.0, tuple(doubts)) if doubts else before
        for number, piece in enumerate(pieces):
            if number:
                yield Gap(" ", "")
            yield self._with_slots(piece, marked) if LETTER.search(piece) else piece
        yield access_key + stop + after

    def _fits(self, text: str) -> bool:
        return len(text.encode()) < self.room or self.repertoire.pieces(text) <= self.room

    def _spelled(self, text: str, marked: Marked) -> str:
        if marked.is_html:
            hidden = marked.hidden
            text = MARK.sub(
                lambda mark: _character(hidden[mark[0]].text) if hidden[mark[0]].role is Role.CHARACTER else mark[0],
                text,
            )
        return self.respell(_OPTIONAL_PLURAL.sub(r"\1", text)).strip()

    def _without_edges(self, text: str, marked: Marked) -> tuple[str, str, str]:
        """Splits off the emoji, folio marks and spaces at each end, which the model need not read."""

        def is_edge(character: str) -> bool:
            if not (hidden := marked.hidden.get(character)):
                return character.isspace()
            is_symbol = not hidden.inner and (hidden.text[:1] > "~" or len({*hidden.text}) == 1 < len(hidden.text))
            is_space = hidden.role is Role.CHARACTER and not _character(hidden.text).strip()
            return (is_symbol and hidden.text != "%%") or is_space or bool(re.fullmatch(FOLIO, hidden.text))

        start = next((place for place, character in enumerate(text) if not is_edge(character)), len(text))
        end = next((place for place in range(len(text), start, -1) if not is_edge(text[place - 1])), start)
        return text[:start], text[start:end], text[end:]

    def _reason_to_copy(self, text: str, classes: str) -> Doubt | None:
        to = self.target.language
        if is_all_readable(classes):
            may_be_target = self.letters.shares_a_script and not self.source
            kind = "t" if may_be_target and self.repertoire.reads_as_target(text, to) else "s"
        else:
            kind = main_class(text, classes, is_source_named=bool(self.source))
        if kind == "t":
            return Doubt("in_target", f"is in {to} already, and was copied", Severity.NOTE)
        return _UNSEEN if kind == "u" else None

    def _hiding_foreign_words(self, text: str, classes: str, marked: Marked) -> tuple[str, list[Doubt]]:
        if not (places := foreign_words(text, classes)):
            return text, []
        kept = ", ".join(text[start:end] for start, end in places[:3])
        for start, end in reversed(places):
            text = text[:start] + marked.mark(_escaped(self._convert(text[start:end]), marked)) + text[end:]
        return text, [Doubt("mixed_scripts", f"has words in another script, which stay: {kept:.40}", Severity.NOTE)]

    def _without_unknown_stop(self, text: str) -> tuple[str, str]:
        """The text without a final stop that the model does not know, and the target's own stop to put back."""
        is_shad = text[-1] in CLAUSE_STOPS  # which also ends a name or a label
        is_usual = self.repertoire.knows_sentences or (is_shad and not any(map(str.isdecimal, text)))
        if text[-1] not in STOPS or (is_usual and text[-1] in self.repertoire.alphabet):
            return text, ""
        return text.rstrip(text[-1] + " "), "" if is_shad else own_sign(text[-1], self.target.language)

    def _with_slots(self, text: str, marked: Marked) -> Sentence | Passage:
        """The sentence, showing terms and known placeholders as words, which give context."""
        if not (marked.hidden or self.glossary):
            return Sentence(text, marked, self.target)
        shown, slots = "", []
        for piece in re.split(f"([{MARKS}])", text):
            hidden = marked.hidden.get(piece)
            if hidden and (words := hidden.example or self._known_span(hidden)):
                slots.append(Slot(len(shown), len(shown + words), piece, "span", words))
                piece = words
            elif self.glossary and not hidden:
                for start, end, term in self.glossary.find(piece):
                    mark = marked.mark(_escaped(term, marked), Role.TERM)
                    slots.append(Slot(len(shown) + start, len(shown) + end, mark, "term", term))
            shown += piece
        whole = 0, len(shown.rstrip(characters_of("joiners") + CLAUSE_STOPS))
        if slots and slots[0].kind == "term" and slots[0][:2] == whole:
            return Passage(shown, slots[0].mark)
        return Sentence(shown, marked, self.target, slots)

    def _known_span(self, hidden: Hidden) -> str:
        is_known = hidden.role is Role.WORD and not hidden.inner and self.repertoire.knows_span(hidden.text)
        return hidden.text if is_known else ""

    def _between(self, written: str, gap: Gap, before: Part, after: Part) -> str:
        if not (isinstance(before, Sentence) or isinstance(after, Sentence)) or gap.spaces.strip(" "):
            return gap.spaces
        return between_sentences(written[-1:], gap.stop if isinstance(before, Sentence) else "", self.target.language)


def is_unclosed(source: str, translation: str) -> bool:
    """True if each of the source's quotations is opened and closed, and one of the translation's is not."""
    counts = [len(_QUOTATION_MARK.findall(text)) for text in (source, translation)]
    return counts[0] > 0 and counts[0] % 2 < counts[1] % 2


def _breaks(text: str, marked: Marked) -> list[int]:
    return [found.start() for found in MARK.finditer(text) if marked.hidden[found[0]].role is Role.BREAK]


def _without_access_key(label: str, marked: Marked) -> tuple[str, str]:
    """A menu's "&Open..." becomes "Open", and "(&O)..." to follow its translation."""
    words = label.rstrip(".…:：") if label.endswith(("...", "…", ":", "：")) else label
    if (last := marked.hidden.get(words[-1:])) and _ACCESS_KEY.fullmatch(last.text[1:-1]):
        return words[:-1], label[len(words) - 1 :]
    keys = list(_ACCESS_KEY.finditer(words)) if len(label) <= _LONGEST_LABEL else []
    if len(keys) != 1 or (keys[0][1].islower() and words[-1] in ".!?"):  # as in "It takes ~an hour."
        return label, ""
    sign = keys[0].start()
    return words[:sign] + words[sign + 1 :], f"({keys[0][0].upper()}){label[len(words) :]}"


def _for_splitting(mark: str, marked: Marked) -> str:
    hidden = marked.hidden[mark]
    return " " if hidden.role is Role.WRAP or not _character(hidden.text).strip() else mark


def _character(entity_or_spaces: str) -> str:
    return " " if entity_or_spaces.isspace() else html.unescape(entity_or_spaces)


def _escaped(text: str, marked: Marked) -> str:
    return html.escape(text, quote=False) if marked.is_html else text
