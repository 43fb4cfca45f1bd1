"""The README of a model folder or an export."""

import shutil
from dataclasses import replace

import pytest
from huggingface_hub import ModelCard

import fairseq_cmpt
from cards import programs_of, run_card
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.readme import Origin, without_folders
from fairseq_cmpt.saved.stored_model import PRETRAINED_FILE, StoredModel
from fairseq_cmpt.support.errors import UserError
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


@pytest.mark.parametrize("quantization", ["float32", "int8"])
def test_a_ctranslate2_exports_card_translates_with_ctranslate2_alone(tmp_path, quantization):
    export(STORED / "format3/model", tmp_path, "ctranslate2", quantization)
    assert "fairseq_cmpt" not in programs_of(tmp_path)[-1]
    assert run_card(tmp_path, "ག ཉ ང")["translation"] == "丙辛丁"


def test_what_is_shared_translates_without_the_pretrained_encoder(stored, tmp_path):
    """A hub's download has links for files, and here it lacks the hidden record too."""
    tuned = replace(stored, card=replace(stored.card, stale_heads=("mask_decoder",)))
    tuned.save(model := tmp_path / "model", origin=ORIGIN, pretrained=stored)
    assert (model / PRETRAINED_FILE).exists()
    (tmp_path / "download").mkdir()
    for name in {path.name for path in model.glob("[!.]*")} - {PRETRAINED_FILE}:
        (tmp_path / "download" / name).symlink_to(model / name)
    for format in ("cmpt", "ctranslate2"):
        export(model, tmp_path / format, format)
    for name in ("download", "cmpt", "ctranslate2"):
        assert not (tmp_path / name / PRETRAINED_FILE).exists()
        assert fairseq_cmpt.load(tmp_path / name).translate("ག ཉ ང", "zh") == "丙辛丁"
    with pytest.raises(UserError, match=f"a copy that has {PRETRAINED_FILE}"):
        fairseq_cmpt.load(tmp_path / "download").fill_mask("ག<mask>")
