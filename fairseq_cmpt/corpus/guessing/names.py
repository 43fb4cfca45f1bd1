"""Parses a file's name into its split, its languages and its format."""

import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.guessing import Ambiguous
from fairseq_cmpt.corpus.guessing.headings import language_called
from fairseq_cmpt.corpus.source import CONLLU
from fairseq_cmpt.formats.pairs import PAIR_FORMATS, SIDE_FORMATS
from fairseq_cmpt.formats.rows import Languages
from fairseq_cmpt.formats.tables import TABLES
from fairseq_cmpt.text.languages import (
    CODE,
    Direction,
    find_language,
    is_known_language,
    one_way,
    shortest_code,
    split_codes,
)

NAMING = "name files like train.bo-zh.bo and train.bo-zh.zh, train.bo-zh.tsv, or train.zh"
EBIBLE = "<ebible>"  # the stem given to all eBible files, which match line by line
ROLES = {"src": 0, "source": 0, "tgt": 1, "trg": 1, "target": 1, "ref": 1}

_SPLITS = {
    "train": re.compile("train(ing)?(set|data)?|训练集?|訓練集?"),
    "valid": re.compile("(news|wmt)?(val|valid|validation|dev|eval)(set|data)?|验证集?|驗證集?|开发集|開發集"),
    "test": re.compile("(news|wmt|dev)?(test|tst)(ing|set|data|[ab])?|测试集?|測試集?"),
}
_WORD = re.compile("[a-z]+|训练|訓練|验证|驗證|开发集|開發集|测试|測試")  # Chinese has no spaces between words
_EBIBLE_NAME = re.compile(r"(?i)([a-z]{3})-\1[\w-]*\.txt")  # a language, then a project that starts with it
_TREEBANK = re.compile(rf"(?P<language>[a-z]+)_.+-ud-\w+|.+\.(?P<last>{CODE})")
_ROLE_IN_STEM = re.compile(r"[-_.](src|source|tgt|trg|target|ref([-_.]?[a-z])?)$")
# CLDR knows these as languages, but they are taken for file endings unless the user names them.
_FILE_ENDINGS = re.compile("in|sh|ts|bak|bin|new|tok|man|mak|chk|run|sum|alt|sid|und|mul")
# Each is a language's code, but more often an English word, as in `my_notes` and `mt_bo_to_zh`.
_PLAIN_WORDS = {"my", "to", "in", "an", "as", "or", "so", "is", "mt"}
_NOT_TEXT_WORDS = re.compile(
    r"readme|licen[cs]e|changelog|notes?|results?|logs?|stats|statistics|scores?|metadata|metrics|config|info|"
    r"predictions?|outputs?|hyps?|hypotheses|report"
)


class File(NamedTuple):
    path: Path
    stem: str  # without the side's language and the ending, so that both sides have the same
    ending: str  # the format's ending; .txt for a plain file such as train.zh
    pair: Direction | None
    side: str | None  # the word that would be its language, if it holds one side
    split: str = "train"
    is_given: bool = False  # on the command line, and not found in a folder

    @property
    def text(self) -> tuple[object, ...]:
        """A key that is equal for all sides of one text."""
        return self.path.parent, self.stem, self.ending, self.pair

    @property
    def is_only_a_split(self) -> bool:
        """True for a name like `test.tsv` or `train2.csv`, which is surely meant to be read."""
        return bool(split_of_word(self.stem.rstrip("0123456789")))

    @property
    def is_about_the_corpus(self) -> bool:
        """True for notes and system output, like `README.txt`, `test_results.csv` and `test.hyp.zh`."""
        words = re.findall("[a-z]+", self.stem)
        is_output = bool({"hyp", "out", "sys", "pred"} & set(self.stem.split(".")[1:]))
        is_note = not self.pair and (self.ending in TABLES if self.side is None else "readme" in words)
        return is_output or (is_note and any(map(_NOT_TEXT_WORDS.fullmatch, words)))


def parse_name(path: Path, named: Collection[str] = ()) -> File:
    """Parses a file's name. `named` has the codes that the user gave as languages."""
    name = re.sub(r"(?i)\.gz$", "", path.name)
    base, dot, written = name.rpartition(".")
    if not dot:
        return File(path, name.lower(), "", None, None)
    if (bible := _EBIBLE_NAME.fullmatch(name)) and not splits_in(base):
        return File(path, EBIBLE, ".txt", None, shortest_code(bible[1].lower()))
    codes = split_codes(written)
    last = codes[0] if len(codes) == 1 else written.lower()
    if "." + last == CONLLU:
        treebank = _TREEBANK.fullmatch(base.lower())
        return File(path, base.lower(), CONLLU, None, treebank and (treebank["language"] or treebank["last"]))
    pair, ending = pair_in(base, {*named, last}), "." + last
    is_format = ending in PAIR_FORMATS or ending in SIDE_FORMATS
    if (pair and last in pair and not is_format) or (last == "ts" and (last in named or last in (pair or ()))):
        return File(path, _without_role(base), ".txt", pair, last)
    pair = pair_in(base, named)
    if ending in SIDE_FORMATS or split_of_word(last):  # like story-en.txt and eng_Latn.dev
        stem, side = take_side(base, pair, named)
        if side:
            own = ending if is_format else ".txt"
            return File(path, _without_role(stem) + ("" if is_format else ending), own, pair, side)
    if is_format:
        return File(path, base.lower(), ending, pair, None)
    return File(path, _without_role(base), ".txt", pair, last)


