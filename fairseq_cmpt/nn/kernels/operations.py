"""Attention on packed tokens, and dropout with the residual sum and LayerNorm, each as one operation."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fairseq_cmpt.nn.kernels.library import call, dropout_seed

HEAD_WIDTH_MULTIPLE = 16


class AttentionPlan(NamedTuple):
    heads: int
    causal: bool
    query_starts: Tensor  # [sentences + 1], among the packed tokens
    key_starts: Tensor
    longest: int  # the longest sentence on either side
    dropout: float = 0
    seed: int = 0  # for the dropout mask; `packed_attention` draws it


def packed_attention(plan: AttentionPlan, queries: Tensor, keys_and_values: Tensor | None = None) -> Tensor:
    """Returns [tokens, width] in float32. In self-attention, `queries` holds the keys and values too."""
    plan = plan._replace(seed=dropout_seed(plan.dropout))
    return _Attention.apply(plan, queries.float(), None if keys_and_values is None else keys_and_values.float())


class _Attention(torch.autograd.Function):
    """The attention kernel. The backward pass recomputes the weights, which is faster than storing them."""

    @staticmethod
    def forward(ctx: Any, plan: AttentionPlan, queries: Tensor, keys: Tensor | None) -> Tensor:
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


def _run(
    plan: AttentionPlan, sides: tuple[Tensor, Tensor], context: Tensor, gradients: tuple[Tensor | None, ...]
) -> None:
    (queries, keys), sentences = sides, len(plan.query_starts) - 1
    sizes = sentences, plan.heads, context.shape[1] // plan.heads, plan.causal, plan.longest
    rows = plan.query_starts, queries, queries.stride(0), plan.key_starts, keys, keys.stride(0)
    call("attention", *sizes, *rows, context, *gradients, plan.seed, plan.dropout)


def fused_deep_norm(layer_norm: nn.LayerNorm, alpha: float, x: Tensor, f_of_x: Tensor, dropout: float) -> Tensor:
    """LayerNorm(alpha * x + dropout(f_of_x)), in float32."""
    settings = dropout_seed(dropout), dropout, alpha
    return _DeepNorm.apply(x, f_of_x.float(), layer_norm.weight, layer_norm.bias, settings, layer_norm.eps)


class _DeepNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, f: Tensor, gain: Tensor, bias: Tensor, settings: tuple[int, float, float], epsilon: float
    ) -> Tensor:
        x, f = x.contiguous(), f.contiguous()
        out, normalised, inverse_deviations = torch.empty_like(x), torch.empty_like(x), x.new_empty(len(x))
        call("deep_norm", *x.shape, x, f, gain, bias, out, normalised, inverse_deviations, *settings, epsilon)
        ctx.save_for_backward(normalised, inverse_deviations, gain)
        ctx.settings = settings
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradient.contiguous()
        d_x, d_f = torch.empty_like(gradient), torch.empty_like(gradient)
        d_affine = gradient.new_empty(2, gradient.shape[1])
        call("deep_norm_backward", *gradient.shape, gradient, *ctx.saved_tensors, d_x, d_f, d_affine, *ctx.settings)
        return d_x, d_f, *d_affine.unbind(), None, None
