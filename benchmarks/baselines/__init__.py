"""A `--user-dir` that trains other models on our very batches: fairseq's Transformer, BART and BERT."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.criterions import register_criterion
from fairseq.criterions.cross_entropy import CrossEntropyCriterion
from fairseq.models import BaseFairseqModel, register_model
from fairseq.tasks import FairseqTask, register_task
from torch.nn import functional as F

from fairseq_cmpt.criterions.joint import JointConfig
from fairseq_cmpt.models.architectures import BaseConfig
from fairseq_cmpt.models.encoder import EncoderConfig
from fairseq_cmpt.nli.task import CMPTNLITask
from fairseq_cmpt.tasks.base import TaskConfig
from fairseq_cmpt.tasks.translation import CMPTTranslationTask, TranslationConfig
from fairseq_cmpt.text.tokenizer import Tokenizer


@register_task("baseline_translation", dataclass=TranslationConfig)
class BaselineTask(CMPTTranslationTask):
    """Our data, and stock fairseq's way with any model."""

    build_model = FairseqTask.build_model
    state_dict = FairseqTask.state_dict
    load_state_dict = FairseqTask.load_state_dict
    build_generator = FairseqTask.build_generator
    inference_step = FairseqTask.inference_step

    @classmethod
    def add_args(cls, parser: Any) -> None:
        super().add_args(parser)
        parser.set_defaults(max_len_b=200)


@dataclass
class BartConfig(BaseConfig):
    attention: str = "sdpa"


@register_model("baseline_bart", dataclass=BartConfig)
class Bart(BaseFairseqModel):
    @classmethod
    def build_model(cls, cfg: BartConfig, task: Any) -> "Bart":
        import transformers

        sizes = {"layers": cfg.encoder_layers, "ffn_dim": cfg.encoder_ffn_embed_dim}
        sizes["attention_heads"] = cfg.encoder_attention_heads
        config = transformers.BartConfig(
            vocab_size=len(task.tokenizer),
            d_model=cfg.encoder_embed_dim,
            dropout=cfg.dropout,
            use_cache=False,
            attn_implementation=cfg.attention,
            **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
        )
        model = cls()
        model.bart = transformers.BartForConditionalGeneration(config)
        return model

    def forward(self, src_tokens: torch.Tensor, prev_output_tokens: torch.Tensor, **_: Any) -> torch.Tensor:
        return self.bart(src_tokens, src_tokens != Tokenizer.pad, prev_output_tokens).logits


@register_criterion("baseline_bart_loss", dataclass=JointConfig)
class BartLoss(CrossEntropyCriterion):
    """PyTorch's own label smoothing, which is faster than fairseq's."""

    def __init__(self, task: Any, label_smoothing: float) -> None:
        super().__init__(task, sentence_avg=False)
        self.smoothing = label_smoothing

    def compute_loss(self, model: Bart, logits: torch.Tensor, sample: dict, reduce: bool = True) -> tuple:
        options: dict[str, Any] = {"ignore_index": Tokenizer.pad, "reduction": "sum", "label_smoothing": self.smoothing}
        loss = F.cross_entropy(logits.flatten(0, 1), sample["target"].flatten(), **options)
        return loss, loss


@register_task("baseline_nli", dataclass=TaskConfig)
class BaselineNLITask(CMPTNLITask):
    state_dict = FairseqTask.state_dict
    load_state_dict = FairseqTask.load_state_dict
    build_criterion = FairseqTask.build_criterion

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        self.model = FairseqTask.build_model(self, cfg, from_checkpoint)
        return self.model


@dataclass
class BertConfig(EncoderConfig):
    pretrained: str = "google-bert/bert-base-cased"
    attention: str = "sdpa"


@register_model("baseline_bert", dataclass=BertConfig)
class Bert(BaseFairseqModel):
    @classmethod
    def build_model(cls, cfg: BertConfig, task: Any) -> "Bert":
        import transformers

        model = cls()
        model.bert = transformers.AutoModelForSequenceClassification.from_pretrained(
            cfg.pretrained, num_labels=len(task.labels["nli"]), attn_implementation=cfg.attention
        )
        return model

    def max_positions(self) -> int:
        return self.bert.config.max_position_embeddings

    def forward(self, compute: Any) -> Any:
        return compute(self)

    def classify(self, pairs: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return self.bert(pairs, pairs != self.bert.config.pad_token_id, types).logits
