"""What only the light install shows. `make test-runtime` runs these."""

import shutil
from importlib.util import find_spec

import pytest

import fairseq_cmpt
from fairseq_cmpt.cli.main import COMMANDS
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import FORMAT_VERSION
from helpers import STORED, run, sentence, write

pytestmark = pytest.mark.skipif(find_spec("torch") is not None, reason="make test-runtime runs these")

SOURCE, TARGET = (sentence([0, 1], language) for language in ("bo", "zh"))
REMEDY = "is not installed; this needs the full install: in the clone, run `pip install .`"


def test_it_has_no_compiler():
    assert not any(map(find_spec, ("numba", "llvmlite", "triton")))


@pytest.mark.parametrize("kind", ["model", "ctranslate2"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_stored_model_translates_and_is_scored(version, kind, tmp_path):
    folder = STORED / f"format{version}" / kind
    write(tmp_path / "hyp", run(f"cmpt translate {folder} --to zh", f"{SOURCE}\n").stdout.splitlines())
    assert (tmp_path / "hyp").read_text() == f"{TARGET}\n"
    assert "100.0" in run("cmpt score --lang zh --ref hyp --hyp hyp", cwd=tmp_path).stdout


def test_a_gpu_driver_does_not_call_for_torch(model, monkeypatch):
    monkeypatch.setattr("fairseq_cmpt.translation.engines._has_gpu_driver", lambda: True)
    assert fairseq_cmpt.load(model).translate(SOURCE, "zh") == TARGET


@pytest.mark.parametrize(
    "command",
    [
        "cmpt demo",
        "cmpt train {corpus} --out run",
        "cmpt embed {model}",
        "cmpt export {model} --format ctranslate2 --out out",
        "cmpt translate {checkpoint} --to zh",
        "fairseq-train --help",
    ],
)
def test_a_command_that_needs_more_says_what_to_install(command, corpus, model, checkpoint, tmp_path):
    typed = command.format(corpus=corpus, model=model, checkpoint=checkpoint)
    assert REMEDY in run(typed, SOURCE, cwd=tmp_path, status=1).stderr.splitlines()[-1]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", COMMANDS)
def test_no_command_ends_in_a_traceback(name):
    assert "Traceback" not in run(f"bash -c 'cmpt {name} --help || true'").stderr


def test_python_says_what_to_install(model, corpus, tmp_path):
    with pytest.raises(UserError, match=REMEDY):
        fairseq_cmpt.train(corpus, out=tmp_path)
    with pytest.raises(UserError, match=REMEDY):
        fairseq_cmpt.load(model).embed(SOURCE)


def test_a_mistake_is_not_blamed_on_the_install(model, tmp_path):
    write(shutil.copytree(model, tmp_path / "run/model") / "model.safetensors", ["cut short"])
    for arguments, cause in [
        ("nothing", "does not exist"),
        ("run", "did you mean run/model?"),
        ("run/model", "is missing or damaged"),
        (f"{model} --device tpu", "there is no device 'tpu' here"),
    ]:
        assert cause in run(f"cmpt translate {arguments} --to zh", SOURCE, cwd=tmp_path, status=1).stderr


def test_the_doctor_finds_no_problem():
    assert "only translates, scores and serves" in run("cmpt doctor").stdout
