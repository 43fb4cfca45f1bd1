"""A comparison as text, Markdown, LaTeX, CSV and JSON."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from statistics import fmean
from typing import Any

from fairseq_cmpt.metrics.names import decimals, heading
from fairseq_cmpt.metrics.significance import Difference
from fairseq_cmpt.runs.comparison.groups import MEAN, Comparison, Group, GroupScore
from fairseq_cmpt.support.storage import FORMAT_VERSION
from fairseq_cmpt.support.text_tables import TextTable, csv_of, markdown_text, one_line

_SCREEN_WIDTH = 100
_MOST_SETTINGS_ACROSS = 4
_UNMEASURED = (
    "With one seed a side, seed noise is unmeasured: such an interval covers only the choice of sentences, and two "
    "seeds of one setting can differ by more. Train with --seeds 1,2,3."
)


def as_text(comparison: Comparison) -> str:
    notes = "\n".join(
        textwrap.fill(one_line(note), _SCREEN_WIDTH, break_on_hyphens=False) for note in notes_of(comparison)
    )
    parts = [*(table.plain() for table in tables_of(comparison)), notes, "\n".join(comparison.signatures)]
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
    return json.dumps(json_of(comparison), indent=1, ensure_ascii=False) + "\n"


def json_of(comparison: Comparison) -> dict[str, Any]:
    """Returns the comparison as JSON data. A later `cmpt compare` needs only its "runs"."""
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
    return {
        "format": FORMAT_VERSION,
        "split": comparison.runs[0].split,
        "lines": comparison.lines,
        "groups": groups,
        "differences": differences,
        "notes": notes_of(comparison),
        "runs": [run.to_json() for run in comparison.runs],
    }


def tables_of(comparison: Comparison) -> list[TextTable]:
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


def notes_of(comparison: Comparison) -> list[str]:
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
