import logging
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from fairseq_cmpt.nn.kernels.library import library
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer
from helpers import WORDS, lines_of


def epoch_of(dataset, epoch):
    dataset.set_epoch(epoch)
    return dataset.ordered_indices()


def test_a_batch_holds_both_directions_of_each_pair(build, corpus):
    job = build("--lang-pairs zh-bo,bo-zh --both-directions")
    sample, tokenizer = job.train.collater([0, 7]), job.task.tokenizer
    bo, zh = ([lines_of(corpus / f"train.bo-zh.{side}")[row] for row in (0, 7)] for side in ("bo", "zh"))
    assert len(job.train) == len(lines_of(corpus / "train.bo-zh.bo"))
    assert list(map(tokenizer.decode, sample["net_input"]["src_tokens"])) == bo + zh
    assert list(map(tokenizer.decode, sample["target"])) == zh + bo
    tags = [tokenizer.tag("zh")] * 2 + [tokenizer.tag("bo")] * 2
    assert sample["net_input"]["prev_output_tokens"][:, 0].tolist() == tags
    assert "noisy_tokens" not in job.valid.collater([0])


def test_languages_are_sampled_with_the_temperature(build):
    """Chinese has twice the text of the others, and its own monolingual file besides."""
    for temperature, share in ((1, 0.508), (1000, 1 / 3)):
        job = build(f"--sampling-temperature {temperature}", task="cmpt_denoising")
        tags = job.train.collater(epoch_of(job.train, 1))["net_input"]["prev_output_tokens"][:, 0].tolist()
        assert len(Counter(tags)) == len(WORDS)
        assert tags.count(job.task.tokenizer.tag("zh")) / len(tags) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("flags", ["", "--encoder-attention-heads 16"])
def test_mixed_batches_are_full_and_show_every_example_where_padding_is_free(build, flags):
    dataset = build(f"--lang-pairs bo-zh --mixed-batches {flags}").train
    batches = dataset.batch_by_size(epoch_of(dataset, 1), max_tokens=200, max_sentences=25)
    lengths = list(map(dataset.num_tokens_vec, batches))
    assert sorted(np.concatenate(batches) % len(dataset)) == list(range(len(dataset)))
    assert all(part.sum() <= 200 and len(part) <= 25 for part in lengths)
    is_mixed = np.median([len(set(part)) for part in lengths]) > 2
    assert is_mixed == (library() is not None and not flags)
    if is_mixed:
        assert all(len(part) == 25 or part.sum() + later[0] > 200 for part, later in pairwise(lengths))


def test_the_sampled_softmax_knows_how_common_each_target_is(build, corpus):
    job = build("--lang-pairs bo-zh")
    expected = Counter(
        piece for line in lines_of(corpus / "train.bo-zh.zh") for piece in job.task.tokenizer.encode(line)
    )
    assert {piece: count for piece, count in enumerate(job.task.target_counts.tolist()) if count} == expected


def test_order_and_noise_follow_from_seed_and_epoch(build):
    def noise(dataset, epoch):
        return dataset.collater(np.sort(epoch_of(dataset, epoch))[:50])["noisy_tokens"]

    first, again, reseeded = build().train, build().train, build("--seed 2").train
    assert sorted(epoch_of(first, 3) % len(first)) == list(range(len(first)))
    assert (epoch_of(first, 3) == epoch_of(again, 3)).all()
    assert torch.equal(noise(first, 3), noise(again, 3))
    assert not torch.equal(noise(first, 3), noise(first, 4))
    assert not torch.equal(noise(first, 3), noise(reseeded, 3))


def test_size_flags_are_obeyed(build):
    config = build("--arch cmpt_small --decoder-ffn-embed-dim 48").model.model.config
    assert (config.encoder.layers, config.decoder.layers, config.width) == (1, 2, 64)
    assert (config.encoder.feed_forward, config.decoder.feed_forward, config.decoder.heads) == (1024, 48, 8)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lang-pairs mn-zh", "unknown language 'mn'; the vocabulary has bo, ug, zh"),
        ("--lang-pairs bo-ug", "no train text for bo-ug; it has bo-zh, ug-zh"),
        ("--decoder-embed-dim 32", "must equal"),
        ("--encoder-attention-heads 5", "must divide"),
        ("--decoder-weight 0 --mlm-weight 0 --contrastive-weight 0", "nor all 0"),
        ("--init-from nowhere.pt", "nowhere.pt does not exist"),
        ("--denoising-share -1", "must be 0 or more"),
    ],
)
def test_mistakes_are_refused_by_name(build, flags, message):
    with pytest.raises(UserError, match=message):
        build(flags)


