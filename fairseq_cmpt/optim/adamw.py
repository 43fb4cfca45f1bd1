"""`--optimizer cmpt_adamw`: PyTorch's fused AdamW."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II

from fairseq_cmpt.nn.config import MOST_HEAD_LR_FACTOR
from fairseq_cmpt.nn.roles import role_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag


@dataclass
class AdamWConfig(FairseqDataclass):
    adam_betas: Any = flag("(0.9, 0.98)", "betas, as in fairseq's adam")
    adam_eps: float = flag(1e-8, "epsilon")
    weight_decay: float = flag(0.0, "decoupled weight decay")
    head_lr_factor: float = flag(1.0, "tagging and NLI heads learn this much faster")
    rising_lr: bool = flag(False, "higher layers learn faster; their mean rate is --lr")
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
        self._layers = max(role_of(weight).layer for weight in self.params)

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
        return self.cfg.head_lr_factor == 1 and not self.cfg.rising_lr  # flattening hides each weight's role

    def rate_factor(self, weight: torch.Tensor) -> float:
        role = role_of(weight)
        of_layer = 2 * role.layer / (self._layers + 1) if self.cfg.rising_lr else 1
        return of_layer * (self.cfg.head_lr_factor if role.is_head else 1)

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
        # fairseq's schedulers and checkpoints know one group of weights, so it is split only for the step.
        (group,), by_factor = self._optimizer.param_groups, defaultdict(list)
        for weight in group["params"]:
            by_factor[self.rate_factor(weight)].append(weight)
        self._optimizer.param_groups = [
            group | {"params": weights, "lr": group["lr"] * factor} for factor, weights in by_factor.items()
        ]
        self._optimizer.step(closure)
        self._optimizer.param_groups = [group]
        self._factor = 1.0

    def zero_grad(self) -> None:
        self._optimizer.zero_grad()
        self._factor = 1.0

    def _gradients(self) -> list[torch.Tensor]:
        return [parameter.grad for parameter in self.params if parameter.grad is not None]
