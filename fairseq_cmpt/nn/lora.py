"""LoRA (Hu et al., 2021): the layers' matrices stay frozen, and a change of low rank to each is trained.

An adapted network's `state_dict` has the changes merged in, so it is that of a plain network.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.attention import Attention
from fairseq_cmpt.nn.kernels.product import Rounded, product, rounded, takes_int16
from fairseq_cmpt.nn.linear import Linear, linear
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.roles import WeightRole, role_of
from fairseq_cmpt.nn.stacks import Stack
from fairseq_cmpt.support.errors import UserError

_ALPHA = 32  # an adapter is scaled by alpha / rank, so one learning rate suits every rank


def add_adapters(network: Network, rank: int, rows: Mapping[str, Sequence[int]]) -> None:
    """Freezes the embeddings and both stacks, and gives each of the layers' matrices an adapter. Heads still train.

    `rows` has, by the name of an embedding, the ids of those of its rows that must train too.
    """
    for weight in network.parameters(recurse=False):
        weight.requires_grad_(False)
    for name, module in list(network.named_modules()):
        if isinstance(module, Stack | nn.Embedding):
            module.requires_grad_(False)
        if isinstance(module, nn.Embedding) and rows.get(name):
            network.set_submodule(name, PartlyTrainedEmbedding(module.weight, torch.tensor(rows[name])))
    for parent in [module for stack in network.stacks for module in stack.layers.modules()]:
        for name, child in list(parent.named_children()):
            if isinstance(child, Linear):
                parts = len(parent.fused_parts) if isinstance(parent, Attention) and name == parent.fused_name else 1
                setattr(parent, name, AdaptedLinear(child, min(rank, network.config.width), parts))


def is_adapted(network: Network) -> bool:
    return any(isinstance(part, AdaptedLinear) for part in network.modules())


def unfrozen_weights(network: Network) -> dict[str, Tensor]:
    """Returns the trainable weights of an adapted network. They share memory with the parameters."""
    weights: dict[str, Tensor] = {}
    for name, part in network.named_modules():
        if isinstance(part, AdaptedLinear):
            weights |= {f"{name}.down": part.down, f"{name}.up": part.up}
        elif isinstance(part, PartlyTrainedEmbedding):
            weights[f"{name}.rows"] = part.rows
    for name, head in network.named_children():
        if not isinstance(head, Stack | nn.Embedding | PartlyTrainedEmbedding):
            weights |= head.named_parameters(name)
    return {name: weight.detach() for name, weight in weights.items()}


def load_unfrozen_weights(network: Network, weights: Mapping[str, Tensor]) -> None:
    """Loads the `unfrozen_weights` of a network with the same adapters."""
    ours = unfrozen_weights(network)
    if ours.keys() != weights.keys() or any(weights[name].shape != weight.shape for name, weight in ours.items()):
        raise UserError("the checkpoint does not hold these adapters; start from it with --init-from")
    for name, weight in ours.items():
        weight.copy_(weights[name])


class AdaptedLinear(nn.Module):
    """x @ (weight + scale * up @ down).T + bias. Each of a fused projection's `parts` has an adapter of its own."""

    def __init__(self, frozen: Linear, rank: int, parts: int) -> None:
        super().__init__()
        self.weight, self.bias, self.scale = frozen.weight, frozen.bias, _ALPHA / rank
        bound = frozen.in_features**-0.5
        self.down = nn.Parameter(self.weight.new_empty(parts * rank, frozen.in_features).uniform_(-bound, bound))
        self.up = nn.Parameter(self.weight.new_zeros(parts, frozen.out_features // parts, rank))
        for weight in (self.down, self.up):
            WeightRole(layer=role_of(frozen.weight).layer).give_to(weight)

    def forward(self, x: Tensor) -> Tensor:
        if takes_int16(x):
            return _Int16Adapted.apply(x, self.down, self._whole_up(), self)
        y = linear(x, self.weight, self.bias)
        return y.addmm_(F.linear(x, self.down), self._whole_up().T.to(y.dtype))

    def train(self, mode: bool = True) -> "AdaptedLinear":
        if not mode:  # validation needs that memory for the merged weights
            vars(self).pop("rounded_weights", None)
        return super().train(mode)

    @cached_property
    def rounded_weights(self) -> tuple[Rounded, Rounded]:
        """The frozen weight in int16, for the forward and backward products. Caching saves a sixth of each update."""
        return rounded(self.weight.T), rounded(self.weight)

    def _whole_up(self) -> Tensor:
        return self.scale * torch.block_diag(*self.up)

    @torch.no_grad()
    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = torch.addmm(self.weight, self._whole_up(), self.down)
        destination[prefix + "bias"] = self.bias.detach()


class _Int16Adapted(torch.autograd.Function):
    """An adapted linear layer in int16. The frozen matrix needs no gradient, which saves one product in three."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, down: Tensor, up: Tensor, layer: AdaptedLinear) -> Tensor:
        ctx.layer, low = layer, x @ down.T
        ctx.save_for_backward(x, low, down, up)
        return product(x, layer.weight.T, layer.bias, rounded_b=layer.rounded_weights[0]).addmm_(low, up.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, low, down, up = ctx.saved_tensors
        d_x, d_low = None, gradient @ up
        if ctx.needs_input_grad[0]:
            d_x = product(gradient, ctx.layer.weight, rounded_b=ctx.layer.rounded_weights[1]).addmm_(d_low, down)
        return d_x, d_low.T @ x, (low.T @ gradient).T, None


class PartlyTrainedEmbedding(nn.Module):
    """A frozen table, of which the rows `ids` are trained. No gradient or optimiser state has the table's size."""

    ids: Tensor
    place_of: Tensor

    def __init__(self, table: Tensor, ids: Tensor) -> None:
        super().__init__()
        self.table = table
        # Adam's step size ignores a weight's scale, so rows with a large norm are stored divided by it.
        self.unit = 2.0 ** round(table[ids].norm(dim=1).mean().clamp(min=1).log2().item())
        self.rows = nn.Parameter(table[ids] / self.unit)
        self.register_buffer("ids", ids)
        self.register_buffer("place_of", torch.full((len(table),), -1).index_put_((ids,), torch.arange(len(ids))))

    def forward(self, ids: Tensor) -> Tensor:
        places = self.place_of[ids]
        trained = self.unit * F.embedding(places.clamp(min=0), self.rows)
        return torch.where(places[..., None] >= 0, trained, F.embedding(ids, self.table))

    @property
    def weight(self) -> Tensor:
        """The whole table. Its `trained_rows` let the output loss leave out the other rows' gradient."""
        rows = self.unit * self.rows
        weight = _WithRows.apply(self.table, self.ids, rows)
        weight.trained_rows = self.ids, rows
        return weight

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self.weight.detach()


class _WithRows(torch.autograd.Function):
    """`table.index_copy(0, ids, rows)`, without a copy of the table."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
        ctx.ids = ids
        # `data` bypasses autograd's version check. Writing the same rows again changes no saved value.
        return table.data.index_copy_(0, ids, rows).data

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, gradient[ctx.ids]
