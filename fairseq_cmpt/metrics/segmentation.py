"""What counts as a word when a language is scored."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sacrebleu.metrics import BLEU, TER

from fairseq_cmpt.text.languages import scripts_of, sentence_separator

_Split = Callable[[str], list[str]]
_TSHEG = re.compile("[་༌]")
# sacreBLEU's default, 13a, leaves these scripts' punctuation on its word.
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
        return cls("intl" if _OWN_PUNCTUATION.intersection(scripts) else "13a", syllables="Tibt" in scripts)

    def bleu(self, of_one_line: bool = False) -> BLEU:
        return BLEU(tokenize=self.tokenizer, force=True, effective_order=of_one_line)

    def ter(self) -> TER:
        is_chinese = self.tokenizer == "zh"
        return TER(normalized=is_chinese, asian_support=is_chinese)

    def words(self, lines: Sequence[str]) -> list[list[str]]:
        """As BLEU finds them."""
        tokenize = self.bleu().tokenizer
        split = {"13a": _by_word, "zh": _by_run}.get(self.tokenizer, _by_line)(tokenize)
        words = [split((_TSHEG.sub(" ", line) if self.syllables else line).rstrip()) for line in lines]
        _forget(tokenize)
        return words

    def words_for_ter(self, lines: Sequence[str]) -> list[list[str]]:
        """TER splits Chinese itself, and no other script without spaces."""
        if self.syllables or self.tokenizer == "char":
            lines = list(map(" ".join, self.words(lines)))
        tokenize = self.ter().tokenizer
        words = [tokenize(line.rstrip()).split() for line in lines]
        _forget(tokenize)
        return words


def _by_line(tokenize: Any) -> _Split:
    return lambda line: tokenize(line).split()


def _by_word(tokenize: Any) -> _Split:
    """No rule of 13a looks past a space, and most words need none of its rules."""

    def split(line: str) -> list[str]:
        words = line.replace("-\n", "").split()
        return " ".join([word if word.isalnum() else tokenize(word) for word in words]).split()

    return split


def _by_run(tokenize: Any) -> _Split:
    """sacreBLEU puts spaces around each Chinese character, which is slow, and gives the rest to 13a's rules."""
    runs = _runs_of_chinese(tokenize._is_chinese_char.__wrapped__)

    def split(line: str) -> list[str]:
        parts = runs.split(line.strip())
        for number, part in enumerate(parts):
            if number % 2:
                parts[number] = " ".join(part)
            elif part and not part.isalnum():  # those rules treat the ends of a line apart
                parts[number] = tokenize._post_tokenizer(" " * (number > 0) + part + " " * (number < len(parts) - 1))
        return " ".join(parts).split()

    return split


@cache
def _runs_of_chinese(is_chinese: Callable[[str], bool]) -> re.Pattern[str]:
    return re.compile(f"([{re.escape(''.join(filter(is_chinese, map(chr, range(0x10000)))))}]+)")


def _forget(tokenize: Any) -> None:
    """Each of sacreBLEU's tokenisers would keep its last 65,536 lines."""
    for one in (tokenize, getattr(tokenize, "_post_tokenizer", tokenize)):
        one.__call__.cache_clear()
