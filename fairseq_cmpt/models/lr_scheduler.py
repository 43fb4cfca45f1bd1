"""`--lr-scheduler cmpt_hold`: warms up, holds the rate, and decays it to 0 at the end of the run's budget."""

from dataclasses import dataclass
from typing import Any

from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from fairseq_cmpt.models.timetable import Timetable
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag


@dataclass
class HeldRateConfig(FairseqDataclass):
    warmup_updates: int = flag(0, "the rate rises from 0 over this many updates")
    warmup_share: float = flag(1.0, "the warm-up takes at most this share of the budget")
    decay_share: float = flag(0.4, "the rate falls to 0 over this last share of the budget")
    lr: list[float] = II("optimization.lr")


@register_lr_scheduler("cmpt_hold", dataclass=HeldRateConfig)
class HeldRate(FairseqLRScheduler):
    """The `cmpt_hold` scheduler. The task supplies its timetable, which also decides when to validate and stop."""

    timetable: Timetable | None = None

    def __init__(self, cfg: HeldRateConfig, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        if not (0 < cfg.warmup_share <= 1 and 0 <= cfg.decay_share <= 1):
            raise UserError("--warmup-share must be in (0, 1], and --decay-share in [0, 1]")

    def step_begin_epoch(self, epoch: int) -> None:
        if self.timetable is None:
            raise UserError("--lr-scheduler cmpt_hold needs a cmpt task, and the fairseq that comes with it")

    def step_update(self, num_updates: int) -> float:
        if self.timetable:
            self.optimizer.set_lr(self.cfg.lr[0] * self.timetable.use_rate(num_updates))
        return self.optimizer.get_lr()
