"""What a trained model's vocabulary gains from a new corpus, and how those embeddings start."""

from dataclasses import replace
from functools import cache, partial

import pytest
import torch
from torch.nn import functional as F

import foreign
from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.prepare import PrepareOptions, prepare
from fairseq_cmpt.saved.interop.importing import import_model
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.saved.warm_start import NewRows
from fairseq_cmpt.text.relatives import related_language
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_growth import grow
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from helpers import ROOT, lines_of, write
from tuning import MONGOLIAN, pairs

WRITERS = {
    "nllb": foreign.write_nllb,
    "m2m100": foreign.write_m2m100,
    "mbart50": foreign.write_mbart50,
    "marian": foreign.write_marian,
    "marian_separate": partial(foreign.write_marian, separate=True),
    "bart": foreign.write_bart,
}
SAMPLES = pairs(100)
ODD_LINES = [*lines_of("spm_edge.txt"), *lines_of("spm_roundtrip.mn"), "  two  spaces\t ", "ＡＢＣ ﬁ \u2581 🙂 e\u0301"]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    @cache
    def start(name):
        if name == "release_1":
            return StoredModel.load(ROOT / "tests/stored/format1/model")
        WRITERS[name](folder := tmp_path_factory.mktemp(name))
        return import_model(str(folder))

    return start


@pytest.mark.parametrize("name", [*WRITERS, "release_1"])
def test_a_new_script_gets_pieces_and_all_text_comes_back_whole(start, tmp_path, name):
    old = start(name).card.tokenizer
    grow(old, SAMPLES).with_languages(SAMPLES).save(tmp_path)
    new = Tokenizer.load(tmp_path)
    assert new.symbols[: len(old)] == old.symbols
    assert len(set(new.symbols)) == len(new)
    assert new.tag("mn") >= len(old)
    for language, lines in SAMPLES.items():
        cutter = new.for_language(language)
        for ids in cutter.encode_batch(lines):
            assert all(index not in new.byte_ids and "\ufffd" not in new.piece_text(index) for index in ids)
        assert list(map(new.decode, cutter.encode_batch(lines + ODD_LINES))) == lines + ODD_LINES
    assert len(new.encode(" ".join(MONGOLIAN))) <= 2.5 * len(MONGOLIAN)
    assert new.encode("the red dog sleeps") == old.encode("the red dog sleeps")
    assert grow(new, SAMPLES) is new


def test_nllb_alone_would_damage_that_text(start):
    old = start("nllb").card.tokenizer
    assert old.unk in old.encode("“狗”")
    assert old.decode(old.encode("a\u200cb，")) == "a b,"


def test_a_second_script_moves_no_id_of_the_first(tokenizer):
    first = grow(tokenizer, {"chr": [f"ᏣᎳᎩ {word} ᏣᎳᎩ" for word in "ᎦᏬᏂᎯᏍᏗ"]}).with_languages(["chr"])
    second = grow(first, {"ka": [f"ენა {word} ენა" for word in "ქრთული"]}).with_languages(["ka"])
    assert (second.encode("ᏣᎳᎩ"), second.tag("chr")) == (first.encode("ᏣᎳᎩ"), first.tag("chr"))
    assert len(second.encode("ენა ᏣᎳᎩ")) == 2


def test_a_script_of_which_only_the_letters_are_known_gets_pieces_too():
    old = Tokenizer(train_sentencepiece({"en": ["the dog runs", *set("".join(MONGOLIAN))]}, 400), ("en",))
    assert not {*old.encode("ᠨᠣᠬᠠᠢ")} & {*old.byte_ids}
    assert len(grow(old, {"mn": SAMPLES["mn"]}).encode("ᠨᠣᠬᠠᠢ")) == 1 < len(old.encode("ᠨᠣᠬᠠᠢ"))


def test_a_stray_character_in_a_known_language_leaves_the_vocabulary_alone(tokenizer):
    assert grow(tokenizer, {"zh": [*lines_of("spm_roundtrip.zh")[:1] * 50, "鼎"]}) is tokenizer


def test_text_that_was_cut_beforehand_gains_its_words():
    old = Tokenizer.of_pieces(b"", ["<s>", "<pad>", "</s>", "<unk>", "dog"], range(4), cutting="spaces")
    assert grow(old, {"en": ["dog barks"]}).encode("barks dog") == [5, 4]


@pytest.mark.parametrize(
    ("language", "known", "expected"),
    [
        ("mn", "en bo mn_cyrl ug", "mn_cyrl"),
        ("dz", "en zh my bo", "bo"),
        ("kk", "en ru tr ky", "ky"),
        ("kk", "en ru tr", "tr"),
        ("ce", "en bg ru", "ru"),
        ("mn", "en zh bo ug", "ug"),
        ("chr", "en zh", None),
    ],
)
def test_the_nearest_language(language, known, expected):
    assert related_language(language, known.split()) == expected


def test_every_added_row_has_a_start_of_its_own(start, tmp_path):
    stored = start("nllb")
    old, english = stored.card.tokenizer, dict(zip(MONGOLIAN, foreign.ENGLISH, strict=True))
    write(tmp_path / "text/train.mn-en.mn", SAMPLES["mn"])
    write(tmp_path / "text/train.mn-en.en", [" ".join(map(english.get, line.split(" "))) for line in SAMPLES["mn"]])
    stored.save(tmp_path / "model")
    prepare([tmp_path / "text"], tmp_path / "data", replace(PrepareOptions(), vocab=tmp_path / "model"), grows=True)
    data = DataFolder(tmp_path / "data")
    new, before = data.tokenizer, stored.weights["shared.weight"]
    table = F.pad(before, (0, 0, 0, len(new) - len(old)), value=torch.nan)

    assert NewRows(old, new, data).start({"shared.weight": table}) == {"shared": [*range(len(old), len(new))]}
    assert torch.equal(table[: len(old)], before)
    assert torch.pdist(table[len(old) :]).min() > 0.01
    assert 0.5 < table[len(old) :].norm(dim=1).mean() / before.norm(dim=1).mean() < 1.2

    def nearest(symbol):
        return old.symbols[F.cosine_similarity(before, table[new.ids[symbol]]).argmax()]

    assert (nearest("<lang:mn>"), nearest("，"), nearest("\u200c")) == ("khk_Cyrl", ",", "▁")
    assert old.ids[nearest("▁ᠮᠤᠤᠷ")] in old.encode("cat")
