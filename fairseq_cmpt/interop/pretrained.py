"""A model in Hugging Face's layout, in a folder or on the hub."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from fairseq_cmpt.saved.stored_model import WEIGHTS_FILE, load_pickled_tensors, read_weights
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.wordpieces import WORDPIECE_FILE, WordPieceTokenizer

_PICKLED_FILE, _SENTENCEPIECE_FILE = "pytorch_model.bin", "sentencepiece.bpe.model"


@dataclass(frozen=True)
class Pretrained:
    source: str

    def json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        path = self._file(name)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged ({error}); copy it again") from None

    def tensors(self) -> dict[str, Tensor]:
        if path := self._file(WEIGHTS_FILE):
            return read_weights(path)
        if path := self._file(_PICKLED_FILE):
            return dict(load_pickled_tensors(path))
        raise UserError(f"{self.source} has neither {WEIGHTS_FILE} nor {_PICKLED_FILE}; weights in shards are not read")

    def sentencepiece(self) -> Tokenizer:
        if (path := self._file(_SENTENCEPIECE_FILE)) is None:
            raise UserError(f"{self.source} has no {_SENTENCEPIECE_FILE}; copy in that of the model that it came from")
        return Tokenizer.of_sentencepiece(path)

    def wordpieces(self) -> WordPieceTokenizer:
        if path := self._file(WORDPIECE_FILE):
            listing = path.read_text(encoding="utf-8")
        elif ids := self.json("tokenizer.json").get("model", {}).get("vocab"):  # all that transformers 5 saves
            listing = "".join(f"{symbol}\n" for symbol in sorted(ids, key=ids.get))
        else:
            raise UserError(f"{self.source} has no {WORDPIECE_FILE}; copy in that of the model that it came from")
        settings = self.json("tokenizer_config.json")
        options = {
            "lowercase": settings.get("do_lower_case", True),
            "strip_accents": settings.get("strip_accents"),
            "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
        }
        return WordPieceTokenizer(listing, options)

    def _file(self, name: str) -> Path | None:
        if Path(self.source).exists():
            return path if (path := Path(self.source, name)).is_file() else None
        hub = import_extra("huggingface_hub", "huggingface")
        try:
            return Path(hub.hf_hub_download(self.source, name))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except (OSError, ValueError) as error:
            if name != "config.json" and isinstance(error, hub.errors.LocalEntryNotFoundError):
                return None  # offline, with the model's other files in the cache
            cause = str(error).strip().partition("\n")[0][:120]
            raise UserError(f"{self.source} is no folder, and the Hugging Face hub did not give it: {cause}") from None
