"""Each compiled kernel against torch's own operations in float64."""

import os
import random
import subprocess
import sys

import pytest
import torch

from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.kernels import library
from fairseq_cmpt.nn.kernels.operations import AttentionPlan, packed_attention
from fairseq_cmpt.nn.kernels.product import int16_products, product
from fairseq_cmpt.nn.linear import chosen_precision
from fairseq_cmpt.nn.output_loss import chunked_cross_entropy
from fairseq_cmpt.support.errors import UserError
from helpers import PAD, needs_kernels, padded, small_network


@pytest.fixture
def fresh_library():
    library.library.cache_clear()
    yield
    library.library.cache_clear()


def error_of(found, exact):
    return float((found - exact).norm() / exact.norm())


@needs_kernels
def test_the_kernels_build():
    assert library.load_kernels().product


@needs_kernels
def test_products_of_any_shape_layout_and_scale_are_more_exact_than_bf16():
    rng = random.Random(0)
    torch.manual_seed(0)
    for _ in range(150):
        stack, (rows, depth, columns) = rng.choice([(), (3,)]), (rng.choice([1, 2, 7, 32, 45, 257, 530]) for _ in "abc")
        a, b = (
            torch.randn(*stack, *shape) if rng.random() < 0.5 else torch.randn(*stack, *shape[::-1]).mT
            for shape in ((rows, depth), (depth, columns))
        )
        a *= 10 ** (12 * torch.rand(rows, 1) - 6)
        addend = rng.choice([None, torch.randn(columns), torch.randn(*stack, rows, columns)])
        exact = 2 * a.double() @ b.double() + (0 if addend is None else 3 * addend)
        bound = 2 * a.norm(dim=-1, keepdim=True) * b.norm(dim=-2, keepdim=True)
        assert ((product(a, b, addend, alpha=2, beta=3) - exact).abs() <= 1e-4 * bound + 1e-6 * exact.abs()).all()


@needs_kernels
def test_products_neither_overflow_nor_hide_what_is_not_finite():
    for x in (torch.ones(40, 700), torch.eye(40, 700), -torch.ones(40, 700) * 1e15, torch.zeros(40, 700)):
        torch.testing.assert_close(product(x, x.T), x @ x.T, rtol=1e-3, atol=0)
    for bad in (torch.nan, torch.inf):
        x = torch.ones(40, 40).index_put_((torch.tensor(3), torch.tensor(5)), torch.tensor(bad))
        assert not product(x, torch.ones(40, 9))[3].isfinite().any()
        assert not product(x.T, torch.ones(40, 9))[5].isfinite().any()


def loss_and_gradients(network):
    rng = random.Random(0)
    sources, previous = ([rng.choices(range(4, 40), k=n) for n in rng.sample(range(1, 33), 32)] for _ in "ab")
    states, layout = network.train().decode(padded(previous), network.encode(padded(sources, left=True)))
    loss, _ = chunked_cross_entropy(states, network.shared.weight, None, layout.pack(padded(previous)).roll(1), 0.1)
    loss.backward()
    reached = {name: one.grad for name, one in network.named_parameters() if one.grad is not None}
    return {"loss": loss.detach(), **reached}


@needs_kernels
@pytest.mark.parametrize(("int16", "tolerance"), [(False, 2e-5), (True, 2e-3)])
@pytest.mark.parametrize("width", [64, 192])
def test_a_network_has_the_same_loss_and_gradients_through_the_kernels(monkeypatch, int16, tolerance, width):
    used, of_products = set(), {"product", "round_right"}
    for name in ("attention", "cross_entropy", *of_products):
        kernel = getattr(library.library(), name)
        monkeypatch.setattr(library.library(), name, lambda *all_, n=name, k=kernel: used.add(n) or k(*all_))
    exact = loss_and_gradients(small_network(width=width, pad=PAD).double())
    assert not used
    with int16_products(int16):
        found = loss_and_gradients(small_network(width=width))
    assert used == {"attention", "cross_entropy"} | (of_products if int16 else set())
    assert max(error_of(found[name], exact[name]) for name in exact) < tolerance


@needs_kernels
def test_fused_dropout_is_fair_and_the_way_back_drops_the_same_units():
    torch.manual_seed(0)
    x, f = (torch.randn(601, 101, requires_grad=True) for _ in "xf")
    outputs, masks, gradient = [], [], torch.randn(601, 101)
    for _ in range(2):
        outputs.append(Dropout(0.3).added_to(x, f, 1.5))
        d_x, d_f = torch.autograd.grad(outputs[-1], (x, f), gradient)
        masks.append(d_f != 0)
    torch.testing.assert_close(outputs[0], 1.5 * x + f * masks[0] / 0.7)
    torch.testing.assert_close((d_x, d_f), (1.5 * gradient, gradient * masks[1] / 0.7))
    kept = masks[0].float()
    assert kept.mean() == pytest.approx(0.7, abs=0.01)
    for other in (masks[1], kept.roll(1, 0), kept.roll(1, 1), kept.roll(2048)):
        assert (kept * other).mean() == pytest.approx(0.49, abs=0.01)


