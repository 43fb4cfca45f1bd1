"""The README of a model folder or an export."""

import shutil
from dataclasses import replace

import pytest
from huggingface_hub import ModelCard

from cards import programs_of, run_card
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.readme import Origin, without_folders
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.ownership import MODEL, is_complete
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS
from storing import STORED

BASELINES = {"copy": {"chrf": 1.0}, "nearest": {"chrf": 20.0}}
SCORES = {"chrf": 31.234, "bleu": 9.0, "lines": 5, "baselines": BASELINES, "signature": "BLEU|tok:zh chrF2|nc:6"}
ORIGIN = Origin(
    "cmpt train '```' --out run",
    seed=0,
    texts=[("bo-zh", "a|<b>", {"train": 1234})],
    stages=[("fine-tuning", 10, "--dropout 0.1")],
    scores={"test": {"bo-zh": SCORES | {"by_corpus": [{"corpus": "no: yes"}]}}},
    directions=["bo-zh"],
    license="CC-BY-4.0",
)


@pytest.fixture
def stored():
    return StoredModel.load(STORED / "format1/model")


def test_huggingface_hub_reads_the_card_of_a_model_and_of_its_export(stored, tmp_path):
    stored.save(tmp_path / "model", origin=ORIGIN)
    export(tmp_path / "model", tmp_path / "fast", "ctranslate2")
    for folder, library in (("model", "fairseq"), ("fast", "ctranslate2")):
        card = ModelCard.load(tmp_path / folder / "README.md")
        assert (card.data.language, card.data.license, card.data.library_name) == (["bo", "zh"], "cc-by-4.0", library)
        results = {(one.dataset_name, one.metric_type): one.metric_value for one in card.data.eval_results}
        assert results == {("no: yes", "bleu"): 9, ("no: yes", "chrf"): 31.23}
        for line in (
            r"| bo-zh | a\|\<b\> | 1,234 | 0 | 0 |",
            "| bo-zh | test | 5 | 31.2 | 9.0 | 1.0 | 20.0 | – |",
            "````sh",
        ):
            assert line in card.text.split("\n")


def test_a_readme_is_replaced_only_while_it_is_unedited(stored, tmp_path):
    model = shutil.copytree(STORED / "format1/model", tmp_path / "model")
    readme = model / "README.md"
    stored.save(model, overwrite=True)
    assert ModelCard.load(readme).data.license is None
    stored.save(model, overwrite=True, origin=replace(ORIGIN, license="Research use only"))
    assert ModelCard.load(readme).data.license == "other"
    readme.write_bytes(mine := readme.read_bytes().replace(b"# CMPT", b"# My"))
    stored.save(model, overwrite=True, origin=ORIGIN)
    assert readme.read_bytes() == mine
    readme.unlink()
    assert is_complete(model, MODEL)


def test_a_command_loses_its_folders():
    words = ["/home/a b,c/text/", "--out", "runs/a", "--vocab=/srv/x/v", "../../home/me/m", "~/me/n", "org/bert", "/"]
    assert without_folders(words) == "text --out runs/a --vocab=v m n org/bert ."


def test_the_code_in_the_card_of_a_model_and_of_its_export_runs(stored, tmp_path):
    tokenizer = replace(stored.card.tokenizer, transforms=USUAL_TRANSFORMS)
    replace(stored, card=replace(stored.card, tokenizer=tokenizer)).save(tmp_path / "model")
    export(tmp_path / "model", tmp_path / "out", "huggingface")
    assert "fairseq_cmpt" in run_card(tmp_path / "model", "ཀ")
    assert "fairseq_cmpt" not in programs_of(tmp_path / "out")[0]
    source = run_card(tmp_path / "out", "ཀ {name}")["source"]
    assert "{name}" not in source.text and source.restore(source.text) == "ཀ {name}"
