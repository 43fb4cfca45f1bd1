import pytest
import torch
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
