"""Summarises how good a run's model is, what limits it, and which command to run next."""

import shlex
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from fairseq_cmpt.metrics.names import BASELINES, UNFAMILIAR
from fairseq_cmpt.metrics.significance import FEWEST_LINES
from fairseq_cmpt.models.timetable import FLAT_VALIDATIONS, is_flat
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.run import Run
from fairseq_cmpt.runs.run_data import prepared_folder
from fairseq_cmpt.runs.stages import STAGE_TITLES, how_it_ended
from fairseq_cmpt.runs.state import Choice
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.progress import Budget, Progress, Validation, duration

# All in chrF. They are rules of thumb.
_NEARLY_PERFECT, _MEMORISED, _WIDE_GAP = 90, 80, 20
_FEW_PAIRS = 10_000
_EPOCHS_TO_MEMORISE = 5  # earlier, a gap between train and test does not show memorisation
_RISEN_LOSS = 0.2  # the rise over the lowest valid loss, in bits, that shows overfitting
_LONGER, _CLEARLY_LONGER = 3, 1.5
_AGAINST_START = {
    "new": "On the new {split} lines",
    "own": "On the starting model's own {split} lines",
    "directions": "On valid lines of directions that it was not trained on",
}
_LIMITS = ("--max-update", "--max-epoch", "--max-seconds", "--stop-time-hours", "--stop-min-lr", "--patience")


@dataclass(frozen=True)
class Command:
    """The user's own `cmpt train` or `cmpt update`, from which the next command is made."""

    program: str
    corpora: Sequence[Path]
    run: Path
    budget: Budget
    options: Sequence[str] = ()  # the other arguments before --
    flags: Sequence[str] = ()  # after --

    def train(self, budget: Budget, run: Path, flags: Sequence[str] = ()) -> str:
        length = ["--updates", str(budget.updates)] if budget.updates else []
        length += ["--minutes", f"{budget.seconds / 60:g}"] if budget.seconds else []
        return self.again(["train", *map(str, self.corpora)], run, length, flags)

    def again(self, start: Sequence[str], run: Path, options: Sequence[str] = (), flags: Sequence[str] = ()) -> str:
        """Returns a command with the user's options and flags, and more. `start` is its name and its inputs."""
        words = [self.program, *start, "--out", str(run), *self.options, *options]
        return shlex.join([*words, "--", *self.flags, *flags] if self.flags or flags else words)

    def with_more_text(self, name: str = "MORE_TEXT") -> str:
        """Returns the command with one more corpus. A prepared folder cannot take more, so YOUR_TEXT replaces it."""
        corpora = [Path("YOUR_TEXT")] if prepared_folder(self.corpora) else self.corpora
        return replace(self, corpora=[*corpora, Path(name)]).train(self.budget, self.new_run)

    def without_limits(self) -> "Command":
        """Returns the command without the fairseq flags that end a stage early, such as --max-update."""
        parser = ArgumentParser(add_help=False, allow_abbrev=False)
        for flag in _LIMITS:
            parser.add_argument(flag)
        flags = parser.parse_known_args(self.flags)[1]
        return self if len(flags) == len(self.flags) else replace(self, flags=flags)

    def translate(self, to: str, source: str | None = None, runs: Sequence[Path] = ()) -> str:
        """Returns a `cmpt translate` command for the run's model, or those of `runs`. It has --from only if needed."""
        models = [run / "model" for run in runs or [self.run]]
        is_needed = source and models[0].exists() and ModelCard.load(models[0]).needs_source_language(to)
        reading = ["--from", source] if source and is_needed else []
        return shlex.join([self.program, "translate", *map(str, models), *reading, "--to", to])

    @property
    def new_run(self) -> Path:
        run = self.run if self.run.name not in ("", "..") else self.run.resolve()
        return next(new for number in range(2, 10**6) if not (new := run.with_name(f"{run.name}-{number}")).exists())


class Verdict(NamedTuple):
    findings: list[str]  # sentences
    advice: str  # the sentence that introduces the command
    command: str


