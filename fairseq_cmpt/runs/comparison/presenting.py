"""A comparison as text, Markdown, LaTeX, CSV, JSON or an HTML page."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from statistics import fmean
from typing import Any

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.metrics.error_analysis import MOST_TRAINING_LINES, ErrorAnalysis
from fairseq_cmpt.metrics.names import decimals, heading
from fairseq_cmpt.metrics.pages import render, svg_of
from fairseq_cmpt.metrics.significance import Difference
from fairseq_cmpt.runs import settings
from fairseq_cmpt.runs.comparison.groups import MEAN, Comparison, Group, GroupScore
from fairseq_cmpt.runs.comparison.results import NLI_TEXT, RunResult
from fairseq_cmpt.runs.run_folder import translations_of
from fairseq_cmpt.saved.progress import Progress
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA, is_complete
from fairseq_cmpt.support.storage import FORMAT_VERSION
from fairseq_cmpt.support.text_tables import TextTable, csv_of, markdown_text, one_line
from fairseq_cmpt.text.languages import parse_direction

_SCREEN_WIDTH = 100
_MOST_SETTINGS_ACROSS = 4
_UNMEASURED = (
    "With one seed a side, seed noise is unmeasured: such an interval covers only the choice of sentences, and two "
    "seeds of one setting can differ by more. Train with --seeds 1,2,3."
)


def as_text(comparison: Comparison) -> str:
    notes = "\n".join(
        textwrap.fill(one_line(note), _SCREEN_WIDTH, break_on_hyphens=False) for note in _notes(comparison)
    )
    parts = [*(table.plain() for table in _tables(comparison)), notes, "\n".join(comparison.signatures)]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_markdown(comparison: Comparison) -> str:
    return f"{_paper_table(comparison).markdown()}\n\n{markdown_text(' '.join(_caption(comparison)))}\n"


def as_latex(comparison: Comparison) -> str:
    comments = [r"Needs \usepackage{booktabs}.", *_caption(comparison), *comparison.signatures]
    return "".join(f"% {one_line(comment)}\n" for comment in comments) + _paper_table(comparison).latex() + "\n"


def as_csv(comparison: Comparison) -> str:
    """Returns CSV with a row for each test set, group and metric. Differences are from the first group."""
    figures = ["metric", "mean", "spread", "difference", "low", "high", "interval covers"]
    rows: list[list[object]] = [["split", "text", "lines", "group", "runs", *comparison.settings, "seeds", *figures]]
    for text, place, group, metric, score in _cells(comparison):
        about = [group.label, group.name, *(values[place] for values in comparison.settings.values()), len(group.runs)]
        over = _over_baseline(comparison, score)
        bounds = [over.gain, over.gain - over.interval, over.gain + over.interval] if over else [None] * 3
        numbers = [None if value is None else round(value, 4) for value in (score.mean, score.spread, *bounds)]
        covers = over and ("seeds and sentences" if over.counts_seeds else "sentences only: seed noise is unmeasured")
        rows.append([comparison.runs[0].split, text, comparison.lines[text], *about, metric, *numbers, covers])
    return csv_of(rows)


def as_json(comparison: Comparison) -> str:
    """Returns the comparison as JSON. A later `cmpt compare` needs only its "runs"."""
    groups: list[dict[str, Any]] = [
        {
            "group": group.label,
            "runs": [run.name for run in group.runs],
            "seeds": [run.seed for run in group.runs],
            "settings": {name: values[place] for name, values in comparison.settings.items()},
            "scores": {text: {} for text in comparison.lines},
        }
        for place, group in enumerate(comparison.groups)
    ]
    differences = []
    for text, place, group, metric, score in _cells(comparison):
        groups[place]["scores"][text][metric] = {"mean": score.mean, "spread": score.spread, "by_seed": score.scores}
        differences += [
            {"text": text, "metric": metric, "group": group.label, "baseline": label, "difference": one.gain}
            | {"interval": [one.gain - one.interval, one.gain + one.interval]}
            | {"seed_noise_measured": one.counts_seeds, "clear": one.is_clear}
            for label, one in score.differences.items()
        ]
    content = {
        "format": FORMAT_VERSION,
        "split": comparison.runs[0].split,
        "lines": comparison.lines,
        "groups": groups,
        "differences": differences,
        "notes": _notes(comparison),
        "runs": [run.to_json() for run in comparison.runs],
    }
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def as_html(comparison: Comparison) -> str:
    if stored := [run.name for run in comparison.runs if run.folder is None]:
        raise UserError(f"--html needs the translations, which JSON does not keep; name the folder {stored[0]}")
    tests = [_errors(comparison, direction) for direction in comparison.directions if direction != NLI_TEXT]
    notes = _notes(comparison)
    if tests and len(comparison.runs) > len(comparison.groups):
        notes.append("Below, counts and scores are means over seeds, and a line shows the seed with the middle score.")
    return render(
        "errors.html",
        title=", ".join(group.name for group in comparison.groups),
        tables=_tables(comparison),
        notes=notes,
        signatures=comparison.signatures,
        curves=_curves(comparison, "chrF" if tests else "accuracy"),
        tests=tests,
    )


def _tables(comparison: Comparison) -> list[TextTable]:
    """Returns the tables of the groups' settings, and then the table of their scores."""
    groups, settings = comparison.groups, comparison.settings
    across = settings if len(settings) <= _MOST_SETTINGS_ACROSS else {}
    about = [["", "runs", *across, "seeds", "updates", "minutes"]]
    for place, group in enumerate(groups):
        seeds = ",".join(str(run.seed) for run in group.runs)
        costs = [_mean([run.updates for run in group.runs], ",.0f"), _mean([run.minutes for run in group.runs], ".1f")]
        about.append([group.label, group.name, *(values[place] for values in across.values()), seeds, *costs])
    down = [["setting", *(group.label for group in groups)], *([name, *values] for name, values in settings.items())]
    scores = [[f"{comparison.runs[0].split} set", "", *_headings(comparison)]]
    for text, lines in comparison.lines.items():
        for place, group in enumerate(groups):
            title = "" if place else f"{text}, {lines:,} lines"
            scores.append([title, group.label, *_figures(comparison, text, group)])
    many_settings = [] if across == settings else [TextTable(down, 1 + len(groups))]
    return [TextTable(about, 3 + len(across)), *many_settings, TextTable(scores, 2)]


