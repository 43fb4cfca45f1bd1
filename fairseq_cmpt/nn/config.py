"""The network's shape, and the DeepNorm constants that follow from it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fairseq_cmpt.support.errors import UserError


@dataclass(frozen=True)
class StackConfig:
    layers: int
    feed_forward: int
    heads: int
    max_positions: int = 256
    pre_norm: bool = False  # each sublayer normalises what it reads, and the stack ends in a LayerNorm


class Architecture(NamedTuple):
    layers: int  # in each stack
    width: int
    feed_forward: int
    heads: int


ARCHITECTURES = {
    "cmpt_tiny": Architecture(4, 128, 256, 4),
    "cmpt_small": Architecture(6, 256, 1024, 8),
    "cmpt_base": Architecture(128, 256, 512, 8),
}
MOST_HEAD_LR_FACTOR = 1000  # how much faster than the rest its tagging and NLI heads may learn
NO_DECODER = StackConfig(layers=0, feed_forward=0, heads=0, max_positions=0)
# The weights that have a row for each id. A network has those that its config asks for.
VOCABULARY_TABLES = (
    "shared.weight",
    "target_embedding.weight",
    "output_projection.weight",
    "output_bias",
    "mask_decoder.bias",
)


@dataclass(frozen=True)
class NetworkConfig:
    """The shape of a network, whether CMPT or an imported family. The defaults are CMPT's."""

    vocabulary_size: int
    width: int
    encoder: StackConfig
    decoder: StackConfig
    dropout: float = 0.1
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    deepnorm: bool = True  # without it alpha and beta are 1: a plain post-LayerNorm Transformer
    epsilon: float = 1e-5
    position_offset: int = 2
    pad: int = field(kw_only=True)  # the tokenizer's padding id
    token_types: int = 0  # BERT marks a pair's second sentence
    mask_decoder: str | None = "linear"  # or "bert", with a GELU and a LayerNorm
    classes: dict[str, int] = field(default_factory=dict)  # the number of classes of each tagging or NLI head
    points_at_parents: bool = False  # else the parent head has a class for each piece, as in the paper
    activation: str = "gelu"  # or "gelu_tanh", "relu" or "swish"
    positions: str = "learned"  # or fixed sinusoids: "fairseq" or "marian", whose frequencies differ
    scales_embeddings: bool = False  # by the square root of the width
    embedding_norm: bool = True
    shares_embeddings: bool = True  # else the decoder has its own `target_embedding`
    ties_output: bool = True  # else the logits come from a separate `output_projection`
    output_bias: bool = False
    starts_on_pad: bool = False  # as Marian's decoder does, so its first position is never padding

    def __post_init__(self) -> None:
        for name, stack in self.stacks.items():
            if stack.layers < 1 or stack.max_positions < 8:
                raise UserError(f"the {name} needs at least 1 layer and 8 positions")
            if stack.heads < 1 or self.width % stack.heads:
                raise UserError(f"--{name}-attention-heads {stack.heads} must divide the width, {self.width}")
        if not all(0 <= rate < 1 for rate in (self.dropout, self.attention_dropout, self.activation_dropout)):
            raise UserError("a dropout rate must be at least 0 and under 1")

    def differences(self, new: "NetworkConfig") -> list[str]:
        """Lists the settings of `new` that would change the meaning of the weights. Dropout is not one."""
        ours, theirs = self._by_name(), new._by_name()
        changed = (name for name in ours if ours[name] != theirs.get(name) and not name.endswith("dropout"))
        return [f"{name} was {ours[name]}, not {theirs.get(name)}" for name in changed]

    def _by_name(self) -> dict[str, object]:
        sizes = {f"{name} {size}": value for name, stack in self.stacks.items() for size, value in vars(stack).items()}
        return sizes | {name: value for name, value in vars(self).items() if not isinstance(value, StackConfig)}

    @property
    def embedding_scale(self) -> float:
        return self.width**0.5 if self.scales_embeddings else 1.0

    @property
    def target_table(self) -> str:
        """The name of the embedding that the decoder reads."""
        return "shared.weight" if self.shares_embeddings else "target_embedding.weight"

    @property
    def output_table(self) -> str:
        """The name of the weight that turns the decoder's states into logits."""
        return self.target_table if self.ties_output else "output_projection.weight"

    @property
    def has_decoder(self) -> bool:
        return self.decoder != NO_DECODER

    @property
    def stacks(self) -> dict[str, StackConfig]:
        return {"encoder": self.encoder} | ({"decoder": self.decoder} if self.has_decoder else {})


@dataclass(frozen=True)
class DeepNorm:
    alpha: float = 1.0  # the weight of the residual
    beta: float = 1.0  # the gain of the initial weights


def deepnorm_constants(encoder_layers: int, decoder_layers: int) -> tuple[DeepNorm, DeepNorm]:
    """Equations 2 and 3, for the encoder and the decoder. An encoder alone has DeepNet's own constants."""
    if decoder_layers == 0:
        return DeepNorm(alpha=(2 * encoder_layers) ** (1 / 4), beta=(8 * encoder_layers) ** (-1 / 4)), DeepNorm()
    depth = (encoder_layers**4 * decoder_layers) ** (1 / 16)
    return (
        DeepNorm(alpha=0.81 * depth, beta=0.87 / depth),
        DeepNorm(alpha=(3 * decoder_layers) ** (1 / 4), beta=(12 * decoder_layers) ** (-1 / 4)),
    )
