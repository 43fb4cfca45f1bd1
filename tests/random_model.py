"""A random network, whose many close calls show any difference between the engines."""

import random

import pytest
import torch

import fairseq_cmpt
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.interop.export import export
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.translation.ctranslate2_engine import CTranslate2Engine
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.search import Batch
from helpers import EOS, small_network

SHORTLIST = tuple(range(271, 391, 3))  # of zh; bo has none, so these hold some letters of every script


def stored_model(tokenizer, **settings):
    """Sure enough of itself to end at many lengths, and moved by its source."""
    network = small_network((2, 2), len(tokenizer), width=32, **settings)
    with torch.no_grad():
        network.shared.weight.mul_(3)
        network.decoder.embed_positions.weight.mul_(3)
        last_norm = network.decoder.layers[-1].final_layer_norm
        last_norm.weight[::2] *= -1  # or, with tied embeddings, it would only repeat its last piece
        last_norm.bias.add_(0.35 * network.shared.weight[EOS])
        for name, weight in network.state_dict().items():
            weight *= 3 if name.endswith(("out_proj.weight", "fc2.weight")) else 1
    return StoredModel(
        ModelCard(network.config, tokenizer, ("zh", "bo"), shortlists={"zh": SHORTLIST}), network.state_dict()
    )


def save_both(stored, folder):
    stored.save(folder / "model")
    export(folder / "model", folder / "export", "ctranslate2")
    return folder


def engines_of(folder, device="cpu"):
    stored = StoredModel.load(folder / "model")
    return {
        "model folder": CTranslate2Engine(stored.card, stored.weights, "cpu"),
        "export": fairseq_cmpt.load(folder / "export", device).translator.engine,
        "fairseq": FairseqEngine.of(stored, device),
    }


def batch_of(tokenizer, language, count=60, max_length=9):
    rng, frame = random.Random(0), tokenizer.source_frame(language)
    sources = [frame.around(rng.choices(range(260, 400), k=rng.randint(1, 9))) for _ in range(count)]
    return Batch(sources, language, tokenizer.target_frame(language).before, max_length)


def agreed(engines, batch, options):
    """What they all find. Rounding may turn one close call."""
    ours, *others = (engine.search([batch], options) for engine in engines.values())
    for name, theirs in zip(list(engines)[1:], others, strict=True):
        pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if [x.ids for x in a] == [x.ids for x in b]]
        assert len(pairs) >= len(ours) - 1, name
        assert [x.score for a, _ in pairs for x in a] == pytest.approx([x.score for _, b in pairs for x in b], abs=2e-3)
    return ours
