"""One profile for each script: what splitting, folding, checking and scoring must know of it.

A script without a profile is taken to be written as Latin is. Other modules build their patterns from `SCRIPTS` as they
are imported, so a new script needs only its row.
"""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from fontTools.unicodedata import script, script_horizontal_direction

from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.variants import (
    Spelling,
    in_simplified_characters,
    in_uyghur_letters,
    joining_suffixes_by,
    mongolian_as_in,
)


@dataclass(frozen=True)
class Script:
    # Each punctuation sign, with its ASCII equivalent. Of two with one equivalent, the first is used for writing.
    signs: Mapping[str, str] = field(default_factory=dict)
    clause_stops: str = ""  # signs that end a clause as often as a sentence, and so have no plain equal
    separator: str = " "  # between sentences, and between words unless it has a `joiner`
    wraps_anywhere: bool = False  # a line may break after any of its characters, and not only between words
    joiners: str = ""  # between syllables, the usual one first
    variants: Mapping[str, str] = field(default_factory=dict)  # other spellings, with the usual one
    # By language, what folds its text into the usual spelling, or into each of several.
    spellings: Mapping[str, tuple[Spelling, ...]] = field(default_factory=dict)
    spelling_of_pieces: Callable[[Iterable[str]], Spelling] | None = None  # if only a vocabulary tells the usual one
    fallbacks: Mapping[str, str] = field(default_factory=dict)  # what a model reads for a character that it lacks
    powers: Mapping[str, int] = field(default_factory=dict)  # words after digits, with their power of ten
    # The rest are regular expressions.
    list_number: str = ""  # before an item, with its brackets or its stop
    term_ending: str = ""  # what may follow a glossary's term inside its word
    per_cent_before: str = ""
    per_cent_after: str = ""
    month_before: str = ""  # beside the digits of a month
    month_after: str = ""

    def sign_for(self, plain: str) -> str:
        return next((sign for sign, meaning in self.signs.items() if meaning == plain), plain)


# NFKC takes all four shapes of heh for U+0647, which Uyghur lacks: two are its vowel ae, two its h.
PRESENTATION_FORMS = {
    **{
        chr(code): unicodedata.normalize("NFKC", chr(code)) for code in [*range(0xFB50, 0xFC00), *range(0xFE80, 0xFEFD)]
    },
    **{"\ufee9": "\u06d5", "\ufeea": "\u06d5", "\ufeeb": "\u06be", "\ufeec": "\u06be"},
}
_UYGHUR_SUFFIXES = "(?:ل[اە]ر|لىر)?(?:ى[مڭ](?:ىز)?|ڭىز|س?ى)?(?:نىڭ|نى|[غقگك][اە]|[دت](?:[اە]|ىن|ىكى))?(?:مۇ)?"
_CHINESE_POWERS = {"百": 2, "千": 3, "万": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "十亿": 9, "万亿": 12}
_CHINESE_ORDINAL = r"(?:[一二三四五六七八九十]{1,3}|\d\d?)"
_RANGES = "一、二|二、三|三、四|四、五|五、六|六、七|七、八|八、九"  # 三、四个 is "three or four"

