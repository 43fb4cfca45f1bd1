"""Faults in a translation that a score hides. Each is a rule of thumb, and is judged beside the reference."""

import unicodedata
from collections import Counter

import regex

from fairseq_cmpt.text.languages import is_wrong_script
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS
from fairseq_cmpt.text.scripts import characters_of

FAULTS = {
    "loop": "Loops",
    "cut_off": "Cut off",
    "numbers": "Altered numbers",
    "wrong_script": "Wrong script",
    "empty": "Empty",
}
_LOOP = regex.compile(r"(.{2,60}?)\1\1")
_LETTER = regex.compile(r"\p{L}")
_NUMBER = regex.compile(r"\d+(?:[.,\u00a0\u202f]\d+)*")
_ENDS_A_SENTENCE = regex.compile(rf"(?r)\p{{Sentence_Terminal}}[\p{{P}}\s]*$|[{CLAUSE_STOPS}]\s*$")
_ENDS_IN_A_WORD = regex.compile(rf"(?r)[\p{{L}}\p{{M}}\p{{N}}{characters_of('joiners')}]\s*$")
_SHORTEST_TO_HALVE = 20  # characters of a reference


def faults_of(hypothesis: str, reference: str, language: str, source: str | None = None) -> list[str]:
    """The keys of `FAULTS` that apply."""
    if not hypothesis.strip():
        return ["empty"] * bool(reference.strip())
    # A reference may spell a number out, or write a month as one.
    wanted = _numbers(reference) if source is None else _numbers(reference) & _numbers(source)
    allowed, written = _numbers(reference) | _numbers(source or ""), _numbers(hypothesis)
    found = {
        "loop": has_loop(hypothesis) and not has_loop(reference),
        "cut_off": (len(reference) >= _SHORTEST_TO_HALVE and 2 * len(hypothesis) < len(reference))
        or (_ENDS_A_SENTENCE.search(reference) and _ENDS_IN_A_WORD.search(hypothesis)),
        "numbers": wanted - written or written.keys() - allowed.keys(),
        "wrong_script": is_wrong_script(hypothesis, language) and not is_wrong_script(reference, language),
    }
    return [fault for fault, is_there in found.items() if is_there]


def has_loop(line: str) -> bool:
    """Whether something with a letter in it comes three times in a row."""
    return any(_LETTER.search(match[1]) for match in _LOOP.finditer(line + " "))


def _numbers(line: str) -> Counter[str]:
    """In any script's digits, and without separators, which differ between languages."""
    digits = (filter(str.isdecimal, number) for number in _NUMBER.findall(line))
    return Counter("".join(str(unicodedata.decimal(digit, 0)) for digit in number).lstrip("0") for number in digits)
