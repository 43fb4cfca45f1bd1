"""A run's settings and scores, from its folder or from `cmpt compare --json`, which holds no text."""

import json
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from fairseq_cmpt.corpus.labels import NLI
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.metrics.classification import count_labels
from fairseq_cmpt.metrics.names import TRANSLATION_METRICS, checked_metrics
from fairseq_cmpt.metrics.significance import BLOCKS, Measure
from fairseq_cmpt.metrics.translation import count
from fairseq_cmpt.runs import settings
from fairseq_cmpt.runs.nli.run import NLIRun
from fairseq_cmpt.runs.run import Run
from fairseq_cmpt.runs.run_data import data_fingerprint
from fairseq_cmpt.runs.run_folder import SCORES_FILE, translations_of
from fairseq_cmpt.runs.stages import STAGES
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.runs.updating.run import finished_translator
from fairseq_cmpt.saved.records import read_report
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.fingerprints import text_fingerprint
from fairseq_cmpt.support.flags import by_flag
from fairseq_cmpt.support.ragged import Ragged
from fairseq_cmpt.support.storage import check_format, read_json
from fairseq_cmpt.text.languages import parse_direction

NLI_TEXT = "pairs"
_UNCOMPARED_NLI_FIELDS = {"seed", "columns", "encoding", "quotes"}  # the last three only say how the files are written


def _measure_to_json(measure: Measure) -> dict[str, Any]:
    return vars(measure) | {"shifts": b64encode(measure.shifts.astype("<f4").tobytes()).decode()}


def _measure_of_json(stored: dict[str, Any]) -> Measure:
    shifts = np.frombuffer(b64decode(stored["shifts"]), "<f4").reshape(BLOCKS)
    return Measure(float(stored["score"]), int(stored["lines"]), shifts)


_StoredMeasure = Annotated[Measure, PlainValidator(_measure_of_json), PlainSerializer(_measure_to_json)]


@dataclass(frozen=True)
class Input:
    """A run's data or starting model. The fingerprint identifies it, and the details are shown where two differ."""

    fingerprint: str
    details: dict[str, str]


@dataclass(frozen=True)
class Scored:
    """A run's scores on one test set, or on the part of one that came from one corpus."""

    fingerprints: list[str]  # hashes of the test set, from the coarsest to the finest
    measures: dict[str, _StoredMeasure]  # by metric
    signature: str = ""

    @property
    def lines(self) -> int:
        return next(iter(self.measures.values())).lines


@dataclass(frozen=True)
class RunResult:
    name: str
    seed: int
    settings: dict[str, str]
    flags: dict[str, dict[str, str]]  # fairseq-train's flags, by stage
    inputs: dict[str, Input]
    updates: int | None
    minutes: float | None
    split: str
    texts: dict[str, Scored]  # by a name like "bo-zh", "bo-zh news" or "pairs"
    folder: Path | None = field(default=None, compare=False)  # None if it was read from JSON

    @property
    def setup(self) -> object:
        """A key that is equal for runs that differ at most in their seed."""
        return self.settings, self.flags, {name: one.fingerprint for name, one in self.inputs.items()}

    def to_json(self) -> dict[str, Any]:
        return TypeAdapter(RunResult).dump_python(self, mode="json", exclude={"folder"})


def load_results(path: Path) -> list[RunResult]:
    """Reads the output of `cmpt compare --json`."""
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored["format"], path)
        if results := TypeAdapter(list[RunResult]).validate_python(stored["runs"]):
            return [replace(result, folder=None) for result in results]
    except UserError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise UserError(f"{path} is neither a run's folder nor the output of cmpt compare --json; name one of those")


def scored_splits(run: Path) -> list[str]:
    """Returns the splits that the run has scores for, starting with its --score-on split."""
    stored = settings.read(run)
    splits = dict.fromkeys([stored["config"].get("score_on", "test"), "test", "valid"])
    if stored["command"] == NLIRun.COMMAND:
        return [split for split in splits if (run / SCORES_FILE).exists() and (run / f"{split}.labels").exists()]
    return [split for split in splits if (run / split / SCORES_FILE).exists()]


def read_result(folder: Path, split: str, metrics: Sequence[str] = ()) -> RunResult:
    """Returns a finished run's settings and scores. The default metrics are chrF and BLEU, or accuracy and F1."""
    if settings.read(folder)["command"] == NLIRun.COMMAND:
        return _nli_result(NLIRun.finished(folder), split, metrics)
    return _translation_result(finished_translator(folder), split, metrics)


