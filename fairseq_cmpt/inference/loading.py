"""`fairseq_cmpt.load`."""

import os
from pathlib import Path

from fairseq_cmpt.inference.translator import Translator


def load(model: str | os.PathLike[str], device: str | None = None) -> Translator:
    from fairseq_cmpt.inference.fairseq_engine import FairseqEngine
    from fairseq_cmpt.interop.stored_model import StoredModel

    stored = StoredModel.load(Path(model))
    return Translator(stored.card, FairseqEngine(stored, device))