def _notes(comparison: Comparison) -> list[str]:
    return [*_findings(comparison), *_caveats(comparison)]


def _findings(comparison: Comparison) -> Iterator[str]:
    """Yields sentences on how each group compares with the baseline in the first metric."""
    (baseline, *others), metric = comparison.groups, comparison.metrics[0]
    text = MEAN if MEAN in comparison.lines else comparison.directions[0]
    measure, by_verdict = f"mean {heading(metric)}" if text == MEAN else heading(metric), defaultdict(list)
    for place, group in enumerate(others, start=1):
        changed = [name for name, values in comparison.settings.items() if values[place] != values[0]]
        if len(changed) == 1:
            yield f"{group.label} differs from {baseline.label} in {changed[0]} alone."
        over = comparison.figures[text, group.label, metric].differences[baseline.label]
        if over.is_clear:
            side = "Better" if (over.gain > 0) != (metric == "ter") else "Worse"
            by_verdict[f"{side} than {baseline.label} in {measure}, beyond the noise"].append(group.label)
        elif over.counts_seeds:
            by_verdict[f"No clear difference from {baseline.label} in {measure}"].append(group.label)
    yield from (f"{verdict}: {', '.join(labels)}." for verdict, labels in by_verdict.items())


def _caption(comparison: Comparison) -> list[str]:
    sizes = ", ".join(f"{text} has {comparison.lines[text]:,} lines" for text in comparison.directions)
    return [f"On the {comparison.runs[0].split} set: {sizes}.", *_caveats(comparison)]


def _caveats(comparison: Comparison) -> list[str]:
    (baseline, *others), notes = comparison.groups, []
    if any(len(group.runs) > 1 for group in comparison.groups):
        notes.append("A score is the mean over seeds ± their standard deviation.")
    elif not others:
        notes.append("With one seed, seed noise is unmeasured. Train with --seeds 1,2,3.")
    sizes = [sorted((len(baseline.runs), len(group.runs))) for group in others]
    if any(more > 1 for _, more in sizes):
        notes.append("A difference has its 95% interval over seeds and sentences; * marks one that excludes zero.")
    if any(fewer == 1 < more for fewer, more in sizes):
        notes.append("A group with one seed is taken to be as noisy as the group that it is compared with.")
    if [1, 1] in sizes:
        notes.append(f"? {_UNMEASURED}")
    return [*notes, *comparison.notes]


