import pytest

from fairseq_cmpt.text.vocabulary import Vocabulary
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from helpers import TOY_MODEL, WORDS, lines_of, run, write_toy_corpus


@pytest.fixture(scope="session")
def vocabulary():
    samples = {language: lines_of(f"spm_roundtrip.{language}") * 3 for language in ("bo", "mn", "ug", "zh")}
    return Vocabulary(train_sentencepiece(samples, 600), tuple(samples))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_toy_corpus(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared") / "data"
    # A vocabulary learnt from the toy text would make a piece of every sentence, and the task a long one.
    letters = folder.with_name("letters.model")
    letters.write_bytes(train_sentencepiece({code: [" ".join(words * 3)] for code, words in WORDS.items()}, 400))
    run(f"cmpt prepare {corpus} --out {folder} --vocab {letters}")
    return folder


@pytest.fixture(scope="session")
def stage1(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage1")
    done = run(f"fairseq-train {data} {TOY_MODEL} --task cmpt_denoising --max-update 100 --save-dir {folder}")
    (folder / "log").write_text(done.stdout)
    return folder


@pytest.fixture(scope="session")
def stage2(data, stage1, tmp_path_factory):
    """Has really learnt the toy languages, through the real commands."""
    folder = tmp_path_factory.mktemp("stage2")
    done = run(
        f"fairseq-train {data} {TOY_MODEL} --task cmpt_translation --both-directions --max-update 700 "
        "--lr-scheduler polynomial_decay --total-num-update 700 --warmup-updates 50 --clip-norm 1 "
        "--contrastive-weight 0.1 "
        "--score-valid --best-checkpoint-metric chrf --maximize-best-checkpoint-metric --validate-interval 3 "
        f"--save-interval 3 --init-from {stage1}/checkpoint_last.pt --save-dir {folder}"
    )
    (folder / "log").write_text(done.stdout)
    return folder


@pytest.fixture(scope="session")
def checkpoint(stage2):
    return stage2 / "checkpoint_last.pt"


@pytest.fixture(scope="session")
def model(checkpoint, tmp_path_factory):
    from fairseq_cmpt.interop.stored_model import StoredModel

    folder = tmp_path_factory.mktemp("stored") / "model"
    StoredModel.load(checkpoint).save(folder)
    return folder
