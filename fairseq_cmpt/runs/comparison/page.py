"""The page of `cmpt compare --html`."""

from fairseq_cmpt.metrics.error_analysis import MOST_TRAINING_LINES, ErrorAnalysis
from fairseq_cmpt.metrics.pages import render, svg_of
from fairseq_cmpt.runs.comparison.groups import Comparison
from fairseq_cmpt.runs.comparison.presenting import notes_of, tables_of
from fairseq_cmpt.runs.comparison.reading import NLI_TEXT, stages_of, translations_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA, is_complete
from fairseq_cmpt.text.languages import parse_direction


def page_of(comparison: Comparison) -> str:
    if stored := [run.name for run in comparison.runs if run.folder is None]:
        raise UserError(f"--html needs the translations, which JSON does not keep; name the folder {stored[0]}")
    tests = [_errors(comparison, direction) for direction in comparison.directions if direction != NLI_TEXT]
    notes = notes_of(comparison)
    if tests and len(comparison.runs) > len(comparison.groups):
        notes.append("Below, counts and scores are means over seeds, and a line shows the seed with the middle score.")
    return render(
        "errors.html",
        title=", ".join(group.name for group in comparison.groups),
        tables=tables_of(comparison),
        notes=notes,
        signatures=comparison.signatures,
        curves=_curves(comparison, "chrF" if tests else "accuracy"),
        tests=tests,
    )


def _errors(comparison: Comparison, direction: str) -> ErrorAnalysis:
    split, baseline = comparison.runs[0].split, comparison.runs[0].folder
    assert baseline
    sources, _, references = translations_of(baseline, split, direction)
    systems = {
        group.label: [translations_of(run.folder, split, direction)[1] for run in group.runs if run.folder]
        for group in comparison.groups
    }
    languages, training = parse_direction(direction), None
    if is_complete(baseline / "data", DATA):
        from fairseq_cmpt.corpus.data_folder import DataFolder

        data = DataFolder(baseline / "data")
        if data.has("train", languages) and (targets := data.parallel("train", languages)[1]):
            training = list(map(data.tokenizer.decode, targets.evenly_spaced(MOST_TRAINING_LINES)))
    return ErrorAnalysis(direction, languages, sources, [references], systems, training)


def _curves(comparison: Comparison, score: str) -> str | None:
    """Plots the valid score and loss against the updates of all stages. None if no validation gave a score."""
    from matplotlib.figure import Figure

    figure, labelled = Figure(figsize=(10, 3), layout="constrained"), set()
    panels = figure.subplots(1, 2)
    for colour, group in enumerate(comparison.groups):
        for run in group.runs:
            points, before = [], 0
            for stage in stages_of(run.folder).values() if run.folder else ():
                points += [
                    (before + one.updates, one.score, one.loss) for one in stage.validations if one.score is not None
                ]
                before += stage.updates
            if points:
                updates, *curves = zip(*points, strict=True)
                for axes, curve in zip(panels, curves, strict=True):
                    label = None if (axes, colour) in labelled else group.label
                    axes.plot(updates, curve, "o-", color=f"C{colour}", label=label, linewidth=1.1, markersize=3)
                    labelled.add((axes, colour))
    if not labelled:
        return None
    for axes, title in zip(panels, (f"valid {score}", "valid loss, in bits"), strict=True):
        axes.set(title=title, xlabel="update", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return svg_of(figure)
