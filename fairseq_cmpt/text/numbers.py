"""Compares the numbers of a source and of its translation by value, in any script's digits.

A difference is only a reason to look: a right translation may turn 20% off into 八折, or 2斤 into 1 kg.
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.cldr import currency_names, decimal_signs, months_in, powers_of_ten
from fairseq_cmpt.text.scripts import any_of, merged
from fairseq_cmpt.text.spans import CURRENCY_SIGN, PREFIXED_SIGN

_NUMBER = re.compile(
    r"""(?<!\d)\d{1,3}(?:[ \u00a0\u202f]\d{3})+(?![.,]?\d) | (?<!\d)\d\d?(?:[:：]\d\d){1,2}(?!\d)
      | \d+(?:[.٫]\d+|[,٬،](?:\d{3}|(?<!\d{5}.)(?<!,\d.)(?<!,\d\d.)\d\d?(?!,\d))(?!\d))*""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:([., ])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_IN_PARTS = re.compile(r"\d\d?(:\d\d)+|\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d\d?|\d{1,3}( \d{3})+")
_SEPARATORS = str.maketrans("٫٬،\u00a0\u202f：", ".,,  :")
_MINUS = re.compile(r"(?:(?<![^\s(=:（：\u3400-\u9fff])(?<!\d )[-−]|负|零下|minus )$")
_PER_CENT_AFTER = re.compile(" ?" + any_of("per_cent_after", "%"))
_PER_CENT_BEFORE = re.compile(any_of("per_cent_before", r"(?<!\d)%") + "$")
_SIGN_BEFORE, _SIGN_AFTER = re.compile(f"({PREFIXED_SIGN}) ?$"), re.compile(rf" ?({CURRENCY_SIGN})(?! ?\d)")
_MONTH_AFTER = re.compile(any_of("month_after", r"[-/.]\d\d?[-/.]\d{2,4}(?!\d)", r"[-/.]\d{4}(?!\d)"))
_MONTH_BEFORE = re.compile(any_of("month_before", r"(?<!\d)\d{4}[-/]") + "$")
_POWER_BEFORE = re.compile(f"{tibetan.POWER}(?:{CURRENCY_SIGN} ?)?$")
_CHINESE_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_CHINESE_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "〇": 0, "两": 2, "兩": 2}
_CHINESE_NUMERAL = re.compile(
    rf"(负|零下)?(百分之)?(?<![\d周期])([{''.join(_CHINESE_DIGITS | _CHINESE_POWERS)}]{{1,30}})"
)
LARGE_NUMERAL = re.compile(f"[{''.join(_CHINESE_DIGITS)}][十百千]?[万萬亿億]")


class Number(NamedTuple):
    start: int
    end: int  # with its word for a power of ten
    digits: str  # in ASCII, with its separators
    values: frozenset[str]  # each way to read it: 1,500 may be 1500 or 1.5, and 3万 is 30000
    power: int
    is_negative: bool
    is_month: bool
    is_percentage: bool
    currency: str  # the sign beside it


class Differences(NamedTuple):
    """Each number is given as it is written."""

    lost: Sequence[str] = ()
    added: Sequence[str] = ()
    in_words: Sequence[str] = ()  # found only as one Chinese numeral, which may be part of a word, like 四川


def compare_numbers(source: str, translation: str, source_languages: Sequence[str], language: str) -> Differences:
    lost, added = [], find_numbers(translation, (language,))
    for number in sorted(find_numbers(source, source_languages), key=lambda one: one.is_month):
        alike = [one for one in added if _is_same(one, number) and _keeps_currency(one, number, translation, language)]
        if alike:
            added.remove(min(alike, key=lambda one: (one.is_month != number.is_month, one.digits != number.digits)))
        else:
            lost.append(number)
    added = [one for one in added if not (_take_its_parts(one, lost) or _may_be_named(one, source, source_languages))]
    lost = [one for one in sorted(lost) if not _take_its_parts(one, added)]
    lost = [one for one in lost if not (one.is_month and int(one.digits) in months_in(translation, language))]
    written, wanted = _chinese_numerals(translation), _chinese_numerals(source)
    numerals = [(source[one.start : one.end], _numeral_for(one, written)) for one in lost]
    return Differences(
        [number for number, numeral in numerals if not numeral] + _lost_magnitudes(source, translation, language),
        [translation[one.start : one.end] for one in added if not _numeral_for(one, wanted)],
        [number for number, numeral in numerals if len(numeral) == 1],
    )


def _may_be_named(number: Number, source: str, languages: Sequence[str]) -> bool:
    """True of a translation's month, unless the source names only other months."""
    named = {month for language in languages if number.is_month for month in months_in(source, language)}
    return number.is_month and (not named or int(number.digits) in named)


def _lost_magnitudes(source: str, translation: str, language: str) -> list[str]:
    """The source's numerals like 三万, if the translation has no large number, in digits or in words."""
    if not (numerals := LARGE_NUMERAL.findall(source)):
        return []
    words = (*_power_words((language,))[1], *tibetan.POWERS)
    return [] if re.search(r"\d{3}", translation) or any(word in translation.lower() for word in words) else numerals


def find_numbers(text: str, languages: Sequence[str] = ()) -> list[Number]:
    """The numbers that `text` has in digits, in order. `languages` lend their words for powers of ten."""
    numbers: list[Number] = []
    for match in _NUMBER.finditer(text):
        number = _number(text, *match.span(), tuple(languages))
        if number.power and numbers and (both := _as_one(numbers[-1], number, text)):
            numbers[-1] = both
        else:
            numbers.append(number)
    return numbers


