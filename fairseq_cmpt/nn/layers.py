"""Encoder and decoder layers. Attributes bear BART's names, which are the names on disk."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.kernels.deep_norm import fused_deep_norm
from fairseq_cmpt.kernels.library import serves
from fairseq_cmpt.nn.attention import CrossAttention, SelfAttention
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.layer_norm import LayerNorm
from fairseq_cmpt.nn.linear import Linear
from fairseq_cmpt.nn.packing import Layout

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "swish": F.silu,
}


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
            return x + self.dropout(f(layer_norm(x), *arguments))
        return self.deep_norm(layer_norm, alpha, x, f(x, *arguments))

    def deep_norm(self, layer_norm: nn.LayerNorm, alpha: float, x: Tensor, f_of_x: Tensor) -> Tensor:
        """Equations 7 and 8: LayerNorm(alpha * x + f(x))."""
        if self.training and x.dtype == torch.float32 and serves(x):
            return fused_deep_norm(layer_norm, alpha, x, f_of_x, self.dropout.rate)
        return layer_norm(torch.add(self.dropout(f_of_x), x, alpha=alpha))

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.activation_dropout(self.activation(self.fc1(x))))


class EncoderLayer(Layer):
    def forward(self, x: Tensor, alpha: float, layout: Layout, wanted: Tensor | None = None) -> Tensor:
        """With `wanted`, only those tokens go on past attention."""
        x = self.sublayer(self.self_attn_layer_norm, alpha, x, self.self_attn, layout, False)
        return self.sublayer(self.final_layer_norm, alpha, x if wanted is None else x[wanted], self.feed_forward)


class DecoderLayer(Layer):
    """Equations 11 to 13, with a DeepNorm around each of the three sublayers."""

    def __init__(self, config: NetworkConfig, stack: StackConfig) -> None:
        super().__init__(config, stack)
        self.encoder_attn = CrossAttention(config.width, stack.heads, config.attention_dropout)
        self.encoder_attn_layer_norm = LayerNorm(config.width, config.epsilon)

    def forward(self, x: Tensor, alpha: float, layout: Layout, source: Tensor, source_layout: Layout) -> Tensor:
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
