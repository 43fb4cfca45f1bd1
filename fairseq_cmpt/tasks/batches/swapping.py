"""Swaps aligned words for others, so that a model must read its source, and learns to copy what it has never seen."""

import random
import string
from itertools import accumulate, chain

from fairseq_cmpt.text.scripts import script_of
from fairseq_cmpt.text.stand_ins import STAND_INS
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.word_list import Pair, WordList, capitalized

_NUMBER_SHARE, _STAND_IN_SHARE = 0.1, 0.15
_SWAPPED_FOR_MADE_UP = 0.15
_DICTIONARY_WEIGHT = 8.0  # an entry is swapped in as often as a word that the pairs have 64 times
_UNKNOWN_SHARES = 0.15, 0.45  # the least and the most of a glossed sentence's words
_GLOSSED_ENTRIES = 0.5  # the share of its other content words that become entries of the lexicon
_FEWEST_GLOSSED = 3  # words; in a shorter sentence, an unknown word is no sign of another domain
_SHORTEST_WORD, _LONGEST_WORD = 4, 16
_FALSE_STARTS, _CAPITALS = 0.2, 0.25

Parts = list[str]


class WordSwapper:
    """Rewrites the pairs of one parallel text. Each public method takes and returns a pair's ids."""

    def __init__(self, words: WordList, tokenizer: Tokenizer) -> None:
        self._words, self._tokenizer, source = words, tokenizer, words.source
        known = [word for word in words.partners if source.is_content(word)]
        self._entries = [*((source.spell(word), words.translations[word]) for word in known), *words.dictionary]
        weights = [*(source.counts[word] ** 0.5 for word in known), *[_DICTIONARY_WEIGHT] * len(words.dictionary)]
        self._cumulative = list(accumulate(weights))
        copied = _copied_words(words)
        self._copied = [word for word in copied if _SHORTEST_WORD <= len(word) <= _LONGEST_WORD]
        self._short = [word for word in copied if word in source.function_words and len(word) < _SHORTEST_WORD]

    def copy(self, pair: list[list[int]], rng: random.Random) -> list[list[int]]:
        """Replaces one word and its translation by the same stand-in, number or made-up word."""
        source, target = self._split(pair)
        if not (links := self._words.links(source, target)):
            return pair
        is_stand_in = rng.random() < _STAND_IN_SHARE
        word = rng.choice(STAND_INS[: rng.randint(1, len(STAND_INS))]) if is_stand_in else self._made_up(rng)
        for parts, place in zip((source, target), rng.choice(links), strict=True):
            _put(parts, place, word)
        return self._encoded("".join(source), "".join(target))

    def swap(self, pair: list[list[int]], rng: random.Random) -> list[list[int]]:
        """Replaces some words and their translations by other entries of the lexicon."""
        source, target = self._split(pair)
        if not (links := self._words.links(source, target)):
            return pair
        for places in rng.sample(links, rng.randint(1, len(links))):
            entry = (self._made_up(rng),) * 2 if rng.random() < _SWAPPED_FOR_MADE_UP else self._entry(rng)
            for parts, place, word in zip((source, target), places, entry, strict=True):
                _put(parts, place, word)
        return self._encoded("".join(source), "".join(target))

    def gloss(self, pair: list[list[int]], rng: random.Random) -> list[list[int]]:
        """Fills the source with other words, many of them unknown, and translates it word for word."""
        (source,) = self._split(pair[:1])
        words = list(map(self._words.translation, source[1::2]))
        content = [number for number, word in enumerate(source[1::2]) if self._words.source.is_content(word)]
        unknown = max(round(rng.uniform(*_UNKNOWN_SHARES) * len(words)), 1)
        if len(content) < unknown or len(words) < _FEWEST_GLOSSED:
            return pair
        for rank, number in enumerate(rng.sample(content, len(content))):
            if rank < unknown or rng.random() < _GLOSSED_ENTRIES:
                word, words[number] = (self._made_up(rng),) * 2 if rank < unknown else self._entry(rng)
                _put(source, 2 * number + 1, word)
        return self._encoded("".join(source), self._words.written(source, words))

    def copied_pieces(self) -> set[int]:
        """Returns the pieces that made-up words may hold, which a translation must be allowed to use."""
        texts = [*self._copied, *self._short, *STAND_INS, *string.ascii_letters, *string.digits]
        spellings = [form for text in texts for form in (text, f"({text}", text.capitalize())]
        return set(chain(*self._tokenizer.encode_batch(spellings)))

    def _split(self, sides: list[list[int]]) -> list[Parts]:
        return [self._words.split(self._tokenizer.decode(ids)) for ids in sides]

    def _encoded(self, *pair: str) -> list[list[int]]:
        segmenters = map(self._tokenizer.for_language, self._words.direction)
        return [segmenter.encode(text) for segmenter, text in zip(segmenters, pair, strict=True)]

    def _entry(self, rng: random.Random) -> Pair:
        if not self._entries:
            return (word := self._made_up(rng)), word
        return rng.choices(self._entries, cum_weights=self._cumulative)[0]

    def _made_up(self, rng: random.Random) -> str:
        """Returns a number, or the start of one word joined to the end of another."""
        if rng.random() < _NUMBER_SHARE:
            return str(rng.randrange(10 ** rng.randint(1, 6)))
        if not self._copied:
            return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 7))).capitalize()
        first, second = rng.choices(self._copied, k=2)
        # Otherwise a model takes the first piece of "noticias" for the word "no", and translates it.
        starts_falsely = self._short and rng.random() < _FALSE_STARTS
        start = rng.choice(self._short) if starts_falsely else first[: rng.randint(2, len(first) - 1)]
        word = start + second[rng.randint(1, len(second) - 2) :]
        return word.capitalize() if rng.random() < _CAPITALS else word


def _put(parts: Parts, place: int, word: str) -> None:
    parts[place] = capitalized(word) if place == 1 and parts[1][:1].isupper() else word


def _copied_words(words: WordList) -> list[str]:
    """The distinct words of the source in a script that both sides use, or else either side's Latin ones."""
    scripts = words.shared_scripts
    shared = [word for word in words.source.counts if script_of(word[0]) in scripts]
    return shared or [
        word for word in chain(words.source.counts, words.target.counts) if word.isascii() and word.isalpha()
    ]
