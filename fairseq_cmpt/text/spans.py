"""Finds what must come through a translation unchanged: placeholders, tags, addresses, symbols and layout.

Every pattern gives up within a bounded distance, or at its own next beginning, so the time is linear.
"""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import NamedTuple

import regex

CURRENCY_SIGN = "[$¢£¥฿₠-₿￥]"
PREFIXED_SIGN = rf"(?:(?<![A-Za-z])[A-Z]{{1,3}}\$|{CURRENCY_SIGN})"  # R$ and HK$ are not just dollars
FOLIO = r"\[(?:F\.)?[0-9]{1,4}\.?[ab](?:\.?[0-9]{1,2})?\]"  # a page of a Tibetan book, and a line: [1b.4] or [F.12.a]


class Kind(Enum):
    BREAK = "break"  # a line break, a tab or a gap between columns
    MARKUP = "markup"  # a comment, or an element that is not for translating
    TAG = "tag"
    ENTITY = "entity"
    ADDRESS = "address"
    BRACES = "braces"
    PLACEHOLDER = "placeholder"
    NAME = "name"  # of a file, an option, a variable or a key; or a code or a size, like #FF00AA and 5 MB
    SYMBOL = "symbol"


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind


def _nested_braces(depth: int) -> str:
    return r"\{(?:[^{}]++" + (f"|{_nested_braces(depth - 1)}" if depth else "") + r")*+\}"


