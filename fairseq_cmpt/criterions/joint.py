"""`--criterion cmpt_joint`: the decoder's cross-entropy, the masked LM and InfoNCE, from one encoder pass."""

from collections import Counter
from dataclasses import dataclass, field
from math import log
from typing import Any, NamedTuple

import torch
from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.criterions.ranks import gather_rows, sum_over_ranks
from fairseq_cmpt.nn.losses import chunked_cross_entropy, info_nce
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.stacks import Encoded
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.vocabulary import PAD

Sample = dict[str, Any]
Similarity: Any = ChoiceEnum(["cosine", "dot"])
LOSSES = ("denoising", "translation", "mlm", "contrastive")


@dataclass
class JointConfig(FairseqDataclass):
    label_smoothing: float = field(default=0.0, metadata={"help": "of the decoder's loss"})
    decoder_weight: float = field(default=1.0, metadata={"help": "weight of translation or denoising"})
    mlm_weight: float = field(default=1.0, metadata={"help": "weight of the masked LM; with 0, no masks"})
    contrastive_weight: float = field(default=1.0, metadata={"help": "weight of InfoNCE, on parallel text"})
    contrastive_temperature: float = field(default=0.05, metadata={"help": "divides the similarities"})
    contrastive_similarity: Similarity = field(
        default="cosine", metadata={"help": "dot, at temperature 1, is the paper's equation 1"}
    )


class Term(NamedTuple):
    total: Tensor
    targets: int
    extra_logs: dict[str, Tensor]


@register_criterion("cmpt_joint", dataclass=JointConfig)
class JointCriterion(FairseqCriterion):
    """The weighted sum of each loss's mean over its own targets."""

    def __init__(self, cfg: JointConfig, task: Any) -> None:
        super().__init__(task)
        self.cfg = cfg
        self.decoder_loss = task.decoder_loss
        weights = {self.decoder_loss: cfg.decoder_weight, "mlm": cfg.mlm_weight}
        if self.decoder_loss == "translation":
            weights["contrastive"] = cfg.contrastive_weight
        if min(weights.values()) < 0 or max(weights.values()) == 0:
            raise UserError(f"loss weights must not be negative, nor all 0: {weights}")
        self.weights = {name: weight for name, weight in weights.items() if weight}

    def unused_parts(self, network: Network) -> list[nn.Module]:
        parts = {
            self.decoder_loss: network.decoder,
            "mlm": network.mask_decoder,
            "contrastive": network.similarity_decoder,
        }
        return [part for name, part in parts.items() if name not in self.weights]

    def forward(self, model: nn.Module, sample: Sample, reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        terms: dict[str, Term] = model(compute=lambda network: self._terms(network, sample))

        # The trainer divides by the target tokens of all ranks, so each sum is scaled from its own count to that.
        counts = torch.tensor([sample["ntokens"], *(term.targets for term in terms.values())])
        if self.training:
            counts = sum_over_ranks(counts.to(sample["target"].device) * (not sample.get("is_dummy")))
        tokens, *targets = counts.tolist()
        loss = sample["target"].new_zeros((), dtype=torch.float32)
        logs = {"ntokens": sample["ntokens"], "nsentences": sample["nsentences"]}
        for (name, term), count in zip(terms.items(), targets, strict=True):
            loss = loss + self.weights[name] * tokens / max(count, 1) * term.total
            logs |= {name: term.total.detach(), f"{name}_targets": term.targets, **term.extra_logs}
        return loss, sample["ntokens"], {"loss": loss.detach(), **logs}

    def _terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        is_noisy = "noisy_tokens" in sample and ("mlm" in self.weights or self.decoder_loss == "denoising")
        sources = sample["noisy_tokens"] if is_noisy else sample["net_input"]["src_tokens"]
        if "contrastive" in self.weights and "translations" in sample:
            both_sides = network.encode(_stack(sources, sample["translations"]))
            encoded = both_sides.first_sentences(len(sources))
        else:
            both_sides = encoded = network.encode(sources)

        terms = {}
        if self.decoder_loss in self.weights:
            terms[self.decoder_loss] = self._cross_entropy(network, encoded, sample)
        if "mlm" in self.weights and is_noisy:
            terms["mlm"] = self._masked_lm(network, encoded, sample["hidden_tokens"][sources != PAD])
        if "contrastive" in self.weights:
            terms["contrastive"] = self._contrastive(network.similarity_decoder(both_sides), sample)
        return terms

    def _cross_entropy(self, network: Network, source: Encoded, sample: Sample) -> Term:
        states, layout = network.decode(sample["net_input"]["prev_output_tokens"], source)
        targets = layout.pack(sample["target"])
        loss, nll = chunked_cross_entropy(states, network.shared.weight, None, targets, self.cfg.label_smoothing)
        return Term(loss, len(targets), {"nll": nll})

    def _masked_lm(self, network: Network, encoded: Encoded, hidden: Tensor) -> Term:
        masked = (hidden != PAD).nonzero().squeeze(1)
        states = network.mask_decoder(encoded.states[masked])
        loss, _ = chunked_cross_entropy(states, network.shared.weight, network.mask_decoder.bias, hidden[masked])
        return Term(loss, len(masked), {})

    def _contrastive(self, vectors: Tensor, sample: Sample) -> Term:
        """`vectors` holds one side of every pair, then the other."""
        keys = sample["sentence_keys"].repeat(2, 1)  # each sentence carries both keys of its pair
        if sample.get("is_dummy"):
            vectors, keys = vectors[:0], keys[:0]
        candidates, candidate_keys, start = vectors, keys, 0
        if self.training:
            (candidates, start), (candidate_keys, _) = gather_rows(vectors), gather_rows(keys)
        positives = start + torch.arange(len(vectors), device=vectors.device).roll(len(vectors) // 2)
        share_a_sentence = torch.zeros(len(keys), len(candidate_keys), dtype=torch.bool, device=keys.device)
        for ours in keys.T:
            share_a_sentence |= (ours[:, None] == candidate_keys[:, 0]) | (ours[:, None] == candidate_keys[:, 1])
        cosine = str(self.cfg.contrastive_similarity) == "cosine"
        temperature = self.cfg.contrastive_temperature
        loss, retrieved = info_nce(vectors, candidates, positives, share_a_sentence, temperature, cosine)
        return Term(loss, len(vectors), {"retrieved": retrieved})

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        """Losses are logged in bits, as everywhere in fairseq."""
        sums: Counter[str] = Counter()
        for logs in logging_outputs:
            sums.update({name: utils.item(value) for name, value in logs.items()})

        def log_mean(name: str, total: float, count: float) -> None:
            if count:
                metrics.log_scalar(name, total / count, count, round=3)

        log_mean("loss", sums["loss"] / log(2), sums["ntokens"])
        for name in LOSSES:
            log_mean(f"{name}_loss", sums[name] / log(2), sums[f"{name}_targets"])
        log_mean("batch_retrieval", 100 * sums["retrieved"], sums["contrastive_targets"])
        if "nll" in sums:
            log_mean("nll_loss", sums["nll"] / log(2), sums["ntokens"])
            metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def _stack(upper: Tensor, lower: Tensor) -> Tensor:
    length = max(upper.shape[1], lower.shape[1])
    return torch.cat([F.pad(tokens, (0, length - tokens.shape[1]), value=PAD) for tokens in (upper, lower)])
