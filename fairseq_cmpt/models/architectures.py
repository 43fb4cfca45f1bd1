"""`--arch cmpt_tiny`, `cmpt_small` and `cmpt_base`, with fairseq's usual flags."""

from dataclasses import dataclass, replace
from typing import Any, Optional

from fairseq.models import register_model

from fairseq_cmpt.models.building import BuildConfig, build_network
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.flags import flag
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.support.errors import UserError


@dataclass
class BaseConfig(BuildConfig):
    """The paper's model. Flat, because fairseq silently ignores the flags of a nested config."""

    encoder_layers: int = 128
    decoder_layers: int = 128
    encoder_embed_dim: int = 256
    encoder_ffn_embed_dim: int = 512
    encoder_attention_heads: int = 8
    decoder_embed_dim: Optional[int] = flag(None, "must equal the encoder's")
    decoder_ffn_embed_dim: Optional[int] = flag(None, "default: the encoder's")
    decoder_attention_heads: Optional[int] = flag(None, "default: the encoder's")
    max_source_positions: int = flag(256, "longer sources are skipped in training, and split in translation")
    max_target_positions: int = flag(256, "the longest translation")
    dropout: float = flag(0.1, "after the embeddings and each sublayer")
    attention_dropout: float = flag(0.0, "of attention weights")
    activation_dropout: float = flag(0.0, "inside the feed-forward sublayer")
    share_all_embeddings: bool = flag(False, "accepted and ignored: embeddings are always shared")


@dataclass
class SmallConfig(BaseConfig):
    encoder_layers: int = 6
    decoder_layers: int = 6
    encoder_ffn_embed_dim: int = 1024


@dataclass
class TinyConfig(BaseConfig):
    encoder_layers: int = 4
    decoder_layers: int = 4
    encoder_embed_dim: int = 128
    encoder_ffn_embed_dim: int = 256
    encoder_attention_heads: int = 4


def network_config(flags: BaseConfig, vocabulary_size: int) -> NetworkConfig:
    if flags.decoder_embed_dim not in (None, flags.encoder_embed_dim):
        raise UserError("--decoder-embed-dim must equal --encoder-embed-dim, because the embeddings are shared")
    feed_forward, heads = flags.encoder_ffn_embed_dim, flags.encoder_attention_heads
    return NetworkConfig(
        vocabulary_size,
        width=flags.encoder_embed_dim,
        encoder=StackConfig(flags.encoder_layers, feed_forward, heads, flags.max_source_positions),
        decoder=StackConfig(
            flags.decoder_layers,
            flags.decoder_ffn_embed_dim or feed_forward,
            flags.decoder_attention_heads or heads,
            flags.max_target_positions,
        ),
        dropout=flags.dropout,
        attention_dropout=flags.attention_dropout,
        activation_dropout=flags.activation_dropout,
        deepnorm=not flags.no_deepnorm,
    )


# Each is a model with a config of its own, so that Hydra's `model=cmpt_tiny` gets the sizes too.
@register_model("cmpt_base", dataclass=BaseConfig)
class CMPTBase(CMPTModel):
    @classmethod
    def build_model(cls, cfg: BaseConfig, task: Any) -> CMPTModel:
        if not hasattr(task, "decoder_loss"):
            raise UserError("this --arch needs --task cmpt_translation or cmpt_denoising; the others take cmpt_encoder")
        config = network_config(cfg, len(task.tokenizer))
        if task.start:  # what an imported model has of its own, and no flag names
            theirs = task.start.config
            config = replace(config, epsilon=theirs.epsilon, mask_decoder=theirs.mask_decoder or config.mask_decoder)
        return cls(build_network(config, cfg, task), task.target_dictionary)


@register_model("cmpt_small", dataclass=SmallConfig)
class CMPTSmall(CMPTBase):
    pass


@register_model("cmpt_tiny", dataclass=TinyConfig)
class CMPTTiny(CMPTBase):
    pass
