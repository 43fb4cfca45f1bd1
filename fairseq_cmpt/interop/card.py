"""A model's description, which checkpoints, model folders and exports all carry. It needs no torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import FORMAT_VERSION, check_format, read_json, write_json
from fairseq_cmpt.text.vocabulary import Vocabulary

CARD_FILE = "cmpt.json"
CTRANSLATE2_FILE = "model.bin"  # beside the card, in an export


@dataclass(frozen=True)
class ModelCard:
    """Everything about a model but its weights."""

    config: NetworkConfig
    vocabulary: Vocabulary
    targets: tuple[str, ...]  # the languages that its last stage translated into

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        if not (folder / CARD_FILE).is_file():
            hint = f"did you mean {folder / 'model'}?" if (folder / "model").is_dir() else "name a model folder"
            raise UserError(f"{folder} has no {CARD_FILE}; {hint}")
        return cls._of(read_json(folder / CARD_FILE), Vocabulary.load(folder))

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        write_json(folder / CARD_FILE, self._description())

    @classmethod
    def from_task_state(cls, state: dict[str, Any], origin: object) -> "ModelCard":
        check_format(state.get("format"), origin)
        return cls._of(state, Vocabulary(**state["vocabulary"]))

    def task_state(self) -> dict[str, Any]:
        """What a checkpoint carries, so that it translates without its data folder."""
        return {"format": FORMAT_VERSION, "vocabulary": asdict(self.vocabulary), **self._description()}

    def _description(self) -> dict[str, Any]:
        return {"network": asdict(self.config), "targets": self.targets}

    @classmethod
    def _of(cls, description: dict[str, Any], vocabulary: Vocabulary) -> "ModelCard":
        network = description["network"]
        stacks = {name: StackConfig(**network[name]) for name in ("encoder", "decoder")}
        return cls(NetworkConfig(**(network | stacks)), vocabulary, tuple(description["targets"]))
