"""Scores the models of several seeds as one ensemble."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.runs.run_folder import translations_of
from fairseq_cmpt.text.languages import parse_direction
from fairseq_cmpt.translation.fairseq_engine import ensemble_translator
from fairseq_cmpt.translation.search import SearchOptions


def score_ensemble(
    runs: Sequence[Path], directions: Sequence[str], split: str, device: str | None
) -> dict[str, dict[str, float]]:
    """Returns the scores by direction, on the lines that the runs were scored on."""
    translator, scores = ensemble_translator([run / "model" for run in runs], device), {}
    for name in directions:
        (source, target), (sources, _, references) = parse_direction(name), translations_of(runs[0], split, name)
        translations = translator.best(sources, target, SearchOptions(), source)
        scores[name] = score_translations(translations, references, target)
    return scores
