"""The ids of imported models' language tags, and the codes that select them."""

import json
from dataclasses import replace

import pytest
from babel.core import get_global
from sentencepiece import SentencePieceProcessor
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

import foreign
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.interop.importing import import_model
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language
from fairseq_cmpt.translation.translator import Translator

# Published ids, less the 256,000 and 250,000 pieces of the real SentencePiece models.
NLLB_IDS = {"ace_Arab": 1, "eng_Latn": 47, "fra_Latn": 57, "zho_Hans": 200, "zul_Latn": 202, "<mask>": 203}
MBART25_IDS = {"ar_AR": 1, "en_XX": 4, "zh_CN": 25, "<mask>": 26}
MBART50_IDS = {"ar_AR": 1, "en_XX": 4, "zh_CN": 25, "sl_SI": 52, "<mask>": 53}


def only_sentencepiece(folder, write, files):
    """Returns the size of the SentencePiece model."""
    write(folder)
    for path in folder.iterdir():
        if path.name not in ("config.json", "model.safetensors", "sentencepiece.bpe.model", "vocab.json"):
            path.unlink()
    if write is foreign.write_nllb:
        foreign.write_sentencepiece(folder, foreign.TEXT, 300, "bpe")
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return len(SentencePieceProcessor(str(folder / "sentencepiece.bpe.model")))


def specials(codes, **more):
    return {"additional_special_tokens": codes, "mask_token": {"content": "<mask>", "lstrip": True}, **more}


@pytest.mark.parametrize(
    ("write", "files", "ids", "framing"),
    [
        (foreign.write_nllb, {}, NLLB_IDS, "nllb"),
        (foreign.write_nllb, {"special_tokens_map.json": specials(NLLB_CODES)}, NLLB_IDS, "nllb"),
        (
            foreign.write_nllb,
            {"tokenizer_config.json": specials(None, tokenizer_class="NllbTokenizer", mask_token="<mask>")},
            NLLB_IDS,
            "nllb",
        ),
        (foreign.write_mbart25, {}, MBART25_IDS, "mbart25"),
        (foreign.write_mbart50, {}, MBART50_IDS, "nllb"),
        (
            foreign.write_mbart50,
            {
                "tokenizer_config.json": {"tokenizer_class": "MBart50Tokenizer"},
                "special_tokens_map.json": specials(MBART_CODES),
            },
            MBART50_IDS,
            "nllb",
        ),
    ],
)
def test_without_tokenizer_json_the_ids_are_the_published_ones(tmp_path, write, files, ids, framing):
    size = only_sentencepiece(tmp_path, write, files)
    tokenizer = import_model(str(tmp_path)).card.tokenizer
    assert {symbol: tokenizer.ids[symbol] - size for symbol in ids} == ids
    assert tokenizer.tag("en") - size == ids.get("eng_Latn", ids.get("en_XX"))
    assert tokenizer.framing == framing and tokenizer.mask in tokenizer.controls
    cutter, text = SentencePieceProcessor(str(tmp_path / "sentencepiece.bpe.model")), "the red dog sleeps"
    assert tokenizer.encode(text) == [index + 1 for index in cutter.encode(text)]


def test_ids_that_the_files_state_are_kept(tmp_path):
    """A language was added to this NLLB, before its <mask>."""
    size = only_sentencepiece(tmp_path, foreign.write_nllb, {})
    added = dict(enumerate([*NLLB_CODES, "tyv_Cyrl", "<mask>"], size + 1))
    stated = {index: {"content": symbol, "special": True} for index, symbol in added.items()}
    options = {"added_tokens_decoder": stated, "additional_special_tokens": sorted([*NLLB_CODES, "tyv_Cyrl"])}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(options))
    symbols = import_model(str(tmp_path)).card.tokenizer.symbols
    assert {index: symbols[index] for index in added} == added


def test_m2m100s_tags_follow_its_vocab_json_without_which_it_is_refused(tmp_path):
    only_sentencepiece(tmp_path, foreign.write_m2m100, {})
    size, tokenizer = len(json.loads((tmp_path / "vocab.json").read_text())), import_model(str(tmp_path)).card.tokenizer
    # The real one has 128,004 entries, __en__ at 128,022 and __zh__ at 128,102.
    assert [tokenizer.tag(code) - size for code in ("af", "en", "zh")] == [0, 18, 98]
    (tmp_path / "vocab.json").unlink()
    with pytest.raises(UserError, match=r"add its vocab\.json"):
        import_model(str(tmp_path))


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    foreign.write_nllb(folder := tmp_path_factory.mktemp("nllb"))
    return import_model(str(folder)).card


