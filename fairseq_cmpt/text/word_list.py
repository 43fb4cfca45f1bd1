"""The lexicon of whole words, with a dictionary's entries. It aligns words, and translates word for word."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fairseq_cmpt.text.indexed import Sentences
from fairseq_cmpt.text.languages import Direction, profile_of
from fairseq_cmpt.text.lexicon import learn_lexicon
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, PAUSES, STOPS, in_own_punctuation, own_sign
from fairseq_cmpt.text.scripts import characters_of, script_of
from fairseq_cmpt.text.words import WordSplitter

Pair = tuple[str, str]
Learnt = dict[str, Any]  # JSON, by language: its words' counts and spellings, and its word of each scored entry

_SURE = 0.02  # P(target | source) * P(source | target), above which two words of a pair count as aligned
_FUNCTION_WORD_SHARE = 0.004  # of a side's running words
_OWN_SCRIPT_SHARE = 0.2
_TRUSTED_COUNT = 3  # for a rarer word, the dictionary knows better than the pairs
_CLAUSE_ENDS = {*STOPS, *PAUSES, *",;:"}
_WITHOUT_JOINERS = str.maketrans("", "", characters_of("joiners"))


def learn_words(languages: Direction, pairs: Sequence[Pair], split: WordSplitter, most_links: int) -> Learnt:
    """Counts the words of sentence pairs, and scores each two that translate each other. It serves both directions."""
    rows = [row for row in ([split(text)[1::2] for text in pair] for pair in pairs) if all(row)]
    sides = [[row[side] for row in rows] for side in (0, 1)]
    scores, *entries = _scored_entries(sides, most_links) if rows else ([], [], [])
    learnt: Learnt = {"scores": scores}
    for language, sentences, words in zip(languages, sides, entries, strict=True):
        counts = Counter(word.lower() for sentence in sentences for word in sentence)
        inside = Counter(word for sentence in sentences for word in sentence[1:])  # a first word has a capital anyway
        spellings = {word.lower(): word for word, _ in reversed(inside.most_common())}
        capitals = [word for lower, word in spellings.items() if word != lower]
        learnt[language] = {"counts": counts, "capitals": capitals, "entries": words}
    return learnt


class Side(NamedTuple):
    """The words of one language, in lower case."""

    counts: Counter[str]
    spellings: dict[str, str]  # of those that mostly have a capital
    function_words: set[str]

    @classmethod
    def of(cls, learnt: Learnt) -> "Side":
        counts = Counter[str](learnt["counts"])
        most = max(_FUNCTION_WORD_SHARE * counts.total(), 1)
        spellings = {word.lower(): word for word in learnt["capitals"]}
        return cls(counts, spellings, {word for word, count in counts.items() if count > most})

    @property
    def scripts(self) -> set[str]:
        """Those of a good part of its distinct words. A language's code often does not tell them."""
        found = Counter(script_of(word[0]) for word in self.counts)
        return {name for name, count in found.items() if name and count > _OWN_SCRIPT_SHARE * found.total()}

    def spell(self, word: str) -> str:
        return self.spellings.get(word, word)

    def is_content(self, word: str) -> bool:
        return word.lower() not in self.function_words and not word.isdecimal()


