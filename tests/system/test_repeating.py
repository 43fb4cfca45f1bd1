"""`--recipe`, `--seeds`, and a prepared folder as the corpus."""

import json
import re
import shutil
import sys

import pytest
from huggingface_hub import ModelCard

from fairseq_cmpt.cli.main import parse
from fairseq_cmpt.metrics.translation import score_translations
from fairseq_cmpt.runs import choosing
from fairseq_cmpt.runs.comparison.groups import compare
from fairseq_cmpt.runs.stages import Stage
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.saved.progress import Progress, Validation
from fairseq_cmpt.support.errors import UserError
from helpers import WORDS, contents, lines_of, run
from storing import STORED

TINY = "-- --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 32 --encoder-ffn-embed-dim 32 --max-tokens 256"
QUICK = f"--lang-pairs bo-zh --shares 0,0,1 {TINY} --valid-lines 4 --dropout-ramp 0"


def weights(folder):
    return (folder / "model/model.safetensors").read_bytes()


def test_a_recipe_repeats_a_run_that_went_by_the_clock_and_was_taken_further(data, tmp_path, monkeypatch):
    shutil.copytree(data, tmp_path / "data")
    with monkeypatch.context() as patch:
        patch.setenv("CMPT_TEST_PLUGINS", "toy_clock")
        for minutes in (0.05, 0.1):
            run(f"cmpt train data --out first --seed 0 --minutes {minutes} {QUICK}", cwd=tmp_path)
    first = TranslationRun.finished(tmp_path / "first").state
    assert (first.progress["finetune"].ended_by, first.progress["finetune"].seconds) == ("clock", 6)
    assert "going on from update" in (tmp_path / "first/finetune/train.log").read_text()
    assert not list(tmp_path.glob("first/data/*ug*"))
    shutil.rmtree(tmp_path / "data")
    before = contents(tmp_path / "first")

    run("cmpt train --recipe first --out again", cwd=tmp_path)
    assert weights(tmp_path / "again") == weights(tmp_path / "first")
    assert TranslationRun.finished(tmp_path / "again").state.choice.plan == first.choice.plan

    done = run("cmpt train --recipe again --out other -- --dropout 0.2", cwd=tmp_path)
    assert done.stderr.count("changed: --dropout from") == 1
    other = TranslationRun.finished(tmp_path / "other").state
    flags = [one.recipe.stages[0].options for one in (first, other)]
    assert (flags[0] | {"dropout": 0.2}, first.choice.plan) == (flags[1], other.choice.plan)
    assert weights(tmp_path / "other") != weights(tmp_path / "first")
    assert compare([tmp_path / "first", tmp_path / "other"]).settings.keys() == {"dropout"}
    assert contents(tmp_path / "first") == before


@pytest.mark.parametrize(("best_at", "trace"), [(10, [10, 30]), (20, [10, 20])])
def test_the_trace_is_the_one_that_led_to_the_best_weights(monkeypatch, tmp_path, best_at, trace):
    """The run ended at 20, went back to 10, and then on to 30."""

    def progress(*updates):
        return Progress(updates=updates[-1], validations=[Validation(update, loss=1) for update in updates])

    saved = {"checkpoint_last.pt": progress(10, 30), "checkpoint_best.pt": progress(*sorted({10, best_at}))}
    monkeypatch.setattr(choosing, "progress_in", lambda path: saved[path.name])
    traces = choosing._traces(tmp_path, {"finetune": progress(10, 30)}, tmp_path / "finetune/checkpoint_best.pt")
    assert (traces["finetune"].validations, traces["finetune"].updates) == (trace, trace[-1])


def test_seeds_share_one_split_and_resume(corpus, data, tmp_path):
    (tmp_path / "text").mkdir()
    for path in corpus.glob("train.bo-zh.*"):
        shutil.copy(path, tmp_path / "text")
    command = f"cmpt train text --vocab {data} --out runs --split-seed 5 --updates 2"
    run(f"{command} --seeds 1 --license mit {QUICK}", cwd=tmp_path)
    done = run(f"{command} --seeds 1,0 {QUICK}", cwd=tmp_path)
    assert done.stderr.count("; logged in") == 1
    assert re.search(r"bo-zh, \d+ lines +A +[\d.]+ ± ", done.stdout)
    runs = [tmp_path / "runs" / name for name in ("seed0", "seed1")]
    chrf, together = re.search(r"(?s)  bo-zh: chrF ([\d.]+),.*?  (cmpt translate .*?) --to", done.stdout).groups()
    assert together == "cmpt translate runs/seed1/model runs/seed0/model"
    written = run(f"{together} --from bo --to zh --input runs/seed0/test/bo-zh.src", cwd=tmp_path).stdout.splitlines()
    references = lines_of(runs[0] / "test/bo-zh.ref")
    assert float(chrf) == round(score_translations(written, references, "zh")["chrf"], 2)
    assert (runs[0] / "data/test.bo-zh.zh.bin").samefile(runs[1] / "data/test.bo-zh.zh.bin")
    assert weights(runs[0]) != weights(runs[1])
    assert [TranslationRun.load(one).config.split_seed for one in runs] == [5, 5]

    card, scores = ModelCard.load(runs[1] / "model/README.md"), json.loads((runs[1] / "test/scores.json").read_bytes())
    assert card.data.license == "mit"
    assert round(scores["bo-zh"]["chrf"], 2) in [result.metric_value for result in card.data.eval_results]
    assert "cmpt train text --vocab data --out runs --split-seed 5" in card.text
    for text in (card.content, (runs[1] / "model/origin.json").read_text(encoding="utf-8")):
        assert str(data.parent) not in text
        assert not set(text) & {*WORDS["bo"], *WORDS["zh"]}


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


def test_a_run_of_release_1_keeps_the_split_that_its_seed_drew(corpus, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "format1/run", tmp_path / "run")
    (folder / "settings.json").write_text(json.dumps(json.loads((folder / "settings.json").read_bytes()) | {"seed": 3}))
    monkeypatch.chdir(tmp_path)
    shutil.copy(folder / "data/sentencepiece.model", "letters.model")
    monkeypatch.setattr(Stage, "run", lambda stage, *_, **__: sys.exit(f"trains with seed {stage.options['seed']}"))
    arguments = json.loads((STORED / "format1/run.json").read_bytes())["arguments"]

    def resume(flags):
        args = parse(f"train {corpus} --out run --vocab letters.model {flags} {arguments}".split())
        args.run(args)

    with pytest.raises(UserError, match="split_seed was 3, not 1"):
        resume("--seed 3 --split-seed 1")
    with pytest.raises(SystemExit, match="trains with seed 3"):
        resume("--seed 3")
    assert contents(folder / "data") == contents(STORED / "format1/run/data")
