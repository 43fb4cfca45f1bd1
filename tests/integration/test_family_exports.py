"""What the export of an imported model holds, and that the code in its card runs."""

import re
from dataclasses import replace

import huggingface_hub
import pytest
import torch

from cards import run_card
from fairseq_cmpt.nn.config import VOCABULARY_TABLES
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.readme import license_of
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.vocabulary_growth import grow
from families import FAMILIES, SOURCES
from helpers import run


@pytest.mark.parametrize("name", FAMILIES)
def test_the_code_in_an_exports_card_runs(imported, name, tmp_path):
    export(imported(name) / "model", tmp_path / "out", "huggingface")
    found, family = run_card(tmp_path / "out", SOURCES[3]), FAMILIES[name]
    start = found["tokenizer"].convert_tokens_to_ids(family.start)
    assert found["output"][0, : len(start)].tolist() == start


@pytest.mark.parametrize("name", FAMILIES)
def test_the_ctranslate2_call_in_an_exports_card_frames_text_as_we_do(imported, name, tmp_path):
    export(imported(name) / "model", tmp_path / "out", "ctranslate2")
    found, card = run_card(tmp_path / "out", SOURCES[3]), ModelCard.load(tmp_path / "out")
    (source, to), spell = card.example_direction(), card.tokenizer.spell
    assert found["source"] == spell(card.source_frame(to, source).around(card.tokenizer.encode(SOURCES[3]))).split()
    (_, *forced), written = FAMILIES[name].start, found["result"].hypotheses[0]
    assert written[: len(forced)] == forced
    assert found["translation"] == card.tokenizer.decode([card.tokenizer.ids[one] for one in written[len(forced) :]])


def test_the_licence_stays_with_the_model_and_its_exports(imported, tmp_path):
    output = run(f"cmpt import {imported('nllb')}/source --out {tmp_path}/model").stderr
    assert "cc-by-nc-4.0" in output
    for format in ("ctranslate2", "huggingface"):
        export(tmp_path / "model", tmp_path / format, format)
    for folder in tmp_path.iterdir():
        assert huggingface_hub.ModelCard.load(folder / "README.md").data.license == "cc-by-nc-4.0"
    assert license_of(tmp_path / "model") == license_of(tmp_path / "ctranslate2") == "cc-by-nc-4.0"
    assert "--from en --to zh" in (tmp_path / "model/README.md").read_text()


@pytest.mark.parametrize("name", FAMILIES)
def test_a_vocabulary_that_has_grown_exports_with_its_new_pieces_and_tag(imported, name, tmp_path, caplog):
    stored, lines = StoredModel.load(imported(name) / "model"), ["ᠨᠣᠮ\u202fᠤᠨ ᠭᠡᠷ ᠨᠣᠮ", "ᠭᠡᠷ ᠨᠣᠮ\u202fᠤᠨ"] * 5
    grown = grow(stored.card.tokenizer, {"mn": lines, "zh": ["“龘”，好"] * 5}).with_languages(["mn", "zh"])
    tables = {
        name: torch.cat([table, table[: len(grown) - len(table)].repeat(9, *[1] * (table.dim() - 1))])[: len(grown)]
        for name, table in stored.weights.items()
        if name in VOCABULARY_TABLES
    }
    config = replace(stored.card.config, vocabulary_size=len(grown))
    card = replace(stored.card, config=config, tokenizer=grown, sources=("mn",), targets=("zh",))
    StoredModel(card, stored.weights | tables).save(tmp_path / "model")
    export(tmp_path / "model", tmp_path / "out", "huggingface")

    found, code = run_card(tmp_path / "out", lines[1]), (tmp_path / "out/README.md").read_text()
    line = "ᠭᠡᠷ ᠨᠣᠮ" if name == "mbart25" else lines[0]
    source = grown.source_frame("zh", "mn").around(grown.encode(line))
    # mBART-25's class splits words at U+202F, and the export says so.
    assert (name == "mbart25") == ("otherwise" in caplog.text)
    assert found["tokenizer"](FAMILIES[name].prefix.strip() + line).input_ids == source
    target = grown.for_language("zh").encode("“龘”，好")
    assert found["tokenizer"](text_target="“龘”，好", add_special_tokens=False).input_ids == target
    assert found["tokenizer"].decode(target) == "“龘”，好"
    if grown.needs_source_language:
        assert found["tokenizer"].convert_tokens_to_ids(re.search('"(\\S+)" for mn', code)[1]) == grown.tag("mn")
