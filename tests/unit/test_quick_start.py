import numpy as np
import pytest
import torch

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.nn.quick_start import resemble_by_spelling, start_quickly
from fairseq_cmpt.tasks.batches.sampling import mostly_short
from fairseq_cmpt.text import lexicon
from helpers import BOS, EOS, WORDS, small_network


@pytest.mark.parametrize("max_links", [10**7, 20_000])
def test_the_lexicon_finds_each_words_translation(data, monkeypatch, max_links):
    monkeypatch.setattr(lexicon, "_MAX_LINKS", max_links)
    folder = DataFolder(data)
    found = lexicon.learn_lexicon([folder.parallel("train", ("zh", "bo"))], len(folder.tokenizer))
    spell = folder.tokenizer.decode
    for chinese, tibetan in zip(WORDS["zh"], WORDS["bo"], strict=True):
        entries = {spell([t]): p for s, t, p in zip(*found, strict=True) if spell([s]).strip() == chinese}
        assert max(entries.keys() - {"", " "}, key=entries.get).strip() == tibetan
    assert np.bincount(found.sources, found.probabilities)[found.sources] == pytest.approx(1)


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
