"""Splits text into words for scoring, as each language needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics import BLEU, TER

from fairseq_cmpt.text.languages import profile_of, scripts_of, sentence_separator
from fairseq_cmpt.text.scripts import characters_of

_JOINER = re.compile(f"[{characters_of('joiners')}]")
_CHINESE = re.compile("([\u4e00-\u9fbb]+)")
# sacreBLEU's default, 13a, leaves these scripts' punctuation on its word. Others keep it, to match published scores.
_OWN_PUNCTUATION = {"Tibt", "Arab", "Mong"}


@dataclass(frozen=True)
class Segmentation:
    """One of sacreBLEU's tokenisers, after a split into syllables where the script has no spaces."""

    tokenizer: str
    syllables: bool = False

    @classmethod
    def of(cls, language: str) -> "Segmentation":
        scripts = scripts_of(language)
        if scripts == ("Hani",):
            return cls("zh")
        if not sentence_separator(language):
            return cls("char")
        return cls(
            "intl" if _OWN_PUNCTUATION.intersection(scripts) else "13a", syllables=bool(profile_of(language).joiners)
        )

    def bleu(self) -> BLEU:
        return BLEU(tokenize=self.tokenizer, force=True)

    def ter(self) -> TER:
        is_chinese = self.tokenizer == "zh"
        return TER(normalized=is_chinese, asian_support=is_chinese)

    def words(self, lines: Sequence[str]) -> list[list[str]]:
        """Splits each line into words, as BLEU does."""
        tokenize = self.bleu().tokenizer
        split = {"13a": _by_word, "zh": _by_run}.get(self.tokenizer, _by_line)
        words = [split(tokenize, (_JOINER.sub(" ", line) if self.syllables else line).rstrip()) for line in lines]
        _forget(tokenize)
        return words

    def words_for_ter(self, lines: Sequence[str]) -> list[list[str]]:
        """Splits each line into words for TER, whose tokeniser handles Chinese but no other script without spaces."""
        if self.syllables or self.tokenizer == "char":
            lines = list(map(" ".join, self.words(lines)))
        tokenize = self.ter().tokenizer
        words = [tokenize(line.rstrip()).split() for line in lines]
        _forget(tokenize)
        return words


def _by_line(tokenize: Any, line: str) -> list[str]:
    return tokenize(line).split()


def _by_word(tokenize: Any, line: str) -> list[str]:
    """A faster 13a. None of its rules looks past a space, and most words need none of them."""
    words = line.replace("-\n", "").split()
    return " ".join([word if word.isalnum() else tokenize(word) for word in words]).split()


def _by_run(tokenize: Any, line: str) -> list[str]:
    """A faster zh, which gives sacreBLEU only the text between runs of Chinese characters."""
    words, parts = list[str](), _CHINESE.split(line.strip())
    for number, part in enumerate(parts):
        if number % 2:
            words += part
        elif part:  # sacreBLEU treats a line's ends differently, so pad the part with a character
            before, after = "中" if number > 0 else "", "中" if number < len(parts) - 1 else ""
            found = tokenize(before + part + after).split()
            words += found[len(before) : len(found) - len(after)]
    return words


def _forget(tokenize: Any) -> None:
    """Clears a sacreBLEU tokeniser's cache, which would keep its last 65,536 lines."""
    tokenize.__call__.cache_clear()