def test_a_stage_says_what_it_did_not_load(build, data, checkpoint, tmp_path, caplog):
    grown = shutil.copytree(data, tmp_path / "data")
    Tokenizer.load(data).with_languages(["mn"]).save(grown)
    with caplog.at_level(logging.INFO):
        job = build(f"--init-from {checkpoint} --encoder-layers 2 --decoder-layers 1", folder=grown)
    for note in ("new language tags: mn", "new: encoder.layers.1;", "unused: decoder.layers.1", "its own alpha"):
        assert note in caplog.text
    theirs, ours = StoredModel.load(checkpoint).weights, job.model.model.state_dict()
    assert torch.equal(ours["shared.weight"][:-1], theirs["shared.weight"])
    name = "decoder.layers.0.encoder_attn.v_proj.weight"
    assert torch.equal(ours[name], theirs[name])


def test_a_foreign_vocabulary_is_refused_by_name(build, data, checkpoint, tmp_path):
    ours, other = Tokenizer.load(data), shutil.copytree(data, tmp_path / "data")
    foreign = Tokenizer(ours.model, ours.languages, normalization=("nfc",))
    foreign.save(other)
    names = f"{ours.fingerprint}.*{foreign.fingerprint}"
    with pytest.raises(UserError, match=names):
        build(f"--init-from {checkpoint}", folder=other)
    with pytest.raises(UserError, match=names):
        build(folder=other).model.load_state_dict(torch.load(checkpoint)["model"])
    (other / "dict.bo.txt").write_text("ཀ 5\n", encoding="utf-8")
    with pytest.raises(UserError, match=r"dict\.bo\.txt is a foreign vocabulary"):
        build(folder=other)


def test_shortlists_hold_what_the_weights_have_seen_and_are_left_out_where_that_is_unknown(build, checkpoint, tmp_path):
    def after_starting_from(shortlists):
        replace(stored, card=replace(stored.card, shortlists=shortlists)).save(tmp_path / "start", overwrite=True)
        return build(f"--init-from {tmp_path}/start").task.card().shortlists

    stored = StoredModel.load(checkpoint)
    seen, tokenizer = stored.card.shortlists, stored.card.tokenizer
    assert {tokenizer.decode([index]) for index in seen["zh"]} - {""} == set(WORDS["zh"])
    assert after_starting_from({"zh": (9,)}) == seen | {"zh": tuple(sorted({9, *seen["zh"]}))}
    assert after_starting_from({}) == {}


def test_a_quick_start_is_for_new_models_only(build, checkpoint):
    def embedding(flags, **task):
        return build(flags, **task).model.model.shared.weight

    for task in ("cmpt_translation", "cmpt_denoising"):
        assert not torch.equal(embedding("--quick-start", task=task), embedding("", task=task))
    trained = StoredModel.load(checkpoint).weights["shared.weight"]
    assert torch.equal(embedding(f"--quick-start --init-from {checkpoint}"), trained)


def test_short_first_thins_only_the_first_epochs_of_training(build):
    job = build("--short-first 2", task="cmpt_denoising")
    assert len(epoch_of(job.train, 1)) < len(epoch_of(job.train, 3)) == len(job.train)
    assert len(epoch_of(job.valid, 1)) == len(job.valid)


def test_a_batch_too_small_for_a_later_epoch_is_refused_at_once(build):
    dataset = build().train
    shortest = epoch_of(dataset, 1)[:1]
    with pytest.raises(UserError, match="raise --max-tokens"):
        dataset.batch_by_size(shortest, max_tokens=int(dataset.num_tokens_vec(shortest)[0]))


@pytest.mark.parametrize(
    ("flags", "epoch", "share"), [("", 1, 0), ("", 6, 0.02), ("", 40, 0.04), ("--earlier-passes 10", 1, 0.04)]
)
def test_denoising_rises_to_its_share_of_the_pairs(build, corpus, flags, epoch, share):
    job, pairs = build(f"--lang-pairs bo-zh --denoising-share 0.04 {flags}"), len(lines_of(corpus / "train.bo-zh.zh"))
    shown = Counter(epoch_of(job.train, epoch) % len(job.train) < pairs)
    assert (shown[True], shown[False]) == (pairs, pytest.approx(share * pairs, abs=1))
    assert len(job.valid) == len(lines_of(corpus / "valid.bo-zh.zh"))


def test_denoising_without_text_is_warned_of(build, caplog):
    build("--lang-pairs zh-bo --denoising-share 1")
    assert "no target language has monolingual text" in caplog.text


def test_an_epoch_denoises_each_monolingual_target_line_once_and_from_the_sources_words(build, corpus):
    job = build("--lang-pairs bo-zh,zh-ug --denoising-share 9 --earlier-passes 30")
    pairs, indices = 2 * len(lines_of(corpus / "train.bo-zh.zh")), epoch_of(job.train, 1)
    sample, decode = job.train.collater(indices[indices % len(job.train) >= pairs].tolist()), job.task.tokenizer.decode
    assert sorted(map(decode, sample["target"])) == sorted(lines_of(corpus / "train.zh"))
    sources = "".join(map(decode, sample["net_input"]["src_tokens"]))
    letters = Counter(language for letter in sources for language in WORDS if letter in WORDS[language])
    assert letters["bo"] > 2 * letters["zh"]
    assert not letters["ug"]
