"""The one way to read a trained model, from a model folder or from a fairseq checkpoint."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.adapters import Adaptation
from fairseq_cmpt.saved.arrays import PREFIX, WEIGHTS_FILE
from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard, refuse_missing_model
from fairseq_cmpt.saved.checkpoints import is_intact, load_pickled_tensors
from fairseq_cmpt.saved.readme import Origin, write_readme
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import MODEL
from fairseq_cmpt.support.storage import new_folder

PRETRAINED_FILE = "pretrained.safetensors"
_TYPE_NAMES = {torch.float64: "F64", torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"}


@dataclass(frozen=True)
class StoredModel:
    """A trained model in memory, whatever it was read from."""

    card: ModelCard
    weights: dict[str, Tensor]  # a `Network`'s state dict

    @classmethod
    def load(cls, path: Path) -> "StoredModel":
        refuse_missing_model(path)
        if not path.is_dir():
            card, adaptation, weights = read_checkpoint(path)
            return cls(card, adaptation.merged(card.config, weights, path) if adaptation else weights)
        card = ModelCard.load(path)
        if (path / CTRANSLATE2_FILE).exists():
            raise UserError(f"{path} is a CTranslate2 export, which only translates; name the model that it came from")
        return cls(card, _of_network(read_weights(path / WEIGHTS_FILE)))

    @classmethod
    def of_arrays(cls, card: ModelCard, weights: Mapping[str, Any]) -> "StoredModel":
        return cls(card, {name: torch.as_tensor(weight) for name, weight in weights.items()})

    def save(
        self,
        folder: Path,
        overwrite: bool = False,
        origin: Origin | None = None,
        pretrained: "StoredModel | None" = None,
    ) -> None:
        """Writes a model folder. The encoder of `pretrained`, an earlier stage, is kept for its heads."""
        with new_folder(folder, MODEL, overwrite) as scratch:
            self.card.save(scratch)
            write_weights({PREFIX + name: weight for name, weight in self.weights.items()}, scratch)
            if pretrained and (heads := {*self.card.stale_heads} - {*pretrained.card.stale_heads}):
                parts = {"shared", "encoder", *heads}
                kept = {name: weight for name, weight in pretrained.weights.items() if name.split(".")[0] in parts}
                write_weights(kept, scratch, PRETRAINED_FILE)
        write_readme(folder, self.card, origin)

    def for_head(self, head: str, path: Path) -> "StoredModel":
        """Returns the model with the encoder that `head` was trained with. `path` is the model's own."""
        name = head.replace("_", " ")
        if f"{head}.dense.bias" not in self.weights:
            raise UserError(f"this model has no {name}; name one from cmpt train")
        pretrained = read_weights(path / PRETRAINED_FILE) if (path / PRETRAINED_FILE).exists() else {}
        if head in self.card.stale_heads and f"{head}.dense.bias" in pretrained:
            return StoredModel(self.card, self.weights | pretrained)
        # A head's bias starts at zero, so a zero bias means that it was never trained.
        if not self.weights[f"{head}.dense.bias"].any():
            raise UserError(f"this model's {name} was never trained; train with stage 2, as --shares 0,1,1 does")
        if head in self.card.stale_heads:
            remedy = f"name the model from before that, or a copy that has {PRETRAINED_FILE}"
            raise UserError(f"this model's encoder was trained on without its {name}; {remedy}")
        return self

    def network(self) -> Network:
        with torch.device("meta"):
            network = Network(self.card.config)
        network.load_state_dict(self.weights, assign=True)
        return network.float().eval()


def write_weights(weights: dict[str, Tensor], folder: Path, name: str = WEIGHTS_FILE) -> None:
    """Writes a safetensors file one tensor at a time. The library would hold two more copies, or hide a full disk."""
    ordered = sorted(weights.items(), key=lambda item: (-item[1].itemsize, item[0]))  # so that each is aligned
    header, end = dict[str, Any](__metadata__={"format": "pt"}), 0
    for key, weight in ordered:
        offsets, end = (end, end + weight.nbytes), end + weight.nbytes
        header[key] = {"dtype": _TYPE_NAMES[weight.dtype], "shape": weight.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with (folder / name).open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, weight in ordered:
            file.write(weight.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, FileNotFoundError) as error:
        raise UserError(f"{path} is missing or damaged ({error}); copy it again") from None


def read_checkpoint(path: Path) -> tuple[ModelCard, Adaptation | None, dict[str, Tensor]]:
    """Returns a checkpoint's card, LoRA settings and stored weights. Under --lora, those are only the trained ones."""
    checkpoint = load_pickled_tensors(path)
    if zipfile.is_zipfile(path) and not is_intact(path):
        raise UserError(f"{path} is damaged: a checksum fails; restore it from a copy, or use another")
    task_state = (checkpoint.get("task_state") if isinstance(checkpoint, dict) else None) or {}
    return ModelCard.from_task_state(task_state, path), Adaptation.of(task_state), _of_network(checkpoint["model"])


def _of_network(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(PREFIX): weight for name, weight in state.items() if name.startswith(PREFIX)}