def tag_of(card, code):
    return card.tokenizer.symbols[card.tokenizer.tag(Translator(card, None).target_language(code))]


def test_an_earlier_import_with_shifted_tags_is_refused_unless_it_was_fine_tuned(nllb, tmp_path):
    def as_of_release_2(card):
        card.save(tmp_path)
        description = json.loads((tmp_path / "cmpt.json").read_text())
        del description["directions"]
        (tmp_path / "cmpt.json").write_text(json.dumps(description))
        return ModelCard.load(tmp_path)

    right = nllb.tokenizer
    symbols = [*right.symbols[: right.tags[0]], "<mask>", *NLLB_CODES, *right.symbols[right.mask + 1 :]]
    shifted = replace(right, listing="\n".join(symbols), tags=tuple(tag + 1 for tag in right.tags))
    assert as_of_release_2(nllb) == nllb
    with pytest.raises(UserError, match="off by one; run cmpt import again"):
        as_of_release_2(replace(nllb, tokenizer=shifted))
    tuned = replace(nllb, tokenizer=shifted, sources=("bo",), targets=("zh",), earlier_targets=nllb.targets)
    assert as_of_release_2(tuned).tokenizer == shifted
    with pytest.raises(UserError, match="not en"):
        tag_of(as_of_release_2(tuned), "en")


def test_every_code_of_nllb_selects_its_tag_in_each_spelling(nllb):
    aliases, languages = get_global("language_aliases"), [code[:3] for code in NLLB_CODES]
    for code in NLLB_CODES:
        language, script = code.split("_")
        spellings = [code, code.lower(), f"{language}-{script}"]
        shorter = [] if language in ("ajp", "prs", "twi") else [aliases.get(language, language)]
        spellings += [f"{short}-{script}" for short in shorter]
        if languages.count(language) == 1:
            spellings += [language, *(short for short in shorter if short != "mn")]
        assert {one: tag_of(nllb, one) for one in spellings} == dict.fromkeys(spellings, code)


def test_the_usual_short_codes_select_nllbs_variety(nllb):
    tags = {
        **{"apc": "apc_Arab", "ajp": "ajp_Arab", "ps": "pbt_Arab", "qu": "quy_Latn", "ff": "fuv_Latn"},
        **{"tw": "twi_Latn", "ak": "aka_Latn", "crh": "crh_Latn", "no": "nob_Latn", "nn": "nno_Latn"},
        **{"sat": "sat_Beng", "sat-Olck": "sat_Beng", "fa": "pes_Arab", "fa-AF": "prs_Arab", "fa-IR": "pes_Arab"},
        **{"pt-BR": "por_Latn", "no-NO": "nob_Latn", "ps-AF": "pbt_Arab", "pus": "pbt_Arab", "tl": "tgl_Latn"},
        **{"zh": "zho_Hans", "ks": "kas_Arab", "ace": "ace_Latn", "bjn": "bjn_Latn", "taq": "taq_Latn"},
    }
    assert {code: tag_of(nllb, code) for code in tags} == tags
    for code in ("mn", "crh-Cyrl", "ff-Adlm"):
        with pytest.raises(UserError, match="unknown language"):
            nllb.tokenizer.tag(parse_language(code))


@pytest.mark.parametrize(
    ("tags", "chosen"),
    [
        (["por", "pob"], {"pt-BR": "pob", "pob": "pob", "pt": "por", "pt-PT": "por"}),
        (["por", "spa"], {"pt-BR": "por"}),
        (["pt", "pt_BR", "pt_PT", "fr_CA", "fr"], {"pt-BR": "pt_BR", "pt": "pt", "fr-CA": "fr_CA", "fr-FR": "fr"}),
        (["no", "sv"], {"nb": "no"}),
    ],
)
def test_a_region_selects_marians_tag_for_it(tmp_path, tags, chosen):
    foreign.write_marian(tmp_path, tags=[f">>{tag}<<" for tag in tags])
    card = import_model(str(tmp_path)).card
    assert {code: tag_of(card, code).strip("><") for code in chosen} == chosen
