"""Runs that end themselves, go further, and resume."""

import json
import re
import time

import psutil
import pytest
import torch

from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.saved.progress import Status
from forking import PATIENCE
from helpers import TOY_TASKS, lines_of, run, started
from training import Training, train

TAGGING = f"--task cmpt_tagging {TOY_TASKS['cmpt_tagging']}"
TINY = "-- --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --max-tokens 256"


@pytest.fixture
def command(corpus, data):
    return lambda flags: f"cmpt train {corpus} --vocab {data} --lang-pairs bo-zh --out run {flags} {TINY}"


@pytest.fixture
def paced(data):
    rarely = "--save-interval 999 --validate-interval 999 --valid-lines 4"
    return f"{data} {TAGGING} {rarely} --lr-scheduler cmpt_hold --max-tokens 128 --log-interval 1"


@pytest.fixture
def toy_clock(monkeypatch):
    monkeypatch.setenv("CMPT_TEST_PLUGINS", "toy_clock")


def progress_of(folder):
    return Status.read(folder).progress


def weights(checkpoint):
    return torch.load(checkpoint)["model"]


def test_a_larger_budget_takes_a_finished_run_further(command, tmp_path):
    first = run(command("--updates 60 --shares 0,1,3"), cwd=tmp_path)
    assert "It is undertrained" in first.stdout
    assert re.search(
        r"further:\n  cmpt train .* --out run .*--shares 0,1,3 --updates 180 -- --encoder-layers 1", first.stdout
    )
    recipe = TranslationRun.load(tmp_path / "run").state.recipe
    model = (tmp_path / "run/model/model.safetensors").read_bytes()
    hold = progress_of(tmp_path / "run/finetune").decay_update

    second = run(command("--updates 120 --shares 0,1,3"), cwd=tmp_path)
    assert second.stderr.count("; logged in") == 1
    assert f"going on from update {hold}," in (tmp_path / "run/finetune/train.log").read_text()
    assert [progress_of(tmp_path / "run" / stage).updates for stage in ("stage2", "finetune")] == [15, 105]
    assert TranslationRun.load(tmp_path / "run").state.recipe == recipe
    assert (tmp_path / "run/model/model.safetensors").read_bytes() != model
    scores = json.loads((tmp_path / "run/test/scores.json").read_bytes())["bo-zh"]
    assert re.search(
        rf"bo-zh +13 +{scores['chrf']:.1f} +0.0 +{scores['baselines']['nearest']['chrf']:.1f}", second.stdout
    )
    assert f"{scores['chrf']:.1f}" not in first.stdout.split("copy:")[0].split()[-5]

    model = (tmp_path / "run/model/model.safetensors").read_bytes()
    assert "; logged in" not in run(command("--updates 60 --shares 0,1,3"), cwd=tmp_path).stderr
    for checkpoint in tmp_path.glob("run/*/*.pt"):
        checkpoint.unlink()
    assert "no checkpoint to go on from" in run(command("--shares 0,1,3"), cwd=tmp_path, status=1).stderr
    assert (tmp_path / "run/model/model.safetensors").read_bytes() == model


def test_going_further_equals_having_had_the_larger_budget(paced, tmp_path):
    for updates, folder in ((20, "twice"), (40, "twice"), (40, "once")):
        train(f"{paced} --dropout 0.1 --warmup-updates 4 --max-update {updates}", tmp_path / folder)
    torch.testing.assert_close(
        *(weights(tmp_path / name / "checkpoint_last.pt") for name in ("twice", "once")), atol=0, rtol=0
    )


def test_a_deadline_is_kept_by_the_clock_though_training_stalls(paced, toy_clock, tmp_path):
    rates = list(map(float, re.findall(r'"lr": "(.+?)"', train(f"{paced} --max-seconds 5", tmp_path / "run"))))
    progress = progress_of(tmp_path / "run")
    assert (progress.ended_by, progress.seconds, progress.decay_update, progress.updates) == ("clock", 5, 8, 24)
    assert rates == pytest.approx([3e-3 * min((24 - update) / 16, 1) for update in range(24)])


def test_a_killed_run_by_the_clock_keeps_its_time_up_to_the_last_save(paced, toy_clock, tmp_path):
    with Training(f"{paced} --max-seconds 1e6 --check-interval 20", tmp_path / "run") as training:
        training.wait_until(lambda: '"num_updates": "30"' in training.log)
    saved = torch.load(tmp_path / "run/checkpoint_last.pt")["task_state"]["progress"]
    log = train(f"{paced} --max-seconds {saved['seconds'] + 2} --check-interval 20", tmp_path / "run")
    assert int(re.search(r'"num_updates": "(\d+)"', log)[1]) == saved["updates"] + 1 >= 21
    progress = progress_of(tmp_path / "run")
    assert (progress.seconds, progress.updates) == (saved["seconds"] + 2, saved["updates"] + 8)


def test_with_no_length_a_run_stops_when_valid_does_and_a_kill_changes_nothing(paced, tmp_path):
    flags = f"{paced} --check-interval 3 --lr 1e-7 --dropout 0.1"
    train(flags, tmp_path / "whole")
    for update in (10, 17):
        with Training(flags, tmp_path / "killed") as training:
            training.wait_until(lambda: f'"num_updates": "{update}"' in training.log)  # noqa: B023
    train(flags, tmp_path / "killed")
    for name in ("whole", "killed"):
        progress = progress_of(tmp_path / name)
        assert (progress.ended_by, progress.decay_update, progress.updates) == ("flat", 15, 30)
    torch.testing.assert_close(
        *(weights(tmp_path / name / "checkpoint_last.pt") for name in ("whole", "killed")), atol=0, rtol=0
    )


def test_fairseqs_own_patience_survives_a_resume(data, tmp_path):
    flags = f"{data} {TAGGING} --lr 0 --patience 3 --max-tokens 64 --save-interval-updates 2 --valid-lines 4"
    train(f"{flags} --max-update 6", tmp_path / "run")
    assert "early stop" in train(f"{flags} --max-update 8", tmp_path / "run")


@pytest.mark.parametrize(("budget", "ending"), [("--max-seconds 3", "clock"), ("--check-interval 3 --lr 1e-7", "flat")])
def test_two_processes_agree_on_when_to_stop(paced, toy_clock, tmp_path, budget, ending):
    torchrun = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python fairseq-train"
    run(f"{torchrun} {paced} {budget} --save-dir {tmp_path}")
    assert progress_of(tmp_path).ended_by == ending
    assert torch.load(tmp_path / "checkpoint_last.pt")["task_state"]["progress"]["ended_by"] == ending


def test_killing_cmpt_ends_its_children_after_a_save(command, tmp_path):
    log = tmp_path / "run/finetune/train.log"
    flags = command("--updates 900000 --shares 0,0,1").replace("--out run", f"--out {tmp_path}/run")
    with started(flags, tmp_path / "log", lambda: log.exists() and "train_inner" in log.read_text()) as (job, family):
        assert family
        job.kill()
        deadline = time.monotonic() + PATIENCE
        while any(member.is_running() and member.status() != psutil.STATUS_ZOMBIE for member in family):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert "stopped by a signal" in lines_of(log)[-1]
    assert log.with_name("checkpoint_last.pt").exists()
