"""Every way to translate gives the same text, and obeys the model's transforms and framing."""

import json
import re
import shutil
from dataclasses import replace

import pytest
import torch

import fairseq_cmpt
import toy_framing  # noqa: F401
import toy_transform  # noqa: F401
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.saved.card import TunedSearch
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer
from helpers import BOS, EOS, PAD, ROOT, TOY_MODEL, build_job, lines_of, rows, run, write
from reference import Reference

TASK = "--user-dir fairseq_cmpt --task cmpt_translation"
LINES = ["ཀ ཁ ག", "", " ཁ ཀ ", "ག\rང", "ང  ཅ </s>", "ཀ ཁ ག ང། " * 12, "ཆ" * 3]


def prepared(folder, tokenizer, sources, references):
    for split in ("train", "valid", "test"):
        for side, lines in (("bo", sources), ("zh", references)):
            write(folder / f"corpus/{split}.bo-zh.{side}", lines)
    (folder / "vocabulary").mkdir()
    tokenizer.save(folder / "vocabulary")
    run("cmpt prepare corpus --vocab vocabulary --keep leak,ratio,wrong_script --out data", cwd=folder)
    return folder / "data"


def by_every_path(checkpoint, data, lines, beam, tmp_path, monkeypatch):
    text, search = "".join(line + "\n" for line in lines), f"--path {checkpoint} --beam {beam} -s bo -t zh"
    export(checkpoint, tmp_path / f"export{beam}", "ctranslate2")
    outputs = {
        "cmpt translate": run(f"cmpt translate {checkpoint} --to zh --beam {beam}", text).stdout.split("\n")[:-1],
        "load": fairseq_cmpt.load(checkpoint).translate(lines, to="zh", beam=beam),
        "export": fairseq_cmpt.load(tmp_path / f"export{beam}").translate(lines, to="zh", beam=beam),
        "fairseq-generate": rows(run(f"fairseq-generate {data} {TASK} {search}").stdout, "D"),
        "fairseq-interactive": rows(run(f"fairseq-interactive {data} {TASK} {search}", text).stdout, "D"),
    }
    if beam == 1:

        def score(hypotheses, references, language):
            outputs["validation"] = hypotheses
            assert references == lines_of(data.parent / "corpus/valid.bo-zh.zh")
            return score_translations(hypotheses, references, language)

        monkeypatch.setattr("fairseq_cmpt.tasks.scoring.score_translations", score)
        job = build_job(data, f"--init-from {checkpoint} --score-valid")
        job.task.get_batch_iterator(job.valid, max_tokens=512)
        job.model.eval()
        job.task.reduce_metrics([{"ntokens": 1, "nsentences": 1}], job.criterion)
        assert "validation" in outputs
    return outputs


@pytest.mark.parametrize("beam", [1, 4])
def test_every_path_gives_the_same_text(checkpoint, data, tmp_path, monkeypatch, beam):
    folder = prepared(tmp_path, Tokenizer.load(data), LINES, ["甲乙丙"] * len(LINES))
    outputs = by_every_path(checkpoint, folder, LINES, beam, tmp_path, monkeypatch)
    assert outputs["load"][:2] == ["甲乙丙", ""]
    assert outputs == dict.fromkeys(outputs, outputs["load"])


def test_every_path_searches_as_the_model_was_tuned_to(checkpoint, data, tmp_path, monkeypatch):
    # Spaces are pieces here, and a source that repeats two pieces is spared the block.
    stored, lines = StoredModel.load(checkpoint), ["ཀ ཁཀ", "ཀ ཁ ཀ"]
    replace(stored, card=replace(stored.card, searches={"zh": TunedSearch(2, 1)})).save(model := tmp_path / "model")
    folder = prepared(tmp_path, Tokenizer.load(data), lines, ["甲乙丙"] * len(lines))
    outputs = by_every_path(model, folder, lines, 4, tmp_path, monkeypatch)
    assert outputs == dict.fromkeys(outputs, outputs["load"])
    assert [line.count("甲") for line in outputs["load"]] == [1, 2]
    # The toy model never saw words without a space between, so which row comes first depends on the processor.
    (untuned,) = fairseq_cmpt.load(model).results(lines[:1], to="zh", nbest=5, no_repeat_ngram=0, length_penalty=1)
    (tuned,) = fairseq_cmpt.load(model).results(lines[:1], to="zh", nbest=5)
    assert "甲乙甲" in {row.text for row in untuned} - {row.text for row in tuned}


def test_fairseqs_commands_show_and_score_text_that_the_tokenizer_would_alter(checkpoint, data, tmp_path):
    folder = prepared(tmp_path, replace(Tokenizer.load(data), normalization=("spaces",)), ["ཀ ཁ"], ["甲乙"])
    dictionary = build_job(folder).task.dictionary
    assert dictionary.string(dictionary.encode_line(" ཀ  ཁ")) == " ཀ  ཁ"
    assert dictionary.encode_line("ཀ ཁ").tolist() == [*dictionary.tokenizer.encode("ཀ ཁ"), EOS]


