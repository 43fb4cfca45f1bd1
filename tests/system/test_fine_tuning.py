"""`cmpt train --init-from` with a new script, and `--lora`."""

import json
import re
import shutil
import signal
from unittest.mock import ANY

import pytest
import torch
from torch.testing import assert_close

import fairseq_cmpt
import foreign
from fairseq_cmpt.corpus.cleaning import Limits
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.saved.interop.importing import import_model
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.tasks.scoring import score_validation
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from helpers import TOY_MODEL, build_job, lines_of, rows, run, write
from training import Training, train
from tuning import pairs, write_mongolian

FOREIGN_SHAPE = "--encoder-layers 2 --encoder-embed-dim 32 --encoder-ffn-embed-dim 48 --encoder-attention-heads 2"


@pytest.fixture(scope="module")
def mongolian(once):
    return once("mongolian", write_mongolian)


@pytest.fixture(scope="module")
def imported(once):
    def imported(family):
        def make(folder):
            getattr(foreign, f"write_{family}")(source := folder.with_name(f"{family}_to_tune_source"))
            import_model(str(source)).save(folder)

        return once(f"{family}_to_tune", make)

    return imported


@pytest.fixture(scope="module")
def tuned(once, model, corpus, mongolian):
    """Our toy model, taught Mongolian under LoRA. Its old pairs are in the corpus, and left out."""

    def tune(folder):
        flags = "--lang-pairs mn-zh --lora 3 --updates 200 -- --max-tokens 256"
        (folder / "out").write_text(
            run(f"cmpt train {mongolian} {corpus} --init-from {model} --out {folder} {flags}").stdout
        )

    return once("tuned", tune)


def test_lora_learns_a_new_script_and_leaves_an_ordinary_model(tuned, model):
    assert json.loads((tuned / "test/scores.json").read_bytes())["mn-zh"]["chrf"] > 15
    before, after = StoredModel.load(model), StoredModel.load(tuned / "model")
    assert before.weights.keys() == after.weights.keys()
    size, (frozen,) = len(before.card.tokenizer), tuned.glob("finetune/frozen-*.pt")
    table, started = after.weights["shared.weight"], torch.load(frozen)["shared.weight"]
    assert torch.equal(table[:size], before.weights["shared.weight"])
    assert (table[size:] != started[size:]).any(1).all()
    name = "decoder.layers.0.fc1.weight"
    assert torch.linalg.matrix_rank(after.weights[name] - before.weights[name], atol=1e-4) == 3
    assert (tuned / "finetune/checkpoint_last.pt").stat().st_size < 0.4 * frozen.stat().st_size


def test_directions_that_were_left_out_are_scored_before_and_after(tuned, model, corpus):
    scores = json.loads((tuned / "forgetting.json").read_bytes())["directions"]
    assert scores.keys() == {"bo-zh", "zh-bo", "ug-zh", "zh-ug"}
    sources, references = (lines_of(corpus / f"valid.bo-zh.{side}") for side in ("bo", "zh"))
    before, after = (
        score_translations(fairseq_cmpt.load(one).translate(sources, to="zh"), references, "zh")["chrf"]
        for one in (model, tuned / "model")
    )
    assert fairseq_cmpt.load(tuned / "model").translate(references[0], to="ug")  # which it once learnt
    assert scores["bo-zh"] == {"lines": 30, "before": before, "after": after, "interval": ANY}
    assert f"bo-zh from {before:.1f} to {after:.1f}" in " ".join((tuned / "out").read_text().split())


def test_a_checkpoint_of_adapters_translates_beside_its_frozen_weights(tuned, tmp_path):
    moved = shutil.copytree(tuned / "finetune", tmp_path / "moved") / "checkpoint_best.pt"
    flags = f"--user-dir fairseq_cmpt --task cmpt_translation -s mn -t zh --cpu --path {moved}"
    assert rows(run(f"fairseq-generate {tuned}/data {flags}").stdout, "D") == lines_of(tuned / "test/mn-zh.hyp")
    next(moved.parent.glob("frozen-*.pt")).unlink()
    with pytest.raises(ValueError, match=r"holds adapters for .*frozen-\w+\.pt, which is missing"):
        fairseq_cmpt.load(moved)


def test_a_killed_lora_run_ends_with_the_same_weights(tuned, model, tmp_path):
    start = shutil.copytree(model, tmp_path / "start")
    flags = f"{tuned}/data {TOY_MODEL} --task cmpt_translation --init-from {start} --lora 2 --dropout 0.1 "
    flags += "--precision auto --max-update 12 --save-interval-updates 3 --keep-interval-updates 1 --disable-validation"
    train(flags, tmp_path / "whole")
    with Training(flags, tmp_path / "killed") as training:
        training.wait_until((tmp_path / "killed/checkpoint_last.pt").exists)
        training.signal(signal.SIGKILL)
    shutil.rmtree(start)
    assert "was trained with --lora 2" in train(f"{flags} --lora 3", tmp_path / "killed", status=1)
    train(flags, tmp_path / "killed")
    whole, killed = (StoredModel.load(tmp_path / name / "checkpoint_last.pt") for name in ("whole", "killed"))
    assert_close(killed.weights, whole.weights, atol=0, rtol=0)


