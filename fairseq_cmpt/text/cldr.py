"""What Unicode's CLDR knows of a language's numbers, through Babel. A language that it lacks gets empty answers."""

import re
from functools import cache
from typing import TYPE_CHECKING

from fairseq_cmpt.text.languages import identify, is_right_to_left
from fairseq_cmpt.text.scripts import characters_of

if TYPE_CHECKING:
    from babel import Locale

_STEM = 4  # letters of a currency's name that stay when it is inflected
_COUNTS = (*range(1, 200), 0)


@cache
def locale_of(language: str) -> "Locale | None":
    from babel import Locale, localedata

    base, script, *_ = identify(language)
    return next((Locale.parse(code) for code in (f"{base}_{script}", base) if localedata.exists(code)), None)


def months_in(text: str, language: str) -> set[int]:
    """The numbers of the months that `text` names."""
    return {month for month, names in _month_patterns(language).items() if names.search(text)}


@cache
def _month_patterns(language: str) -> dict[int, re.Pattern[str]]:
    locale, patterns = locale_of(language), {}
    widths = [forms[width] for forms in locale.months.values() for width in ("wide", "abbreviated")] if locale else []
    for month in range(1, 13) if widths else ():
        names = (re.escape(one[month].rstrip("." + characters_of("joiners"))) for one in widths)
        patterns[month] = re.compile(rf"(?i)(?<![a-z\d])(?:{'|'.join(names)})(?![a-z])")
    return patterns


@cache
def currency_names(sign: str, language: str) -> set[str]:
    """The stems of the words that name a currency with this sign, like "doll" and 美元 for $."""
    english, locale = locale_of("en"), locale_of(language)
    if not (english and locale):
        return set()
    codes = [
        code
        for code, symbol in english.currency_symbols.items()
        if symbol.removeprefix("CN") == sign.removeprefix("US")
    ]
    words = (word for code in codes for word in locale.currencies.get(code, "").casefold().replace("-", " ").split())
    return {word[:_STEM] for word in words if len(word) >= _STEM or not word.isascii()}


@cache
def writes_per_cent_first(language: str) -> bool:
    """As Turkish does, and as right-to-left text is often typed: %20."""
    locale = locale_of(language)
    return is_right_to_left(language) or bool(locale and "%" in locale.percent_formats[None].prefix[0])


@cache
def decimal_signs(languages: tuple[str, ...]) -> str:
    """Those that any of the languages writes before a fraction."""
    locales = [locale_of(language) for language in languages] or [None]
    return "".join(locale.number_symbols["latn"]["decimal"] if locale else ".," for locale in locales)


def powers_of_ten(language: str) -> dict[str, int]:
    """By word, in lower case: "millionen" is 6."""
    locale = locale_of(language)
    return {
        word: len(amount) - pattern.pattern.count("0")
        for patterns in (locale.compact_decimal_formats["long"].values() if locale else ())
        for amount, pattern in patterns.items()
        if len(word := pattern.suffix[0].strip().lower()) > 1 or word > "\u3000"
    }


@cache
def plural_counts(language: str, is_ordinal: bool = False) -> dict[str, list[int]]:
    """By plural category, the whole numbers under 200 that take it. Zero comes last."""
    counts: dict[str, list[int]] = {}
    if locale := locale_of(language):
        for count in _COUNTS:
            counts.setdefault((locale.ordinal_form if is_ordinal else locale.plural_form)(count), []).append(count)
    return counts
