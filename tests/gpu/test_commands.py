"""The installed commands on a GPU. They are not forks, because CUDA does not survive one."""

import json
import re
from functools import partial

import numpy as np
import pytest
import torch

import fairseq_cmpt
import helpers
from fairseq_cmpt.corpus.builtin import write_builtin_corpus
from fairseq_cmpt.saved.migrations.release_1 import read_records
from fairseq_cmpt.translation.mining import Margins
from helpers import ROOT, TOY_MODEL, lines_of

pytestmark = pytest.mark.gpu
run = partial(helpers.run, installed=True)
SMALL_GPU, WATCHED_CMPT = (ROOT / f"tests/toys/toy_{name}.py" for name in ("small_gpu", "watched_cmpt"))
TORCHRUN = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
DEEP = (
    f"{TOY_MODEL.replace('--cpu', '')} --task cmpt_translation --encoder-layers 16 "
    "--decoder-layers 16 --optimizer sgd --lr 0.01 --log-interval 1 --no-save --disable-validation "
    "--max-tokens 99999 --max-update 3"
)
BRIEF = "--preset demo --shares 0,0,1 --lang-pairs bo-zh --updates 3"
LARGE = (
    f"{DEEP} --mlm-weight 0 --contrastive-weight 0 --checkpoint-activations --encoder-ffn-embed-dim 4096 "
    "--batch-size 1600"
)


def updates_in(log):
    names = ("bsz", "wpb", "loss", "gnorm")
    return [float(row[name]) for row in read_records(log.encode().splitlines()) if "bsz" in row for name in names]


def two_ranks():
    """NCCL refuses two ranks on one GPU."""
    return "" if torch.cuda.device_count() > 1 else "--device-id 0 --distributed-backend gloo"


@pytest.fixture(scope="session")
def trained(once):
    def train(folder):
        (folder / "text").mkdir(parents=True)
        write_builtin_corpus(folder / "text")
        flags = f"--out {folder}/run --lang-pairs en-zh --preset quick --updates 400"
        (folder / "log").write_text(run(f"python {WATCHED_CMPT} train {folder}/text {flags}").stderr, "utf-8")

    return once("trained_on_gpu", train)


def test_cmpt_train_learns_on_the_gpu_and_leaves_its_memory_to_the_stages(trained):
    reports = re.findall(r"(stage|end): (holds(?: no)?) GPU memory", (trained / "log").read_text("utf-8"))
    assert set(reports) == {("stage", "holds no"), ("end", "holds")}
    assert all("gb_free" in log.read_text() for log in trained.glob("run/*/train.log"))
    assert json.loads((trained / "run/test/scores.json").read_bytes())["en-zh"]["chrf"] > 80


def test_translations_and_vectors_agree_with_the_cpu(trained):
    model, text = trained / "run/model", trained / "text/test.en-zh.en"
    cpu, gpu = (fairseq_cmpt.load(model, device) for device in ("cpu", "cuda"))
    printed = run(f"cmpt translate {model} --to zh --input {text} --device cuda:{torch.cuda.device_count() - 1}").stdout
    assert printed.splitlines() == cpu.translate(lines_of(text), to="zh")
    assert gpu.embed(lines_of(text)) == pytest.approx(cpu.embed(lines_of(text)), abs=1e-4)


def test_mine_finds_what_the_cpu_does(trained):
    command = f"cmpt mine {trained}/run/model {trained}/text/test.en-zh.en {trained}/text/test.en-zh.zh --aligned"
    on_gpu, on_cpu = (run(f"{command} --device {device}").stdout.split() for device in ("cuda", "cpu"))
    assert np.array(on_gpu, float) == pytest.approx(np.array(on_cpu, float), abs=1e-3)


def test_margins_are_compared_on_the_gpu():
    first, second = torch.nn.functional.normalize(torch.randn(2, 3000, 32), dim=2).numpy()
    repeats = [torch.zeros(3000, dtype=torch.bool)] * 2
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    on_gpu, on_cpu = (Margins(first, second, repeats, 4, device).mutual_best(1.1) for device in ("cuda", "cpu"))
    assert torch.cuda.max_memory_allocated() - before > 4 * 3000**2
    assert {match[1:] for match in on_gpu} == {match[1:] for match in on_cpu} != set()


def test_scoring_one_seed_leaves_no_gpu_memory_taken_for_the_next(corpus, tmp_path):
    printed = run(f"python {WATCHED_CMPT} train {corpus} --out {tmp_path}/run {BRIEF} --seeds 1,2").stderr
    assert re.findall(r"stage: (.*) GPU memory", printed) == ["holds no"] * 2
    assert len(list(tmp_path.glob("run/*/test/scores.json"))) == 2


def test_a_run_on_the_cpu_takes_no_gpu_memory(corpus, tmp_path):
    flags = f"--out {tmp_path}/run {BRIEF} -- --cpu"
    assert "end: holds no GPU memory" in run(f"python {WATCHED_CMPT} train {corpus} {flags}").stderr
    assert not any("gb_free" in log.read_text() for log in tmp_path.glob("run/*/train.log"))


def test_more_processes_than_gpus_are_refused(corpus, tmp_path):
    command = f"cmpt train {corpus} --out {tmp_path}/run --processes {torch.cuda.device_count() + 1}"
    assert "needs a GPU for each" in run(command, status=1).stderr


@pytest.mark.parametrize("graphs", ["", "--cuda-graphs"])
def test_a_batch_that_does_not_fit_gives_the_same_update_in_parts(data, tmp_path, graphs):
    flags = f"{data} {LARGE} {graphs} --distributed-world-size 1 --save-dir {tmp_path}"
    whole, in_parts = (run(f"python {SMALL_GPU} {megabytes} {flags}").stdout for megabytes in (8000, 600))
    assert ["out of GPU memory" in log for log in (whole, in_parts)] == [False, True]
    assert updates_in(in_parts) == pytest.approx(updates_in(whole), rel=2e-3)


def test_a_model_that_does_not_fit_stops_with_the_remedy(data, tmp_path):
    command = f"python {SMALL_GPU} 120 {data} {LARGE} --distributed-world-size 1 --save-dir {tmp_path}"
    assert run(command, status=1).stderr.splitlines()[-1].startswith("error: out of GPU memory")


def test_a_rank_that_is_out_of_memory_ends_the_job(data, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "900")  # as under cmpt train
    printed = run(f"{TORCHRUN} {SMALL_GPU} 600 {data} {LARGE} {two_ranks()} --save-dir {tmp_path}", status=1).stderr
    assert "error: out of GPU memory; halve --max-tokens" in printed


def test_two_ranks_train_alike_with_and_without_cuda_graphs(data, tmp_path):
    flags = f"{data} {DEEP} {two_ranks()} --both-directions --batch-size 64 --dropout 0.1 --save-dir {tmp_path}"
    replayed, launched = (
        updates_in(run(f"{TORCHRUN} {SMALL_GPU} 4000 {flags} {graphs}").stdout) for graphs in ("--cuda-graphs", "")
    )
    assert len(launched) == 12
    assert replayed == pytest.approx(launched, rel=2e-3)
