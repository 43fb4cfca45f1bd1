"""`--optimizer cmpt_adamw`: PyTorch's fused AdamW."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II

from fairseq_cmpt.nn.config import MOST_HEAD_LR_FACTOR
from fairseq_cmpt.nn.heads import HEADS
from fairseq_cmpt.support.errors import UserError


@dataclass
class AdamWConfig(FairseqDataclass):
    adam_betas: Any = field(default="(0.9, 0.98)", metadata={"help": "betas, as in fairseq's adam"})
    adam_eps: float = field(default=1e-8, metadata={"help": "epsilon"})
    weight_decay: float = field(default=0.0, metadata={"help": "decoupled weight decay"})
    head_lr_factor: float = field(default=1.0, metadata={"help": "tagging and NLI heads learn this much faster"})
    lr: list[float] = II("optimization.lr")


@register_optimizer("cmpt_adamw", dataclass=AdamWConfig)
class FusedAdamW(FairseqOptimizer):
    """Scales and clips gradients within the step, where fairseq makes a pass over them for each."""

    def __init__(self, cfg: AdamWConfig, params: Iterable[torch.nn.Parameter]) -> None:
        super().__init__(cfg)
        if not 0 < cfg.head_lr_factor <= MOST_HEAD_LR_FACTOR:
            raise UserError(f"--head-lr-factor must be above 0, and at most {MOST_HEAD_LR_FACTOR}")
        self._optimizer = torch.optim.AdamW(params, fused=True, **self.optimizer_config)
        self._factor = 1.0  # that the gradients still await

    @property
    def optimizer_config(self) -> dict[str, Any]:
        betas = str(self.cfg.adam_betas).strip("()[] ").split(",")
        if len(betas) != 2:
            raise UserError(f"--adam-betas {self.cfg.adam_betas} must be two numbers, such as '(0.9, 0.98)'")
        return {
            "lr": self.cfg.lr[0],
            "betas": tuple(map(float, betas)),
            "eps": self.cfg.adam_eps,
            "weight_decay": self.cfg.weight_decay,
        }

    @property
    def supports_flat_params(self) -> bool:
        return self.cfg.head_lr_factor == 1  # flattening hides which weights are the heads'

    def multiply_grads(self, c: float | torch.Tensor) -> None:
        self._factor *= float(c)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Callable | None = None) -> torch.Tensor:
        norm = torch.nn.utils.get_total_norm(self._gradients(), foreach=True) * self._factor
        if aggregate_norm_fn is not None:
            norm = aggregate_norm_fn(norm)
        if 0 < max_norm < norm < torch.inf:  # --amp skips such a step, and a factor of 0 would outlive it
            self.multiply_grads(max_norm / (norm + 1e-6))
        return norm

    def step(self, closure: Callable | None = None, scale: float = 1.0, groups: Any = None) -> None:
        # The fused kernel divides by this as it reads each gradient; it is how torch's own loss scaler talks to it.
        self._optimizer.grad_scale = scale / torch.tensor(self._factor)  # type: ignore[attr-defined]
        heads = [weight.data for weight in self.params if getattr(weight, "param_group", None) == HEADS]
        before = [(weight, weight.clone()) for weight in heads if self.cfg.head_lr_factor != 1]
        self._optimizer.step(closure)
        # Stretching their step needs no second group of parameters, which fairseq's schedulers would overwrite.
        for weight, old in before:
            weight.lerp_(old, 1 - self.cfg.head_lr_factor)
        self._factor = 1.0

    def zero_grad(self) -> None:
        self._optimizer.zero_grad()
        self._factor = 1.0

    def _gradients(self) -> list[torch.Tensor]:
        return [parameter.grad for parameter in self.params if parameter.grad is not None]
