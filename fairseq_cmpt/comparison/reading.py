"""Reads a run of `cmpt train` or `cmpt nli train`, and scores the output that it stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairseq_cmpt.comparison.results import Input, Result, Scored, fingerprint_of
from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.metrics.counts import Counts, ratio
from fairseq_cmpt.metrics.intervals import Measure
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS, checked_metrics
from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.nli.pairs import NLI
from fairseq_cmpt.pipeline import format1
from fairseq_cmpt.pipeline.finished_run import FinishedRun
from fairseq_cmpt.pipeline.recipe import STAGE_TITLES
from fairseq_cmpt.pipeline.run_data import data_fingerprint, preparing_settings
from fairseq_cmpt.pipeline.run_folder import SCORES_FILE, stored_settings
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.progress import Progress, Status
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ragged import Ragged
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import parse_direction
from fairseq_cmpt.text.lines import read_aligned, read_lines

NLI_TEXT = "pairs"
_NLI_STAGES = ("tagging", "finetune")
_NO_NLI_SETTINGS = {
    *("seed", "flags", "changed_midway", "sets"),
    *("corpus", "annotation", "encoder", "encoder_name"),  # these are inputs
    *("columns", "encoding", "quotes"),  # and these only say how the files are written
}


def is_nli(run: Path) -> bool:
    return "encoder" in stored_settings(run)


def scored_splits(run: Path) -> list[str]:
    """First the one that its command last asked for."""
    splits = dict.fromkeys([stored_settings(run).get("scored_split", "test"), "test", "valid"])
    if is_nli(run):
        return [split for split in splits if (run / SCORES_FILE).exists() and (run / f"{split}.labels").exists()]
    return [split for split in splits if (run / split / SCORES_FILE).exists()]


def read_result(run: Path, split: str, metrics: Sequence[str] = ()) -> Result:
    """Without `metrics`: chrF and BLEU, or accuracy and each label's F1."""
    return (_nli_result if is_nli(run) else _translation_result)(run, split, metrics)


def translations_of(run: Path, split: str, direction: str) -> list[list[str]]:
    """The sources, the translations and the references."""
    return read_aligned([run / split / f"{direction}.{ending}" for ending in ("src", "hyp", "ref")])


def stages_of(run: Path) -> dict[str, Progress]:
    if not is_nli(run):
        return FinishedRun.load(run).progress
    return {name: status.progress for name in _NLI_STAGES if (status := Status.read(run / name))}


def scored_texts(folder: Path, split: str, metrics: Sequence[str] = ()) -> dict[str, Scored]:
    """Of each direction in `folder/split`, and of each corpus where it has several."""
    metrics, texts = checked_metrics(metrics or ("chrf", "bleu"), TRANSLATION_METRICS), {}
    for direction, scores in read_json(folder / split / SCORES_FILE).items():
        sources, hypotheses, references = translations_of(folder, split, direction)
        if len(references) != scores["lines"]:
            raise UserError(f"{folder / split / direction}.ref has changed; remove {folder / split} and resume the run")
        counts = {metric: count(metric, hypotheses, [references], parse_direction(direction)[1]) for metric in metrics}
        corpora = np.array([part["corpus"] for part in scores["by_corpus"] for _ in range(part["lines"])])
        parts = {f"{direction} {corpus}": corpora == corpus for corpus in dict.fromkeys(corpora.tolist())}
        signature = " ".join(one.signature for one in counts.values() if one.signature)
        for name, rows in {direction: slice(None), **(parts if len(parts) > 1 else {})}.items():
            lines = (f"{sources[row]}\t{references[row]}" for row in np.arange(len(sources))[rows])
            measures = {metric: Measure.of(one[rows]) for metric, one in counts.items()}
            texts[name] = Scored([fingerprint_of(lines)], measures, signature)
    return texts


