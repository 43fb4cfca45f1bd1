"""From a model folder, a checkpoint or an export to its engine: CTranslate2 on a CPU, and fairseq's generator on a GPU.

Both give the same text. torch takes seconds to import, so it is imported only where it is needed. The light
install has none, and there CTranslate2 serves any device.
"""

import ctypes
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fairseq_cmpt.saved.arrays import read_arrays
from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard, refuse_missing_model
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.search import Engine
from fairseq_cmpt.translation.translator import Translator

if TYPE_CHECKING:
    from fairseq_cmpt.models.cmpt import CMPTModel


class Loaded(NamedTuple):
    path: Path
    device: str | None
    card: ModelCard
    weights: Mapping[str, Any] | None  # an export has none that we read

    @classmethod
    def of(cls, path: Path, device: str | None = None) -> "Loaded":
        if (path / CTRANSLATE2_FILE).exists():
            return cls(path, device, ModelCard.load(path), None)
        if device and _has_torch():
            _means_cpu(device)  # refuses a wrong one first
        if path.is_dir():
            return cls(path, device, ModelCard.load(path), read_arrays(path))
        refuse_missing_model(path)
        from fairseq_cmpt.saved.stored_model import StoredModel

        stored = StoredModel.load(path)
        return cls(path, device, stored.card, stored.weights)

    def translator(self) -> Translator:
        if self.weights is None:
            return Translator(self.card, CTranslate2Engine(self.card, self.path, self.device))
        return Translator(self.card, fastest_engine(self.card, self.weights, self.device))


def fastest_engine(card: ModelCard, weights: Mapping[str, Any], device: str | None = None) -> Engine:
    """`weights` is a `Network`'s state dict, of tensors or of arrays."""
    card.translating_tokenizer()  # refuses an encoder alone
    if not _has_torch() and _suits_ctranslate2(card):
        return CTranslate2Engine(card, weights, device or "cpu")
    if _suits_ctranslate2(card) and _means_cpu(device):
        return CTranslate2Engine(card, weights, "cpu")
    from fairseq_cmpt.saved.stored_model import StoredModel
    from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

    return FairseqEngine.of(StoredModel.of_arrays(card, weights), device)


def engine_in_training(card: ModelCard, model: "CMPTModel") -> Engine:
    """For the weights as they are now. It copies nothing on a GPU."""
    if model.model.shared.weight.is_cpu and _suits_ctranslate2(card):
        return CTranslate2Engine(card, model.model.state_dict(), "cpu")
    from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

    return FairseqEngine(card, [model])


def _suits_ctranslate2(card: ModelCard) -> bool:
    """It cannot search by stock fairseq's rules. Outside Linux, its OpenMP library may clash with torch's."""
    return not card.stock_search and (sys.platform == "linux" or "torch" not in sys.modules)


def _means_cpu(device: str | None) -> bool:
    """Refuses a device that is not there. It asks torch only where there may be a GPU."""
    if device == "cpu" or (device is None and not _has_gpu_driver()):
        return True
    from fairseq_cmpt.nn.hardware import chosen_device

    return chosen_device(device).type == "cpu"


def _has_torch() -> bool:
    return find_spec("torch") is not None


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's, which torch calls cuda too
    return True
