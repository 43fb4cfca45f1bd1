"""Saves the best checkpoint on valid as the run's model, and fits its search and its estimate to valid."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.runs.estimating import FEWEST_TO_FIT, MOST_TO_FIT, fitted_estimator, shareable_lexicon
from fairseq_cmpt.runs.evaluation import affordable_lines
from fairseq_cmpt.runs.run_folder import discard_scores
from fairseq_cmpt.runs.state import Choice, Plan, State
from fairseq_cmpt.saved.card import ModelCard, TunedSearch
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT, intact_checkpoints, load_pickled_tensors, progress_in
from fairseq_cmpt.saved.progress import Budget, Progress, Trace
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.ownership import MODEL, is_complete
from fairseq_cmpt.text.indexed import evenly_spaced_rows
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.results import Handling, Result
from fairseq_cmpt.translation.engines import fastest_engine
from fairseq_cmpt.translation.repair.sentence import UNTRANSLATED
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions, part_of, ranked
from fairseq_cmpt.translation.translator import Translator

_BEST_CHECKPOINT = "checkpoint_best.pt"
_CHOICES = [TunedSearch(penalty, run) for run, penalty in product((0, 3), (1.0, 1.4, 2.0, 3.0))]
_FEWEST_LINES, _MOST_LINES = 200, 500  # valid lines per target language; fewer give noisy scores
_LEAST_GAIN = 0.4  # in chrF plus BLEU, as chrF alone would reward long output


def keep_best_model(
    run: Path, state: State, budget: Budget, device: str | None, revise: Callable[[StoredModel], StoredModel] | None
) -> Choice:
    """Writes `run/model` after training, unless the model of an earlier, shorter budget scored better.

    `revise` may change the weights first. It then chooses the search too.
    """
    *earlier_stages, (stage, progress) = state.progress.items()
    end, earlier = (progress.updates, progress.seconds), state.choice if is_complete(run / "model", MODEL) else None
    if earlier and earlier.end == end:
        return earlier
    checkpoint = next(intact_checkpoints([run / stage / _BEST_CHECKPOINT]), run / stage / LAST_CHECKPOINT)
    stored, directions = StoredModel.load(checkpoint), state.recipe.directions
    is_scored = any(validation.score is not None for validation in progress.validations)
    valid = float(load_pickled_tensors(checkpoint)["extra_state"]["val_loss"]) if is_scored else None
    if earlier and valid is not None and (earlier.valid or 0) > valid:
        return Choice(end, Plan(budget, earlier.plan.traces), earlier.valid, is_earlier=True)

    discard_scores(run)
    stored = revise(stored) if revise else stored
    before = intact_checkpoints([run / name / LAST_CHECKPOINT for name, _ in reversed(earlier_stages)])
    if directions:
        engine, data = fastest_engine(stored.card, stored.weights, device), DataFolder(run / "data")
        lines = sum(len(data.parallel("test", pair)[0]) for pair in data.pairs("test"))
        stored = replace(
            stored, card=tuned_on_valid(stored.card, engine, data, directions, lines, tunes_search=not revise)
        )
    stored.save(run / "model", overwrite=True, pretrained=next(map(StoredModel.load, before), None))
    return Choice(end, Plan(budget, _traces(run, state.progress, checkpoint)), valid)


def _traces(run: Path, stages: dict[str, Progress], chosen: Path) -> dict[str, Trace]:
    """Returns each stage's learning-rate trace. A best checkpoint from an earlier, shorter run gives its own."""
    saved = {name: progress_in(run / name / LAST_CHECKPOINT) for name in stages}
    last, best = saved[chosen.parent.name], progress_in(chosen)
    if best and last and best.validations != last.validations[: len(best.validations)]:
        saved[chosen.parent.name] = best
    return {name: Trace.of(found) if (found := saved[name]) else Trace(stages[name].updates) for name in stages}


def tuned_on_valid(
    card: ModelCard,
    engine: Engine,
    data: DataFolder,
    directions: Sequence[Direction],
    scored_lines: int = 0,
    tunes_search: bool = True,
) -> ModelCard:
    """Returns the card with a search and an estimator for each target language that has enough valid lines."""
    most = min(affordable_lines(card.config, scored_lines), MOST_TO_FIT)
    searches, estimators, caching = {} if tunes_search else card.searches, {}, _CachingEngine(engine)
    for language in dict.fromkeys(target for _, target in directions):
        valid = [
            (pair[0], *lines)
            for pair in directions
            if pair[1] == language and data.has("valid", pair)
            for lines in zip(*data.held_out_text("valid", pair), strict=True)
        ]
        if min(len(valid), most) < FEWEST_TO_FIT:
            continue
        valid = [valid[row] for row in evenly_spaced_rows(len(valid), most)]
        # An imported model's search was tuned on far more text.
        if tunes_search and len(valid) >= _FEWEST_LINES and not card.imported:
            translators = (Translator(replace(card, searches={language: one}), caching) for one in _CHOICES)
            fewer = [valid[row] for row in evenly_spaced_rows(len(valid), _MOST_LINES)]
            scores = [_score(translator, fewer, language) for translator in translators]
            if max(scores) >= scores[0] + _LEAST_GAIN:
                searches[language] = _CHOICES[scores.index(max(scores))]
        results = _results(Translator(replace(card, searches=searches, estimators={}), caching), valid, language)
        lexicon = shareable_lexicon(data, [pair for pair in directions if pair[1] == language])
        if estimator := fitted_estimator(results, [row[2] for row in valid], language, lexicon, card.tokenizer.decode):
            estimators[language] = estimator
    return replace(card, searches=searches, estimators=estimators)


def _results(translator: Translator, valid: list[tuple[str, ...]], language: str) -> list[Result]:
    """`valid` has each line's source language, its source and its reference."""
    results = []
    for source, rows in groupby(valid, itemgetter(0)):
        handling = Handling(source, keeps_searched=True)
        results += translator.results([row[1] for row in rows], language, SearchOptions(), handling)
    return results


def _score(translator: Translator, valid: list[tuple[str, ...]], language: str) -> float:
    translations = ["" if UNTRANSLATED in one.doubts else one.text for one in _results(translator, valid, language)]
    scores = score_translations(translations, [row[2] for row in valid], language)
    return scores["chrf"] + scores["bleu"]


class _CachingEngine:
    """Caches search results. A length penalty only reranks hypotheses, so one search serves every penalty."""

    def __init__(self, engine: Engine) -> None:
        self.batch_hypotheses, self.seed, self._engine = engine.batch_hypotheses, engine.seed, engine
        self.score = engine.score
        self._found: dict[tuple[object, ...], list[Candidate]] = {}

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        whole_beam = replace(options, nbest=options.hypotheses, length_penalty=0)

        def keys(batch: Batch) -> list[tuple[object, ...]]:
            return [(whole_beam, batch.language, *source) for source in batch.sources]

        parts = (part_of(batch, [key not in self._found for key in keys(batch)]) for batch in batches)
        if new := [part for part in parts if part.sources]:
            found = self._engine.search(new, whole_beam)
            self._found.update(zip((key for batch in new for key in keys(batch)), found, strict=True))
        return [_ranked(self._found[key], batch, options) for batch in batches for key in keys(batch)]


def _ranked(beam: list[Candidate], batch: Batch, options: SearchOptions) -> list[Candidate]:
    winners = ranked([(one.score, len(one.ids)) for one in beam], batch.max_length, options)
    return [beam[index]._replace(score=score) for index, score in winners]
