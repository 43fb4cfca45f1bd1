from types import SimpleNamespace

import pytest
import torch
from fairseq.optim import AMPOptimizer
from torch.testing import assert_close

from fairseq_cmpt.optim.adamw import AdamWConfig, FusedAdamW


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


def test_an_overflow_under_amp_does_not_spoil_the_next_update():
    weight = torch.nn.Parameter(torch.ones(4))
    common = SimpleNamespace(fp16_init_scale=128, min_loss_scale=1e-4)
    fused = FusedAdamW(AdamWConfig(lr=[0.1]), [weight])
    amp = AMPOptimizer(SimpleNamespace(optimizer=None, common=common), [weight], fused)
    amp._grad_scaler = torch.amp.GradScaler("cpu", init_scale=128)
    for slope in (torch.inf, 5):
        amp.zero_grad()
        amp.backward((weight * slope).sum())
        norm = amp.clip_grad_norm(1)
        amp.step()
    assert norm == pytest.approx(10)
    assert_close(weight, torch.full((4,), 0.9))
