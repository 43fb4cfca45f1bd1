"""The commands as Python functions."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest

import fairseq_cmpt
from fairseq_cmpt.support.progress_bars import progress_bar
from helpers import lines_of, run, sentence, write
from storing import STORED

LETTERS = STORED / "format2/data/sentencepiece.model"
SMALL = {"encoder_layers": 1, "decoder_layers": 1, "encoder_embed_dim": 64, "max_tokens": 512, "dropout": 0}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_python_alone_trains_translates_and_scores(corpus, capsys, caplog):
    options = {"lang_pairs": ["bo-zh"], "vocab": LETTERS, "updates": 150, "shares": (0, 0, 1), "fairseq": SMALL}
    done = fairseq_cmpt.train(corpus, out="run", **options)
    sources, references = (lines_of(corpus / f"test.bo-zh.{language}") for language in ("bo", "zh"))
    scores = fairseq_cmpt.score(done.model.translate(sources, to="zh"), references, lang="zh")
    assert scores["chrf"] == done.scores["bo-zh"]["chrf"] > 20
    assert done.report.is_file() and f"{scores['chrf']:.1f}" in repr(done)

    assert capsys.readouterr().out == ""
    assert "fine-tuning: 150 updates" in caplog.text and "--user-dir" not in caplog.text
    assert Path("run/finetune/train.log").read_text().startswith("$ fairseq-train run/data --user-dir")

    # The command knows the run for its own, and ends with the same screen.
    (command,) = (line for line in Path("run/model/README.md").read_text().splitlines() if "cmpt train" in line[:10])
    again = run(command.replace(f" {corpus.name} ", f" {corpus} ").replace(LETTERS.name, str(LETTERS)))
    assert "fine-tuning is finished" in again.stderr and again.stdout == f"{done}\n"
    assert fairseq_cmpt.train(corpus, out=done, **options).scores == done.scores

    write(Path("corrections.tsv"), ["bo\tzh", f"{sentence([0, 1, 2, 3, 4, 5], 'bo')}\t{sentence([5, 4, 3], 'zh')}"])
    new = fairseq_cmpt.update(done, "corrections.tsv", out="new", updates=5)
    assert new.report.is_file() and new.scores["bo-zh"]["lines"] == len(references)


def test_score_takes_lines_or_files_and_returns_the_commands_json():
    texts = {
        "ours": ["a cat sat", "", "it rains"],
        "theirs": ["a dog", "no", "rain"],
        "one": ["a cat sat", "yes", "rain"],
    }
    texts["two"] = ["the cat sat", "yes", "it rains"]
    for name, lines in texts.items():
        write(Path(name), lines)
    printed = run("cmpt score --lang en --hyp ours --ref one --ref two --baseline theirs --per-line --json").stdout
    options = {"lang": "en", "baseline": texts["theirs"], "per_line": True, "overwrite": False, "src": None}
    assert fairseq_cmpt.score(iter(texts["ours"]), texts["one"], "two", **options) == json.loads(printed)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"minute": 3}, TypeError, "no option minute; did you mean minutes"),
        ({"help": True}, TypeError, "no option help"),
        ({"minutes": -1}, fairseq_cmpt.UserError, "--minutes: must be above 0"),
        ({"minutes": 1, "updates": 9}, fairseq_cmpt.UserError, "not allowed with"),
        ({"preset": "huge"}, fairseq_cmpt.UserError, "invalid choice"),
        ({"seeds": [1, 2]}, fairseq_cmpt.UserError, "call it for each seed"),
        ({}, fairseq_cmpt.UserError, "-missing"),
    ],
)
def test_a_mistake_is_an_exception(options, error, message):
    with pytest.raises(error, match=message):
        fairseq_cmpt.train("-missing", out="run", **options)


def test_an_error_about_lines_names_no_temporary_file():
    with pytest.raises(fairseq_cmpt.UserError, match=r"^ref1 has 2 lines but hyp has 1 lines"):
        fairseq_cmpt.score(["a"], ["a", "b"], lang="en")
    with pytest.raises(fairseq_cmpt.UserError, match="line 1 holds a line break"):
        fairseq_cmpt.score(["a\nb"], ["a", "b"], lang="en")


def test_a_higher_level_silences_the_log_and_the_bars(caplog):
    caplog.set_level(logging.WARNING, "fairseq_cmpt")
    caplog.handler.setLevel(logging.INFO)
    fairseq_cmpt.score(["a"], ["a"], lang="en", html="errors.html")
    assert Path("errors.html").exists() and not caplog.messages
    assert progress_bar("scoring", 9, "lines").disable


def test_importing_and_scoring_need_no_torch():
    script = (
        "import sys, fairseq_cmpt; assert 'numpy' not in sys.modules;"
        "fairseq_cmpt.score(['a'], ['a'], lang='en'); assert not {'torch', 'fairseq'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
