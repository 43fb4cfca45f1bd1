"""Dropout that is cheap on a CPU, where torch's own costs more than the matrix product beside it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.kernels.library import has_kernels
from fairseq_cmpt.nn.kernels.operations import FusedDropout


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if not has_kernels(x):
            return F.dropout(x, self.rate)
        exact = x.float()
        return FusedDropout.apply(exact, self.rate, exact, 0).to(x.dtype)

    def added_to(self, residual: Tensor, x: Tensor, alpha: float = 1.0) -> Tensor:
        """alpha * residual + dropout(x). The kernel does it in one pass."""
        if self.training and self.rate and residual.dtype == torch.float32 and has_kernels(x):
            return FusedDropout.apply(x.float(), self.rate, residual, alpha)
        return torch.add(self(x), residual, alpha=alpha)
