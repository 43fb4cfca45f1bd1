"""Sentence vectors, mining and filling masks."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import fairseq_cmpt
from fairseq_cmpt.cli.main import main
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.masks import encode_with_masks, filled
from fairseq_cmpt.translation.mining import Margins, repeats_in
from helpers import TOY_MODEL, lines_of, run, write
from reference import Reference


@pytest.fixture
def cmpt(capsys, monkeypatch):
    monkeypatch.setattr("fairseq_cmpt.cli.main._log_to_standard_error", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def cmpt(command):
        assert main(command.split()) == 0
        return [row.split("\t") for row in capsys.readouterr().out.splitlines()]

    return cmpt


def test_vectors_and_guesses_equal_the_reference(model):
    loaded, reference = fairseq_cmpt.load(model), Reference(StoredModel.load(model).weights, heads=4)
    tokenizer, lines = loaded.card.tokenizer, ["甲乙丙丁", "", "ཀ ཁ"]
    vectors = loaded.embed(lines)
    for line, vector in zip(lines, vectors, strict=True):
        expected = reference.sentence_vector(reference.encode(tokenizer.source_frame().around(tokenizer.encode(line))))
        assert_close(torch.tensor(vector), (expected / expected.norm() * bool(line)).float())

    ids = tokenizer.source_frame().around(encode_with_masks("ཀ <mask> ག", tokenizer))
    probabilities = reference.mask_log_probs(reference.encode(ids))[ids.index(tokenizer.mask)].exp()
    ((best, _),) = loaded.fill_mask("ཀ <mask> ག", top=2)
    assert "ཀ" + best.text == tokenizer.decode([*tokenizer.encode("ཀ"), probabilities.argmax()])
    assert best.probability == pytest.approx(probabilities.max().item(), abs=1e-5)


def test_all_of_a_long_line_counts_in_its_vector(model):
    first, second = "ཀ ཁ ག ང ཅ ཆ ཇ ཉ ཀ ཁ།", "ཉ ཉ ཇ།"
    loaded = fairseq_cmpt.load(model)
    whole, *parts = loaded.embed([" ".join([first] * 4 + [second]), first, second])
    mean = (
        4 * len(loaded.card.tokenizer.encode(first)) * parts[0] + len(loaded.card.tokenizer.encode(second)) * parts[1]
    )
    assert whole == pytest.approx(mean / (mean**2).sum() ** 0.5, abs=1e-5)


def test_a_head_that_no_loss_reached_is_refused(stage1):
    loaded = fairseq_cmpt.load(stage1 / "checkpoint_last.pt")
    assert loaded.fill_mask("ཀ <mask>")
    with pytest.raises(UserError, match="similarity decoder was never trained; train with stage 2"):
        loaded.embed(["ཀ"])


def test_heads_keep_the_encoder_that_they_were_trained_with(data, checkpoint, tmp_path):
    flags = "--task cmpt_translation --mlm-weight 0 --contrastive-weight 0 --max-update 2 --disable-validation"
    run(f"fairseq-train {data} {TOY_MODEL} {flags} --init-from {checkpoint} --save-dir {tmp_path}")
    with pytest.raises(UserError, match="trained on without its mask decoder"):
        fairseq_cmpt.load(tmp_path / "checkpoint_last.pt").fill_mask("ཀ <mask>")
    StoredModel.load(tmp_path / "checkpoint_last.pt").save(tmp_path / "model", pretrained=StoredModel.load(checkpoint))
    tuned, pretrained = fairseq_cmpt.load(tmp_path / "model"), fairseq_cmpt.load(checkpoint)
    assert tuned.embed("ཀ ཁ") == pytest.approx(pretrained.embed("ཀ ཁ"), abs=1e-6)
    ours, theirs = (dict(one.fill_mask("ཀ <mask>")[0]) for one in (tuned, pretrained))
    assert ours == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("text", ["{} one 年", "a {}, b", "年{}年{}", "{}"])
def test_a_mask_changes_nothing_around_it(tokenizer, text):
    ids = encode_with_masks(text.replace("{}", "<mask>"), tokenizer)
    assert ids.count(tokenizer.mask) == text.count("{}")
    assert tokenizer.decode(ids).strip() == text.replace(" {}", "").replace("{}", "").strip()


@pytest.mark.parametrize(
    ("text", "pieces", "expected"),
    [
        ("ھۆججەت <mask>", ["نى"], "ھۆججەتنى"),
        ("a<mask> c", [" b"], "a b c"),
        ("<mask> <mask>.", [" a", " b"], "a b."),
        (" no gap ", [], " no gap "),
    ],
)
def test_a_piece_decides_the_space_before_it(text, pieces, expected):
    assert filled(text, pieces) == expected


def test_margins_in_blocks_equal_the_formula():
    rng = np.random.default_rng(0)
    first = rng.normal(1, 1, (23, 8)).astype(np.float32)
    first, second = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (first, first[::-1] + np.float32(0.2)))
    cosines = first @ second.T
    usual = [np.sort(side, axis=1)[:, -4:].mean(1) for side in (cosines, cosines.T)]
    expected = 2 * cosines / (usual[0][:, None] + usual[1])
    margins = Margins(first, second, [repeats_in(map(str, range(23)))] * 2, neighbours=4, block=5)
    assert margins.of_aligned() == pytest.approx(expected.diagonal(), abs=1e-5)
    found = margins.mutual_best(threshold=0)
    assert sorted(pair[1:] for pair in found) == [(index, 22 - index) for index in range(23)]
    assert [margin for margin, *_ in found] == pytest.approx(sorted(np.fliplr(expected).diagonal())[::-1], abs=1e-5)


def test_mine_finds_shuffled_translations_and_a_misaligned_line(cmpt, model, corpus, tmp_path):
    bo, zh = (lines_of(corpus / f"test.bo-zh.{side}") for side in ("bo", "zh"))
    first, second = write(tmp_path / "bo", ["", *bo]), write(tmp_path / "zh", ["", *zh[::-1]])
    rows = cmpt(f"mine {model} {first} {second}")
    assert len(rows) >= 11
    assert all(bo.index(ours) == zh.index(theirs) == int(line) - 2 for _, line, _, ours, theirs in rows)

    write(second, ["", zh[1], zh[0], *zh[2:]])
    margins = [float(margin) for (margin,) in cmpt(f"mine {model} {first} {second} --aligned")]
    assert set(np.argsort(margins)[:3]) == {0, 1, 2}


def test_repeated_lines_change_no_margin(cmpt, model, corpus, tmp_path):
    sides = {tmp_path / side: lines_of(corpus / f"test.bo-zh.{side}") for side in ("bo", "zh")}

    def mined(copies, flags=""):
        files = " ".join(str(write(path, lines + lines[:3] * copies)) for path, lines in sides.items())
        return [float(row[0]) for row in cmpt(f"mine {model} {files} {flags}")]

    assert mined(4) == pytest.approx(mined(0), abs=2e-4)
    aligned = mined(0, "--aligned")
    assert mined(4, "--aligned") == pytest.approx(aligned + aligned[:3] * 4, abs=2e-4)


def test_embed_and_fill_mask_answer_every_line(cmpt, model, tmp_path):
    text = write(tmp_path / "text", ["甲<mask>丙", "", "甲乙"])
    cmpt(f"embed {model} --input {text} --output {tmp_path}/vectors.npy")
    printed = [row.split() for (row,) in cmpt(f"embed {model} --input {text}")]
    assert np.load(tmp_path / "vectors.npy") == pytest.approx(np.array(printed, dtype=float), abs=1e-6)
    ((best,),) = fairseq_cmpt.load(model).fill_mask("甲<mask>丙", top=1)
    assert cmpt(f"fill-mask {model} --input {text}") == [[f"甲{best.text}丙"], [""], ["甲乙"]]
