"""transformers' BART as a fairseq model, so that it is timed on the same batches: `--user-dir benchmarks/bart`."""

from argparse import ArgumentParser, Namespace
from typing import Any

import torch
from fairseq.models import BaseFairseqModel, register_model, register_model_architecture
from transformers import BartConfig, BartForConditionalGeneration

from fairseq_cmpt.nn.hardware import has_fast_bf16

_SIZES = {"layers": "layers", "ffn-embed-dim": "ffn_dim", "attention-heads": "attention_heads", "embed-dim": None}


@register_model("transformers_bart")
class Bart(BaseFairseqModel):
    def __init__(self, config: BartConfig) -> None:
        super().__init__()
        self.bart = BartForConditionalGeneration(config)

    @staticmethod
    def add_args(parser: ArgumentParser) -> None:
        parser.add_argument("--dropout", type=float)
        for stack in ("encoder", "decoder"):
            for size in _SIZES:
                parser.add_argument(f"--{stack}-{size}", type=int)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "Bart":
        sizes = {
            f"{stack}_{theirs}": getattr(args, f"{stack}_{ours.replace('-', '_')}")
            for stack in ("encoder", "decoder")
            for ours, theirs in _SIZES.items()
            if theirs
        }
        pieces, width = len(task.target_dictionary), args.encoder_embed_dim
        return cls(BartConfig(vocab_size=pieces, d_model=width, dropout=args.dropout, use_cache=False, **sizes))

    def forward(self, src_tokens: torch.Tensor, prev_output_tokens: torch.Tensor, **_: Any) -> tuple[torch.Tensor]:
        """In bf16 where the hardware has it, as its users would ask."""
        device, mask = src_tokens.device.type, src_tokens != self.bart.config.pad_token_id
        with torch.autocast(device, torch.bfloat16, enabled=has_fast_bf16(device)):
            return (self.bart(src_tokens, attention_mask=mask, decoder_input_ids=prev_output_tokens).logits,)

    def get_normalized_probs(self, output: tuple[torch.Tensor], log_probs: bool, sample: Any = None) -> torch.Tensor:
        return super().get_normalized_probs(output[0], log_probs)


@register_model_architecture("transformers_bart", "transformers_bart")
def _no_defaults(_: Namespace) -> None:
    """Every size is given."""
