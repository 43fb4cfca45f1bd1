"""Groups runs by their settings, finds the settings that differ, and gives each difference its interval."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from statistics import fmean, stdev
from string import ascii_uppercase
from typing import NamedTuple

from fairseq_cmpt.metrics.names import checked_metrics
from fairseq_cmpt.metrics.significance import Difference, Measure, difference
from fairseq_cmpt.runs.comparison.results import RunResult, load_results, read_result, scored_splits
from fairseq_cmpt.runs.settings import SETTINGS_FILE, runs_inside
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import record_of

logger = logging.getLogger(__name__)

MEAN = "mean"  # the row that averages the directions
_UNSET = "unset"


class Group(NamedTuple):
    label: str
    runs: list[RunResult]  # they differ only in their seed

    @property
    def name(self) -> str:
        """The name of the folder that `--seeds` made, or else of the group's first run."""
        names = [run.name for run in self.runs]
        parent, *others = {Path(name).parent for name in names}
        if not others and all(Path(run.name).name == f"seed{run.seed}" for run in self.runs):
            return str(parent)
        return f"{names[0]} ({len(names)} runs)" if len(names) > 1 else names[0]

    def measures(self, text: str, metric: str, directions: Sequence[str]) -> list[Measure]:
        texts = directions if text == MEAN else [text]
        return [Measure.mean([run.texts[name].measures[metric] for name in texts]) for run in self.runs]


class GroupScore(NamedTuple):
    """The score of one group, on one text and in one metric."""

    scores: list[float]  # by seed
    differences: dict[str, Difference]  # from each earlier group, by that group's label

    @property
    def mean(self) -> float:
        return fmean(self.scores)

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return stdev(self.scores) if len(self.scores) > 1 else None


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]  # the first is the baseline
    settings: dict[str, list[str]]  # each setting that differs, with its value in every group
    lines: dict[str, int]  # the size of each test set
    metrics: list[str]
    figures: dict[tuple[str, str, str], GroupScore]  # by text, group's label and metric
    notes: list[str]

    @property
    def runs(self) -> list[RunResult]:
        return [run for group in self.groups for run in group.runs]

    @property
    def directions(self) -> list[str]:
        return _whole_texts(list(self.lines))

    @property
    def signatures(self) -> list[str]:
        texts = (self.runs[0].texts[name] for name in self.directions)
        return list(dict.fromkeys(word for text in texts for word in text.signature.split()))


def compare(paths: Sequence[Path], split: str | None = None, metrics: Sequence[str] = ()) -> Comparison:
    """Each path is a run, a file from `cmpt compare --json`, or a folder of either."""
    notes: list[str] = []
    named = _read(paths, split, metrics)
    texts = _shared_texts([run for runs in named for run in runs], notes)
    groups = _grouped(named, notes)
    runs = [run for group in groups for run in group.runs]
    directions, stored = _whole_texts(texts), [run.texts[texts[0]].measures for run in runs]
    known = [metric for metric in stored[0] if all(metric in measures for measures in stored)]
    if not (metrics := checked_metrics(metrics or known, known)):
        raise UserError("these results have no metric in common; store them again with the same --metrics")
    lines = {text: runs[0].texts[text].lines for text in texts}
    if len(directions) > 1:
        lines[MEAN] = sum(lines[text] for text in directions)

    figures = {}
    for text, metric in product(lines, metrics):
        earlier: dict[str, list[Measure]] = {}
        for group in groups:
            ours = group.measures(text, metric, directions)
            differences = {label: difference(ours, theirs) for label, theirs in earlier.items()}
            figures[text, group.label, metric] = GroupScore([one.score for one in ours], differences)
            earlier[group.label] = ours
    return Comparison(groups, _differing_settings([group.runs[0] for group in groups]), lines, metrics, figures, notes)


def _read(paths: Sequence[Path], split: str | None, metrics: Sequence[str]) -> list[list[RunResult]]:
    """Returns the results of the runs under each path."""
    stored = {
        path: [run for file in files for run in load_results(file)] for path in paths if (files := _files_in(path))
    }
    folders = {path: _runs_in(path) for path in paths if path not in stored}
    scored = {str(run): scored_splits(run) for runs in folders.values() for run in runs}
    if unfinished := [run for run, splits in scored.items() if not splits]:
        raise UserError(f"{unfinished[0]} has no scores yet; run its command again, which resumes it")
    scored |= {f"{run.name} in {path}": [run.split] for path, runs in stored.items() for run in runs}
    is_named, choices = bool(split), [split] if split else next(iter(scored.values()))
    split = next((one for one in choices if all(one in splits for splits in scored.values())), choices[0])
    if lacking := [run for run, splits in scored.items() if split not in splits]:
        raise UserError(f"{lacking[0]} was not scored on {split}; run its command again with --score-on {split}")
    untested = [run for run, splits in scored.items() if "test" not in splits]
    if not is_named and 0 < len(untested) < len(scored):
        logger.warning("comparing on valid, because %s was not scored on test", untested[0])
    return [
        stored[path] if path in stored else [read_result(run, split, metrics) for run in folders[path]]
        for path in dict.fromkeys(paths)
    ]


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    is_ours = record_of(path) or (path / SETTINGS_FILE).exists() or runs_inside(path)
    return [] if is_ours else sorted(path.glob("*.json"))


