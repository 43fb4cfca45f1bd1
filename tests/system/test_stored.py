"""What a release stored opens in every later one. Never make these folders again: add a migration."""

import json
import shutil

import pytest
import torch

import fairseq_cmpt
from fairseq_cmpt.saved.migrations.release_1 import read_records
from fairseq_cmpt.saved.progress import Status
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import FORMAT_VERSION
from helpers import build_job, run
from storing import STORED, TRAINING, UPDATES, outputs
from training import train

FOLDERS = [STORED / f"format{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_folders_give_their_outputs(folder):
    found, expected = outputs(folder), json.loads((folder / "expected.json").read_bytes())
    # Release 1 shared out the probability of forbidden pieces only in an export. Now every engine does.
    expected["numbers"] |= dict.fromkeys(("checkpoint_last.pt", "model"), expected["numbers"]["ctranslate2"])
    for name, numbers in expected.pop("numbers").items():
        assert found["numbers"][name] == pytest.approx(numbers, rel=1e-3, abs=1e-4), name
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_checkpoint_resumes(folder, tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(folder / "checkpoint_last.pt", tmp_path / "run")
    log = train(f"{folder}/data {TRAINING} --max-update {UPDATES + 1} --log-interval 1", tmp_path / "run")
    assert log.count("| train_inner |") == 1
    moments = torch.load(tmp_path / "run/checkpoint_last.pt")["last_optimizer_state"]["state"]
    assert max(state["step"] for state in moments.values()) == UPDATES + 1


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_unfinished_run_resumes_as_it_would_have(folder, corpus, tmp_path):
    expected = json.loads((folder / "run.json").read_bytes())
    shutil.copytree(folder / "run", tmp_path / "run")
    shutil.copy(folder / "run/data/sentencepiece.model", tmp_path / "letters.model")
    command = f"cmpt train {corpus} --out run --vocab letters.model {expected['arguments']}"
    done = run(command, cwd=tmp_path)
    assert "stage 1, denoising is finished" in done.stderr
    assert {stage: Status.read(tmp_path / "run" / stage).progress.updates for stage in expected["updates"]} == expected[
        "updates"
    ]
    for stage, rates in expected["rates"].items():
        records = read_records((tmp_path / "run" / stage / "train.log").read_bytes().splitlines())
        logged = [(record["num_updates"], float(record["lr"])) for record in records if "loss" in record]
        assert [rate for update, rate in logged if update in rates] == pytest.approx(list(rates.values()))
    assert json.loads((tmp_path / "run/test/scores.json").read_bytes())["bo-zh"]["chrf"] > 80
    assert "; logged in" not in run(command, cwd=tmp_path).stderr


@pytest.mark.parametrize("file", ["data/vocabulary.json", "model/cmpt.json", "ctranslate2/cmpt.json"])
def test_a_newer_folder_is_refused(file, tmp_path):
    path = shutil.copytree(FOLDERS[-1], tmp_path / "newer") / file
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match=f"has format {FORMAT_VERSION + 1}.*upgrade"):
        (build_job if path.parent.name == "data" else fairseq_cmpt.load)(path.parent)


def test_a_newer_checkpoint_is_refused(tmp_path):
    state = torch.load(FOLDERS[-1] / "checkpoint_last.pt")
    state["task_state"]["format"] = FORMAT_VERSION + 1
    torch.save(state, tmp_path / "newer.pt")
    with pytest.raises(UserError, match=f"has format {FORMAT_VERSION + 1}.*upgrade"):
        fairseq_cmpt.load(tmp_path / "newer.pt")
