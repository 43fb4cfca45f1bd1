"""Updates that run out of memory or overflow, as far as a CPU can show them."""

import multiprocessing
import sys
from threading import Event

import pytest
from torch import distributed as dist

from fairseq_cmpt.saved.migrations.release_1 import read_records
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.guard import end_ranks_together
from forking import PATIENCE
from helpers import TOY_MODEL
from training import train

FLAGS = (
    f"{TOY_MODEL} --task cmpt_translation --mlm-weight 0 --contrastive-weight 0 --max-tokens 9999 --optimizer sgd "
    "--lr 0.1 --log-interval 1 --no-save --disable-validation"
)


def updates_in(log):
    names = ("bsz", "wpb", "loss", "gnorm")
    return [float(row[name]) for row in read_records(log.encode().splitlines()) if "bsz" in row for name in names]


def test_a_batch_that_does_not_fit_gives_the_same_update_in_parts(data, tmp_path, monkeypatch):
    flags = f"{data} {FLAGS} --batch-size 104 --max-update 3"
    whole = train(flags, tmp_path / "whole")
    monkeypatch.setenv("CMPT_TEST_PLUGINS", "toy_full_gpu")
    in_parts = train(flags, tmp_path / "parts")
    assert in_parts.count("out of GPU memory on 104 examples") == 1
    assert len(updates_in(whole)) == 12
    assert updates_in(in_parts) == pytest.approx(updates_in(whole), abs=2e-3)


def test_fp16_on_a_cpu_survives_an_overflow(data, tmp_path):
    log = train(f"{data} {FLAGS} --batch-size 8 --max-update 1 --fp16 --fp16-init-scale 16384", tmp_path / "run")
    assert "gradient overflow detected" in log
    assert "done training" in log


def wait_or_fail(rank, folder):
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=2)
    end_ranks_together()
    if rank == 0:
        Event().wait()  # as in a collective of NCCL's, which does not notice that its partner has gone
    sys.excepthook(UserError, UserError("out of GPU memory"), None)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_ranks_error_ends_a_rank_that_is_stuck(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    ranks = [multiprocessing.get_context("fork").Process(target=wait_or_fail, args=(n, tmp_path)) for n in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(PATIENCE)
        process.kill()
    assert [process.exitcode for process in ranks] == [1, 1]