def test_nllb_goes_through_every_stage_and_keeps_the_users_text_whole(imported, mongolian, tmp_path):
    start, flags = imported("nllb"), "--lora 2 --shares 1,1,1 --updates 6 --lang-pairs mn-zh"
    run(f"cmpt train {mongolian} --init-from {start} --out {tmp_path} {flags}")
    old, new = (StoredModel.load(folder) for folder in (start, tmp_path / "model"))
    tokenizer, size = new.card.tokenizer, len(old.card.tokenizer)
    assert tokenizer.symbols[tokenizer.tag("zh")] == "zho_Hans"
    assert tokenizer.tag("mn") >= size > tokenizer.tag("khk_cyrl")
    for lines in pairs(208).values():
        assert list(map(tokenizer.decode, tokenizer.encode_batch(lines))) == lines
    assert "mlm_loss" in (tmp_path / "stage1/train.log").read_text()
    assert "contrastive_loss" in (tmp_path / "stage2/train.log").read_text()
    earlier = StoredModel.load(tmp_path / "stage2/checkpoint_last.pt").weights["shared.weight"]
    assert (new.weights["shared.weight"] != earlier).any(1).tolist() == [row >= size for row in range(len(tokenizer))]
    assert "cc-by-nc-4.0" in (tmp_path / "model/README.md").read_text().lower()


@pytest.mark.parametrize(
    ("family", "source", "start"),
    [
        ("nllb", "<lang:mn> TEXT </s>", "</s> zho_Hans"),
        ("mbart50", "<lang:mn> TEXT </s>", "</s> zh_CN"),
        ("mbart25", "TEXT </s> <lang:mn>", "zh_CN"),
    ],
)
def test_training_and_validation_frame_a_sentence_alike(imported, monkeypatch, tmp_path, family, source, start):

    texts = pairs(1)
    for language, lines in texts.items():
        for split in ("train", "valid"):
            write(tmp_path / f"text/{split}.mn-zh.{language}", lines)
    options = PrepareOptions(vocab=imported(family), limits=Limits(keep=("leak",)))
    prepare([tmp_path / "text"], tmp_path / "data", options, grows=True)
    job = build_job(tmp_path / "data", f"{FOREIGN_SHAPE} --init-from {imported(family)} --save-dir {tmp_path}")
    tokenizer = job.task.tokenizer
    source = source.replace("TEXT", tokenizer.spell(tokenizer.encode(texts["mn"][0])))
    batch = job.train.collater([0])["net_input"]
    assert tokenizer.spell(batch["src_tokens"][0].tolist()) == source
    assert (
        tokenizer.spell(batch["prev_output_tokens"][0].tolist())
        == f"{start} {tokenizer.spell(tokenizer.encode(texts['zh'][0]))}"
    )

    searched, search = [], CTranslate2Engine.search
    monkeypatch.setattr(
        CTranslate2Engine, "search", lambda self, *asked: searched.extend(asked[0]) or search(self, *asked)
    )
    job.model.model.similarity_decoder.requires_grad_(False)
    score_validation(job.task.card(), job.model, {("mn", "zh"): (texts["mn"], texts["zh"])})
    assert (tokenizer.spell(searched[0].sources[0]), tokenizer.spell(searched[0].target_start)) == (source, start)


def test_without_fine_tuning_nothing_vanishes_unreported(imported, mongolian, tmp_path):
    start, known = imported("nllb"), lines_of("clean.zh")[0]
    warnings = run(f"cmpt translate {start} --from zh --to en --beam 1", f"{known}\n{known}鼎\n").stderr
    assert re.search("line 2 .*has characters that the model cannot read: 鼎", warnings)
    assert warnings.count("cannot read") == 1
    assert "altered_by_vocabulary" in run(f"cmpt prepare {mongolian} --vocab {start} --out {tmp_path}/data").stdout
    refusal = run(f"cmpt train {tmp_path}/data --init-from {start} --out {tmp_path}/run", status=1).stderr
    assert "has unknown pieces in mn, zh; name its text" in refusal


def test_lora_needs_a_model(mongolian, tmp_path):
    assert "name one with --init-from" in run(f"cmpt train {mongolian} --lora 8 --out {tmp_path}", status=1).stderr