def _runs_in(path: Path) -> list[Path]:
    if runs := [path] if (path / SETTINGS_FILE).is_file() else runs_inside(path):
        return runs
    fault = "is no run, and holds none" if path.exists() else "does not exist"
    raise UserError(f"{path} {fault}; name the --out of cmpt train or cmpt nli train")


def _grouped(named: list[list[RunResult]], notes: list[str]) -> list[Group]:
    found: list[list[RunResult]] = []
    for run in (run for runs in named for run in runs):
        alike = next((runs for runs in found if runs[0].setup == run.setup), None)
        if alike is None:
            found.append([run])
        elif twin := next((other for other in alike if other.seed == run.seed), None):
            if twin.name != run.name:
                notes.append(f"{run.name} has the settings and the seed of {twin.name}, so it is left out.")
        else:
            alike.append(run)
    if len(found) == 1 and len(named) > 1 and min(map(len, named)) > 1 and sum(map(len, named)) == len(found[0]):
        notes.append("All runs have the same settings, so they are grouped as you named them: any difference is noise.")
        found = named
    labels = [*ascii_uppercase, *(first + second for first in ascii_uppercase for second in ascii_uppercase)]
    return list(map(Group, labels, found))


def _shared_texts(runs: list[RunResult], notes: list[str]) -> list[str]:
    """Returns the test sets that all runs share. Refuses runs whose sets have one name but different lines."""
    first, split = runs[0], runs[0].split
    texts = [text for text in first.texts if all(text in run.texts for run in runs)]
    for text in texts:
        for one, other in combinations(runs, 2):
            prints = zip(one.texts[text].fingerprints, other.texts[text].fingerprints, strict=False)
            if any(ours != theirs for ours, theirs in prints):
                raise UserError(
                    f"{one.name} and {other.name} have different {split} sets ({text}), so they do not compare; "
                    f"give both the same {split} files, or train them from one data folder"
                )
    if not texts:
        other = next(run for run in runs if run.texts.keys() != first.texts.keys() or run is runs[-1])
        raise UserError(f"{first.name} and {other.name} have no {split} set in common; compare runs of one task")
    if others := _whole_texts([*dict.fromkeys(text for run in runs for text in run.texts if text not in texts)]):
        notes.append(f"Left out, as not every run has a {split} set for it: {', '.join(others)}.")
    return texts


def _whole_texts(texts: list[str]) -> list[str]:
    """Leaves out the mean, and parts of a test set such as "bo-zh news"."""
    return [text for text in texts if " " not in text and text != MEAN]


def _differing_settings(runs: list[RunResult]) -> dict[str, list[str]]:
    """Returns the settings that differ, with each run's value. `runs` has one run from each group."""
    shown = _differing([run.settings for run in runs])
    for flag in dict.fromkeys(flag for run in runs for stage in run.flags.values() for flag in stage):
        values = [{stage: flags.get(flag, _UNSET) for stage, flags in run.flags.items()} for run in runs]
        if any(_disagree(*pair) for pair in combinations(values, 2)):
            label = flag.lstrip("-")
            shown[flag if label in shown else label] = [
                " / ".join(dict.fromkeys(one.values())) or _UNSET for one in values
            ]
    for name in runs[0].inputs:
        inputs = [run.inputs[name] for run in runs]
        known = [key for key in inputs[0].details if all(key in one.details for one in inputs)]
        details = [{key: one.details[key] for key in known} for one in inputs]
        prints = {one.fingerprint for one in inputs}
        shown |= _differing(details) if len(prints) > 1 else {}
        pairs = combinations(zip(inputs, details, strict=True), 2)
        if any(one.fingerprint != other.fingerprint and ours == theirs for (one, ours), (other, theirs) in pairs):
            shown[name] = [one.fingerprint[:8] for one in inputs]
    return shown


def _differing(settings: list[dict[str, str]]) -> dict[str, list[str]]:
    values = {name: [one.get(name, _UNSET) for one in settings] for own in settings for name in own}
    return {name: row for name, row in values.items() if len(set(row)) > 1}


def _disagree(ours: dict[str, str], theirs: dict[str, str]) -> bool:
    """True if two runs differ in a flag, given its value by stage. A stage that only one has is ignored."""
    if both := ours.keys() & theirs.keys():
        return any(ours[stage] != theirs[stage] for stage in both)
    return bool(ours and theirs) and {*ours.values()} != {*theirs.values()}
