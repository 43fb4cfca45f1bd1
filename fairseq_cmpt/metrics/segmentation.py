"""What counts as a word when a language is scored."""

from dataclasses import dataclass

import regex
from sacrebleu.metrics import BLEU, TER

from fairseq_cmpt.text.languages import scripts_of, sentence_separator

_TSHEG = regex.compile("[་༌]")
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

    def for_ter(self, lines: list[str]) -> list[str]:
        """TER splits Chinese itself, and no other script without spaces."""
        return list(map(" ".join, self.words(lines))) if self.syllables or self.tokenizer == "char" else lines

    def for_bleu(self, lines: list[str]) -> list[str]:
        return [_TSHEG.sub(" ", line) for line in lines] if self.syllables else lines

    def words(self, lines: list[str]) -> list[list[str]]:
        tokenize = self.bleu().tokenizer
        return [tokenize(line.rstrip()).split() for line in self.for_bleu(lines)]
