"""The one way from a line to its translation: transform, split, tokenise, frame, search, and all the way back.

`cmpt translate`, `load`, validation and fairseq's commands differ only in the engine that they give it.
"""

import logging
from collections.abc import Callable, Sequence
from itertools import groupby, islice
from math import inf
from statistics import fmean
from typing import NamedTuple

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.text.framing import Frame
from fairseq_cmpt.text.languages import parse_language, sentence_separator
from fairseq_cmpt.text.splitting import encode_in_parts
from fairseq_cmpt.text.transforms import Transformed, transform_source
from fairseq_cmpt.translation.results import Doubt, Handling, Result, Severity
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions

logger = logging.getLogger(__name__)

BLOCK_LINES = 2000  # enough to give `translate` at once, for full batches
_USUAL_SEARCH, _USUAL_HANDLING = SearchOptions(), Handling()
_LIMIT_STEP = 16  # sentences with the same limit can share a batch


class _Sentence(NamedTuple):
    line: int
    ids: list[int]


def usual_length_limit(source_pieces: int) -> int:
    """About three times the source, so that a loop ends soon and no translation depends on its batch."""
    return _LIMIT_STEP * ((3 * source_pieces + 25) // _LIMIT_STEP)


class Translator:
    def __init__(
        self, card: ModelCard, engine: Engine, length_limit: Callable[[int], int] = usual_length_limit
    ) -> None:
        self.card, self.engine, self._length_limit = card, engine, length_limit
        self.tokenizer = card.translating_tokenizer()
        self._warned_of: set[str] = set()

    def best(self, lines: Sequence[str], to: str, options: SearchOptions, source: str | None = None) -> list[str]:
        """Only the text of each line's best translation."""
        return [results[0].text for results in self.translate(lines, to, options, Handling(source))]

    def results(
        self,
        segments: Sequence[str],
        to: str,
        options: SearchOptions = _USUAL_SEARCH,
        handling: Handling = _USUAL_HANDLING,
    ) -> list[Result]:
        """Each segment's best translation, which depends on no other segment. A segment may hold line breaks."""
        by_line = [segment.split("\n") for segment in segments]
        found = iter(self.translate([line for lines in by_line for line in lines], to, options, handling))
        return [
            Result(
                "\n".join(one.text for one in best),
                fmean(one.score for one in best),
                tuple(doubt for one in best for doubt in one.doubts),
            )
            for best in ([ranks[0] for ranks in islice(found, len(lines))] for lines in by_line)
        ]

    def translate(
        self, lines: Sequence[str], to: str, options: SearchOptions, handling: Handling = _USUAL_HANDLING
    ) -> list[list[Result]]:
        """For each line, in order, its `options.nbest` translations. A blank line gets blank ones."""
        language = self.target_language(to)
        frame = self.card.source_frame(language, handling.source and parse_language(handling.source))
        room = self.card.config.encoder.max_positions - frame.size
        sources = [transform_source(line, self.tokenizer.transforms) for line in lines]
        parts = [
            [ids] if len(ids) <= room and source.text.strip() else encode_in_parts(source.text, self.tokenizer, room)
            for source, ids in zip(sources, self.tokenizer.encode_batch([one.text for one in sources]), strict=True)
        ]
        sentences = [_Sentence(line, ids) for line, of_line in enumerate(parts) for ids in of_line]
        found = iter(self._search(sentences, frame, language, options))
        return [
            self._join(source, of_line, list(islice(found, len(of_line))), language, options.nbest)
            for source, of_line in zip(sources, parts, strict=True)
        ]

    def target_language(self, to: str) -> str:
        """Refuses a language that the model has no tag for, and warns of one that it was not trained to write."""
        self.tokenizer.tag(language := self.tokenizer.own_code(parse_language(to)))
        if self.tokenizer.languages and language not in {
            *map(self.tokenizer.own_code, self.card.targets),
            *self._warned_of,
        }:
            self._warned_of.add(language)
            trained = ", ".join(self.card.targets) or "no language"
            logger.warning("this model was last trained to translate into %s, not %s", trained, language)
        return language

    def _max_length(self, source: list[int]) -> int:
        room = self.card.config.decoder.max_positions - self.tokenizer.target_start_size
        return min(self._length_limit(len(source)), room)

    def _search(
        self, sentences: list[_Sentence], frame: Frame, language: str, options: SearchOptions
    ) -> list[list[Candidate]]:
        start = self.tokenizer.target_frame(language).before
        by_length = sorted(range(len(sentences)), key=lambda index: len(sentences[index].ids))
        size, batches = max(self.engine.batch_hypotheses // options.hypotheses, 1), []
        for max_length, alike in groupby((sentences[i] for i in by_length), lambda one: self._max_length(one.ids)):
            while chosen := list(islice(alike, size)):
                sources, lines = [frame.around(one.ids) for one in chosen], [one.line for one in chosen]
                batches.append(Batch(sources, language, start, max_length, lines))
        results = dict(zip(by_length, self.engine.search(batches, options), strict=True))
        # Weights that hold NaN give no translation.
        return [results[index] or [Candidate([], -inf)] for index in range(len(sentences))]

    def _join(
        self, source: Transformed, parts: list[list[int]], found: list[list[Candidate]], language: str, nbest: int
    ) -> list[Result]:
        """The nth translation of a line joins the nth of each of its parts."""
        if not parts:
            return [Result(source.restore(""), 0.0)] * nbest
        return [
            Result(
                source.restore(sentence_separator(language).join(self.tokenizer.decode(part.ids) for part in rank)),
                fmean(part.score for part in rank),
                self._doubts(parts, rank),
                tuple(score for part in rank for score in part.piece_scores),
            )
            for rank in zip(*found, strict=False)
        ]

    def _doubts(self, parts: list[list[int]], translations: Sequence[Candidate]) -> tuple[Doubt, ...]:
        doubts = []
        if len(parts) > 1:
            positions = self.card.config.encoder.max_positions
            reason = f"is over the model's {positions} tokens, and is translated in {len(parts)} parts"
            doubts.append(Doubt("long", reason, Severity.CHECK))
        if any(len(found.ids) >= self._max_length(ids) for ids, found in zip(parts, translations, strict=True)):
            reason = "was cut off at the length limit; if its translation loops, try --no-repeat-ngram 4"
            doubts.append(Doubt("cut_off", reason, Severity.FAULT))
        return tuple(doubts)


def warn_of_doubts(results: Sequence[Sequence[Result]], first_line: int = 1) -> None:
    for number, (best, *_) in enumerate(results, first_line):
        for doubt in best.doubts:
            logger.warning("line %d %s", number, doubt.reason)
