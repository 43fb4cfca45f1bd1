"""Dropout that is cheap on a CPU, where torch's own costs more than the matrix product beside it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LEVELS = 1 << 16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu" or torch.compiler.is_compiling():
            return F.dropout(x, self.rate)
        # Seeded from torch, so that its seed and activation checkpointing both govern the draws.
        bits = np.random.SFC64(int(torch.randint(1 << 62, ()))).random_raw((x.numel() + 3) // 4)
        dropped_levels = min(round(self.rate * _LEVELS), _LEVELS - 1)
        kept = bits.view(np.uint16)[: x.numel()] >= dropped_levels
        return _Masked.apply(x, torch.from_numpy(kept.view(np.uint8)).view(x.shape), 1 / (1 - self.rate))


class _Masked(torch.autograd.Function):
    """Computes x * kept * scale, and saves only one byte per element for the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kept: Tensor, scale: float) -> Tensor:
        ctx.save_for_backward(kept)
        ctx.scale = scale
        return kept.to(x.dtype).mul_(x).mul_(scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (kept,) = ctx.saved_tensors
        return kept.to(gradient.dtype).mul_(gradient).mul_(ctx.scale), None, None
