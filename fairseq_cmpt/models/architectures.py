"""`--arch cmpt_tiny`, `cmpt_small`, `cmpt_base`, and `cmpt_encoder` for tagging and NLI, with fairseq's flags."""

from dataclasses import dataclass, replace
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.models import register_model

from fairseq_cmpt.models.cmpt import CMPTModel, NetworkModel
from fairseq_cmpt.nn.config import ARCHITECTURES, NO_DECODER, NetworkConfig, StackConfig
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.text.tokenizer import Tokenizer

ParentHead: Any = ChoiceEnum(["pointer", "pieces"])
_TINY, _SMALL, _BASE = (ARCHITECTURES[f"cmpt_{size}"] for size in ("tiny", "small", "base"))
_INHERITED_FIELDS = (
    *("epsilon", "activation", "positions", "position_offset", "scales_embeddings", "embedding_norm"),
    *("shares_embeddings", "ties_output", "output_bias", "starts_on_pad"),
)
_FROM_SCRATCH = NetworkConfig(0, 256, StackConfig(layers=6, feed_forward=1024, heads=8), NO_DECODER, pad=0)


@dataclass
class BuildConfig(FairseqDataclass):
    no_deepnorm: bool = flag(False, "alpha = beta = 1: a plain post-LayerNorm Transformer")
    parent_head: Optional[ParentHead] = flag(
        None, "pointer (the default) chooses among a sentence's pieces; the paper's has a class for each piece"
    )
    checkpoint_activations: bool = flag(False, "recompute each layer in the backward pass, to save memory")
    compile_layers: bool = flag(False, "torch.compile one layer and reuse it, for fewer kernel launches")
    cuda_graphs: bool = flag(False, "on a GPU, record one layer for each batch and replay it; for deep, narrow models")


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


@dataclass
class EncoderConfig(BuildConfig):
    """The encoder alone. Each default is that of `--init-from`, or else that of `cmpt_small`."""

    encoder_layers: Optional[int] = flag(None, "keep this many of the starting model's first layers")
    encoder_embed_dim: Optional[int] = None
    encoder_ffn_embed_dim: Optional[int] = None
    encoder_attention_heads: Optional[int] = None
    max_source_positions: Optional[int] = flag(None, "longer text is cut")
    dropout: Optional[float] = None
    attention_dropout: Optional[float] = None
    activation_dropout: Optional[float] = None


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
        return cls(_build_network(config, cfg, task), task.target_dictionary)


@register_model("cmpt_small", dataclass=SmallConfig)
class CMPTSmall(CMPTBase):
    pass


@register_model("cmpt_tiny", dataclass=TinyConfig)
class CMPTTiny(CMPTBase):
    pass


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
        return cls(_build_network(config, cfg, task), task.tokenizer)

    def max_positions(self) -> int:
        return self.model.config.encoder.max_positions


def _build_network(config: NetworkConfig, flags: BuildConfig, task: Any) -> Network:
    """Builds the network, with a head for each of the task's label sets."""
    if flags.cuda_graphs and flags.compile_layers:
        raise UserError("--cuda-graphs cannot record what --compile-layers compiles; drop one of them")
    classes = {head: len(labels) for head, labels in task.labels.items()}
    network = Network(replace(config, classes=classes, points_at_parents="parent" in classes and _points(flags, task)))
    for stack in network.stacks:
        stack.checkpoint_activations = flags.checkpoint_activations
        stack.cuda_graphs = flags.cuda_graphs
        if flags.compile_layers:
            stack.compile_layers()
    return network


def _points(flags: BuildConfig, task: Any) -> bool:
    if flags.parent_head is None and task.start and "parent" in task.start.labels:
        return task.start.config.points_at_parents
    return str(flags.parent_head) != "pieces"


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
