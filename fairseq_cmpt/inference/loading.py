"""`fairseq_cmpt.load`."""

import os
from pathlib import Path

from fairseq_cmpt.inference.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.inference.translator import Translator
from fairseq_cmpt.interop.card import CTRANSLATE2_FILE, ModelCard


def load(model: str | os.PathLike[str], device: str | None = None) -> Translator:
    path = Path(model)
    if (path / CTRANSLATE2_FILE).exists():
        card = ModelCard.load(path)
        return Translator(card, CTranslate2Engine(path, card.vocabulary, device))

    # Only now, because torch and fairseq take seconds to import.
    from fairseq_cmpt.interop.stored_model import StoredModel

    stored = StoredModel.load(path)

    from fairseq_cmpt.inference.fairseq_engine import FairseqEngine

    return Translator(stored.card, FairseqEngine(stored, device))
