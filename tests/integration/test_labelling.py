"""The tagging and NLI tasks, and tagging within the CMPT stages."""

import logging
from collections import Counter

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from fairseq_cmpt.corpus.labels import UNSEEN
from fairseq_cmpt.models.optimizers import AdamWConfig, FusedAdamW, Muon, MuonConfig
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.tasks.batches.labelled import pair_batch
from helpers import BOS, EOS, PAD, WORDS
from reference import Reference


def reference_states(job, tokens):
    reference = Reference(job.model.model.state_dict(), heads=4)
    return [reference.encode(row[row != PAD]) for row in tokens]


def reference_loss(logits, labels, kind):
    if kind == "plain":
        return F.cross_entropy(logits, labels)
    one_hot = F.one_hot(labels, logits.shape[1]).double()
    return F.binary_cross_entropy_with_logits(logits, one_hot, reduction="sum") / len(labels)


@pytest.mark.parametrize("kind", ["binary", "plain"])
def test_the_tagging_loss_equals_the_reference(build, kind):
    job = build(f"--label-loss {kind} --parent-head pieces", task="cmpt_tagging")
    sample = job.train.collater([0, 1, len(job.train) - 1])
    labels = sample["tagged"]["labels"]
    labels[1, 0] = UNSEEN
    loss, size, logs = job.criterion(job.model.double(), sample)

    states, expected = torch.cat(reference_states(job, sample["tagged"]["tokens"])), 0
    for column, name in enumerate(("pos", "parent", "synset")):
        is_seen = labels[:, column] >= 0
        logits = job.model.model.heads[name](states[is_seen])
        expected += reference_loss(logits, labels[is_seen, column], kind)
        assert logs[f"right/{name}_accuracy"] == (logits.argmax(1) == labels[is_seen, column]).sum()
    assert_close(loss / size, expected)
    pieces = len(labels) - 6
    assert (logs["pos_targets"], logs["of/pos_accuracy"]) == (pieces - 1, pieces)
    assert 0 < logs["synset_targets"] < pieces  # Uyghur's file has no synsets, so its words are not `no_syn`


def test_the_pointer_gives_a_parent_the_probability_of_all_its_places(build):
    job = build("--objectives parent", task="cmpt_tagging")
    sample = job.train.collater([0, 1, len(job.train) - 1])
    loss, size, logs = job.criterion(job.model.double(), sample)

    losses, right, tokens = [], 0, sample["tagged"]["tokens"]
    labels = iter(sample["tagged"]["labels"][:, 1].tolist())
    for ids, states in zip(tokens, reference_states(job, tokens), strict=True):
        queries, keys = job.model.model.heads["parent"](states).chunk(2, 1)
        symbols = [job.task.tokenizer.symbols[index] for index in ids[ids != PAD]]
        for chances, label in zip((queries @ keys.T / 8).softmax(1), labels, strict=False):
            if label >= 0:
                is_parent = torch.tensor([symbol == job.task.labels["parent"][label] for symbol in symbols])
                losses.append(-chances[is_parent].sum().log())
                right += is_parent[chances.argmax()]
    assert_close(loss / size, torch.stack(losses).mean())
    assert logs["right/parent_accuracy"] == right


def first_steps(build, optimizer_type, config):
    torch.manual_seed(0)
    job = build("--objectives pos --encoder-layers 2", task="cmpt_tagging")
    before = {name: weight.clone() for name, weight in job.model.model.named_parameters()}
    optimizer = optimizer_type(config, list(job.model.parameters()))
    job.criterion(job.model, job.train.collater([0, 1]))[0].backward()
    optimizer.step()
    assert [group["lr"] for group in optimizer.state_dict()["param_groups"]] == config.lr
    return {name: weight - before[name] for name, weight in job.model.model.named_parameters()}


@pytest.mark.parametrize(("optimizer", "config"), [(FusedAdamW, AdamWConfig), (Muon, MuonConfig)])
@pytest.mark.parametrize(
    ("settings", "factors"),
    [
        ({"head_lr_factor": 20}, {"heads.": 20, "": 1}),
        ({"rising_lr": True}, {"heads.": 4 / 3, "encoder.layers.1.": 4 / 3, "": 2 / 3}),
    ],
)
def test_each_weight_steps_at_the_rate_of_its_role(build, optimizer, config, settings, factors):
    usual, steps = (
        first_steps(build, optimizer, config(lr=[1e-3], weight_decay=0.1, **given)) for given in ({}, settings)
    )
    for name, step in usual.items():
        assert_close(steps[name], step * next(factor for start, factor in factors.items() if name.startswith(start)))
    assert usual["heads.pos.weight"].abs().max() > 5e-4


