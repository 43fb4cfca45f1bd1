"""An output replaces a file only on request, and an input never. Scratch space goes, and a full disk names its file."""

import errno
import os
import runpy
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

import fairseq_cmpt
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import text_output
from fairseq_cmpt.support.storage import new_folder, temporary_folder
from fake_runs import write_run
from forking import Fork
from helpers import ROOT, contents, lines_of, run, shell, write
from storing import STORED

TRANSLATE = "cmpt translate model --to zh --input text"
TEXTS = {"bo-zh": (["ཀ ཁ", "ག"], ["甲乙", "丁"], ["甲乙", "丙"])}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A model that was copied without its hidden list of files, a text, a glossary and memories."""
    shutil.copytree(STORED / "format2/model", tmp_path / "model", ignore=shutil.ignore_patterns(".*"))
    for name in ("text", "approved.bo", "memory/train.bo-zh.bo"):
        write(tmp_path / name, ["ཀ ཁ"])
    for name in ("approved.zh", "memory/train.bo-zh.zh", "memory/README"):
        write(tmp_path / name, ["好的"])
    write(tmp_path / "terms.tsv", ["ཁ\t藏文"])
    write(tmp_path / "x.pot", ['msgid "ཀ ཁ"', 'msgstr ""'])
    (tmp_path / "hard").hardlink_to(tmp_path / "approved.zh")
    (tmp_path / "weights").hardlink_to(tmp_path / "model/model.safetensors")
    (tmp_path / "soft").symlink_to("approved.zh")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{TRANSLATE} --output", "train.en-zh.tsv"),
        (f"{TRANSLATE} --output", "test.hyp"),
        (f"{TRANSLATE} --review", "test.zh-CN"),
        ("cmpt translate model --to zh --input x.pot --output", "zh.po"),
        ("cmpt score --lang zh --ref approved.zh --hyp hard --metrics chrf --html", "page.html"),
        ("cmpt compare runs --html", "runs/page.html"),
    ],
)
def test_a_file_is_replaced_only_on_request(folder, command, name):
    write_run(folder / "runs/a", TEXTS)
    mine = write(folder / name, ["# mine"])
    assert f"{name} exists; name another file, or pass --overwrite" in run(f"{command} {name}", status=1).stderr
    assert lines_of(mine) == ["# mine"]
    run(f"{command} {name} --overwrite")
    assert lines_of(mine) != ["# mine"]


def test_the_refusal_comes_before_a_model_is_loaded(folder):
    for command in ("translate nowhere --to zh", "embed nowhere"):
        assert "approved.zh exists" in run(f"cmpt {command} --input text --output approved.zh", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        f"{TRANSLATE} --memory approved.bo --output approved.zh",
        f"{TRANSLATE} --memory approved.bo --review hard",
        f"{TRANSLATE} --memory approved.bo --output soft",
        f"{TRANSLATE} --memory memory --output memory/train.bo-zh.zh",
        f"{TRANSLATE} --memory memory --output memory/README",
        f"{TRANSLATE} --glossary terms.tsv --review terms.tsv",
        f"{TRANSLATE} --output weights",
        "cmpt translate model --to zh --output text < text",
        "cmpt embed model --input text --output model/cmpt.json",
        "cmpt score --lang zh --ref approved.zh --hyp text --html hard",
        "cmpt compare a --html a/test/bo-zh.ref",
    ],
)
def test_what_a_command_reads_is_never_replaced(folder, command):
    write_run(folder / "a", TEXTS)
    before = contents(folder)
    assert "would replace the input" in shell(f"{command} --overwrite", status=1).stderr
    assert contents(folder) == before


def test_a_data_folder_that_its_corpus_links_to_is_not_replaced(data, tmp_path):
    before = contents(shutil.copytree(data, tmp_path / "data"))
    (tmp_path / "corpus").mkdir()
    for side in ("bo", "zh"):
        (tmp_path / f"corpus/train.bo-zh.{side}").symlink_to(tmp_path / f"data/held_out/test.bo-zh.{side}")
    assert "replace the input" in run("cmpt prepare corpus --out data --overwrite", cwd=tmp_path, status=1).stderr
    assert contents(tmp_path / "data") == before


def test_python_has_the_same_rules(folder):
    model, before = fairseq_cmpt.load("model"), contents(folder)
    for name in ("approved.zh", "hard", "weights", "model/cmpt.json"):
        with pytest.raises(UserError, match="would replace the input"):
            model.translate_file("text", name, "zh", memory="approved.bo", overwrite=True)
        with pytest.raises(UserError, match="would replace the input"):
            model.translate("ཀ", "zh", memory="approved.bo", review=name, overwrite=True)
    with pytest.raises(UserError, match="overwrite=True"):
        model.translate_file("text", "approved.zh", "zh")
    with pytest.raises(UserError, match="overwrite=True"):
        model.translate("ཀ", "zh", review="approved.zh")
    with pytest.raises(UserError, match="two outputs name"):
        model.translate_file("text", "new", "zh", review="./new")
    assert contents(folder) == before
    model.translate_file("text", "approved.zh", "zh", overwrite=True)  # which this call does not read
    assert lines_of(folder / "approved.zh") == ["甲乙"]


def test_devices_and_pipes_need_no_flag(folder):
    assert shell(f"{TRANSLATE} --output /dev/stdout --review /dev/null | cat").stdout == "甲乙\n"


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    with pytest.raises(UserError, match="exists"), text_output(tmp_path / "out"):
        write(tmp_path / "out", ["mine"])
    assert contents(tmp_path) == {"out": b"mine\n"}


KILLED = """
import os, pathlib, signal
from fairseq_cmpt.support.storage import new_file, new_folder, temporary_folder
with new_file(pathlib.Path("a")) as a, new_folder(pathlib.Path("b"), "kind") as b, temporary_folder() as c:
    for path in (a, b / "text", c / "text"):
        path.write_text("corpus")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_dead_runs_scratch_goes_and_a_live_ones_stays(folder, monkeypatch):
    (temporary := folder / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    before = contents(folder)
    with new_folder(folder / "live", "kind") as live:
        write(live / "text", ["live"])
        killed = subprocess.run([sys.executable, "-c", KILLED], env=os.environ | {"TMPDIR": str(temporary)})
        assert killed.returncode == -signal.SIGKILL
        write(folder / ".data.partial-0123abcd/held_out/test.zh", ["left by release 2"])
        assert list(contents(folder).values()).count(b"corpus") == 3
        run(f"{TRANSLATE} --output out")
        with temporary_folder():
            pass
    assert contents(folder).keys() - before.keys() == {"out", "live/text", "live/.cmpt-files.json"}


def test_binarising_removes_what_a_killed_run_left(data, tmp_path):
    write(tmp_path / ".new.bo-zh.partial/train.bo", ["left"])
    write(tmp_path / "test.bo-zh.bo", ["ཀ"]), write(tmp_path / "test.bo-zh.zh", ["甲"])
    shell(f"{ROOT}/preprocess/binarize.sh {data} . bo-zh new", cwd=tmp_path)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{TRANSLATE} --review /dev/null --output out.zh", "out.zh"),
        (f"{TRANSLATE} --review /dev/null", "standard output"),
        ("cmpt score --lang zh --ref approved.zh --hyp hard --metrics chrf --html page.html", "page.html"),
        ("cmpt score --lang zh --ref approved.zh --hyp hard --metrics chrf", "standard output"),
        ("cmpt export model --format huggingface --out exported", "exported"),
        ("cmpt export model --format ctranslate2 --out exported", "exported"),
    ],
)
def test_a_write_without_room_names_its_file(folder, command, name):
    reading, writing = os.pipe()
    with (folder / "printed").open("wb") as printed, os.fdopen(reading) as errors:
        before = contents(folder)
        assert Fork(command.split(), (0, printed.fileno(), writing), largest_file=0).wait() == 1
        os.close(writing)
        last_line = errors.read().splitlines()[-1]
    assert last_line == f"cmpt: error: cannot write {name}: File too large; free some space, and run it again"
    assert contents(folder) == before


def test_a_librarys_own_error_for_a_full_disk_names_the_folder(tmp_path):
    from tokenizers import Tokenizer, models

    with pytest.raises(OSError) as caught, new_folder(tmp_path / "out", "kind"):
        Tokenizer(models.BPE()).save("/dev/full")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / "out"))


def test_numpys_short_write_names_the_folder(tmp_path):
    with pytest.raises(OSError) as caught, new_folder(tmp_path / "out", "kind"):
        np.zeros(100_000).tofile("/dev/full")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / "out"))


def test_a_checkpoint_without_room_is_named(tmp_path):
    (tmp_path / "last.pt.tmp").symlink_to("/dev/full")
    save = runpy.run_path(ROOT / "fairseq_patches/added/fairseq/whole_files.py")["save"]
    with pytest.raises((OSError, RuntimeError)) as caught:
        save(torch.zeros(100_000), str(tmp_path / "last.pt"))
    cause = caught.value if isinstance(caught.value, OSError) else caught.value.__context__
    assert cause.filename == str(tmp_path / "last.pt")
