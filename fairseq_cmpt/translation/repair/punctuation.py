"""Keeps the source script's punctuation out of a translation, in the parts that no model reads."""

import re
from functools import cache

from fairseq_cmpt.text.languages import scripts_of
from fairseq_cmpt.translation.repair.marking import MARKS

# By script: its own signs, and the plain ones of the same meaning.
_SIGNS = {"Arab": ("،؛؟۔", ",;?."), "Mong": ("᠂᠃᠄", ",.:"), "Hani": ("，。：；！？、", ",.:;!?,")}
_MEANINGS = {sign: plain for signs in _SIGNS.values() for sign, plain in zip(*signs, strict=True)}
_URDU_STOP = "۔"  # Uyghur texts have it at times, but the plain stop is the right one
SHADS = "།༎༔"
FULL_STOPS = ".!?" + "".join(sign for sign, plain in _MEANINGS.items() if plain in ".!?") + SHADS
# A shad may end a sentence, a clause or a label, so nothing stands for it. Nor for the ornament that opens a text.
_TIBETAN = f"(?:༄[༅། ]*|[་{SHADS}]+)"
_TIBETAN_BETWEEN_WORDS = re.compile(rf"(?<=[\d{MARKS}]){_TIBETAN}(?=[\d{MARKS}])")


def in_own_punctuation(text: str, language: str) -> str:
    """`text` is a part of the source without words, and `language` the translation's."""
    if text.isascii() or not (scripts := scripts_of(language)):
        return text
    if "Tibt" not in scripts:
        text = re.sub(_TIBETAN, "", _TIBETAN_BETWEEN_WORDS.sub(" ", text))
    return text.translate(_replacements(scripts))


def own_stop(stop: str, language: str) -> str:
    """How the language writes one of the `FULL_STOPS`."""
    scripts, plain = scripts_of(language), "." if stop in SHADS else _MEANINGS.get(stop, stop)
    return "།" if "Tibt" in scripts else _own_signs(scripts).get(plain, plain)


@cache
def _own_signs(scripts: tuple[str, ...]) -> dict[str, str]:
    """By meaning. Korean has Chinese characters among its scripts, but not their signs."""
    if not scripts or scripts[0] not in _SIGNS:
        return {}
    signs, _ = _SIGNS[scripts[0]]
    return {_MEANINGS[sign]: sign for sign in reversed(signs) if sign != _URDU_STOP}


@cache
def _replacements(scripts: tuple[str, ...]) -> dict[int, str]:
    own = _own_signs(scripts)
    foreign = "".join(signs for script, (signs, _) in _SIGNS.items() if script not in scripts)
    return {ord(sign): own.get(_MEANINGS[sign], _MEANINGS[sign]) for sign in foreign}
