"""Teaches a model to copy what it has never seen: a word and its translation become one made-up word or number."""

import random
import string
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import regex

from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.lexicon import Lexicon
from fairseq_cmpt.text.scripts import script_of
from fairseq_cmpt.text.stand_ins import STAND_INS
from fairseq_cmpt.text.tokenizer import Tokenizer

_SAMPLED_SENTENCES = 5000
_LEAST_PROBABILITY = 0.25  # the translation probability above which two pieces count as aligned
_FUNCTION_WORD_SHARE = 0.004  # pieces more frequent than this are function words, and are never replaced
_SPACES_PER_CHARACTER, _OWN_SCRIPT_SHARE = 0.05, 0.2
_NUMBER_SHARE, _STAND_IN_SHARE = 0.1, 0.15
_WORD = regex.compile(r"[\p{L}\p{M}]{4,16}")
_LETTERS = regex.compile(r" ?[\p{L}\p{M}].*")


class CopyExamples:
    """Makes copying examples for one parallel text. Made-up words use its sides' shared script, or else Latin."""

    def __init__(self, source: IndexedText, target: IndexedText, lexicon: Lexicon, tokenizer: Tokenizer) -> None:
        self._lexicon, self._tokenizer = lexicon, tokenizer
        self._samples = [list(side.evenly_spaced(_SAMPLED_SENTENCES)) for side in (source, target)]
        texts = [tokenizer.piece_text(index) for index in range(len(tokenizer))]
        self._starts_word = np.array([text.startswith(" ") for text in texts])
        self._is_letters = np.array([bool(_LETTERS.fullmatch(text)) for text in texts])
        self._counts = [np.bincount([*chain(*sample), 0], minlength=len(texts)) for sample in self._samples]
        sampled = ["\n".join(map(tokenizer.decode, sample)) for sample in self._samples]
        self._is_spaced = [text.count(" ") > _SPACES_PER_CHARACTER * len(text) for text in sampled]
        self._words = _copied_words(sampled)

    def __call__(self, source: list[int], target: list[int], key: int) -> tuple[list[int], list[int]]:
        """Replaces one aligned word, if the pair has any, by the same made-up word on both sides."""
        rng, counts = random.Random(key), Counter(target)
        aligned = [place for place, piece in enumerate(self._translations[source].tolist()) if counts[piece] == 1]
        if not aligned:
            return source, target
        place, copied = rng.choice(aligned), self._made_up(rng)
        translated = target.index(self._translations[source[place]])
        return self._replaced(source, place, copied, 0), self._replaced(target, translated, copied, 1)

    def copied_pieces(self) -> set[int]:
        """Returns the pieces that made-up words may hold, which a translation must be allowed to use."""
        texts = [*self._words, *STAND_INS, *string.ascii_letters, *string.digits]
        spellings = [form for text in texts for form in (text, f"({text}", text.capitalize())]
        return set(chain(*self._tokenizer.encode_batch(spellings)))

    @cached_property
    def _translations(self) -> np.ndarray:
        """Each source piece's usual translation, where it has one and both are content words; else -1."""
        sources, targets, probabilities = self._lexicon
        is_content = [self._is_letters & (counts < _FUNCTION_WORD_SHARE * counts.sum()) for counts in self._counts]
        is_sure = (probabilities > _LEAST_PROBABILITY) & is_content[0][sources] & is_content[1][targets]
        likeliest_last = np.flatnonzero(is_sure)[np.argsort(probabilities[is_sure], kind="stable")]
        translations = np.full(len(self._tokenizer), -1)
        translations[sources[likeliest_last]] = targets[likeliest_last]
        return translations

    def _made_up(self, rng: random.Random) -> str:
        if (kind := rng.random()) < _STAND_IN_SHARE:
            return rng.choice(STAND_INS[: rng.randint(1, len(STAND_INS))])
        if kind < _STAND_IN_SHARE + _NUMBER_SHARE:
            return str(rng.randrange(10 ** rng.randint(2, 6)))
        if not self._words:
            return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 7))).capitalize()
        first, second = rng.choices(self._words, k=2)
        word = first[: rng.randint(2, len(first) - 1)] + second[rng.randint(2, len(second) - 2) :]
        return word.capitalize() if rng.random() < 0.3 else word

    def _replaced(self, ids: list[int], place: int, copied: str, side: int) -> list[int]:
        start, end, decode = place, place + 1, self._tokenizer.decode
        if self._is_spaced[side]:
            while start and not self._starts_word[ids[start]] and self._is_letters[ids[start - 1]]:
                start -= 1
            while end < len(ids) and self._is_letters[ids[end]] and not self._starts_word[ids[end]]:
                end += 1
        before = " " if start and self._starts_word[ids[start]] else ""
        after = " " if end < len(ids) and self._starts_word[ids[end]] else ""
        return self._tokenizer.encode(decode(ids[:start]) + before + copied + after + decode(ids[end:]))


def _copied_words(texts: Sequence[str]) -> list[str]:
    """The distinct words of the source in a script that both sides use, or else either side's Latin ones."""
    words = [sorted(set(_WORD.findall(text))) for text in texts]
    scripts = [Counter(script_of(word[0]) for word in of_side) for of_side in words]
    own = [{name for name, count in found.items() if count > _OWN_SCRIPT_SHARE * found.total()} for found in scripts]
    shared = [word for word in words[0] if script_of(word[0]) in own[0] & own[1]]
    return shared or [word for word in chain(*words) if word.isascii()]
