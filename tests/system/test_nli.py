"""`cmpt annotate`, `cmpt import` and `cmpt nli`."""

import json

import pytest

import fairseq_cmpt
from fairseq_cmpt.saved.stored_model import StoredModel
from foreign import ENGLISH, write_bert, write_xlm_roberta
from helpers import ROOT, lines_of, run, write, write_toy_pairs


def test_annotate_writes_conllu(tmp_path):
    write(tmp_path / "text", ["\ufeffThe lady is weeding her garden.\r", ""])
    run("cmpt annotate text --out text.conllu", cwd=tmp_path)
    rows = lines_of(tmp_path / "text.conllu")
    assert rows[:2] == ["# sent_id = 1", "# text = The lady is weeding her garden."]
    assert rows[3] == "2\tlady\tlady\tNOUN\t_\t_\t4\tnsubj\t_\tSynset=lady.n.01"

    assert "--overwrite" in run("cmpt annotate text --out text.conllu", cwd=tmp_path, status=1).stderr
    (tmp_path / "text.conllu").rename(tmp_path / "misnamed")
    assert "line 3: this is CoNLL-U" in run("cmpt annotate misnamed --out new", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "new").exists()

    own = ["# newdoc id = d1", "", "# sent_id = own-7", "1-2\tdogs'\t_\t_\t_\t_\t_\t_\t_\t_"]
    own += ["1\tdogs\tdog\tNOUN\tNNS\tNumber=Plur\t0\troot\t0:root\tGloss=x", "1.1\tE" + "\t_" * 8]
    own += ["2\t'\t'\tPART\tPOS\t_\t1\tcase\t1:case\t_", ""]
    write(tmp_path / "own.conllu", own)
    run("cmpt annotate own.conllu --out new", cwd=tmp_path)
    assert lines_of(tmp_path / "new") == [row.replace("Gloss=x", "Gloss=x|Synset=dog.n.01") for row in own]


def test_nli_follows_fairseqs_batch_size_and_shows_what_it_could_not_use(tmp_path):
    write_bert(tmp_path / "bert")
    write(tmp_path / "pairs", ["premise\thypothesis\tlabel", *[f"{'dog ' * 70}\t{'ཀ ' * 9}\tneutral"] * 12])
    command = "cmpt nli train --train pairs --valid pairs --keep leak --encoder bert --out run --epochs 1 --"
    assert "12 of its 12 pairs are too long for the encoder" in run(command, cwd=tmp_path, status=1).stderr
    command = command.replace("--epochs", "--over-long cut --epochs")
    assert "no --max-tokens" in run(f"{command} --max-tokens 99", cwd=tmp_path, status=1).stderr
    printed = run(f"{command} --batch-size 2 --update-freq 2 --encoder-layers 9", cwd=tmp_path).stderr
    assert "fine-tuning: 3 updates" in printed
    assert "warning: train: 11% of the pieces are unknown" in printed
    assert "warning: train: cutting 12 pairs" in printed
    assert "more start at random" in printed
    assert (
        "pairs, line 2: the pair is over"
        in run("cmpt nli predict run/model --input pairs", cwd=tmp_path, status=1).stderr
    )
    with pytest.raises(ValueError, match=r'pair 2: .*over_long="cut"'):
        fairseq_cmpt.load(tmp_path / "run/model").classify([("dog", "cat"), ("dog " * 70, "cat")])


