"""`--arch cmpt_tiny`, `cmpt_small` and `cmpt_base`, with fairseq's usual flags."""

from dataclasses import dataclass, replace
from typing import Any, Optional

from fairseq.models import register_model

from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.wrapper import BuildConfig, build_network
from fairseq_cmpt.nn.config import ARCHITECTURES, NetworkConfig, StackConfig
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.text.tokenizer import Tokenizer

_TINY, _SMALL, _BASE = (ARCHITECTURES[f"cmpt_{size}"] for size in ("tiny", "small", "base"))
_INHERITED_FIELDS = (
    *("epsilon", "activation", "positions", "position_offset", "scales_embeddings", "embedding_norm"),
    *("shares_embeddings", "ties_output", "output_bias", "starts_on_pad"),
)


@dataclass
class BaseConfig(BuildConfig):
    """The paper's model. The config is flat, because fairseq silently ignores the flags of a nested one."""

    encoder_layers: int = _BASE.layers
    decoder_layers: int = _BASE.layers
    encoder_embed_dim: int = _BASE.width
    encoder_ffn_embed_dim: int = _BASE.feed_forward
    encoder_attention_heads: int = _BASE.heads
    decoder_embed_dim: Optional[int] = flag(None, "must equal the encoder's")
    decoder_ffn_embed_dim: Optional[int] = flag(None, "default: the encoder's")
    decoder_attention_heads: Optional[int] = flag(None, "default: the encoder's")
    max_source_positions: Optional[int] = flag(None, "longer sources are split; default: --init-from's, or 256")
    max_target_positions: Optional[int] = flag(None, "the longest translation; default: --init-from's, or 256")
    dropout: float = flag(0.1, "dropout after the embeddings and each sublayer")
    attention_dropout: float = flag(0.0, "dropout of the attention weights")
    activation_dropout: float = flag(0.0, "dropout inside the feed-forward sublayer")


@dataclass
class SmallConfig(BaseConfig):
    encoder_layers: int = _SMALL.layers
    decoder_layers: int = _SMALL.layers
    encoder_ffn_embed_dim: int = _SMALL.feed_forward


@dataclass
class TinyConfig(BaseConfig):
    encoder_layers: int = _TINY.layers
    decoder_layers: int = _TINY.layers
    encoder_embed_dim: int = _TINY.width
    encoder_ffn_embed_dim: int = _TINY.feed_forward
    encoder_attention_heads: int = _TINY.heads


def network_config(flags: BaseConfig, tokenizer: Tokenizer, start: NetworkConfig | None = None) -> NetworkConfig:
    """Returns the network config for `flags`. What no flag names is taken from `start`, the starting model's."""
    if flags.decoder_embed_dim not in (None, flags.encoder_embed_dim):
        raise UserError("--decoder-embed-dim must equal --encoder-embed-dim, because the embeddings are shared")
    feed_forward, heads = flags.encoder_ffn_embed_dim, flags.encoder_attention_heads
    positions = {name: stack.max_positions for name, stack in (start.stacks if start else {}).items()}
    source_positions = flags.max_source_positions or positions.get("encoder", StackConfig.max_positions)
    config = NetworkConfig(
        len(tokenizer),
        width=flags.encoder_embed_dim,
        encoder=StackConfig(flags.encoder_layers, feed_forward, heads, source_positions),
        decoder=StackConfig(
            flags.decoder_layers,
            flags.decoder_ffn_embed_dim or feed_forward,
            flags.decoder_attention_heads or heads,
            flags.max_target_positions or positions.get("decoder", StackConfig.max_positions),
        ),
        dropout=flags.dropout,
        attention_dropout=flags.attention_dropout,
        activation_dropout=flags.activation_dropout,
        deepnorm=not flags.no_deepnorm,
        pad=tokenizer.pad,
    )
    if start is None:
        return config
    return replace(
        config,
        encoder=replace(config.encoder, pre_norm=start.encoder.pre_norm),
        decoder=replace(config.decoder, pre_norm=start.decoder.pre_norm),
        deepnorm=config.deepnorm and not start.encoder.pre_norm,
        mask_decoder=start.mask_decoder or config.mask_decoder,
        **{name: getattr(start, name) for name in _INHERITED_FIELDS},
    )


# Each is a model with a config of its own, so that Hydra's `model=cmpt_tiny` gets the sizes too.
@register_model("cmpt_base", dataclass=BaseConfig)
class CMPTBase(CMPTModel):
    @classmethod
    def build_model(cls, cfg: BaseConfig, task: Any) -> CMPTModel:
        if not hasattr(task, "decoder_loss"):
            raise UserError("this --arch needs --task cmpt_translation or cmpt_denoising; the others take cmpt_encoder")
        config = network_config(cfg, task.tokenizer, task.start and task.start.config)
        return cls(build_network(config, cfg, task), task.target_dictionary)


@register_model("cmpt_small", dataclass=SmallConfig)
class CMPTSmall(CMPTBase):
    pass


@register_model("cmpt_tiny", dataclass=TinyConfig)
class CMPTTiny(CMPTBase):
    pass
