"""What Unicode's CLDR knows of a language's numbers, through Babel. A language that it lacks gets empty answers."""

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


@cache
def month_names(month: int, language: str) -> set[str]:
    """In lower case, and without a final stop or tsheg."""
    if not (locale := locale_of(language)):
        return set()
    widths = (forms[width] for forms in locale.months.values() for width in ("wide", "abbreviated"))
    return {names[month].casefold().rstrip("." + characters_of("joiners")) for names in widths}


@cache
def currency_names(sign: str, language: str) -> set[str]:
    """The stems of the words that name a currency with this sign, like "doll" and 美元 for $."""
    english, locale = locale_of("en"), locale_of(language)
    if not (english and locale):
        return set()
    codes = [code for code, symbol in english.currency_symbols.items() if symbol.endswith(sign.removeprefix("US"))]
    words = (word for code in codes for word in locale.currencies.get(code, "").casefold().replace("-", " ").split())
    return {word[:_STEM] for word in words if len(word) >= _STEM or not word.isascii()}


@cache
def writes_per_cent_first(language: str) -> bool:
    """As Turkish does, and as right-to-left text is often typed: %20."""
    locale = locale_of(language)
    return is_right_to_left(language) or bool(locale and "%" in locale.percent_formats[None].prefix[0])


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
