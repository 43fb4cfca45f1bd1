"""Chooses the engine for a model's weights: NumPy on a CPU, and fairseq's generator on a GPU."""

import ctypes
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.translation.numpy_engine import NumpyEngine
from fairseq_cmpt.translation.search import Engine

if TYPE_CHECKING:
    from fairseq_cmpt.models.cmpt import CMPTModel


def fastest_engine(card: ModelCard, weights: Mapping[str, Any], device: str | None = None) -> Engine:
    """`weights` is a `Network`'s state dict, of tensors or of arrays."""
    card.translating_tokenizer()
    if means_cpu(device):
        return NumpyEngine(card, {name: _as_float32(weight) for name, weight in weights.items()})
    from fairseq_cmpt.saved.stored_model import StoredModel
    from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

    return FairseqEngine.of(StoredModel.of_arrays(card, weights), device)


def engine_in_training(card: ModelCard, model: "CMPTModel") -> Engine:
    """For the weights as they are now. It takes no GPU memory for a copy of them."""
    if model.model.shared.weight.is_cpu:
        return fastest_engine(card, model.model.state_dict(), "cpu")
    from fairseq_cmpt.translation.fairseq_engine import FairseqEngine

    return FairseqEngine(card, [model])


def means_cpu(device: str | None) -> bool:
    """Refuses a device that is not there. It asks torch only where there may be a GPU."""
    if device == "cpu" or (device is None and not _has_gpu_driver()):
        return True
    from fairseq_cmpt.nn.hardware import chosen_device

    return chosen_device(device).type == "cpu"


def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's, which torch calls cuda too
    return True


def _as_float32(weight: Any) -> np.ndarray:
    return weight.astype(np.float32, copy=False) if isinstance(weight, np.ndarray) else weight.float().numpy()
