"""Which languages an imported model reads and writes, and under which codes."""

import json
import shutil
from dataclasses import replace

import pytest

import fairseq_cmpt
from fairseq_cmpt.runs.synthetic import Writer
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.interop.importing import import_model, writing_only
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from families import SOURCES


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("nllb", {"bo": "bod_Tibt", "bod_Tibt": "bod_Tibt", "ug": "uig_Arab", "zh-TW": "zho_Hant", "fa": "pes_Arab"}),
        ("nllb", {"mn-Cyrl": "khk_Cyrl", "ar": "arb_Arab", "ko": "kor_Hang", "ak": "aka_Latn", "twi_Latn": "twi_Latn"}),
        ("m2m100", {"zh": "__zh__", "mn_cyrl": "__mn__", "tl": "__tl__", "nso": "__ns__"}),
        ("mbart50", {"zh": "zh_CN", "zh_CN": "zh_CN", "mn_cyrl": "mn_MN", "en": "en_XX", "pt": "pt_XX"}),
    ],
)
def test_users_keep_their_codes_and_traditional_mongolian_is_not_cyrillic(imported, name, tags):
    tokenizer = ModelCard.load(imported(name) / "model").tokenizer
    assert {code: tokenizer.symbols[tokenizer.tag(parse_language(code))] for code in tags} == tags
    assert len(set(tokenizer.languages)) == len(tokenizer.languages)
    with pytest.raises(UserError, match="only in another script: mn_cyrl"):
        tokenizer.tag("mn")
    grown = tokenizer.with_languages(["mn", "zh"])
    assert grown.symbols[grown.tag("mn")] == "<lang:mn>"
    assert grown.symbols[: len(tokenizer)] == tokenizer.symbols


def served_languages(card):
    return Languages(card, card.targets)


def test_a_served_marian_lists_and_takes_its_own_source(imported):
    languages = served_languages(card := ModelCard.load(imported("marian") / "model"))
    assert languages.listed()[-1] == {"code": "en", "name": "English", "targets": ["zh", "zh-Hant"]}
    assert (languages.source("en-GB"), languages.detect("the dog")[0].language) == ("en", "en")
    with pytest.raises(UserError, match="fr is not supported"):
        languages.source("fr")
    assert served_languages(replace(card, sources=())).source("fr") == "fr"
    assert fairseq_cmpt.load(imported("marian") / "model").translate(SOURCES[3], "zh", source="en", beam=1)


@pytest.mark.parametrize(
    ("named", "sources"), [("deu", ("de",)), ("da+sv", ("da", "sv")), ("ROMANCE", ()), ("mul", ()), ("gem", ())]
)
def test_marians_sources_are_read_unless_they_are_a_group(imported, named, sources, tmp_path):
    settings = shutil.copytree(imported("marian") / "source", tmp_path / "source") / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"source_lang": named}))
    assert import_model(str(settings.parent)).card.sources == sources


def test_a_served_m2m100_has_the_codes_that_clients_know(imported):
    languages = served_languages(card := ModelCard.load(imported("m2m100") / "model"))
    (targets,) = (one["targets"] for one in languages.listed() if one["code"] == "en")
    assert {"nb", "no", "tl", "mn"} <= {*targets} and "fil" not in targets
    for code, tag in {"nb": "__no__", "nb-NO": "__no__", "tl": "__tl__", "fil": "__tl__", "mn": "__mn__"}.items():
        assert card.tokenizer.symbols[card.tokenizer.tag(languages.target(code))] == tag
    assert all(languages.source(one["code"]) for one in languages.listed())
    with pytest.raises(UserError, match="bo is not supported"):
        languages.source("bo")


def test_a_model_that_names_only_its_target_translates_from_the_same_script(imported, tmp_path):
    writing_only(StoredModel.load(imported("marian") / "model"), "de").save(tmp_path / "model")
    assert fairseq_cmpt.load(tmp_path / "model").translate(SOURCES[3], "de", beam=1) != SOURCES[3]


def test_a_language_that_marian_only_wrote_is_read_as_training_cut_it(imported, monkeypatch, tmp_path):
    stored, searched, search = StoredModel.load(imported("marian") / "model"), [], CTranslate2Engine.search
    tokenizer = replace(stored.card.tokenizer, languages=("zh", "en", "de"), tags=(stored.card.tokenizer.pad,) * 3)
    card = replace(stored.card, tokenizer=tokenizer, sources=("en", "zh"), targets=tokenizer.languages)
    replace(stored, card=card).save(tmp_path / "model")
    monkeypatch.setattr(CTranslate2Engine, "search", lambda *given: searched.append(given[1][0]) or search(*given))
    model, line = fairseq_cmpt.load(tmp_path / "model"), SOURCES[3]
    model.translate(line, "en", beam=1, raw=True)
    model.translate(line, "de", source="zh", beam=1, raw=True)
    model.translate(line, "zh", beam=1, raw=True)
    expected = [tokenizer.for_language("zh").encode(line)] * 2 + [tokenizer.encode(line)]
    assert [batch.sources[0][:-1] for batch in searched] == expected
    assert expected[0] != expected[2]
    with pytest.raises(UserError, match="--from"):
        model.translate(line, "de")
    export(tmp_path / "model", tmp_path / "out", "huggingface")
    assert "source in zh as tokenizer(text_target=" in (tmp_path / "out/README.md").read_text()


def test_a_teacher_is_not_given_a_language_that_it_cannot_read(imported, data, tmp_path):
    with pytest.raises(UserError, match="does not translate mn-zh; fine-tune it first"):
        Writer(imported("nllb") / "model", "cpu", data, tmp_path, [("mn", "zh")], seed=1).teach()
