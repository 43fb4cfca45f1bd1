"""What older data, model and scores folders lack, or have in another place."""

import json
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.history import History
from fairseq_cmpt.support.ownership import SCORES, is_complete
from fairseq_cmpt.support.storage import read_json


def history_of_data(data: Path) -> History:
    """Format 1 kept none, so it is made again from the ids."""
    from fairseq_cmpt.data.folder import DataFolder

    if history := History.load(data):
        return history
    folder, history = DataFolder(data), History()
    for split in History.SPLITS:
        for language, sentences in folder.all_text(split):
            history.add(split, language, map(folder.tokenizer.decode, sentences))
    return history


def history_in_model(model: Path) -> History | None:
    """Only format 2 put one in the model folder."""
    return History.load(model)


def current_scores(folder: Path) -> dict[str, Any] | None:
    """None if there are none, or they must be made again: format 1 had no baselines, and format 2 no intervals."""
    path = folder / "scores.json"
    if not is_complete(folder, SCORES):
        return None
    scores = read_json(path)
    return scores if json.loads(path.read_bytes())["format"] >= 3 else None
