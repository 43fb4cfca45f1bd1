"""`cmpt train --init-from`."""

import json
import shlex
import shutil

import numpy as np
import pytest

import fairseq_cmpt
from fairseq_cmpt.metrics.translation import score_translations
from helpers import WORDS, contents, lines_of, run, write

FIRST = "--lang-pairs bo-zh --shares 0,0,1 --updates 2"
SHAPE = "-- --encoder-layers 1 --max-source-positions 77 --no-deepnorm"
PAIRS = [[a + b + c for a in WORDS[side] for b in WORDS[side] for c in WORDS[side]] for side in ("bo", "zh")]


def write_pairs(folder, rows, split="train"):
    for side, lines in zip(("bo", "zh"), PAIRS, strict=True):
        write(folder / f"{split}.bo-zh.{side}", [lines[row] for row in rows])
    return folder


def trained_on(run_folder):
    from fairseq_cmpt.corpus.data_folder import DataFolder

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


def shared_files_with_a_history(folder):
    """By content, under any name: the hashes of the training lines."""
    hashes = np.load(folder.parent / "data/history.npz")["train"][:8]
    return [name for name, content in contents(folder).items() if any(one.tobytes() in content for one in hashes)]


@pytest.mark.parametrize("release", [1, 2, 3])
def test_the_first_models_lines_keep_their_roles(first, tmp_path, release):
    start = shutil.copytree(first, tmp_path / "old") / "model"
    if release == 1:  # whose data has no history
        (path := tmp_path / "old/data/history.npz").unlink()
        record = json.loads(path.with_name(".cmpt-files.json").read_bytes())
        record["files"].remove(path.name)
        path.with_name(".cmpt-files.json").write_text(json.dumps(record))
    if release == 2:  # whose models have their own, wherever they are
        start = start.rename(tmp_path / "moved")
        shutil.copy(first / "data/history.npz", start)
    write_pairs(tmp_path / "all", range(400))
    done = run(f"cmpt train all --init-from {start} --seed 5 --out run {FIRST}", cwd=tmp_path)
    for split in ("valid", "test"):
        assert held_out(tmp_path / "run", split) == held_out(first, split)
        assert not held_out(first, split) & trained_on(tmp_path / "run")
    warnings = [line for line in done.stderr.splitlines() if "warning" in line]
    assert ["history.npz gives away the training sentences" in line for line in warnings] == [True] * (release == 2)
    assert not shared_files_with_a_history(tmp_path / "run/model")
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


def test_nothing_that_is_shared_holds_the_history(first, tmp_path):
    copy = shutil.copytree(first, tmp_path / "run")
    assert shared_files_with_a_history(copy / "data") == ["history.npz"]
    assert not shared_files_with_a_history(copy / "model") + shared_files_with_a_history(copy / "finetune")
    shutil.copy(copy / "data/history.npz", copy / "model")  # as release 2 left it
    for format in ("ctranslate2", "huggingface"):
        run(f"cmpt export {copy}/model --format {format} --out {copy / format}")
        assert not shared_files_with_a_history(copy / format)


def test_a_model_away_from_its_run_says_that_it_has_no_history(first, tmp_path):
    shutil.copytree(first / "model", tmp_path / "shared")
    for split, rows in {"train": range(300, 400), "valid": range(400, 405), "test": range(405, 410)}.items():
        write_pairs(tmp_path / "new", rows, split)
    done = run(f"cmpt train new --init-from shared --out run {FIRST}", cwd=tmp_path)
    assert "shared does not say what it was trained on" in done.stderr
    assert "so it may have seen these lines" in " ".join(done.stdout.split())


def test_what_a_warm_start_loses_on_its_parents_lines_is_said(model, data, tmp_path):
    """The new pairs contradict the old ones."""
    shutil.copytree(model, tmp_path / "old/model")
    shutil.copytree(data, tmp_path / "old/data")
    write(tmp_path / "old/settings.json", ['{"format": 2}'])
    words = WORDS["bo"]
    sources = [" ".join(words[int(digit)] for digit in f"{row:06o}") for row in range(0, 200_000, 997)]
    for split, lines in {"train": sources[12:], "valid": sources[:6], "test": sources[6:12]}.items():
        write(tmp_path / f"new/{split}.bo-zh.bo", lines)
        shifted = ["".join(WORDS["zh"][words.index(word) - 1] for word in line.split()) for line in lines]
        write(tmp_path / f"new/{split}.bo-zh.zh", shifted)
    flags = "--lang-pairs bo-zh --shares 0,0,1 --updates 40 --score-on valid"
    said = " ".join(run(f"cmpt train new --init-from old/model --out run {flags}", cwd=tmp_path).stdout.split())

    given, wanted = (lines_of(data / f"held_out/valid.bo-zh.{side}") for side in ("bo", "zh"))
    before, after = (
        score_translations(fairseq_cmpt.load(tmp_path / name / "model").translate(given, to="zh"), wanted, "zh")["chrf"]
        for name in ("old", "run")
    )
    assert f"bo-zh from {before:.1f} to {after:.1f} on 30 lines (worse)" in said
    assert "on 6 lines (too few lines to tell)" in said
    assert "beats" not in said
    assert "cmpt train new EARLIER_TEXT" in said


@pytest.mark.parametrize("name", ['at 12:30, it\'s "${x}" a\\b [1]=%s*#~', "-བོད་ 中文", "my བོད་ཡིག 中文"])
def test_any_name_serves_for_the_corpus_the_start_and_the_run(first, tmp_path, name):
    write_pairs(tmp_path / name / name, range(300, 400))
    shutil.copytree(first, tmp_path / name / "first")
    paths = [f"{tmp_path / name / name}", f"--init-from={name}/first/model", f"--out={name}/run"]
    run(f"cmpt train {shlex.join(paths)} --lang-pairs bo-zh --shares 0,1,1 --updates 2 --lora 2", cwd=tmp_path)
    for trained in ("model", "finetune/checkpoint_last.pt"):
        assert fairseq_cmpt.load(tmp_path / name / "run" / trained).translate(PAIRS[0][:1], to="zh")