_WORD = "A-Za-z0-9_"
_IN_URL = r"[!#-&*-;=?-Z_a-z~]"
_URL_TAIL = rf"(?:{_IN_URL}|\([!-'*-~]{{0,200}}?\)|\{{\w{{0,40}}\}}|(?<=[/=#_])[\p{{L}}\p{{M}}]++)+(?<![.,;:!?*])"
_ENDINGS = (
    "com|org|net|edu|gov|info|io|dev|app|cn|tw|hk|mn|uk|eu|de|fr|ru|jp|kr|kz|"
    "txt|pdf|docx?|xlsx?|pptx?|od[tsp]|csv|tsv|json|xml|html?|ya?ml|toml|ini|"
    "conf|cfg|log|zip|tar|gz|xz|7z|deb|rpm|iso|exe|dll|png|jpe?g|gif|svg|mp[34]|py|js|css|sh|md"
)
_KEY = r"Ctrl|CTRL|Control|Alt|ALT|Shift|SHIFT|Cmd|Command|Option|Meta|Super|Win"
_UNIT = "[KkMGT]i?B|[kMG]Hz|[kKMG]bps|px|dpi|DPI|ms"
_PER_CENT = rf"(?:%(?![{_WORD}%({{\[<\#]|[-+.*]\d))?"  # of the number that a placeholder stands for
_DECIMAL = "[0-9]{1,20}+(?:[.,][0-9]{1,20}+){0,4}+"
_HEX = "[0-9A-Fa-f]"
_VALUE = r"""(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]+?)"""
_ATTRIBUTE = rf"\s++[\w:.@-]++(?:\s*+=\s*+{_VALUE})?"
_INSIDE = r"(?s:(?!</?(?P=element)\b).)*+</(?P=element)\s*>"
# Chinese texts use ─ and ━ as dashes.
_EMOJI = r"[[\p{Extended_Pictographic}\p{So}\p{Co}\u2190-\u21ff]--[°℃℉№\ufffd─━\p{Tibetan}\p{Arabic}]]"
_ESCAPED_BREAK = r"\\[nrt](?![a-z]{2,20}\{)"  # but not LaTeX's \ref{
_STYLE = r"\\(?:emph|text(?:bf|it|sc|sl)|underline|(?:sub){0,2}section|chapter|caption)\*?\{"  # LaTeX's, of words
_PATTERNS = {
    Kind.BREAK: rf"""(?:[\x00-\x1f\x7f-\x9f\u2028\u2029]|{_ESCAPED_BREAK}|\x20{{3}}|\x20\|\x20|^\|\x20|\x20\|$|(?<=\));;
        | \x20?::(?=\x20?(?:\n|$))) (?:[\x00-\x20\x7f-\x9f\u2028\u2029]|{_ESCAPED_BREAK})*+""",
    Kind.MARKUP: rf"""<!--(?s:(?!<!--|-->).)*+--> | <%(?:(?!<%|%>).)*+%> | <[!?][A-Za-z\[][^<>]*+>
        | (?i:<(?P<element>script|style|code|kbd|samp|pre|textarea|svg|math)\b[^<>]*+>{_INSIDE})
        | (?i:<(?P<element>\w++)(?=[^<>]*?(?:translate=["']?no\b|\bnotranslate\b))[^<>]*+>{_INSIDE})
        | ``[^`\n]{{1,200}}+``  # reStructuredText's literals and roles
        | (?<![{_WORD}])(?::[a-z][a-z0-9_.+-]{{0,30}}+){{1,3}}:`[^`\n]{{1,200}}+`
        | `[^`\s][^`'\n]{{0,200}}+(?:(?<!>)`(?:__?(?!\w))?|`(?!_))
        | (?<!\$)\$\$[^$]{{1,1000}}+\$\$(?!\$)  # LaTeX's formulas and commands
        | \\\((?:(?!\\[()]).){{1,1000}}+\\\) | \\\[(?:(?!\\[\[\]]).){{1,1000}}+\\\]
        | (?<![{_WORD}])\$(?![\s({{]|\w\w+\$|[0-9][^$\\^=]*+\$)  # but no variable and no price
            [\x20-\#%-~\p{{Greek}}]{{1,300}}+(?<=\S)\$(?![{_WORD}({{])
        | (?!{_STYLE})\\[A-Za-z]{{3,20}}+\*?(?:\[[^\[\]]{{0,100}}+\])?(?:{_nested_braces(3)}){{1,3}}+""",
    # Without an = or a /, several words in angle brackets are more often a label, as in <no name>.
    Kind.TAG: rf"""</?[A-Za-z0-9][{_WORD}:.-]*+
            (?:(?=[^<>]*[=/]|\s+(?:hidden|disabled|open|controls|checked|required|selected)\b)(?:{_ATTRIBUTE})+)?\s*/?>
        | <(?:v|lang)(?:\.[\w.-]++)?\x20[^<>]{{1,200}}+> | <[0-9]{{2}}[0-9:]{{3,8}}\.[0-9]{{3}}>  # WebVTT's
        | \[/?(?:b|i|u|s|url|color|size|quote|code)(?:=[^\[\]\s]*+)?\](?!\()
        | \*\*(?=[^\s*][^*\n]{{0,200}}+\*\*) | (?<=\*\*[^*\n]{{0,200}}[^\s*])\*\*
        | !?\[(?=[^\[\]\n]{{1,200}}+\]\([^\s()]{{1,500}}+\)) | \]\([^\s()]{{1,500}}+\)
        | `(?=[^`<\n]{{1,200}}+<[^`<>]{{1,500}}+>`_) | \x20?<[^`<>]{{1,500}}+>`__?  # a link in reStructuredText
        | {_STYLE} | \}}(?<={_STYLE}(?:[^{{}}]|\{{[^{{}}]{{0,200}}\}}){{0,500}}\}})""",
    Kind.ENTITY: r"&(?:[A-Za-z][A-Za-z0-9.]{1,30}|\#[0-9]{1,7}|\#[xX][0-9A-Fa-f]{1,6});",
    Kind.ADDRESS: rf"""(?<![{_WORD}])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:){_URL_TAIL}
        | (?<![{_WORD}.+-])[{_WORD}.+-]++@[{_WORD}-]++(?:\.[{_WORD}-]++)++
        | (?<![{_WORD}.-])(?:[{_WORD}-]++\.){{1,8}}(?:{_ENDINGS})(?![{_WORD}])(?:/(?:{_URL_TAIL})?)?
        | (?<![{_WORD}.])[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}[:/][0-9]{{1,5}}(?![0-9])
        | (?<![{_WORD}])\+[0-9]{{1,3}}(?:[\x20-]\(?[0-9]{{2,8}}\)?){{2,5}}(?![0-9])""",
    Kind.BRACES: rf"[$%\#]?{_nested_braces(5)}{_PER_CENT}",
    Kind.PLACEHOLDER: rf"""%\#@[{_WORD}]{{1,40}}@
        | %[A-Z][A-Z0-9_]{{2,}}+(?:%(?![{_WORD}(]))? | %[A-Za-z][{_WORD}]{{2,40}}+%(?![{_WORD}(])
        | %(?:[0-9]{{1,2}}\$|\([^()]{{1,60}}\)|\[[0-9]\])[-+\#0\x20']{{0,5}}(?&size)[A-Za-z@]
        | %[-+\#0']{{0,5}}(?=[1-9])(?&size)[diouxXeEfFgGcsp](?![A-Za-z])
        | %L?[0-9]{{1,2}}(?![.,]?[0-9]){_PER_CENT} | %L?[0-9](?![0-9])
        | (?!(?<=\d)%[a-z]{{2}})%[-+\#0']{{0,5}}(?![0-9])(?&size)[A-Za-z@]  # but not 20%in
        | %[%\#] | %<\w+> | (?<!\d\x20?)%\x20d(?![\w'’])
        | \$t\([^()\n]{{1,80}}\) | \[X[0-9]{{1,5}}X\]  # i18next's and Weblate's
        | {FOLIO}
        | \[\[[{_WORD}]{{1,40}}\]\] | (?<![{_WORD}])__[A-Z][A-Z0-9_]{{0,40}}__ | (?<!\S):[a-z][a-z_]++(?![\w:])
        | \$[A-Za-z_\#][{_WORD}]*+(?:\$(?![{_WORD}({{]))? | \$\([^()\n]{{1,80}}\) | \$[@*?]
        | \$[0-9](?![.,]?[0-9]|\x20?(?:[mb]illion|trillion|bn)\b|[kKmMB]\b)
        (?(DEFINE)(?P<size>(?:[0-9]{{1,3}}|\*)?(?:\.(?:[0-9]{{1,3}}|\*))?
            (?:(?:hh?|ll?|[zjtLq])(?=[diouxXfeEgGcs]))?))""",
    Kind.NAME: rf"""(?<![^\s"'(“‘=:>。，：（\p{{Han}}])(?!(?<=\p{{Han}})/[{_WORD}]++[^/.])  # or a choice: 用户名/IP
            (?:~|\.\.?)?(?=/\.?[A-Za-z])(?:/[{_WORD}.+-]*[{_WORD}])++/?
            (?![\p{{L}}--\p{{Han}}])
        | (?<![{_WORD}])[A-Z]:(?:\\[{_WORD}.$-]++(?:\x20[A-Z(][{_WORD}()]*+){{1,3}}(?=\\)|\\[{_WORD}.$-]*[{_WORD}])++\\?
        | (?<![{_WORD}])(?:(?:{_KEY})\x20?\+\x20?){{1,4}}(?:[A-Za-z0-9]++|[-+=/]) | (?<![{_WORD}])C(?:\+\+|\#)
        | (?<![{_WORD}.])(?:[A-Za-z_][{_WORD}]*+\.){{0,4}}[A-Za-z_][{_WORD}]*+\(\) | (?<![{_WORD}])__[a-z]++__
        | (?<![{_WORD}])(?:0x{_HEX}{{2,}}+|{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}})(?![{_WORD}])
        | (?<![{_WORD}&])\#(?=[0-9]*[A-Fa-f0])(?:{_HEX}{{8}}|{_HEX}{{6}})(?![{_WORD}])
        | (?<![{_WORD}*])(?:\*\.(?:[A-Za-z0-9]++|\*)(?:[\x20;](?=\*\.))?)++
        | (?<![{_WORD}])(?:[a-z][a-z0-9]++_[a-z0-9]++|F1[0-2]|F[1-9]|UTF-[0-9]++)(?![{_WORD}])
        | (?<![{_WORD}.,-])[0-9]++(?:[.,][0-9]++){{0,3}}\x20?(?:{_UNIT})(?:/s)?(?![{_WORD}])
        | (?<![{_WORD}.-])(?:[0-9]{{4}}-[01][0-9]-[0-3][0-9]|[1-9][0-9]{{0,4}}[x×][0-9]{{1,5}})(?![{_WORD}-]|\.[0-9])
        | (?<![{_WORD}.,/])(?:{_DECIMAL}(?:[eE][-+]?[0-9]{{1,3}}|⁻?[⁰¹²³⁴-⁹]++)|[1-9]/[2-9])(?![{_WORD}/]|[.,][0-9])
        | {PREFIXED_SIGN}(?:-{_DECIMAL}|{_DECIMAL}[kKmMB](?![{_WORD}]))
        | [±≤≥≠≈]\x20?{_DECIMAL}%? | (?<![0-9])[0-9]{{0,4}}[¼-¾⅐-⅞]
        | (?<![0-9.,]){_DECIMAL}\x20?[‰‱¢] | [‰‱]{_DECIMAL}
        | (?<![{_WORD}-])--[a-z][a-z0-9-]*+(?<!-)(?:=[A-Z_]++)? | (?<![{_WORD}])@[A-Za-z_][{_WORD}]++
        | (?<![{_WORD}])[A-Za-z][A-Za-z0-9]++(?:_[A-Za-z0-9]++){{2,}}+ | (?<![{_WORD}])[A-Z][A-Z0-9]++_[A-Z0-9]++\b
        | (?<![^\s(\["'‘“|])(?!^-[A-Z]\x20)-[A-Za-z](?![^\s,.)\]"'’”|]) | \([&_~][A-Za-z0-9]\) | (?<!\d)\d{{24,}}+
        | (?<![\w\\])\\[A-Za-z]{{2,20}}+(?![\\.]\w)""",
    Kind.SYMBOL: rf"""(?:(?:{_EMOJI}|[0-9\#*]\ufe0f?\u20e3)
            [\ufe0e\ufe0f\u200d\p{{Emoji_Modifier}}\U000e0020-\U000e007f]*+)++
        | (?P<rule>[-=_*~\#+·…─━])(?P=rule){{4,}}+ | \.{{7,}}+""",
}
_SIGNS = (
    r"\x00-\x1f<@\\_`|\x7f-\x9f¢¦©®±²³¹¼-¾‰‱⁰-⁹\u2028\u2029\u203c\u2049\u20e3-\u2bff\u3004\u3012\u3013\u3020\u3030\u303d"
    r"\u3200-\u33ff\ue000-\uf8ff\U0001d000-\U0001ffff\U000f0000-\U0010ffff"
)
# These two only spare most texts the slow pattern. Each must find every text that has a span of its kinds.
_OTHER_SIGNS = (
    r"[-. \d#=*~+·…(;](?:(?<=\.)(?:[a-z7]|\d+:)|(?<=-)(?:-|[A-Za-z]\b|\w{2,4}-)|(?<= )  |(?<=\*)[*.]|(?<=[+#])|(?<=\(~)"
    rf"|(?<={CURRENCY_SIGN}-)|(?<=\d)[kKmMB](?![A-Za-z])"
    r"|(?<=\()\)|(?<=;);|(?<=\d)(?:[x×]|[eE][-+]?\d|(?<=F.)|(?<=F-.)| ?(?:" + _UNIT + r"))|\d{23}|[#=.~+·…]{4})"
    r"|:(?<!\S:)[a-z]|::"
)
may_hold_spans = re.compile(rf"[{_SIGNS}#$%&/\[{{]|{_OTHER_SIGNS}").search
_MAY_NEED_ALL = re.compile(rf"[{_SIGNS}]|&[#\w]|/[\w.]|\[[/a-zXF\d\[]|\]\(|\$[^$]*\$|{_OTHER_SIGNS}")
# Uyghur writes 40% as %40.
_PERCENTAGE, _ARABIC = re.compile(r"%\d[.,]?\d"), re.compile("[\u0620-\u06d5]")
_PRICE = re.compile(r"\$[3-9]")  # unless a message has earlier parameters too
_UNNUMBERED = re.compile(r"%(?![0-9]+\$|[(\[%<]|#@|L?[0-9]+$|[A-Z]\w\w|\w+%)|\{(?:[:!][^{}]*)?\}")


