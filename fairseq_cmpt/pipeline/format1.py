"""Migrates a run folder of format 1. That held no recipe, so release 1's presets and rules stand here as they were."""

from bisect import bisect
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.pipeline import rules
from fairseq_cmpt.pipeline.fingerprints import model_fingerprint
from fairseq_cmpt.pipeline.presets import ADAMW, MUON
from fairseq_cmpt.pipeline.recipe import (
    RECIPE_FILE,
    Recipe,
    Request,
    StageRecipe,
    linear_decay,
    stage_settings,
    trained_directions,
)
from fairseq_cmpt.pipeline.run_folder import SETTINGS_FILE, claim, has_saved_work, seen_from, stored_settings
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.progress import Progress, Status, Validation
from fairseq_cmpt.support.fairseq_log import read_records
from fairseq_cmpt.support.format1 import release_1_json
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.tokenizer import SETTINGS_FILE as TOKENIZER_FILE
from fairseq_cmpt.text.tokenizer import Tokenizer

_PLAN_FILE = "plan.json"


class _Preset(NamedTuple):
    settings: Settings
    rates: tuple[float, float, float]
    contrastive_weight: float = 0.1


_TWO_LAYERS = Settings(arch="cmpt_tiny", encoder_layers=2, decoder_layers=2)
_MUON = Settings(optimizer=MUON, weight_decay=0.1, fp16_no_flatten_grads=True, quick_start=True, short_first=30)
_ADAMW = Settings(optimizer=ADAMW, weight_decay=0.01, fp16_no_flatten_grads=False)
_BASE = Settings(arch="cmpt_base", dropout=0.1, batch_size=256, checkpoint_activations=True)
_PRESETS = {
    "demo": _Preset(_TWO_LAYERS | _ADAMW | Settings(dropout=0, max_tokens=1024), (2e-3, 3e-3, 2e-3)),
    "quick": _Preset(_TWO_LAYERS | _MUON | Settings(max_tokens=2048), (1e-2, 1e-2, 1e-2)),
    "tiny": _Preset(_MUON | Settings(arch="cmpt_tiny", max_tokens=4096), (7e-3, 7e-3, 7e-3)),
    "small": _Preset(_ADAMW | Settings(arch="cmpt_small", dropout=0.2, max_tokens=4096), (1e-3, 1.5e-3, 7e-4)),
    "base": _Preset(_ADAMW | _BASE, (8e-5, 8e-5, 1e-5), contrastive_weight=1),
}


def upgrade_run(run: Path, request: Request) -> None:
    """Does nothing to a newer run. `settings.json` is rewritten last, so a kill leaves it to be done again."""
    if not (old := release_1_json(run / SETTINGS_FILE, "preset")):
        return
    flags, budget = Settings.parse(old["fairseq_flags"]), _budget(old)
    # Release 1 knew a model by its path. One that has moved is taken to be the one that is named now.
    named = {"init_from": request.init_from, "vocab": request.preparing.vocab or request.init_from}
    places = {name: old[name] and (Path(old[name]) if Path(old[name]).exists() else named[name]) for name in named}
    new: dict[str, Any] = {
        "split_seed": old["seed"],  # its --seed drew the automatic sets too
        "init_from": places["init_from"] and model_fingerprint(places["init_from"]),
        "vocab": places["vocab"] and model_fingerprint(places["vocab"], [TOKENIZER_FILE]),
    }
    if has_saved_work(run):
        plan = read_json(run / _PLAN_FILE)
        claim(run, RECIPE_FILE)
        _recipe(run, old, plan, places["init_from"]).amended(flags).save(run)
        for name, updates in plan.items():
            upgrade_stage(run / name, updates, (budget.seconds or 0) * updates / sum(plan.values()))
        new["release_1_budget"] = asdict(budget)
    upgrade_settings(run, new)


def read_finished_run(run: Path) -> tuple[dict[str, Any], Recipe, dict[str, Progress]]:
    """Its settings, recipe and stages as `upgrade_run` would leave them. Its paths were from the working folder."""
    old, plan = stored_settings(run), read_json(run / _PLAN_FILE)
    paths = {name: Path(old[name]) if old[name] else None for name in ("init_from", "vocab")}
    start, budget = paths["init_from"] if paths["init_from"] and paths["init_from"].exists() else None, _budget(old)
    settings = upgraded_settings(old) | {
        **{f"{name}_path": seen_from(run, path) for name, path in paths.items()},
        "corpus_paths": [seen_from(run, Path(path)) for path in old["corpus_paths"]],
        "init_from": model_fingerprint(start) if start else old["init_from"],
        "text": old["corpus"],
        "split_seed": old["seed"],
        **dict.fromkeys(("budget", "release_1_budget"), asdict(budget)),
    }
    recipe = _recipe(run, old, plan, start).amended(Settings.parse(old["fairseq_flags"]))
    seconds = (budget.seconds or 0) / sum(plan.values())
    return settings, recipe, {name: _logged_progress(run / name, n, seconds * n) for name, n in plan.items()}