def pair_in(text: str, named: Collection[str] = ()) -> Direction | None:
    """Returns the language pair in a name, as in `train.bo-zh`, `opus.en-zh-dev` and `corpus_en_zh-CN`."""
    first, *others = text.split(".")
    for part in reversed([first, *others]):
        codes = split_codes(part)
        if len(codes) == 2 and codes[0] != codes[1] and all(re.fullmatch(CODE, code) for code in codes):
            # A pair between dots may use codes that CLDR does not know.
            are_codes = all(re.fullmatch("[a-z][a-z0-9]{0,2}(_.+)?", c) and not split_of_word(c) for c in codes)
            if part in others and (are_codes or any(code in named for code in codes)):
                return codes[0], codes[1]
        if pairs := _adjacent_languages(part, named):
            return pairs[0] if len(pairs) == 1 else None  # in bo-zh-en, the content or the user must choose
    return None


def is_hidden(name: str) -> bool:
    """True for what a user does not see in a folder, such as Office's locks."""
    return name.startswith((".", "~$")) or name.lower() in ("thumbs.db", "desktop.ini", "__macosx")


def language_of(word: str, named: Collection[str]) -> str | None:
    """The code that a word of a name stands for, if it surely is a language. `xx` is the usual stand-in for one."""
    if word in named or word == "xx" or (not _FILE_ENDINGS.fullmatch(word) and is_known_language(word)):
        return word
    return language_called(word)


def split_of_word(word: str) -> str | None:
    """Returns the split that a lower-case word names, if any."""
    return next((split for split, words in _SPLITS.items() if words.fullmatch(word)), None)


def splits_in(name: str) -> list[str]:
    """The splits that the words of a name give, as in `test_set` and `藏汉测试集`."""
    return list(dict.fromkeys(filter(None, map(split_of_word, _WORD.findall(name.lower())))))


def split_of(file: File) -> str | None:
    """Returns the split in a file's name. A whole part between dots wins, so `dev-tools.train` is train."""
    parts = [part.strip("0123456789") for part in file.stem.split(".")]
    for splits in (list(dict.fromkeys(filter(None, map(split_of_word, parts)))), splits_in(file.stem)):
        if len(splits) > 1 and "train" in splits:
            raise Ambiguous(
                f"{file.path} is named for both {splits[0]} and {splits[1]}; "
                "put the right one alone between dots, as in dev-tools.train.bo-zh.zh"
            )
        if splits:
            return splits[0]
    return None


def shortened(languages: Languages) -> Languages:
    """Shortens codes that the user did not choose: `zho_Hans` and `en-US` become `zh` and `en`."""
    short = tuple(map(shortest_code, languages))
    return short if len(set(short)) == len(short) else languages


def _adjacent_languages(part: str, named: Collection[str]) -> list[Direction]:
    """Returns the language pairs in a part of a name: adjacent codes, or codes joined by `to` or `2`."""
    words = split_codes(re.sub("(?i)(?<=[a-z]{2})2(?=[a-z]{2})", "-to-", part), "[-_ ]")
    codes = [language_of(word, named) for word in words]
    joined = [(one, other) for one, word, other in zip(codes, words[1:], codes[2:], strict=False) if word == "to"]
    pairs = [(one, other) for one, other in (*joined, *pairwise(codes)) if one and other and one != other]
    # Short English words are codes too, as in `zh_mt` and `bo_zh_war`, so they count only where no others do.
    spelt_out = [pair for pair in pairs if pair in joined or "-".join(pair) in part.lower() or {*pair} <= {*named}]
    pairs = [pair for pair in pairs if _PLAIN_WORDS.isdisjoint(pair)] or spelt_out
    pairs = [pair for pair in pairs if all(len(code) != 3 or code in named for code in pair)] or pairs
    return one_way(pairs[::-1])


def take_side(base: str, pair: Direction | None, named: Collection[str]) -> tuple[str, str | None]:
    """Splits a language off the end or the start of a name. Returns the rest, and the language."""
    words = split_codes(base, "[-_. ]")
    is_whole = (last_part := split_codes(base.rpartition(".")[2]))[0] in (*named, *(pair or ())) and len(last_part) == 1
    candidates = [(-1, last_part[0]), (-1, words[-1])] if is_whole else [(-1, words[-1])]
    if words[0] not in _PLAIN_WORDS or words[0] in (*named, *(pair or ())):
        candidates.append((0, words[0]))
    for place, word in candidates:
        language = word if word in ROLES or (is_whole and word == last_part[0]) else language_of(word, named)
        rest = base[: -len(word)] if place else base[len(word) :]
        if language and (not pair or (pair_in(rest, named) and (word in ROLES or find_language(language, pair)))):
            return rest.strip("-_. "), language
    return base, None


def _without_role(stem: str) -> str:
    """Removes the role from a WMT name like `newstest2019-enzh-src.en` or `wmttest2022.en-zh.ref.A.zh`."""
    return _ROLE_IN_STEM.sub("", stem.lower())
