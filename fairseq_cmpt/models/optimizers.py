"""`--optimizer cmpt_adamw`, PyTorch's fused AdamW, and `cmpt_muon`, which adds Muon (Jordan et al., 2024) to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from omegaconf import II
from torch import Tensor
from torch.optim.adam import adam

from fairseq_cmpt.nn.config import MOST_HEAD_LR_FACTOR
from fairseq_cmpt.nn.families import Families
from fairseq_cmpt.nn.hardware import has_fast_bf16
from fairseq_cmpt.nn.kernels.product import has_fast_int16, product
from fairseq_cmpt.nn.roles import role_of
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag

# Each is the odd quintic that is nearest to 1 over the range that the one before leaves (Amsel et al., 2025).
# Together they bring every singular value from 0.01 to 1 within 0.3 of 1, with room for the rounding of bf16.
# They train as well as Muon's usual five steps.
_QUINTICS = (8.0172, -22.941, 16.6113), (3.6119, -2.6521, 0.5123), (2.661, -1.9451, 0.4357)
_ADAMW_UPDATE_SIZE = 0.2  # the usual RMS of AdamW's update, so both share a rate (Liu et al., 2025)
_OWN_RATE, _FAMILY_RATE = 0.3, 0.7  # of an embedding that has families, as shares of the learning rate
_NO_DECAY = {"weight_decay": 0.0}  # turns off AdamW's own decay, which would apply to every weight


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
    """Fused AdamW that scales and clips gradients inside the step, where fairseq makes a pass over them for each."""

    def __init__(self, cfg: AdamWConfig, params: Iterable[torch.nn.Parameter]) -> None:
        super().__init__(cfg)
        if not 0 < cfg.head_lr_factor <= MOST_HEAD_LR_FACTOR:
            raise UserError(f"--head-lr-factor must be above 0, and at most {MOST_HEAD_LR_FACTOR}")
        self._optimizer = torch.optim.AdamW(params, fused=True, **self.optimizer_config)
        self._factor = 1.0  # the pending gradient scale, applied in `step`
        self._layers = max(role_of(weight).layer for weight in self.params)
        self._rises, self._head_factor = cfg.rising_lr, cfg.head_lr_factor  # reading a config is slow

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
        of_layer = 2 * role.layer / (self._layers + 1) if self._rises else 1
        return of_layer * (self._head_factor if role.is_head else 1)

    def multiply_grads(self, c: float | torch.Tensor) -> None:
        self._factor *= float(c)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Callable | None = None) -> torch.Tensor:
        norm = torch.nn.utils.get_total_norm(self._gradients(), foreach=True) * self._factor
        if aggregate_norm_fn is not None:
            norm = aggregate_norm_fn(norm)
        if 0 < max_norm < norm < torch.inf:  # --amp skips an infinite norm's step, and a factor of 0 would persist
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
        with _sped_up_rows(group["params"]):
            self._optimizer.step(closure)
        self._optimizer.param_groups = [group]
        self._factor = 1.0

    def zero_grad(self) -> None:
        self._optimizer.zero_grad()
        self._factor = 1.0

    def _gradients(self) -> list[torch.Tensor]:
        return [parameter.grad for parameter in self.params if parameter.grad is not None]


@contextmanager
def _sped_up_rows(weights: Iterable[Tensor]) -> Iterator[None]:
    """Lengthens the step of the rows that have a speed-up. The fused kernel takes one rate for a whole table."""
    tables = []
    for weight in weights:
        if (speedups := role_of(weight).row_speedups) is not None:
            rows = (speedups != 1).nonzero().squeeze(1)
            tables.append((weight.data, rows, weight.data[rows], speedups[rows, None].to(weight)))
    yield
    for table, rows, before, speedups in tables:
        table[rows] = before.lerp_(table[rows], speedups)


@dataclass
class MuonConfig(AdamWConfig):
    muon_momentum: float = flag(0.95, "Muon's momentum, for the layers' matrices")
    precision: Any = II("oc.select:task.precision,auto")


@register_optimizer("cmpt_muon", dataclass=MuonConfig)
class Muon(FusedAdamW):
    """Muon for the layers' matrices, and AdamW for the rest. Both share one rate and one state in a checkpoint."""

    @property
    def supports_flat_params(self) -> bool:
        return False

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return super().optimizer_config | _NO_DECAY

    def rate_factor(self, weight: Tensor) -> float:
        return super().rate_factor(weight) * (_OWN_RATE if role_of(weight).families else 1)

    def load_state_dict(self, state_dict: dict[str, Any], optimizer_overrides: dict[str, Any] | None = None) -> None:
        super().load_state_dict(state_dict, (optimizer_overrides or {}) | _NO_DECAY)

    @torch.no_grad()
    def step(self, closure: Callable | None = None, scale: float = 1.0, groups: Any = None) -> None:
        rate, momentum, decay = self.get_lr(), self.cfg.muon_momentum, self.cfg.weight_decay
        by_shape = defaultdict(list)
        # LayerNorm's gains and the biases do not decay. At Muon's rates they would fade, and attention with them.
        for weight in (weight for weight in self.params if weight.grad is not None and weight.dim() == 2):
            weight.mul_(1 - rate * self.rate_factor(weight) * decay)
            if role_of(weight).is_layer_matrix:
                by_shape[weight.shape].append(weight)
        in_16_bits = str(self.cfg.precision) != "fp32"
        for shape, weights in by_shape.items():
            directions = torch.stack(
                [self._take_direction(weight, self._factor / scale, momentum) for weight in weights]
            )
            step_size = rate * _ADAMW_UPDATE_SIZE * max(shape) ** 0.5
            for weight, update in zip(weights, orthogonalized(directions, in_16_bits), strict=True):
                weight.sub_(update, alpha=step_size * self.rate_factor(weight))
        tables = [
            (weight, families, families.of_pieces(weight.grad).mul_(self._factor / scale))
            for weight in self.params
            if weight.grad is not None and (families := role_of(weight).families)
        ]
        super().step(closure, scale, groups)
        for weight, families, gradient in tables:
            self._step_with_families(weight, families, gradient)

    def _step_with_families(self, weight: Tensor, families: Families, gradient: Tensor) -> None:
        """Takes Adam's step for each family, as if it had a vector that is added to its pieces' embeddings."""
        state, (group,) = self._optimizer.state[weight], self._optimizer.param_groups
        if "family_mean" not in state:
            state.update(family_mean=torch.zeros_like(gradient), family_square=torch.zeros_like(gradient))
        change, (beta1, beta2) = torch.zeros_like(gradient), group["betas"]
        adam(
            [change],
            [gradient],
            [state["family_mean"]],
            [state["family_square"]],
            [],
            [state["step"] - 1],  # AdamW has counted this step
            fused=True,
            amsgrad=False,
            beta1=beta1,
            beta2=beta2,
            lr=group["lr"] * _FAMILY_RATE,
            weight_decay=0,
            eps=group["eps"],
            maximize=False,
        )
        weight.add_(families.to_pieces(change))

    def _take_direction(self, weight: Tensor, factor: float, momentum: float) -> Tensor:
        """Returns the Nesterov direction, and clears the weight's gradient so that AdamW skips it."""
        assert weight.grad is not None
        gradient, weight.grad = weight.grad * factor, None
        state = self._optimizer.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW's loader needs a step
        state["momentum"].lerp_(gradient, 1 - momentum)
        return gradient.lerp_(state["momentum"], momentum)


def orthogonalized(matrices: Tensor, in_16_bits: bool) -> Tensor:
    """Returns the [matrices, rows, columns] with their singular values brought near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT, in_16_bits).mT
    x = torch.nn.functional.normalize(matrices.float(), dim=(1, 2))  # type: ignore[arg-type]
    if in_16_bits and x.is_cpu and has_fast_int16():
        for linear, cubic, quintic in _QUINTICS:
            gram = product(x, x.mT)
            x = product(product(gram, gram, gram, beta=cubic, alpha=quintic), x, x, beta=linear)
        return x
    x = x.bfloat16() if in_16_bits and has_fast_bf16(x.device.type) else x
    for linear, cubic, quintic in _QUINTICS:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
