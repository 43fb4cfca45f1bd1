"""`--criterion cmpt_joint`: the decoder's cross-entropy, the masked LM and InfoNCE, from one encoder pass."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.criterions.labelling import LabelLossConfig, tagging_terms
from fairseq_cmpt.criterions.ranks import gather_rows
from fairseq_cmpt.criterions.weighted import Sample, Term, WeightedCriterion
from fairseq_cmpt.nn.heads import info_nce
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.output_loss import chunked_cross_entropy, sampled_cross_entropy
from fairseq_cmpt.nn.stacks import Encoded
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag

Similarity: Any = ChoiceEnum(["cosine", "dot"])


@dataclass
class JointConfig(LabelLossConfig):
    label_smoothing: float = flag(0.0, "label smoothing of the decoder's loss")
    sampled_softmax: int = flag(0, "train on a softmax over the batch's targets and this many other pieces; 0 is all")
    decoder_weight: float = flag(1.0, "weight of translation or denoising")
    mlm_weight: float = flag(1.0, "weight of the masked LM; with 0, no masks")
    contrastive_weight: float = flag(1.0, "weight of InfoNCE, on parallel text")
    contrastive_temperature: float = flag(0.05, "InfoNCE's temperature, which divides the similarities")
    contrastive_similarity: Similarity = flag("cosine", "dot, at temperature 1, is the paper's equation 1")
    tagging_weight: float = flag(1.0, "weight of each of the task's --objectives")


@register_criterion("cmpt_joint", dataclass=JointConfig)
class JointCriterion(WeightedCriterion):
    def __init__(self, cfg: JointConfig, task: Any) -> None:
        if not hasattr(task, "decoder_loss"):
            raise UserError("--criterion cmpt_joint needs --task cmpt_translation or cmpt_denoising")
        if cfg.sampled_softmax < 0:
            raise UserError("--sampled-softmax must be a number of pieces, or 0 for all")
        weights = {task.decoder_loss: cfg.decoder_weight, "mlm": cfg.mlm_weight}
        if task.decoder_loss == "translation":
            weights["contrastive"] = cfg.contrastive_weight
        super().__init__(cfg, task, weights | dict.fromkeys(task.labels, cfg.tagging_weight))
        self.decoder_loss = task.decoder_loss

    def unused_parts(self, network: Network) -> list[nn.Module]:
        parts = {
            self.decoder_loss: network.decoder,
            "mlm": network.mask_decoder,
            "contrastive": network.similarity_decoder,
            **dict(network.heads.items()),
        }
        return [part for name, part in parts.items() if name not in self.weights]

    def terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        is_noisy = "noisy_tokens" in sample and ("mlm" in self.weights or self.decoder_loss == "denoising")
        sources = sample["noisy_tokens"] if is_noisy else sample["net_input"]["src_tokens"]
        if "contrastive" in self.weights and "translations" in sample:
            both_sides = network.encode(_stack(sources, sample["translations"], network.config.pad))
            encoded = both_sides.first_sentences(len(sources))
        else:
            both_sides = encoded = network.encode(sources)

        terms = {}
        if self.decoder_loss in self.weights:
            terms[self.decoder_loss] = self._cross_entropy(network, encoded, sample)
        if "mlm" in self.weights and is_noisy:
            terms["mlm"] = self._masked_lm(network, encoded, sample["hidden_tokens"][sources != network.config.pad])
        if "contrastive" in self.weights:
            terms["contrastive"] = self._contrastive(network.similarity_decoder(both_sides), sample)
        if "tagged" in sample and self.cfg.tagging_weight:
            terms |= tagging_terms(network, sample["tagged"], self.cfg, by_language=not self.training)
        return terms

    def _cross_entropy(self, network: Network, source: Encoded, sample: Sample) -> Term:
        states, layout = network.decode(sample["net_input"]["prev_output_tokens"], source)
        targets = layout.pack(sample["target"])
        output = network.output_weight, network.output_bias
        loss, nll = self._output_loss(states, *output, targets, self.cfg.label_smoothing)
        return Term(loss, len(targets), {"nll": nll})

    def _masked_lm(self, network: Network, encoded: Encoded, hidden: Tensor) -> Term:
        masked = (hidden != network.config.pad).nonzero().squeeze(1)
        states = network.mask_decoder(encoded.states[masked])
        loss, _ = self._output_loss(states, network.shared.weight, network.mask_decoder.bias, hidden[masked], 0)
        return Term(loss, len(masked), {})

    def _output_loss(
        self, states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        if self.training and self.cfg.sampled_softmax:
            draws, counts = self.cfg.sampled_softmax, self.task.target_counts
            return sampled_cross_entropy(states, weight, bias, targets, smoothing, draws, counts)
        return chunked_cross_entropy(states, weight, bias, targets, smoothing)

    def _contrastive(self, vectors: Tensor, sample: Sample) -> Term:
        """Returns the InfoNCE loss. `vectors` holds one side of every pair, and then the other."""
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
        return Term(loss, len(vectors), {"right/batch_retrieval": retrieved, "of/batch_retrieval": len(vectors)})


def _stack(upper: Tensor, lower: Tensor, pad: int) -> Tensor:
    length = max(upper.shape[1], lower.shape[1])
    return torch.cat([F.pad(tokens, (0, length - tokens.shape[1]), value=pad) for tokens in (upper, lower)])
