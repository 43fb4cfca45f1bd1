"""Two processes on loopback compute what one does on the same global batch."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from fairseq.distributed.utils import get_data_parallel_group
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

from forking import PATIENCE
from helpers import build_job

# Flags, and each rank's examples: uneven shares, a rank that has run out, a head switched off, and tagging
# heads with many annotated sentences and with none.
CASES = [
    ("--both-directions", ([0, 1, 2, 3, 4], [5, 6])),
    ("--both-directions", ([0, 1, 2], [])),
    ("--mlm-weight 0", ([0], [1, 2, 3])),
    ("--both-directions --objectives pos,parent,synset --tagged-share 0.5", (list(range(12)), [20])),
    ("--both-directions --objectives pos --tagged-share 0.01", ([0, 1], [2])),
]


def gradients(data, flags, examples, wrap=lambda model: model):
    job = build_job(data, f"{flags} --mask-rate 0.4")
    model = wrap(job.model.double())
    # As fairseq's trainer does for a rank that has run out of batches.
    loss, _, _ = job.criterion(model, {**job.train.collater(examples or [9, 10]), "is_dummy": not examples})
    (loss * bool(examples)).backward()
    return [weight.grad for weight in job.model.parameters() if weight.requires_grad]


def one_rank(rank, data, folder):
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank, world_size=2)
    wrap = partial(DistributedDataParallel, process_group=get_data_parallel_group())
    with mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as all_reduce:
        results = [gradients(data, flags, shares[rank], wrap) for flags, shares in CASES]
    assert {call.kwargs.get("group") for call in all_reduce.call_args_list} == {get_data_parallel_group()}
    torch.save(results, folder / f"rank{rank}")
    dist.destroy_process_group()


def test_gradients_equal_one_process(data, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    ranks = [subprocess.Popen(["forked-python", __file__, str(rank), data, tmp_path]) for rank in range(2)]
    try:
        assert [process.wait(PATIENCE) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    # Data-parallel training averages over ranks, and the trainer multiplies that back.
    expected = [[g / 2 for g in gradients(data, flags, first + second)] for flags, (first, second) in CASES]
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"rank{rank}"), expected)


if __name__ == "__main__":
    one_rank(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
