"""`RUN/report.html`: one self-contained page about a run."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.metrics.names import ABOUT_BASELINES
from fairseq_cmpt.metrics.pages import render, svg_of
from fairseq_cmpt.runs.config import TranslationConfig
from fairseq_cmpt.runs.run import Run
from fairseq_cmpt.runs.run_folder import claim, translations_of
from fairseq_cmpt.runs.stages import STAGE_TITLES
from fairseq_cmpt.runs.verdict import Verdict
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.progress import Progress
from fairseq_cmpt.saved.readme import kind_of_output
from fairseq_cmpt.support.storage import new_file

_SAMPLES = 4  # example translations per direction
_BY_DIRECTION = re.compile(r"retrieval_(.+)")


def write_report(run: Run[TranslationConfig], data_report: dict[str, Any], verdict: Verdict) -> None:
    folder, stages, split = run.folder, run.state.progress, run.config.score_on
    figures = (item for one in stages.values() for check in one.validations for item in check.figures.items())
    retrieval = {found[1]: value for name, value in figures if (found := _BY_DIRECTION.fullmatch(name))}
    page = render(
        "report.html",
        name=folder.resolve().name,
        verdict=verdict,
        data=data_report,
        scores=run.scores,
        kind_of_output=kind_of_output(run.scores),
        about_baselines=ABOUT_BASELINES,
        scored_split=split,
        retrieval=retrieval,
        estimators=ModelCard.load(folder / "model").estimators,
        losses=_plots(stages),
        samples={direction: _samples(folder, split, direction) for direction in run.scores},
        lines_in=lines_in,
    )
    claim(folder, "report.html")
    with new_file(folder / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")


def _plots(stages: dict[str, Progress]) -> dict[str, str]:
    """Plots each stage's losses by themselves, small enough for a phone. Returns SVGs in base64, by title."""
    from matplotlib.figure import Figure

    figures, colours = {}, dict[str, str]()
    for stage, progress in stages.items():
        figure = figures[STAGE_TITLES[stage]] = Figure(figsize=(3.8, 2.8), layout="constrained")
        axes, curves = figure.subplots(), defaultdict[str, dict[float, float]](dict)
        for point in progress.losses:
            for name in sorted(point.keys() - {"updates"}):
                curves[name][point["updates"]] = point[name]
        for name, curve in curves.items():
            colour = colours.setdefault(name, f"C{len(colours)}")
            axes.plot(*zip(*sorted(curve.items()), strict=True), label=name, color=colour, linewidth=1.2)
        if progress.validations:
            points = ((validation.updates, validation.loss) for validation in progress.validations)
            axes.plot(*zip(*points, strict=True), "ko:", label="valid", linewidth=1, markersize=3)
        axes.set(title=STAGE_TITLES[stage], xlabel="update", ylabel="bits")
        if curves:
            axes.legend(frameon=False)
    top = max(figure.axes[0].get_ylim()[1] for figure in figures.values())
    for figure in figures.values():
        figure.axes[0].set(ylim=(0, top))
    return {title: svg_of(figure) for title, figure in figures.items()}


def _samples(run: Path, split: str, direction: str) -> list[tuple[str, ...]]:
    """Returns evenly spaced examples, so that none is picked for being good."""
    rows = list(zip(*translations_of(run, split, direction), strict=True))
    return rows[:: max(len(rows) // _SAMPLES, 1)][:_SAMPLES]