def judge(run: Run[TranslationConfig], pairs: int, against_start: Mapping[str, Any], command: Command) -> Verdict:
    """Judges a finished run. `pairs` counts its training pairs, and `against_start` is as in forgetting.json."""
    state, split = run.state, run.config.score_on
    name, progress = list(state.progress.items())[-1]
    updates, seconds = (sum(getattr(one, unit) for one in state.progress.values()) for unit in ("updates", "seconds"))
    findings = [f"{STAGE_TITLES[name].split(',')[0].capitalize()} {how_it_ended(progress)}."]
    if len(state.progress) > 1:
        findings[0] += f" With pre-training, that makes {updates:,} updates and {duration(seconds)}."
    if state.choice and state.choice.is_earlier:
        findings.append("That gave no better model on valid, so the earlier one stays, and these are its scores.")
    findings += _against_start(against_start, split)
    if run.scores:
        findings += _against_baselines(_with_weak_corpora(run.scores)) + _on_unfamiliar_lines(run.scores)
    old_sets = [row for kind in ("own", "directions") for row in against_start.get(kind, {}).values()]
    if "worse" in map(_change, old_sets):
        advice = "It has forgotten. To keep what it knew, add the earlier pairs, in place of EARLIER_TEXT:"
        return Verdict(findings, advice, command.with_more_text("EARLIER_TEXT"))
    more_text = command.with_more_text()
    if not run.scores:
        findings.append(f"There is no {split} set that the model has not seen, so nothing says how good it is.")
        return Verdict(findings, f"Add a folder with {split} files, or with more pairs:", more_text)

    new, seen = (fmean(scores[key] for scores in run.scores.values()) for key in ("chrf", "training_chrf"))
    figures = f"chrF {seen:.0f} on its training lines and {new:.0f} on new ones"
    has_stalled = _has_stalled(progress, state.choice, updates)
    has_memorised = progress.epoch >= _EPOCHS_TO_MEMORISE and seen >= _MEMORISED and seen - new >= _WIDE_GAP
    if new >= _NEARLY_PERFECT:
        findings.append(f"It has learnt this kind of text: {figures}. Other kinds will score lower.")
        return Verdict(findings, "Translate with it:", command.translate(*state.recipe.directions[0][::-1]) + " < FILE")
    if not (has_stalled or has_memorised):
        findings.append(f"It is undertrained: it ended before valid was seen to level off, with {figures}.")
        budget = command.budget
        longer = Budget(None, 60 * ceil(_LONGER * budget.seconds / 60)) if budget.seconds else Budget(_LONGER * updates)
        if (unlimited := command.without_limits()) != command:
            advice = "Start a new run, without the limit after --:"
            return Verdict(findings, advice, unlimited.train(longer, command.new_run))
        return Verdict(findings, "Take this run further:", command.train(longer, command.run))
    if has_memorised:
        findings.append(f"It has learnt its text by heart: it scores {figures}.")
    if pairs < _FEW_PAIRS or not has_memorised:
        cause = "are few enough to memorise" if has_memorised else f"took it to {figures}, and no further"
        findings.append(f"It has too little data: {pairs:,} pairs {cause}.")
        return Verdict(findings, "Add a folder of more pairs, in place of MORE_TEXT:", more_text)
    options = state.recipe.stages[-1].options
    reached = options.get("dropout", 0) * min(state.passes / (options.get("dropout_ramp") or 1), 1)
    dropout = min(round(reached + 0.1, 1), 0.5)
    flags = ["--dropout", f"{dropout:.2g}"]
    if ramp := options.get("dropout_ramp"):  # without a ramp, dropout would not fade out at the end
        flags += ["--dropout-ramp", str(min(state.passes, ramp))]
    stronger = command.train(command.budget, command.new_run, flags=flags)
    return Verdict(findings, "More pairs would help most. Without them, try more dropout:", stronger)


def _has_stalled(progress: Progress, choice: Choice | None, updates: int) -> bool:
    """Whether more time is unlikely to help. `progress` is the last stage's, and `updates` are those of all stages."""
    went_on_in_vain = choice is not None and choice.is_earlier and updates >= _CLEARLY_LONGER * choice.plan.updates
    is_level = progress.ended_by == "flat" or is_flat(progress.validations)
    return went_on_in_vain or is_level or _overfits(progress.validations)


