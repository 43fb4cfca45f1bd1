from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from fairseq_cmpt.nn.kernels.product import int16_products, product, rounded
from fairseq_cmpt.nn.lora import add_adapters, unfrozen_weights
from fairseq_cmpt.nn.output_loss import chunked_cross_entropy
from fairseq_cmpt.nn.roles import WeightRole, role_of
from helpers import PREVIOUS, SOURCES, needs_kernels, padded, small_network

ROWS = [5, 14, 38]


def loss_of(network, through_logits=False):
    states, layout = network.decode(padded(PREVIOUS), network.encode(padded(SOURCES)))
    targets = layout.pack(padded(PREVIOUS)).roll(1)
    if through_logits:
        return F.cross_entropy(network.logits(states), targets, reduction="sum")
    return chunked_cross_entropy(states, network.output_weight, network.output_bias, targets)[0]


def adapted(**settings):
    """With adapters that have moved, and its plain twin."""
    network = small_network(**settings)
    plain = deepcopy(network)
    network.shared.weight.data[ROWS] *= 4  # so that they are held in other units
    add_adapters(network, 2, dict.fromkeys(("shared", "output_projection"), ROWS))
    for weight in unfrozen_weights(network).values():
        weight.add_(0.02 * torch.randn_like(weight))
    plain.load_state_dict(network.state_dict())
    return network, plain


def test_an_adapter_learns_at_its_layers_rate():
    add_adapters(network := small_network(), 2, {})
    for number, layer in enumerate(network.decoder.layers, 1):
        assert {role_of(weight) for weight in layer.parameters() if weight.requires_grad} == {WeightRole(layer=number)}


def test_new_adapters_change_nothing():
    network = small_network()
    before, weights = loss_of(network), deepcopy(network.state_dict())
    add_adapters(network, 4, {"shared": ROWS})
    assert_close(loss_of(network), before)
    assert_close(network.state_dict(), weights, atol=0, rtol=0)


@pytest.mark.parametrize("through_logits", [False, True])
@pytest.mark.parametrize("settings", [{}, {"ties_output": False, "output_bias": True}])
def test_loss_and_gradients_are_those_of_the_merged_network(settings, through_logits):
    network, plain = adapted(**settings)
    losses = loss_of(network, through_logits), loss_of(plain)
    assert_close(*losses)
    sum(losses).backward()
    assert_close(network.shared.rows.grad / network.shared.unit, plain.shared.weight.grad[ROWS])
    ours, whole = (one.decoder.layers[1].encoder_attn.kv_proj for one in (network, plain))
    expected = ours.scale * whole.weight.grad.view(2, 16, 16) @ ours.down.view(2, 2, 16).mT
    assert_close(ours.up.grad, expected, atol=1e-4, rtol=1e-4)
    trained = {name for name, weight in network.named_parameters() if weight.requires_grad}
    assert trained == unfrozen_weights(network).keys()


def test_each_projection_changes_by_the_rank():
    changed, original = adapted()[1].state_dict(), small_network().state_dict()
    for name in (name for name in original if ".layers." in name):
        change = changed[name] - original[name]
        assert torch.linalg.matrix_rank(change, atol=1e-5) == 2 if change.dim() == 2 else not change.any()


@needs_kernels
def test_int16_gives_the_same_gradients_nearly():
    exact, rough = adapted()[0], adapted()[0]
    loss_of(exact).backward()
    with int16_products():
        loss_of(rough).backward()
    for ours, theirs in zip(rough.parameters(), exact.parameters(), strict=True):
        assert (ours.grad is None) == (theirs.grad is None)
        assert ours.grad is None or 0 < (ours.grad - theirs.grad).norm() < 0.01 * theirs.grad.norm()


@needs_kernels
@pytest.mark.parametrize("transposed", [False, True])
def test_a_matrix_can_be_rounded_once(transposed):
    torch.manual_seed(0)
    a, b = torch.randn(37, 301), torch.randn(45, 301).T if transposed else torch.randn(301, 45)
    assert torch.equal(product(a, torch.zeros_like(b), rounded_b=rounded(b)), product(a, b))
    with pytest.raises(ValueError, match="shapes"):
        product(a, b, rounded_b=rounded(b[:, :3]))
