"""Language codes, which of them name the same language, and the script that each is written in."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

import regex
from babel.core import get_global

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.scripts import Script, profile, runs_leftwards

Direction = tuple[str, str]

CODE = r"[a-z][a-z0-9_]*"
# CLDR takes plain `mn` for Cyrillic. Here it is the traditional script, as in the paper, and Cyrillic is `mn_cyrl`.
_OUR_SCRIPTS = {"mn": "Mong", "mvf": "Mong", "mon": None}
_OUR_ALIASES = {"mvf": "mn", "src": "src"}  # `src` is a retired code of Sardinian, which nobody means by it
_SCRIPT_WORDS = {"simpl": "Hans", "trad": "Hant"}  # as FLORES-101 writes them
_UNICODE_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani",),
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang", "Hani"),
}
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_ADDRESS_OR_PLACEHOLDER = re.compile(
    r"(?<![\w.+-])(?:[a-z]+://\S+|www\.\S+|[\w.+-]+@[\w-]+\.[\w.-]+|[\w.-]+\.(?:com|org|net|edu|gov|io|cn)\b\S*)"
    r"|%(?:\(\w+\)|\d+\$)?[\d.]*l*[a-z]\b|\{\w*\}",
    re.ASCII | re.IGNORECASE,
)


class Language(NamedTuple):
    """What a code says, in CLDR's terms. `zho_Hans`, `cmn` and `zh-CN` all have the base `zh` and the script `Hans`."""

    base: str
    script: str | None  # as the code gives or implies it
    region: str | None
    variants: tuple[str, ...]  # the user's own words, as in `bo_classical`


def parse_language(text: str) -> str:
    """Checks a language code, and spells it as file names and models do: `bo-Latn` becomes `bo_latn`."""
    codes = split_codes(str(text).strip())
    if len(codes) != 1 or not re.fullmatch(CODE, codes[0]):
        raise UserError(f"{text!r} is no language code; use letters, digits and _, such as zh, bo or mn_cyrl")
    return codes[0]


def as_code(label: str) -> str:
    """A file's own label in the spelling of our codes, unchecked: `zh-CN` becomes `zh_cn`."""
    return label.strip().lower().replace("-", "_")


def parse_direction(text: str) -> Direction:
    """Parses two codes with a hyphen between them, as in `bo-zh`, `bo_latn-zh` and `en-zh-TW`."""
    codes = split_codes(text) if text.count("-") > 1 else text.split("-")
    if len(codes) != 2 or parse_language(codes[0]) == parse_language(codes[1]):
        raise UserError(f"{text!r} is no language pair; write two different codes, such as bo-zh")
    return parse_language(codes[0]), parse_language(codes[1])


def parse_directions(text: str) -> list[Direction]:
    return list(dict.fromkeys(parse_direction(item) for item in text.replace(",", " ").split() or [text]))


def split_codes(text: str, separators: str = "-") -> list[str]:
    """The words of `text` in lower case, with each script or region joined to its language: `en`, `zh_tw`."""
    codes: list[str] = []
    for word in re.split(separators, text):
        if codes and _is_subtag(word, codes[-1]):
            codes[-1] += "_" + word
        else:
            codes.append(word)
    return [code.lower() for code in codes]


@lru_cache(maxsize=4096)
def identify(code: str) -> Language:
    written, *subtags = re.split("[-_]", code.lower())
    base, *implied = (_OUR_ALIASES.get(written) or _cldr("language_aliases").get(written, written)).lower().split("_")
    script, region, variants = None, None, []
    for tag in (*implied, *subtags):
        if named := _script_named(tag):
            script = named
        elif re.fullmatch(r"[a-z]{2}|\d{3}", tag):
            region = tag.upper()
        else:
            variants.append(tag)
    likely = _cldr("likely_subtags")
    if not script and (usual := likely.get(f"{base}_{region}") or likely.get(base)):
        script = usual.split("_")[1] if region or written not in _OUR_SCRIPTS else None
    return Language(base, script or _OUR_SCRIPTS.get(written), region, tuple(variants))


def same_language(first: str, second: str) -> bool:
    """True if two codes name one language, as `zh`, `zh-CN` and `zho_Hans` do. `zh-TW` is another."""
    one, other = identify(first), identify(second)
    return (
        (one.base, one.variants) == (other.base, other.variants)
        and len({one.script, other.script} - {None}) < 2
        and len({one.region, other.region} - {None}) < 2
    )


def find_language(code: str, among: Iterable[str]) -> str | None:
    """Returns `code` as `among` spells it, or else the only code there that names the same language, or None."""
    alike = [other for other in dict.fromkeys(among) if same_language(code, other)]
    exact = [other for other in alike if as_code(other) == as_code(code)]
    return next(iter(exact), alike[0] if len(alike) == 1 else None)


