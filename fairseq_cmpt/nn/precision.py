"""The number format of training's matrix products. Weights, statistics and the residual stream stay float32."""

from contextlib import AbstractContextManager

from torch import Tensor

from fairseq_cmpt.kernels.library import library
from fairseq_cmpt.kernels.product import has_fast_int16, int16_products
from fairseq_cmpt.nn.hardware import has_fast_bf16
from fairseq_cmpt.support.errors import UserError


def chosen_precision(asked: str, device_type: str) -> str:
    """int16, bf16 or fp32. `auto` is the fastest that the hardware has instructions for."""
    if asked == "int16" and (device_type != "cpu" or library() is None):
        raise UserError("--precision int16 needs gcc, and training on an x86 processor with AVX2; use auto")
    if asked != "auto":
        return asked
    if device_type == "cpu" and has_fast_int16():
        return "int16"
    return "bf16" if has_fast_bf16(device_type) else "fp32"


def products_in(asked: str, weight: Tensor) -> AbstractContextManager[None]:
    """Turns int16 on where it is chosen. bf16 is `torch.autocast`'s business."""
    return int16_products(chosen_precision(asked, weight.device.type) == "int16")
