"""Each imported family against `transformers`, on small models that it builds and saves."""

from functools import cache, partial
from typing import NamedTuple

import pytest
import torch
import transformers
from torch.testing import assert_close

import foreign
from fairseq_cmpt.interop.importing import import_model
from fairseq_cmpt.saved.stored_model import StoredModel
from helpers import lines_of

SOURCES = [*lines_of("nli_align.txt")[:3], "the red dog sleeps"]
TARGETS = lines_of("clean.zh")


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
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval(), tokenizer


@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_ids_and_log_probabilities_are_those_of_transformers(imported, name):
    family, stored = FAMILIES[name], StoredModel.load(imported(name) / "model")
    model, their_tokenizer = theirs(imported(name) / "source", family)
    tokenizer, network = stored.card.tokenizer, stored.network()

    batch = their_tokenizer([family.prefix + line for line in SOURCES], padding=True, return_tensors="pt")
    sources = [tokenizer.source_frame("zh", "en").around(ids) for ids in tokenizer.encode_batch(SOURCES)]
    assert sources == [
        ids[mask.bool()].tolist() for ids, mask in zip(batch.input_ids, batch.attention_mask, strict=True)
    ]
    targets = tokenizer.for_language("zh").encode_batch(TARGETS)
    assert targets == their_tokenizer(text_target=TARGETS, add_special_tokens=False).input_ids
    start = tokenizer.target_frame("zh").before
    assert start == their_tokenizer.convert_tokens_to_ids(family.start)

    previous = torch.tensor([start + (ids * 3)[:3] for ids in targets])
    states, _ = network.decode(previous, network.encode(batch.input_ids))
    expected = model(**batch, decoder_input_ids=previous).logits.flatten(0, 1).log_softmax(1)
    assert_close(network.logits(states).log_softmax(1), expected, atol=1e-4, rtol=0)
