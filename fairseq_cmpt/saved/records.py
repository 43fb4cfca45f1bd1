"""Reads a data folder's report and history, and a run's scores. Old formats are migrated as they are read."""

from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.saved.migrations.folders import (
    has_outdated_scores,
    history_in_model,
    rebuilt_history,
    upgraded_report,
)
from fairseq_cmpt.support.ownership import DATA, SCORES, is_complete
from fairseq_cmpt.support.storage import read_json


def read_report(data: Path) -> dict[str, Any]:
    return upgraded_report(read_json(data / REPORT_FILE))


def read_history(data: Path) -> History:
    return History.load(data) or rebuilt_history(data)


def read_scores(folder: Path) -> dict[str, Any] | None:
    """Returns the scores in a run's `valid` or `test` folder, or None if they must be made."""
    if not is_complete(folder, SCORES):
        return None
    scores = read_json(folder / "scores.json")
    return None if has_outdated_scores(folder) else scores


def training_data_of(model: Path) -> Path | None:
    """Returns the data folder that a translator was trained on, if the model is still in its run's folder."""
    run = model.resolve().parent
    is_in_its_run = model.resolve().name == "model" and (run / "settings.json").exists()
    has_text = is_in_its_run and is_complete(run / "data", DATA) and "texts" in read_report(run / "data")
    return run / "data" if has_text else None


def history_of_model(model: Path) -> History | None:
    """Returns the hashes of the model's training text, or None if they are unknown."""
    data = training_data_of(model)
    return read_history(data) if data else history_in_model(model)
