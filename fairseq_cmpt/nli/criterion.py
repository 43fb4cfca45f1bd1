"""`--criterion cmpt_classification`: the loss of NLI."""

from typing import Any

from fairseq.criterions import register_criterion

from fairseq_cmpt.criterions.tagging import LabelLossConfig
from fairseq_cmpt.criterions.weighted import Sample, Term, WeightedCriterion
from fairseq_cmpt.nli.pairs import NLI
from fairseq_cmpt.nn.losses import label_loss
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError


@register_criterion("cmpt_classification", dataclass=LabelLossConfig)
class ClassificationCriterion(WeightedCriterion):
    def __init__(self, cfg: LabelLossConfig, task: Any) -> None:
        if NLI not in getattr(task, "labels", ()):
            raise UserError("--criterion cmpt_classification needs --task cmpt_nli")
        super().__init__(task, {NLI: 1.0})
        self.cfg = cfg

    def terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        logits = network.classify(NLI, sample["net_input"]["src_tokens"], sample["net_input"]["token_types"])
        labels = sample["target"]
        logs = {"right/accuracy": (logits.argmax(1) == labels).sum(), "of/accuracy": len(labels)}
        return {NLI: Term(label_loss(logits, labels, str(self.cfg.label_loss) == "binary"), len(labels), logs)}
