"""Multi-head attention over packed tokens (equations 11 and 12), for training and for incremental decoding."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.kernels.library import has_kernels
from fairseq_cmpt.nn.kernels.operations import HEAD_WIDTH_MULTIPLE, AttentionPlan, packed_attention
from fairseq_cmpt.nn.linear import Linear
from fairseq_cmpt.nn.packing import Packing


class Attention(nn.Module):
    """The base of both attentions. Projections of one input are fused in memory, and separate in a state dict."""

    fused_name: ClassVar[str]
    fused_parts: ClassVar[tuple[str, ...]]

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = Dropout(dropout)
        self.out_proj = Linear(width, width)
        self.register_state_dict_post_hook(_split_projections)
        self.register_load_state_dict_pre_hook(_fuse_projections)

    def has_kernel(self, x: Tensor) -> bool:
        """True if the compiled kernel, which needs no padding, can train on states like `x`."""
        return x.dtype == torch.float32 and x.shape[1] % (self.heads * HEAD_WIDTH_MULTIPLE) == 0 and has_kernels(x)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        """Returns scaled dot-product attention. Query, key and value are [sentences, heads, length, head width]."""
        if query.device.type != "cpu" or not self.training:
            rate = self.dropout.rate if self.training else 0.0
            return F.scaled_dot_product_attention(query, key, value, bias, dropout_p=rate)
        # On a CPU the fused kernel's backward pass is slower than these products.
        scores = torch.add(bias, query @ key.transpose(2, 3), alpha=query.shape[3] ** -0.5)
        return self.dropout(scores.softmax(3)) @ value

    def attend_in_groups(self, query: Tensor, keys_and_values: Tensor, bias: Tensor) -> Tensor:
        """One step of a search, where a sentence's hypotheses are its queries. Gives [hypotheses, width]."""
        context = F.scaled_dot_product_attention(query, keys_and_values[0], keys_and_values[1], bias)
        return self.out_proj(context.transpose(1, 2).flatten(0, 1).flatten(1))


class SelfAttention(Attention):
    fused_name, fused_parts = "qkv_proj", ("q_proj", "k_proj", "v_proj")

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.qkv_proj = Linear(width, 3 * width)

    def forward(self, x: Tensor, layout: Packing, causal: bool) -> Tensor:
        if self.training and self.has_kernel(x):
            plan = AttentionPlan(self.heads, causal, layout.starts, layout.starts, self.dropout.rate)
            return self.out_proj(packed_attention(plan, self.qkv_proj(x)))
        query, key, value = layout.split_heads(self.qkv_proj(x), 3, self.heads)
        context = self.attend(query, key, value, layout.attention_bias(causal, query.dtype))
        return self.out_proj(layout.merge_heads(context))

    def step(self, x: Tensor, history: Tensor, bias: Tensor) -> Tensor:
        """Attends for one decoding step, and writes the keys and values of `x` into the last slots of `history`."""
        rows, _, group, _ = bias.shape
        projected = self.qkv_proj(x).view(rows, group, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        history[:, :, :, -group:] = projected[1:]
        return self.attend_in_groups(projected[0], history, bias)


class CrossAttention(Attention):
    fused_name, fused_parts = "kv_proj", ("k_proj", "v_proj")

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.q_proj = Linear(width, width)
        self.kv_proj = Linear(width, 2 * width)

    def forward(self, x: Tensor, layout: Packing, source: Tensor, source_layout: Packing) -> Tensor:
        if self.training and self.has_kernel(x):
            plan = AttentionPlan(self.heads, False, layout.starts, source_layout.starts, self.dropout.rate)
            return self.out_proj(packed_attention(plan, self.q_proj(x), self.kv_proj(source)))
        (query,) = layout.split_heads(self.q_proj(x), 1, self.heads)
        key, value = self.keys_and_values(source, source_layout)
        context = self.attend(query, key, value, source_layout.attention_bias(False, query.dtype))
        return self.out_proj(layout.merge_heads(context))

    def keys_and_values(self, source: Tensor, source_layout: Packing) -> tuple[Tensor, ...]:
        return source_layout.split_heads(self.kv_proj(source), 2, self.heads)

    def step(self, x: Tensor, source: Tensor, bias: Tensor) -> Tensor:
        query = self.q_proj(x).view(len(bias), -1, self.heads, source.shape[4]).transpose(1, 2)
        return self.attend_in_groups(query, source, bias)


def _split_projections(module: Attention, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    for kind in ("weight", "bias"):
        parts = state.pop(f"{prefix}{module.fused_name}.{kind}").chunk(len(module.fused_parts))
        for name, part in zip(module.fused_parts, parts, strict=True):
            state[f"{prefix}{name}.{kind}"] = part


def _fuse_projections(module: Attention, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for kind in ("weight", "bias"):
        names = [f"{prefix}{name}.{kind}" for name in module.fused_parts]
        if all(name in state for name in names):
            state[f"{prefix}{module.fused_name}.{kind}"] = torch.cat([state.pop(name) for name in names])