def test_labels_lie_on_their_pieces(build):
    job = build("--objectives pos", task="cmpt_tagging")
    tagged = job.train.collater(list(range(5)))["tagged"]
    for token, (label, *_) in zip(tagged["tokens"][tagged["tokens"] != PAD], tagged["labels"], strict=True):
        if word := job.task.tokenizer.decode([token]).strip():
            assert job.task.labels["pos"][label] == ("VERB" if WORDS["bo"].index(word) % 2 else "NOUN")
        assert (label < 0) == (token in (BOS, EOS))


@pytest.mark.parametrize("kind", ["binary", "plain"])
def test_the_nli_loss_equals_the_reference(build, nli_data, kind):
    job = build(f"--label-loss {kind}", task="cmpt_nli", folder=nli_data)
    sample = job.train.collater([0, 1, 2, 3])
    loss, size, _ = job.criterion(job.model.double(), sample)
    first = torch.stack([states[0] for states in reference_states(job, sample["net_input"]["src_tokens"])])
    assert_close(loss / size, reference_loss(job.model.model.heads["nli"](first), sample["target"], kind))
    assert size == (sample["net_input"]["src_tokens"] != PAD).sum()


def test_a_long_pair_loses_the_end_of_its_longer_sentence(tokenizer):
    tokens, _ = pair_batch([([5] * 20, [6] * 2), ([5], [6] * 20), ([5] * 20, [6] * 20)], tokenizer, max_length=12)
    assert [(row.count(5), row.count(6)) for row in tokens.tolist()] == [(6, 2), (1, 7), (4, 4)]


def test_an_encoder_lifted_from_cmpt_keeps_its_alpha(build, nli_data, checkpoint, caplog):
    with caplog.at_level(logging.INFO):
        job = build(f"--init-from {checkpoint}", task="cmpt_nli", folder=nli_data)
    tokens = job.train.collater([0, 1])["net_input"]["src_tokens"]
    assert_close(job.model.model.encode(tokens).states, StoredModel.load(checkpoint).network().encode(tokens).states)
    assert "new: heads.nli.bias, heads.nli.weight; unused: decoder" in caplog.text


@pytest.mark.parametrize("task", ["cmpt_denoising", "cmpt_translation"])
def test_tagging_adds_its_weighted_loss_to_a_stage(build, task):
    job = build("--objectives pos,synset --tagging-weight 0.5", task=task)
    sample = job.train.collater(list(range(40)))
    loss, size, logs = job.criterion(job.model, sample)
    without, _, _ = job.criterion(job.model, {name: value for name, value in sample.items() if name != "tagged"})
    means = [logs[name] / logs[f"{name}_targets"] for name in ("pos", "synset")]
    assert_close((loss - without) / size, 0.5 * sum(means))
    assert "parent" not in logs


def test_training_draws_its_share_and_validation_each_sentence_once(build):
    job = build("--objectives pos --tagged-share 0.25")
    drawn = job.train.collater(job.train.ordered_indices())["tagged"]
    assert len(drawn["tokens"]) == pytest.approx(len(job.train) / 4, rel=0.1)
    assert drawn["language_of"].float().mean() == pytest.approx(0.5, abs=0.06)

    for lines in (7, 30):
        valid = build(f"--objectives pos --valid-lines {lines}").valid
        batches = [valid.collater(part)["tagged"]["tokens"] for part in np.array_split(valid.ordered_indices(), 5)]
        counts = Counter(tuple(row[row != PAD].tolist()) for tokens in batches for row in tokens)
        assert (len(counts), max(counts.values())) == (60, 1)


@pytest.mark.parametrize(
    ("task", "flags", "message"),
    [
        ("cmpt_nli", "", "has no nli labels; make it with cmpt nli prepare"),
        ("cmpt_tagging", "--criterion cmpt_classification", "needs --task cmpt_nli"),
        ("cmpt_tagging", "--arch cmpt_tiny", "the others take cmpt_encoder"),
    ],
)
def test_mistakes_are_refused_by_name(build, task, flags, message):
    with pytest.raises(UserError, match=message):
        build(flags, task=task)
