"""Dropout, the residual sum and LayerNorm as one operation."""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_cmpt.kernels.library import call, dropout_seed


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
