"""`--criterion cmpt_tagging` and `cmpt_classification`: the losses of linguistic pre-training and of NLI."""

from dataclasses import dataclass
from math import inf
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from torch import Tensor

from fairseq_cmpt.corpus.labels import NLI, NO_LABEL, OBJECTIVES
from fairseq_cmpt.criterions.weighted import Sample, Term, WeightedCriterion
from fairseq_cmpt.nn.heads import ParentPointer, label_loss
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag

LabelLoss: Any = ChoiceEnum(["binary", "plain"])


@dataclass
class LabelLossConfig(FairseqDataclass):
    label_loss: LabelLoss = flag("binary", "cross-entropy of tags and classes: the paper's binary one, or plain")


@register_criterion("cmpt_tagging", dataclass=LabelLossConfig)
class TaggingCriterion(WeightedCriterion):
    def __init__(self, cfg: LabelLossConfig, task: Any) -> None:
        if hasattr(task, "decoder_loss") or not set(getattr(task, "labels", ())) & set(OBJECTIVES):
            raise UserError("--criterion cmpt_tagging needs --task cmpt_tagging")
        super().__init__(cfg, task, dict.fromkeys(task.labels, 1.0))

    def terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        return tagging_terms(network, sample["tagged"], self.cfg, by_language=not self.training)


@register_criterion("cmpt_classification", dataclass=LabelLossConfig)
class ClassificationCriterion(WeightedCriterion):
    def __init__(self, cfg: LabelLossConfig, task: Any) -> None:
        if NLI not in getattr(task, "labels", ()):
            raise UserError("--criterion cmpt_classification needs --task cmpt_nli")
        super().__init__(cfg, task, {NLI: 1.0})

    def terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        logits = network.classify(NLI, sample["net_input"]["src_tokens"], sample["net_input"]["token_types"])
        labels = sample["target"]
        logs = {"right/accuracy": (logits.argmax(1) == labels).sum(), "of/accuracy": len(labels)}
        return {NLI: Term(label_loss(logits, labels, str(self.cfg.label_loss) == "binary"), len(labels), logs)}


def tagging_terms(network: Network, tagged: Sample, cfg: LabelLossConfig, by_language: bool) -> dict[str, Term]:
    """Each head's loss and accuracy, over the pieces that have its label."""
    encoded = network.encode(tagged["tokens"]) if len(tagged["tokens"]) else None
    terms = {}
    for objective, head in network.heads.items():
        labels = tagged["labels"][:, OBJECTIVES.index(objective)]
        is_seen, is_labelled = labels >= 0, labels != NO_LABEL
        if encoded is None:  # this rank has no tagged text, but other ranks wait for the head's gradient
            loss, hits = head(network.shared.weight[:0]).sum(), is_seen
        elif isinstance(head, ParentPointer):
            loss, hits = _pointing(head.point(encoded)[is_seen], tagged["is_parent"][is_seen])
        else:
            logits, wanted = head(encoded.states[is_seen]), labels[is_seen]
            loss, hits = label_loss(logits, wanted, str(cfg.label_loss) == "binary"), logits.argmax(1) == wanted
        is_right = is_seen.masked_scatter(is_seen, hits)
        logs = {f"right/{objective}_accuracy": is_right.sum(), f"of/{objective}_accuracy": is_labelled.sum()}
        for number, language in enumerate(tagged["languages"] if by_language and len(tagged["languages"]) > 1 else ()):
            name, is_theirs = f"{objective}_accuracy_{language}", tagged["language_of"] == number
            logs |= {f"right/{name}": (is_right & is_theirs).sum(), f"of/{name}": (is_labelled & is_theirs).sum()}
        terms[objective] = Term(loss, len(hits), logs)
    return terms


def _pointing(chances: Tensor, is_parent: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the pointer's loss and hits. Any position of the parent's piece is right, and a cut-off one is a miss."""
    is_there = is_parent.any(1)
    loss = -chances[is_there].masked_fill(~is_parent[is_there], -inf).logsumexp(1).sum()
    return loss, is_parent.gather(1, chances.argmax(1, keepdim=True)).squeeze(1)
