import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from fairseq_cmpt.nn.losses import info_nce
from fairseq_cmpt.nn.output_loss import chunked_cross_entropy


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