def _scored_texts(folder: Path, split: str, metrics: Sequence[str] = ()) -> dict[str, Scored]:
    """Scores each direction in `folder/split`, and each corpus separately where a direction has several."""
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
            texts[name] = Scored([text_fingerprint(*lines)], measures, signature)
    return texts


def _translation_result(run: TranslationRun, split: str, metrics: Sequence[str]) -> RunResult:
    folder, config, recipe = run.folder, run.config, run.state.recipe
    assert run.state.choice
    updates = {name: trace.updates for name, trace in run.state.choice.plan.traces.items()}
    shown = {
        "preset": str(config.preset),
        "length": _length(run, list(updates.values())),
        "shares": ",".join(f"{100 * recipe.shares.get(name, 0):.3g}" for name in STAGES),
        "processes": str(config.processes),
        **({"back-translate": str(recipe.back_translated_lines)} if recipe.back_translated_lines else {}),
        **({"teacher": "/".join(config.teacher.parts[-2:])} if config.teacher else {}),
    }
    flags = {stage.name: by_flag(stage.options | {"seed": None}) for stage in recipe.stages}
    named = {"init-from": "/".join(config.init_from.parts[-2:]) if config.init_from else "none"}
    start = run.state.inputs.get("init_from", named["init-from"]) or "none"
    inputs, texts = {"data": _data(run), "start": Input(start, named)}, _scored_texts(folder, split, metrics)
    seed = recipe.stages[-1].options["seed"]
    return RunResult(
        str(folder), seed, shown, flags, inputs, sum(updates.values()), _minutes(run), split, texts, folder
    )


def _length(run: TranslationRun, updates: list[int]) -> str:
    """Describes the budget, with each stage's updates if the run was extended and so split them differently."""
    if run.budget.updates and updates[:-1] != list(run.state.recipe.shared_out(run.budget.updates).values())[:-1]:
        return f"{run.budget} ({' + '.join(map(str, updates))})"
    return str(run.budget)


def _data(run: TranslationRun) -> Input:
    folder, options = run.folder / "data", settings.flattened(asdict(run.config.preparing))
    options["split_seed"] = options.pop("seed")
    # Only if the run prepared its own data.
    known = options.keys() - {"directions", "vocab_size"} if "vocab" in run.state.inputs else ()
    details = {_label(name): _text(options[name]) for name in sorted(known)}
    if (folder / REPORT_FILE).exists():
        report, lines = read_report(folder), Counter[str]()
        for corpus, size in (part for text in report["texts"].values() for part in text["splits"].get("train", ())):
            lines[corpus] += size
        sizes = {"training lines": f"{lines.total():,}", "pieces": f"{report['vocabulary']['size']:,}"}
        details = {"corpus": ", ".join(sorted(lines))} | sizes | details
    return Input(run.state.data or data_fingerprint(folder), details)


def _nli_result(run: NLIRun, split: str, metrics: Sequence[str]) -> RunResult:
    folder, config, state, labels = run.folder, run.config, run.state, run.config.data.format.labels
    pairs, predicted = Ragged(folder / "data" / f"{split}.{NLI}"), list(read_lines(folder / f"{split}.labels"))
    gold = [labels[pairs[row][0, 0]] for row in range(len(pairs))]
    if len(gold) != len(predicted):
        raise UserError(f"{folder / split}.labels has changed; remove {folder / SCORES_FILE} and resume the run")
    counts = count_labels(predicted, gold, labels)
    measures = {metric: Measure.of(counts[metric]) for metric in checked_metrics(metrics or counts, counts)}
    texts = {NLI_TEXT: Scored([text_fingerprint(*gold), *filter(None, [state.sets.get(split)])], measures)}

    own = settings.flattened(asdict(config))
    shown = {_label(name): _text(value) for name, value in own.items() if name not in _UNCOMPARED_NLI_FIELDS}
    annotation = {"annotation": _text([path.name for path in config.data.annotation])}
    encoder = {"encoder": "/".join(Path(config.encoder).parts[-2:])}
    inputs = {
        "data": Input(str(state.inputs["corpus"]), annotation),
        "start": Input(str(state.inputs["encoder"]), encoder),
    }
    flags, seed = {"all": by_flag(config.flags | {"seed": None})}, config.flags.get("seed", config.seed)
    updates = sum(one.updates for one in state.progress.values()) or None
    return RunResult(str(folder), seed, shown, flags, inputs, updates, _minutes(run), split, texts, folder)


def _minutes(run: Run[Any]) -> float | None:
    return sum(stage.seconds for stage in run.state.progress.values()) / 60 or None


def _label(name: str) -> str:
    return name.replace("_", "-")


def _text(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value)) or "none"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
