"""Finds the numbers of a text, and tells which of them a translation has kept, in any script's digits."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from fairseq_cmpt.text.currencies import CURRENCY_SIGN, sign_beside

_NUMBER = re.compile(
    r"""(?<!\d)\d{1,3}(?:[ \u00a0\u202f]\d{3})+(?![.,]?\d) | (?<!\d)\d\d?(?:[:：]\d\d){1,2}(?!\d)
      | \d+(?:[.٫]\d+|[,٬](?:\d{3}|(?<!\d{5}.)(?<!,\d.)(?<!,\d\d.)\d\d?(?!,\d))(?!\d))*""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:([., ])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_SEPARATORS = str.maketrans("٫٬\u00a0\u202f：", ".,  :")
_MINUS = re.compile(r"(?:(?<![^\s(=:（：\u3400-\u9fff])(?<!\d )[-−]|负|零下|minus )$")
_CHINESE_POWERS = {"百": 2, "千": 3, "万": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "十亿": 9, "万亿": 12}
_POWERS = {
    **{"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "bn": 9, "mil": 3, "millones": 6, "millón": 6},
    **(_CHINESE_POWERS | {"萬": 4, "百萬": 6, "億": 8}),
    **{"مىڭ": 3, "مىليون": 6, "مىليارد": 9, "تىرىليون": 12},
    **{"ᠮᠢᠩᠭᠠᠨ": 3, "ᠮᠢᠩᠭ\u180eᠠ": 3, "ᠲᠦᠮᠡᠨ": 4, "ᠰᠠᠶ\u180eᠠ": 6, "ᠲᠡᠷᠪᠤᠮ": 9},
}
_POWERS_BEFORE = {"སྟོང": 3, "ཁྲི": 4, "འབུམ": 5, "ས་ཡ": 6, "བྱེ་བ": 7, "དུང་ཕྱུར": 8, "ཐེར་འབུམ": 9}
_POWER = re.compile(rf" ?[多余]?({'|'.join(sorted(_POWERS, key=len, reverse=True))})(?![a-z米克瓦分])")
_WORD_BEFORE = f"({'|'.join(_POWERS_BEFORE)})(?:[་ ]|{CURRENCY_SIGN})*"
# ཁྲི is also a seat, as in a chair, a bed or a throne.
_NO_SEAT = "".join(f"(?<!{word}་(?=ཁྲི))" for word in ("རྐུབ", "ཉལ", "མལ", "གསེར", "རྒྱལ", "ཆོས", "བཞུགས"))
_POWER_BEFORE = re.compile(f"(?<![\u0f40-\u0fbc]){_NO_SEAT}{_WORD_BEFORE}$")
_HAS_A_WORD_OR_SIGN = re.compile(rf"\d{_POWER.pattern}|(?:[-−负下]|minus |{_WORD_BEFORE})\d")
_PER_CENT = re.compile(
    "[%％٪]|(?i:p(?:er|ro|o[u]?r) ?[cz]i?ent)|процент|хувь|百分|[\\d一二三四五六七八九][成折]|བརྒྱ་ཆ|پىرسەنت|ᠬᠤᠪᠢ"
)
_PER_CENT_AFTER = re.compile(r" ?(?:[%％٪]|per ?cent\b|پىرسەنت|ᠬᠤᠪᠢ|хувь)")
_PER_CENT_BEFORE = re.compile(r"(?:(?<!\d)[%٪]|བརྒྱ་ཆ་? ?|百分之)$")
_ANY_CURRENCY = re.compile(CURRENCY_SIGN)
_CHINESE_MONTH = re.compile(r"(?<!\d)\d\d?月")
_MONTH_AFTER = re.compile(r" ?月|[- ]*ئاي|[-/.]\d\d?[-/.]\d{2,4}(?!\d)|[-/.]\d{4}(?!\d)")
_MONTH_BEFORE = re.compile(r"(?:ཟླ་(?:བ་)? ?|(?<!\d)\d{4}[-/])$")

_CHINESE_NUMERAL = re.compile(
    "(?<![周期拜])[〇零一二两兩三四五六七八九十百千]+(?![〇零一二两兩三四五六七八九十百千]|分之)"
)
_CHINESE_DIGITS = {**{digit: value for value, digit in enumerate("零一二三四五六七八九")}, "〇": 0, "两": 2, "兩": 2}
_NUMBER_WORDS = [
    "zero one|an|a two three four five six seven eight nine ten eleven twelve",
    "نۆل بىر ئىككى ئۈچ تۆت بەش ئالتە يەتتە سەككىز توققۇز ئون",
    "ཀླད་ཀོར གཅིག གཉིས གསུམ བཞི ལྔ དྲུག བདུན བརྒྱད དགུ བཅུ",
]
_ORDINALS = "zeroth first|once second|twice third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"


class Number(NamedTuple):
    start: int
    end: int
    digits: str  # in ASCII, with its separators
    values: frozenset[str]  # each way to read it: 1,500 is 1500 or 1.500
    is_negative: bool
    is_month: bool
    power: int = 0  # of ten, from a word like "million"
    whole: tuple[int, int] = (0, 0)  # its start and end with that word
    is_percentage: bool = False  # by a sign or a word beside it
    currency: str = ""  # the sign beside it

    @property
    def amounts(self) -> set[str]:
        plain = (value for value in self.values if value.replace(".", "", 1).isdecimal())
        return (
            {f"{Decimal(value).scaleb(self.power).normalize():f}" for value in plain} if self.power else {*self.values}
        )

    def restated(self, in_chinese: bool) -> str:
        """With its whole value: 20 million is 20000000, or 2000万."""
        if not (self.power and self.amounts):
            return self.digits
        amount = max(sorted(self.amounts), key=Decimal)
        for word in ("万亿", "亿", "万") if in_chinese else ():
            if (count := Decimal(amount).scaleb(-_CHINESE_POWERS[word])) >= 1:
                return f"{count.normalize():f}{word}"
        return amount


def find_numbers(text: str) -> list[Number]:
    """The numbers that `text` has in digits, in order."""
    numbers: list[Number] = []
    for match in _NUMBER.finditer(text):
        number = _number(text, *match.span())
        if number.power and numbers and (both := _as_one(numbers[-1], number, text)):
            numbers[-1] = both
        else:
            numbers.append(number)
    return numbers


def unmatched(
    wanted: Sequence[Number], written: Sequence[Number], in_chinese: bool = False
) -> tuple[list[Number], list[Number]]:
    """The numbers of a source that its translation lacks, and those that only the translation has."""
    missing, extra = [], list(written)
    for number in sorted(wanted, key=lambda number: number.is_month):  # a month may do without digits
        alike = [one for one in extra if _is_same(one, number, in_chinese)]
        if alike:
            extra.remove(min(alike, key=lambda one: (one.is_month != number.is_month, one.digits != number.digits)))
        else:
            missing.append(number)
    for time in [one for one in extra if ":" in one.digits]:
        if _take_its_parts(time, missing):
            extra.remove(time)
    return [number for number in sorted(missing) if not _take_its_parts(number, extra)], extra


def has_same_numbers(source: str, translation: str) -> bool:
    """A quick test that most right translations pass: the same digits, but for a month in Chinese."""
    wanted = sorted(_NUMBER.findall(source))
    if wanted and any(one.search(source) for one in (_HAS_A_WORD_OR_SIGN, _PER_CENT, _ANY_CURRENCY)):
        return False
    return any(sorted(_NUMBER.findall(one)) == wanted for one in (translation, _CHINESE_MONTH.sub("月", translation)))


def count_percentages(text: str) -> int:
    return len(_PER_CENT.findall(text))


def is_named(number: Number, translation: str, language: str) -> bool:
    """True if a month has become its name, or a small number a word like "third", which no digit can replace."""
    if not (number.digits.isdecimal() and len(number.digits) <= 2 and (value := int(number.digits)) <= 12):
        return False
    if number.is_month:
        names = _month_names(language, value)
        return not names or any(name in translation.casefold() for name in names)
    return bool(re.search(rf"(?i)\b(?:{_ORDINALS.split()[value]})\b", translation))


def spelled_out(number: Number, translation: str) -> Iterator[tuple[int, int]]:
    """Where a translation has the number in words."""
    if number.power or not (number.digits.isdecimal() and len(number.digits) <= 4):
        return
    value = int(number.digits)
    yield from (found.span() for found in _CHINESE_NUMERAL.finditer(translation) if _chinese_value(found[0]) == value)
    if words := "|".join(row.split()[value] for row in _NUMBER_WORDS if value < len(row.split())):
        found_words = re.finditer(rf"(?i)(?<![\w\u0f71-\u0fbc])(?:{words})(?![\w\u0f71-\u0fbc])", translation)
        yield from (found.span() for found in found_words)


def _is_same(written: Number, wanted: Number, in_chinese: bool) -> bool:
    if written.is_negative < wanted.is_negative:
        return False
    if not (written.power or wanted.power):
        return not written.values.isdisjoint(wanted.values)
    # Other languages have words like "million" that are not listed here.
    may_lack_a_word = not (written.power and wanted.power) and not (in_chinese and wanted.power)
    return bool(written.amounts & wanted.amounts or (may_lack_a_word and written.values & wanted.values))


def _number(text: str, start: int, end: int) -> Number:
    digits, before = text[start:end], text[max(start - 12, 0) : start]
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(character, character)) for character in digits).translate(_SEPARATORS)
    # 05 is 5, but 0142 is part of a telephone number.
    values = {(digits.lstrip("0") or "0") if len(digits) == 2 else digits.replace(",", ".").replace(":", ".")}
    if len(digits) > 4 and (grouped := _GROUPED.fullmatch(digits)):
        values.add(grouped[1].replace(grouped[2], "") + (f".{grouped[3]}" if grouped[3] else ""))
    power, whole = 0, (start, end)
    if word := _POWER.match(text, end):
        power, whole = _POWERS[word[1]], (start, word.end())
    elif not before.isascii() and (word := _POWER_BEFORE.search(text, start - len(before), start)):
        power, whole = _POWERS_BEFORE[word[1]], (start - len(word[0]), end)
    is_month = len(digits) <= 2 and 0 < int(digits) <= 12
    is_month = is_month and bool(_MONTH_AFTER.match(text, end) or _MONTH_BEFORE.search(before))
    is_negative = before.endswith(("-", "−", "负", "下", "minus ")) and bool(_MINUS.search(before))
    is_percentage = bool(_PER_CENT_AFTER.match(text, end) or _PER_CENT_BEFORE.search(before))
    currency = sign_beside(before, text, whole[1])
    return Number(start, end, digits, frozenset(values), is_negative, is_month, power, whole, is_percentage, currency)


