"""`cmpt train`: every step leaves its mark in the run's folder, so running it again resumes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.pipeline import fine_tuning, format1, rules
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.recipe import RECIPE_FILE, STAGE_TITLES, Recipe, Request, resolve_recipe
from fairseq_cmpt.pipeline.repeating import Repeat
from fairseq_cmpt.pipeline.run_data import (
    data_fingerprint,
    data_settings,
    make_data_once,
    preparing_settings,
    training_bytes,
)
from fairseq_cmpt.pipeline.run_folder import (
    FOLLOWED_FILE,
    REMEDIES,
    SETTINGS_FILE,
    SYNTHETIC_FOLDER,
    claim,
    has_saved_work,
    remember_settings,
    seen_from,
    stored_settings,
)
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.pipeline.stages import Launch, Stage
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import LAST_CHECKPOINT
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.course import Course, load_courses, save_courses
from fairseq_cmpt.schedule.progress import Progress
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.own_process import in_own_process
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_CHECK_INTERVAL = 1000  # where the budget is set, validation only shows how the run is going


class Outcome(NamedTuple):
    recipe: Recipe
    corpus: rules.Corpus
    progress: dict[str, Progress]  # by stage, in order
    split: str  # that was scored
    scores: dict[str, Any]  # by direction
    model_is_earlier: bool = False  # going further gave no better model
    against_start: Mapping[str, Any] = {}  # after a warm start: the chrF before and after, as in forgetting.json


class Job(NamedTuple):
    """All that `cmpt train` was told."""

    corpora: Sequence[Path]
    request: Request
    budget: Budget
    launch: Launch
    split: str = "test"  # to score
    repeat: Repeat | None = None
    siblings: Sequence[Path] = ()  # runs that may have prepared the same data


def train(job: Job, run: Path) -> Outcome:
    """Leaves `run/model`, and its translations and scores in `run/split`. Call it within `only_writer(run)`."""
    request, repeat = job.request, job.repeat
    if job.launch.tensorboard:
        import_extra("tensorboard", "tensorboard")
    followed_budget = repeat.budget(run) if repeat else None
    if followed_budget and repeat and not {"minutes", "updates"}.intersection(repeat.named):
        job = job._replace(budget=followed_budget)
    follows = job.budget == followed_budget
    if job.budget.updates is None and not follows and request.flags.lr_scheduler == "polynomial_decay":
        raise UserError("--lr-scheduler polynomial_decay needs to know the run's length; pass --updates")
    start = ModelCard.load(request.init_from).config if request.init_from else None
    fine_tuning.check_lora(request.flags, start)
    format1.upgrade_run(run, request)
    request = _settled(job, run)
    of_data = data_settings(job.corpora, request)
    _remember(job, request, of_data, run)
    make_data_once(job.corpora, run, request, of_data, [*job.siblings, *([repeat.original.folder] if repeat else [])])
    corpus = rules.Corpus(read_json(run / "data" / REPORT_FILE), Tokenizer.load(run / "data").framing_size)

    claim(run, RECIPE_FILE)
    if has_saved_work(run):
        remedies = {name: value for name, value in request.flags.given().items() if name in REMEDIES}
        recipe = Recipe.load(run).amended(Settings(**remedies))
    else:
        recipe = repeat.recipe(request, corpus, start) if repeat else resolve_recipe(request, corpus, start)
        notes: dict[str, Any] = {"data": data_fingerprint(run / "data"), "threads": usable_cores()}
        notes["followed_budget"] = followed_budget and asdict(followed_budget)
        write_json(run / SETTINGS_FILE, stored_settings(run) | notes)
    recipe.save(run)
    if repeat:
        repeat.announce(run, recipe, follows)
    titles = (STAGE_TITLES[stage.name].split(",")[0] for stage in recipe.stages)
    logger.info("\npreset %s: %s", request.preset, ", then ".join(titles))
    if corpus.lines("train", parallel=False) and not (
        recipe.uses_monolingual_text or request.teacher or request.shares
    ):
        logger.info("the monolingual text is not trained on; --shares can give stage 1 a part")
    progress = _train_stages(job, run, recipe, _followed(run, recipe, repeat) if repeat and follows else {})

    from fairseq_cmpt.pipeline.choosing import keep_best_model
    from fairseq_cmpt.pipeline.evaluation import score_once
    from fairseq_cmpt.pipeline.forgetting import compare_with_start

    device = job.launch.device
    is_earlier = _on_device(job, keep_best_model, run, progress, recipe.directions, device)
    scores = _on_device(job, score_once, run, recipe.directions, corpus.report, job.split, device)
    asked = (run, request.init_from, job.corpora, request.preparing, recipe.directions, job.split, device)
    against_start = _on_device(job, compare_with_start, *asked) if request.init_from else {}
    return Outcome(recipe, corpus, progress, job.split, scores, is_earlier, against_start)


def _on_device(job: Job, work: Callable[..., Any], *arguments: object) -> Any:
    """Work in this process would leave GPU memory taken while the next stage or seed trains."""
    return work(*arguments) if job.launch.device == "cpu" else in_own_process(work, *arguments)


def _settled(job: Job, run: Path) -> Request:
    """Fills in the preset, the vocabulary's size and the split's seed. A resumed run keeps those of its first start."""
    request, earlier = job.request, stored_settings(run) if has_saved_work(run) else {}
    parallel_bytes, all_bytes = training_bytes(job.corpora, request.preparing)
    preset = request.preset or earlier.get("preset") or rules.fitting_preset(parallel_bytes, job.budget)
    size = request.vocab_size or earlier.get("vocab_size") or rules.fitting_vocab_size(PRESETS[preset], all_bytes)
    seed = earlier.get("split_seed", request.preparing.seed) if request.split_seed is None else request.split_seed
    vocabulary = request.preparing.vocab or request.init_from
    preparing = replace(request.preparing, vocab_size=size, vocab=vocabulary, seed=seed)
    return replace(request, preset=preset, preparing=preparing)


def _remember(job: Job, request: Request, of_data: dict[str, Any], run: Path) -> None:
    """Stores the settings, which a resumed run must repeat, with its paths and budget, which may change."""
    original = job.repeat.original if job.repeat else None
    settings = of_data | {name: getattr(request, name) for name in ("preset", "shares", "objectives", "processes")}
    settings |= {"seed": request.seed, "repeats": original and original.fingerprint}
    settings |= {"back_translate": request.back_translate}
    corpora, notes = job.corpora, {"text": of_data["corpus"]}
    if original and list(corpora) == [original.folder / "data"]:  # so that this run can be repeated in its turn
        inherited = preparing_settings(request.preparing).keys() & original.settings.keys() - of_data.keys()
        corpora, notes = original.corpora, {name: original.settings[name] for name in ("text", *inherited)}
    notes |= {
        "corpus_paths": [seen_from(run, corpus) for corpus in corpora],
        "init_from_path": seen_from(run, request.init_from),
        "teacher_path": seen_from(run, request.teacher),
        "vocab_path": seen_from(run, job.request.preparing.vocab),
        "budget": asdict(job.budget),
        "scored_split": job.split,
    }
    remember_settings(run, settings, request.flags, notes)


def _followed(run: Path, recipe: Recipe, repeat: Repeat) -> dict[str, Course]:
    """The run keeps its own copy, as the original may be taken further meanwhile."""
    claim(run, FOLLOWED_FILE)
    is_settled = has_saved_work(run) and (run / FOLLOWED_FILE).exists()
    courses = load_courses(run / FOLLOWED_FILE) if is_settled else repeat.courses(recipe)
    courses = {name: repeat.yielding(course) for name, course in courses.items()}
    save_courses(run / FOLLOWED_FILE, courses)
    return courses


def _train_stages(job: Job, run: Path, recipe: Recipe, followed: dict[str, Course]) -> dict[str, Progress]:
    done: dict[str, Progress] = {}
    planned = {name: Budget(course.updates) for name, course in followed.items()}
    planned, start = planned or format1.planned_budgets(run, job.budget), job.request.init_from
    teacher, writing_seconds = job.request.teacher, 0.0
    if teacher:
        _write_pairs(job, run, recipe, teacher, is_teacher=True)
    for part in recipe.stages:
        if back_translates := bool(recipe.back_translated_lines and part.name == "finetune" and "stage2" in done):
            writing_seconds = _write_pairs(job, run, recipe, run / "stage2" / LAST_CHECKPOINT, is_teacher=False)
        seconds = writing_seconds + sum(one.seconds for one in done.values())
        spent = sum(one.updates for one in done.values()), seconds
        own = planned.get(part.name) or recipe.budget_of(part, job.budget, *spent)
        settings = Settings(check_interval=recipe.flat_interval if own.is_open else _CHECK_INTERVAL) | part.settings
        if "stage2" in done and recipe.counts_on:
            settings = Settings(earlier_passes=done["stage2"].epoch - 1) | settings
        course = run / FOLLOWED_FILE if followed else None
        more = run / SYNTHETIC_FOLDER if back_translates or (teacher and part.name != "stage1") else None
        stage = Stage(STAGE_TITLES[part.name], run / part.name, settings, start, job.launch, course, more)
        done[part.name] = stage.run(own, may_go_further=part is recipe.stages[-1])
        start = stage.folder / LAST_CHECKPOINT
    return done


def _write_pairs(job: Job, run: Path, recipe: Recipe, model: Path, is_teacher: bool) -> float:
    """Has `model` translate the run's text, unless that is done. Returns the seconds that it took."""
    from fairseq_cmpt.pipeline.synthetic import Writer

    claim(run, SYNTHETIC_FOLDER)
    writer = Writer(model, job.launch.device, run / "data", run / SYNTHETIC_FOLDER, recipe.directions, job.request.seed)
    write = writer.teach if is_teacher else partial(writer.back_translate, recipe.back_translated_lines)
    return _on_device(job, write)
