"""Two processes on loopback, through the real `torchrun`."""

import re
import signal

import psutil
import pytest
import torch

from fairseq_cmpt.saved.migrations.release_1 import read_records
from forking import PATIENCE
from helpers import TOY_MODEL, TOY_TASKS, build_job, run, started
from training import train

TORCHRUN = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python fairseq-train"


def test_an_uneven_last_update_skews_nothing(nli_data, tmp_path):
    """Three batches are all the data. One process takes them in one update; of two, the second ends on a dummy."""
    flags = (
        f"{nli_data} {TOY_TASKS['cmpt_nli']} --task cmpt_nli --max-tokens 9999 --batch-size 136 --max-update 1 "
        "--optimizer sgd --lr 1 --log-interval 1"
    )
    one = train(f"{flags} --batch-size 400", tmp_path / "one")
    two = run(f"{TORCHRUN} {flags} --update-freq 2 --save-dir {tmp_path}/two").stdout
    first, second = (next(read_records(log.encode().splitlines())) for log in (one, two))
    assert (first["nli_loss"], first["wpb"], first["bsz"]) == (second["nli_loss"], second["wpb"], "400")
    assert float(first["gnorm"]) == pytest.approx(float(second["gnorm"]), rel=0.03)


def test_an_uneven_last_update_after_a_validation_does_not_hang(data, tmp_path):
    size = len(build_job(data, "--lang-pairs bo-zh").train) * 2 // 5
    flags = (
        f"{data} {TOY_MODEL} --task cmpt_translation --lang-pairs bo-zh --max-tokens 99999 --batch-size {size} "
        "--required-batch-size-multiple 1 --max-epoch 1 --validate-interval-updates 1 --log-interval 1"
    )
    log = run(f"{TORCHRUN} {flags} --save-dir {tmp_path}").stdout
    first, second = (int(row["bsz"]) for row in read_records(log.encode().splitlines()) if "mlm_loss" in row)
    assert first > size >= second


def test_a_ranks_death_ends_the_job(data, tmp_path):
    flags = f"{data} {TOY_MODEL} --task cmpt_translation --both-directions --log-interval 1 --save-dir {tmp_path}"
    log = tmp_path / "log"
    with started(f"{TORCHRUN} {flags}", log, lambda: "train_inner" in log.read_text()) as (job, ranks):
        ranks[-1].kill()
        assert job.wait(PATIENCE) != 0
        assert not psutil.wait_procs(ranks, PATIENCE)[1]


def test_cmpt_train_on_two_processes_saves_on_a_signal(corpus, tmp_path):
    command = f"cmpt train {corpus} --out {tmp_path}/run --preset demo --updates 900000 --processes 2 --objectives pos"
    log = tmp_path / "run/stage1/train.log"
    with started(command, tmp_path / "log", lambda: log.exists() and "train_inner" in log.read_text()) as (job, family):
        assert "another run is writing" in run(command, status=1).stderr
        job.send_signal(signal.SIGTERM)
        assert job.wait(PATIENCE) == 130
        assert not psutil.wait_procs(family, PATIENCE)[1]
    checkpoint = torch.load(log.with_name("checkpoint_last.pt"))
    assert checkpoint["cfg"]["distributed_training"]["distributed_world_size"] == 2
    stopped = re.search(r"stopped by a signal after update (\d+)", log.read_text())
    assert checkpoint["optimizer_history"][-1]["num_updates"] == int(stopped[1])
