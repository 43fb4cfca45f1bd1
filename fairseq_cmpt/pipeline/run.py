"""`cmpt train`: every step leaves its mark in the run's folder, so running it again resumes."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.corpus.prepare import chosen_sources, prepare
from fairseq_cmpt.corpus.report import REPORT_FILE, summarize
from fairseq_cmpt.corpus.sources import Source, find_sources
from fairseq_cmpt.pipeline import format1, rules
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.recipe import RECIPE_FILE, STAGE_TITLES, Recipe, Request, resolve_recipe
from fairseq_cmpt.pipeline.run_folder import (
    REMEDIES,
    claim,
    fingerprint,
    has_saved_work,
    model_fingerprint,
    remember_settings,
    stored_settings,
)
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.pipeline.stages import Launch, Stage
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.progress import Progress
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.ownership import DATA, is_complete
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.tokenizer import SETTINGS_FILE as TOKENIZER_FILE
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_CHECK_INTERVAL = 1000  # where the budget is set, validation only shows how the run is going


class Outcome(NamedTuple):
    recipe: Recipe
    corpus: rules.Corpus
    progress: dict[str, Progress]  # by stage, in order
    split: str  # that was scored
    scores: dict[str, Any]  # by direction


def train(
    corpora: Sequence[Path], run: Path, request: Request, budget: Budget, launch: Launch, split: str = "test"
) -> Outcome:
    """Leaves `run/model`, and its translations and scores in `run/split`. Call it within `only_writer(run)`."""
    if launch.tensorboard:
        import_extra("tensorboard", "tensorboard")
    if budget.updates is None and request.flags.lr_scheduler == "polynomial_decay":
        raise UserError("--lr-scheduler polynomial_decay needs to know the run's length; pass --updates")
    start = ModelCard.load(request.init_from).config if request.init_from else None
    format1.upgrade_run(run, request)
    request = _settled(request, corpora, run, budget)
    _remember(request, corpora, run, {"budget": asdict(budget), "scored_split": split})
    corpus = _prepare_once(corpora, run, request)

    claim(run, RECIPE_FILE)
    if has_saved_work(run):
        remedies = {name: value for name, value in request.flags.given().items() if name in REMEDIES}
        recipe = Recipe.load(run).amended(Settings(**remedies))
    else:
        recipe = resolve_recipe(request, corpus, start)
    recipe.save(run)
    titles = (STAGE_TITLES[stage.name].split(",")[0] for stage in recipe.stages)
    logger.info("\npreset %s: %s", request.preset, ", then ".join(titles))
    progress = _train_stages(run, recipe, request.init_from, budget, launch)

    from fairseq_cmpt.pipeline.evaluation import keep_best_model, score_once

    keep_best_model(run, recipe.stages[-1].name, progress[recipe.stages[-1].name])
    return Outcome(
        recipe, corpus, progress, split, score_once(run, recipe.directions, corpus.report, split, launch.device)
    )


def _settled(request: Request, corpora: Sequence[Path], run: Path, budget: Budget) -> Request:
    """With a preset and a vocabulary. Only the first budget has a say in them."""
    earlier = stored_settings(run) if has_saved_work(run) else {}
    sources = chosen_sources(corpora, request.preparing)
    training = [source for source in sources if source.split == "train" and not source.is_annotated]
    parallel = [source for source in training if len(source.languages) == 2]
    preset = request.preset or earlier.get("preset") or rules.fitting_preset(_size(parallel), budget)
    size = request.vocab_size or earlier.get("vocab_size") or rules.fitting_vocab_size(PRESETS[preset], _size(training))
    preparing = replace(request.preparing, vocab_size=size, vocab=request.preparing.vocab or request.init_from)
    return replace(request, preset=preset, preparing=preparing)


def _size(sources: list[Source]) -> int:
    return sum(path.stat().st_size for source in sources for path in source.paths)


def _remember(request: Request, corpora: Sequence[Path], run: Path, notes: dict[str, Any]) -> None:
    """Text and models are remembered by their content, so they may move but not change."""
    sources, vocabulary = find_sources(corpora, request.preparing.reading), request.preparing.vocab
    settings = {
        "corpus": fingerprint((path, (source.split, source.languages)) for source in sources for path in source.paths),
        **asdict(request.preparing),
        "vocab": vocabulary and model_fingerprint(vocabulary, [TOKENIZER_FILE]),
        "init_from": request.init_from and model_fingerprint(request.init_from),
        **{name: getattr(request, name) for name in ("preset", "shares", "objectives", "processes")},
    }
    paths = {"corpus_paths": list(map(str, corpora)), "init_from_path": request.init_from and str(request.init_from)}
    remember_settings(run, settings, request.flags, paths | notes)


def _prepare_once(corpora: Sequence[Path], run: Path, request: Request) -> rules.Corpus:
    claim(run, "data")
    if not is_complete(run / "data", DATA):
        history = (
            (History.load(request.init_from) or format1.history_of_model(request.init_from))
            if request.init_from
            else None
        )
        report = prepare(corpora, run / "data", request.preparing, overwrite=True, history=history)
        logger.info("%s", "\n".join(summarize(report)))
        if (
            request.init_from
            and not history
            and any("held_out" in text["dropped"] for text in report["texts"].values())
        ):
            logger.warning(
                "%s does not say what it was trained on, and valid or test lines were split off the training text; "
                "if it has seen them, scores are too high, so add sets of your own",
                request.init_from,
            )
    return rules.Corpus(read_json(run / "data" / REPORT_FILE), Tokenizer.load(run / "data").framing_size)


def _train_stages(run: Path, recipe: Recipe, start: Path | None, budget: Budget, launch: Launch) -> dict[str, Progress]:
    done: dict[str, Progress] = {}
    planned = format1.planned_budgets(run, budget)
    for part in recipe.stages:
        spent = sum(one.updates for one in done.values()), sum(one.seconds for one in done.values())
        own = planned.get(part.name) or recipe.budget_of(part, budget, *spent)
        checks = Settings(check_interval=recipe.flat_interval if own.is_open else _CHECK_INTERVAL)
        stage = Stage(STAGE_TITLES[part.name], run / part.name, checks | part.settings, start, launch)
        done[part.name] = stage.run(own, may_go_further=part is recipe.stages[-1])
        start = stage.folder / LAST_CHECKPOINT
    return done
