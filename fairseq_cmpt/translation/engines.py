"""Chooses the engine for a model's weights. They all give the same text."""

import ctypes
import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_cmpt.saved.arrays import in_float32
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.translation.compiled_operations import compiled_operations
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.numpy_engine import NumpyEngine
from fairseq_cmpt.translation.operations import Operations
from fairseq_cmpt.translation.search import Batch, Candidate, Engine, SearchOptions

if TYPE_CHECKING:
    from fairseq_cmpt.models.cmpt import CMPTModel

_MAX_COPIED_BYTES = 300_000_000  # converting for CTranslate2 makes several copies of the weights


class ConvertingEngine:
    """Searches with CTranslate2. NumPy draws the samples, so that a seed gives the same text in every install."""

    batch_hypotheses = NumpyEngine.batch_hypotheses  # draws depend on it

    def __init__(self, card: ModelCard, weights: Mapping[str, np.ndarray]) -> None:
        self._searcher, self._sampler = (
            CTranslate2Engine(card, weights, "cpu"),
            NumpyEngine(card, weights, Operations()),
        )

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        return (self._sampler if options.sampling else self._searcher).search(batches, options)

    def seed(self, seed: int) -> None:
        self._sampler.seed(seed)


def fastest_engine(card: ModelCard, weights: Mapping[str, Any], device: str | None = None) -> Engine:
    """`weights` is a `Network`'s state dict, of tensors or of arrays."""
    card.translating_tokenizer()  # refuses an encoder alone
    if means_cpu(device):
        return _fastest_on_cpu(card, in_float32(weights))
    from fairseq_cmpt.saved.stored_model import StoredModel
    from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

    return FairseqEngine.of(StoredModel.of_arrays(card, weights), device)


def engine_in_training(card: ModelCard, model: "CMPTModel") -> Engine:
    """For the weights as they are now. It loads no other library into a long run, and copies nothing on a GPU."""
    if model.model.shared.weight.is_cpu:
        return NumpyEngine(card, in_float32(model.model.state_dict()), compiled_operations() or Operations())
    from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

    return FairseqEngine(card, [model])


def means_cpu(device: str | None) -> bool:
    """Refuses a device that is not there. It asks torch only where there may be a GPU."""
    if device == "cpu" or (device is None and not _has_gpu_driver()):
        return True
    from fairseq_cmpt.nn.hardware import chosen_device

    return chosen_device(device).type == "cpu"


def _fastest_on_cpu(card: ModelCard, weights: Mapping[str, np.ndarray]) -> Engine:
    if operations := compiled_operations():
        return NumpyEngine(card, weights, operations)
    is_small = sum(weight.nbytes for weight in weights.values()) <= _MAX_COPIED_BYTES
    if is_small and not card.stock_search and _can_use_ctranslate2():
        return ConvertingEngine(card, weights)
    return NumpyEngine(card, weights, Operations())


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's, which torch calls cuda too
    return True


def _can_use_ctranslate2() -> bool:
    """Nobody asked for it, so it must not fail. Outside Linux, its OpenMP library may clash with torch's."""
    if sys.platform != "linux" and "torch" in sys.modules:
        return False
    try:
        return hasattr(importlib.import_module("ctranslate2"), "Translator")
    except (ImportError, OSError):
        return False
