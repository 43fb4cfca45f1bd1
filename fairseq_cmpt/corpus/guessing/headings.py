"""Parses a column's heading: its language, and whether it is the source, the target or neither."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError

from fairseq_cmpt.formats.rows import Languages
from fairseq_cmpt.text.languages import as_code, identify, is_known_language, split_codes

Phrase = tuple[str, ...]

_WORD = regex.compile(r"\p{Han}|[[\p{L}\p{M}]--\p{Han}]+|\d+", regex.VERSION1)
_MAX_WORDS, _MAX_CHARACTERS = 8, 60
_UNITS = ("sentence", "sentences", "segment", "phrase", "word", "句子", "文本")
_KINDS = {
    "source": "source src original orig input text term 原文 源文 源语言 源文本 原句 术语",
    "target": "target tgt trg translation translated output reference ref 译文 譯文 翻译 翻譯 目标语言 目标文本",
    "filler": "sentence sentences sent segment seg line string phrase word content language lang side column col "
    "field version in the a b l 文本 句子 内容 语言 版 列",
    "aside": "id ids key no num number index idx note notes comment comments remark remarks context description "
    "attribution license licence url link author translator domain category topic status score quality length len "
    "count date file filename origin tag tags split 序号 编号 备注 注释 说明 来源 出处 作者 译者 状态",
}
_SCRIPTS = {
    "hans": "simplified 简体 簡體",
    "hant": "traditional taiwan 繁体 繁體 传统",
    "cyrl": "cyrillic 西里尔",
    "latn": "latin romanized romanised transliteration wylie pinyin 拼音",
}
# In common use, and not among the English and Chinese names of CLDR.
_OTHER_NAMES = {
    "zh": "mandarin 汉语 汉文 漢語 华语 国家通用语言 རྒྱ་ཡིག རྒྱ་སྐད خەنزۇچە ᠬᠢᠲᠠᠳ",
    "ug": "uighur 维语 维文 ئۇيغۇرچە",
    "mn": "蒙语 蒙文 ᠮᠣᠩᠭᠣᠯ",
    "mn_cyrl": "新蒙文 新蒙古文",
    "bo": "བོད་ཡིག བོད་སྐད",
    "en": "དབྱིན་ཡིག དབྱིན་སྐད ئىنگلىزچە",
}


class Heading(NamedTuple):
    language: str | None = None
    kind: str | None = None  # source, target or aside
    is_plain: bool = False  # True if it has only words that headings use

    @property
    def is_clear(self) -> bool:
        """True if the heading names a language or a role, with no word that could mean something else."""
        return self.is_plain and bool(self.language or self.kind)


@lru_cache(maxsize=1024)
def read_heading(cell: str, languages: Languages) -> Heading:
    """Parses a heading. The codes of the expected `languages` count anywhere, and so do their names for languages."""
    if (code := as_code(cell)) in languages:
        return Heading(code, is_plain=True)
    words = _WORD.findall(re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", " ", cell[:_MAX_CHARACTERS]))
    if not 0 < len(words) <= _MAX_WORDS or len(cell) > _MAX_CHARACTERS or cell.endswith(tuple("!?。！？")):
        return Heading()
    wanted, found = {identify(code).base for code in languages}, list(_meanings(words, languages))
    names = [value for kind, value in found if kind == "name"]
    codes = [value for kind, value in found if kind == "code"]
    # Many short words are codes too, so those of other languages count only where nothing else names one.
    sure = names + [code for code in codes if identify(code).base in wanted or "_" in code]
    kinds = {kind for kind, value in found if kind != "code" or (sure and value not in sure)}
    named = sure or codes
    language = max(named, key=len) if len({identify(code).base for code in named}) == 1 else None
    if language and (script := next((value for kind, value in found if kind == "script"), None)):
        base = identify(language).base
        language = f"{base}_{'mong' if (base, script) == ('mn', 'hant') else script}"
    is_plain = not kinds & {"other", "code"} and bool(language or not named)
    kind = next((kind for kind in ("aside", "target", "source") if kind in kinds), None)
    return Heading(language if is_plain or sure else None, kind, is_plain)


def mentions_heading(cell: str, languages: Languages) -> bool:
    """Whether a cell of any length names a language, a role or a unit of text, as a wordy heading does."""
    meanings = _meanings(_WORD.findall(cell)[:_MAX_CHARACTERS], languages)
    return any(kind in ("name", "source", "target") or word in _UNITS for kind, word in meanings)


def language_called(name: str) -> str | None:
    """The code of a language's name, like `Tibetan` or `藏文`."""
    kind, code = _vocabulary(()).get(tuple(_WORD.findall(name.lower())), ("", ""))
    return code if kind == "name" and (len(name) > 3 or not name.isascii()) else None


def _meanings(words: list[str], languages: Languages) -> Iterator[tuple[str, str]]:
    """Yields the kind and the value of each phrase in `words`, matching the longest phrase first."""
    vocabulary, rest = _vocabulary(languages), tuple(split_codes("-".join(words)))
    while rest:
        length = next((n for n in range(len(rest), 0, -1) if rest[:n] in vocabulary), 1)
        if rest[0] in languages and length == 1:
            yield "code", rest[0]
        elif rest[:length] in vocabulary:
            yield vocabulary[rest[:length]]
        else:
            yield "filler" if rest[0].isdigit() else "code" if is_known_language(rest[0]) else "other", rest[0]
        rest = rest[length:]


@cache
def _vocabulary(languages: Languages) -> dict[Phrase, tuple[str, str]]:
    names = {name: code for code, others in _OTHER_NAMES.items() for name in others.split()}
    for spoken in dict.fromkeys([*(identify(code).base for code in languages), "zh", "en"]):
        with suppress(UnknownLocaleError, ValueError):
            for code, name in Locale(spoken).languages.items():
                stem = name.removesuffix("语") if spoken == "zh" else name
                names |= dict.fromkeys([name] if stem == name else [name, stem + "文"], code.lower())
    meanings = {name: ("name", code) for name, code in names.items() if code not in ("und", "mul", "zxx")}
    meanings |= {word: ("script", script) for script, words in _SCRIPTS.items() for word in words.split()}
    meanings |= {word: (kind, word) for kind, words in _KINDS.items() for word in words.split()}
    return {tuple(_WORD.findall(text.lower())): meaning for text, meaning in meanings.items()}
