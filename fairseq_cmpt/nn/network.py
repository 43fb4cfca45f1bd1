"""CMPT: one encoder, its mask, autoregressive and similarity decoders, and heads that label its states."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.config import DeepNorm, NetworkConfig, deepnorm_constants
from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.heads import build_head, initialize_head
from fairseq_cmpt.nn.linear import linear
from fairseq_cmpt.nn.packing import Packing
from fairseq_cmpt.nn.stacks import Decoder, Encoded, Encoder, Stack


class MaskDecoder(nn.Module):
    """Equation 9, read as Linear(width, width), then the tied embedding plus `bias`."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width)
        self.layer_norm = nn.LayerNorm(config.width, config.epsilon) if config.mask_decoder == "bert" else None
        self.bias = nn.Parameter(torch.zeros(config.vocabulary_size))

    def forward(self, masked_states: Tensor) -> Tensor:
        states = self.dense(masked_states)
        return states if self.layer_norm is None else self.layer_norm(F.gelu(states))


class SimilarityDecoder(nn.Module):
    """Equation 10: a sentence's vector, from the state of its `<s>`."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width)

    def forward(self, encoded: Encoded) -> Tensor:
        return self.dense(encoded.first_states())


class Network(nn.Module):
    """The encoder, and the decoders and heads that the config asks for. A decoder brings the similarity decoder."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        of_encoder, of_decoder = DeepNorm(), DeepNorm()
        if config.deepnorm:
            of_encoder, of_decoder = deepnorm_constants(config.encoder.layers, config.decoder.layers)
        self.shared = nn.Embedding(config.vocabulary_size, config.width)
        if config.has_decoder and not config.shares_embeddings:
            self.target_embedding = nn.Embedding(config.vocabulary_size, config.width)
        if config.has_decoder and not config.ties_output:
            self.output_projection = nn.Embedding(config.vocabulary_size, config.width)
        has_bias = config.has_decoder and config.output_bias
        self.output_bias = nn.Parameter(torch.zeros(config.vocabulary_size)) if has_bias else None
        if config.token_types:
            self.token_types = nn.Embedding(config.token_types, config.width)
        self.encoder = Encoder(config, config.encoder, of_encoder.alpha)
        if config.has_decoder:
            self.decoder = Decoder(config, config.decoder, of_decoder.alpha)
        if config.mask_decoder:
            self.mask_decoder = MaskDecoder(config)
        if config.has_decoder:
            self.similarity_decoder = SimilarityDecoder(config)
        self.heads = nn.ModuleDict({name: build_head(name, config) for name in config.classes})
        self._initialize(of_encoder.beta, of_decoder.beta)

    @property
    def stacks(self) -> list[Stack]:
        return [part for part in self.children() if isinstance(part, Stack)]

    @property
    def decoder_embedding(self) -> nn.Embedding:
        return self.shared if self.config.shares_embeddings else self.target_embedding

    @property
    def output_weight(self) -> Tensor:
        """[vocabulary, width]. With `output_bias`, it turns the decoder's states into logits."""
        return (self.decoder_embedding if self.config.ties_output else self.output_projection).weight

    def set_dropout(self, rate: float) -> None:
        """Sets the dropout after the embeddings and each sublayer. The config keeps its original rate."""
        for stack in self.stacks:
            for part in (stack, *stack.layers):
                cast(Dropout, part.dropout).rate = rate

    def encode(self, tokens: Tensor, types: Tensor | None = None) -> Encoded:
        """Encodes `tokens`, [sentences, length] with special tokens. `types` is 1 in a pair's second sentence."""
        layout = Packing(tokens != self.config.pad)
        return Encoded(self.encoder(self._embed(tokens, types, layout), layout), layout)

    def decode(self, previous_tokens: Tensor, source: Encoded) -> Encoded:
        """Returns the decoder's states for `previous_tokens`, [sentences, length] with special tokens."""
        is_token = previous_tokens != self.config.pad
        if self.config.starts_on_pad:
            is_token[:, 0] = True
        layout = Packing(is_token)
        return Encoded(self.decoder(self.decoder_embedding(layout.pack(previous_tokens)), layout, *source), layout)

    def logits(self, decoder_states: Tensor) -> Tensor:
        return linear(decoder_states, self.output_weight, self.output_bias)

    def mask_logits(self, masked_states: Tensor) -> Tensor:
        return linear(self.mask_decoder(masked_states), self.shared.weight, self.mask_decoder.bias)

    def classify(self, head: str, pairs: Tensor, types: Tensor) -> Tensor:
        """Each pair's logits under `head`, from its first position."""
        layout = Packing(pairs != self.config.pad)
        return self.heads[head](self.encoder(self._embed(pairs, types, layout), layout, wanted=layout.first_tokens()))

    def _embed(self, tokens: Tensor, types: Tensor | None, layout: Packing) -> Tensor:
        embedded = self.shared(layout.pack(tokens))
        if not self.config.token_types:
            return embedded
        return embedded + (self.token_types.weight[0] if types is None else self.token_types(layout.pack(types)))

    def _initialize(self, *betas: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
            elif isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=self.config.width**-0.5)
        for part in self.children():
            if isinstance(part, MaskDecoder | SimilarityDecoder):
                nn.init.xavier_normal_(part.dense.weight)
        for stack, beta in zip(self.stacks, betas, strict=False):
            _initialize_layers(stack, beta)
        for head in self.heads.values():
            initialize_head(cast(nn.Linear, head))


def _initialize_layers(stack: Stack, beta: float) -> None:
    """Equations 4 to 6: Xavier-normal with gain beta, but gain 1 for queries and keys, as in DeepNet."""
    gains = {"q_proj": 1.0, "k_proj": 1.0, "v_proj": beta, "out_proj": beta, "fc1": beta, "fc2": beta}
    # The state dict shows fused projections as their parts, each with its own fan-out.
    for name, weight in stack.layers.state_dict().items():
        if weight.dim() == 2:
            nn.init.xavier_normal_(weight, gains[name.split(".")[-2]])
