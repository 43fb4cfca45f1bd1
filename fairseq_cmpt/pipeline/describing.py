"""Collects a run's command, corpora and scores for its model's README."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.pipeline.finished_run import FinishedRun
from fairseq_cmpt.pipeline.recipe import STAGE_TITLES
from fairseq_cmpt.pipeline.run import Outcome
from fairseq_cmpt.pipeline.run_folder import SCORES_FILE, SETTINGS_FILE, stored_settings
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.origin import Origin, license_of, without_folders
from fairseq_cmpt.saved.readme import describe
from fairseq_cmpt.support.ownership import SCORES, is_complete
from fairseq_cmpt.support.storage import read_json, write_json

logger = logging.getLogger(__name__)


def describe_run(folder: Path, outcome: Outcome, command: Sequence[str], license: str | None = None) -> None:
    run, lines = FinishedRun.load(folder), defaultdict[tuple[str, str], Counter[str]](Counter)
    for name, text in outcome.corpus.report["texts"].items():
        for split, parts in text["splits"].items():
            for corpus, count in parts:
                lines[name, corpus][split] += count
    splits = [split for split in ("test", "valid") if split == outcome.split or is_complete(folder / split, SCORES)]
    scores = {split: read_json(folder / split / SCORES_FILE) for split in splits}
    start, teacher, stages = run.path("init_from"), run.path("teacher"), outcome.recipe.stages
    inherited = license_of(start) if start else None
    if license and inherited and license.lower() != inherited.lower():
        logger.warning("the starting model's licence, %s, binds this one too, whatever --license says", inherited)
    origin = Origin(
        without_folders(command),
        stages[-1].settings.seed or 0,
        [(name, corpus, dict(by_split)) for (name, corpus), by_split in lines.items()],
        [
            (STAGE_TITLES[stage.name], run.courses[stage.name].updates, without_folders(stage.settings.arguments()))
            for stage in stages
        ],
        # Release 1 stored no baselines.
        {split: found for split, found in scores.items() if all("baselines" in one for one in found.values())},
        list(map("-".join, outcome.recipe.directions)),
        _short_name(start) if start else None,
        license or run.settings.get("license") or inherited,
        teacher=_short_name(teacher) if teacher else None,
        teacher_license=license_of(teacher) if teacher else None,
    )
    if license:  # for the model of a later command, which takes the run further
        write_json(folder / SETTINGS_FILE, stored_settings(folder) | {"license": license})
    describe_model(folder / "model", origin)


def describe_model(model: Path, origin: Origin) -> None:
    """A model keeps the command that made it, and a licence that was given earlier."""
    if earlier := Origin.load(model):
        origin = replace(origin, command=earlier.command, version=earlier.version)
        origin = replace(origin, license=origin.license or earlier.license)
    describe(model, ModelCard.load(model), origin)


def _short_name(model: Path) -> str:
    return "/".join(model.parts[-1 - (model.name == "model") :])
