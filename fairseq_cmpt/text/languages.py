"""Language codes, and the script that each is written in."""

import re
from functools import cache

import regex
from babel.core import get_global

from fairseq_cmpt.support.errors import UserError

Direction = tuple[str, str]

CODE = r"[a-z][a-z0-9_]*"
# CLDR takes plain `mn` for Cyrillic; here it is the paper's, and Cyrillic Mongolian is `mn_cyrl`.
_OUR_SCRIPTS = {"mn": "Mong"}
_UNICODE_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani",),
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang", "Hani"),
}
_UNSPACED_SCRIPTS = {"Hani", "Thai", "Laoo", "Khmr", "Mymr", "Yiii"}
_LATIN_LETTER = regex.compile(r"\p{Latin}")


def parse_language(text: str) -> str:
    code = str(text).strip().lower()
    if not regex.fullmatch(CODE, code):
        raise UserError(f"{text!r} is no language code; use letters, digits and _, such as zh, bo or mn_cyrl")
    return code


def parse_direction(text: str) -> Direction:
    codes = text.split("-")
    if len(codes) != 2 or parse_language(codes[0]) == parse_language(codes[1]):
        raise UserError(f"{text!r} is no language pair; write two different codes, such as bo-zh")
    return parse_language(codes[0]), parse_language(codes[1])


def parse_directions(text: str) -> list[Direction]:
    return list(dict.fromkeys(parse_direction(item) for item in text.replace(",", " ").split() or [text]))


@cache
def scripts_of(language: str) -> tuple[str, ...]:
    """The Unicode scripts of a language, or none if its code tells nothing."""
    base, *subtags = language.split("_")
    likely = get_global("likely_subtags").get(base) if len(base) == 2 else None
    candidates = [*(tag.title() for tag in subtags), _OUR_SCRIPTS.get(base), likely and likely.split("_")[1]]
    for script in candidates:
        if script in _UNICODE_SCRIPTS:
            return _UNICODE_SCRIPTS[script]
        if script and len(script) == 4 and _is_unicode_script(script):
            return (script,)
    return ()


def one_way(directions: list[Direction]) -> list[Direction]:
    """One direction of each pair."""
    return list({frozenset(direction): direction for direction in directions}.values())


def sentence_separator(language: str) -> str:
    return "" if _UNSPACED_SCRIPTS.intersection(scripts_of(language)[:1]) else " "


def is_wrong_script(text: str, language: str) -> bool:
    """True if other scripts outweigh the language's own.

    Latin names and placeholders are at home in every script, so they count only where nothing else is.
    """
    if not scripts_of(language):
        return False
    own, foreign, maybe_foreign = _letter_patterns(language)
    if maybe_foreign.search(text) and foreign.search(text):
        return len(foreign.findall(text)) > len(own.findall(text))
    return not own.search(text) and bool(_LATIN_LETTER.search(text))


@cache
def _letter_patterns(language: str) -> tuple[regex.Pattern[str], regex.Pattern[str], re.Pattern[str]]:
    own = "".join(rf"\p{{Script={script}}}" for script in scripts_of(language))
    foreign = regex.compile(rf"[^{own}\P{{L}}\p{{Latin}}\p{{Common}}]")
    # Looking up each character's script is slow, so a plain table of ranges clears most lines first.
    at_home = filter(None, foreign.split("".join(map(chr, range(0x10000)))))
    ranges = "".join(f"{re.escape(run[0])}-{re.escape(run[-1])}" for run in at_home)
    return regex.compile(rf"[[{own}]&&\p{{L}}]", regex.VERSION1), foreign, re.compile(f"[^{ranges}]")


def _is_unicode_script(script: str) -> bool:
    try:
        regex.compile(rf"\p{{Script={script}}}")
    except regex.error:
        return False
    return True
