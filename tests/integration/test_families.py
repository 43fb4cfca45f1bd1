"""Each imported family against `transformers`, on small models that it builds and saves."""

from functools import cache, partial
from typing import NamedTuple

import pytest
import torch
import transformers
from torch.testing import assert_close

import foreign
from fairseq_cmpt.interop.export import export
from fairseq_cmpt.interop.importing import import_model, trimmed
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.loading import Loaded
from fairseq_cmpt.translation.numpy_engine import NumpyEngine
from fairseq_cmpt.translation.operations import Operations
from fairseq_cmpt.translation.search import Batch, SearchOptions
from helpers import lines_of

SOURCES = [*lines_of("nli_align.txt")[:3], "the red dog sleeps"]
TARGETS = lines_of("clean.zh")
LENGTH = 8


class Family(NamedTuple):
    write: object
    codes: dict  # for their tokenizer, from English into Chinese
    start: list  # of their decoder
    prefix: str = ""


FAMILIES = {
    "nllb": Family(foreign.write_nllb, {"src_lang": "eng_Latn", "tgt_lang": "zho_Hans"}, ["</s>", "zho_Hans"]),
    "m2m100": Family(foreign.write_m2m100, {"src_lang": "en", "tgt_lang": "zh"}, ["</s>", "__zh__"]),
    "mbart25": Family(foreign.write_mbart25, {"src_lang": "en_XX", "tgt_lang": "zh_CN"}, ["zh_CN"]),
    "mbart50": Family(foreign.write_mbart50, {"src_lang": "en_XX", "tgt_lang": "zh_CN"}, ["</s>", "zh_CN"]),
    "marian": Family(foreign.write_marian, {}, ["<pad>"]),
    "marian_tagged": Family(
        partial(foreign.write_marian, tags=[">>cmn<<", ">>cmn_Hans<<", ">>yue<<"]), {}, ["<pad>"], ">>cmn_Hans<< "
    ),
    "bart": Family(foreign.write_bart, {}, ["</s>", "<s>"]),
}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Gives a family's folder, which holds `source` and `model`."""

    @cache
    def folder_of(name):
        folder = tmp_path_factory.mktemp(name)
        FAMILIES[name].write(folder / "source")
        import_model(str(folder / "source")).save(folder / "model")
        return folder

    return folder_of


def theirs(folder, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **family.codes)
    model, loading = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    return model.eval(), tokenizer


def framed(tokenizer):
    return [tokenizer.source_frame("zh", "en").around(ids) for ids in tokenizer.encode_batch(SOURCES)]


@torch.no_grad()
def assert_computes_as(stored, folder, family):
    (model, their_tokenizer), tokenizer, network = theirs(folder, family), stored.card.tokenizer, stored.network()
    lines = [family.prefix + line for line in SOURCES]
    assert framed(tokenizer) == their_tokenizer(lines).input_ids
    targets = tokenizer.for_language("zh").encode_batch(TARGETS)
    assert targets == their_tokenizer(text_target=TARGETS, add_special_tokens=False).input_ids
    assert [tokenizer.decode(ids) for ids in targets] == their_tokenizer.batch_decode(targets)
    start = tokenizer.target_frame("zh").before
    assert start == their_tokenizer.convert_tokens_to_ids(family.start)

    batch = their_tokenizer(lines, padding=True, return_tensors="pt")
    previous = torch.tensor([start + (ids * 3)[:3] for ids in targets])
    states, _ = network.decode(previous, network.encode(batch.input_ids))
    expected = model(**batch, decoder_input_ids=previous).logits.flatten(0, 1).log_softmax(1)
    assert_close(network.logits(states).log_softmax(1), expected, atol=1e-4, rtol=0)


def greedy_ids(engine, tokenizer):
    batch = Batch(framed(tokenizer), "zh", tokenizer.target_frame("zh").before, max_length=LENGTH)
    return [best.ids for (best,) in engine.search([batch], SearchOptions(beam=1, no_repeat_ngram=2))]


def their_greedy_ids(folder, family, tokenizer):
    """With the tokens suppressed that a trained model would not write, and a random one would. It would also loop."""
    model, their_tokenizer = theirs(folder, family)
    batch = their_tokenizer([family.prefix + line for line in SOURCES], padding=True, return_tensors="pt")
    start = their_tokenizer.convert_tokens_to_ids(family.start)
    model.generation_config.forced_bos_token_id = None  # it is in `start`
    output = model.generate(
        **batch,
        decoder_input_ids=torch.tensor([start] * len(SOURCES)),
        decoder_start_token_id=start[0],
        generation_config=transformers.GenerationConfig(
            num_beams=1,
            min_new_tokens=1,
            max_new_tokens=LENGTH + 1,
            no_repeat_ngram_size=2,
            suppress_tokens=tokenizer.banned_ids,
        ),
    )
    return [ids[: [*ids, tokenizer.eos].index(tokenizer.eos)][:LENGTH] for ids in output[:, len(start) :].tolist()]


@pytest.mark.parametrize("name", FAMILIES)
def test_ids_and_log_probabilities_are_those_of_transformers_and_again_after_export(imported, name, tmp_path, caplog):
    stored = StoredModel.load(imported(name) / "model")
    assert_computes_as(stored, imported(name) / "source", FAMILIES[name])
    export(imported(name) / "model", tmp_path / "out", "huggingface")
    assert_computes_as(stored, tmp_path / "out", FAMILIES[name])
    assert "otherwise" not in caplog.text


@pytest.mark.parametrize("name", FAMILIES)
def test_every_engine_writes_the_greedy_text_of_transformers(imported, name, tmp_path):
    stored = StoredModel.load(imported(name) / "model")
    expected = their_greedy_ids(imported(name) / "source", FAMILIES[name], stored.card.tokenizer)
    assert len({tuple(ids) for ids in expected}) > 1
    export(imported(name) / "model", tmp_path / "out", "ctranslate2")
    loaded = Loaded.of(imported(name) / "model")
    for engine in (
        loaded.translator().engine,
        NumpyEngine(loaded.card, loaded.weights, Operations()),
        FairseqEngine.of(stored, "cpu"),
        Loaded.of(tmp_path / "out").translator().engine,
    ):
        assert greedy_ids(engine, stored.card.tokenizer) == expected, engine


@pytest.mark.parametrize("name", ["nllb", "m2m100", "mbart50", "marian", "bart"])
def test_a_trimmed_model_reads_its_corpus_as_before_and_exports(imported, name, tmp_path):
    whole = StoredModel.load(imported(name) / "model")
    small = trimmed(whole, [*SOURCES, *TARGETS])
    old, new = whole.card.tokenizer, small.card.tokenizer
    assert len(new) < len(old) - 10
    for cutters, lines in (((old, new), SOURCES), ((old.for_language("zh"), new.for_language("zh")), TARGETS)):
        assert len({tuple(one.spell(ids) for ids in one.encode_batch(lines)) for one in cutters}) == 1
    assert new.unk not in new.encode("Quartz, 7?")
    rows = [old.ids[symbol] for symbol in new.symbols]
    assert torch.equal(small.weights["shared.weight"], whole.weights["shared.weight"][rows])
    small.save(tmp_path / "small")
    export(tmp_path / "small", tmp_path / "out", "huggingface")
    assert_computes_as(small, tmp_path / "out", FAMILIES[name])
