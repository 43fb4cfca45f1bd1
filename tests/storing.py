"""Stores a tiny folder of each kind in the current format, with what it gives. Run it once for each new format."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import fairseq_cmpt
from fairseq_cmpt.runs.nli.prepare import NLIDataOptions, prepare_nli
from fairseq_cmpt.runs.stages import STAGES
from fairseq_cmpt.saved.migrations.release_1 import read_records
from fairseq_cmpt.saved.progress import Status
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.storage import FORMAT_VERSION
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from helpers import STORED, TOY_TASKS, WORDS, build_job, run, sentence, started, write_toy_corpus, write_toy_pairs

SIZES = "--encoder-embed-dim 32 --encoder-ffn-embed-dim 32 --encoder-attention-heads 2 --keep-best-checkpoints 0"
TRANSLATION = "--lang-pairs bo-zh --objectives pos --decoder-layers 1 --contrastive-weight 0.1 --mask-rate 0.02"
TRAINING = f"--task cmpt_translation {TOY_TASKS['cmpt_translation']} {SIZES} {TRANSLATION}"
UPDATES = 600
RUN = "--lang-pairs bo-zh --updates 130 --shares 1,6,6 -- --encoder-layers 1 --decoder-layers 1 --max-tokens 256"
RUN += " --encoder-embed-dim 32 --encoder-ffn-embed-dim 32"
LINES = [sentence(numbers, "bo") for numbers in ((0, 1), (2, 7, 3), (4, 6, 5, 1))]


def outputs(folder):
    """What must never change, whichever version opens the folder."""
    model, classifier = fairseq_cmpt.load(folder / "model"), fairseq_cmpt.load(folder / "nli_model")
    translations = {
        name: fairseq_cmpt.load(folder / name).translate_nbest(LINES, "zh", raw=True)
        for name in ("checkpoint_last.pt", "model", "ctranslate2")
    }
    predictions = classifier.classify(zip(LINES, LINES[::-1], strict=True))
    return {
        "text": {name: [best[0].text for best in found] for name, found in translations.items()},
        "labels": [prediction.label for prediction in predictions],
        "numbers": {
            **{name: [best[0].score for best in found] for name, found in translations.items()},
            "vector": model.embed(LINES[0])[:4].tolist(),
            "mask": [guess.probability for guess in model.fill_mask(f"{LINES[0]}<mask>", top=2)[0]],
            "probabilities": list(predictions[0].probabilities.values()),
            "data": _valid_losses(folder / "data", folder / "model", TRANSLATION, "cmpt_translation"),
            "nli_data": _valid_losses(folder / "nli_data", folder / "nli_model", "", "cmpt_nli"),
        },
    }


def _valid_losses(data, model, flags, task):
    job = build_job(data, f"{SIZES} {flags} --init-from {model}", task)
    terms = job.criterion.eval().terms(job.model.eval().model, job.valid.collater(list(range(len(job.valid)))))
    return [float(number) for _, term in sorted(terms.items()) for number in (term[0].detach(), term[1])]


def store_run(folder):
    """A run that was stopped in stage 2, and the learning rates with which it then went on."""
    command, log = f"cmpt train toy --out run --vocab letters.model {RUN}", Path("run/stage2/train.log")
    with started(command, Path("log"), lambda: log.exists() and '"num_updates": "20"' in log.read_text()) as (job, _):
        job.terminate()
        job.wait()
    shutil.copytree("run", folder / "run", ignore=shutil.ignore_patterns(".lock", "*_best.pt", "*_before_decay.pt"))
    for kept in folder.glob("run/*/train.log"):  # its other lines name the machine's folders
        kept.write_bytes(b"".join(line for line in kept.read_bytes().splitlines(True) if b' | {"epoch"' in line))
    run(command, installed=True)
    logs = {stage: read_records(Path("run", stage, "train.log").read_bytes().splitlines()) for stage in STAGES}
    rates = {stage: {row["num_updates"]: float(row["lr"]) for row in logs[stage] if "loss" in row} for stage in logs}
    updates = {stage: Status.read(Path("run", stage)).progress.updates for stage in STAGES}
    (folder / "run.json").write_text(
        json.dumps({"arguments": RUN, "updates": updates, "rates": rates}, indent=1) + "\n"
    )


def store(folder):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that no file holds an absolute path
        letters = train_sentencepiece({code: [" ".join(words * 5)] for code, words in WORDS.items()}, 400)
        Path("letters.model").write_bytes(letters)
        run(f"cmpt prepare {write_toy_corpus(Path('toy'))} --lang-pairs bo-zh --vocab letters.model --out kept/data")
        run(f"fairseq-train kept/data {TRAINING} --max-update {UPDATES} --save-dir translation")
        shutil.copy("translation/checkpoint_last.pt", "kept")
        StoredModel.load(Path("translation/checkpoint_last.pt")).save(Path("kept/model"))
        run("cmpt export kept/model --format ctranslate2 --out kept/ctranslate2")

        pairs = {split: write_toy_pairs(Path(split), n, WORDS["bo"], n) for split, n in (("train", 200), ("valid", 9))}
        prepare_nli(pairs, Tokenizer.load(Path("kept/model")), Path("kept/nli_data"), NLIDataOptions())
        flags = f"--task cmpt_nli {TOY_TASKS['cmpt_nli']} {SIZES} --init-from kept/model --max-update 100"
        run(f"fairseq-train kept/nli_data {flags} --save-dir nli")
        StoredModel.load(Path("nli/checkpoint_last.pt")).save(Path("kept/nli_model"))

        store_run(Path("kept"))
        expected = json.dumps(outputs(Path("kept")), ensure_ascii=False, indent=1)
        Path("kept/expected.json").write_text(expected + "\n", encoding="utf-8")
        for manifest in Path("kept").rglob("manifest.yaml"):  # the one file that has absolute paths
            manifest.write_text(manifest.read_text(encoding="utf-8").replace(f"{Path.cwd()}/", ""), encoding="utf-8")
        shutil.copytree("kept", folder)


if __name__ == "__main__":
    store(STORED / f"format{FORMAT_VERSION}")