def _paper_table(comparison: Comparison) -> TextTable:
    """Returns a single table for a paper, with each row named by its settings."""
    settings = comparison.settings or {"runs": [group.name for group in comparison.groups]}
    rows = [["text", "", *settings, "seeds", *_headings(comparison)]]
    for text in comparison.lines:
        for place, group in enumerate(comparison.groups):
            about = [*(values[place] for values in settings.values()), str(len(group.runs))]
            rows.append(["" if place else text, group.label, *about, *_figures(comparison, text, group)])
    # The first two columns are left out if there is only one text, or only one group.
    titles = [column for column, count in enumerate(map(len, (comparison.lines, comparison.groups))) if count > 1]
    return TextTable([[*(row[column] for column in titles), *row[2:]] for row in rows], len(titles) + len(settings))


def _headings(comparison: Comparison) -> list[str]:
    over = [f"over {comparison.groups[0].label}"] if len(comparison.groups) > 1 else []
    return [word for metric in comparison.metrics for word in (heading(metric), *over)]


def _figures(comparison: Comparison, text: str, group: Group) -> Iterator[str]:
    for metric in comparison.metrics:
        score, form = comparison.figures[text, group.label, metric], f".{decimals(metric)}f"
        yield f"{score.mean:{form}}" + ("" if score.spread is None else f" ± {score.spread:{form}}")
        if over := _over_baseline(comparison, score):
            mark = "*" if over.is_clear else "" if over.counts_seeds else "?"
            low, high = over.gain - over.interval, over.gain + over.interval
            yield f"{over.gain:+{form}} [{low:+{form}}, {high:+{form}}]{mark}"
        elif len(comparison.groups) > 1:
            yield ""


def _cells(comparison: Comparison) -> Iterator[tuple[str, int, Group, str, GroupScore]]:
    for text, (place, group), metric in product(comparison.lines, enumerate(comparison.groups), comparison.metrics):
        yield text, place, group, metric, comparison.figures[text, group.label, metric]


def _over_baseline(comparison: Comparison, score: GroupScore) -> Difference | None:
    return score.differences.get(comparison.groups[0].label)


def _mean(values: list[Any], form: str) -> str:
    return format(fmean(values), form) if all(values) else "-"


def _errors(comparison: Comparison, direction: str) -> ErrorAnalysis:
    split, baseline = comparison.runs[0].split, comparison.runs[0].folder
    assert baseline
    sources, _, references = translations_of(baseline, split, direction)
    systems = {
        group.label: [translations_of(run.folder, split, direction)[1] for run in group.runs if run.folder]
        for group in comparison.groups
    }
    languages, training, words = parse_direction(direction), None, None
    if is_complete(baseline / "data", DATA):
        data = DataFolder(baseline / "data")
        if data.has("train", languages) and (targets := data.parallel("train", languages)[1]):
            training = list(map(data.tokenizer.decode, targets.evenly_spaced(MOST_TRAINING_LINES)))
            words = data.word_list(languages)
    return ErrorAnalysis(direction, languages, sources, [references], systems, training, words)


def _curves(comparison: Comparison, score: str) -> str | None:
    """Plots the valid score and loss against the updates of all stages. None if no validation gave a score."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3), layout="constrained")
    panels, legend = figure.subplots(1, 2), {}
    for colour, group in enumerate(comparison.groups):
        for points in filter(None, map(_validations, group.runs)):
            updates, *curves = zip(*points, strict=True)
            for axes, curve in zip(panels, curves, strict=True):
                (line,) = axes.plot(updates, curve, "o-", color=f"C{colour}", linewidth=1.1, markersize=3)
                legend[group.label] = line
    for axes, title in zip(panels, (f"valid {score}", "valid loss, in bits"), strict=True):
        axes.set(title=title, xlabel="update", xlim=(0, None))
        axes.legend(legend.values(), legend.keys(), frameon=False)
    return svg_of(figure) if legend else None


def _validations(run: RunResult) -> list[tuple[int, float, float]]:
    """Returns the update, the score and the loss of each scored validation, counting on through the stages."""
    assert run.folder
    points, before = [], 0
    for stage in map(Progress.of, settings.read(run.folder)["state"]["progress"].values()):
        points += [(before + one.updates, one.score, one.loss) for one in stage.validations if one.score is not None]
        before += stage.updates
    return points
