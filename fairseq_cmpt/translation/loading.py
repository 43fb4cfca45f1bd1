"""From a model folder, a checkpoint or an export to its translator, without torch where that can be done."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.saved.arrays import read_arrays
from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.engines import fastest_engine, means_cpu
from fairseq_cmpt.translation.translator import Translator


class Loaded(NamedTuple):
    path: Path
    device: str | None
    card: ModelCard
    weights: Mapping[str, Any] | None  # an export has none that we read

    @classmethod
    def of(cls, path: Path, device: str | None = None) -> "Loaded":
        if (path / CTRANSLATE2_FILE).exists():
            return cls(path, device, ModelCard.load(path), None)
        if device:
            means_cpu(device)  # refuses a wrong one first
        if arrays := read_arrays(path):
            return cls(path, device, ModelCard.load(path), arrays)
        from fairseq_cmpt.saved.stored_model import StoredModel

        stored = StoredModel.load(path)
        return cls(path, device, stored.card, stored.weights)

    def translator(self) -> Translator:
        if self.weights is None:
            return Translator(self.card, CTranslate2Engine(self.card, self.path, self.device))
        return Translator(self.card, fastest_engine(self.card, self.weights, self.device))