def test_valid_text_that_is_older_than_its_ids_is_not_trusted(data, corpus, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    write(folder / "held_out/valid.bo-zh.zh", ["甲"] * 30)
    texts = build_job(folder).task.folder.held_out_text("valid", ("bo", "zh"))
    assert texts == [lines_of(corpus / f"valid.bo-zh.{side}") for side in ("bo", "zh")]


def test_a_toy_transform_and_a_toy_framing_reach_every_path(data, tmp_path, monkeypatch):
    monkeypatch.setenv("CMPT_TEST_PLUGINS", "toy_transform,toy_framing")
    tokenizer = replace(Tokenizer.load(data), transforms=("bullets",), framing="tagged")
    lines, tag = ["12) ཀ ཁ ག", "ཉ ཇ", "3) "], tokenizer.tag("zh")
    folder = prepared(tmp_path, tokenizer, lines, ["12) 甲乙丙", "辛庚", "3) 甲"])

    sample = build_job(folder).train.collater([0])
    source, target = tokenizer.encode("ཀ ཁ ག"), tokenizer.encode("甲乙丙")
    assert sample["net_input"]["src_tokens"].tolist() == [[tag, *source, EOS, BOS]]
    assert sample["net_input"]["prev_output_tokens"].tolist() == [[EOS, tag, *target]]
    assert sample["target"].tolist() == [[tag, *target, EOS]]
    assert sample["translations"].tolist() == [[tokenizer.tag("bo"), *target, EOS, BOS]]

    training = "--task cmpt_translation --max-update 60 --mlm-weight 0 --contrastive-weight 0 --disable-validation"
    run(f"fairseq-train {folder} {TOY_MODEL} {training} --save-interval 99 --save-dir {tmp_path}")
    checkpoint = tmp_path / "checkpoint_last.pt"
    outputs = by_every_path(checkpoint, folder, lines, 1, tmp_path, monkeypatch)
    assert outputs == {path: ["12) 甲乙丙", "辛庚", "3) "] for path in outputs}
    assert json.loads((tmp_path / "export1/vocabulary.json").read_bytes())["transforms"] == ["bullets"]

    reference = Reference(StoredModel.load(checkpoint).weights, heads=4)
    log_probs = reference.log_probs([EOS, tag, *target], reference.encode([tag, *source, EOS, BOS]))
    writable = fairseq_cmpt.load(checkpoint).card.writable_ids("zh")
    log_probs = log_probs[1:, writable]  # the tag is forced
    log_probs[0, writable.index(EOS)] = -torch.inf
    written = [writable.index(index) for index in [*target, EOS]]
    expected = log_probs.log_softmax(1)[torch.arange(len(log_probs)), written].mean().item()
    ((best,),) = fairseq_cmpt.load(checkpoint).translate_nbest(lines[0], "zh", beam=1)
    assert best.score == pytest.approx(expected, abs=1e-4)
    with pytest.raises(UserError, match="transformers cannot prepare text"):
        export(checkpoint, tmp_path / "bart", "huggingface")
    monkeypatch.delenv("CMPT_TEST_PLUGINS")
    assert "needs bullets, tagged" in run(f"cmpt translate {checkpoint} --to zh", status=1).stderr


def test_fairseqs_own_ways_to_steer_a_search_still_work(checkpoint, data, corpus):
    command = f"{data} {TASK} --path {checkpoint} -s bo -t zh"
    references = lines_of(corpus / "test.bo-zh.zh")
    assert rows(run(f"fairseq-generate {command} --score-reference").stdout, "D") == references
    short = rows(run(f"fairseq-generate {command} --prefix-size 2 --max-len-b 2").stdout, "D")
    assert all(0 < len(ours) <= 2 and theirs.startswith(ours) for ours, theirs in zip(short, references, strict=True))
    assert "辛" in rows(run(f"fairseq-interactive {command} --constraints", "ཀ ཁ\t辛\n").stdout, "D")[0]


def test_only_the_tokenizers_know_the_special_ids():
    special = re.compile(r"""\b(BOS|EOS|PAD|UNK)\b|["'](</?s>|<pad>|<unk>)["']""")
    knowing = {path.name for path in (ROOT / "fairseq_cmpt").rglob("*.py") if special.search(path.read_text("utf-8"))}
    assert knowing == {"tokenizer.py", "segmenters.py", "framing.py"}
    assert (Tokenizer.bos, Tokenizer.pad, Tokenizer.eos) == (BOS, PAD, EOS)
