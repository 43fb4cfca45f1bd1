"""Averages an update's weights with the old ones, which wins back what it forgot (Wortsman et al., 2022)."""

import logging
from bisect import bisect
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.runs.forgetting import new_corrections
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.engines import fastest_engine
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

_OLD_SHARES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35)
_KEPT = 0.9  # of the chrF that the new weights gained on the corrections
_MOST_LINES = 200  # of each direction's corrections


def blended(start: Path, data: Path, device: str | None, new: StoredModel) -> StoredModel:
    """Returns the average with the largest share of `start` that still knows the corrections, and `start`'s search."""
    old, folder = StoredModel.load(start), DataFolder(data)
    new = replace(new, card=replace(new.card, searches=old.card.searches))
    trained = [(a, b) for a, b in new.card.directions if folder.has("train", (a, b)) and new.card.writes(b)]
    corrections = new_corrections(folder, trained, _MOST_LINES)

    def chrf(model: StoredModel) -> float:
        translator, scores = Translator(model.card, fastest_engine(model.card, model.weights, device)), []
        for (source, to), rows in corrections.items():
            found = translator.results([row[0] for row in rows], to, SearchOptions(), Handling(source, raw=True))
            scores += [score_translations([one.text for one in found], [row[1] for row in rows], to)["chrf"]] * len(
                rows
            )
        return fmean(scores)

    least = _KEPT * chrf(new) + (1 - _KEPT) * chrf(old)
    too_much = bisect(_OLD_SHARES, False, lo=1, key=lambda share: chrf(_average(old, new, share)) < least)
    logger.info("the old weights get a share of %.0f%%", 100 * _OLD_SHARES[too_much - 1])
    return _average(old, new, _OLD_SHARES[too_much - 1])


def _average(old: StoredModel, new: StoredModel, old_share: float) -> StoredModel:
    """New pieces and positions are at the end of their tables, and stay as they are."""
    weights = {name: weight.clone() for name, weight in new.weights.items()}
    for name in weights.keys() & old.weights.keys():
        common = weights[name][tuple(map(slice, old.weights[name].shape))]
        common.lerp_(old.weights[name].to(common), old_share)
    return replace(new, weights=weights)
