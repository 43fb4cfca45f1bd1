"""The cross-entropy of the output layer, which costs as much as all the other layers of a small model."""

from typing import Any

import torch
from torch import Tensor

from fairseq_cmpt.nn.kernels.library import array, has_kernels, kernels
from fairseq_cmpt.nn.kernels.product import product, takes_int16

_CHUNK_LOGITS = {"cpu": 1 << 22, "other": 1 << 27}
_MIN_CHUNK_ROWS = 512  # fewer would spend the time on reading the embedding, and writing its gradient
_BLOCK_PIECES = 1 << 14  # adding a 16-bit gradient to a 32-bit one makes a copy, so it is done in blocks
_UNSEEN_COUNT = 0.3  # a smoothing count, so that pieces that are never targets are still sampled as negatives


def chunked_cross_entropy(
    states: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    smoothing: float = 0.0,
    shares: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The label-smoothed loss of `states @ weight.T + bias`, and its plain negative log-likelihood, as sums.

    `shares` spreads the smoothing over the pieces; the default is evenly.
    Never holds tokens x vocabulary: each chunk's gradient is taken while its logits are at hand.
    """
    device, exact = states.device.type, torch.promote_types(weight.dtype, torch.float32)
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    shares = weight.new_full((len(weight),), 1 / len(weight), dtype=exact) if shares is None else shares.to(exact)
    ids, rows = getattr(weight, "trained_rows", (slice(None), weight))  # under LoRA, few rows train
    with torch.autocast(device, enabled=False):
        return _CrossEntropy.apply(
            states, rows, bias, weight.detach(), ids, targets, smoothing, shares, dtype, torch.is_grad_enabled()
        )


def sampled_cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float, draws: int, counts: Tensor
) -> tuple[Tensor, Tensor]:
    """An estimate of `chunked_cross_entropy`, from the batch's own targets and up to about `draws` of the other pieces.

    `counts` says how often each piece is a target in the corpus: common ones are drawn more often. A piece drawn
    with chance p counts 1 / p times, so the softmax's denominator is right on average.
    """
    if draws >= len(weight):
        return chunked_cross_entropy(states, weight, bias, targets, smoothing)
    is_target = torch.zeros(len(weight), dtype=torch.bool, device=targets.device).index_fill_(0, targets, True)
    odds = (counts.to(targets.device) + _UNSEEN_COUNT).sqrt_().masked_fill_(is_target, 0)
    chances = (odds * (draws / odds.sum())).clamp_(max=1).masked_fill_(is_target, 1)
    is_chosen = torch.rand_like(chances) < chances
    chosen = is_chosen.nonzero().squeeze(1)
    stands_for = 1 / chances[chosen]
    offsets = stands_for.log() if bias is None else stands_for.log() + bias[chosen]
    places = (is_chosen.cumsum(0) - 1)[targets]
    return chunked_cross_entropy(
        states, weight.index_select(0, chosen), offsets, places, smoothing, stands_for / stands_for.sum()
    )


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        trained_rows: Tensor,
        bias: Tensor | None,
        weight: Tensor,
        trained_ids: Tensor | slice,
        targets: Tensor,
        smoothing: float,
        shares: Tensor,
        product_dtype: torch.dtype,
        needs_gradient: bool,
    ) -> tuple[Tensor, Tensor]:
        exact = shares.dtype  # the dtype of every statistic and running sum
        x, w = states.to(product_dtype).contiguous(), weight.to(product_dtype)
        b = None if bias is None else bias.to(product_dtype)
        losses = shares.new_empty(len(x), 2)
        if needs_gradient:
            d_x = torch.empty_like(x)
            d_w = torch.zeros_like(trained_rows, dtype=exact) if ctx.needs_input_grad[1] else None
            d_b = torch.zeros_like(shares) if ctx.needs_input_grad[2] else None

        rows = max(_CHUNK_LOGITS.get(x.device.type, _CHUNK_LOGITS["other"]) // len(w), _MIN_CHUNK_ROWS)
        # Every chunk uses the same memory: a fresh tensor of this size can cost more than its arithmetic.
        products = x.new_empty(min(rows, len(x)), len(w))
        exact_products = products.to(exact)
        for part in (slice(start, start + rows) for start in range(0, len(x), rows)):
            chunk = x[part]
            logits = _multiply(chunk, w.T, b, out=products[: len(chunk)])
            d_logits = exact_products[: len(chunk)].copy_(logits)
            _replace_by_gradient(d_logits, targets[part], smoothing, shares, losses[part])
            if not needs_gradient:
                continue
            if d_b is not None:
                d_b += d_logits.sum(0)
            d_logits = logits.copy_(d_logits)
            _multiply(d_logits, w, None, out=d_x[part])
            if d_w is None:
                continue
            d_logits = d_logits[:, trained_ids]
            if product_dtype == exact:
                _multiply(d_logits.T, chunk, d_w, out=d_w)
            else:
                for total, block in zip(d_w.split(_BLOCK_PIECES), d_logits.split(_BLOCK_PIECES, 1), strict=True):
                    total += block.T @ chunk

        if needs_gradient:
            ctx.save_for_backward(d_x.to(states.dtype), d_w, d_b)
        nll, spread = losses.sum(0)
        ctx.mark_non_differentiable(nll := nll.clone())
        return (1 - smoothing) * nll + smoothing * spread, nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [None if gradient is None else gradient.mul_(scale) for gradient in ctx.saved_tensors]
        return *gradients, *[None] * 7


def _multiply(a: Tensor, b: Tensor, addend: Tensor | None, out: Tensor) -> Tensor:
    if takes_int16(a):
        return product(a, b, addend, out=out)
    return torch.mm(a, b, out=out) if addend is None else torch.addmm(addend, a, b, out=out)


def _replace_by_gradient(logits: Tensor, targets: Tensor, smoothing: float, shares: Tensor, losses: Tensor) -> None:
    """Overwrites `logits` with the smoothed loss's gradient. Fills `losses` with each row's NLL and smoothing term."""
    if has_kernels(logits):
        if not 0 <= targets.min() <= targets.max() < logits.shape[1]:
            raise IndexError("a target is not in the vocabulary")
        kernels().cross_entropy(array(logits), array(targets.long()), smoothing, array(shares), array(losses))
        return
    wanted = targets[:, None]
    torch.cat([logits.gather(1, wanted), logits @ shares[:, None]], 1, out=losses)
    highest = logits.amax(1, keepdim=True)
    probabilities = torch.softmax(logits, 1, out=logits)
    losses.neg_().add_(highest - probabilities.amax(1, keepdim=True).log())  # the highest cannot underflow
    probabilities.sub_(shares, alpha=smoothing).scatter_add_(1, wanted, logits.new_full(wanted.shape, smoothing - 1))