def shortest_code(code: str) -> str:
    """Returns a language's shortest code: `zho_Hans` and `zh_CN` become `zh`, and `khk_Cyrl` becomes `mn_cyrl`."""
    language, code = identify(code), as_code(code)
    choices = (language.base, f"{language.base}_{language.script}".lower())
    return next((short for short in choices if len(short) < len(code) and same_language(short, code)), code)


@cache
def is_known_language(code: str) -> bool:
    """True if CLDR has a name for the code, or it names a script. Nearly any three letters are some ISO code."""
    from babel import Locale

    if not re.fullmatch("[a-z]{2,3}(_[a-z0-9]+)*", code):
        return False
    return identify(code).base in Locale("en").languages or any(map(_script_named, code.split("_")[1:]))


@cache
def scripts_of(language: str) -> tuple[str, ...]:
    """Returns the Unicode scripts of a language, or () if its code does not determine them."""
    known, (written, *subtags) = identify(language), language.split("_")
    is_sure = any(map(_script_named, subtags)) or 2 in (len(known.base), len(written))
    return _UNICODE_SCRIPTS.get(known.script, (known.script,)) if known.script and is_sure else ()


def profile_of(language: str) -> Script:
    """Returns the profile of a language's main script. For Korean, that is Hangul and not Han."""
    return profile(next(iter(scripts_of(language)), "Latn"))


def is_right_to_left(language: str) -> bool:
    return any(map(runs_leftwards, scripts_of(language)))


def standard_tag(language: str) -> str:
    """Spells a code as HTML, XLIFF and web services do: `zh_hant_tw` becomes `zh-Hant-TW`."""
    base, *tags = language.split("_")
    return "-".join([base, *(tag.upper() if len(tag) == 2 else tag.title() if len(tag) == 4 else tag for tag in tags)])


def public_tag(language: str) -> str:
    """Like `standard_tag`, but `mn` becomes `mn-Mong`, since other programs take plain `mn` for Cyrillic."""
    return standard_tag("mn_mong" if language == "mn" else language)


def one_way(directions: Iterable[Direction]) -> list[Direction]:
    """Keeps one direction of each language pair."""
    return list({frozenset(direction): direction for direction in directions}.values())


def sentence_separator(language: str) -> str:
    return profile_of(language).separator


def is_wrong_script(text: str, language: str) -> bool:
    """True if the text has more letters of other scripts than of the language's own.

    Latin names occur in text of every script, so Latin letters count only if there are no others. An address or a
    placeholder alone is in no script.
    """
    if not scripts_of(language):
        return False
    own, foreign, maybe_foreign = _letter_patterns(language)
    if maybe_foreign.search(text) and foreign.search(text):
        return len(foreign.findall(text)) > len(own.findall(text))
    return not own.search(text) and bool(_LATIN_LETTER.search(_ADDRESS_OR_PLACEHOLDER.sub("", text)))


@cache
def _letter_patterns(language: str) -> tuple[regex.Pattern[str], regex.Pattern[str], re.Pattern[str]]:
    own = "".join(rf"\p{{Script={script}}}" for script in scripts_of(language))
    foreign = regex.compile(rf"[^{own}\P{{L}}\p{{Latin}}\p{{Common}}]")
    # Looking up each character's script is slow, so a plain table of ranges clears most lines first.
    at_home = filter(None, foreign.split("".join(map(chr, range(0x10000)))))
    ranges = "".join(f"{re.escape(run[0])}-{re.escape(run[-1])}" for run in at_home)
    return regex.compile(rf"[[{own}]&&\p{{L}}]", regex.VERSION1), foreign, re.compile(f"[^{ranges}]")


def _is_subtag(word: str, code: str) -> bool:
    """True if `word` is a script or a region of `code`. `pt-BR` and `zh-tw` have a region, but `pt-br` is a pair."""
    if not re.fullmatch("[a-z]{2,3}(_[a-z]{4})?", code.lower()):
        return False
    if len(word) > 3:
        return bool(_script_named(word.lower())) and (word.lower() != "thai" or identify(code).base == "th")
    if not re.fullmatch(r"[A-Za-z]{2}|\d{3}", word):
        return False
    base = identify(code).base
    spoken_there = {language.split("_")[0] for language in _cldr("territory_languages").get(word.upper(), ())}
    is_no_language = word.lower() not in _cldr("likely_subtags") or base == "zh"
    return word == "419" or (base in spoken_there and (is_no_language or (word.isupper() and not code.isupper())))


@lru_cache(maxsize=4096)
def _script_named(tag: str) -> str | None:
    if tag in _SCRIPT_WORDS or tag.title() in _UNICODE_SCRIPTS:
        return _SCRIPT_WORDS.get(tag, tag.title())
    if not re.fullmatch("[a-z]{4}", tag):
        return None
    try:
        regex.compile(rf"\p{{Script={tag}}}")
    except regex.error:
        return None
    return tag.title()


def _cldr(table: Any) -> Mapping[str, str]:
    return cast(Mapping[str, str], get_global(table))
