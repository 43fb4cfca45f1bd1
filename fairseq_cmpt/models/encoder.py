"""`--arch cmpt_encoder`: the encoder alone, for tagging and NLI. It takes its shape from `--init-from`."""

from dataclasses import dataclass, replace
from typing import Any, Optional

from fairseq.models import register_model

from fairseq_cmpt.models.wrapper import BuildConfig, NetworkModel, build_network
from fairseq_cmpt.nn.config import NO_DECODER, NetworkConfig, StackConfig
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag

_FROM_SCRATCH = NetworkConfig(0, 256, StackConfig(layers=6, feed_forward=1024, heads=8), NO_DECODER, pad=0)


@dataclass
class EncoderConfig(BuildConfig):
    """Each default is the starting model's, or else that of `cmpt_small`."""

    encoder_layers: Optional[int] = flag(None, "keep this many of the starting model's first layers")
    encoder_embed_dim: Optional[int] = None
    encoder_ffn_embed_dim: Optional[int] = None
    encoder_attention_heads: Optional[int] = None
    max_source_positions: Optional[int] = flag(None, "longer text is cut")
    dropout: Optional[float] = None
    attention_dropout: Optional[float] = None
    activation_dropout: Optional[float] = None


@register_model("cmpt_encoder", dataclass=EncoderConfig)
class EncoderModel(NetworkModel):
    @classmethod
    def build_model(cls, cfg: EncoderConfig, task: Any) -> NetworkModel:
        if hasattr(task, "decoder_loss") or not hasattr(task, "labels"):
            raise UserError("--arch cmpt_encoder needs --task cmpt_tagging or cmpt_nli")
        start = task.start.config if task.start else _FROM_SCRATCH
        sizes = _given(
            layers=cfg.encoder_layers,
            feed_forward=cfg.encoder_ffn_embed_dim,
            heads=cfg.encoder_attention_heads,
            max_positions=cfg.max_source_positions,
        )
        settings = _given(
            width=cfg.encoder_embed_dim,
            dropout=cfg.dropout,
            attention_dropout=cfg.attention_dropout,
            activation_dropout=cfg.activation_dropout,
        )
        config = replace(
            start,
            vocabulary_size=len(task.tokenizer),
            pad=task.tokenizer.pad,
            encoder=replace(start.encoder, **sizes),
            decoder=NO_DECODER,
            mask_decoder=None,
            deepnorm=start.deepnorm and not cfg.no_deepnorm,
            **settings,
        )
        return cls(build_network(config, cfg, task), task.tokenizer)

    def max_positions(self) -> int:
        return self.model.config.encoder.max_positions


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