def _translation_result(folder: Path, split: str, metrics: Sequence[str]) -> Result:
    run, texts = FinishedRun.load(folder), scored_texts(folder, split, metrics)
    stages, start = run.recipe.stages, run.path("init_from")
    shares = {stage.name: stage.share for stage in stages}
    settings = {
        "preset": run.settings["preset"],
        "length": _length(run),
        "shares": ",".join(f"{100 * shares.get(name, 0):.3g}" for name in STAGE_TITLES),
        "processes": str(run.settings["processes"]),
        **({"back-translate": str(lines)} if (lines := run.recipe.back_translated_lines) else {}),
        **({"teacher": "/".join(teacher.parts[-2:])} if (teacher := run.path("teacher")) else {}),
    }
    flags = {stage.name: replace(stage.settings, seed=None).by_flag() for stage in stages}
    named = {"init-from": "/".join(start.parts[-2:]) if start else "none"}
    inputs = {"data": _data(run), "start": Input(run.settings["init_from"] or "none", named)}
    seed, minutes = stages[-1].settings.seed or 0, _minutes(run.progress)
    return Result(str(folder), seed, settings, flags, inputs, run.updates, minutes, split, texts, folder)


def _length(run: FinishedRun) -> str:
    """The budget. A run that was taken further has other stages than one that had its updates from the start."""
    if not run.budget.updates:
        return str(run.budget)
    done: list[int] = []
    for stage in run.recipe.stages:
        done.append(run.recipe.budget_of(stage, Budget(run.budget.updates), sum(done), 0).updates or 0)
    real = [course.updates for course in run.courses.values()]
    return str(run.budget) + f" ({' + '.join(map(str, real))})" * (real[:-1] != done[:-1])


def _data(run: FinishedRun) -> Input:
    folder, options = run.folder / "data", preparing_settings(PrepareOptions()).keys() - {"directions", "vocab_size"}
    details = {_label(name): _text(run.settings[name]) for name in sorted(options & run.settings.keys())}
    if (folder / REPORT_FILE).exists():
        report, lines = read_json(folder / REPORT_FILE), Counter[str]()
        for corpus, size in (part for text in report["texts"].values() for part in text["splits"].get("train", ())):
            lines[corpus] += size
        sizes = {"training lines": f"{lines.total():,}", "pieces": f"{report['vocabulary']['size']:,}"}
        details = {"corpus": ", ".join(sorted(lines))} | sizes | details
    return Input(run.settings.get("data") or data_fingerprint(folder), details)


def _nli_result(run: Path, split: str, metrics: Sequence[str]) -> Result:
    stored = stored_settings(run)
    stored = format1.upgraded_settings(stored) if "fairseq_flags" in stored else stored
    pairs, predicted = Ragged(run / "data" / f"{split}.{NLI}"), np.array([*read_lines(run / f"{split}.labels")])
    gold = np.array([stored["labels"][pairs[row][0, 0]] for row in range(len(pairs))])
    if len(gold) != len(predicted):
        raise UserError(f"{run / split}.labels has changed; remove {run / SCORES_FILE} and resume the run")
    counts = {"accuracy": Counts.of_mean(100.0 * (predicted == gold))}
    for label in stored["labels"]:
        said, meant = (predicted == label).astype(int), (gold == label).astype(int)
        counts[f"f1_{label}"] = Counts(np.stack([200 * said * meant, said + meant], 1), ratio)
    measures = {metric: Measure.of(counts[metric]) for metric in checked_metrics(metrics or counts, counts)}
    fingerprints = [fingerprint_of(gold), *filter(None, [stored.get("sets", {}).get(split)])]
    texts, stages = {NLI_TEXT: Scored(fingerprints, measures)}, stages_of(run)

    settings = {_label(key): _text(value) for key, value in stored.items() if key not in _NO_NLI_SETTINGS}
    flags = Settings(seed=stored["seed"]) | Settings.of(stored["flags"])
    annotation = {"annotation": _text([Path(path).name for path in stored["annotation"]])}
    encoder = {"encoder": "/".join(Path(stored.get("encoder_name", stored["encoder"])).parts[-2:])}
    inputs = {"data": Input(stored["corpus"], annotation), "start": Input(stored["encoder"], encoder)}
    by_stage, updates = (
        {"all": replace(flags, seed=None).by_flag()},
        sum(one.updates for one in stages.values()) or None,
    )
    return Result(str(run), flags.seed or 0, settings, by_stage, inputs, updates, _minutes(stages), split, texts, run)


def _minutes(stages: dict[str, Progress]) -> float | None:
    return sum(stage.seconds for stage in stages.values()) / 60 or None


def _label(name: str) -> str:
    return name.replace("_", "-")


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value)) or "none"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
