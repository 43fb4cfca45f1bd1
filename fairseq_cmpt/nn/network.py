"""CMPT: one encoder, and its mask, autoregressive and similarity decoders."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.config import DeepNorm, NetworkConfig, deepnorm_constants
from fairseq_cmpt.nn.packing import Layout
from fairseq_cmpt.nn.stacks import Decoder, Encoded, Encoder, Stack
from fairseq_cmpt.text.vocabulary import PAD


class MaskDecoder(nn.Module):
    """Equation 9, read as Linear(width, width), then the tied embedding plus `bias`."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width)
        self.bias = nn.Parameter(torch.zeros(config.vocabulary_size))

    def forward(self, masked_states: Tensor) -> Tensor:
        return self.dense(masked_states)


class SimilarityDecoder(nn.Module):
    """Equation 10: a sentence's vector, from the state of its `<s>`."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width)

    def forward(self, encoded: Encoded) -> Tensor:
        return self.dense(encoded.states[encoded.layout.first_tokens()])


class Network(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        of_encoder, of_decoder = DeepNorm(), DeepNorm()
        if config.deepnorm:
            of_encoder, of_decoder = deepnorm_constants(config.encoder.layers, config.decoder.layers)
        self.shared = nn.Embedding(config.vocabulary_size, config.width)
        self.encoder = Encoder(config, config.encoder, of_encoder.alpha)
        self.decoder = Decoder(config, config.decoder, of_decoder.alpha)
        self.mask_decoder = MaskDecoder(config)
        self.similarity_decoder = SimilarityDecoder(config)
        self._initialize(of_encoder.beta, of_decoder.beta)

    def encode(self, tokens: Tensor) -> Encoded:
        """`tokens` is [sentences, length], each `<s> ... </s>`."""
        layout = Layout(tokens != PAD)
        return Encoded(self.encoder(self.shared(layout.pack(tokens)), layout), layout)

    def decode(self, previous_tokens: Tensor, source: Encoded) -> Encoded:
        """`previous_tokens` is [sentences, length], each starting with its language's tag."""
        layout = Layout(previous_tokens != PAD)
        return Encoded(self.decoder(self.shared(layout.pack(previous_tokens)), layout, *source), layout)

    def logits(self, decoder_states: Tensor) -> Tensor:
        return F.linear(decoder_states, self.shared.weight)

    def _initialize(self, encoder_beta: float, decoder_beta: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
            elif isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=self.config.width**-0.5)
        for head in (self.mask_decoder, self.similarity_decoder):
            nn.init.xavier_normal_(head.dense.weight)
        _initialize_layers(self.encoder, encoder_beta)
        _initialize_layers(self.decoder, decoder_beta)


def _initialize_layers(stack: Stack, beta: float) -> None:
    """Equations 4 to 6: Xavier-normal with gain beta, but gain 1 for queries and keys, as in DeepNet."""
    gains = {"q_proj": 1.0, "k_proj": 1.0, "v_proj": beta, "out_proj": beta, "fc1": beta, "fc2": beta}
    # The state dict shows fused projections as their parts, each with its own fan-out.
    for name, weight in stack.layers.state_dict().items():
        if weight.dim() == 2:
            nn.init.xavier_normal_(weight, gains[name.split(".")[-2]])