@needs_kernels
def test_attention_drops_a_fair_share_of_its_weights_and_the_same_on_the_way_back():
    torch.manual_seed(0)
    sentences, heads, length = 12, 2, 16
    starts, rows = torch.arange(sentences + 1) * length, torch.randn(sentences, length, 3, heads, length)
    rows[:, :, 2] = torch.eye(length)[:, None]  # with these values, the context is the weights
    plan, rows = AttentionPlan(heads, False, starts, starts, dropout=0.3), rows.requires_grad_()
    found = packed_attention(plan, rows.view(sentences * length, -1)).view(sentences, length, heads, -1).transpose(1, 2)
    queries, keys, values = rows.permute(2, 0, 3, 1, 4)
    kept, gradient = (found != 0).float(), torch.randn_like(found)
    exact = (queries @ keys.mT / length**0.5).softmax(3) * kept / 0.7 @ values
    torch.testing.assert_close(found, exact)
    torch.testing.assert_close(*(torch.autograd.grad(one, rows, gradient) for one in (found, exact)))
    assert kept.mean() == pytest.approx(0.7, abs=0.02)
    for axis in range(4):
        assert (kept * kept.roll(1, axis)).mean() == pytest.approx(0.49, abs=0.03)


@needs_kernels
@pytest.mark.parametrize("pieces", [1, 5, 16, 33, 1000])
def test_the_cross_entropy_is_right_for_any_width_and_for_logits_far_below_zero(pieces):
    states, weight = torch.randn(9, 8, requires_grad=True), torch.randn(pieces, 8)
    bias, targets = torch.randn(pieces) * 30 - 500, torch.randint(pieces, (9,))
    found, _ = chunked_cross_entropy(states, weight, bias, targets, 0.1)
    logits = (states @ weight.T + bias).double()
    exact = torch.nn.functional.cross_entropy(logits, targets, reduction="sum", label_smoothing=0.1)
    torch.testing.assert_close(found.double(), exact, rtol=1e-4, atol=1e-3)
    torch.testing.assert_close(*(torch.autograd.grad(loss, states) for loss in (found, exact)), rtol=0, atol=1e-3)


def python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, text=True, stdout=subprocess.PIPE, check=True).stdout


ON_EACH_NUMBER_OF_THREADS = """
import torch
torch.set_num_threads(2)
from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.kernels import library, operations, product
library.library()
print(torch.get_num_threads())
found = []
for threads in (1, 3):
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    x, starts = torch.randn(70, 576), torch.tensor([0, 9, 40, 70])
    context = operations.packed_attention(operations.AttentionPlan(4, True, starts, starts, 0.1), x)
    found.append([context, Dropout(0.2)(x), product.product(x, x.T), product.product(x[:9], x.T)])
print(all(map(torch.equal, *found)))
"""


@needs_kernels
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_results_need_no_compiler_and_do_not_depend_on_the_number_of_threads(layer):
    printed = python(ON_EACH_NUMBER_OF_THREADS, NUMBA_NUM_THREADS="3", NUMBA_THREADING_LAYER=layer, PATH="")
    assert printed.split() == ["2", "True"]  # and loading the kernels leaves torch's threads alone


@needs_kernels
@pytest.mark.parametrize("variable", [{"NUMBA_DISABLE_JIT": "1"}, {"NUMBA_THREADING_LAYER": "none such"}])
def test_a_numba_that_cannot_compile_leaves_the_work_to_torch(variable):
    assert python("from fairseq_cmpt.nn.kernels.library import library; print(library())", **variable).split() == [
        "None"
    ]


@pytest.mark.parametrize("cause", ["Numba does not import", "CMPT_NO_KERNELS is set"])
def test_without_the_kernels_training_gives_the_same_gradients(monkeypatch, fresh_library, cause):
    if "Numba" in cause:
        monkeypatch.delattr("fairseq_cmpt.nn.kernels.loops", raising=False)
        monkeypatch.setitem(sys.modules, "fairseq_cmpt.nn.kernels.loops", None)
    else:
        monkeypatch.setenv("CMPT_NO_KERNELS", "1")
    with pytest.raises(library.NoKernels, match=cause):
        library.load_kernels()
    assert chosen_precision("auto", "cpu") != "int16"
    with pytest.raises(UserError, match="cmpt doctor"):
        chosen_precision("int16", "cpu")
    found, exact = (loss_and_gradients(small_network(width=64).to(dtype)) for dtype in (torch.float32, torch.float64))
    assert max(error_of(found[name], exact[name]) for name in exact) < 2e-5


@needs_kernels
@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_a_cache_that_cannot_be_written_does_not_cost_the_kernels(monkeypatch):
    from fairseq_cmpt.nn.kernels.loops.compiling import kernel

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    assert kernel("(i8,)")(lambda number: number + 1)(2) == 3


def test_translating_does_not_load_the_kernels(monkeypatch):
    monkeypatch.setattr(library, "library", lambda: pytest.fail("loaded"))
    network, tokens = small_network(width=64, dropout=0.2).eval(), padded([[4, 5, 6]])
    assert network.logits(network.decode(tokens, network.encode(tokens)).states).isfinite().all()


@needs_kernels
@pytest.mark.parametrize("addend", [torch.ones(5).double(), torch.ones(1, 5), torch.ones(4)])
def test_the_product_refuses_what_it_would_misread(addend):
    with pytest.raises(ValueError, match="float32"):
        product(torch.ones(2, 3), torch.ones(3, 5), addend)
