"""Stock fairseq's data folders and checkpoints, through the real commands."""

import re
import shutil
from math import log

import numpy as np
import pytest
import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import fairseq_cmpt
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.interop.from_fairseq import import_checkpoint
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.fairseq_engine import ensemble_translator
from helpers import TOY_MODEL, lines_of, rows, run, write

OURS = "--user-dir fairseq_cmpt --task cmpt_translation -s bo -t zh --raw"
STOCK = (
    "--arch transformer --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --encoder-ffn-embed-dim 64 "
    "--encoder-attention-heads 2 --decoder-attention-heads 2 --dropout 0 --optimizer adam --lr 5e-3 --max-tokens 512 "
    "--criterion label_smoothed_cross_entropy --label-smoothing 0.1 --max-update 60 --disable-validation "
    "--no-epoch-checkpoints --num-workers 0 --cpu"
)
# Whether the dictionaries are joined, and the flags.
KINDS = {
    "post_norm_joined": (True, "--share-all-embeddings"),
    "pre_norm_separate": (False, "--encoder-normalize-before --decoder-normalize-before"),
    "post_norm_separate": (False, "--share-decoder-input-output-embed --activation-fn gelu --no-scale-embedding"),
    "pre_norm_joined": (
        True,
        "--encoder-normalize-before --decoder-normalize-before --encoder-learned-pos --decoder-learned-pos",
    ),
}


@pytest.fixture(scope="module")
def project(once, corpus):
    """Gives a folder with `data-bin` and the SentencePiece models: one if the dictionaries are joined, else two."""

    def make(folder, joined):
        for language in ("bo", "zh"):
            name = folder / ("spm" if joined else f"spm.{language}")
            text = [line for code in (("bo", "zh") if joined else [language]) for line in toy(corpus, "train", code)]
            folder.mkdir(exist_ok=True)
            options = {"vocab_size": 36 if joined else 20, "model_type": "bpe", "minloglevel": 2}
            SentencePieceTrainer.train(sentence_iterator=iter(text), model_prefix=name, **options)
            cutter = SentencePieceProcessor(f"{name}.model")
            for split in ("train", "valid", "test"):
                write(
                    folder / f"{split}.{language}",
                    map(" ".join, cutter.encode(toy(corpus, split, language), out_type=str)),
                )
        texts = "--trainpref train --validpref valid --testpref test"
        run(f"fairseq-preprocess -s bo -t zh {texts} {'--joined-dictionary' * joined}", cwd=folder)

    return lambda joined: once(f"stock_{joined}", lambda folder: make(folder, joined))


@pytest.fixture(scope="module")
def trained(once, project):
    def train(folder, kind):
        shutil.copytree(project(KINDS[kind][0]), folder)
        run(f"fairseq-train data-bin {STOCK} {KINDS[kind][1]}", cwd=folder)
        import_checkpoint(folder / "checkpoints/checkpoint_last.pt").save(folder / "model")

    return lambda kind: once(kind, lambda folder: train(folder, kind))


def toy(corpus, split, language):
    return lines_of(corpus / f"{split}.bo-zh.{language}")


@pytest.mark.parametrize("kind", KINDS)
def test_an_imported_checkpoint_writes_what_fairseq_generate_wrote(trained, corpus, kind):
    flags = "--path checkpoints/checkpoint_last.pt --gen-subset valid --post-process sentencepiece"
    output = run(f"fairseq-generate data-bin {flags}", cwd=trained(kind)).stdout
    found = fairseq_cmpt.load(trained(kind) / "model").translate_nbest(toy(corpus, "valid", "bo"), "zh", raw=True)
    assert [best.text for (best,) in found] == rows(output, "D")
    scores = dict(re.findall(r"^D-(\d+)\t(\S+)", output, re.MULTILINE))  # in bits
    assert [best.score / log(2) for (best,) in found] == pytest.approx(
        [float(scores[str(n)]) for n in range(len(found))], abs=1e-4
    )
    assert len(set(rows(output, "D"))) > 5


@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_it_exports(trained, kind, tmp_path):
    stored = StoredModel.load(trained(kind) / "model")
    tokenizer, network = stored.card.tokenizer, stored.network()
    source = tokenizer.source_frame().around(tokenizer.encode("ཀ ཁ ག"))
    target = tokenizer.target_frame("zh").around(tokenizer.for_language("zh").encode("甲乙丙"))
    states, _ = network.decode(torch.tensor([target[:-1]]), network.encode(torch.tensor([source])))

    export(trained(kind) / "model", tmp_path / "out", "huggingface")
    batch = AutoTokenizer.from_pretrained(tmp_path / "out")(["ཀ ཁ ག"], text_target=["甲乙丙"], return_tensors="pt")
    assert (batch.input_ids.tolist(), batch.labels.tolist()) == ([source], [target[1:]])
    model, loading = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "out", output_loading_info=True)
    assert not any(loading.values())
    assert_close(model(**batch).logits[0], network.logits(states), atol=1e-4, rtol=0)

    export(trained(kind) / "model", tmp_path / "fast", "ctranslate2")
    lines = ["ཀ ཁ ག", "ཇ ཉ", "ང ང ཅ ཆ"]
    ours, fast = (
        fairseq_cmpt.load(path).translate(lines, "zh", beam=1) for path in (trained(kind) / "model", tmp_path / "fast")
    )
    assert ours == fast