def _as_one(high: Number, low: Number, text: str) -> Number | None:
    """2 billion 800 million is one number, 2.8 billion."""
    is_next = high.power > low.power and text[high.whole[1] : low.whole[0]] in ("", " ", "་")
    if not (is_next and len(high.amounts) == len(low.amounts) == 1):
        return None
    first, second = (Decimal(min(one.amounts)).scaleb(-high.power) for one in (high, low))
    digits, whole = f"{(first + second).normalize():f}", (high.whole[0], low.whole[1])
    both = high._replace(end=low.end, digits=digits, values=frozenset([digits]), whole=whole)
    return both._replace(currency=high.currency or low.currency) if second < 1 else None


def _take_its_parts(number: Number, extra: list[Number]) -> bool:
    """A time or a date may come apart, as 12:45 does in 12点45分. If it has, its parts leave `extra`."""
    if not re.fullmatch(r"\d\d?(:\d\d)+|\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d\d?|\d{1,3}( \d{3})+", number.digits):
        return False
    remaining = list(extra)
    for value in filter(None, (part.lstrip("0") for part in re.split(r"\D", number.digits))):
        if not (part := next((one for one in remaining if value in one.values), None)):
            return False
        remaining.remove(part)
    is_there, extra[:] = remaining != extra, remaining
    return is_there


def _chinese_value(numeral: str) -> int:
    total = digits = 0
    for character in numeral:
        if character in _CHINESE_DIGITS:
            digits = 10 * digits + _CHINESE_DIGITS[character]
        else:
            total, digits = total + (digits or 1) * 10 ** (1 + "十百千".index(character)), 0
    return total + digits


@cache
def _month_names(language: str, month: int) -> set[str]:
    """None for a language that CLDR lacks."""
    from babel import Locale, UnknownLocaleError

    with suppress(UnknownLocaleError, ValueError):
        forms = Locale.parse("mn_Mong_MN" if language == "mn" else language).months
        names = (forms[use][width][month] for use in ("format", "stand-alone") for width in ("wide", "abbreviated"))
        return {name.casefold().rstrip(".་") for name in names}
    return set()
