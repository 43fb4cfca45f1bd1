"""Folds other spellings of a text into the usual one: invisible marks, presentation forms, digits and capitals."""

import re
import unicodedata
from collections.abc import Callable, Container, Sequence
from functools import cache

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.languages import identify, profile_of, scripts_of
from fairseq_cmpt.text.scripts import merged, script_of
from fairseq_cmpt.text.variants import Spelling

# Soft hyphens, zero-width spaces, and marks of direction. The two joiners are not here: some scripts need them.
INVISIBLE = "\u00ad\u034f\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
_VARIANTS = {**dict.fromkeys(INVISIBLE, ""), "\u2011": "-", **merged("variants")}
_IF_UNKNOWN = {"\u200c": "", "\u200d": "", "’": "'", "'": "’", "‘": "'", "“": '"', "”": '"', "…": "...", "\u2010": "-"}
_IF_UNKNOWN |= merged("fallbacks")
_SPACES = re.compile("  +")

LETTER = re.compile(r"[^\W\d_]")
CAPITALS = "[A-ZÀ-ÖØ-ÞΆ-ΫЀ-Я]"
_TWO_CAPITALS = re.compile(CAPITALS * 2)
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]+(?:['’][^\W\d_]+)?(?![^\W_])")
_LONGEST_ACRONYM = 4
_MOST_STRAY_PIECES = 0.1  # a vocabulary with a larger share in the other spelling was trained on that too


def fold(text: str) -> str:
    """Returns the usual spelling of a text. Digits and capitals stay, as a model must write them too."""
    if text.isascii():
        return text
    if _any_variant().search(text):
        text = text.translate(_variant_table())
    text = unicodedata.normalize("NFC", text)
    return tibetan.join_syllables(text) if tibetan.TSHEG in text else text


def spellings_of(language: str) -> tuple[Spelling, ...]:
    """What folds this language's text into each of its usual spellings. Chinese that is named traditional stays so."""
    known = identify(language)
    return profile_of(language).spellings.get(known.base, ()) if known.script != "Hant" else ()


def conversion_into(language: str) -> str | None:
    """OpenCC's conversion of simplified Chinese into this language, if it is Chinese in traditional characters."""
    base, script, region, _ = identify(language)
    return ("s2hk" if region in ("HK", "MO") else "s2tw") if (base, script) == ("zh", "Hant") else None


def spelling_of_corpus(language: str, sample: Sequence[str]) -> Spelling:
    """Folds a few lines into the spelling of the many. A corpus that is mostly in another spelling keeps it."""
    changed = {fold: sum(fold(line) != line for line in sample) for fold in spellings_of(language)}
    usual = min(changed, key=changed.__getitem__, default=str)
    return usual if changed.get(usual, 0) < len(sample) / 2 else str


def spelling_of_model(language: str, pieces: Sequence[str]) -> Spelling:
    """Folds text for a model whose text in this language had these pieces. What it learnt to read stays."""
    if fitted := profile_of(language).spelling_of_pieces:
        return fitted(pieces)
    (usual,), scripts = spellings_of(language), scripts_of(language)
    # Any stray character gets a piece, so only the longer ones show what is common.
    longer = [piece for piece in pieces if len(piece.strip()) > 1 and script_of(piece[-1]) in scripts]
    folded = usual("\n".join(longer)).split("\n")
    others = [{*piece} - {*one} for piece, one in zip(longer, folded, strict=False) if one != piece]
    if len(others) > _MOST_STRAY_PIECES * len(longer):
        return str
    if not (learnt := "".join(set().union(*others))):
        return usual
    unlearnt = re.compile(f"[^{learnt}]+")
    return lambda text: unlearnt.sub(lambda run: usual(run[0]), text)


class Speller(dict[int, str]):
    """Respells text for one model. An unusual spelling stays if the model knows it, but not the usual one."""

    def __init__(self, alphabet: Container[str], own_digits: Container[str], spaces_tibetan: bool) -> None:
        self._alphabet, self._own_digits = alphabet, own_digits
        self._joins_syllables = tibetan.TSHEG in alphabet and not spaces_tibetan

    def respell(self, text: str) -> str:
        if not text.isascii():
            text = tibetan.without_honorifics(text).translate(self)
            if not unicodedata.is_normalized("NFC", text):
                text = unicodedata.normalize("NFC", text).translate(self)
            text = tibetan.join_syllables(text) if self._joins_syllables else text
        elif "'" in text:
            text = text.translate(self)
        return _SPACES.sub(" ", text) if "  " in text else text

    def __missing__(self, code: int) -> str:
        character, usual = chr(code), _usual(chr(code))
        if character in self._alphabet:
            choices = [] if character in self._own_digits else [usual]
            spelled = next(filter(self._knows, choices), character)
        else:
            choices = [usual, unicodedata.normalize("NFD", usual), _IF_UNKNOWN.get(character, usual)]
            spelled = next(filter(self._knows, choices), usual)
        return self.setdefault(code, spelled)

    def _knows(self, text: str) -> bool:
        return all(character in self._alphabet or character == " " for character in text)


def in_ordinary_case(text: str, pieces: Callable[[str], int]) -> str:
    """Lowers words that are in capitals for emphasis, if the model knows them in fewer `pieces` that way."""
    if not _TWO_CAPITALS.search(text):
        return text
    is_all_capitals, first = all(map(str.isupper, filter(str.isalpha, text))), _WORD.search(text)

    def lowered(match: re.Match[str]) -> str:
        word = match[0]
        if not word.isupper() or word == "I" or not (is_all_capitals or len(word) > _LONGEST_ACRONYM):
            return word
        usual, name = word.lower(), word.capitalize()
        if (first and first.start() == match.start()) or (pieces(name) == 1 and pieces(usual) > 2):
            usual = name
        if pieces(usual) == 1 and (is_all_capitals or pieces(word) > 3):
            return usual
        return usual if is_all_capitals and pieces(usual) < pieces(word) + (len(word) > _LONGEST_ACRONYM) else word

    return _WORD.sub(lowered, text)


def _usual(character: str) -> str:
    if character in _VARIANTS:
        return _VARIANTS[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.category(character) == "Zs" and character != "\u202f":  # U+202F joins a Mongolian suffix
        return " "
    is_styled = unicodedata.decomposition(character).startswith(("<wide>", "<font>")) or "ﬀ" <= character <= "ﬆ"
    return unicodedata.normalize("NFKC", character) if is_styled and character.isalpha() else character


@cache
def _any_variant() -> re.Pattern[str]:
    return re.compile(f"[{re.escape(''.join(_VARIANTS))}]")


@cache
def _variant_table() -> dict[int, str]:
    return str.maketrans(_VARIANTS)
