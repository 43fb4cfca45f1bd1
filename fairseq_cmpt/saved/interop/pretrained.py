"""A model in Hugging Face's layout, in a folder or on the hub."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from torch import Tensor

from fairseq_cmpt.saved.arrays import WEIGHTS_FILE
from fairseq_cmpt.saved.checkpoints import load_pickled_tensors
from fairseq_cmpt.saved.stored_model import read_weights
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.tokenizer import WORDPIECE_FILE, Tokenizer

_PICKLED_FILE, SENTENCEPIECE_FILE = "pytorch_model.bin", "sentencepiece.bpe.model"
_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)


@dataclass(frozen=True)
class Pretrained:
    """Reads the files of `source`. From the hub, each is downloaded when it is first asked for."""

    source: str

    @property
    def name(self) -> str:
        """The hub name, or the folder's name without its path."""
        # `source` may be a subclass of str, which neither YAML nor a checkpoint can store.
        return Path(self.source).resolve().name if Path(self.source).exists() else str(self.source)

    def json(self, name: str) -> dict[str, Any]:
        """Returns the content of a JSON file, or {} if there is no such file."""
        path = self.file(name)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged ({error}); copy it again") from None

    def tensors(self) -> dict[str, Tensor]:
        """Reads the weights from one file, or from the shards that an index lists."""
        for name, read in ((WEIGHTS_FILE, read_weights), (_PICKLED_FILE, load_pickled_tensors)):
            if path := self.file(name):
                return dict(read(path))
            if shards := set(self.json(f"{name}.index.json").get("weight_map", {}).values()):
                return {key: value for shard in sorted(shards) for key, value in read(self._shard(shard)).items()}
        raise UserError(f"{self.source} has neither {WEIGHTS_FILE} nor {_PICKLED_FILE}, whole or in shards")

    def has_tokenizer(self) -> bool:
        """True if a tokenizer file lists the ids. With only a SentencePiece model, the model's family decides them."""
        return any(map(self.file, ("tokenizer.json", "vocab.json")))

    def license(self) -> str | None:
        """Returns the licence that the model card names, if any."""
        path = self.file("README.md")
        header = _FRONT_MATTER.match(path.read_text(encoding="utf-8-sig", errors="replace")) if path else None
        try:
            facts = yaml.safe_load(header[1]) if header else None
        except yaml.YAMLError:
            return None
        named = facts.get("license_name") or facts.get("license") if isinstance(facts, dict) else None
        return ", ".join(map(str, named)) if isinstance(named, list) else named and str(named)

    def sentencepiece(self) -> Tokenizer:
        if (path := self.file(SENTENCEPIECE_FILE)) is None:
            raise UserError(f"{self.source} has no {SENTENCEPIECE_FILE}; copy in that of the model that it came from")
        return Tokenizer.of_sentencepiece(path)

    def wordpieces(self) -> Tokenizer:
        if path := self.file(WORDPIECE_FILE):
            listing = path.read_text(encoding="utf-8")
        elif ids := self.json("tokenizer.json").get("model", {}).get("vocab"):  # transformers 5 saves only this file
            listing = "".join(f"{symbol}\n" for symbol in sorted(ids, key=ids.get))
        else:
            raise UserError(f"{self.source} has no {WORDPIECE_FILE}; copy in that of the model that it came from")
        settings = self.json("tokenizer_config.json")
        options = {
            "lowercase": settings.get("do_lower_case", True),
            "strip_accents": settings.get("strip_accents"),
            "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
        }
        return Tokenizer.of_wordpieces(listing, options)

    def _shard(self, name: str) -> Path:
        if Path(name).name != name or (path := self.file(name)) is None:
            raise UserError(f"{self.source} lacks the shard {name}, which its index lists; copy it again")
        return path

    def file(self, name: str) -> Path | None:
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
