"""The one way from a line to its translation: protect, split, tokenise, frame, search, check, and all the way back.

`cmpt translate`, `load`, validation and fairseq's commands differ only in the engine that they give it.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, groupby, islice
from math import inf
from typing import Any, NamedTuple

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.framing import Frame
from fairseq_cmpt.text.languages import find_language, identify, parse_language, sentence_separator
from fairseq_cmpt.text.results import (
    CUT_OFF,
    UNTRAINED,
    Doubt,
    Handling,
    Result,
    Searched,
    Severity,
    in_two_steps,
    joined,
    too_long,
)
from fairseq_cmpt.text.spellings import conversion_into
from fairseq_cmpt.text.splitting import encode_in_parts
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS, Transformed, transform_source
from fairseq_cmpt.text.transliteration import TRANSLITERATIONS, in_own_script
from fairseq_cmpt.text.variants import converted, in_simplified_characters
from fairseq_cmpt.translation.estimates import Judge, judged
from fairseq_cmpt.translation.glossary import Glossary
from fairseq_cmpt.translation.memory import Memory
from fairseq_cmpt.translation.repair.aligning import Scores
from fairseq_cmpt.translation.repair.layout import Layout
from fairseq_cmpt.translation.repair.marking import Marked
from fairseq_cmpt.translation.repair.repairer import Repairer
from fairseq_cmpt.translation.repair.repertoire import Repertoire
from fairseq_cmpt.translation.repair.sentence import UNTRANSLATED
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions, search_as_tuned
from fairseq_cmpt.translation.unread import UnreadCharacters

logger = logging.getLogger(__name__)

BLOCK_LINES = 2000  # enough to give `translate` at once, for full batches
STOCK_LENGTH_LIMIT = 200  # fairseq's --max-len-b
_USUAL_SEARCH, _USUAL_HANDLING = SearchOptions(), Handling()
_STRAY_LINE_END = re.compile("\r(?!\n)|[\v\f\x1c-\x1e\x85\u2028\u2029]")
_LIMIT_STEP = 16  # sentences with the same limit can share a batch
_MOST_LOGITS = 2**24  # in one batch to score


class _Part(NamedTuple):
    line: int
    ids: list[int]


def usual_length_limit(source_pieces: int) -> int:
    """About three times the source, so that a loop ends soon and no translation depends on its batch."""
    return _LIMIT_STEP * ((3 * source_pieces + 25) // _LIMIT_STEP)


def _converted(text: str, convert: Callable[[str], str]) -> str:
    marked = Marked(text, "zh")
    return marked.shown(convert(marked.text))


class Translator:
    def __init__(
        self, card: ModelCard, engine: Engine, length_limit: Callable[[int], int] = usual_length_limit
    ) -> None:
        self.card, self.engine, self._length_limit = card, engine, length_limit
        self.tokenizer = card.translating_tokenizer()
        self._warned_of: set[str] = set()
        self._unread = UnreadCharacters(self.tokenizer)
        self._reversed: Translator | None = None
        self._judges = {to: Judge(estimator, self.tokenizer.decode) for to, estimator in card.estimators.items()}

    def best(self, lines: Sequence[str], to: str, options: SearchOptions, source: str | None = None) -> list[str]:
        """The text of each line's best translation, for scoring. Untranslated lines are scored as empty."""
        results = (ranks[0] for ranks in self.translate(lines, to, options, Handling(source)))
        return ["" if UNTRANSLATED in one.doubts else one.text for one in results]

    def results(
        self,
        segments: Sequence[str],
        to: str,
        options: SearchOptions = _USUAL_SEARCH,
        handling: Handling = _USUAL_HANDLING,
    ) -> list[Result]:
        """Each segment's best translation, which depends on no other segment. A segment may hold line breaks."""
        return [ranks[0] for ranks in self._ranked(segments, to, options, handling)]

    def translate(
        self, lines: Sequence[str], to: str, options: SearchOptions, handling: Handling = _USUAL_HANDLING
    ) -> list[list[Result]]:
        """For each line, in order, its `options.nbest` translations. Stray line separators become spaces."""
        found = self._ranked(lines, to, options, handling)
        for line, ranks in zip(lines, found, strict=True):
            if _STRAY_LINE_END.search(line):
                ranks[:] = (one._replace(text=_STRAY_LINE_END.sub(" ", one.text)) for one in ranks)
        return found

    def _ranked(
        self, segments: Sequence[str], to: str, options: SearchOptions, handling: Handling
    ) -> list[list[Result]]:
        """Translates each segment directly, or through a third language."""
        pivots = self._pivots(segments, self._written(self.target_language(to, handling.raw)), handling)
        found = {}
        for via in dict.fromkeys(pivots):
            chosen = [segment for segment, own in zip(segments, pivots, strict=True) if own == via]
            way = partial(self._through, via) if via else self._directly
            found[via] = iter(way(chosen, to, options, handling))
        results = [next(found[via]) for via in pivots]
        if handling.keeps_searched:
            return results
        return [[one._replace(searched=()) for one in ranks] for ranks in results]

    def _pivots(self, segments: Sequence[str], to: str, handling: Handling) -> list[str | None]:
        source, _ = self.source_language(handling.source)
        if via := handling.via and self._written(self.target_language(handling.via, handling.raw)):
            is_direct = via in (source, to) or source == to
            return [None if is_direct or (not source and self._repertoire.is_in(one, to)) else via for one in segments]
        if handling.raw or not self.card.directions or source == to:
            return [None] * len(segments)
        sources = ([source] if source else self._repertoire.untrained_sources(one, to) for one in segments)
        pivot = cache(partial(self.card.pivot, to=to))
        return [next(filter(None, map(pivot, likely)), None) for likely in sources]

    def _through(
        self, via: str, segments: Sequence[str], to: str, options: SearchOptions, handling: Handling
    ) -> list[list[Result]]:
        """The first step already writes the user's terms and approved translations, and the second keeps them."""
        firsts = [best for best, *_ in self._directly(segments, via, replace(options, nbest=1), handling)]
        terms = handling.glossary if isinstance(handling.glossary, Glossary) else Glossary(handling.glossary)
        memory = handling.memory if isinstance(handling.memory, Memory) else Memory(handling.memory)
        second = replace(handling, source=via, glossary=terms.of_targets, memory=memory.of_targets)
        found = self._directly([one.text for one in firsts], to, options, second)
        return [[in_two_steps(first, one) for one in ranks] for first, ranks in zip(firsts, found, strict=True)]

    def _directly(
        self, segments: Sequence[str], to: str, options: SearchOptions, handling: Handling
    ) -> list[list[Result]]:
        language = self._written(wanted := self.target_language(to, handling.raw))
        convert = partial(converted, conversion=str(conversion_into(wanted))) if language != wanted else str
        source, is_romanised = self.source_language(handling.source)
        if (tokenizer := self.card.source_tokenizer(language, source)) is not self.tokenizer:
            return self._with_source_tokenizer(tokenizer)._directly(segments, to, options, handling)
        frame = self.card.source_frame(language, source)
        if is_romanised:
            segments = [in_own_script(segment, str(source)) for segment in segments]
        # A model without SentencePiece takes text in pieces, which cannot be repaired.
        if handling.raw or not (self.tokenizer.model or handling.glossary or handling.memory):
            if handling.glossary or handling.memory:
                raise UserError("--raw gives the model's own words; drop it, or --glossary and --memory")
            found = self._noting_unread(segments, self._unrepaired(segments, frame, language, options))
            found = [[one._replace(text=convert(one.text)) for one in ranks] for ranks in found]
            return self._noting_untrained(segments, found, source, language)
        if source == language:
            texts = segments if convert is str else [_converted(segment, convert) for segment in segments]
            return [[Result(text, 0.0)] * options.nbest for text in texts]

        # Each sentence gets its spelling and its `StandIns` from the repairs, which must know where its spans went.
        transforms = [name for name in self.tokenizer.transforms if name not in USUAL_TRANSFORMS]
        room = self.card.config.encoder.max_positions - frame.size
        layout = Layout(self._repertoire, language, source, room, handling, convert)
        settings: dict[str, Any] = {"frame": frame, "language": language, "transforms": transforms}

        def search(lines: Sequence[str], options: SearchOptions) -> Sequence[Iterable[Result]]:
            found = self._decoded(lines, options, **settings)
            return found if convert is str else [(one._replace(text=convert(one.text)) for one in of) for of in found]

        def score(pairs: Sequence[tuple[str, str]]) -> list[Scores]:
            as_written = str if convert is str else in_simplified_characters
            return self._scored([(line, as_written(text)) for line, text in pairs], **settings)

        found = Repairer(layout, search, score, options).translate(segments, handling.html)
        found = self._noting_unread(segments, found, layout.respell)
        found = self._noting_untrained(segments, found, source, language)
        judge = self._judges.get(language)
        return [[judged(one, judge, handling.review_below) for one in ranks] for ranks in found]

    def target_language(self, to: str, raw: bool = False) -> str:
        """The model's code for `to`. Refuses a language that it never learnt to write; with `raw`, only warns."""
        self.tokenizer.tag(language := self._written(wanted := self._own_code(to)))
        if self.tokenizer.languages and not self.card.writes(language):
            trained = f"this model was last trained to translate into {', '.join(self.card.targets) or 'no language'}"
            was_learnt = language in map(self.tokenizer.own_code, self.card.earlier_targets)
            if self.card.targets and not (raw or was_learnt):
                raise UserError(f"{trained}, not {language}; train it for that, or pass --raw to try all the same")
            if language not in self._warned_of:
                self._warned_of.add(language)
                logger.warning("%s, not %s", trained, language)
        return wanted

    def source_language(self, code: str | None) -> tuple[str | None, bool]:
        """The model's code for a source's language, and whether the text must first be put into its own script."""
        if not code:
            return None, False
        language = self._own_code(code)
        if conversion_into(language) and language not in self.tokenizer.languages and self._has_chinese:
            return self._own_code("zh"), False
        base, script, *_ = identify(language)
        if script == "Latn" and base in TRANSLITERATIONS and language not in self.tokenizer.languages:
            return self._own_code(base), True
        return language, False

    def has_estimate(self, to: str) -> bool:
        return self._written(self._own_code(to)) in self.card.estimators

    def with_engine(self, engine: Engine) -> "Translator":
        """It shares what this one has worked out about the model."""
        other = copy(self)
        other.engine, other._reversed, other._repertoire = engine, None, self._repertoire
        return other

    def _with_source_tokenizer(self, tokenizer: Tokenizer) -> "Translator":
        """The translator for sources that an imported model cuts with its second SentencePiece model."""
        if self._reversed is None:
            self._reversed = Translator(replace(self.card, tokenizer=tokenizer), self.engine, self._length_limit)
            self._reversed._warned_of = self._warned_of
        return self._reversed

    def _own_code(self, code: str) -> str:
        language = self.tokenizer.own_code(parse_language(code))
        if language in self.tokenizer.languages:
            return language
        return find_language(language, self.tokenizer.languages) or language

    def _written(self, language: str) -> str:
        """The language that the model writes for a target. Traditional Chinese can be made from simplified."""
        is_converted = conversion_into(language) and not self.card.writes(language) and self._has_chinese
        return self._own_code("zh") if is_converted else language

    @cached_property
    def _has_chinese(self) -> bool:
        return self._own_code("zh") in self.tokenizer.languages

    def _noting_unread(
        self, segments: Sequence[str], found: list[list[Result]], respell: Callable[[str], str] = str
    ) -> list[list[Result]]:
        is_our_own = not self.card.imported and self.tokenizer.byte_ids  # which spares the slower test
        if not (is_our_own or self.tokenizer.is_lossless):
            self._unread.report(segments, found, respell)
        return found

    def _noting_untrained(
        self, segments: Sequence[str], found: list[list[Result]], source: str | None, to: str
    ) -> list[list[Result]]:
        if not self.card.directions or (source and self.card.was_trained_on(source, to)):
            return found
        for segment, ranks in zip(segments, found, strict=True):
            # What was copied, or taken from a memory, has no score.
            if ranks[0].score and (sources := [source] if source else self._repertoire.untrained_sources(segment, to)):
                reason = (
                    f"was translated from {' or '.join(sources)} into {to}, which the model was never trained to do"
                )
                ranks[:] = (one.with_doubts(Doubt(UNTRAINED, reason, Severity.CHECK)) for one in ranks)
        return found

    @cached_property
    def _repertoire(self) -> Repertoire:
        return Repertoire(self.card)

    def _unrepaired(
        self, segments: Sequence[str], frame: Frame, language: str, options: SearchOptions
    ) -> list[list[Result]]:
        lines = [segment.split("\n") for segment in segments]
        found = iter(self._decoded(list(chain(*lines)), options, frame, language, self.tokenizer.transforms))
        return [[joined(rank, "\n") for rank in zip(*islice(found, len(of)), strict=False)] for of in lines]

    def _decoded(
        self, lines: Sequence[str], options: SearchOptions, frame: Frame, language: str, transforms: Sequence[str]
    ) -> list[Iterator[Result]]:
        """The model's own translations of each line, best first. A blank line gets blank ones."""
        room = self.card.config.encoder.max_positions - frame.size
        sources = [transform_source(line, transforms) for line in lines]
        parts = [
            [ids] if len(ids) <= room and source.text.strip() else encode_in_parts(source.text, self.tokenizer, room)
            for source, ids in zip(sources, self.tokenizer.encode_batch([one.text for one in sources]), strict=True)
        ]
        sentences = [_Part(line, ids) for line, of_line in enumerate(parts) for ids in of_line]
        found = iter(self._search(sentences, frame, language, options))
        return [
            self._join(source, of_line, list(islice(found, len(of_line))), language, options.nbest)
            for source, of_line in zip(sources, parts, strict=True)
        ]

    def _scored(
        self, pairs: Sequence[tuple[str, str]], frame: Frame, language: str, transforms: Sequence[str]
    ) -> list[Scores]:
        """How likely the model finds each piece of each source's translation. What is too long for it is cut."""
        writer, start = self.tokenizer.for_language(language), self.tokenizer.target_frame(language).before
        room, limit = self.card.config.encoder.max_positions - frame.size, self.card.config.decoder.max_positions
        targets = {text: writer.encode(text)[: limit - len(start)] for _, text in pairs}
        ends = {
            text: [len(writer.decode(ids[: last + 1])) for last in range(len(ids))] for text, ids in targets.items()
        }
        waiting = sorted(dict.fromkeys(pairs), key=lambda pair: -len(targets[pair[1]]))
        found: dict[tuple[str, str], list[float]] = {}
        while waiting:
            size = max(_MOST_LOGITS // (len(writer) * (len(start) + len(targets[waiting[0][1]]))), 1)
            chosen, waiting = waiting[:size], waiting[size:]
            sources = self.tokenizer.encode_batch([transform_source(source, transforms).text for source, _ in chosen])
            batch = Batch([frame.around(ids[:room]) for ids in sources], language, start, limit)
            found.update(zip(chosen, self.engine.score(batch, [targets[text] for _, text in chosen]), strict=True))
        return [Scores(ends[pair[1]], found[pair]) for pair in pairs]

    def _max_length(self, source: list[int]) -> int:
        room = self.card.config.decoder.max_positions - self.tokenizer.target_start_size
        limit = self._length_limit(len(source))
        if self.card.stock_search and self._length_limit is usual_length_limit:
            limit = max(limit, STOCK_LENGTH_LIMIT)
        return min(limit, room)

    def _search(
        self, sentences: list[_Part], frame: Frame, language: str, options: SearchOptions
    ) -> list[list[Candidate]]:
        start = self.tokenizer.target_frame(language).before
        by_length = sorted(range(len(sentences)), key=lambda index: len(sentences[index].ids))
        size, batches = max(self.engine.batch_hypotheses // options.hypotheses, 1), []
        for max_length, alike in groupby((sentences[i] for i in by_length), lambda one: self._max_length(one.ids)):
            while chosen := list(islice(alike, size)):
                sources, lines = [frame.around(one.ids) for one in chosen], [one.line for one in chosen]
                batches.append(Batch(sources, language, start, max_length, lines))
        found = search_as_tuned(self.engine, batches, options, self.card.searches.get(language), self.tokenizer.decode)
        results = dict(zip(by_length, found, strict=True))
        # Weights that hold NaN give no translation.
        return [results[index] or [Candidate([], -inf, mean=-inf)] for index in range(len(sentences))]

    def _join(
        self, source: Transformed, parts: list[list[int]], found: list[list[Candidate]], language: str, nbest: int
    ) -> Iterator[Result]:
        """The nth translation of a line joins the nth of each of its parts."""
        if not parts:
            yield from [Result(source.restore(""), 0.0)] * nbest
        for rank in zip(*found, strict=False):
            result = self._result(parts[0], rank[0])
            if len(parts) > 1:
                result = joined(list(map(self._result, parts, rank)), sentence_separator(language))
                doubt = too_long(self.card.config.encoder.max_positions, len(parts))
                result = result._replace(doubts=(doubt, *result.doubts))
            yield result if (text := source.restore(result.text)) == result.text else result._replace(text=text)

    def _result(self, source: list[int], found: Candidate) -> Result:
        doubts = (CUT_OFF,) if len(found.ids) >= self._max_length(source) else ()
        searched = Searched(source, found.ids, self.tokenizer.decode(found.ids), found.mean)
        return Result(searched.text, found.score, doubts, tuple(found.piece_scores), found.mean, searched=(searched,))
