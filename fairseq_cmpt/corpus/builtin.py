"""The demo's corpus: dates, names and quantities in five languages, from Unicode CLDR through Babel."""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from babel import Locale
from babel.dates import format_date
from babel.units import format_unit

from fairseq_cmpt.text.languages import is_wrong_script

PIVOT = "zh"
# CLDR's plain `mn` is Cyrillic.
LOCALES = {"zh": "zh", "bo": "bo", "en": "en", "mn": "mn_Mong_MN", "ug": "ug"}

_DATES = {"train": 2500, "valid": 40, "test": 100}
_FIRST_DAY, _DAYS = date(1900, 1, 1), 200 * 365
_UNITS = ["duration-day", "duration-hour", "duration-year", "length-meter", "mass-kilogram", "volume-liter"]

Entry = dict[str, str]  # one meaning, in the languages that have it


def write_builtin_corpus(folder: Path, seed: int = 1) -> None:
    """Writes the demo's corpus. Valid and test hold only dates, none of which occurs in training in any language."""
    rng = random.Random(seed)
    locales = {language: Locale.parse(name) for language, name in LOCALES.items()}
    days = iter(rng.sample(range(_DAYS), sum(_DATES.values())))
    for split, count in _DATES.items():
        entries = [_date(next(days), rng.choice(["full", "long"]), locales) for _ in range(count)]
        if split == "train":
            entries += [*_names(locales), *_quantities(locales, rng)]
        for language in sorted(locales.keys() - {PIVOT}):
            usable = [entry for entry in entries if _is_native(entry, language) and _is_native(entry, PIVOT)]
            for side in (language, PIVOT):
                text = "".join(entry[side] + "\n" for entry in usable)
                (folder / f"{split}.{language}-{PIVOT}.{side}").write_text(text, encoding="utf-8")


def _date(day: int, width: str, locales: dict[str, Locale]) -> Entry:
    return {code: format_date(_FIRST_DAY + timedelta(day), width, locale) for code, locale in locales.items()}


def _names(locales: dict[str, Locale]) -> Iterator[Entry]:
    for kind in ("territories", "languages"):
        for key in sorted(getattr(locales[PIVOT], kind)):
            yield {code: getattr(locale, kind).get(key, "") for code, locale in locales.items()}


def _quantities(locales: dict[str, Locale], rng: random.Random) -> Iterator[Entry]:
    for unit in _UNITS:
        for amount in rng.sample(range(2, 1000), 40):
            yield {code: format_unit(amount, unit, locale=locale) for code, locale in locales.items()}


def _is_native(entry: Entry, language: str) -> bool:
    """False where CLDR has no entry, or falls back to another script, as in Tibetan "12 kg"."""
    return bool(entry[language]) and not is_wrong_script(entry[language], language)