def upgrade_settings(run: Path, new: dict[str, Any]) -> None:
    write_json(run / SETTINGS_FILE, upgraded_settings(stored_settings(run)) | new)


def upgraded_settings(old: dict[str, Any]) -> dict[str, Any]:
    flags = Settings.parse(old["fairseq_flags"]).given()
    kept = {name: value for name, value in old.items() if name not in ("fairseq_flags", "minutes", "updates")}
    return kept | {"flags": {name: flags[name] for name in flags.keys() - {"cpu"}}}


def upgrade_stage(folder: Path, updates: int, seconds: float = 0) -> None:
    """A finished stage gets its progress file, with the curves and figures from its log."""
    if (folder / "finished").exists():
        Status(_logged_progress(folder, updates, seconds)).write(folder)


def _budget(old: dict[str, Any]) -> Budget:
    return Budget(old["updates"], old["minutes"] and 60 * old["minutes"])


def _logged_progress(folder: Path, updates: int, seconds: float) -> Progress:
    log = folder / "train.log"
    records = list(read_records(log.read_bytes().splitlines())) if log.exists() else []
    progress = Progress(Budget(updates), updates, seconds, ended_by="updates")
    for record in records:
        progress.epoch = record["epoch"]
        if "loss" in record:
            names = [name for name in record if name.endswith("_loss") and name != "nll_loss"]
            losses = {name.removesuffix("_loss"): float(record[name]) for name in names}
            progress.losses.append({"updates": int(record["num_updates"]), **losses})
        elif "valid_loss" in record:
            figures = {name.removeprefix("valid_"): float(value) for name, value in record.items()}
            loss = figures.get("nll_loss", figures["loss"])
            progress.validations.append(Validation(int(figures["num_updates"]), loss, figures.get("chrf"), figures))
    return progress


def planned_budgets(run: Path, budget: Budget) -> dict[str, Budget]:
    """Release 1 turned its budget into updates by stage. They stand until the run is given another budget."""
    if stored_settings(run).get("release_1_budget") != asdict(budget):
        return {}
    return {name: Budget(updates) for name, updates in read_json(run / _PLAN_FILE).items()}


def history_of_data(data: Path) -> History:
    from fairseq_cmpt.data.folder import DataFolder

    if history := History.load(data):
        return history
    folder, history = DataFolder(data), History()
    for split in History.SPLITS:
        for language, sentences in folder.all_text(split):
            history.add(split, language, map(folder.tokenizer.decode, sentences))
    return history


def _recipe(run: Path, old: dict[str, Any], plan: dict[str, int], init_from: Path | None) -> Recipe:
    corpus = rules.Corpus(read_json(run / "data" / REPORT_FILE), Tokenizer.load(run / "data").framing_size)
    preset, total = _PRESETS[old["preset"]], sum(plan.values())
    shared = preset.settings | Settings(criterion="cmpt_joint", label_smoothing=0.1, seed=old["seed"])
    shared |= Settings(max_source_positions=corpus.positions, max_target_positions=corpus.positions)
    per_pass, highest_rate = corpus.updates_per_pass(shared, old["processes"]), 1.0
    if shared.dropout is None:
        shared |= Settings(dropout=(0, 0.1, 0.2, 0.3)[bisect((8, 30, 100), total / per_pass)])
    if init_from:
        start = ModelCard.load(init_from).config
        sizes: dict[str, Any] = {"encoder_embed_dim": start.width}
        for name, stack in start.stacks.items():
            sizes |= {f"{name}_layers": stack.layers, f"{name}_attention_heads": stack.heads}
            sizes[f"{name}_ffn_embed_dim"] = stack.feed_forward
        highest_rate = 1e-4 if start.width >= 512 else 1e-3 if start.width > 128 or start.encoder.layers > 12 else 3e-3
        shared |= Settings(**sizes) | (_ADAMW if highest_rate < 3e-3 else Settings())

    request = Request(objectives=old["objectives"])
    directions = [(source, target) for source, target in old["directions"]] or trained_directions(request, corpus)
    own = stage_settings(request, corpus, directions, preset.contrastive_weight)
    stages = [
        StageRecipe(
            name,
            plan[name] / total,
            shared | own[name] | linear_decay(plan[name]) | Settings(lr=min(rate, highest_rate)),
        )
        for name, rate in zip(own, preset.rates, strict=True)
        if name in plan
    ]
    return Recipe(directions, stages, total, rules.check_interval(per_pass))
