"""The heads that label an encoder's states, and the losses of labels and of sentence vectors."""

from math import log

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.nn.roles import WeightRole
from fairseq_cmpt.nn.stacks import Encoded

_POINTER_WIDTH = 64


class ParentPointer(nn.Linear):
    """Chooses a piece's parent among the sentence's own pieces, which needs no class for each word."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 2 * _POINTER_WIDTH)

    def point(self, encoded: Encoded) -> Tensor:
        """[tokens, length]: each token's log-probability for each position of its sentence."""
        is_token, projected = encoded.layout.is_token, self(encoded.states)
        padded = projected.new_zeros(*is_token.shape, self.out_features).masked_scatter(is_token[..., None], projected)
        queries, keys = padded.chunk(2, dim=2)
        scores = (queries @ keys.mT).to(torch.promote_types(padded.dtype, torch.float32)) * _POINTER_WIDTH**-0.5
        return scores.masked_fill(~is_token[:, None], -torch.inf)[is_token].log_softmax(1)


def build_head(name: str, config: NetworkConfig) -> nn.Linear:
    is_pointer = name == "parent" and config.points_at_parents
    head = ParentPointer(config.width) if is_pointer else nn.Linear(config.width, config.classes[name])
    for weight in head.parameters():
        WeightRole(is_head=True, layer=config.encoder.layers).give_to(weight)
    return head


def initialize_head(head: nn.Linear) -> None:
    nn.init.normal_(head.weight, std=0.02)
    if not isinstance(head, ParentPointer):
        # Each class starts at its prior. At 1/2, thousands of binary losses would damage a pre-trained encoder.
        nn.init.constant_(head.bias, -log(max(head.out_features - 1, 1)))


def label_loss(logits: Tensor, labels: Tensor, binary: bool) -> Tensor:
    """Returns the summed loss of a tagging or NLI head: binary cross-entropy on one-hot labels, or the plain one."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if binary:
        # By rows, as the difference of two large sums would round a small loss away.
        return (F.softplus(logits).sum(1, keepdim=True) - logits.gather(1, labels[:, None])).sum()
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
