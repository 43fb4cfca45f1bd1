"""The choice of a device, on stand-ins for GPUs."""

from contextlib import contextmanager
from unittest import mock

import pytest
import torch

from fairseq_cmpt.cli import doctor
from fairseq_cmpt.nn import layers as layer_norm
from fairseq_cmpt.nn.hardware import (
    checked_training_device,
    chosen_device,
    default_device,
    has_kernels_for,
    visible_gpus,
)
from fairseq_cmpt.runs.stages import Launch, Stage
from fairseq_cmpt.support.errors import UserError

OLD, NEW = (6, 1), (9, 0)


@pytest.fixture
def machine(monkeypatch):
    def forget():
        visible_gpus.cache_clear()
        default_device.cache_clear()

    def machine(*capabilities, has_driver=True):
        forget()
        monkeypatch.setattr(torch.cuda, "is_available", lambda: has_driver and bool(capabilities))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: f"Card {index}")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90"])

    yield machine
    forget()


@pytest.mark.parametrize(
    ("target", "runs_on", "fails_on"),
    [
        ("sm_86", [(8, 6), (8, 9)], [(8, 0), (9, 0)]),
        ("sm_100a", [(10, 0)], [(10, 3), (12, 0)]),
        ("compute_90", [(9, 0), (12, 0)], [(8, 9)]),
        ("gfx90a", [(9, 0)], []),
    ],
)
def test_which_gpus_a_build_runs_on(target, runs_on, fails_on):
    assert [gpu for gpu in runs_on + fails_on if has_kernels_for(*gpu, [target])] == runs_on


@pytest.mark.parametrize(("has_driver", "cause"), [(True, "no kernels for compute capability 6.1"), (False, "driver")])
def test_a_gpu_that_torch_cannot_run_on_is_passed_over_refused_and_reported(machine, caplog, has_driver, cause):
    machine(OLD, has_driver=has_driver)
    assert checked_training_device(None, 2) == "cpu"
    assert cause in caplog.text
    with pytest.raises(UserError, match=cause):
        chosen_device("cuda")
    ((label, state),) = doctor._gpus()
    assert label == "PROBLEM"
    assert cause in state


def test_the_default_is_the_first_gpu_that_works(machine):
    machine(OLD, NEW)
    assert checked_training_device(None, 1) == "cuda:1"


@pytest.mark.parametrize(
    ("gpus", "device", "refusal"),
    [
        ([NEW], None, "--processes 1, or --device cpu"),
        ([NEW, NEW], "cuda:1", "CUDA_VISIBLE_DEVICES"),
        ([NEW, OLD], "cuda", "cannot use cuda:1"),
        ([], "cuda", "no device 'cuda' here; use cpu"),
    ],
)
def test_two_processes_need_two_gpus(machine, gpus, device, refusal):
    machine(*gpus)
    with pytest.raises(UserError, match=refusal):
        checked_training_device(device, 2)
    assert checked_training_device("cpu", 2) == "cpu"
    machine(NEW, NEW)
    assert checked_training_device(None, 2) == "cuda"


def test_apex_runs_on_the_gpu_of_its_input(monkeypatch):
    current = ["cuda:0"]

    @contextmanager
    def on_device(device):
        current.append(device)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", on_device)
    monkeypatch.setattr(layer_norm, "apex_layer_norm", lambda: lambda *_: current[-1])
    assert layer_norm.LayerNorm(4)(mock.Mock(is_cuda=True, device="cuda:1")) == "cuda:1"


@pytest.mark.parametrize(("users", "added"), [("", ""), ("glibc.malloc.hugetlb=1", ":glibc.malloc.hugetlb=1")])
def test_a_stage_starts_without_glibcs_thread_cache_and_with_the_users_tunables(users, added, monkeypatch, tmp_path):
    monkeypatch.setenv("GLIBC_TUNABLES", users)
    environment = Stage(tmp_path / "finetune", {}, Launch()).environment()
    assert environment["GLIBC_TUNABLES"] == f"glibc.malloc.tcache_count=0{added}"
