"""The user's own terms, and where a source has them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from fairseq_cmpt.text.punctuation import CLAUSE_STOPS
from fairseq_cmpt.text.scripts import any_of, characters_of, is_unspaced
from fairseq_cmpt.text.spellings import fold

_LONGEST_ACRONYM = 4
_FINAL_Y = re.compile("(?<=[a-z][^aeiou ])y$")
# Before a suffix, the last ا or ە of a longer Uyghur word becomes ى.
_RAISED_VOWEL = re.compile("(?<=[\u0620-\u06d5]{3})[اە](?=[^اەوۇۆۈېى ]?$)")
_ENDINGS = re.compile(any_of("term_ending"))


class Glossary(dict[str, str]):
    """By source term, the term to write."""

    def __init__(self, terms: Mapping[str, str] | None = None) -> None:
        cleaned = ((_bare(fold(source)), _bare(target)) for source, target in (terms or {}).items())
        super().__init__((source, target) for source, target in cleaned if source and target)
        self._respelled: dict[tuple[Callable[[str], str], ...], Glossary] = {}

    def respelled(self, spellings: Sequence[Callable[[str], str]]) -> "Glossary":
        """With each term also as it is spelled for a model."""
        if (key := tuple(spellings)) not in self._respelled:
            others = {spelling(source): target for spelling in spellings for source, target in self.items()}
            self._respelled[key] = self if others.keys() <= self.keys() else Glossary(others | self)
        return self._respelled[key]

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
    def of_targets(self) -> "Glossary":
        """Keeps the terms that a first step has written through a second one."""
        return Glossary({target: target for target in self.values()})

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
    return " ".join(filter(None, term.strip().split(" "))).rstrip(f"{characters_of('joiners')}{CLAUSE_STOPS} ")


def lowered(text: str) -> str:
    """In lower case, of the same length, and with one kind of apostrophe."""
    return text.replace("İ", "i").replace("’", "'").lower()


def is_word_edge(text: str, place: int) -> bool:
    """In a script without spaces, every place is one."""
    pair = text[max(place - 1, 0) : place + 1]
    if len(pair) < 2 or not all(map(is_in_a_word, pair)) or any(map(is_unspaced, pair)):
        return True
    return pair[0].isascii() != pair[1].isascii() and max(pair) > "\u0600"  # two scripts meet


def is_in_a_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"
