"""`cmpt train --init-from`."""

import json
import shutil

import pytest

import fairseq_cmpt
from helpers import WORDS, lines_of, run, write

FIRST = "--lang-pairs bo-zh --shares 0,0,1 --updates 2"
SHAPE = "-- --encoder-layers 1 --max-source-positions 77 --no-deepnorm"
PAIRS = [[a + b + c for a in WORDS[side] for b in WORDS[side] for c in WORDS[side]] for side in ("bo", "zh")]


def write_pairs(folder, rows, split="train"):
    for side, lines in zip(("bo", "zh"), PAIRS, strict=True):
        write(folder / f"{split}.bo-zh.{side}", [lines[row] for row in rows])
    return folder


def trained_on(run_folder):
    from fairseq_cmpt.data.folder import DataFolder

    data = DataFolder(run_folder / "data")
    return set(map(data.tokenizer.decode, data.parallel("train", ("zh", "bo"))[0]))


def held_out(run_folder, split):
    return set(lines_of(run_folder / f"data/held_out/{split}.bo-zh.zh"))


@pytest.fixture(scope="module")
def first(once, data):
    def train(folder):
        corpus = write_pairs(folder.with_name("first_corpus"), range(300))
        run(f"cmpt train {corpus} --vocab {data} --out {folder} {FIRST} {SHAPE}")

    return once("first_run", train)


@pytest.mark.parametrize("release_1", [False, True])
def test_the_first_models_lines_keep_their_roles(first, tmp_path, release_1):
    if release_1:  # whose models have no history, but lie beside their data
        start = shutil.copytree(first, tmp_path / "old") / "model"
        for path in tmp_path.glob("old/*/history.npz"):
            path.unlink()
            record = json.loads(path.with_name(".cmpt-files.json").read_bytes())
            record["files"].remove(path.name)
            path.with_name(".cmpt-files.json").write_text(json.dumps(record))
    else:
        start = shutil.copytree(first / "model", tmp_path / "moved")
    write_pairs(tmp_path / "all", range(400))
    done = run(f"cmpt train all --init-from {start} --seed 5 --out run {FIRST}", cwd=tmp_path)
    for split in ("valid", "test"):
        assert held_out(tmp_path / "run", split) == held_out(first, split)
        assert not held_out(first, split) & trained_on(tmp_path / "run")
    assert "warning" not in done.stderr
    assert fairseq_cmpt.load(tmp_path / "run/model").card.config == fairseq_cmpt.load(start).card.config


def test_lines_that_the_model_saw_or_wrote_are_never_scored(first, tmp_path):
    seen = sorted(map(PAIRS[1].index, trained_on(first)))
    write_pairs(write_pairs(tmp_path / "real", [*seen[5:], *range(300, 310)]), [*seen[:5], 310, 311], "test")
    write_pairs(tmp_path / "synthetic", range(320, 512))
    done = run(f"cmpt train real synthetic --init-from {first}/model --out run {FIRST}", cwd=tmp_path)
    assert "was trained on 5 of these 7 lines" in done.stderr
    assert lines_of(tmp_path / "run/test/bo-zh.ref") == PAIRS[1][310:312]
    assert set() < held_out(tmp_path / "run", "valid") <= set(PAIRS[1][300:310])


def test_the_model_is_remembered_by_its_content(first, model, tmp_path):
    command = f"cmpt train {write_pairs(tmp_path / 'new', range(300, 400))} --out run {FIRST} --init-from"
    shutil.copytree(model, tmp_path / "start")
    assert "does not say what it was trained on" in run(f"{command} start", cwd=tmp_path).stderr
    (tmp_path / "start").rename(tmp_path / "moved")
    assert "is finished" in run(f"{command} moved", cwd=tmp_path).stderr
    shutil.copytree(first / "model", tmp_path / "start")
    assert "the model of --init-from is another" in run(f"{command} start", cwd=tmp_path, status=1).stderr
