"""How `cmpt nli train` trains, and what it chooses where the user does not."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fairseq_cmpt.nli.prepare import NLIDataOptions
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.support.errors import UserError

CHOSEN = ("epochs", "lr", "tagging_lr", "heads_lr", "rising_lr")  # the options that may be left open
_USUAL_UPDATES, _FEWEST_EPOCHS, _MOST_EPOCHS = 1000, 3, 5
_USUAL_RATE, _WIDE_RATE, _USUAL_WIDTH = 5e-5, 3e-5, 768  # a wider encoder is known to collapse at the usual rate
# At the paper's one rate for both, the encoder forgets what it knew while the new heads learn.
_TAGGING_RATE, _HEADS_RATE = 2e-5, 2e-3


@dataclass(frozen=True)
class NLIOptions:
    data: NLIDataOptions = field(default_factory=NLIDataOptions)
    epochs: float | None = None
    lr: float | None = None
    tagging_epochs: float = 1
    tagging_lr: float | None = None  # of the encoder
    batch_size: int = 32
    label_loss: str = "binary"
    seed: int = 1
    processes: int = 1
    flags: Settings = field(default_factory=Settings)
    heads_lr: float | None = None  # of the tagging heads
    rising_lr: bool | None = None  # in fine-tuning, higher layers learn faster

    def examples_per_update(self) -> int:
        """Epochs are planned as updates, so the flags for fairseq count too."""
        sizes = Settings(batch_size=self.batch_size, update_freq=1) | self.flags
        if sizes.max_tokens or min(sizes.batch_size or 0, sizes.update_freq or 0) < 1:
            raise UserError("size the batches with a --batch-size and an --update-freq above 0, and no --max-tokens")
        return (sizes.batch_size or 0) * (sizes.update_freq or 0) * self.processes

    def settled(self, pairs: int, width: int, earlier: Mapping[str, Any]) -> "NLIOptions":
        """With nothing left open. `earlier` has the settings of the work that the run has saved, which then hold."""
        epochs = round(_USUAL_UPDATES * self.examples_per_update() / pairs)
        usual = {
            "epochs": min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS),
            "lr": _WIDE_RATE if width > _USUAL_WIDTH else _USUAL_RATE,
            "tagging_lr": _TAGGING_RATE,
            # Release 1 had one rate for both.
            "heads_lr": earlier.get("tagging_lr") or max(_HEADS_RATE, self.tagging_lr or 0),
            "rising_lr": not earlier,  # release 1 had one rate for all layers
        }
        left_open = [name for name in CHOSEN if getattr(self, name) is None]
        chosen: dict[str, Any] = {name: earlier.get(name) or usual[name] for name in left_open}
        return replace(self, **chosen)
