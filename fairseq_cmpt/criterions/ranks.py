"""Sums and gathers values across data-parallel processes. With one process, each function is the identity."""

from typing import Any

import torch
from fairseq.distributed.utils import get_data_parallel_group
from torch import Tensor
from torch import distributed as dist


def is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


def sum_over_ranks(counts: Tensor) -> Tensor:
    total = counts.clone()
    if is_distributed():
        # In the group that sums the gradients, because NCCL may deadlock when two groups' collectives overlap.
        dist.all_reduce(total, group=get_data_parallel_group())
    return total


def sum_numbers(*numbers: float) -> list[float]:
    """Each number's sum over the ranks. All ranks must ask together."""
    if not is_distributed():
        return list(numbers)
    device = "cuda" if dist.get_backend() == "nccl" else "cpu"
    return sum_over_ranks(torch.tensor(numbers, dtype=torch.float64, device=device)).tolist()


def of_first_rank(*numbers: float) -> list[float]:
    """The first rank's numbers, on every rank."""
    is_first = not is_distributed() or dist.get_rank() == 0
    return sum_numbers(*(number if is_first else 0 for number in numbers))


def gather_rows(rows: Tensor) -> tuple[Tensor, int]:
    """Every rank's rows, which may differ in number, and where this rank's begin. Gradients flow back."""
    if not is_distributed():
        return rows, 0
    sizes = torch.zeros(dist.get_world_size(), dtype=torch.long, device=rows.device)
    sizes[dist.get_rank()] = len(rows)
    sizes = sum_over_ranks(sizes)
    start = int(sizes[: dist.get_rank()].sum())
    return _Gather.apply(rows, start, int(sizes.sum())), start


class _Gather(torch.autograd.Function):
    """An all-gather made from a sum of zero-padded buffers, because every backend can sum."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, start: int, total: int) -> Tensor:
        ctx.own = slice(start, start + len(rows))
        gathered = rows.new_zeros(total, *rows.shape[1:])
        gathered[ctx.own] = rows
        return sum_over_ranks(gathered)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return sum_over_ranks(gradient.contiguous())[ctx.own], None, None
