import json
import shutil
import subprocess
import sys
from dataclasses import replace

import ctranslate2
import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

import fairseq_cmpt
from fairseq_cmpt.saved.card import ModelCard, TunedSearch
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.inputs import protecting
from fairseq_cmpt.text.normalization import RULES
from helpers import BOS, EOS, UNK, damage, lines_of, run, small_network

SOURCE, TARGET = [300, 301, 302, 20, 303], [304, 305, 306, 21, 307, 308]


def save(network, tokenizer, folder):
    StoredModel(ModelCard(network.config, tokenizer, ("zh",)), network.state_dict()).save(folder)
    return folder


@pytest.mark.parametrize("layers", [4, 128])
@torch.no_grad()
def test_exports_give_the_models_log_probabilities(tokenizer, tmp_path, layers):
    network = small_network((layers, layers), len(tokenizer), width=32).eval()
    model = save(network, tokenizer, tmp_path / "model")
    source, previous = torch.tensor([[BOS, *SOURCE, EOS]]), torch.tensor([[tokenizer.tag("zh"), *TARGET]])
    expected = network.logits(network.decode(previous, network.encode(source)).states).log_softmax(1)

    export(model, tmp_path / "bart", "huggingface")
    bart, loading = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "bart", output_loading_info=True)
    assert not any(loading.values())
    assert_close(bart(source, decoder_input_ids=previous).logits[0].log_softmax(1), expected, atol=1e-4, rtol=0)

    export(model, tmp_path / "served", "ctranslate2")
    pieces = [[tokenizer.spell(ids).split()] for ids in (source[0].tolist(), previous[0].tolist())]
    (scored,) = ctranslate2.Translator(str(tmp_path / "served")).score_batch(*pieces)
    assert_close(torch.tensor(scored.log_probs), expected[range(7), [*TARGET, EOS]], atol=1e-4, rtol=0)


@pytest.mark.parametrize("rules", [(), tuple(RULES)])
def test_the_hugging_face_tokenizer_gives_our_ids(tokenizer, tmp_path, rules):
    tokenizer = replace(tokenizer, normalization=rules)
    model = save(small_network(vocabulary_size=len(tokenizer)), tokenizer, tmp_path / "model")
    export(model, tmp_path / "bart", "huggingface")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "bart")
    texts = [line for language in tokenizer.languages for line in lines_of(f"spm_roundtrip.{language}")]
    for text in [*texts, *lines_of("spm_edge.txt")[1:], "<0x41><lang:zh><s>😀", "ᠨᠣᠮ ᠤᠨ e\u0301"]:
        ids = theirs(text).input_ids
        assert ids == [BOS, *tokenizer.encode(text), EOS], text
        assert theirs.decode(ids, skip_special_tokens=True) == tokenizer.decode(ids)


def test_stock_transformers_translates_into_each_language(checkpoint, tmp_path):
    run(f"cmpt export {checkpoint} --format huggingface --out {tmp_path}/bart")
    theirs, bart = (kind.from_pretrained(tmp_path / "bart") for kind in (AutoTokenizer, AutoModelForSeq2SeqLM))
    inputs = theirs(["甲乙丙", "丁甲"], padding=True, return_tensors="pt")
    for language, expected in {"bo": ["ཀ ཁ ག", "ང ཀ"], "ug": ["ب ت ج", "د ب"]}.items():
        output = bart.generate(**inputs, decoder_start_token_id=theirs.convert_tokens_to_ids(f"<lang:{language}>"))
        assert theirs.batch_decode(output, skip_special_tokens=True) == expected


@pytest.mark.parametrize(("kind", "tolerance"), [("int8", 0.1), ("float16", 0.005), ("bfloat16", 0.05)])
def test_a_quantised_export_scores_nearly_as_the_exact_one(tokenizer, tmp_path, kind, tolerance):
    model, scores = save(small_network(vocabulary_size=len(tokenizer), width=32), tokenizer, tmp_path / "model"), []
    for quantization in ("float32", kind):
        export(model, tmp_path / quantization, "ctranslate2", quantization)
        pieces = [[tokenizer.spell(ids).split()] for ids in (SOURCE, TARGET)]
        scores.append(ctranslate2.Translator(str(tmp_path / quantization)).score_batch(*pieces)[0].log_probs)
    assert scores[1] == pytest.approx(scores[0], abs=tolerance)
    assert scores[1] != scores[0]


