"""Attention that reads and writes packed tokens."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_cmpt.kernels.library import call, dropout_seed

HEAD_WIDTH_MULTIPLE = 16


class Plan(NamedTuple):
    heads: int
    causal: bool
    query_starts: Tensor  # [sentences + 1], among the packed tokens
    key_starts: Tensor
    longest: int  # of either side
    dropout: float = 0
    seed: int = 0  # of its mask, which `packed_attention` draws


def packed_attention(plan: Plan, queries: Tensor, keys_and_values: Tensor | None = None) -> Tensor:
    """[tokens, width], in float32. In self-attention, each row of `queries` holds its key and value too."""
    plan = plan._replace(seed=dropout_seed(plan.dropout))
    return _Attention.apply(plan, queries.float(), None if keys_and_values is None else keys_and_values.float())


class _Attention(torch.autograd.Function):
    """The way back computes the weights again, which costs less than reading them from memory."""

    @staticmethod
    def forward(ctx: Any, plan: Plan, queries: Tensor, keys: Tensor | None) -> Tensor:
        queries, keys = queries.contiguous(), None if keys is None else keys.contiguous()
        ctx.save_for_backward(queries, keys)
        ctx.plan = plan
        context = queries.new_empty(len(queries), queries.shape[1] // (3 if keys is None else 1))
        _run(plan, _sides(queries, keys), context, (None, None))
        return context

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor | None]:
        queries, keys = ctx.saved_tensors
        gradients = torch.empty_like(queries), None if keys is None else torch.empty_like(keys)
        _run(ctx.plan, _sides(queries, keys), gradient.contiguous(), _sides(*gradients))
        return None, *gradients


def _sides(queries: Tensor, keys: Tensor | None) -> tuple[Tensor, Tensor]:
    return queries, queries[:, queries.shape[1] // 3 :] if keys is None else keys


def _run(plan: Plan, sides: tuple[Tensor, Tensor], context: Tensor, gradients: tuple[Tensor | None, ...]) -> None:
    (queries, keys), sentences = sides, len(plan.query_starts) - 1
    sizes = sentences, plan.heads, context.shape[1] // plan.heads, plan.causal, plan.longest
    rows = plan.query_starts, queries, queries.stride(0), plan.key_starts, keys, keys.stride(0)
    call("attention", *sizes, *rows, context, *gradients, plan.seed, plan.dropout)
