"""`RUN/report.html`: one self-contained page about a run."""

import io
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.pipeline.run_folder import claim
from fairseq_cmpt.pipeline.stages import LOG_FILE, Stage, read_records
from fairseq_cmpt.support.storage import new_file
from fairseq_cmpt.text.languages import scripts_of
from fairseq_cmpt.text.lines import read_aligned

_SAMPLES = 4  # of each direction
_BY_DIRECTION = re.compile(r"valid_retrieval_(.+)")
_RIGHT_TO_LEFT = {"Arab", "Hebr"}


def write_report(run: Path, stages: Sequence[Stage], data: dict[str, Any], scores: dict[str, Any], split: str) -> None:
    logs = {stage.title: _records(stage) for stage in stages}
    figures = (item for records in logs.values() for record in records for item in record.items())
    retrieval = {found[1]: float(value) for name, value in figures if (found := _BY_DIRECTION.fullmatch(name))}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    page = template.render(
        name=run.resolve().name,
        data=data,
        scores=scores,
        scored_split=split,
        retrieval=retrieval,
        losses=_plot(logs),
        samples={direction: _samples(run / split, direction) for direction in scores},
        lines_in=lines_in,
        setting=_setting,
    )
    claim(run, "report.html")
    with new_file(run / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")


def _records(stage: Stage) -> list[dict[str, Any]]:
    log = stage.folder / LOG_FILE
    return list(read_records(log.read_bytes().splitlines())) if log.exists() else []


def _plot(logs: dict[str, list[dict[str, Any]]]) -> str:
    """An SVG in base64."""
    from matplotlib.figure import Figure

    figure, colours = Figure(figsize=(10, 2.8), layout="constrained"), dict[str, str]()
    (panels,) = figure.subplots(1, len(logs), sharey=True, squeeze=False)
    for axes, (title, records) in zip(panels, logs.items(), strict=True):
        # By update, so that what a resumed run repeated stands once.
        curves: dict[str, dict[int, float]] = defaultdict(dict)
        for record in (record for record in records if "loss" in record):
            for name in sorted(name for name in record if name.endswith("_loss") and name != "nll_loss"):
                curves[name.removesuffix("_loss")][int(record["num_updates"])] = float(record[name])
        for name, curve in curves.items():
            colour = colours.setdefault(name, f"C{len(colours)}")
            axes.plot(*zip(*sorted(curve.items()), strict=True), label=name, color=colour, linewidth=1.2)
        axes.set(title=title, xlabel="update")
        axes.spines[["top", "right"]].set_visible(False)
        if curves:
            axes.legend(frameon=False)
    figure.axes[0].set(ylabel="bits", ylim=(0, None))
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return b64encode(svg.getvalue()).decode()


def _samples(folder: Path, direction: str) -> list[tuple[str, ...]]:
    """Evenly spaced, so that none is picked for being good."""
    paths = [folder / f"{direction}.{ending}" for ending in ("src", "hyp", "ref")]
    rows = list(zip(*read_aligned(paths), strict=True)) if all(path.exists() for path in paths) else []
    return rows[:: max(len(rows) // _SAMPLES, 1)][:_SAMPLES]


def _setting(language: str) -> dict[str, str]:
    """The attributes with which a browser sets the language's script."""
    scripts = set(scripts_of(language))
    return {
        "lang": language.replace("_", "-"),
        "dir": "rtl" if scripts & _RIGHT_TO_LEFT else "ltr",
        "class": "vertical" if "Mong" in scripts else "text",
    }
