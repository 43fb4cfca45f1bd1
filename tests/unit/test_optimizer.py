from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch
from fairseq.optim import AMPOptimizer, build_optimizer
from fairseq.optim.sgd import SGD
from torch.nn.functional import normalize
from torch.testing import assert_close

from fairseq_cmpt.models.optimizers import AdamWConfig, FusedAdamW, Muon, MuonConfig, orthogonalized
from fairseq_cmpt.nn.kernels.library import library
from fairseq_cmpt.nn.roles import WeightRole
from helpers import build_job, small_network


@pytest.mark.parametrize("max_norm", [0, 0.3])
def test_scaling_and_clipping_within_the_step_equal_torchs_before_it(max_norm):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(50)) for _ in range(2))
    fused = FusedAdamW(AdamWConfig(lr=[0.1], weight_decay=0.1), [ours])
    plain = torch.optim.AdamW([theirs], lr=0.1, betas=(0.9, 0.98), weight_decay=0.1)
    for factor in (0.5, 0.01, 3):
        fused.multiply_grads(7)  # of an update that was given up
        fused.zero_grad()
        ours.grad = torch.randn(50)
        theirs.grad = ours.grad * factor
        fused.multiply_grads(factor)
        assert_close(fused.clip_grad_norm(max_norm), torch.nn.utils.clip_grad_norm_(theirs, max_norm or torch.inf))
        fused.step()
        plain.step()
        assert_close(ours, theirs)


@pytest.mark.parametrize("build", [FusedAdamW, Muon])
def test_a_row_with_a_speedup_takes_the_steps_of_a_higher_rate(build):
    torch.manual_seed(0)
    table, speedups = torch.nn.Parameter(torch.ones(3, 4)), [1, 2.5, 40]
    WeightRole(row_speedups=torch.tensor(speedups)).give_to(table)
    rows = [torch.nn.Parameter(torch.ones(4)) for _ in speedups]
    groups = [{"params": [row], "lr": 0.01 * speedup} for row, speedup in zip(rows, speedups, strict=True)]
    ours = build(MuonConfig(lr=[0.01], precision="fp32"), [table])
    plain = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0)
    for _ in range(3):
        table.grad = torch.randn(3, 4)
        for row, gradient in zip(rows, table.grad, strict=True):
            row.grad = gradient.clone()
        ours.step()
        plain.step()
    assert_close(table, torch.stack(rows))


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize(("kind", "expected"), [("adamw", 0.9), ("sgd", 0.95)])  # Adam's step hides the gradient's size
def test_amp_unscales_once_and_an_overflow_spoils_no_later_update(kind, expected):
    weight = torch.nn.Parameter(torch.ones(4))
    common = SimpleNamespace(amp_init_scale=128, min_loss_scale=1e-4)
    settings = AdamWConfig(lr=[0.1]), SimpleNamespace(lr=[0.1], momentum=0, weight_decay=0)
    inner = FusedAdamW(settings[0], [weight]) if kind == "adamw" else SGD(settings[1], [weight])
    amp = AMPOptimizer(SimpleNamespace(optimizer=None, common=common), [weight], inner)
    amp._grad_scaler = torch.amp.GradScaler("cpu", init_scale=128)
    for slope in (torch.inf, 5):
        amp.zero_grad()
        amp.backward((weight * slope).sum())
        norm = amp.clip_grad_norm(1)
        amp.step()
    assert norm == pytest.approx(10)
    assert_close(weight, torch.full((4,), expected))


def set_gradients(network, seed, factor=1):
    torch.manual_seed(seed)
    for weight in network.parameters():
        weight.grad = factor * torch.randn_like(weight)


@pytest.mark.parametrize("numbers", ["fp32", "int16", "bf16"])
def test_orthogonalising_keeps_the_directions_and_evens_out_their_sizes(monkeypatch, numbers):
    if numbers == "int16" and not library():
        pytest.skip("int16 needs the kernels")
    monkeypatch.setattr("fairseq_cmpt.models.optimizers.has_fast_int16", lambda: numbers == "int16")
    monkeypatch.setattr("fairseq_cmpt.models.optimizers.has_fast_bf16", lambda _: numbers == "bf16")
    left, right = (torch.linalg.qr(torch.randn(100, size, 8))[0] for size in (24, 16))
    sizes = normalize(torch.rand(100, 8) ** torch.randint(1, 40, (100, 1)))  # in many, one direction is nearly all
    found = left.mT @ orthogonalized(1e-5 * left * sizes[:, None] @ right.mT, numbers != "fp32").float() @ right
    assert found.abs().max() < 1.35
    assert found.diagonal(dim1=1, dim2=2)[sizes > 0.02].min() > 0.6


def test_muon_equals_torchs_on_the_layers_matrices_and_adamw_elsewhere(monkeypatch):
    monkeypatch.setattr("fairseq_cmpt.models.optimizers._QUINTICS", [(3.4445, -4.775, 2.0315)] * 5)  # torch's
    start, ours, theirs = small_network(), small_network(), small_network()
    named = dict(theirs.named_parameters())
    matrices = [named.pop(name) for name, weight in list(named.items()) if ".layers." in name and weight.dim() == 2]
    muon = Muon(MuonConfig(lr=[0.1], weight_decay=0.1), ours.parameters())
    references = [
        torch.optim.Muon(matrices, lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        *(torch.optim.AdamW([one], 0.1, (0.9, 0.98), weight_decay=0.1 * (one.dim() == 2)) for one in named.values()),
    ]
    for seed, factor in enumerate((0.1, 3, 1)):
        set_gradients(ours, seed)
        muon.multiply_grads(factor)
        set_gradients(theirs, seed, factor)
        for optimizer in (muon, *references):
            optimizer.step()
    for before, got, wanted in zip(start.parameters(), ours.parameters(), theirs.parameters(), strict=True):
        assert (got - wanted).norm() < 0.05 * (wanted - before).norm()  # torch's iterates in bf16


def test_muon_resumes_exactly():
    networks = [small_network(), small_network()]
    first, resumed = (Muon(MuonConfig(lr=[0.1]), network.parameters()) for network in networks)
    set_gradients(networks[0], 0)
    first.step()
    networks[1].load_state_dict(networks[0].state_dict())
    resumed.load_state_dict(deepcopy(first.state_dict()))
    for network, optimizer in zip(networks, (first, resumed), strict=True):
        set_gradients(network, 1)
        optimizer.step()
    assert_close(networks[0].state_dict(), networks[1].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("precision", "in_16_bits"), [("fp32", False), ("auto", True)])
def test_muon_follows_the_tasks_precision(data, monkeypatch, precision, in_16_bits):
    job, asked = build_job(data, f"--optimizer cmpt_muon --precision {precision}"), set()
    monkeypatch.setattr("fairseq_cmpt.models.optimizers.orthogonalized", lambda x, bits: asked.add(bits) or x)
    for weight in job.model.parameters():
        weight.grad = torch.ones_like(weight)
    build_optimizer(job.cfg.optimizer, list(job.model.parameters())).step()
    assert asked == {in_16_bits}