def _overfits(validations: Sequence[Validation]) -> bool:
    """Whether the valid loss is rising, which a noisy chrF can hide."""
    losses = [one.loss for one in validations]
    was_best_early = len(losses) > FLAT_VALIDATIONS and losses.index(min(losses)) < len(losses) // 2
    return was_best_early or any(losses[-1] >= loss + _RISEN_LOSS for loss in losses)


def _change(row: Mapping[str, float]) -> str:
    """Describes a change in chrF in words. `row` has "before", "after", "lines" and "interval"."""
    if row["lines"] < FEWEST_LINES:
        return "too few lines to tell"
    if abs(row["after"] - row["before"]) <= row["interval"]:
        return "no clear change"
    return "better" if row["after"] > row["before"] else "worse"


def changes_in_words(rows: Mapping[str, Mapping[str, float]]) -> str:
    return ", ".join(
        f"{name} from {row['before']:.1f} to {row['after']:.1f} on {row['lines']:,} lines ({_change(row)})"
        for name, row in rows.items()
    )


def _against_start(scores: Mapping[str, Any], split: str) -> list[str]:
    findings = []
    for kind, place in _AGAINST_START.items():
        changes = changes_in_words(scores.get(kind, {}))
        if changes and not (kind == "new" and scores["new"] == scores["own"]):  # often they are the same lines
            findings.append(f"{place.format(split=split)}, training took chrF: {changes}.")
    if scores and not scores["own"]:
        findings.append(f"None of the starting model's own {split} lines could be scored, so it may have lost there.")
    if scores and not scores["knows_history"]:
        findings.append("The starting model does not say what it was trained on, so it may have seen these lines.")
    return findings


def _on_unfamiliar_lines(scores: dict[str, Any]) -> list[str]:
    """Says how the model does on the lines with the rarest words, which are the nearest thing to another domain."""
    figures = [
        f"{row['chrf']:.0f} in {name}, where word for word has {row['baselines']['words']['chrf']:.0f}"
        for name, whole in scores.items()
        if (row := whole.get("unfamiliar"))
    ]
    return [f"On {UNFAMILIAR} of the lines, its chrF is {'; '.join(figures)}."] if figures else []


def _with_weak_corpora(scores: dict[str, Any]) -> dict[str, Any]:
    """Adds each corpus that is behind a baseline, which a larger corpus would hide."""
    return scores | {
        f"{row['corpus']}'s {name}": row
        for name, whole in scores.items()
        for row in whole.get("by_corpus", ())
        if FEWEST_LINES <= row["lines"] < whole["lines"]
        and any(one["chrf"] > row["chrf"] for one in row.get("baselines", {}).values())
    }


def _against_baselines(scores: dict[str, Any]) -> list[str]:
    """Returns sentences on the model against the baselines. A win or a loss must be outside the interval."""
    findings = []
    for row in scores.values():
        changes = {
            description: _change(
                {"lines": row["lines"], "after": row["chrf"], "before": one["chrf"], "interval": one["interval"]}
            )
            for description, one in ((BASELINES[key], one) for key, one in row["baselines"].items())
        }
        if row["lines"] < FEWEST_LINES:
            findings.append(f"In {{}}, {row['lines']} lines are too few to compare it with the baselines.")
        elif losses := [description for description, change in changes.items() if change == "worse"]:
            findings.append(f"In {{}} it loses to {' and to '.join(losses)}, which needs no model.")
        elif ties := [description for description, change in changes.items() if change != "better"]:
            findings.append(f"In {{}} it is not clearly better than {' or '.join(ties)}, which needs no model.")
        else:
            findings.append("It beats every baseline in {}.")
    directions = defaultdict(list)
    for name, finding in zip(scores, findings, strict=True):
        directions[finding].append(name)
    return [finding.format(", ".join(names)) for finding, names in directions.items()]
