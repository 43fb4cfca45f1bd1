"""What an optimiser may know of a weight."""

from typing import NamedTuple

from torch import Tensor


class WeightRole(NamedTuple):
    is_layer_matrix: bool = False
    is_head: bool = False
    layer: int = 1  # in its stack. What is in no layer counts as the first's.

    def give_to(self, weight: Tensor) -> None:
        weight.param_group = self  # type: ignore[attr-defined]  # the one attribute that fairseq's --fp16 copies


def role_of(weight: Tensor) -> WeightRole:
    return getattr(weight, "param_group", WeightRole())
