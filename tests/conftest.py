import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

import forking
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from helpers import SCRIPTS, STORED, TOY_MODEL, WORDS, lines_of, run, write_toy_corpus, write_toy_pairs


def pytest_configure(config):
    """Starts the server of forking.py. pytest's workers inherit the environment, and so share it."""
    if hasattr(config, "workerinput"):
        return
    os.environ.pop("PYTHONUNBUFFERED", None)  # commands must buffer their output, as they do for users
    folder = tempfile.TemporaryDirectory()
    command, environment = [sys.executable, forking.__file__, folder.name], os.environ | {"OMP_NUM_THREADS": "1"}
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    server.stdout.readline()
    os.environ[forking.SOCKET_VARIABLE] = f"{folder.name}/socket"
    os.environ["PATH"] = os.pathsep.join([folder.name, str(SCRIPTS), os.environ["PATH"]])
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(server.communicate)


@pytest.fixture(autouse=True)
def same_draws():
    """Or a test's random tensors would depend on which tests its worker had run."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(scope="session")
def tokenizer():
    samples = {language: lines_of(f"spm_roundtrip.{language}") * 5 for language in ("bo", "mn", "ug", "zh")}
    return Tokenizer(train_sentencepiece(samples, 600), tuple(samples))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes a folder once for all of pytest's workers. The light install cannot train, so it is given their folder."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    base = Path(os.environ.get("CMPT_TEST_FIXTURES", base))

    def once(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                make(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return once


@pytest.fixture(scope="session")
def corpus(once):
    return once("toy", write_toy_corpus)


@pytest.fixture(scope="session")
def data(once, corpus):
    def prepare(folder):
        # A vocabulary learnt from the toy text would make a piece of every sentence, and the task a long one.
        letters = STORED / "format2/data/sentencepiece.model"
        run(f"cmpt prepare {corpus} --out {folder} --vocab {letters}")

    return once("data", prepare)


@pytest.fixture(scope="session")
def nli_data(once, data):
    from fairseq_cmpt.runs.nli.prepare import NLIDataOptions, prepare_nli

    def prepare(folder):
        sizes = {"train": 400, "valid": 30}
        files = {split: write_toy_pairs(folder.with_name(split), n, WORDS["bo"], seed=n) for split, n in sizes.items()}
        prepare_nli(files, Tokenizer.load(data), folder, NLIDataOptions(keep=["leak"]))

    return once("nli_data", prepare)


def training(flags):
    def train(folder):
        log = run(f"fairseq-train {flags} --log-interval 20 --save-dir {folder}").stdout
        (folder / "log").write_text(log, encoding="utf-8")

    return train


@pytest.fixture(scope="session")
def stage1(once, data):
    return once("stage1", training(f"{data} {TOY_MODEL} --task cmpt_denoising --max-update 100"))


@pytest.fixture(scope="session")
def stage2(once, data, stage1):
    """Has really learnt the toy languages, through the real commands."""
    flags = (
        f"{data} {TOY_MODEL} --task cmpt_translation --both-directions --init-from {stage1}/checkpoint_last.pt "
        "--max-update 1000 --lr-scheduler polynomial_decay --total-num-update 1000 --warmup-updates 50 --clip-norm 1 "
        "--contrastive-weight 0.1 --mask-rate 0.02 --mlm-weight 0.2 --validate-interval 3 --save-interval 3 "
        "--score-valid --best-checkpoint-metric chrf --maximize-best-checkpoint-metric"
    )
    return once("stage2", training(flags))


@pytest.fixture(scope="session")
def checkpoint(stage2):
    return stage2 / "checkpoint_last.pt"


@pytest.fixture(scope="session")
def model(once, checkpoint):
    return once("model", lambda folder: run(f"cmpt export {checkpoint} --format cmpt --out {folder}"))
