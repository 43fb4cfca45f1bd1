"""No command destroys a user's file."""

import json
import shutil

import numpy as np
import pytest

from helpers import ROOT, WORDS, contents, lines_of, run, shell, write, write_toy_pairs
from storing import STORED

QUICK = "--preset demo --shares 0,0,1 --updates 1 -- --encoder-layers 1 --decoder-layers 1"


def small_corpus(folder):
    for side in ("bo", "zh"):
        write(folder / f"train.bo-zh.{side}", [first + second for first in WORDS[side] for second in WORDS[side]])
    return folder


def test_a_corpus_in_a_failed_runs_data_folder_survives(tmp_path):
    write(small_corpus(tmp_path / "corpus") / "train.bo-zh.zh", ["甲"])
    assert "must match line by line" in run(f"cmpt train corpus --out run {QUICK}", cwd=tmp_path, status=1).stderr
    before = contents(small_corpus(tmp_path / "run/data"))
    assert "did not write it" in run(f"cmpt train run/data --out run {QUICK}", cwd=tmp_path, status=1).stderr
    assert contents(tmp_path / "run/data") == before


@pytest.mark.parametrize("recorded", [True, False])
def test_an_encoder_in_the_runs_folder_survives(model, tmp_path, recorded):
    write_toy_pairs(tmp_path / "pairs", 9, WORDS["bo"])
    command = "cmpt nli train --train pairs --valid pairs --keep leak --out run --objectives none --epochs 1 --encoder"
    run(f"{command} {model} -- --no-such-flag", cwd=tmp_path, status=1)
    before = contents(shutil.copytree(model if recorded else STORED / "format1/model", tmp_path / "run/encoder"))
    run(f"{command} run/encoder", cwd=tmp_path)
    assert contents(tmp_path / "run/encoder") == before


def test_a_run_leaves_alone_what_it_did_not_write(tmp_path):
    kept = write(small_corpus(tmp_path / "corpus") / "scores.json", ["{}"])
    run(f"cmpt train corpus --out . {QUICK}", cwd=tmp_path)
    notes = [kept, *(write(tmp_path / name, ["{}"]) for name in ("notes/scores.json", "test/mine.hyp", "model/README"))]
    (tmp_path / "model/model.safetensors").unlink()
    run(f"cmpt train corpus --out . {QUICK}", cwd=tmp_path)
    write(tmp_path / "valid/scores.json", ["{}"])
    assert (
        "did not write it" in run(f"cmpt train corpus --out . --score-on valid {QUICK}", cwd=tmp_path, status=1).stderr
    )
    assert [path.read_text() for path in (*notes, tmp_path / "valid/scores.json")] == ["{}\n"] * 5


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("translate model --to zh --output text < text", "would replace the input"),
        ("translate model --to zh --output ./text --input text", "would replace the input"),
        ("translate model --to zh --output link --input text", "would replace the input"),
        ("translate model --to zh --output /dev/stdin < text", "would replace the input"),
        ("translate model --to zh --output model/model.safetensors < text", "would replace the input"),
        ("translate model --to zh --output old/cmpt.json --overwrite < text", "part of a model folder"),
        ("translate model --to zh --output other.pt < text", "pass --overwrite"),
        ("translate model --to zh --output read_only --overwrite < text", "is read-only"),
        ("annotate - --out text --overwrite < text", "would replace the input"),
        ("embed model --input text --output notes", "pass --overwrite"),
        ("export model --format cmpt --out model --overwrite", "would replace the input"),
        ("export model --format huggingface --out theirs --overwrite", "holds other files"),
        ("prepare corpus --out corpus", "holds other files"),
        ("prepare corpus --out corpus --overwrite", "holds other files"),
        ("train corpus --out corpus", "no run of cmpt"),
    ],
)
def test_an_output_that_would_destroy_a_file_is_refused(model, checkpoint, tmp_path, command, message):
    shutil.copytree(model, tmp_path / "model")
    shutil.copytree(STORED / "format1/model", tmp_path / "old")
    shutil.copy(checkpoint, tmp_path / "other.pt")
    small_corpus(tmp_path / "corpus")
    for name in ("report.json", "settings.json"):
        write(tmp_path / "corpus" / name, ['{"format": 1}'])
    theirs = ("theirs/generation_config.json", "theirs/model.safetensors", "corpus/vectors.npy", "corpus/dict.txt")
    for name in ("text", "notes", "read_only", *theirs):
        write(tmp_path / name, ["ཀ ཁ"])
    (tmp_path / "read_only").chmod(0o444)
    (tmp_path / "link").hardlink_to(tmp_path / "text")
    before = contents(tmp_path)
    assert message in shell(f"cmpt {command}", cwd=tmp_path, status=1).stderr
    assert contents(tmp_path) == before


