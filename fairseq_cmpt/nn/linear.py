"""Linear layers that take the processor's fastest way: int16 in training, and oneDNN to infer on AMD's AVX-512."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.kernels.product import Int16Linear, takes_int16
from fairseq_cmpt.nn.hardware import prefers_onednn

_MIN_MULTIPLICATIONS = 1 << 22  # below this, oneDNN's set-up costs more than it saves


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if x.dim() == 2 and takes_int16(x):
        return Int16Linear.apply(x, weight, bias)
    infers_in_float32 = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")) and x.dtype == torch.float32
    if infers_in_float32 and x.is_cpu and len(x) * weight.numel() >= _MIN_MULTIPLICATIONS and prefers_onednn():
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)