def test_fairseq_generate_takes_the_model_folder_and_training_starts_from_it(trained, corpus, tmp_path):
    folder = trained("pre_norm_separate")
    expected = fairseq_cmpt.load(folder / "model").translate(toy(corpus, "valid", "bo"), "zh", raw=True)
    output = run(f"fairseq-generate data-bin {OURS} --path model --gen-subset valid", cwd=folder).stdout
    assert (rows(output, "S"), rows(output, "D")) == (toy(corpus, "valid", "bo"), expected)
    assert "is a folder" in run("fairseq-generate data-bin --path model", cwd=folder, status=1).stderr

    shape = "--encoder-embed-dim 32 --encoder-ffn-embed-dim 64 --encoder-attention-heads 2 --decoder-layers 1"
    flags = f"{TOY_MODEL} {shape} --task cmpt_translation --init-from model --lr 0 --max-update 1 --save-dir {tmp_path}"
    run(f"fairseq-train data-bin {flags}", cwd=folder)
    output = run(f"fairseq-generate data-bin {OURS} --path {tmp_path}/checkpoint_last.pt --beam 1", cwd=folder).stdout
    assert rows(output, "D") == fairseq_cmpt.load(folder / "model").translate(
        toy(corpus, "test", "bo"), "zh", beam=1, raw=True
    )


@pytest.mark.parametrize("joined", [True, False])
def test_our_task_learns_from_a_plain_data_bin(project, corpus, joined, tmp_path):
    data = shutil.copytree(project(joined) / "data-bin", tmp_path / "data")
    if joined:  # with its SentencePiece model in the folder, the model takes plain text
        shutil.copy(project(joined) / "spm.model", data)
    flags = "--mask-rate 0 --contrastive-weight 0 --quick-start --max-update 100 --disable-validation"
    run(f"fairseq-train {data} {TOY_MODEL} --task cmpt_translation {flags} --save-dir {tmp_path}")
    flags = f"{OURS.removesuffix(' --raw')} --path {tmp_path}/checkpoint_last.pt --post-process sentencepiece"
    output = run(f"fairseq-generate {data} {flags}").stdout
    references = toy(corpus, "test", "zh")
    assert (rows(output, "S"), rows(output, "T")) == (toy(corpus, "test", "bo"), references)
    assert sum(ours[0] == wanted[0] for ours, wanted in zip(rows(output, "D"), references, strict=True)) >= 10
    tokenizer = StoredModel.load(tmp_path / "checkpoint_last.pt").card.tokenizer
    line = toy(corpus, "test", "bo")[0] if joined else lines_of(project(joined) / "test.bo")[0]
    assert tokenizer.decode(ids := tokenizer.encode(line)) == line
    export(tmp_path / "checkpoint_last.pt", tmp_path / "out", "huggingface")
    assert AutoTokenizer.from_pretrained(tmp_path / "out")(line).input_ids == tokenizer.source_frame().around(ids)


def test_what_is_missing_beside_a_checkpoint_is_named(trained, tmp_path):
    folder, alone = trained("post_norm_joined"), tmp_path / "a/b/alone.pt"
    alone.parent.mkdir(parents=True)
    shutil.copy(folder / "checkpoints/checkpoint_last.pt", alone)
    data = shutil.copytree(folder / "data-bin", tmp_path / "c/d")
    for arguments, message in (
        ((), "were not found"),
        ((trained("pre_norm_separate") / "data-bin",), "needs dictionaries of"),
        ((data,), "with --vocab"),
        ((data, [trained("pre_norm_separate") / "spm.bo.model"]), "no model that --vocab names"),
    ):
        with pytest.raises(UserError, match=message):
            import_checkpoint(alone, *arguments)
    run(f"cmpt import {alone} --data {data} --vocab {folder}/spm.model --license mit --out {tmp_path}/model")
    assert "license: mit" in (tmp_path / "model/README.md").read_text()


def test_the_statistics_of_eval_bleu_do_not_stop_an_import(trained, tmp_path):
    folder = trained("post_norm_joined")
    checkpoint = torch.load(folder / "checkpoints/checkpoint_last.pt", weights_only=False)
    checkpoint["extra_state"] |= {"_bleu_counts": np.arange(4), "best": np.float64(1)}
    torch.save(checkpoint, tmp_path / "scored.pt")
    assert_close(
        import_checkpoint(tmp_path / "scored.pt", folder / "data-bin").weights,
        StoredModel.load(folder / "model").weights,
    )


def test_cmpt_translate_takes_an_ensemble_as_fairseq_generate_does(trained, corpus):
    first, second = (trained(kind) for kind in ("post_norm_joined", "pre_norm_joined"))
    checkpoints = ":".join(f"{folder}/checkpoints/checkpoint_last.pt" for folder in (first, second))
    flags = f"--path {checkpoints} --gen-subset valid --post-process sentencepiece"
    expected, text = rows(run(f"fairseq-generate {first}/data-bin {flags}").stdout, "D"), f"{corpus}/valid.bo-zh.bo"
    for separator in " :":
        output = run(f"cmpt translate {first}/model{separator}{second}/model --to zh --raw --input {text}").stdout
        assert output.splitlines() == expected
    assert expected != fairseq_cmpt.load(first / "model").translate(toy(corpus, "valid", "bo"), "zh", raw=True)
    with pytest.raises(UserError, match="another vocabulary"):
        ensemble_translator([first / "model", trained("pre_norm_separate") / "model"])