def _number(text: str, start: int, end: int, languages: tuple[str, ...]) -> Number:
    digits, before = text[start:end], text[max(start - 12, 0) : start]
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(character, character)) for character in digits).translate(_SEPARATORS)
    is_month = len(digits) <= 2 and 0 < int(digits) <= 12
    is_month = is_month and bool(_MONTH_AFTER.match(text, end) or _MONTH_BEFORE.search(before))
    is_percentage = bool(_PER_CENT_AFTER.match(text, end) or _PER_CENT_BEFORE.search(before))
    power, (power_after, powers) = 0, _power_words(languages)
    if word := power_after.match(text, end):
        power, end = powers[word[1].lower()], word.end()
    elif not before.isascii() and (word := _POWER_BEFORE.search(text, start - len(before), start)):
        power, start = tibetan.POWERS[word[1]], word.start()
    sign = _SIGN_BEFORE.search(before) or _SIGN_AFTER.match(text, end)
    values, is_negative = _values(digits, power, languages), bool(_MINUS.search(before))
    return Number(start, end, digits, values, power, is_negative, is_month, is_percentage, sign[1] if sign else "")


def _values(digits: str, power: int, languages: tuple[str, ...]) -> frozenset[str]:
    # 05 is 5, but 0142 is part of a telephone number.
    readings = {(digits.lstrip("0") or "0") if len(digits) == 2 else digits.replace(",", ".").replace(":", ".")}
    if grouped := _GROUPED.fullmatch(digits):
        signs = set(decimal_signs(languages))  # which tell what 1,250 is
        readings = readings if grouped[2] in signs else set()
        if signs != {grouped[2]} or len(re.findall(r"\D", digits)) > 1:
            readings.add(grouped[1].replace(grouped[2], "") + (f".{grouped[3]}" if grouped[3] else ""))
    if not power:
        return frozenset(readings)
    amounts = (Decimal(one).scaleb(power) for one in readings if one.replace(".", "", 1).isdecimal())
    return frozenset(f"{amount.normalize():f}" for amount in amounts) or frozenset(readings)


@cache
def _power_words(languages: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, int]]:
    """The scripts' words are read in any text, as a source's language may be unknown. CLDR adds the languages' own."""
    powers = merged("powers")
    for language in languages:
        powers |= powers_of_ten(language)
    words = "|".join(map(re.escape, sorted(powers, key=len, reverse=True)))
    return re.compile(rf"(?i)[- \u00a0]?[多余]?({words})(?![a-zа-я]|(?<=千)[米克瓦]|分[之比点])"), powers


def _as_one(high: Number, low: Number, text: str) -> Number | None:
    """2 billion 800 million is one number."""
    is_next = high.power > low.power and text[high.end : low.start] in ("", " ", "་")
    if not (is_next and high.digits.isdecimal() and low.digits.isdecimal()):
        return None
    if int(low.digits) >= 10 ** (high.power - low.power):
        return None
    value = f"{Decimal(min(high.values)) + Decimal(min(low.values)):f}"
    return high._replace(end=low.end, values=frozenset([value]), currency=high.currency or low.currency)


def _is_same(written: Number, wanted: Number) -> bool:
    keeps_signs = (written.is_negative, written.is_percentage) == (wanted.is_negative, wanted.is_percentage)
    is_copied = (written.digits, written.power) == (wanted.digits, wanted.power) and len(wanted.digits) > 4
    return keeps_signs and (is_copied or not written.values.isdisjoint(wanted.values))


def _keeps_currency(written: Number, wanted: Number, translation: str, language: str) -> bool:
    if not wanted.currency or written.currency:
        return wanted.currency in ("", written.currency)
    return any(name in translation.casefold() for name in currency_names(wanted.currency, language))


def _take_its_parts(number: Number, others: list[Number]) -> bool:
    """A time or a date may come apart, as 12:45 does in 12点45分. If it has, its parts leave `others`."""
    if not _IN_PARTS.fullmatch(number.digits):
        return False
    remaining = list(others)
    zero = "" if ":" in number.digits else "0"  # only a time may lose its zeros
    for value in filter(None, (part.lstrip("0") or zero for part in re.split(r"\D", number.digits))):
        if not (part := next((one for one in remaining if value in one.values), None)):
            return False
        remaining.remove(part)
    has_parts, others[:] = remaining != others, remaining
    return has_parts


def _chinese_numerals(text: str) -> dict[tuple[str, bool, bool], str]:
    """By value, and whether each is negative or a percentage. A weekday's numeral is none."""
    found = _CHINESE_NUMERAL.findall(text)
    return {(str(_chinese_value(numeral)), bool(minus), bool(share)): numeral for minus, share, numeral in found}


def _numeral_for(number: Number, numerals: dict[tuple[str, bool, bool], str]) -> str:
    return max(numerals.get((value, number.is_negative, number.is_percentage), "") for value in number.values)


def _chinese_value(numeral: str) -> int:
    """A unit multiplies all that is smaller before it, as 万 does in 一亿二千万."""
    terms, digits = list[int](), 0
    for character in numeral:
        if character in _CHINESE_DIGITS:
            digits = 10 * digits + _CHINESE_DIGITS[character]
            continue
        unit = 10 ** _CHINESE_POWERS[character]
        while terms and terms[-1] < unit:
            digits += terms.pop()
        terms.append((digits or 1) * unit)
        digits = 0
    return sum(terms) + digits
