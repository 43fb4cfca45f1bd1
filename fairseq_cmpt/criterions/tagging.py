"""`--criterion cmpt_tagging`: the losses of linguistic pre-training."""

from dataclasses import dataclass, field
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from fairseq_cmpt.annotation.alignment import OBJECTIVES
from fairseq_cmpt.corpus.labels import NO_LABEL
from fairseq_cmpt.criterions.weighted import Sample, Term, WeightedCriterion
from fairseq_cmpt.nn.losses import label_loss
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError

LabelLoss: Any = ChoiceEnum(["binary", "plain"])


@dataclass
class LabelLossConfig(FairseqDataclass):
    label_loss: LabelLoss = field(
        default="binary", metadata={"help": "cross-entropy of tags and classes: the paper's binary one, or plain"}
    )


@register_criterion("cmpt_tagging", dataclass=LabelLossConfig)
class TaggingCriterion(WeightedCriterion):
    def __init__(self, cfg: LabelLossConfig, task: Any) -> None:
        if hasattr(task, "decoder_loss") or not set(getattr(task, "labels", ())) & set(OBJECTIVES):
            raise UserError("--criterion cmpt_tagging needs --task cmpt_tagging")
        super().__init__(task, dict.fromkeys(task.labels, 1.0))
        self.cfg = cfg

    def terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        return tagging_terms(network, sample["tagged"], self.cfg, by_language=not self.training)


def tagging_terms(network: Network, tagged: Sample, cfg: LabelLossConfig, by_language: bool) -> dict[str, Term]:
    """Each head's loss and accuracy, over the pieces that have its label."""
    # A head that gets no piece must still give a gradient, or other ranks would wait for it.
    states = network.encode(tagged["tokens"]).states if len(tagged["tokens"]) else network.shared.weight[:0]
    terms = {}
    for objective, head in network.heads.items():
        labels = tagged["labels"][:, OBJECTIVES.index(objective)]
        is_seen, is_labelled = labels >= 0, labels != NO_LABEL
        logits, wanted = head(states[is_seen]), labels[is_seen]
        is_right = is_seen.masked_scatter(is_seen, logits.argmax(1) == wanted)
        logs = {f"right/{objective}_accuracy": is_right.sum(), f"of/{objective}_accuracy": is_labelled.sum()}
        for number, language in enumerate(tagged["languages"] if by_language and len(tagged["languages"]) > 1 else ()):
            name, is_theirs = f"{objective}_accuracy_{language}", tagged["language_of"] == number
            logs |= {f"right/{name}": (is_right & is_theirs).sum(), f"of/{name}": (is_labelled & is_theirs).sum()}
        terms[objective] = Term(label_loss(logits, wanted, str(cfg.label_loss) == "binary"), len(wanted), logs)
    return terms
