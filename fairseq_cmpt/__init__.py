"""CMPT for fairseq. `fairseq-train --user-dir fairseq_cmpt` trains; `load` opens what it trained."""

import importlib
import os
from typing import Any

__version__ = "0.1.0"
__all__ = ["load"]


def load(model: str | os.PathLike[str], device: str | None = None) -> Any:
    """Opens a model folder, a checkpoint or a CTranslate2 export as an `inference.translator.Translator`."""
    # Imported on demand, so that importing the package costs neither torch nor fairseq.
    return importlib.import_module("fairseq_cmpt.inference.loading").load(model, device)
