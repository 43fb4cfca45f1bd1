"""The stock commands with `--user-dir fairseq_cmpt`."""

import json
import re

import torch

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.saved.migrations.release_1 import read_records
from fairseq_cmpt.saved.stored_model import StoredModel
from helpers import ROOT, TOY_MODEL, lines_of, rows, run, write

TASK = "--user-dir fairseq_cmpt --task cmpt_translation"


def records(folder):
    return list(read_records((folder / "log").read_bytes().splitlines()))


def test_both_stages_learn_and_log_each_loss(stage1, stage2):
    for folder, losses in ((stage1, ["denoising", "mlm"]), (stage2, ["translation", "mlm", "contrastive"])):
        first, *_, last = (record for record in records(folder) if "loss" in record)
        for name in losses:
            assert float(last[f"{name}_loss"]) < float(first[f"{name}_loss"])
    valid = [record for record in records(stage2) if "valid_chrf" in record][-1]
    for direction in ("bo-zh", "zh-bo", "ug-zh", "zh-ug"):
        assert float(valid[f"valid_chrf_{direction}"]) > 90
        assert float(valid[f"valid_retrieval_{direction}"]) > 80
    assert torch.load(stage2 / "checkpoint_best.pt")["extra_state"]["val_loss"] == float(valid["valid_best_chrf"])
    assert "new: none; unused: none" in (stage2 / "log").read_text()


def test_the_readmes_commands_from_the_clone_and_beside_it(data, corpus, tmp_path):
    run(
        f"fairseq-train {data} {TASK} --arch cmpt_tiny --criterion cmpt_joint --lang-pairs bo-zh,ug-zh "
        f"--optimizer adam --lr 1e-3 --max-tokens 2048 --max-update 2 --save-dir {tmp_path}",
        cwd=ROOT,
        installed=True,
    )
    (tmp_path / "fairseq_cmpt").mkdir()  # as a clone looks from its parent
    done = run(f"fairseq-generate {data} {TASK} -s bo -t zh --path checkpoint_last.pt --max-len-b 5", cwd=tmp_path)
    assert rows(done.stdout, "S") == lines_of(corpus / "test.bo-zh.bo")
    assert rows(done.stdout, "T") == lines_of(corpus / "test.bo-zh.zh")
    assert len(rows(done.stdout, "D")) == 13


def test_plain_binarising_and_generating_answer_every_line(data, checkpoint, tmp_path):
    for side in ("bo", "zh"):
        write(tmp_path / f"test.bo-zh.{side}", lines_of(f"generate_empty_long.{side}"))
    run(f"{ROOT}/preprocess/binarize.sh {data} {tmp_path} bo-zh {tmp_path}/bin")
    folder = DataFolder(tmp_path / "bin")
    sources, _ = folder.parallel("test", ("bo", "zh"))
    assert list(map(folder.tokenizer.decode, sources)) == lines_of("generate_empty_long.bo")

    done = run(f"fairseq-generate {folder.path} {TASK} -s bo -t zh --path {checkpoint} --max-tokens 64")
    assert [bool(text) for text in rows(done.stdout, "D")] == [True, False, True, True, True]
    assert rows(done.stdout, "D")[0] == "甲乙丙"
    assert re.search(r"BLEU = [\d.]+, chrF = [\d.]+ .*tok:zh", done.stdout)


def test_interactive(data, checkpoint):
    done = run(f"fairseq-interactive {data} {TASK} -t bo --path {checkpoint}", stdin="甲乙丙\n\n丁甲\n")
    assert rows(done.stdout, "D") == ["ཀ ཁ ག", "", "ང ཀ"]


def test_validate_repeats_the_figures_of_training(data, stage2, checkpoint):
    done = run(f"fairseq-validate {data} {TASK} --path {checkpoint} --max-tokens 512 --log-format json")
    ours, theirs = json.loads(done.stdout[done.stdout.rindex("{") :]), records(stage2)
    expected = [record for record in theirs if "valid_loss" in record][-1]
    assert (ours["valid_nll_loss"], ours["valid_chrf"]) == (expected["valid_nll_loss"], expected["valid_chrf"])


def test_hydra_train(data, tmp_path):
    done = run(
        f"fairseq-hydra-train --config-dir {ROOT}/recipes/hydra --config-name stage2 task.data={data} "
        f"optimization.max_update=2 dataset.max_tokens=256 checkpoint.save_dir={tmp_path}/out",
        cwd=tmp_path,
    )
    network = torch.load(tmp_path / "out/checkpoint_last.pt")["task_state"]["network"]
    assert (network["width"], network["encoder"]["layers"]) == (128, 4)
    assert "Warning" not in done.stderr


def test_a_mistake_ends_on_one_line_even_where_fairseq_wraps_it(data, checkpoint, tmp_path):
    flags = f"--task cmpt_translation --encoder-layers 3 --finetune-from-model {checkpoint} --save-dir {tmp_path}"
    done = run(f"fairseq-train {data} {TOY_MODEL} {flags}", status=1)
    assert re.fullmatch(r"error: the checkpoint has another shape .*--init-from\n", done.stderr)


def test_a_checkpoint_of_one_of_fairseqs_older_optimisers_loads(data, tmp_path):
    flags = f"--task cmpt_translation --optimizer sgd --max-update 1 --save-dir {tmp_path}"
    run(f"fairseq-train {data} {TOY_MODEL} {flags}")
    assert StoredModel.load(tmp_path / "checkpoint_last.pt").card.targets == ("zh",)
