"""`cmpt train`: every step leaves its mark in the run's folder, so running it again resumes."""

import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.corpus.report import REPORT_FILE, lines_in, summarize
from fairseq_cmpt.corpus.sources import find_sources, fingerprint
from fairseq_cmpt.pipeline.presets import PRESETS
from fairseq_cmpt.pipeline.stages import Stage, plan_stages
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.languages import Direction, parse_direction
from fairseq_cmpt.text.vocabulary import ADDED_TO_SOURCE

logger = logging.getLogger(__name__)

SETTINGS_FILE, PLAN_FILE, SCORES_FILE, _LOCK_FILE = "settings.json", "plan.json", "scores.json", ".lock"
CORPUS_FOLDER = "corpus"  # a run may hold its own text there
_MIN_POSITIONS = 32


@dataclass(frozen=True)
class RunOptions:
    preparing: PrepareOptions = field(default_factory=PrepareOptions)
    preset: str = "tiny"
    minutes: float | None = None
    updates: int | None = None
    fairseq_flags: Sequence[str] = ()


def train(corpora: Sequence[Path], run: Path, options: RunOptions) -> dict[str, Any]:
    """Leaves `run/model`, and returns its test scores by direction."""
    with _only_writer(run):
        report = _prepare_once(corpora, run, options)
        pairs = [name for name, text in report["texts"].items() if "-" in name and lines_in(text, "train")]
        directions = list(options.preparing.directions) or _both_ways(pairs)
        # Positions that training never reaches stay random, so longer input is better split.
        longest = max(language["longest"] for language in report["languages"].values())
        stages = plan_stages(
            run,
            PRESETS[options.preset],
            directions,
            max_positions=max(longest + ADDED_TO_SOURCE, _MIN_POSITIONS),
            has_valid=any(lines_in(report["texts"][name], "valid") for name in pairs),
            user_flags=options.fairseq_flags,
            seed=options.preparing.seed,
        )
        updates = _plan_once(run, stages, options)
        for stage in stages:
            if stage.is_finished:
                logger.info("%s is finished", stage.title)
            else:
                stage.run(updates[stage.name])
        return _finish_once(run, stages[-1], directions, report)


def check_run_folder(run: Path) -> None:
    """Refuses a folder in which a run could overwrite the user's own files."""
    if (run / SETTINGS_FILE).exists():
        read_json(run / SETTINGS_FILE)
    elif run.exists() and (run.is_file() or {path.name for path in run.iterdir()} - {_LOCK_FILE, CORPUS_FOLDER}):
        raise UserError(f"{run} exists and is no run of cmpt train; choose another --out")


@contextmanager
def _only_writer(run: Path) -> Iterator[None]:
    check_run_folder(run)
    run.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(run / _LOCK_FILE, timeout=0):
            yield
    except KeyboardInterrupt:
        logger.info("\nThe same command resumes this run.")
        raise
    except Timeout:
        raise UserError(f"another cmpt train is writing to {run}; wait for it, or choose another --out") from None


def _prepare_once(corpora: Sequence[Path], run: Path, options: RunOptions) -> dict[str, Any]:
    sources = find_sources(corpora, options.preparing.reading)
    # The text counts, and not its place, so a run can move to another machine.
    settings = _flattened({"corpus": fingerprint(sources), **asdict(options)})
    earlier = read_json(run / SETTINGS_FILE) if (run / SETTINGS_FILE).exists() else {}
    changed = {name: earlier[name] for name in settings if earlier.get(name, settings[name]) != settings[name]}
    # Until a stage has saved something, new settings lose no work.
    if changed and (any(run.glob("*/checkpoint*.pt")) or (run / "model").exists()):
        differences = "; ".join(
            "the corpus's text has changed" if name == "corpus" else f"{name} was {old}, not {settings[name]}"
            for name, old in changed.items()
        )
        raise UserError(f"{run} was started with other settings ({differences}); repeat them, or use a new --out")
    if changed:
        (run / PLAN_FILE).unlink(missing_ok=True)
        shutil.rmtree(run / "data", ignore_errors=True)
    write_json(run / SETTINGS_FILE, {**settings, "corpus_paths": list(map(str, corpora))})
    if not (run / "data").exists():
        report = prepare(corpora, run / "data", options.preparing)
        logger.info("%s", "\n".join(summarize(report)))
    return read_json(run / "data" / REPORT_FILE)


def _flattened(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flattened(value) if isinstance(value, dict) else {name: json.loads(json.dumps(value, default=str))}
    return flat


def _both_ways(pairs: list[str]) -> list[Direction]:
    if not pairs:
        raise UserError("the corpus has no parallel training text; name it like train.bo-zh.bo, or pass --pair")
    return [direction for a, b in map(parse_direction, pairs) for direction in ((a, b), (b, a))]


def _plan_once(run: Path, stages: list[Stage], options: RunOptions) -> dict[str, int]:
    """Each stage's updates. They are stored, so that a resumed run is the same run on any machine."""
    if not (run / PLAN_FILE).exists():
        preset = PRESETS[options.preset]
        shares = zip(stages, preset.shares, strict=True)
        if options.minutes:
            from fairseq_cmpt.pipeline.calibration import updates_within

            logger.info("\ntiming each stage, to fill %g minutes", options.minutes)
            plan = {stage.name: updates_within(60 * options.minutes * share, stage) for stage, share in shares}
        else:
            plan = {stage.name: max(round((options.updates or preset.updates) * share), 1) for stage, share in shares}
        write_json(run / PLAN_FILE, plan)
    return read_json(run / PLAN_FILE)


def _finish_once(run: Path, last: Stage, directions: list[Direction], report: dict[str, Any]) -> dict[str, Any]:
    if not ((run / SCORES_FILE).exists() and (run / "model").exists()):
        from fairseq_cmpt.inference.loading import load
        from fairseq_cmpt.pipeline.evaluation import final_model, score_test_sets

        data = run / "data"
        if not (run / "model").exists():
            final_model(last.folder, data, directions).save(run / "model")
        write_json(run / SCORES_FILE, score_test_sets(load(run / "model"), data, directions, report, run / "test"))
    return read_json(run / SCORES_FILE)