SCORING = """
import json, sys
sys.modules.update(torch=None, transformers=None)  # which its converters would import, slowly
import ctranslate2
pieces, *folders = sys.argv[1:]
print([ctranslate2.Translator(folder).score_batch(*json.loads(pieces))[0].log_probs for folder in folders])
"""


def test_int8_is_as_exact_on_a_processor_without_vnni(tokenizer, tmp_path, monkeypatch):
    """oneDNN reads its limit once, so this takes a new process."""
    monkeypatch.setenv("CT2_USE_MKL", "0")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    model = save(small_network(vocabulary_size=len(tokenizer), width=256), tokenizer, tmp_path / "model")
    folders = [tmp_path / "float32", tmp_path / "int8"]
    for folder in folders:
        export(model, folder, "ctranslate2", folder.name)
    pieces = json.dumps([[tokenizer.spell(ids).split()] for ids in (SOURCE, TARGET)])
    exact, quantised = json.loads(subprocess.check_output([sys.executable, "-c", SCORING, pieces, *folders]))
    assert quantised == pytest.approx(exact, abs=0.1)


def test_exports_hand_the_shortlists_to_their_own_libraries(tokenizer, tmp_path):
    network = small_network(vocabulary_size=len(tokenizer))
    card = ModelCard(network.config, tokenizer, ("zh", "bo"), shortlists={"zh": (300, 301), "bo": (301, 305)})
    StoredModel(card, network.state_dict()).save(tmp_path / "model")
    for format in ("huggingface", "ctranslate2"):
        export(tmp_path / "model", tmp_path / format, format)
    suppressed = GenerationConfig.from_pretrained(tmp_path / "huggingface").suppress_tokens
    assert {*range(len(tokenizer))} - {*suppressed} == {EOS, 300, 301, 305}
    (found,) = ctranslate2.Translator(str(tmp_path / "ctranslate2")).translate_batch(
        [tokenizer.spell(SOURCE).split()],
        [["<lang:zh>"]],
        use_vmap=True,
        suppress_sequences=[["<lang:zh>"]],  # CTranslate2 adds the prefix to the list
        max_decoding_length=9,
        num_hypotheses=2,
    )
    assert {tokenizer.ids[piece] for pieces in found.hypotheses for piece in pieces} <= {BOS, UNK, 300, 301, 305}


@pytest.mark.parametrize(("targets", "penalty"), [(("zh",), 2), (("zh", "bo"), 1)])
def test_hugging_face_gets_the_length_penalty_that_all_targets_share(tokenizer, tmp_path, targets, penalty):
    network = small_network(vocabulary_size=len(tokenizer))
    card = ModelCard(network.config, tokenizer, targets, searches={"zh": TunedSearch(2.0)})
    StoredModel(card, network.state_dict()).save(tmp_path / "model")
    export(tmp_path / "model", tmp_path / "out", "huggingface")
    assert GenerationConfig.from_pretrained(tmp_path / "out").length_penalty == penalty


def test_a_quantised_export_is_smaller_and_still_translates(model, tmp_path):
    for kind in ("float32", "int8"):
        export(model, tmp_path / kind, "ctranslate2", kind)
    assert (tmp_path / "int8/model.bin").stat().st_size < (tmp_path / "float32/model.bin").stat().st_size / 2
    ours, theirs = (
        fairseq_cmpt.load(path).translate_nbest("ཀ ཁ ག", "zh")[0][0] for path in (model, tmp_path / "float32")
    )
    assert ours.text == theirs.text
    assert ours.score == pytest.approx(theirs.score, abs=1e-4)
    assert run(f"cmpt translate {tmp_path}/int8 --to zh", "ཀ ཁ ག\n\n").stdout == "甲乙丙\n\n"


def test_an_export_never_replaces_its_model(model, tmp_path):
    with pytest.raises(UserError, match="would replace the input"), protecting([model]):
        export(model, model, "cmpt", overwrite=True)
    export(model, tmp_path / "copy", "cmpt")
    with pytest.raises(UserError, match="holds other files"):
        export(model, tmp_path / "copy", "ctranslate2", overwrite=True)
    export(model, tmp_path / "served", "ctranslate2")
    with pytest.raises(UserError, match="holds other files"):
        export(model, tmp_path / "served", "cmpt", overwrite=True)


def test_a_checkpoint_that_fails_a_checksum_is_refused(checkpoint, tmp_path):
    damage(damaged := shutil.copyfile(checkpoint, tmp_path / "damaged.pt"))
    with pytest.raises(UserError, match="a checksum fails"):
        export(damaged, tmp_path / "model", "cmpt")
