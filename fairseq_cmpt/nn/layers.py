"""Encoder and decoder layers. Attributes bear BART's names, which are the names on disk."""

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


class Layer(nn.Module):
    def __init__(self, config: NetworkConfig, stack: StackConfig) -> None:
        super().__init__()
        self.self_attn = SelfAttention(config.width, stack.heads, config.attention_dropout)
        self.self_attn_layer_norm = LayerNorm(config.width, config.epsilon)
        self.fc1 = Linear(config.width, stack.feed_forward)
        self.fc2 = Linear(stack.feed_forward, config.width)
        self.final_layer_norm = LayerNorm(config.width, config.epsilon)
        self.dropout = Dropout(config.dropout)
        self.activation_dropout = Dropout(config.activation_dropout)

    def deep_norm(self, layer_norm: nn.LayerNorm, alpha: float, x: Tensor, f_of_x: Tensor) -> Tensor:
        """Equations 7 and 8: LayerNorm(alpha * x + f(x))."""
        if self.training and x.dtype == torch.float32 and serves(x):
            return fused_deep_norm(layer_norm, alpha, x, f_of_x, self.dropout.rate)
        return layer_norm(torch.add(self.dropout(f_of_x), x, alpha=alpha))

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.activation_dropout(F.gelu(self.fc1(x))))


class EncoderLayer(Layer):
    def forward(self, x: Tensor, alpha: float, layout: Layout, wanted: Tensor | None = None) -> Tensor:
        """With `wanted`, only those tokens go on past attention."""
        context = self.self_attn(x, layout, causal=False)
        if wanted is not None:
            x, context = x[wanted], context[wanted]
        x = self.deep_norm(self.self_attn_layer_norm, alpha, x, context)
        return self.deep_norm(self.final_layer_norm, alpha, x, self.feed_forward(x))


class DecoderLayer(Layer):
    """Equations 11 to 13, with a DeepNorm around each of the three sublayers."""

    def __init__(self, config: NetworkConfig, stack: StackConfig) -> None:
        super().__init__(config, stack)
        self.encoder_attn = CrossAttention(config.width, stack.heads, config.attention_dropout)
        self.encoder_attn_layer_norm = LayerNorm(config.width, config.epsilon)

    def forward(self, x: Tensor, alpha: float, layout: Layout, source: Tensor, source_layout: Layout) -> Tensor:
        x = self.deep_norm(self.self_attn_layer_norm, alpha, x, self.self_attn(x, layout, causal=True))
        context = self.encoder_attn(x, layout, source, source_layout)
        x = self.deep_norm(self.encoder_attn_layer_norm, alpha, x, context)
        return self.deep_norm(self.final_layer_norm, alpha, x, self.feed_forward(x))

    def step(
        self, x: Tensor, alpha: float, history: Tensor, ancestors: Tensor, source: Tensor, source_bias: Tensor
    ) -> Tensor:
        """`forward` for each hypothesis's newest token. `IncrementalDecoding` explains the arguments."""
        x = self.deep_norm(self.self_attn_layer_norm, alpha, x, self.self_attn.step(x, history, ancestors))
        x = self.deep_norm(self.encoder_attn_layer_norm, alpha, x, self.encoder_attn.step(x, source, source_bias))
        return self.deep_norm(self.final_layer_norm, alpha, x, self.feed_forward(x))
