"""A teacher's translations, and back-translation inside a run."""

import json

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.runs import synthetic
from fairseq_cmpt.runs.synthetic import Writer
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.text.tokenizer import Tokenizer
from helpers import WORDS, lines_of, run

TO_CHINESE = str.maketrans(WORDS["bo"], WORDS["zh"], " ")


def pairs_in(folder, name, data):
    sides = (IndexedText(folder / f"{name}.{language}") for language in name.split(".")[1].split("-"))
    return list(zip(*(map(Tokenizer.load(data).decode, side) for side in sides), strict=True))


def test_a_run_trains_on_its_teachers_and_its_own_translations(data, model, tmp_path):
    flags = f"--lang-pairs bo-zh --updates 6 --shares 0,1,1 --init-from {model} --teacher {model} --back-translate 50"
    run(command := f"cmpt train {data} --out {tmp_path} {flags} -- --max-tokens 256 --valid-lines 4")
    real = len(DataFolder(data).parallel("train", ("bo", "zh"))[0])
    taught, made_up = (
        pairs_in(tmp_path / "synthetic", f"{kind}.bo-zh", data) for kind in ("taught", "back_translated")
    )
    assert sum(source.translate(TO_CHINESE) == target for source, target in taught) > 0.8 * real
    assert 0 < len(made_up) <= 50
    assert {target for _, target in made_up} <= {*map(Tokenizer.load(data).decode, IndexedText(data / "train.zh"))}
    first_ids = {ids[0] for ids in IndexedText(tmp_path / "synthetic/back_translated.bo-zh.bo")}
    assert first_ids == {Tokenizer.load(data).tag("bo")}
    assert f"train: {real + len(taught)} examples" in (tmp_path / "stage2/train.log").read_text()
    assert f"train: {real + len(taught) + len(made_up)} examples" in (tmp_path / "finetune/train.log").read_text()
    assert "also learnt from the translations of" in (tmp_path / "model/README.md").read_text()
    assert "--teacher is another" in run(command.replace(f"--teacher {model}", ""), status=1).stderr


def test_teaching_resumes_and_keeps_held_out_text_out(data, model, tmp_path, monkeypatch):
    held_out, asked = lines_of(data / "held_out/test.bo-zh.zh")[0], []

    def translated(given, start, _):
        asked.append(start)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return [held_out if row % 2 else "甲" for row in range(len(given.lines[start : start + 1000]))]

    monkeypatch.setattr(synthetic, "_translated", translated)
    writer = Writer(model, "cpu", data, tmp_path, [("bo", "zh")], seed=1)
    with pytest.raises(KeyboardInterrupt):
        writer.teach()
    writer.teach()
    writer.teach()
    assert asked == [0, 1000, 1000]
    pairs = pairs_in(tmp_path, "taught.bo-zh", data)
    assert {target for _, target in pairs} == {"甲"}
    assert json.loads((tmp_path / "taught.json").read_bytes())["pairs"] == len(pairs)
    sources = {line for split in ("valid", "test") for line in lines_of(data / f"held_out/{split}.bo-zh.bo")}
    assert not sources & {source for source, _ in pairs}


def test_a_teacher_that_cannot_write_the_target_is_refused(data, stage1, tmp_path):
    with pytest.raises(UserError, match="does not translate bo-zh; fine-tune it first"):
        Writer(stage1 / "checkpoint_last.pt", "cpu", data, tmp_path, [("bo", "zh")], seed=1).teach()
