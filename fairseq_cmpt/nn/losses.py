"""The losses of labels and of sentence vectors, each a sum over its targets."""

import torch
from torch import Tensor
from torch.nn import functional as F


def label_loss(logits: Tensor, labels: Tensor, binary: bool) -> Tensor:
    """Of tagging and NLI: binary cross-entropy on one-hot labels, summed over the classes, or the plain one."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if binary:
        return F.softplus(logits).sum() - logits.gather(1, labels[:, None]).sum()
    return F.cross_entropy(logits, labels, reduction="sum")


def info_nce(
    anchors: Tensor,
    candidates: Tensor,
    positives: Tensor,
    excluded: Tensor,
    temperature: float = 0.05,
    cosine: bool = True,
) -> tuple[Tensor, Tensor]:
    """Equation 1, and the number of anchors whose nearest candidate is their positive.

    `positives` gives each anchor's translation among the candidates. `excluded` is [anchors, candidates],
    and marks those that are no negatives: the anchor itself, and whatever means the same.
    """
    with torch.autocast(anchors.device.type, enabled=False):
        exact = torch.promote_types(anchors.dtype, torch.float32)
        anchors, candidates = anchors.to(exact), candidates.to(exact)
        if cosine:
            anchors, candidates = F.normalize(anchors, dim=1), F.normalize(candidates, dim=1)
        excluded = excluded.scatter(1, positives[:, None], False)
        similarities = (anchors @ candidates.T / temperature).masked_fill(excluded, -torch.inf)
        retrieved = (similarities.argmax(1) == positives).sum()
        return F.cross_entropy(similarities, positives, reduction="sum"), retrieved
