"""The losses, each a sum over its targets."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_CHUNK_LOGITS = {"cpu": 1 << 22, "other": 1 << 27}
_MIN_CHUNK_ROWS = 256  # fewer would spend the time on reading and writing the embedding's gradient
_BLOCK_PIECES = 1 << 14  # adding 16 bits to 32 makes a copy, so it goes by blocks


def chunked_cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """The label-smoothed loss of `states @ weight.T + bias`, and its plain negative log-likelihood.

    Never holds tokens x vocabulary: each chunk's gradient is taken while its logits are at hand.
    """
    device = states.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    with torch.autocast(device, enabled=False):
        return _CrossEntropy.apply(states, weight, bias, targets, smoothing, dtype, torch.is_grad_enabled())


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        smoothing: float,
        product_dtype: torch.dtype,
        needs_gradient: bool,
    ) -> tuple[Tensor, Tensor]:
        exact = torch.promote_types(weight.dtype, torch.float32)  # of every statistic and running sum
        x, w = states.to(product_dtype), weight.to(product_dtype)
        b = None if bias is None else bias.to(product_dtype)
        nll, uniform = (x.new_zeros((), dtype=exact) for _ in range(2))
        if needs_gradient:
            d_x, d_w, d_b = torch.empty_like(x), torch.zeros_like(w, dtype=exact), nll.new_zeros(len(w))

        rows = max(_CHUNK_LOGITS.get(x.device.type, _CHUNK_LOGITS["other"]) // len(w), _MIN_CHUNK_ROWS)
        # Every chunk uses the same memory: a fresh tensor of this size can cost more than its arithmetic.
        products = x.new_empty(min(rows, len(x)), len(w))
        exact_products = products.to(exact)
        for start in range(0, len(x), rows):
            chunk, wanted = x[start : start + rows], targets[start : start + rows, None]
            product = products[: len(chunk)]
            torch.mm(chunk, w.T, out=product) if b is None else torch.addmm(b, chunk, w.T, out=product)
            logits = exact_products[: len(chunk)].copy_(product)
            of_targets, means, highest = logits.gather(1, wanted)[:, 0], logits.mean(1), logits.amax(1)
            probabilities = torch.softmax(logits, 1, out=logits)
            log_sums = highest - probabilities.amax(1).log()  # the highest probability cannot underflow
            nll += (log_sums - of_targets).sum()
            uniform += (log_sums - means).sum()
            if not needs_gradient:
                continue
            d_logits = probabilities.sub_(smoothing / len(w))
            d_logits.scatter_add_(1, wanted, d_logits.new_full(wanted.shape, smoothing - 1))
            if bias is not None:
                d_b += d_logits.sum(0)
            d_logits = product.copy_(d_logits)
            torch.mm(d_logits, w, out=d_x[start : start + rows])
            if product_dtype == exact:
                d_w.addmm_(d_logits.T, chunk)
            else:
                for total, part in zip(d_w.split(_BLOCK_PIECES), d_logits.split(_BLOCK_PIECES, 1), strict=True):
                    total += part.T @ chunk

        if needs_gradient:
            ctx.save_for_backward(d_x.to(states.dtype), d_w, None if bias is None else d_b)
        ctx.mark_non_differentiable(nll)
        return (1 - smoothing) * nll + smoothing * uniform, nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [None if gradient is None else gradient.mul_(scale) for gradient in ctx.saved_tensors]
        return *gradients, None, None, None, None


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
