"""The bidirectional encoder and the autoregressive decoder."""

from math import log
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.nn.cuda_graphs import replay_layers
from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.layers import DecoderLayer, EncoderLayer, Layer
from fairseq_cmpt.nn.packing import Packing
from fairseq_cmpt.nn.roles import WeightRole


class Encoded(NamedTuple):
    states: Tensor  # [tokens, width]
    layout: Packing

    def first_states(self) -> Tensor:
        """Returns the state of each sentence's `<s>`, as [sentences, width]."""
        return self.states[self.layout.first_tokens()]

    def first_sentences(self, count: int) -> "Encoded":
        layout = Packing(self.layout.is_token[:count])
        return Encoded(self.states[: len(layout.slots)], layout)


class Sinusoids(nn.Module):
    """Positions that are never trained. They are stored like learned ones, so that every engine reads them alike."""

    weight: Tensor

    def __init__(self, count: int, width: int, kind: str) -> None:
        super().__init__()
        half = width // 2
        if kind == "fairseq":  # in float32, because its models were trained on that rounding
            angles = torch.arange(count)[:, None] * torch.exp(torch.arange(half) * -(log(10000) / (half - 1)))
        else:
            angles = torch.arange(count)[:, None] / 10000 ** (torch.arange(half, dtype=torch.float64) / half)
        self.register_buffer("weight", torch.cat([angles.sin(), angles.cos()], 1).float())

    def forward(self, positions: Tensor) -> Tensor:
        return self.weight[positions]


class Stack(nn.Module):
    """An encoder's or decoder's layers. Alpha is stored with the weights, as they only work under their own."""

    layer_type: ClassVar[type[Layer]]

    def __init__(self, config: NetworkConfig, stack: StackConfig, alpha: float) -> None:
        super().__init__()
        self.alpha = alpha
        self.checkpoint_activations = False
        self.cuda_graphs = False
        self.position_offset, self.embedding_scale = config.position_offset, config.embedding_scale
        size = stack.max_positions + config.position_offset, config.width
        self.embed_positions: nn.Embedding | Sinusoids = (
            nn.Embedding(*size) if config.positions == "learned" else Sinusoids(*size, config.positions)
        )
        self.layernorm_embedding = (
            nn.LayerNorm(config.width, config.epsilon) if config.embedding_norm else nn.Identity()
        )
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(self.layer_type(config, stack) for _ in range(stack.layers))
        self.layer_norm = nn.LayerNorm(config.width, config.epsilon) if stack.pre_norm else nn.Identity()
        for number, layer in enumerate(self.layers, 1):
            for weight in layer.parameters():
                WeightRole(is_layer_matrix=weight.dim() == 2, layer=number).give_to(weight)
        for weight in self.layer_norm.parameters():
            WeightRole(layer=stack.layers).give_to(weight)
        self.register_state_dict_post_hook(_store_alpha)
        self.register_load_state_dict_pre_hook(_restore_alpha)

    def embed(self, embedded_tokens: Tensor, positions: Tensor) -> Tensor:
        x = torch.add(
            self.embed_positions(positions + self.position_offset), embedded_tokens, alpha=self.embedding_scale
        )
        return self.dropout(self.layernorm_embedding(x))

    def compile_layers(self, **options: Any) -> None:
        """Compiles the layers, which share one graph. The first stays eager, and fills the layout's caches."""
        for layer in list(self.layers)[1:]:
            layer.compile(dynamic=True, **options)

    def forward(self, embedded_tokens: Tensor, layout: Packing, *source: Tensor | Packing, **of_last: Any) -> Tensor:
        x, layers = self.embed(embedded_tokens, layout.positions), list(self.layers)
        if self.cuda_graphs and self.training and x.is_cuda and torch.is_grad_enabled() and len(layers) > 2:
            x, layers = replay_layers(layers[:-1], x, self.alpha, layout, *source), layers[-1:]
        for layer in layers:
            options = of_last if layer is layers[-1] else {}
            if self.checkpoint_activations and self.training:
                x = checkpoint(layer, x, self.alpha, layout, *source, use_reentrant=False, **options)
            else:
                x = layer(x, self.alpha, layout, *source, **options)
        return self.layer_norm(x)


class Encoder(Stack):
    layer_type = EncoderLayer


class Decoder(Stack):
    layer_type = DecoderLayer


# Alpha is no buffer, because .half() would round it, and reading it would stall a GPU.
def _store_alpha(stack: Stack, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    state[prefix + "alpha"] = torch.tensor(stack.alpha, dtype=torch.float64)


def _restore_alpha(
    stack: Stack,
    state: dict[str, Tensor],
    prefix: str,
    _metadata: Any,
    _strict: bool,
    missing: list[str],
    *_: Any,
) -> None:
    if prefix + "alpha" in state:
        stack.alpha = state.pop(prefix + "alpha").item()
    else:
        missing.append(prefix + "alpha")
