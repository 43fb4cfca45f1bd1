"""`cmpt train`: every step leaves its mark in the run's folder, so running it again resumes."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq_cmpt import load
from fairseq_cmpt.corpus.prepare import prepare
from fairseq_cmpt.corpus.report import REPORT_FILE, lines_in, summarize
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.pipeline.fitting import fitting_updates
from fairseq_cmpt.pipeline.planning import RunOptions, divide_updates, plan_stages
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.run_folder import PLAN_FILE, SCORES_FILE, claim, fingerprint, only_writer, remember_settings
from fairseq_cmpt.pipeline.stages import Stage
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.ownership import DATA, MODEL, SCORES, is_complete, record_of, remove_own_files
from fairseq_cmpt.support.storage import new_folder, read_json, write_json
from fairseq_cmpt.text.languages import Direction, parse_direction

logger = logging.getLogger(__name__)

_FREE_TO_CHANGE = ("scored_split", "tensorboard")  # when a run resumes


def train(corpora: Sequence[Path], run: Path, options: RunOptions) -> dict[str, Any]:
    """Leaves `run/model` and `run/report.html`, and returns the scores by direction."""
    if options.tensorboard:
        import_extra("tensorboard", "tensorboard")
    with only_writer(run):
        report = _prepare_once(corpora, run, options)
        directions = _directions(options, report)
        updates = _plan_once(run, options, directions, report)
        stages = plan_stages(run, options, directions, report, sum(updates.values()))
        logger.info("\npreset %s: %s", options.preset, ", then ".join(stage.title.split(",")[0] for stage in stages))
        for stage in stages:
            stage.run(updates[stage.name])
        scores = _finish_once(run, stages[-1], directions, report, options.scored_split)

        from fairseq_cmpt.pipeline.html_report import write_report

        write_report(run, stages, report, scores, options.scored_split)
        return scores


def _prepare_once(corpora: Sequence[Path], run: Path, options: RunOptions) -> dict[str, Any]:
    sources = find_sources(corpora, options.preparing.reading)
    corpus = fingerprint((path, (source.split, source.languages)) for source in sources for path in source.paths)
    settings = {"corpus": corpus, **asdict(options)}
    notes = {"corpus_paths": list(map(str, corpora))} | {name: settings.pop(name) for name in _FREE_TO_CHANGE}
    remember_settings(run, settings, notes)
    claim(run, "data")
    if not is_complete(run / "data", DATA):
        report = prepare(corpora, run / "data", options.preparing, overwrite=True)
        logger.info("%s", "\n".join(summarize(report)))
        if options.init_from and any("held_out" in text["dropped"] for text in report["texts"].values()):
            logger.warning(
                "valid or test lines were split off the training text, so scores are too high if %s has seen or "
                "written them; name its run's data/held_out folder among the corpora",
                options.init_from,
            )
    return read_json(run / "data" / REPORT_FILE)


def _directions(options: RunOptions, report: dict[str, Any]) -> list[Direction]:
    pairs = [name for name, text in report["texts"].items() if "-" in name and lines_in(text, "train")]
    if not pairs:
        raise UserError("the corpus has no parallel training text; name it like train.bo-zh.bo, or pass --pair")
    both_ways = [direction for a, b in map(parse_direction, pairs) for direction in ((a, b), (b, a))]
    return list(options.preparing.directions) or both_ways


def _plan_once(run: Path, options: RunOptions, directions: list[Direction], report: dict[str, Any]) -> dict[str, int]:
    """Each stage's updates. They are stored, so that a resumed run is the same run on any machine."""
    if not (run / PLAN_FILE).exists():
        updates = options.updates or fitting_updates(PRESETS[options.preset], report, options.processes)
        shares = options.share_by_stage(report)
        if options.minutes:
            from fairseq_cmpt.pipeline.calibration import updates_within

            logger.info("\ntiming each stage, to fill %g minutes", options.minutes)
            stages = plan_stages(run, options, directions, report, updates)
            plan = {stage.name: updates_within(60 * options.minutes * shares[stage.name], stage) for stage in stages}
        else:
            plan = divide_updates(updates, shares)
        write_json(run / PLAN_FILE, plan)
    return read_json(run / PLAN_FILE)


def _finish_once(
    run: Path, last: Stage, directions: list[Direction], report: dict[str, Any], split: str
) -> dict[str, Any]:
    from fairseq_cmpt.pipeline.evaluation import final_model, score_split

    data = run / "data"
    claim(run, "model", split)
    if not is_complete(run / "model", MODEL):
        for stale in filter(record_of, (run / "valid", run / "test")):
            remove_own_files(stale, SCORES)
        final_model(last.folder, data, directions).save(run / "model", overwrite=True)
    if not is_complete(run / split, SCORES):
        with new_folder(run / split, SCORES, overwrite=True) as out:
            scores = score_split(load(run / "model").translator, data, directions, report, split, out)
            write_json(out / SCORES_FILE, scores)
    return read_json(run / split / SCORES_FILE)
