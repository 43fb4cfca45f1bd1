"""Carries a source's other punctuation, case, numbers or placeholders over to an approved translation.

Each step returns None unless its result is sure, and the match is then only shown.
"""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from fairseq_cmpt.text.cldr import locale_of
from fairseq_cmpt.text.languages import profile_of, scripts_of
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, PAUSES, PLAIN_SIGNS, SURE_STOPS
from fairseq_cmpt.text.scripts import characters_of, is_unspaced
from fairseq_cmpt.text.spans import find_spans, is_filled_by_position

_ENDING_SIGNS = f" .!?,;:…{SURE_STOPS}{PAUSES}"
_SILENT_SIGNS = CLAUSE_STOPS + characters_of("joiners")  # a shad ends labels and sentences alike
_SPACE_BESIDE_A_SIGN = re.compile(rf" ?([,;:.!?{CLAUSE_STOPS}]) ?")
_NUMBER, _DIGIT = re.compile(r"(\d+(?:[.,:٫٬]\d+)*)"), re.compile(r"\d")
_PLACEHOLDER = re.compile(r"[%$][^%]+%?|\{+[^{},]*\}+")  # but no ICU choice, which holds words
_SUFFIX = re.compile(r"[-'’\u202f\u180e]?([^\W\d_])")
_ACRONYM = re.compile(r"\b[A-ZЀ-Я]{2,4}\b")
_CASED_SCRIPTS = {"Latn", "Cyrl", "Grek", "Armn"}


class _Parts(NamedTuple):
    texts: list[str]  # around the values
    values: list[str]  # spans and numbers
    ending: str  # the final punctuation

    @classmethod
    def of(cls, text: str, ending_signs: str) -> "_Parts":
        parts, done = list[str](), 0
        for start, end, _ in find_spans(text):
            parts += [*_NUMBER.split(text[done:start]), text[start:end]]
            done = end
        *parts, last = parts + _NUMBER.split(text[done:])
        kept = last.rstrip(ending_signs)
        return cls([*parts[::2], kept], parts[1::2], last[len(kept) :])

    @property
    def wording(self) -> list[str]:
        return [_SPACE_BESIDE_A_SIGN.sub(r"\1", text.translate(PLAIN_SIGNS)).strip().casefold() for text in self.texts]


def adapted(source: str, translation: str, text: str, to: str) -> str | None:
    """Returns the translation of `text`, given that of `source`, if they differ only in what can be carried over."""
    old, new = (_Parts.of(one, _ENDING_SIGNS + _SILENT_SIGNS) for one in (source, text))
    if old.wording != new.wording or not any(map(str.isalpha, "".join(new.texts))):
        return None
    target = _Parts.of(translation, _ENDING_SIGNS)
    texts, values, ending = _texts(old, new, target, to), _values(old, new, target, to), _ending(old, new, target, to)
    if texts is None or values is None or ending is None:
        return None
    return "".join(words + value for words, value in zip(texts, [*values, ending], strict=True))


def _ending(old: _Parts, new: _Parts, target: _Parts, to: str) -> str | None:
    script = profile_of(to)
    silent = dict.fromkeys(map(ord, " " + _SILENT_SIGNS))
    signs = [one.ending.translate(PLAIN_SIGNS).translate(silent) for one in (old, new, target)]
    before, after, written = ("" if script.clause_stops and sign in (".", "!") else sign for sign in signs)
    if before == after:
        return target.ending
    if written != before or "?" in before + after:  # a question has other words in many languages
        return None
    return "".join(map(script.sign_for, after)) if ".." not in after else new.ending.translate(silent)


def _texts(old: _Parts, new: _Parts, target: _Parts, to: str) -> list[str] | None:
    """Returns the translation's words in the new case. Only capitals can be added, as a name must keep its own."""
    before, after = " ".join(old.texts).strip(), " ".join(new.texts).strip()
    is_shouted = any(text.isupper() and not _ACRONYM.fullmatch(text) for text in (before, after))
    if not is_shouted and _ACRONYM.findall(before) != _ACRONYM.findall(after):  # US is not us
        return None
    first, *others = target.texts
    if scripts_of(to) and _CASED_SCRIPTS.isdisjoint(scripts_of(to)):
        return target.texts
    if before.isupper() != after.isupper():
        return [text.upper() for text in target.texts] if after.isupper() else None
    if before[:1].isupper() != after[:1].isupper():
        return [first[:1].upper() + first[1:], *others] if after[:1].isupper() else None
    return target.texts


def _values(old: _Parts, new: _Parts, target: _Parts, to: str) -> list[str] | None:
    """Returns the translation's values. It must hold each changed one as often as its source does."""
    given, wanted, written = ([_with_digits(value, "0") for value in one.values] for one in (old, new, target))
    changes = dict(zip(given, wanted, strict=True))
    if [changes[value] for value in given] != wanted:
        return None
    changes = {before: after for before, after in changes.items() if before != after}
    if any(Counter(given)[value] != written.count(value) for value in changes):
        return None
    if any(map(_NUMBER.fullmatch, changes)) and any(map(_NUMBER.fullmatch, {*written} - {*given})):
        return None  # the translator may have worked that one out, as minutes from hours
    values = list(target.values)
    for place, before in enumerate(written):
        if after := changes.get(before):
            if _PLACEHOLDER.fullmatch(before) and _PLACEHOLDER.fullmatch(after):
                values[place] = after
            elif _agree_alike(before, after, target.texts[place + 1], to):
                values[place] = _with_digits(after, _DIGIT.findall(values[place])[0])
            else:
                return None
    in_order = [[value for value in side if is_filled_by_position(value)] for side in (values, wanted)]
    return values if not changes or in_order[0] == in_order[1] else None


def _agree_alike(before: str, after: str, following: str, to: str) -> bool:
    """True if one number may replace the other: it has the same form and the same plural, and no suffix follows."""
    if (suffix := _SUFFIX.match(following)) and not is_unspaced(suffix[1]):
        return False
    if before.isdecimal() and after.isdecimal():
        locale = locale_of(to) or locale_of("en")  # few languages tell more numbers apart than one and many
        return bool(locale and locale.plural_form(Decimal(before)) == locale.plural_form(Decimal(after)))
    return re.sub(r"\d+", "0", before) == re.sub(r"\d+", "0", after)


def _with_digits(text: str, example: str) -> str:
    """Writes the digits of `text` in the script of the digit `example`."""
    zero = ord(example) - unicodedata.decimal(example)
    return _DIGIT.sub(lambda digit: chr(zero + unicodedata.decimal(digit[0])), text)
