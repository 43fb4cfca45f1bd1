"""A run's options and settings, and the runs of earlier formats."""

import json
import shutil

import pytest

from fairseq_cmpt.runs.comparison.groups import compare
from fairseq_cmpt.runs.nli.run import NLIRun
from fairseq_cmpt.runs.options import parse_flags
from fairseq_cmpt.runs.translation_run import TranslationRun
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import as_arguments
from freezing import settings_by_stage, write_inputs
from helpers import contents, run
from storing import STORED

FINISHED = "--vocab letters.model --lang-pairs bo-zh --updates 40 --shares 0,1,3 -- --encoder-layers 1 "
FINISHED += "--decoder-layers 1 --encoder-embed-dim 16 --encoder-ffn-embed-dim 16 --max-tokens 256 --mask-rate 1e-1 "
FINISHED += "--valid-lines 4"
NLI = "nli train --train train --valid valid --keep leak --encoder model --annotation words.conllu --objectives pos"


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    write_inputs(tmp_path)
    shutil.copy(tmp_path / "data/sentencepiece.model", tmp_path / "letters.model")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return tmp_path


def test_a_new_option_is_one_declaration_and_the_code_that_uses_it(inputs, monkeypatch):
    monkeypatch.setenv("CMPT_TEST_PLUGINS", "toy_option")
    first = (
        "cmpt train data --out a --lang-pairs bo-zh --shares 0,0,1 --updates 3 -- --encoder-layers 1 --valid-lines 2"
    )
    first += " --optimizer toy --freeze-vectors --matrix-factor"
    assert "--matrix-factor: invalid float value: 'fast'" in run(f"{first} fast", status=1).stderr
    run(f"{first} 2")
    assert "matrix_factor was 2, not 3" in run(f"{first} 3", status=1).stderr
    assert (
        "changed: --freeze-vectors from on to unset"
        in run("cmpt train --recipe a --out b -- --no-freeze-vectors").stderr
    )
    gains = (
        StoredModel.load(inputs / name / "model").weights["encoder.layers.0.final_layer_norm.weight"] for name in "ab"
    )
    assert [bool((gain == 1).all()) for gain in gains] == [True, False]
    assert compare([inputs / "a", inputs / "b"]).settings == {"freeze-vectors": ["on", "unset"]}


def test_values_reach_fairseq_as_they_were_meant():
    typed = ["--log-file=-x", "--valid-subset", "2024_01", "--lr", "1e-3", "--patience", "-1", "--own-flag", "007"]
    assert as_arguments(parse_flags([*typed, "--deepnorm", "--no-save", "--cpu"])) == [
        *("--log-file=-x", "--valid-subset", "2024_01", "--lr", "0.001", "--patience=-1", "--own-flag", "007"),
        "--no-save",
    ]
    for words, message in (
        ("--lr 1 2", "2 belongs to no flag"),
        ("--max-tokens", "invalid int"),
        ("--lora 0", "above 0"),
    ):
        with pytest.raises(UserError, match=message):
            parse_flags(words.split())


def test_only_an_unfinished_run_takes_a_remedy_for_divergence(inputs, monkeypatch, capsys):
    def started_with(flags):
        found = settings_by_stage(f"train data --updates 50 --shares 0,0,1 -- {flags}", monkeypatch)
        return found.get("finetune"), capsys.readouterr().err

    started_with("--dropout 0.2 --lr 1")
    (inputs / "run/finetune/checkpoint_last.pt").touch()
    options, said = started_with("--lr=1e-3 --dropout 0.2 --precision fp32")
    assert (options["lr"], options["precision"]) == (0.001, "fp32")
    assert "lr was 1, and is 0.001, from here on" in said
    assert TranslationRun.load(inputs / "run").state.irregularities == ["changed lr midway", "changed precision midway"]
    assert "(dropout was 0.2, not 0.3)" in started_with("--lr=1e-3 --dropout 0.3")[1]
    record = json.loads((path := inputs / "run/.cmpt-files.json").read_bytes())
    path.write_text(json.dumps(record | {"files": [*record["files"], "model"]}))
    (inputs / "run/model").mkdir()
    assert "lr was 0.001, not 0.0001" in started_with("--lr=1e-4 --dropout 0.2 --precision fp32")[1]


