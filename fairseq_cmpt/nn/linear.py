"""Linear layers that use the processor's fastest matrix product, and the choice of training precision."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.hardware import has_fast_bf16, prefers_onednn
from fairseq_cmpt.nn.kernels.library import library
from fairseq_cmpt.nn.kernels.product import Int16Linear, has_fast_int16, int16_products, takes_int16
from fairseq_cmpt.support.errors import UserError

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


def chosen_precision(asked: str, device_type: str) -> str:
    """Returns int16, bf16 or fp32. `auto` becomes the fastest that the hardware has instructions for."""
    if asked == "int16" and (device_type != "cpu" or library() is None):
        raise UserError("--precision int16 needs a CPU, and the kernels that `cmpt doctor` shows; use auto")
    if asked != "auto":
        return asked
    if device_type == "cpu" and has_fast_int16():
        return "int16"
    return "bf16" if has_fast_bf16(device_type) else "fp32"


def products_in(asked: str, weight: Tensor) -> AbstractContextManager[None]:
    """Returns a context that turns on int16 products if they are chosen. `torch.autocast` handles bf16."""
    return int16_products(chosen_precision(asked, weight.device.type) == "int16")
