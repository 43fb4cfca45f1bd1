"""`--recipe`, `--seeds`, and a prepared folder as the corpus."""

import json
import shutil

import pytest

from fairseq_cmpt.pipeline.finished_run import FinishedRun
from helpers import contents, run

TINY = "-- --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --encoder-ffn-embed-dim 32 --max-tokens 256"
QUICK = f"--lang-pairs bo-zh --shares 0,0,1 {TINY} --valid-lines 4 --dropout-ramp 0"


def weights(folder):
    return (folder / "model/model.safetensors").read_bytes()


def test_a_recipe_repeats_a_run_that_went_by_the_clock_and_was_taken_further(data, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    for minutes in (0.02, 0.05):
        run(f"cmpt train data --out first --seed 0 --minutes {minutes} {QUICK}", cwd=tmp_path)
    first = FinishedRun.load(tmp_path / "first")
    assert first.progress["finetune"].ended_by == "clock"
    assert not list(tmp_path.glob("first/data/*ug*"))
    shutil.rmtree(tmp_path / "data")
    before = contents(tmp_path / "first")

    run("cmpt train --recipe first --out again", cwd=tmp_path)
    assert weights(tmp_path / "again") == weights(tmp_path / "first")
    assert FinishedRun.load(tmp_path / "again").courses == first.courses

    done = run("cmpt train --recipe again --out other -- --dropout 0.2", cwd=tmp_path)
    assert done.stderr.count("changed: --dropout from") == 1
    other = FinishedRun.load(tmp_path / "other")
    flags = [one.recipe.stages[0].settings.by_flag() for one in (first, other)]
    assert (flags[0] | {"--dropout": "0.2"}, first.courses) == (flags[1], other.courses)
    assert weights(tmp_path / "other") != weights(tmp_path / "first")
    assert contents(tmp_path / "first") == before


def test_seeds_share_one_split_and_resume(corpus, data, tmp_path):
    (tmp_path / "text").mkdir()
    for path in corpus.glob("train.bo-zh.*"):
        shutil.copy(path, tmp_path / "text")
    command = f"cmpt train text --vocab {data} --out runs --split-seed 5 --updates 2"
    run(f"{command} --seeds 1 {QUICK}", cwd=tmp_path)
    done = run(f"{command} --seeds 1,0 {QUICK}", cwd=tmp_path)
    assert done.stderr.count("$ fairseq-train") == 1
    runs = [tmp_path / "runs" / name for name in ("seed0", "seed1")]
    assert (runs[0] / "data/test.bo-zh.zh.bin").samefile(runs[1] / "data/test.bo-zh.zh.bin")
    assert weights(runs[0]) != weights(runs[1])
    assert [json.loads((one / "settings.json").read_bytes())["split_seed"] for one in runs] == [5, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a corpus"),
        ("{data} --vocab-size 500", "--vocab-size comes too late"),
        ("{data} {corpus}", "takes no more text"),
        ("{data} --seeds 1,2 -- --seed 3", "would override"),
        ("--recipe {corpus}", "is no run"),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(corpus, data, tmp_path, arguments, message):
    done = run("cmpt train --out run " + arguments.format(data=data, corpus=corpus), cwd=tmp_path, status=1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())
