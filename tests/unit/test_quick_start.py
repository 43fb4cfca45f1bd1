import shutil

import numpy as np
import pytest
import torch
from fairseq.data.indexed_dataset import MMapIndexedDataset

from fairseq_cmpt.corpus import data_folder
from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.nn.quick_start import resemble_by_spelling, start_quickly
from fairseq_cmpt.tasks.batches.sampling import mostly_short
from fairseq_cmpt.text import lexicon
from fairseq_cmpt.text.indexed import IndexedText, write_sentences
from helpers import BOS, EOS, WORDS, small_network


@pytest.mark.parametrize("max_links", [10**7, 20_000])
def test_the_lexicon_finds_each_words_translation(data, max_links):
    folder = DataFolder(data)
    found = lexicon.learn_lexicon(*folder.parallel("train", ("zh", "bo")), len(folder.tokenizer), max_links)
    spell = folder.tokenizer.decode
    for chinese, tibetan in zip(WORDS["zh"], WORDS["bo"], strict=True):
        entries = {spell([t]): p for s, t, p in zip(*found, strict=True) if spell([s]).strip() == chinese}
        assert max(entries.keys() - {"", " "}, key=entries.get).strip() == tibetan
    assert np.bincount(found.sources, found.probabilities)[found.sources] == pytest.approx(1)


def test_a_data_folder_keeps_its_lexicons_until_the_text_is_replaced(data, tmp_path, monkeypatch):
    learnt = []
    monkeypatch.setattr(data_folder, "learn_lexicon", lambda *given: learnt.append(1) or lexicon.learn_lexicon(*given))
    folder = DataFolder(shutil.copytree(data, tmp_path / "data"))
    assert all(len(folder.lexicon(way).sources) > 10 for way in (("bo", "zh"), ("zh", "bo")))
    assert not learnt
    for language, ids in (("bo", [100]), ("zh", [101])):
        write_sentences(folder.path / f"train.bo-zh.{language}", [ids], EOS)
    assert [one.tolist() for one in folder.lexicon(("zh", "bo"))] == [[101], [100], [1]]


def test_sentences_are_written_and_read_as_fairseq_does(data, tmp_path):
    theirs = MMapIndexedDataset(str(data / "valid.bo-zh.bo"))
    sentences = [theirs[row][:-1].tolist() for row in range(len(theirs))]
    assert list(IndexedText(data / "valid.bo-zh.bo")) == sentences
    write_sentences(tmp_path / "again", sentences, EOS)
    again = MMapIndexedDataset(str(tmp_path / "again"))
    assert [again[row].tolist() for row in range(len(again))] == [[*ids, EOS] for ids in sentences]


def test_an_untrained_network_already_favours_the_sources_translation():
    network, pieces = small_network((2, 2), vocabulary_size=300, width=128).eval(), torch.arange(10, 110)
    start_quickly(network, pieces, pieces + 100, torch.ones(100))
    sources = torch.stack([torch.full_like(pieces, BOS), *[pieces] * 4, torch.full_like(pieces, EOS)], 1)
    logits = network.logits(network.decode(torch.full((100, 1), 299), network.encode(sources)).states)
    assert (logits[:, 110:210].argmax(1) == torch.arange(100)).float().mean() > 0.5  # by chance, 0.01


def test_long_sentences_come_in_by_degrees():
    lengths, rng = np.repeat([10, 40], [9000, 1000]), np.random.default_rng(0)
    for progress, share in ((0, 1 / 16), (0.5, 1 / 4), (1, 1)):
        kept = mostly_short(lengths, progress, rng)
        assert kept[:9000].all()
        assert kept[9000:].mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("stack", "head", "offset"), [("encoder", 0, -1), ("encoder", 1, 1), ("decoder", 0, -1)])
def test_an_untrained_head_already_looks_at_a_neighbour(stack, head, offset):
    network, pieces = small_network((2, 2), vocabulary_size=300, width=128).eval(), torch.arange(10, 110)
    start_quickly(network, pieces, pieces + 100, torch.ones(100))
    part, length = getattr(network, stack), 20
    states = part.embed(network.shared(torch.randint(300, (length,))), torch.arange(length))
    queries, keys, _ = part.layers[0].self_attn.qkv_proj(states).view(length, 3, 4, 32)[:, :, head].unbind(1)
    attention = (queries @ keys.T / 32**0.5).softmax(1)
    assert attention.diagonal(offset).mean() > 0.5  # by chance, 0.05


def test_pieces_that_are_spelt_alike_start_alike():
    torch.manual_seed(0)
    embedding = torch.randn(5, 512)
    resemble_by_spelling(embedding, [" translate", "Translates", " horse", "", " "])
    similarities = embedding @ embedding.T
    assert similarities.diagonal().tolist() == pytest.approx([1] * 5)
    assert similarities[0, 1] > 0.4 > 0.15 > similarities[0, 2:].abs().max()
