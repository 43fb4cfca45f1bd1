"""Reads Tibetan in Wylie, and Uyghur in Latin letters, for a model that knows them in their own scripts."""

import re
import unicodedata
from collections.abc import Callable

from fairseq_cmpt.text.spans import Kind, find_spans
from fairseq_cmpt.text.tibetan import from_wylie

_CORE = re.compile(r"\S(?:.*\S)?")
_LATIN_LETTER = re.compile("[A-Za-z]")
_NUMBER_OR_ACRONYM = re.compile(r"(\d+(?:[.,]\d+)*|\b[A-Z]{2,}\b)")


def in_own_script(text: str, language: str) -> str:
    """Transliterates text into the script of `language`, a key of `TRANSLITERATIONS`. Protected spans are kept."""

    def converted(run: str) -> str:
        return _CORE.sub(lambda core: TRANSLITERATIONS[language](core[0]), run) if _LATIN_LETTER.search(run) else run

    parts, done = [], 0
    for start, end, kind in find_spans(text):
        if kind is not Kind.NAME:  # Wylie's slashes and underscores look like paths
            parts += [converted(text[done:start]), text[start:end]]
            done = end
    return "".join([*parts, converted(text[done:])])


def _from_latin_uyghur(text: str) -> str:
    from umsc import UgMultiScriptConverter

    text = unicodedata.normalize("NFC", text).translate(str.maketrans("ëË’", "éÉ'"))
    parts = _NUMBER_OR_ACRONYM.split(text.lower() if text.isupper() else text)
    parts[::2] = map(UgMultiScriptConverter("ULS", "UAS"), parts[::2])
    return "".join(parts)


TRANSLITERATIONS: dict[str, Callable[[str], str]] = {"bo": from_wylie, "ug": _from_latin_uyghur}
