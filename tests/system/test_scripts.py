"""The shell scripts of `preprocess/` and `recipes/`."""

import gzip
import json
import shlex

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fairseq_cmpt
from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.metrics.translation import score_in_full
from helpers import ROOT, WORDS, lines_of, run, write


def script(name, *arguments, status=0):
    return run(shlex.join(map(str, [ROOT / name, *arguments])), status=status)


def sizes(data):
    texts = json.loads((data / "report.json").read_bytes())["texts"]
    return {name: [lines_in(text, split) for split in ("train", "valid", "test")] for name, text in texts.items()}


def pairs(data, split, name):
    folder = DataFolder(data)
    return list(
        zip(
            *(map(folder.tokenizer.decode, side) for side in folder.parallel(split, tuple(name.split("-")))),
            strict=True,
        )
    )


def test_multi30k_in_its_published_layout(tmp_path):
    for name, count in {"train": 3, "val": 2, "test_2016_flickr": 1}.items():
        for language in ("en", "de", "fr"):
            text = "".join(f"{name[-6:]} {language} {number}\n" for number in range(count))
            (tmp_path / f"{name}.{language}.gz").write_bytes(gzip.compress(text.encode()))
    script("preprocess/multi30k.sh", tmp_path, tmp_path / "data", "--lang-pairs", "en-de,en-fr")
    assert sizes(tmp_path / "data") == {"en-de": [3, 2, 1], "en-fr": [3, 2, 1]}
    assert pairs(tmp_path / "data", "valid", "en-fr") == [("val en 0", "val fr 0"), ("val en 1", "val fr 1")]
    assert pairs(tmp_path / "data", "test", "en-de") == [("flickr en 0", "flickr de 0")]


def test_a_ccmt_style_delivery(tmp_path):
    files = {
        "TI-CH/train/one/news 1.ti.txt": ["ཀ", "ཁ"], "TI-CH/train/one/news 1.ch.txt": ["甲", "乙"],
        "TI-CH/train/two/news 1.ti": ["ག"], "TI-CH/train/two/news 1.ch": ["丙"],
        "TI-CH/dev/2021.ti": ["ང"], "TI-CH/dev/2021.ch": ["丁"],
        "TI-CH/train/readme.txt": ["notes"], "zh/train/web.zh": ["戊", "丁"],
    }  # fmt: skip
    for name, lines in files.items():
        write(tmp_path / "ccmt" / name, lines)
    done = script("preprocess/ccmt.sh", tmp_path / "ccmt", tmp_path / "data")
    assert sizes(tmp_path / "data") == {"bo-zh": [3, 1, 0], "zh": [1, 0, 0]}
    assert pairs(tmp_path / "data", "train", "bo-zh") == [("ཀ", "甲"), ("ཁ", "乙"), ("ག", "丙")]
    assert "readme.txt" in done.stderr


def test_the_papers_recipe_at_a_toy_size(data, tmp_path):
    toy = shlex.split("--encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --max-update 2 --batch-size 8")
    script("recipes/paper/stage1.sh", data, tmp_path, *toy)
    script("recipes/paper/stage2.sh", data, tmp_path, *toy)
    script("recipes/paper/finetune.sh", data, tmp_path, "bo-zh", "1", *toy)
    done = script("recipes/paper/evaluate.sh", data, tmp_path, "bo-zh", "1")
    translations, references = (lines_of(tmp_path / f"bo-zh.seed1/test.{ending}") for ending in ("hyp", "ref"))
    assert references == lines_of(data / "held_out/test.bo-zh.zh")
    tuned = fairseq_cmpt.load(tmp_path / "bo-zh.seed1/checkpoint_best.pt")
    assert translations == tuned.translate(lines_of(data / "held_out/test.bo-zh.bo"), to="zh")
    assert json.loads(done.stdout) == score_in_full(translations, references, "zh")


def test_back_translated_pairs_join_the_real_ones(model, corpus, tmp_path):
    flags = shlex.split("--updates 20 --score-on valid --tensorboard -- --warmup-updates 1 --lr 1e-5")
    done = script("recipes/back_translate.sh", model, corpus / "train.zh", "bo-zh", tmp_path, corpus, *flags)
    sampled = "".join(lines_of(tmp_path / "synthetic/train.bo-zh.bo")).replace(" ", "")
    assert sum(letter in WORDS["bo"] for letter in sampled) > 0.95 * len(sampled)  # Sampling strays now and then.
    assert sizes(tmp_path / "run/data")["bo-zh"][0] > len(lines_of(corpus / "train.bo-zh.bo"))
    assert done.stderr.count("; logged in") == 1
    assert json.loads((tmp_path / "run/valid/scores.json").read_bytes())["bo-zh"]["chrf"] > 90
    assert not (tmp_path / "run/test").exists()
    events = EventAccumulator(str(tmp_path / "run/tensorboard/finetune/train_inner")).Reload()
    assert [event.step for event in events.Scalars("translation_loss")] == [10, 20]
    other = script("recipes/back_translate.sh", model, corpus / "test.bo-zh.zh", "bo-zh", tmp_path, corpus, status=2)
    assert "started with another" in other.stderr


@pytest.mark.parametrize(
    ("text", "pair", "more", "cause"),
    [
        ("train.zh", "kk-zh", [], "does not translate into kk"),
        ("train.zh", "bo_zh", [], "no language pair"),
        ("missing.zh", "bo-zh", [], "or no file"),
        ("train.zh", "bo-zh", ["missing"], "missing does not exist"),
        ("train.zh", "bo-zh", ["--encoding", "zh=gb18030"], "iconv"),
    ],
)
def test_back_translation_names_a_mistake_before_it_translates(model, corpus, tmp_path, text, pair, more, cause):
    done = script("recipes/back_translate.sh", model, corpus / text, pair, tmp_path / "out", corpus, *more, status=2)
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()
