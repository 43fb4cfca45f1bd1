"""Marks each weight with its role, from which the optimisers choose its update rule and its rate."""

from typing import NamedTuple

from torch import Tensor

from fairseq_cmpt.nn.families import Families


class WeightRole(NamedTuple):
    is_layer_matrix: bool = False
    is_head: bool = False
    layer: int = 1  # the layer's number in its stack, from 1; a weight outside the layers has 1
    families: Families | None = None  # of an embedding table's rows
    row_speedups: Tensor | None = None  # each row's learning-rate factor

    def give_to(self, weight: Tensor) -> None:
        weight.param_group = self  # type: ignore[attr-defined]  # the one attribute that fairseq's --fp16 copies


def role_of(weight: Tensor) -> WeightRole:
    return getattr(weight, "param_group", WeightRole())
