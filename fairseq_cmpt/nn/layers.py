"""Encoder and decoder layers. Their attributes have BART's names, which are the names on disk."""

import importlib
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.attention import CrossAttention, SelfAttention
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.linear import Linear
from fairseq_cmpt.nn.packing import Packing

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "swish": F.silu,
}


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
    """Returns Apex's fused LayerNorm, or None. It looks for the kernel, as PyPI's `apex` is an unrelated package."""
    if find_spec("fused_layer_norm_cuda") is None:
        return None
    return importlib.import_module("apex.normalization.fused_layer_norm").fused_layer_norm_affine


class Layer(nn.Module):
    def __init__(self, config: NetworkConfig, stack: StackConfig) -> None:
        super().__init__()
        self.pre_norm, self.activation = stack.pre_norm, _ACTIVATIONS[config.activation]
        self.self_attn = SelfAttention(config.width, stack.heads, config.attention_dropout)
        self.self_attn_layer_norm = LayerNorm(config.width, config.epsilon)
        self.fc1 = Linear(config.width, stack.feed_forward)
        self.fc2 = Linear(stack.feed_forward, config.width)
        self.final_layer_norm = LayerNorm(config.width, config.epsilon)
        self.dropout = Dropout(config.dropout)
        self.activation_dropout = Dropout(config.activation_dropout)

    def sublayer(self, layer_norm: nn.LayerNorm, alpha: float, x: Tensor, f: Callable, *arguments: object) -> Tensor:
        """`f(x, *arguments)`, with its residual connection and its LayerNorm."""
        if self.pre_norm:
            return self.dropout.added_to(x, f(layer_norm(x), *arguments))
        return layer_norm(self.dropout.added_to(x, f(x, *arguments), alpha))  # DeepNorm, equations 7 and 8

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.activation_dropout(self.activation(self.fc1(x))))


class EncoderLayer(Layer):
    def forward(self, x: Tensor, alpha: float, layout: Packing, wanted: Tensor | None = None) -> Tensor:
        """Applies the layer. With `wanted`, only those tokens go through the feed-forward sublayer and are returned."""
        x = self.sublayer(self.self_attn_layer_norm, alpha, x, self.self_attn, layout, False)
        return self.sublayer(self.final_layer_norm, alpha, x if wanted is None else x[wanted], self.feed_forward)


class DecoderLayer(Layer):
    """Equations 11 to 13, with a DeepNorm around each of the three sublayers."""

    def __init__(self, config: NetworkConfig, stack: StackConfig) -> None:
        super().__init__(config, stack)
        self.encoder_attn = CrossAttention(config.width, stack.heads, config.attention_dropout)
        self.encoder_attn_layer_norm = LayerNorm(config.width, config.epsilon)

    def forward(self, x: Tensor, alpha: float, layout: Packing, source: Tensor, source_layout: Packing) -> Tensor:
        x = self.sublayer(self.self_attn_layer_norm, alpha, x, self.self_attn, layout, True)
        x = self.sublayer(self.encoder_attn_layer_norm, alpha, x, self.encoder_attn, layout, source, source_layout)
        return self.sublayer(self.final_layer_norm, alpha, x, self.feed_forward)

    def step(
        self, x: Tensor, alpha: float, history: Tensor, ancestors: Tensor, source: Tensor, source_bias: Tensor
    ) -> Tensor:
        """`forward` for each hypothesis's newest token. `IncrementalDecoding` explains the arguments."""
        x = self.sublayer(self.self_attn_layer_norm, alpha, x, self.self_attn.step, history, ancestors)
        x = self.sublayer(self.encoder_attn_layer_norm, alpha, x, self.encoder_attn.step, source, source_bias)
        return self.sublayer(self.final_layer_norm, alpha, x, self.feed_forward)
