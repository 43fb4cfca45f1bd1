import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from fairseq_cmpt.nn.heads import info_nce
from fairseq_cmpt.nn.output_loss import chunked_cross_entropy, sampled_cross_entropy


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_cross_entropy_over_several_chunks_equals_torchs(smoothing):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(600, 4), (17_000, 4), 17_000]]
    targets = torch.randint(17_000, (600,))
    loss, nll = chunked_cross_entropy(*inputs, targets, smoothing)
    expected = F.cross_entropy(F.linear(*inputs), targets, label_smoothing=smoothing, reduction="sum")
    assert_close(loss, expected)
    assert_close(nll, F.cross_entropy(F.linear(*inputs), targets, reduction="sum"))
    assert_close(torch.autograd.grad(3 * loss, inputs), torch.autograd.grad(3 * expected, inputs))


def test_a_target_whose_probability_underflows_has_its_finite_loss():
    loss, _ = chunked_cross_entropy(torch.ones(1, 1), torch.tensor([[300.0], [-200.0]]), None, torch.tensor([1]))
    assert loss == 500


def test_no_targets_give_zero_gradients():
    weight = torch.randn(9, 4, requires_grad=True)
    loss, _ = chunked_cross_entropy(torch.empty(0, 4), weight, None, torch.empty(0, dtype=torch.long))
    loss.backward()
    assert loss == 0
    assert torch.equal(weight.grad, torch.zeros(9, 4))


def test_info_nce_on_a_worked_example():
    # Two pairs, (0, 2) and (1, 3). Cosines: 0-1 0, 0-2 0.6, 0-3 -1, 1-2 0.8, 1-3 0, 2-3 -0.6.
    vectors = torch.tensor([[2.0, 0], [0, 1], [3, 4], [-1, 0]])
    positives, itself = torch.tensor([2, 3, 0, 1]), torch.eye(4, dtype=torch.bool)

    def by_hand(temperature, *rows):
        return sum(-math.log(math.exp(r[0] / temperature) / sum(math.exp(s / temperature) for s in r)) for r in rows)

    loss, retrieved = info_nce(vectors, vectors, positives, itself, temperature=0.5)
    assert loss.item() == pytest.approx(by_hand(0.5, [0.6, 0, -1], [0, 0, 0.8], [0.6, 0.8, -0.6], [0, -1, -0.6]))
    assert retrieved == 2
    loss, _ = info_nce(vectors, vectors, positives, itself, temperature=1, cosine=False)
    assert loss.item() == pytest.approx(by_hand(1, [6, 0, -2], [0, 0, 4], [6, 4, -3], [0, -2, -3]))


def sampled_setting():
    torch.manual_seed(0)
    inputs = [(0.5 * torch.randn(shape)).double().requires_grad_() for shape in [(30, 4), (400, 4), 400]]
    return inputs, torch.randint(400, (30,)), torch.randint(9, (400,)).double() ** 2


def test_a_sampled_softmax_that_draws_every_piece_is_the_full_one():
    inputs, targets, counts = sampled_setting()
    found, exact = (
        sampled_cross_entropy(*inputs, targets, 0.1, 399, counts * 0),
        chunked_cross_entropy(*inputs, targets, 0.1),
    )
    assert_close(found, exact)
    assert_close(torch.autograd.grad(found[0], inputs), torch.autograd.grad(exact[0], inputs))


def test_a_sampled_softmax_reads_few_pieces_and_its_denominator_is_right_on_average():
    (states, weight, bias), targets, counts = sampled_setting()
    states, targets = states[:1], targets[:1]
    inverse_chances, rows = [], []
    for _ in range(400):
        loss, nll = sampled_cross_entropy(states, weight, bias, targets, 0, 60, counts)
        inverse_chances.append(nll.exp().item())
        rows.append(torch.autograd.grad(loss, weight)[0].any(1))
    exact = chunked_cross_entropy(states, weight, bias, targets)[1].exp()
    assert sum(inverse_chances) / 400 == pytest.approx(exact.item(), rel=0.04)
    assert torch.stack(rows).sum().item() / 400 == pytest.approx(61, abs=2)
    assert torch.stack(rows).any(0).all()
