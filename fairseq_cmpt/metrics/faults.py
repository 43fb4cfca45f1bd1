"""Faults in a translation that a score hides. Each is a rule of thumb, and is judged beside the reference."""

from collections import Counter
from collections.abc import Sequence

import regex

from fairseq_cmpt.text.languages import is_wrong_script
from fairseq_cmpt.text.loops import loops
from fairseq_cmpt.text.numbers import compare_numbers
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS
from fairseq_cmpt.text.scripts import characters_of

FAULTS = {
    "loop": "Loops",
    "cut_off": "Cut off",
    "numbers": "Altered numbers",
    "wrong_script": "Wrong script",
    "empty": "Empty",
}
_ENDS_A_SENTENCE = regex.compile(rf"(?r)\p{{Sentence_Terminal}}[\p{{P}}\s]*$|[{CLAUSE_STOPS}]\s*$")
_ENDS_IN_A_WORD = regex.compile(rf"(?r)[\p{{L}}\p{{M}}\p{{N}}{characters_of('joiners')}]\s*$")
_SHORTEST_TO_HALVE = 20  # a reference of fewer characters may well have a translation of half its length


def faults_of(
    hypothesis: str, reference: str, language: str, source: str | None = None, source_languages: Sequence[str] = ()
) -> list[str]:
    """Returns the keys of `FAULTS` that apply. Loops and numbers are found as the translator's repairs find them."""
    if not hypothesis.strip():
        return ["empty"] if reference.strip() else []
    found = {
        "loop": loops(hypothesis, reference) and loops(hypothesis, source or ""),
        "cut_off": (len(reference) >= _SHORTEST_TO_HALVE and 2 * len(hypothesis) < len(reference))
        or (_ENDS_A_SENTENCE.search(reference) and _ENDS_IN_A_WORD.search(hypothesis)),
        "numbers": _alters_numbers(hypothesis, reference, language, source, source_languages),
        "wrong_script": is_wrong_script(hypothesis, language) and not is_wrong_script(reference, language),
    }
    return [fault for fault, is_there in found.items() if is_there]


def _alters_numbers(
    hypothesis: str, reference: str, language: str, source: str | None, source_languages: Sequence[str]
) -> bool:
    """True if the hypothesis lacks a number that source and reference share, or has one that neither has."""
    from_reference = compare_numbers(reference, hypothesis, (language,), language)
    differs = bool(from_reference.lost or from_reference.added)
    if source is None or not differs:
        return differs
    from_source = compare_numbers(source, hypothesis, source_languages, language)
    only_in_reference = compare_numbers(source, reference, source_languages, language).added
    has_lost = from_source.lost and Counter(from_reference.lost) - Counter(only_in_reference)
    return bool(has_lost or {*from_reference.added} & {*from_source.added})
