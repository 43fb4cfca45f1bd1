"""The base of our criterions: it weights their losses, scales them across ranks, and logs each one."""

from collections import Counter
from math import log
from typing import Any, NamedTuple

import torch
from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion
from torch import Tensor, nn

from fairseq_cmpt.criterions.ranks import sum_over_ranks
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError

Sample = dict[str, Any]


class Term(NamedTuple):
    total: Tensor
    targets: int
    extra_logs: dict[str, Any]  # "right/NAME" and "of/NAME" are logged as the percentage NAME


class WeightedCriterion(FairseqCriterion):
    """The weighted sum of each loss's mean over its own targets."""

    def __init__(self, cfg: Any, task: Any, weights: dict[str, float]) -> None:
        nn.Module.__init__(self)  # skips fairseq's, which needs a dictionary that a BERT task lacks
        if min(weights.values()) < 0 or max(weights.values()) == 0:
            raise UserError(f"loss weights must not be negative, nor all 0: {weights}")
        self.cfg, self.task = cfg, task
        self.weights = {name: weight for name, weight in weights.items() if weight}

    def terms(self, network: Network, sample: Sample) -> dict[str, Term]:
        raise NotImplementedError

    def unused_parts(self, network: Network) -> list[nn.Module]:
        return []

    def forward(self, model: nn.Module, sample: Sample, reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        terms: dict[str, Term] = model(compute=lambda network: self.terms(network, sample))
        device = next(model.parameters()).device

        # The trainer divides by the tokens of all ranks, so each sum is scaled from its own count to that.
        counts = torch.tensor([sample["ntokens"], *(term.targets for term in terms.values())])
        if self.training:
            counts = sum_over_ranks(counts.to(device) * (not sample.get("is_dummy")))
        tokens, *targets = counts.tolist()
        loss = torch.zeros((), device=device)
        logs = {"ntokens": sample["ntokens"], "nsentences": sample["nsentences"]}
        for (name, term), count in zip(terms.items(), targets, strict=True):
            loss = loss + self.weights[name] * tokens / max(count, 1) * term.total
            logs |= {name: term.total.detach(), f"{name}_targets": term.targets, **term.extra_logs}
        return loss, sample["ntokens"], {"loss": loss.detach(), **logs}

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        """Losses are logged in bits, as everywhere in fairseq."""
        sums = summed_logs(logging_outputs)

        def log_mean(name: str, total: float, count: float) -> None:
            if count:
                metrics.log_scalar(name, total / count, count, round=3)

        log_mean("loss", sums["loss"] / log(2), sums["ntokens"])
        for name, mean in mean_losses(sums).items():
            metrics.log_scalar(f"{name}_loss", mean, sums[f"{name}_targets"], round=3)
        for name in [name.removeprefix("of/") for name in sums if name.startswith("of/")]:
            log_mean(name, 100 * sums[f"right/{name}"], sums[f"of/{name}"])
        if "nll" in sums:
            log_mean("nll_loss", sums["nll"] / log(2), sums["ntokens"])
            metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def mean_losses(sums: Counter[str]) -> dict[str, float]:
    """Each loss over its own targets, in bits."""
    return {name: sums[name] / log(2) / sums[f"{name}_targets"] for name in sums if sums[f"{name}_targets"]}


def summed_logs(logging_outputs: list[dict[str, Any]]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for logs in logging_outputs:
        sums.update({name: utils.item(value) for name, value in logs.items()})
    return sums