def test_nli_is_learnt_from_bert_in_one_command(tmp_path):
    write_bert(tmp_path / "bert")
    for name, count in (("train", 400), ("valid", 30)):
        write_toy_pairs(tmp_path / name, count, ENGLISH, seed=count)
    command = "cmpt nli train --train train --valid valid --encoder bert --out run --lr 5e-3 --epochs 12"
    command += " --objectives pos,synset -- --dropout 0"
    done = run(command, cwd=tmp_path)
    assert "valid pos accuracy" in done.stderr
    assert "valid synset accuracy" in done.stderr
    assert "unused: heads.pos" in (tmp_path / "run/finetune/train.log").read_text()
    commands = "".join(log.read_text().partition("\n")[0] for log in tmp_path.glob("run/*/train.log"))
    assert "--lr 2e-05 --head-lr-factor 100.0 --dropout 0 --fp16-no-flatten-grads" in commands
    assert commands.count("--head-lr-factor") == 1  # the classifier learns at the encoder's rate
    assert commands.count("--rising-lr") == 1
    # What a repeated command leaves open stays as it was, so a new default does not refuse an old run.
    assert run(command.replace("--lr 5e-3 --epochs 12", ""), cwd=tmp_path).stdout == done.stdout
    assert run(command.replace("--lr", "--heads-lr 2e-3 --lr"), cwd=tmp_path).stdout == done.stdout
    assert "epochs was 12.0, not 2.0" in run(command.replace("12", "2"), cwd=tmp_path, status=1).stderr

    baseline = StoredModel.load(tmp_path / "run/model")
    baseline.weights["heads.nli.bias"][0] = 99  # it now calls every pair an entailment
    baseline.save(tmp_path / "baseline")
    scores = json.loads(run("cmpt nli evaluate run/model valid --baseline baseline --json", cwd=tmp_path).stdout)
    assert scores["accuracy"] == min(scores["f1"].values()) == 100
    missed = sum(not row.endswith("entailment") for row in lines_of(tmp_path / "valid")[1:]) / 30
    assert scores["baseline"] == pytest.approx(
        {"gain": 100 * missed, "interval": 196 * (missed * (1 - missed) / 29) ** 0.5}, rel=1e-3
    )
    rows = run("cmpt nli predict run/model", "man dog\tcat the\n\nred\tdog\n", cwd=tmp_path).stdout.splitlines()
    assert [row.split("\t")[0] for row in rows] == ["neutral", "", "entailment"]
    ((label, probabilities),) = fairseq_cmpt.load(tmp_path / "run/model").classify([("dog", "man red")])
    assert label == "contradiction"
    assert probabilities[label] > 0.8
    assert sum(probabilities.values()) == pytest.approx(1)


def test_a_model_is_taken_by_its_name_on_the_hub(tmp_path, monkeypatch):
    cached, revision = tmp_path / "hub/models--makers--bert", "0" * 40
    write_bert(cached / "snapshots" / revision)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(revision)
    monkeypatch.setenv("HF_HUB_CACHE", str(cached.parent))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name, count in (("train", 40), ("valid", 10)):
        write_toy_pairs(tmp_path / name, count, ENGLISH, seed=count)
    training = "nli train --train train --valid valid --epochs 1 --out run --encoder"
    for command, model in (("import --out model", "model"), (training, "run/model")):
        run(f"cmpt {command} makers/bert", cwd=tmp_path, installed=True)
        assert "base_model: makers/bert\n" in (tmp_path / model / "README.md").read_text()


def test_the_papers_nli_recipe_runs_on_snlis_layout(tmp_path):
    write_bert(tmp_path / "bert")
    row = {"gold_label": "neutral", "sentence1": "the dog runs", "sentence2": "the cat sleeps"}
    for split in ("train", "dev", "test"):
        write(tmp_path / f"snli/snli_1.0_{split}.jsonl", [json.dumps(row)] * 3)
    run(f"{ROOT}/preprocess/snli.sh snli bert work --keep leak", cwd=tmp_path)
    run(f"{ROOT}/recipes/paper/nli.sh work parent run --max-epoch 5 --lr 1e-2", cwd=tmp_path)
    assert fairseq_cmpt.load(tmp_path / "run/tagging/checkpoint_last.pt").card.labels.keys() == {"parent"}
    ((label, _),) = fairseq_cmpt.load(tmp_path / "run/nli/checkpoint_best.pt").classify(
        [("the dog runs", "the cat sleeps")]
    )
    assert label == "neutral"


def test_a_trimmed_xlm_roberta_starts_a_translator(corpus, tmp_path):
    write_xlm_roberta(tmp_path / "xlmr")
    run(f"cmpt import xlmr --out start --trim-to {corpus}", cwd=tmp_path)
    run(f"cmpt train {corpus} --out run --init-from start --preset demo --lang-pairs bo-zh --updates 3", cwd=tmp_path)
    assert "new language tags: bo, zh; new: decoder.alpha" in (tmp_path / "run/stage1/train.log").read_text()
    model = fairseq_cmpt.load(tmp_path / "run/model")
    assert (model.card.config.width, model._network().encoder.alpha) == (32, 1)
    assert len(lines_of(tmp_path / "run/test/bo-zh.hyp")) == 13
