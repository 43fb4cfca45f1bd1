"""The punctuation of all scripts, grouped by meaning, and its conversion from one script to another."""

import re
from functools import cache

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.languages import profile_of, scripts_of, sentence_separator
from fairseq_cmpt.text.scripts import SCRIPTS, characters_of, merged, signs_meaning

SURE_STOPS = signs_meaning(".!?")  # unlike the plain ones, these end no abbreviation
CLAUSE_STOPS = characters_of("clause_stops")
STOPS = f".!?{SURE_STOPS}{CLAUSE_STOPS}"
PAUSES = signs_meaning(",;:")
CLOSING = "\"'”’»）)」』】"
QUESTION_MARKS = ("?", *signs_meaning("?"))
PLAIN_SIGNS = str.maketrans(merged("signs") | {"…": "...", "’": "'", "‘": "'", "“": '"', "”": '"'})
_MEANINGS = merged("signs") | dict.fromkeys(CLAUSE_STOPS, ".")
_WORD = r"[\d\U000f0000-\U0010ffff]"  # a number, or a hidden span
_TIBETAN_BETWEEN_WORDS = re.compile(f"(?<={_WORD})(?:{tibetan.ORNAMENT})(?={_WORD})")


def in_own_punctuation(text: str, language: str) -> str:
    """Converts `text`, a part of a source that has no words, to the punctuation of the target `language`."""
    if text.isascii() or not (scripts := scripts_of(language)):
        return text
    if "Tibt" not in scripts:
        text = re.sub(tibetan.ORNAMENT, "", _TIBETAN_BETWEEN_WORDS.sub(" ", text))
    return text.translate(_replacements(language))


def own_sign(sign: str, language: str) -> str:
    """Returns the language's own sign for a stop or a pause of any script."""
    script, plain = profile_of(language), _MEANINGS.get(sign, sign)
    return script.clause_stops[:1] or script.sign_for(plain)


def between_sentences(written: str, stop: str, language: str) -> str:
    """What follows a translation that ends in the character `written`, where its source ended in `stop`."""
    if separator := sentence_separator(language):
        return separator
    # Without spaces, only punctuation keeps two sentences apart.
    if (written.isalnum() or written in ("}", ">", "%")) and stop in (",", *STOPS):
        return own_sign(stop, language)
    return " " * (written.isascii() or written.isalnum())


@cache
def _replacements(language: str) -> dict[int, str]:
    foreign = (one.signs.items() for code, one in SCRIPTS.items() if code not in scripts_of(language))
    own = profile_of(language)
    return {ord(sign): own.sign_for(plain) for signs in foreign for sign, plain in signs if not sign.isascii()}
