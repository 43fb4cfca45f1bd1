"""The families that can be imported, and how `transformers` reads each."""

from functools import partial
from typing import NamedTuple

import transformers

import foreign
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


def theirs(folder, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **family.codes)
    model, loading = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    return model.eval(), tokenizer
