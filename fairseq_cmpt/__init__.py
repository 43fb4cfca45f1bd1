"""CMPT for fairseq. `fairseq-train --user-dir fairseq_cmpt` trains; `load` opens what it trained."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairseq_cmpt.model import Model

__version__ = "0.3.0.dev0"
__all__ = ["load"]


def load(model: str | os.PathLike[str], device: str | None = None) -> "Model":
    """Opens a model folder, a checkpoint or a CTranslate2 export."""
    from fairseq_cmpt.model import Model  # on demand, so that importing the package costs nothing

    return Model(Path(model), device)
