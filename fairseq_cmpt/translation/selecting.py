"""Chooses the sentences of a pool that are most worth a translator's time.

The method is feature decay. A word, or two in a row, is worth as much as the pool uses it, and less for each time that
the model has seen it, in training or in a sentence already chosen.
"""

import heapq
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from math import inf
from pathlib import Path

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from fairseq_cmpt.corpus.cleaning import Limits
from fairseq_cmpt.corpus.data_folder import DICTIONARY, DataFolder
from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import open_document, read_whole, refuse_unsupported
from fairseq_cmpt.formats.lines import encoding_of, name_of, read_lines
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.records import history_of_model, training_data_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.indexed import evenly_spaced_rows
from fairseq_cmpt.text.languages import is_wrong_script
from fairseq_cmpt.text.splitting import split_sentences
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_source
from fairseq_cmpt.text.words import words_of
from fairseq_cmpt.translation.files import document_ending
from fairseq_cmpt.translation.memory import LEAST_SIMILARITY

logger = logging.getLogger(__name__)

_HALF_LEARNT = 2  # the showings after which a word is half as well known as it ever will be
_CHANCE = 0.75  # taken from each count in the pool, as what it uses once will hardly come again
_PAIR_WORTH = 0.3  # of two words in a row, beside a single word
_OVERHEAD = 0.5  # what any sentence costs beyond its words, in mean lengths; without it, single words would win
_MOST_LINES = 200_000  # of the pool, and of each training text

Words = tuple[str, ...]


def select(
    model: Path,
    pool: Sequence[Path],
    count: int | None = None,
    *,
    words: int | None = None,
    reading: FileOptions = FileOptions(),
) -> list[str]:
    """Returns the sentences of the `pool` files to have translated, best first: at most `count`, and `words` words."""
    if not (count or words):
        raise UserError("give a budget, like --count 500 or --words 5000")
    card, history = ModelCard.load(model), history_of_model(model)
    tokenizer = card.translating_tokenizer()
    by_words = _distinct(chain.from_iterable(_sentences(path, card, reading) for path in pool), tokenizer)

    def is_useful(line: str) -> bool:
        languages = [code for code in card.sources if not is_wrong_script(line, code)]
        is_known = history and any(history.splits_of(languages, [line] * len(languages)))
        return bool(languages or not card.sources) and not is_known and len(tokenizer.encode(line)) <= Limits.max_length

    ranking = _Ranking(list(by_words), _seen(model, tokenizer))
    chosen, left = dict[str, str](), words or inf
    for of_line in ranking:
        line, wording = by_words[of_line], " ".join(of_line)
        if (length := len(words_of(line))) > left or not is_useful(line):
            continue
        if process.extractOne(wording, chosen, scorer=Levenshtein.normalized_similarity, score_cutoff=LEAST_SIMILARITY):
            continue
        ranking.take(of_line)
        chosen[line], left = wording, left - length
        if len(chosen) == count or not left:
            break
    else:
        if not chosen:
            raise UserError(
                f"{name_of(pool[0])} has no new sentence in {' or '.join(card.sources) or 'any language'} that fits "
                "the budget; name a text that is not translated yet"
            )
        if not words or left > words / 10:
            logger.warning("the pool has no more: the rest are near duplicates, known, too long or in another script")
    total = sum(len(words_of(line)) for line in chosen)
    logger.info(
        "chose %s of %s different sentences, with %s words", *map("{:,}".format, (len(chosen), len(by_words), total))
    )
    return list(chosen)


def _sentences(path: Path, card: ModelCard, reading: FileOptions) -> Iterable[str]:
    """A text's lines are taken as they are, and a document's paragraphs are split."""
    if not (ending := document_ending(path, None, card.tokenizer.languages)):
        return read_lines(path, reading.encoding)
    refuse_unsupported(name_of(path), ending)
    reading = reading._replace(encoding=encoding_of(path, reading.encoding))
    document = open_document(read_whole(path), name_of(path), card.example_direction()[1], reading, ending)
    return (one for _, text in document.paragraphs() for one in split_sentences(" ".join(text.split()), doubtful=False))


def _distinct(lines: Iterable[str], tokenizer: Tokenizer) -> dict[Words, str]:
    """Returns the first line of each wording."""
    if len(lines := list(dict.fromkeys(lines))) > _MOST_LINES:
        logger.info("choosing among %s evenly spaced lines of the pool's %s", f"{_MOST_LINES:,}", f"{len(lines):,}")
        lines = [lines[row] for row in evenly_spaced_rows(len(lines), _MOST_LINES)]
    found: dict[Words, str] = {}
    for line in lines:
        if words := _words(transform_source(line, tokenizer.transforms).text):
            found.setdefault(words, line)
    return found


def _words(text: str) -> Words:
    return tuple(word for word in words_of(text) if not word.isdecimal())


def _features(words: Words) -> list[str]:
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))


def _seen(model: Path, tokenizer: Tokenizer) -> Mapping[str, float]:
    """Returns how many training pairs had each feature.

    Away from its run, a model has only its vocabulary to tell. That lists the commonest pieces first, so Zipf's law
    gives their counts.
    """
    seen = Counter[str]()
    if not (folder := training_data_of(model)):
        for index in range(len(tokenizer)):
            seen.update(
                dict.fromkeys(_features(_words(tokenizer.piece_text(index))), 2 * len(tokenizer) // (index + 1))
            )
        return seen
    data = DataFolder(folder)
    texts = (data.parallel(split, pair) for split in ("train", DICTIONARY) for pair in data.pairs(split))
    for side in filter(None, chain.from_iterable(texts)):
        for ids in side.evenly_spaced(_MOST_LINES):
            seen.update(_features(_words(data.tokenizer.decode(ids))))
    return seen


class _Ranking:
    """Yields the best remaining sentence each time. A score only falls, so only the best needs working out again."""

    def __init__(self, sentences: Sequence[Words], seen: Mapping[str, float]) -> None:
        ids: dict[str, int] = defaultdict(lambda: len(ids))
        self._features = {words: np.array([ids[one] for one in _features(words)], np.int32) for words in sentences}
        uses = np.bincount(np.concatenate([np.empty(0, np.int32), *self._features.values()]))
        self._worth = (uses - _CHANCE) * [_PAIR_WORTH if " " in feature else 1 for feature in ids]
        self._seen = np.array([seen.get(feature, 0) for feature in ids], float)
        self._overhead = _OVERHEAD * sum(map(len, sentences)) / max(len(sentences), 1)

    def __iter__(self) -> Iterator[Words]:
        heap = sorted((-self._score(words), words) for words in self._features)
        while heap:
            stale, words = heap[0]
            if (score := -self._score(words)) == stale:
                yield heapq.heappop(heap)[1]
            else:
                heapq.heapreplace(heap, (score, words))

    def take(self, words: Words) -> None:
        self._seen[self._features[words]] += 1

    def _score(self, words: Words) -> float:
        features = self._features[words]
        return float(self._worth[features] @ (self._seen[features] + _HALF_LEARNT) ** -2) / (
            len(words) + self._overhead
        )