# The profiles, by ISO 15924 code.
SCRIPTS = {
    "Latn": Script(
        powers={"thousand": 3, "million": 6, "billion": 9, "bn": 9, "trillion": 12},
        term_ending=r"(?<=[a-z]{3})(?:s|(?<=[sxzho])es)(?!\w)",
        per_cent_after="(?i:p(?:er|ro|ou?r) ?[cz]i?ent)",
    ),
    "Cyrl": Script(per_cent_after="процент|хувь"),
    "Tibt": Script(
        clause_stops=tibetan.SHADS,
        joiners="་༌",
        variants={"༌": "་"},
        list_number=r"༼?(?:\d\d?|[ཀ-ཨ])༽",
        term_ending=tibetan.TERM_ENDING,
        per_cent_before="བརྒྱ་ཆ་? ?",
        month_before="ཟླ་(?:བ་)? ?",
    ),
    "Arab": Script(
        signs={"،": ",", "؛": ";", "؟": "?", ".": ".", "۔": "."},
        variants={**PRESENTATION_FORMS, "\u0640": ""},  # U+0640 is the tatweel
        spellings={"ug": (in_uyghur_letters,)},
        powers={"مىڭ": 3, "مىليون": 6, "مىليارد": 9, "تىرىليون": 12},
        term_ending=rf"(?<=[\u0620-\u06d5]{{3}}){_UYGHUR_SUFFIXES}(?!\w)",
        per_cent_before=r"(?<!\d)٪",
        per_cent_after="٪|پىرسەنت",
        month_after="[- ]*ئاي",
    ),
    "Mong": Script(
        signs={"᠂": ",", "᠃": ".", "᠄": ":", "᠈": ",", "᠉": "."},
        fallbacks={"\u202f": " ", "\u180e": " "},  # these join a suffix or a last vowel to its word
        spellings={"mn": tuple(map(joining_suffixes_by, "\u202f\u180e "))},
        spelling_of_pieces=mongolian_as_in,
        powers={"ᠮᠢᠩᠭᠠᠨ": 3, "ᠮᠢᠩᠭ\u180eᠠ": 3, "ᠲᠦᠮᠡᠨ": 4, "ᠰᠠᠶ\u180eᠠ": 6, "ᠲᠡᠷᠪᠤᠮ": 9},
        term_ending=r"[\u180b-\u180d](?!\w)",  # the selector of a letter's shape
        per_cent_after="ᠬᠤᠪᠢ",
    ),
    "Hani": Script(
        signs={"，": ",", "。": ".", "：": ":", "；": ";", "！": "!", "？": "?", "、": ","},
        separator="",
        wraps_anywhere=True,
        spellings={"zh": (in_simplified_characters,)},
        powers={**_CHINESE_POWERS, "萬": 4, "百萬": 6, "千萬": 7, "億": 8},
        list_number=rf"[（(]?{_CHINESE_ORDINAL}[）)]|(?!{_RANGES}){_CHINESE_ORDINAL}[、．](?! ?\d)",
        per_cent_before="百分之",
        per_cent_after="％|个百分点",
        month_after=" ?月",
    ),
    "Deva": Script(signs={"।": ".", "॥": "."}),
    "Ethi": Script(signs={"።": "."}),
    "Khmr": Script(signs={"។": "."}, separator=""),
    "Mymr": Script(signs={"။": "."}, separator=""),
    **dict.fromkeys(("Hira", "Kana"), Script(separator="", wraps_anywhere=True)),
    **dict.fromkeys(("Thai", "Laoo", "Yiii"), Script(separator="")),
}


def profile(code: str) -> Script:
    return SCRIPTS.get(code) or Script()


@cache
def script_of(character: str) -> str:
    """Returns a character's script code, like Tibt, or "" for a digit or a sign that all scripts share."""
    return "" if (code := script(character)) in ("Zyyy", "Zinh", "Zzzz") else code


def runs_leftwards(code: str) -> bool:
    return script_horizontal_direction(code, "LTR") == "RTL"


def is_unspaced(character: str) -> bool:
    """True for a letter of a script that has no spaces between its words."""
    return not profile(script_of(character)).separator


def signs_meaning(plain: str) -> str:
    """Returns all scripts' own signs for the ASCII signs in `plain`."""
    signs = (sign for one in SCRIPTS.values() for sign, meaning in one.signs.items() if meaning in plain)
    return "".join(sign for sign in signs if not sign.isascii())


def characters_of(name: str) -> str:
    """Returns the characters that all scripts have in this field, for a regular expression's character class."""
    return "".join(getattr(one, name) for one in SCRIPTS.values())


def wrapping_characters() -> str:
    """Returns a character class of all that a line may break after without a space."""
    scripts = (rf"\p{{scx={code}}}" + "".join(one.signs) for code, one in SCRIPTS.items() if one.wraps_anywhere)
    joiners = (one.joiners[:1] for one in SCRIPTS.values())
    return f"[{''.join([*scripts, *joiners])}]"


def any_of(name: str, *others: str) -> str:
    """A pattern for what any script has in this field, or for one of the `others`."""
    return f"(?:{'|'.join(filter(None, [*others, *(getattr(one, name) for one in SCRIPTS.values())]))})"


def merged(name: str) -> dict:
    """Returns the entries that all scripts have in this field, as one dict."""
    return {key: value for one in SCRIPTS.values() for key, value in getattr(one, name).items()}
