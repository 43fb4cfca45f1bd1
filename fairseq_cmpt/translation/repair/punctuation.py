"""Keeps the source script's punctuation out of a translation, in the parts that no model reads."""

import re
from functools import cache

from fairseq_cmpt.text.languages import scripts_of
from fairseq_cmpt.translation.repair.marking import MARKS

# By script: its own signs, and the plain ones of the same meaning.
_SIGNS = {"Arab": ("،؛؟۔", ",;?."), "Mong": ("᠂᠃᠄", ",.:"), "Hani": ("，。：；！？、", ",.:;!?,")}
# A shad may end a sentence, a clause or a label, so nothing stands for it. Nor for the ornament that opens a text.
_TIBETAN = "(?:༄[༅། ]*|[་།༎༔]+)"
_TIBETAN_BETWEEN_WORDS = re.compile(rf"(?<=[\d{MARKS}]){_TIBETAN}(?=[\d{MARKS}])")


def in_own_punctuation(text: str, language: str) -> str:
    """`text` is a part of the source without words, and `language` the translation's."""
    if text.isascii() or not (scripts := scripts_of(language)):
        return text
    if "Tibt" not in scripts:
        text = re.sub(_TIBETAN, "", _TIBETAN_BETWEEN_WORDS.sub(" ", text))
    return text.translate(_replacements(scripts))


@cache
def _replacements(scripts: tuple[str, ...]) -> dict[int, str]:
    def meanings(script: str) -> list[tuple[str, str]]:
        return list(zip(*_SIGNS.get(script, ("", "")), strict=True))

    own = {plain: sign for sign, plain in reversed(meanings(scripts[0]))}
    foreign = (pair for script in _SIGNS if script not in scripts for pair in meanings(script))
    return {ord(sign): own.get(plain, plain) for sign, plain in foreign}