def find_spans(text: str) -> Iterator[Span]:
    """The protected spans of `text`, in order."""
    if may_hold_spans(text):
        is_arabic = "%" in text and _ARABIC.search(text)
        for match in _pattern(not _MAY_NEED_ALL.search(text)).finditer(text):
            is_percentage = is_arabic and match[0][1:].isdecimal() and _PERCENTAGE.match(text, match.start())
            is_price = _PRICE.fullmatch(match[0]) and "$1" not in text and "$2" not in text
            if not (is_percentage or is_price):
                yield Span(match.start(), match.end(), Kind(match.lastgroup))


def is_filled_by_position(placeholder: str) -> bool:
    """True of `%s` and `{}`, which a program fills in the order in which they come."""
    return bool(_UNNUMBERED.match(placeholder))


@cache
def _pattern(only_placeholders: bool) -> regex.Pattern[str]:
    """Most texts have placeholders at most, which are much quicker to look for."""
    kinds = (Kind.BRACES, Kind.PLACEHOLDER) if only_placeholders else _PATTERNS
    choices = "|".join(f"(?P<{kind.value}>{_PATTERNS[kind]})" for kind in kinds)
    first_character = r"(?=[%${\#])" if only_placeholders else ""
    return regex.compile(f"{first_character}(?:{choices})", regex.VERBOSE | regex.VERSION1)
