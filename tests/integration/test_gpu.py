"""`make gpu` runs these. They fail without CUDA, because they are run only when asked for."""

import pytest
import torch
from fairseq import optim, utils
from torch.nn import functional as F

import fairseq_cmpt
from helpers import lines_of

pytestmark = pytest.mark.gpu
STAGE_2 = "--both-directions --objectives pos,parent --encoder-layers 3 --decoder-layers 3"


def loss_and_gradient(job, device):
    sample, model = job.train.collater(list(range(64))), job.model.to(device)
    optimizer = optim.build_optimizer(job.cfg.optimizer, model.parameters())
    sample = utils.move_to_cuda(sample) if device == "cuda" else sample
    loss, *_ = job.task.train_step(sample, model, job.criterion, optimizer, 0)
    return loss.item(), torch.cat([weight.grad.flatten() for weight in model.parameters()]).cpu()


@pytest.mark.parametrize("flags", ["", "--precision bf16", "--checkpoint-activations", "--compile-layers"])
def test_an_update_agrees_with_the_cpu(build, flags):
    expected, expected_gradient = loss_and_gradient(build(STAGE_2), "cpu")
    loss, gradient = loss_and_gradient(build(f"{STAGE_2} {flags}"), "cuda")
    tolerance = 5e-3 if "bf16" in flags else 1e-4
    assert loss == pytest.approx(expected, rel=2 * tolerance)
    assert F.cosine_similarity(gradient, expected_gradient, dim=0) > 1 - tolerance


def test_translations_and_vectors_agree_with_the_cpu(model, corpus):
    lines = lines_of(corpus / "test.bo-zh.bo")
    cpu, gpu = (fairseq_cmpt.load(model, device) for device in ("cpu", "cuda"))
    assert gpu.translate(lines, to="zh") == cpu.translate(lines, to="zh")
    assert gpu.embed(lines) == pytest.approx(cpu.embed(lines), abs=1e-4)
