"""Attention on packed tokens, and dropout with the residual sum, each as one operation."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fairseq_cmpt.nn.kernels.library import array, dropout_seed, kernels

HEAD_WIDTH_MULTIPLE = 16


class AttentionPlan(NamedTuple):
    heads: int
    causal: bool
    query_starts: Tensor  # [sentences + 1], among the packed tokens
    key_starts: Tensor
    dropout: float = 0
    seed: int = 0  # for the dropout mask; `packed_attention` draws it


def packed_attention(plan: AttentionPlan, queries: Tensor, keys_and_values: Tensor | None = None) -> Tensor:
    """Returns [tokens, width] in float32. In self-attention, `queries` holds the keys and values too."""
    plan = plan._replace(seed=dropout_seed(plan.dropout))
    return _Attention.apply(plan, queries.float(), None if keys_and_values is None else keys_and_values.float())


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: AttentionPlan, queries: Tensor, keys: Tensor | None) -> Tensor:
        queries, keys = queries.contiguous(), None if keys is None else keys.contiguous()
        ctx.save_for_backward(queries, keys)
        ctx.plan = plan
        context = queries.new_empty(len(queries), queries.shape[1] // (3 if keys is None else 1))
        _attend(plan, (queries, keys), context)
        return context

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor | None]:
        queries, keys = ctx.saved_tensors
        gradients = torch.empty_like(queries), None if keys is None else torch.empty_like(keys)
        _attend(ctx.plan, (queries, keys), gradient.contiguous(), gradients)
        return None, *gradients


def _attend(plan: AttentionPlan, inputs: tuple, context: Tensor, gradients: tuple | None = None) -> None:
    def by_head(x: Tensor) -> np.ndarray:
        return array(x).reshape(len(x), -1, context.shape[1] // plan.heads)

    def sides(queries: Tensor, keys: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
        return by_head(queries), by_head(queries)[:, plan.heads :] if keys is None else by_head(keys)

    arrays = sides(*inputs), by_head(context), sides(*(gradients or inputs))
    starts = array(plan.query_starts), array(plan.key_starts)
    kernels().attention(*arrays, gradients is not None, starts, plan.causal, plan.seed, plan.dropout)


class FusedDropout(torch.autograd.Function):
    """dropout(x) + alpha * residual, for float32 tensors of one shape. With an alpha of 0, there is no residual."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, residual: Tensor, alpha: float) -> Tensor:
        ctx.alpha, ctx.draw, out = alpha, (dropout_seed(rate), rate), x.new_empty(x.shape)
        kernels().dropout(array(out).ravel(), array(x).ravel(), array(residual).ravel(), alpha, *ctx.draw)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        d_x, flat = gradient.new_empty(gradient.shape), array(gradient).ravel()
        kernels().dropout(array(d_x).ravel(), flat, flat, 0, *ctx.draw)
        return d_x, None, ctx.alpha * gradient if ctx.alpha else None, None
