"""Updates on a GPU, through fairseq's trainer. Only `make gpu` runs them, so none is skipped without CUDA."""

import pytest
import torch
from fairseq.trainer import Trainer
from torch.profiler import ProfilerActivity, profile

from fairseq_cmpt.nn.layers import LayerNorm, apex_layer_norm
from helpers import build_job

pytestmark = pytest.mark.gpu
STAGE_2 = "--both-directions --objectives pos,parent --encoder-layers 3 --decoder-layers 3"
DEEP = f"{STAGE_2} --encoder-layers 16 --decoder-layers 16 --dropout 0.1 --attention-dropout 0.1"


def change_of_weights(data, flags, on_gpu=True, batch_sizes=(64,)):
    """By plain gradient descent, because Adam's step hides a gradient's size."""
    job = build_job(data, f"--optimizer sgd --lr 0.1 --distributed-world-size 1 --fp16-init-scale 4 {flags}")
    job.cfg.common.cpu = not on_gpu
    trainer = Trainer(job.cfg, job.task, job.model, job.criterion)

    def weights():
        exact = getattr(trainer.optimizer, "fp32_optimizer", trainer.optimizer)
        return torch.cat([weight.detach().flatten() for weight in exact.params]).cpu()

    before = weights()
    for size in batch_sizes:
        trainer.train_step([job.train.collater(list(range(size, 2 * size)))])
    assert trainer.get_num_updates() == len(batch_sizes)
    return weights() - before


def relative_error(got, expected):
    return float((got - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [
        ("--compile-layers", 1e-3),
        ("", 1e-3),
        ("--checkpoint-activations", 1e-3),
        ("--precision bf16", 0.1),
        ("--amp --amp-init-scale 4", 0.02),
        ("--fp16", 0.02),
    ],
)
def test_an_update_agrees_with_the_cpu(data, flags, tolerance):
    expected = change_of_weights(data, STAGE_2, on_gpu=False)
    assert relative_error(change_of_weights(data, f"{STAGE_2} {flags}"), expected) < tolerance


@pytest.mark.parametrize("optimizer", ["cmpt_adamw", "cmpt_muon"])
def test_our_optimisers_agree_with_the_cpu(data, optimizer):
    flags = f"{STAGE_2} --optimizer {optimizer} --lr 1e-3 --adam-eps 1e-3 --clip-norm 1"
    on_gpu, on_cpu = (change_of_weights(data, flags, on_gpu, (64, 32)) for on_gpu in (True, False))
    assert relative_error(on_gpu, on_cpu) < 0.1


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [("", 1e-3), ("--precision bf16", 0.03), ("--amp --amp-init-scale 4", 0.01), ("--fp16", 0.02)],
)
def test_cuda_graphs_give_the_updates_of_plain_launches(data, monkeypatch, flags, tolerance):
    flags, sizes, replays = f"{DEEP} {flags} --lr 0.01", (64, 7, 150, 64), []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    expected = change_of_weights(data, flags, batch_sizes=sizes)
    assert not replays
    assert relative_error(change_of_weights(data, f"{flags} --cuda-graphs", batch_sizes=sizes), expected) < tolerance
    assert replays


def test_attention_is_fused_and_not_cudnns(data):
    with profile(activities=[ProfilerActivity.CPU]) as trace:
        change_of_weights(data, f"{STAGE_2} --precision bf16")
    kernels = {event.name for event in trace.events() if event.name.startswith("aten::_scaled_dot_product")}
    assert {name.removesuffix("_backward") for name in kernels} == {"aten::_scaled_dot_product_efficient_attention"}


def test_apex_normalises_on_the_last_gpu():
    if apex_layer_norm() is None:
        pytest.skip("apex is not installed")
    x, device = torch.randn(5, 64), f"cuda:{torch.cuda.device_count() - 1}"
    torch.testing.assert_close(LayerNorm(64).to(device)(x.to(device)).cpu(), LayerNorm(64)(x))
