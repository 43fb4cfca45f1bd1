"""Kills, signals, full disks, damage and divergence. `CMPT_KILLED_RUNS=50` repeats the first test more often."""

import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest
import torch

from helpers import TOY_TASKS, run
from training import Training, train

UPDATES = 36
# Each epoch has 10 to 30 updates, so that runs end in the middle of one and cross into the next.
OWN_FLAGS = {
    "cmpt_translation": "--both-directions --objectives pos --lang-pairs bo-zh --max-tokens 1500",
    "cmpt_denoising": "--langs bo --max-tokens 700",
    "cmpt_tagging": "--max-tokens 256",
    "cmpt_nli": "--max-tokens 256 --update-freq 2",
}


@pytest.fixture
def flags(data, nli_data):
    return lambda task="cmpt_tagging": (
        f"{nli_data if task == 'cmpt_nli' else data} --task {task} {TOY_TASKS[task]} {OWN_FLAGS[task]} --dropout 0.1 "
        f"--max-update {UPDATES} --lr-scheduler polynomial_decay --warmup-updates 9 --total-num-update {UPDATES} "
        "--save-interval-updates 4 --keep-interval-updates 2 --valid-lines 4 --log-interval 1"
    )


@pytest.fixture
def uninterrupted(once, flags):
    return lambda task="cmpt_tagging": once(f"whole_{task}", lambda folder: train(flags(task), folder))


def assert_same_weights(folder, expected):
    for name in ("checkpoint_last.pt", "checkpoint_best.pt"):
        torch.testing.assert_close(
            torch.load(folder / name)["model"], torch.load(expected / name)["model"], atol=0, rtol=0
        )


def train_until_signal(flags, folder, number, updates, moment):
    """See toy_signals.py."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CMPT_TEST_PLUGINS", "toy_signals")
        patch.setenv("CMPT_TEST_SIGNAL", f"{number.value} {updates} {moment}")
        return train(flags, folder, status=-number if number == signal.SIGKILL else 128 + number)


@pytest.mark.parametrize("seed", range(int(os.environ.get("CMPT_KILLED_RUNS", 4))))
def test_sigkill_at_random_moments_loses_nothing(flags, uninterrupted, tmp_path, seed):
    rng, task, folder = random.Random(seed), list(OWN_FLAGS)[seed % 4], tmp_path / "run"
    for in_a_save in rng.sample([True, False], 2):
        updates, moment = rng.randint(1, UPDATES // 4), "save" if in_a_save else rng.randrange(60_000)
        train_until_signal(f"{flags(task)} --num-workers {rng.randrange(3)}", folder, signal.SIGKILL, updates, moment)
        assert not in_a_save or any(folder.glob("*.tmp"))
    train(f"{flags(task)} --num-workers {rng.randrange(3)}", folder)
    assert_same_weights(folder, uninterrupted(task))
    assert not any(folder.glob("*.tmp"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_job_saves_and_exits(flags, uninterrupted, tmp_path, number):
    log = train_until_signal(f"{flags()} --num-workers 2", tmp_path / "run", number, updates=5, moment=1000)
    assert torch.load(tmp_path / "run/checkpoint_last.pt")["optimizer_history"][-1]["num_updates"] == 6
    assert "stopped by a signal after update 6;" in log
    assert "Traceback" not in log
    train(flags(), tmp_path / "run")
    assert_same_weights(tmp_path / "run", uninterrupted())


@pytest.fixture
def half_done(once, flags, tmp_path):
    return shutil.copytree(once("half", lambda folder: train(f"{flags()} --max-update 20", folder)), tmp_path / "run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("checkpoint*")}


def test_a_save_without_room_leaves_the_checkpoints_alone(flags, uninterrupted, half_done):
    before = contents(half_done)
    log = train(flags(), half_done, status=1, largest_file=len(before["checkpoint_last.pt"]) // 2)
    assert re.search(r"\nerror: cannot write .*free some space.*\n\Z", log)
    assert contents(half_done) == before
    train(flags(), half_done)
    assert_same_weights(half_done, uninterrupted())


@pytest.mark.parametrize("damage", [lambda data: data[:-999], lambda data: data[:99_999] + b"flipped" + data[100_006:]])
def test_a_damaged_checkpoint_is_named_and_an_earlier_one_resumes(flags, uninterrupted, half_done, damage):
    last = half_done / "checkpoint_last.pt"
    newest = last.read_bytes()
    for name, content in contents(half_done).items():
        if content == newest:
            (half_done / name).write_bytes(damage(newest))
    log = train(flags(), half_done)
    assert re.search(f"{last} is damaged.*resuming from .*checkpoint_._16.pt", log)
    assert_same_weights(half_done, uninterrupted())


def test_without_its_last_checkpoint_a_run_takes_the_newest(flags, uninterrupted, half_done):
    (half_done / "checkpoint_last.pt").unlink()
    assert re.search("checkpoint_last.pt is missing; resuming from", train(flags(), half_done))
    assert_same_weights(half_done, uninterrupted())


def test_a_finished_run_takes_no_more_updates(flags, half_done):
    before = contents(half_done)
    train(f"{flags()} --max-update 20", half_done)
    assert contents(half_done) == before


def test_another_network_does_not_resume(flags, half_done):
    log = train(f"{flags()} --encoder-attention-heads 2 --no-deepnorm --dropout 0.3", half_done, status=1)
    assert "another network (encoder heads was 4, not 2; deepnorm was True, not False)" in log


def test_with_no_whole_checkpoint_it_does_not_start_anew(flags, half_done):
    for name in contents(half_done):
        (half_done / name).write_bytes(b"")
    assert "no other checkpoint is whole" in train(flags(), half_done, status=1)


def test_a_loss_that_is_not_finite_stops_the_run(flags, half_done):
    state = torch.load(half_done / "checkpoint_last.pt")
    state["model"]["model.heads.parent.bias"][0] = torch.nan
    torch.save(state, half_done / "checkpoint_last.pt")
    before = contents(half_done)
    log = train(flags(), half_done, status=1)
    assert re.search(r"\nerror: update 21: the loss is not finite \(parent\).*lower --lr.*\n\Z", log)
    assert contents(half_done) == before


def test_a_second_writer_is_refused(flags, tmp_path):
    with Training(f"{flags()} --max-update 1000000", tmp_path / "run") as first:
        first.wait_until(lambda: "| train_inner |" in first.log)
        first.signal(signal.SIGSTOP)
        assert "another run is writing to" in train(flags(), tmp_path / "run", status=1)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_foreign_class_is_refused_without_running_it(flags, data, checkpoint, tmp_path):
    trapped = tmp_path / "trapped.pt"
    torch.save(torch.load(checkpoint) | {"extra": Trap(tmp_path / "sprung")}, trapped)
    messages = [
        *(
            train(f"{flags()} {flag} {trapped}", tmp_path / "run", status=1)
            for flag in ("--init-from", "--restore-file")
        ),
        run(f"cmpt translate {trapped} --to zh", status=1).stderr,
        run(
            f"fairseq-generate {data} --user-dir fairseq_cmpt --task cmpt_translation -s bo -t zh --path {trapped}",
            status=1,
        ).stderr,
    ]
    assert not (tmp_path / "sprung").exists()
    assert all(re.search("GLOBAL|refused", message) for message in messages)