def test_an_output_keeps_its_mode_and_a_redirection_its_earlier_lines(model, tmp_path):
    text, private = write(tmp_path / "text", ["ཀ ཁ"]), write(tmp_path / "private", ["earlier"])
    private.chmod(0o600)
    for redirection in ("/dev/stdout >> private", "/dev/stderr 2>> private"):
        shell(f"cmpt translate {model} --to zh --input text --output {redirection}", cwd=tmp_path)
    assert lines_of(private) == ["earlier", "甲乙", "甲乙"]
    run(f"cmpt translate {model} --to zh --input {text} --output {private} --overwrite")
    assert (lines_of(private), private.stat().st_mode & 0o777) == (["甲乙"], 0o600)
    np.save(tmp_path / "vectors.npy", np.zeros(3))
    run(f"cmpt embed {model} --input {text} --output {tmp_path}/vectors.npy --overwrite")
    assert len(np.load(tmp_path / "vectors.npy")) == 1


def test_overwriting_a_data_folder_of_release_1_removes_its_files_and_no_others(tmp_path):
    data = shutil.copytree(STORED / "format1/data", tmp_path / "data")
    mine = {"vectors.npy", "mine.bin", "dictionary.txt", "held_out/notes"}
    for name in mine:
        write(data / name, [name])
    run(f"cmpt prepare {small_corpus(tmp_path / 'corpus')} --out {data} --overwrite")
    ours = json.loads((data / ".cmpt-files.json").read_bytes())["files"]
    assert contents(data).keys() == {*mine, *ours, ".cmpt-files.json"}
    assert "train.zh.bin" not in ours


def test_back_translation_spares_a_text_in_its_folder(model, corpus, tmp_path):
    text = write(tmp_path / "synthetic/train.bo-zh.zh", ["甲乙"])
    done = shell(f"{ROOT}/recipes/back_translate.sh {model} {text} bo-zh {tmp_path} {corpus}", status=2)
    assert "synthetic exists" in done.stderr
    assert lines_of(text) == ["甲乙"]


def test_binarising_adds_to_a_folder_and_replaces_nothing(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    before = contents(folder)
    for pair in ("bo-zh", "bo-ug"):
        for side in pair.split("-"):
            write(tmp_path / f"test.{pair}.{side}", [WORDS[side][0]])
    command = f"{ROOT}/preprocess/binarize.sh {folder} {tmp_path}"
    assert "choose a new DEST" in shell(f"{command} bo-zh {folder}", status=1).stderr
    assert contents(folder) == before
    shell(f"{command} bo-ug {folder}")
    assert contents(folder).items() > before.items()
    assert lines_of(folder / "held_out/test.bo-ug.ug") == [WORDS["ug"][0]]


def test_a_preprocessing_script_replaces_only_its_own_links(tmp_path):
    write(tmp_path / "raw/val.en.gz", [])
    mine = write(tmp_path / "data.corpus/train.en-de.en.gz", ["mine"])
    assert "move it away" in shell(f"{ROOT}/preprocess/multi30k.sh raw data", cwd=tmp_path, status=1).stderr
    (tmp_path / "data.corpus/link").symlink_to(mine)
    shell(f"{ROOT}/preprocess/ccmt.sh raw data", cwd=tmp_path, status=1)
    assert lines_of(tmp_path / "data.corpus/link") == ["mine"]
