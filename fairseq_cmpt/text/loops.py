"""Finds where a translation goes round in circles, and tells that from repetition that its source has too."""

import re

from fairseq_cmpt.text.spellings import LETTER

_REPEATS = [re.compile(r"(.)\1{2,}"), re.compile(r"(.{2,60}?)\1{2,}")]
_ANY_REPEAT = re.compile(r"(.{1,60})\1\1")
_LONG_REPEAT = re.compile(r"(.{61,400}?)\1+")  # slow, so it is only for a translation that never ended
_PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~«»،؛؟་-༔᠀-᠉\u2010-\u2027\u3001-\u301f！-／：-？]+")
# Only with a comma, since many languages double a syllable or a word without meaning it twice.
_SAID_TWICE = re.compile(r"(?<!\w)([^\W\d]{2,30})[,،，、᠂] ?\1(?!\w)")
_LONGEST_NUMBER = 12


def without_loops(text: str, source: str, never_ended: bool = False) -> str:
    """`text` with each loop cut to one round, or to as many as something comes in a row in `source`."""
    patterns = [*_REPEATS, _LONG_REPEAT] if never_ended else _REPEATS
    padded, allowed = text + " ", 0  # the last round of a loop of words lacks its space
    if not (never_ended or _ANY_REPEAT.search(padded)):
        return text
    while loop := next(
        (one for form in patterns for one in form.finditer(padded) if _is_loop(one, source, allowed)), None
    ):
        if not allowed:
            allowed = _most_repeats(source)
            continue
        unit, rest = loop[1], padded[loop.end() :]
        is_followed_by_last_round = len(unit) > 1 and rest.startswith(_PUNCTUATION.sub(" ", unit).strip() or unit)
        if not is_followed_by_last_round and unit.startswith(rest.rstrip()):  # a round that the end cut short
            rest = " "
        rounds = allowed - is_followed_by_last_round if LETTER.search(unit) else 1
        padded = padded[: loop.start()] + unit * rounds + rest
    return text if padded == text + " " else padded.strip()


def _is_loop(repeat: re.Match[str], source: str, allowed: int) -> bool:
    unit, rounds = repeat[1], len(repeat[0]) // len(repeat[1])
    if not LETTER.search(unit):
        is_long = len(repeat[0]) > _LONGEST_NUMBER if any(map(str.isdecimal, unit)) else rounds > 6 // len(unit)
        return is_long and repeat[0].strip() not in source
    # www and XXIII are words.
    return rounds > max(allowed, 3 * (len(unit) == 1 and _has_case(unit))) and repeat[0].strip() not in source


def _most_repeats(source: str) -> int:
    words = _PUNCTUATION.sub(" ", source.casefold()) + " "
    repeats = (repeat for pattern in _REPEATS for repeat in pattern.finditer(words) if LETTER.search(repeat[1]))
    rounds = (len(one[0]) // len(one[1]) for one in repeats if len(one[1]) > 1 or not _has_case(one[1]))
    return max(rounds, default=2 if _SAID_TWICE.search(source.casefold()) else 1)


def _has_case(letter: str) -> bool:
    return letter.lower() != letter.upper()
