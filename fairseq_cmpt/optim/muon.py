"""`--optimizer cmpt_muon`: Muon (Jordan et al., 2024) for the layers' matrices, and AdamW for all else."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.optim import register_optimizer
from omegaconf import II
from torch import Tensor

from fairseq_cmpt.kernels.product import has_fast_int16, product
from fairseq_cmpt.nn.hardware import has_fast_bf16
from fairseq_cmpt.nn.roles import role_of
from fairseq_cmpt.optim.adamw import AdamWConfig, FusedAdamW
from fairseq_cmpt.support.flags import flag

_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMW_UPDATE_SIZE = 0.2  # its usual root mean square; matching it lets both share one rate (Liu et al., 2025)
_NO_DECAY = {"weight_decay": 0.0}  # of AdamW's own, which would reach every weight


@dataclass
class MuonConfig(AdamWConfig):
    muon_momentum: float = flag(0.95, "of the layers' matrices")
    precision: Any = II("oc.select:task.precision,auto")


@register_optimizer("cmpt_muon", dataclass=MuonConfig)
class Muon(FusedAdamW):
    """The matrices stay in AdamW's lists, so they share its rate and its place in a checkpoint."""

    @property
    def supports_flat_params(self) -> bool:
        return False

    @property
    def optimizer_config(self) -> dict[str, Any]:
        return super().optimizer_config | _NO_DECAY

    def load_state_dict(self, state_dict: dict[str, Any], optimizer_overrides: dict[str, Any] | None = None) -> None:
        super().load_state_dict(state_dict, (optimizer_overrides or {}) | _NO_DECAY)

    @torch.no_grad()
    def step(self, closure: Callable | None = None, scale: float = 1.0, groups: Any = None) -> None:
        rate, momentum, by_shape = self.get_lr(), self.cfg.muon_momentum, defaultdict(list)
        # LayerNorm's gains and the biases do not decay. At Muon's rates they would fade, and attention with them.
        for weight in (weight for weight in self.params if weight.grad is not None and weight.dim() == 2):
            weight.mul_(1 - rate * self.rate_factor(weight) * self.cfg.weight_decay)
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
        super().step(closure, scale, groups)

    def _take_direction(self, weight: Tensor, factor: float, momentum: float) -> Tensor:
        """Nesterov's momentum. It takes the gradient away, so that AdamW passes over this weight."""
        assert weight.grad is not None
        gradient, weight.grad = weight.grad * factor, None
        state = self._optimizer.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW loads none without a step
        state["momentum"].lerp_(gradient, 1 - momentum)
        return gradient.lerp_(state["momentum"], momentum)


def orthogonalized(matrices: Tensor, in_16_bits: bool) -> Tensor:
    """[matrices, rows, columns], with their singular values brought near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT, in_16_bits).mT
    x = torch.nn.functional.normalize(matrices.float(), dim=(1, 2))  # type: ignore[arg-type]
    linear, cubic, quintic = _QUINTIC
    if in_16_bits and x.is_cpu and has_fast_int16():
        for _ in range(_ITERATIONS):
            gram = product(x, x.mT)
            x = product(product(gram, gram, gram, beta=cubic, alpha=quintic), x, x, beta=linear)
        return x
    x = x.bfloat16() if in_16_bits and has_fast_bf16(x.device.type) else x
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