class WordList:
    """Which words translate which, in one direction."""

    def __init__(
        self, direction: Direction, learnt: Learnt, split: WordSplitter, dictionary: Sequence[Pair] = ()
    ) -> None:
        self.direction, self.split, self.dictionary, self._language = direction, split, dictionary, direction[1]
        self.source, self.target = (Side.of(learnt[language]) for language in direction)
        self.partners: dict[str, dict[str, float]] = {}  # the sure ones, with their scores
        self.translations: dict[str, str] = {}  # the likeliest of each known word
        sides = (learnt[language]["entries"] for language in direction)
        for score, source, target in zip(learnt["scores"], *sides, strict=True):
            self.translations.setdefault(source, self.target.spell(target))
            if score > _SURE:
                self.partners.setdefault(source, {})[target] = score
        self._partnered = set[str]().union(*self.partners.values())
        for source, target in reversed(dictionary):  # a word's first sense wins
            if (word := source.lower()) not in self.partners or self.source.counts[word] < _TRUSTED_COUNT:
                self.translations[word] = target

    @property
    def shared_scripts(self) -> set[str]:
        """The scripts in which an unknown word can be copied."""
        return self.source.scripts & self.target.scripts

    @property
    def copied_share(self) -> float:
        """The share of the source's rarest words that the target has too, as names or loanwords."""
        rarest = [word for word, count in self.source.counts.items() if count == 1 and not word.isdecimal()]
        return sum(word in self.target.counts for word in rarest) / max(len(rarest), 1)

    def links(self, source: list[str], target: list[str]) -> list[tuple[int, int]]:
        """Aligns the content words of a pair that `split` made, one to one. Returns their indices."""
        given, written = _single_words(source, self.source), _single_words(target, self.target)
        found = [
            (score, place, written[partner])
            for word, place in given.items()
            for partner, score in self.partners.get(word, {}).items()
            if partner in written
        ]
        links: dict[int, int] = {}
        for _, place, translated in sorted(found, reverse=True):
            if place not in links and translated not in links.values():
                links[place] = translated
        return list(links.items())

    def unmatched(self, source: str, translation: str) -> tuple[int, int]:
        """Counts the source's content words that have no partner in the translation, and then the reverse.

        A word with no sure partner in the lexicon never counts. A copy is a translation only where the pairs copy it.
        """
        given, written = ({word.lower() for word in self.split(text)[1::2]} for text in (source, translation))
        partners = {word: {*self.partners.get(word, ()), *self._senses.get(word, ())} for word in given}
        checked = (word for word in given if word in self.partners and self.source.is_content(word))
        unsupported = filter(self.target.is_content, (written & self._partnered).difference(given, *partners.values()))
        return sum(partners[word].isdisjoint(written) for word in checked), len(list(unsupported))

    @cached_property
    def _senses(self) -> dict[str, set[str]]:
        """The words of each headword's translations in the dictionary."""
        senses: dict[str, set[str]] = {}
        for source, target in self.dictionary:
            senses.setdefault(source.lower(), set()).update(self.split(target.lower())[1::2])
        return senses

    def novelty(self, text: str) -> float:
        """The mean of 1 / (1 + count) over a source's words: 1 if all are unseen, and near 0 if all are common."""
        words = self.split(text)[1::2]
        return sum(1 / (1 + self.source.counts[word.lower()]) for word in words) / max(len(words), 1)

    @property
    def usual_novelty(self) -> float:
        """The novelty that the training text would have, if each word were left out of the counts in turn."""
        return len(self.source.counts) / max(self.source.counts.total(), 1)

    def translate(self, text: str) -> str:
        """Replaces each word by its likeliest translation, and copies what it does not know."""
        parts = self.split(text)
        return self.written(parts, list(map(self.translation, parts[1::2])))

    def translation(self, word: str) -> str:
        return word if word.isdecimal() else self.translations.get(word.lower(), word)

    def written(self, parts: list[str], words: Sequence[str]) -> str:
        """Puts `words` in place of those of a split source, with the target language's spacing and punctuation."""
        text = in_own_punctuation(parts[0], self._language)
        for number, (word, gap) in enumerate(zip(words, parts[2::2], strict=True)):
            following = words[number + 1] if number + 1 < len(words) else ""
            text += (word if number or parts[1][:1].islower() else capitalized(word)) + self._gap(gap, word, following)
        return text

    def _gap(self, gap: str, before: str, after: str) -> str:
        """Converts what stands between two words of the source. `after` is empty at the end."""
        script, signs = profile_of(self._language), gap.translate(_WITHOUT_JOINERS).strip()
        if not signs:
            are_latin = before[-1:].isascii() and after[:1].isascii()
            return (" " if are_latin else script.joiners[:1] or script.separator) if after else ""
        is_within = after and gap == signs and gap.isascii()  # as in 3.5
        ends_a_clause = signs[0] in CLAUSE_STOPS or (signs in _CLAUSE_ENDS and not is_within)
        own = own_sign(signs[0], self._language) if ends_a_clause else in_own_punctuation(gap, self._language)
        return gap if own in (gap, signs) else own.rstrip() + (script.separator if after else "")


def capitalized(word: str) -> str:
    return word[:1].upper() + word[1:]


def _single_words(parts: list[str], side: Side) -> dict[str, int]:
    """Returns the index of each content word that occurs once."""
    counts = Counter(words := [word.lower() for word in parts[1::2]])
    return {word: 2 * number + 1 for number, word in enumerate(words) if counts[word] == 1 and side.is_content(word)}


def _scored_entries(sides: Sequence[Sequence[list[str]]], most_links: int) -> tuple[list[float], list[str], list[str]]:
    """Returns the entries that are sure, or the best of either word: their scores, highest first, and their words."""
    ids: dict[str, int] = {}
    first, second = (
        Sentences([[ids.setdefault(word.lower(), len(ids)) for word in words] for words in side]) for side in sides
    )
    forward, backward = (learn_lexicon(*way, len(ids), most_links) for way in ((first, second), (second, first)))
    keys = forward.sources * len(ids) + forward.targets, backward.targets * len(ids) + backward.sources
    _, ours, theirs = np.intersect1d(*keys, assume_unique=True, return_indices=True)
    scores = forward.probabilities[ours] * backward.probabilities[theirs]
    order = np.argsort(-scores, kind="stable")
    scores, entries, words = scores[order], [side[ours[order]] for side in forward[:2]], np.array(list(ids), object)
    is_kept = scores > _SURE
    for side in entries:
        is_kept[np.unique(side, return_index=True)[1]] = True
    return scores[is_kept].round(4).tolist(), words[entries[0][is_kept]].tolist(), words[entries[1][is_kept]].tolist()
