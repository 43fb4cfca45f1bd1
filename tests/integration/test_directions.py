"""What a model was trained to read and to translate, and what it says of the rest."""

import json
import shutil
from dataclasses import replace

import pytest

import foreign
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.interop.importing import import_model
from fairseq_cmpt.saved.readme import Origin
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.text.results import UNTRAINED, Severity
from fairseq_cmpt.text.vocabulary_growth import grow
from fairseq_cmpt.translation.translator import Translator
from helpers import TOY_MODEL, build_job
from scripted import ScriptedEngine, result_of, scripted
from storing import STORED

EN, BO, ZH, UG = "Delete the file", "ཡིག་ཆ་བསུབ་པ", "删除文件", "ھۆججەتنى ئېچىڭ"
ALL = ("en", "zh", "bo", "ug")
BY_CHINESE = tuple(pair for other in ("en", "bo", "ug") for pair in ((other, "zh"), ("zh", other)))


def doubted(translator, text, to, **handling):
    return [doubt for doubt in result_of(translator, text, to, **handling).doubts if doubt.kind == UNTRAINED]


@pytest.fixture
def translator():
    return scripted(lambda _: UG, sources=ALL, targets=ALL, directions=BY_CHINESE)


@pytest.mark.parametrize(("raw", "via"), [(False, "ug"), (True, None)])
@pytest.mark.parametrize(("text", "source"), [(EN, "en"), (EN, None), (BO, None), ("yig cha", "bo-Latn")])
def test_an_untrained_direction_that_is_taken_directly_gets_a_doubt(translator, text, source, raw, via):
    (doubt,) = doubted(translator, text, "ug", source=source, raw=raw, via=via)
    assert doubt.severity > Severity.NOTE and f"from {'en' if text == EN else 'bo'} into ug" in doubt.reason
    assert result_of(translator, text, "ug", source=source, raw=raw, via=via).text == UG
    assert not doubted(translator, text, "zh", source=source, raw=raw)


def test_a_trained_direction_and_what_no_model_wrote_get_no_doubt(translator):
    for text in (ZH, f"{ZH} USB", '<a href="http://a.org/the/long/way/to/a/file">文</a>', UG, "12"):
        assert not doubted(translator, text, "ug")
    assert not doubted(translator, EN, "ug", source="en", memory={EN: UG})


def test_the_pieces_tell_an_untrained_source_from_a_trained_one_in_its_script(translator):
    tokenizer, texts = translator.tokenizer.with_languages(["de", "fr"]), {"en": EN, "de": "zum qux jyb", "fr": "la"}
    shortlists = {code: tuple(tokenizer.encode(text)) for code, text in texts.items()}
    shortlists["fr"] = ()
    pairs = (("en", "de"), ("de", "en"), ("en", "fr"), ("fr", "en"))
    card = replace(translator.card, tokenizer=tokenizer, targets=tuple(texts), directions=pairs, shortlists=shortlists)
    translator = Translator(card, ScriptedEngine(tokenizer, lambda _: "la"))
    assert doubted(translator, texts["de"], "fr", via="fr") and not doubted(translator, EN, "fr", via="fr")


def test_the_server_lists_the_directions_that_were_trained_or_can_be_reached(translator):
    card = replace(translator.card, directions=(("bo", "zh"), ("zh", "ug"), ("ug", "en")))
    listed = {one["code"]: one["targets"] for one in Languages(card, ALL).listed()}
    assert (listed["bo"], listed["bo-Latn"], listed["zh"], listed["en"]) == (
        ["ug", "zh", "zh-Hant"],
        ["ug", "zh", "zh-Hant"],
        ["en", "ug"],
        [],
    )


def test_training_records_its_directions_and_keeps_those_of_its_start(data, tmp_path):
    flags = f"{TOY_MODEL} --task cmpt_translation --lang-pairs"
    first = build_job(data, f"{flags} bo-zh --both-directions")
    StoredModel(first.task.card(), first.model.model.state_dict()).save(tmp_path / "model")
    second = build_job(data, f"{flags} ug-zh --init-from {tmp_path}/model")
    assert second.task.card().directions == (("ug", "zh"), ("bo", "zh"), ("zh", "bo"))


@pytest.mark.parametrize("format", ["format1", "format2"])
def test_a_stored_model_gets_the_directions_that_can_be_derived(format, tmp_path):
    model = shutil.copytree(STORED / format / "model", tmp_path / "model")
    assert ModelCard.load(model).directions == (("bo", "zh"),)
    both = {"sources": ["bo", "zh"], "targets": ["zh", "bo"]}
    (model / "cmpt.json").write_text(json.dumps(json.loads((model / "cmpt.json").read_text()) | both))
    assert ModelCard.load(model).directions == (("bo", "zh"), ("zh", "bo"))
    Origin("", 1, [], [], {}, directions=["zh-bo"]).save(model)
    assert ModelCard.load(model).directions == (("zh", "bo"),)


def test_an_import_keeps_the_directions_among_its_own_languages(tmp_path):
    foreign.write_nllb(tmp_path)
    card = import_model(str(tmp_path)).card
    card = replace(card, tokenizer=card.tokenizer.with_languages(["mn"]), directions=(("mn", "zho_hans"),))
    pairs = {("en", "fr"): True, ("mn", "zh"): True, ("mn", "fr"): False, ("zh", "mn"): False}
    assert {pair: card.was_trained_on(*pair) for pair in pairs} == pairs


@pytest.mark.parametrize("write", [foreign.write_bart, foreign.write_marian, foreign.write_nllb])
@pytest.mark.parametrize(("code", "grows"), [("chr", True), ("src", True), ("chr", False)])
def test_a_fine_tuned_import_reads_the_script_that_it_was_taught(tmp_path, write, code, grows, monkeypatch):
    # A real vocabulary is so large that the sample of its pieces holds no added one.
    monkeypatch.setattr("fairseq_cmpt.translation.repair.repertoire._SAMPLED_PIECES", 100)
    write(tmp_path)
    card, line = import_model(str(tmp_path)).card, "ᎣᏏᏲ ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ"
    tokenizer = grow(card.tokenizer, {code: [line] * 9}) if grows else card.tokenizer
    tokenizer = tokenizer.with_languages([code, "en"])
    card = replace(card, tokenizer=tokenizer, sources=(code,), targets=("en",), directions=((code, "en"),))
    translator = Translator(card, ScriptedEngine(tokenizer, lambda _: "the dog"))
    for source in (code, None):
        assert result_of(translator, line, "en", source=source).text == "the dog"
    assert result_of(translator, "ᚠᚢᚦ ᚨᚱᚲ", "en", source=code).text == "ᚠᚢᚦ ᚨᚱᚲ"
