"""Chooses a model's length penalty, and whether it may repeat a phrase, by what scores best on valid."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.data.sentences import evenly_spaced_rows
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.pipeline.evaluation import affordable_lines
from fairseq_cmpt.saved.card import ModelCard, TunedSearch
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions, ranked
from fairseq_cmpt.translation.translator import Translator

_CHOICES = [TunedSearch(penalty, run) for run, penalty in product((0, 3), (1.0, 1.4, 2.0, 3.0))]
_FEWEST_LINES, _MOST_LINES = 200, 500  # into a language; with fewer, the differences are noise
_LEAST_GAIN = 0.4  # of chrF plus BLEU: chrF alone would reward long output


def tuned_searches(
    card: ModelCard, engine: Engine, data: DataFolder, directions: Sequence[Direction], scored_lines: int = 0
) -> ModelCard:
    most = min(affordable_lines(card.config, scored_lines), _MOST_LINES)
    searches, remembering = {}, _RememberingEngine(engine)
    for language in dict.fromkeys(target for _, target in directions):
        valid = [
            (pair[0], *lines)
            for pair in directions
            if pair[1] == language and data.has("valid", pair)
            for lines in zip(*data.held_out_text("valid", pair), strict=True)
        ]
        if min(len(valid), most) < _FEWEST_LINES:
            continue
        valid = [valid[row] for row in evenly_spaced_rows(len(valid), most)]
        translators = (Translator(replace(card, searches={language: one}), remembering) for one in _CHOICES)
        scores = [_score(translator, valid, language) for translator in translators]
        if max(scores) >= scores[0] + _LEAST_GAIN:
            searches[language] = _CHOICES[scores.index(max(scores))]
    return replace(card, searches=searches)


def _score(translator: Translator, valid: list[tuple[str, ...]], language: str) -> float:
    translations, references = list[str](), list[str]()
    for source in dict.fromkeys(row[0] for row in valid):
        _, given, wanted = zip(*(row for row in valid if row[0] == source), strict=True)
        translations += translator.best(given, language, SearchOptions(), source)
        references += wanted
    scores = score_translations(translations, references, language)
    return scores["chrf"] + scores["bleu"]


class _RememberingEngine:
    """A length penalty only ranks what a search has found, so one search serves them all."""

    def __init__(self, engine: Engine) -> None:
        self.batch_hypotheses, self.seed, self._engine = engine.batch_hypotheses, engine.seed, engine
        self._found: dict[tuple[object, ...], list[Candidate]] = {}

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        whole_beam = replace(options, nbest=options.hypotheses, length_penalty=0)

        def keys(batch: Batch) -> list[tuple[object, ...]]:
            return [(whole_beam, batch.language, *source) for source in batch.sources]

        if new := [batch for batch in batches if not all(key in self._found for key in keys(batch))]:
            found = self._engine.search(new, whole_beam)
            self._found.update(zip((key for batch in new for key in keys(batch)), found, strict=True))
        return [_ranked(self._found[key], batch, options) for batch in batches for key in keys(batch)]


def _ranked(beam: list[Candidate], batch: Batch, options: SearchOptions) -> list[Candidate]:
    winners = ranked([(one.score, len(one.ids)) for one in beam], batch.max_length, options)
    return [beam[index]._replace(score=score) for index, score in winners]
