"""LayerNorm, with NVIDIA apex's fused kernel where that is installed."""

import importlib
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor, nn


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        # Under torch.compile, the compiler fuses it with its neighbours.
        if not x.is_cuda or torch.compiler.is_compiling() or (fused := apex_layer_norm()) is None:
            return super().forward(x)
        # Under autocast, apex would round the residual stream to 16 bits. And it launches on the current GPU,
        # wherever x lies, which gives zeros on any other.
        with torch.autocast("cuda", enabled=False), torch.cuda.device(x.device):
            return fused(x.to(self.weight.dtype), self.weight, self.bias, self.normalized_shape, self.eps)


@cache
def apex_layer_norm() -> Callable[..., Tensor] | None:
    """Known by its compiled kernel, because PyPI's `apex` is an unrelated package."""
    if find_spec("fused_layer_norm_cuda") is None:
        return None
    return importlib.import_module("apex.normalization.fused_layer_norm").fused_layer_norm_affine
