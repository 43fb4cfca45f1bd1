"""The other ways in which people type Uyghur, Mongolian and Chinese. Each rule is right for one language only."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache, partial
from typing import Any

Spelling = Callable[[str], str]

_VOWELS, _HAMZA = "اەوۇۆۈېى", "ئ"
_LOOKALIKES = str.maketrans("کڪڧہ", "ككفه")
# Arabic and Persian keyboards have one letter for what Uyghur writes as a vowel or as a consonant.
_VOWEL_OR_CONSONANT = {"ه": "ەھ", "ی": "ىي", "ي": "ىي"}
_ARABIC_WORD = re.compile("[\u0620-\u06d5\u200c]+")
_NO_UYGHUR = re.compile("[أإةثحذصضطظع\u064b-\u0652]")

_SELECTOR = "[\u180b-\u180d\u180f]"  # of a letter's shape
_MONGOLIAN = "[\u180b-\u180d\u180f\u1820-\u18aa]"
# Case, reflexive and plural suffixes, which are written apart from their stem.
_SUFFIXES = (
    "ᠶᠢᠨ ᠤᠨ ᠦᠨ ᠤ ᠦ ᠶᠢ ᠢ ᠳᠤ ᠳᠦ ᠲᠤ ᠲᠦ ᠳᠤᠷ ᠳᠦᠷ ᠲᠤᠷ ᠲᠦᠷ ᠠᠴᠠ ᠡᠴᠡ ᠪᠠᠷ ᠪᠡᠷ ᠢᠶᠠᠷ ᠢᠶᠡᠷ "
    "ᠪᠠᠨ ᠪᠡᠨ ᠢᠶᠠᠨ ᠢᠶᠡᠨ ᠲᠠᠢ ᠲᠡᠢ ᠤᠳ ᠦᠳ ᠨᠤᠭᠤᠳ ᠨᠦᠭᠦᠳ"
)
_SUFFIX = "|".join("".join(f"{letter}{_SELECTOR}*" for letter in suffix) for suffix in _SUFFIXES.split())
_BEFORE_A_SUFFIX = f"(?=(?:{_SUFFIX})(?!{_MONGOLIAN}))"
SUFFIX_SEPARATOR = re.compile(f"(?<={_MONGOLIAN})[ \u180e]{_BEFORE_A_SUFFIX}")
_JOINER = re.compile(f"[\u180e\u202f]{_BEFORE_A_SUFFIX}")
_JOINER_OR_SPACE = re.compile(f"(?:[\u180e\u202f]|(?<![᠂᠃᠄,.:;!?]) ){_BEFORE_A_SUFFIX}")
_SPACED_GENITIVE = " ᠶᠢᠨ"  # no word begins so, and so this piece shows that a model read suffixes after spaces
_LAST_VOWEL = re.compile(f"\u202f(?=[ᠠᠡ](?!{_MONGOLIAN}))")
_MONGOLIAN_PIECE = re.compile(f" ?(?:{_MONGOLIAN}|[\u180e\u202f])+")
_MONGOLIAN_WORD = re.compile(f"[ \u180e\u202f]?{_MONGOLIAN}(?:{_MONGOLIAN}|[\u180e\u202f]){{0,200}}")
_UNKNOWN_COST = 3  # the pieces of a character that is written as bytes

_KANA = re.compile("[\u3041-\u30fa]")


def in_uyghur_letters(text: str) -> str:
    """Replaces Arabic and Persian letters by the Uyghur ones that they stand for. A quoted Arabic word stays."""
    doubtful = "هی" if "ى" in text or "ی" in text else "هي"

    def respelled(found: re.Match[str]) -> str:
        if _NO_UYGHUR.search(found[0]):
            return found[0]
        word = found[0].translate(_LOOKALIKES).replace("ه\u200c", "ە")
        for place, letter in enumerate(word):
            if letter in doubtful:
                meant = _VOWEL_OR_CONSONANT[letter][_is_consonant(word[:place], word[place:], doubtful)]
                word = word[:place] + meant + word[place + 1 :]
        return word

    return _ARABIC_WORD.sub(respelled, text) if re.search(f"[{doubtful}کڪڧہ]", text) else text


def _is_consonant(before: str, rest: str, doubtful: str) -> bool:
    """In Uyghur, no word begins with a bare vowel, no two vowels meet, and no h or y lies between consonants."""
    if not before or before[-1] in _VOWELS:
        return True
    if before[-1] == _HAMZA:
        return False
    run = rest[: len(rest) - len(rest.lstrip(doubtful))]
    is_before_a_vowel = rest[len(run) :].startswith(tuple(_VOWELS))
    if len(run) == 2 and run[1] == "ه" and not is_before_a_vowel:  # as in مەرھەمەت, but not in مەھسۇلات
        return any(letter in _VOWELS for letter in before)
    return len(run) == 1 and is_before_a_vowel


def joining_suffixes_by(joiner: str, spaces_too: bool = True) -> Spelling:
    """Unicode has advised U+202F before a Mongolian suffix, and now advises U+180E. Many people type a space."""
    return partial((_JOINER_OR_SPACE if spaces_too else _JOINER).sub, joiner)


def mongolian_as_in(pieces: Iterable[str]) -> Spelling:
    """Gives text the joiner of these pieces, and their selectors if it has none. The commonest must come first."""
    typed = dict.fromkeys(filter(_MONGOLIAN_PIECE.fullmatch, pieces))
    joiners = set(_JOINER.findall("\n".join(typed)))
    knows_spaces = _SPACED_GENITIVE in map(_bare_mongolian, typed)
    joined = joining_suffixes_by(joiners.pop(), spaces_too=not knows_spaces) if len(joiners) == 1 else str
    has_selectors = any(re.search(_SELECTOR, piece) for piece in typed)
    known: dict[str, str] = {}
    suffixes: dict[str, str] = {}  # their selectors do not suit a word that only begins like them
    for piece in typed:
        bare = _bare_mongolian(piece)
        (suffixes if bare[:1] == " " and bare[1:] in _SUFFIXES.split() else known).setdefault(bare, piece)
    for suffix in _SUFFIXES.split():  # it may know one only after a space, or only after a joiner
        if piece := suffixes.get(f" {suffix}") or known.get(f"\u202f{suffix}", ""):
            suffixes[f" {suffix}"] = piece
            known.setdefault(f"\u202f{suffix}", piece)
    longest = max(map(len, typed), default=0)

    def cut(word: str, table: Container[str]) -> Iterator[str]:
        while word:
            yield (start := next((word[:size] for size in range(longest, 1, -1) if word[:size] in table), word[0]))
            word = word[len(start) :]

    def cost(word: str) -> int:
        return sum(1 if part in typed else _UNKNOWN_COST for part in cut(word, typed))

    def respelled(word: re.Match[str]) -> str:
        bare = _bare_mongolian(word[0])
        usual = suffixes.get(bare) or "".join(known.get(part, part) for part in cut(bare, known))
        return min(word[0], usual, key=cost)  # in a tie, it stays as it was typed

    def spelling(text: str) -> str:
        text = joined(text)
        if not known or (has_selectors and re.search(_SELECTOR, text)):
            return text
        return _MONGOLIAN_WORD.sub(respelled, f" {text}").removeprefix(" ")

    return spelling


def _bare_mongolian(text: str) -> str:
    return _LAST_VOWEL.sub("\u180e", re.sub(_SELECTOR, "", text).replace("\u180e", "\u202f"))


def in_simplified_characters(text: str) -> str:
    """Japanese stays. So does a character like 著, which is simplified too, unless others show the text traditional."""
    if _KANA.search(text) or converted(text, "t2s") == text:
        return text
    return converted(text, "tw2s")


def converted(text: str, conversion: str) -> str:
    """By one of OpenCC's conversions, which keep a text's length."""
    return re.sub("[\u3400-\u9fff\U00020000-\U0003ffff]+", lambda run: _converter(conversion).convert(run[0]), text)


@cache
def _converter(conversion: str) -> Any:
    import opencc

    return opencc.OpenCC(conversion)
