"""Migrates model cards, data folders and scores of formats 1 and 2."""

import json
from itertools import product
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.history import HISTORY_FILE, History
from fairseq_cmpt.support.errors import UserError, warn_once
from fairseq_cmpt.support.ownership import record_of
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.languages import parse_direction
from fairseq_cmpt.text.tokenizer import Tokenizer

Stored = dict[str, Any]

_ADDED_TO_CARDS: Stored = {  # since format 1
    **dict.fromkeys(("sources", "targets", "earlier_targets", "stale_heads", "directions"), ()),
    **{"shortlists": {}, "copied_ids": "", "searches": {}, "stock_search": False, "imported": None},
    "estimates": {},
}


def upgraded_card(old: Stored, tokenizer: Tokenizer, path: Path) -> Stored:
    """Returns a card with today's fields. Missing directions come from `origin.json`, or else are all possible ones."""
    card = _ADDED_TO_CARDS | old
    if (history := path / HISTORY_FILE).is_file():
        warn_once(f"{history.resolve()} gives away the training sentences; delete it before you share this model")
    if "directions" in old or tokenizer.wordpiece:
        return card
    # In format 2, an import of NLLB without tokenizer.json put <mask> before the tags.
    if card["imported"] and "\n<mask>\nace_Arab\n" in "\n".join(tokenizer.symbols):
        if card["targets"] and not card["sources"]:
            raise UserError(f"{path} has each language's tag off by one; run cmpt import again, with --overwrite")
        card["earlier_targets"] = ()  # fine-tuning taught it the tags that it used, and no others
    languages = [code for code in tokenizer.languages if not tokenizer.has_imported_tag(code)]
    stated = [parse_direction(one) for one in own_json(path / "origin.json").get("directions", ())]
    last = stated or product(card["sources"] or languages, card["targets"])
    earlier = product(languages, [to for to in card["earlier_targets"] if to in languages])
    return card | {"directions": dict.fromkeys(one for one in (*last, *earlier) if one[0] != one[1])}


def upgraded_report(report: Stored) -> Stored:
    """Adds the count of each split's pieces, which format 1's data reports lack."""
    for text in report.get("texts", {}).values():
        text.setdefault("pieces", {"train": 0, "valid": 0})
    return report


def rebuilt_history(data: Path) -> History:
    """Makes a data folder's history from its ids, as format 1 stored none."""
    from fairseq_cmpt.corpus.data_folder import DataFolder

    folder, history = DataFolder(data), History()
    for split in History.SPLITS:
        for language, sentences in folder.all_text(split):
            history.add(split, language, map(folder.tokenizer.decode, sentences))
    return history


def history_in_model(model: Path) -> History | None:
    """Returns the history that format 2 stored in a model folder, if it is there."""
    return History.load(model)


def has_outdated_scores(folder: Path) -> bool:
    """True if the scores must be made again: format 1 had no baselines, and format 2 no intervals."""
    return json.loads((folder / "scores.json").read_bytes())["format"] < 3


def own_json(path: Path) -> Stored:
    """Returns the content of a JSON file that we wrote, or {} if it is missing or is the user's."""
    if not path.is_file():
        return {}
    record = record_of(path.parent)
    return read_json(path) if record is None or path.name in record.files else {}
