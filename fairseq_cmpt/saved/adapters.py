"""Under --lora, a checkpoint holds only what is trained. The frozen weights are written once, in a file beside it."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.nn.lora import add_adapters, load_unfrozen_weights
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.checkpoints import is_intact
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import new_file


@dataclass(frozen=True)
class Adaptation:
    """A network's LoRA settings, as stored in a checkpoint's task state."""

    rank: int
    rows: dict[str, list[int]]  # the trainable rows of each embedding, by its name
    frozen_file: str  # named by its checksum, so that no other file can be mistaken for it

    @classmethod
    def of(cls, task_state: Mapping[str, Any]) -> "Adaptation | None":
        return cls(**task_state["lora"]) if task_state.get("lora") else None

    def task_state(self) -> dict[str, Any]:
        return {"lora": asdict(self)}

    @classmethod
    def begin(cls, network: Network, rank: int, rows: dict[str, list[int]], folder: Path | None) -> "Adaptation":
        """Adds adapters to `network`, and saves its frozen weights in `folder`, where its checkpoints will be."""
        weights, checksum = network.state_dict(), 0
        for weight in weights.values():
            checksum = zlib.crc32(weight.numpy(), checksum)
        adaptation = cls(rank, rows, f"frozen-{checksum:08x}.pt")
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            with new_file(folder / adaptation.frozen_file) as scratch, scratch.open("wb") as file:
                torch.save(weights, file)
        add_adapters(network, rank, rows)
        return adaptation

    def resume(self, network: Network, checkpoint: Path) -> None:
        """Loads the frozen weights and adds the adapters, so that `network` can take the checkpoint's weights."""
        network.load_state_dict(self._frozen_weights(checkpoint))
        add_adapters(network, self.rank, self.rows)

    def merged(self, config: NetworkConfig, trained: Mapping[str, Tensor], checkpoint: Path) -> dict[str, Tensor]:
        """Returns a plain network's weights, with the checkpoint's `trained` adapters merged in."""
        with torch.device("meta"):
            network = Network(config)
        network.load_state_dict(self._frozen_weights(checkpoint), assign=True)
        add_adapters(network, self.rank, self.rows)
        load_unfrozen_weights(network, trained)
        return network.state_dict()

    def _frozen_weights(self, checkpoint: Path) -> dict[str, Tensor]:
        path = checkpoint.with_name(self.frozen_file)
        if not is_intact(path):
            raise UserError(f"{checkpoint} holds adapters for {path}, which is missing or damaged; restore that file")
        return torch.load(path, weights_only=True, mmap=True)