def test_a_run_comes_back_from_its_files_wherever_it_is_moved(inputs):
    first = TranslationRun.load(inputs / "finished")
    first.save()
    (inputs / "moved").mkdir()
    moved = TranslationRun.load((inputs / "finished").rename(inputs / "moved/run"))
    assert (moved.state, moved.budget, moved.config.flags) == (first.state, first.budget, first.config.flags)
    assert list(moved.config.corpus) == [inputs / "moved/toy"]
    (moved.folder / "state.json").write_text('{"format": 3, "threads": "many"}')
    with pytest.raises(UserError, match=r"damaged settings.json or state.json, at .*threads"):
        TranslationRun.load(moved.folder)


def finished_run_of_release_1(folder):
    """The stored one, as it would have ended."""
    shutil.copytree(STORED / "format1/run", folder)
    shutil.copytree(STORED / "format1/model", folder / "model")
    shutil.copytree(STORED / "format2/finished/test", folder / "test")
    for stage in ("stage2", "finetune"):
        (folder / stage).mkdir(exist_ok=True)
        (folder / stage / "finished").touch()
    return folder


def test_finished_runs_of_earlier_formats_are_read_without_being_written_to(inputs, monkeypatch):
    runs = [finished_run_of_release_1(inputs / "oldest"), inputs / "finished"]
    before = list(map(contents, runs))
    comparison = compare(runs)
    assert [one.updates for one in comparison.runs] == [700, 40]
    assert comparison.settings["mask-rate"] == ["unset", "0.1"]
    for name, lengths in (("oldest", [75, 173, 452]), ("finished", [10, 30])):
        found = settings_by_stage(f"train --recipe {name}", monkeypatch)
        assert [stage["max-update"] for stage in found.values()] == lengths
        shutil.rmtree("run")
        assert settings_by_stage(f"train data --init-from {name}/model --updates 9", monkeypatch)
        shutil.rmtree("run")
    assert list(map(contents, runs)) == before


@pytest.mark.parametrize("history", ["kept", "deleted"])
def test_a_finished_run_of_release_2_keeps_its_model_and_sheds_its_history(inputs, corpus, history):
    if history == "deleted":
        (inputs / "finished/model/history.npz").unlink()
    assert "; logged in" not in run(f"cmpt train {corpus} --out finished {FINISHED}").stderr
    now, stored = contents(inputs / "finished"), contents(STORED / "format2/finished")
    assert stored.keys() - now.keys() == {"model/history.npz", "recipe.json", "course.json", "choice.json"}
    assert all(now[name] == stored[name] for name in ("model/model.safetensors", "data/history.npz"))
    assert b"license: mit" in now["model/README.md"]
    rates = json.loads(stored["course.json"])["stages"]["finetune"]["rates"]
    assert TranslationRun.finished(inputs / "finished").state.choice.plan.traces["finetune"].rates == rates


def test_an_unfinished_nli_run_of_release_2_resumes(inputs):
    shutil.copytree(STORED / "format2/nli_run", inputs / "run")
    done = run(f"cmpt {NLI} --out run -- --attention-dropout 0.05")
    assert "linguistic pre-training is finished" in done.stderr
    assert {name: one.updates for name, one in NLIRun.finished(inputs / "run").state.progress.items()} == {
        "tagging": 3,
        "finetune": 35,
    }
    assert "is a run of cmpt nli train" in run("cmpt train --recipe run --out other", status=1).stderr


def test_an_nli_run_of_release_1_keeps_one_rate_for_all_weights(inputs, monkeypatch):
    folder = shutil.copytree(STORED / "format2/nli_run", inputs / "run")
    stored = json.loads((folder / "settings.json").read_bytes())
    kept = ("corpus", "labels", "objectives", "tagging_epochs", "batch_size", "label_loss", "seed", "processes")
    old = {"format": 1, "encoder": "model", "annotation": [], "epochs": 3, "lr": 3e-5, "tagging_lr": 6e-5}
    (folder / "settings.json").write_text(
        json.dumps({name: stored[name] for name in kept} | old | {"fairseq_flags": []})
    )
    for name in (".cmpt-files.json", "tagging/progress.json"):
        (folder / name).unlink()
    found = settings_by_stage(NLI, monkeypatch)
    assert [(stage["lr"], stage.get("head-lr-factor")) for stage in found.values()] == [(6e-5, 1), (3e-5, None)]
    assert not {"rising-lr", "fp16-no-flatten-grads"} & {*found["tagging"], *found["finetune"]}
