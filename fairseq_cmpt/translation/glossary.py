"""The user's own terms, and where a source has them."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from fairseq_cmpt.text.spellings import fold

_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uf900-\ufaff]")
_IN_A_WORD = re.compile("[^\\W_]|[\u0300-\u036f\u0f71-\u0fbc\u180b-\u180d]")
_LONGEST_ACRONYM = 4
_FINAL_Y = re.compile("(?<=[a-z][^aeiou ])y$")
# Before a suffix, the last ا or ە of a longer Uyghur word becomes ى.
_RAISED_VOWEL = re.compile("(?<=[\u0620-\u06d5]{3})[اە](?=[^اەوۇۆۈېى ]?$)")
TIBETAN_AFFIX = "(?:འི|འོ|འམ|འང|ར|ས)(?![\u0f40-\u0fbc])"
# What may follow a term inside its word: a plural, a Tibetan affix, Uyghur's chain of suffixes, or the
# selector of a Mongolian letter's shape.
_ENDINGS = re.compile(
    r"(?<=[a-z]{3})(?:s|(?<=[sxzho])es)(?!\w)"
    rf"|{TIBETAN_AFFIX}(?<![^་][^\u0f71-\u0fbcཔབམ][རས])"
    r"|(?<=[\u0620-\u06d5]{3})(?:ل[اە]ر|لىر)?(?:ى[مڭ](?:ىز)?|ڭىز|س?ى)?(?:نىڭ|نى|[غقگك][اە]|[دت](?:[اە]|ىن|ىكى))?(?:مۇ)?(?!\w)"
    r"|[\u180b-\u180d](?!\w)"
)


class Glossary(dict[str, str]):
    """By source term, the term to write."""

    def __init__(self, terms: Mapping[str, str] | None = None) -> None:
        cleaned = ((_bare(fold(source)), _bare(target)) for source, target in (terms or {}).items())
        super().__init__((source, target) for source, target in cleaned if source and target)

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each term starts and ends, and what to write for it. Of two that overlap, the longer wins."""
        found = []
        for last, sources in self._automaton.iter(lowered(text)):
            start, end = last + 1 - len(sources[0]), last + 1
            source = text[start:end] if text[start:end] in sources else sources[0]
            is_other_word = source.isupper() and len(source) <= _LONGEST_ACRONYM and source != text[start:end]
            ending = _ENDINGS.match(text, end)
            whole = end if is_word_edge(text, end) or not ending else ending.end()
            if is_word_edge(text, start) and is_word_edge(text, whole) and not is_other_word:
                found.append((end - start, start, whole if text[start].isascii() else end, self._forms[source]))
        taken, chosen = set[int](), []
        for _, start, end, term in sorted(found, key=lambda one: -one[0]):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                chosen.append((start, end, term))
        return iter(sorted(chosen))

    @cached_property
    def _forms(self) -> dict[str, str]:
        """Also the inflections that change a term's own letters, as "directories" does."""
        changed = (_RAISED_VOWEL.sub("ى", _FINAL_Y.sub("ies", source)) for source in self)
        return dict(zip(changed, self.values(), strict=True)) | self

    @cached_property
    def _automaton(self) -> Any:
        import ahocorasick

        automaton = ahocorasick.Automaton()
        for source in self._forms:
            automaton.add_word(lowered(source), (*automaton.get(lowered(source), ()), source))
        automaton.make_automaton()
        return automaton


def _bare(term: str) -> str:
    """Tibetan dictionaries end each term in a tsheg or a shad."""
    return " ".join(filter(None, term.strip().split(" "))).rstrip("་། ")


def lowered(text: str) -> str:
    """In lower case, of the same length, and with one kind of apostrophe."""
    return text.replace("İ", "i").replace("’", "'").lower()


def is_word_edge(text: str, place: int) -> bool:
    """In a script without spaces, every place is one."""
    pair = text[max(place - 1, 0) : place + 1]
    if len(_IN_A_WORD.findall(pair)) < 2 or _UNSPACED.search(pair):
        return True
    return pair[0].isascii() != pair[1].isascii() and max(pair) > "\u0600"  # two scripts meet
