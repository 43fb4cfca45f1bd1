import math
from unittest.mock import MagicMock

import pytest
import torch
from torch.testing import assert_close

from fairseq_cmpt.models.architectures import BaseConfig, network_config
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig, deepnorm_constants
from fairseq_cmpt.nn.dropout import Dropout
from fairseq_cmpt.nn.incremental import IncrementalDecoding
from fairseq_cmpt.nn.network import Network
from helpers import PAD, PREVIOUS, SOURCES, padded, small_network
from reference import Reference, gradients_by_name


def log_probs(network, sources=SOURCES, previous=PREVIOUS, left=False):
    states, _ = network.decode(padded(previous, left), network.encode(padded(sources, left)))
    return network.logits(states).log_softmax(1)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ((128, 128), (3.6897, 0.1910, 4.4267, 0.1597)),
        ((6, 6), (1.4179, 0.4970, 2.0598, 0.3433)),
        ((12, 0), (2.2134, 0.3195, 1, 1)),
        ((12, 3), (1.6147, 0.4364, 1.7321, 0.4082)),
    ],
)
def test_alpha_and_beta(layers, expected):
    encoder, decoder = deepnorm_constants(*layers)
    assert (encoder.alpha, encoder.beta, decoder.alpha, decoder.beta) == pytest.approx(expected, abs=5e-5)


def test_initial_standard_deviations():
    torch.manual_seed(0)
    state = Network(NetworkConfig(50, 256, StackConfig(6, 1024, 8), StackConfig(6, 1024, 8), pad=PAD)).state_dict()
    matrices = {name: weight for name, weight in state.items() if ".layers." in name and weight.dim() == 2}
    assert len(matrices) == 6 * 6 + 6 * 10
    for name, weight in matrices.items():
        beta = 0.4970 if name.startswith("encoder") else 0.3433
        gain = 1 if name.endswith(("q_proj.weight", "k_proj.weight")) else beta
        assert weight.std().item() == pytest.approx(gain * math.sqrt(2 / sum(weight.shape)), rel=0.02), name
    assert (state["encoder.alpha"].item(), state["decoder.alpha"].item()) == pytest.approx((1.4179, 2.0598), abs=5e-5)


def test_the_papers_model_has_its_size(monkeypatch):
    monkeypatch.setattr(Network, "_initialize", lambda *_: None)  # slow, and there are no numbers to draw
    with torch.device("meta"):
        network = Network(network_config(BaseConfig(), MagicMock(pad=PAD, __len__=lambda _: 135_359)))
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(203.9e6, rel=0.01)


@pytest.mark.parametrize("training", [True, False])
def test_outputs_equal_the_reference(training):
    network = small_network().double().train(training)
    reference = Reference(network.state_dict(), heads=4)
    expected = [
        reference.log_probs(ids, reference.encode(source)) for source, ids in zip(SOURCES, PREVIOUS, strict=True)
    ]
    assert_close(log_probs(network), torch.cat(expected), atol=1e-11, rtol=0)


def test_without_deepnorm_it_is_hugging_face_bart():
    from transformers import BartConfig, BartModel

    network = small_network(deepnorm=False).double()
    sizes = {"ffn_dim": 32, "attention_heads": 4}
    config = BartConfig(
        **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
        vocab_size=40, d_model=16, encoder_layers=2, decoder_layers=3, max_position_embeddings=32, dropout=0.0,
    )  # fmt: skip
    bart = BartModel(config).double()
    missing, _ = bart.load_state_dict(network.state_dict(), strict=False)
    assert all("embed_tokens" in name for name in missing)

    sources, previous = padded(SOURCES), padded(PREVIOUS)
    states = bart(sources, sources != PAD, previous).last_hidden_state[previous != PAD]
    ours, theirs = log_probs(network), (states @ bart.shared.weight.T).log_softmax(1)
    assert_close(ours, theirs, atol=1e-10, rtol=0)
    ours[:, 7].sum().backward()
    theirs[:, 7].sum().backward()
    gradients = gradients_by_name(network)
    for name, parameter in bart.named_parameters():
        assert_close(gradients[name], parameter.grad, atol=1e-9, rtol=0)


def test_padding_changes_nothing():
    network = small_network().double()
    alone = torch.cat([log_probs(network, [source], [ids]) for source, ids in zip(SOURCES, PREVIOUS, strict=True)])
    assert_close(log_probs(network), alone)
    assert_close(log_probs(network, left=True), alone)


@pytest.mark.parametrize("recompute", [False, True])
def test_classifying_skips_only_work_that_the_first_position_does_not_need(recompute):
    network, pairs = small_network(classes={"nli": 3}).double(), padded(SOURCES)
    network.encoder.checkpoint_activations = recompute
    short = network.classify("nli", pairs, torch.zeros_like(pairs))
    full = network.heads["nli"](network.encode(pairs).first_states())
    assert_close(short, full)
    weights = [network.shared.weight, *network.encoder.parameters()]
    assert_close(*(torch.autograd.grad(logits.square().sum(), weights) for logits in (short, full)))


@torch.no_grad()
def test_incremental_decoding_equals_a_full_pass_however_it_is_reordered():
    network = small_network().double().eval()
    sentence_of = torch.tensor([0, 0, 1, 1, 2, 2])
    decoding = IncrementalDecoding(network.decoder, network.encode(padded(SOURCES)), sentence_of)
    prefixes = torch.empty(6, 0, dtype=torch.long)
    # Within beams; twice between steps; a sentence dropped; beams of unequal size; one hypothesis left.
    for orders in ([], [[1, 1, 3, 2, 4, 4]], [[1, 0, 2, 3, 5, 4], [0, 1, 5, 4]], [[3, 0, 1]], [[0, 0, 1, 2]], [[1]]):
        for order in map(torch.tensor, orders):
            decoding.reorder(order)
            prefixes, sentence_of = prefixes[order], sentence_of[order]
        prefixes = torch.cat([prefixes, torch.randint(4, 40, (len(prefixes), 1))], 1)
        states, layout = network.decode(prefixes, network.encode(padded(SOURCES)[sentence_of]))
        assert_close(decoding.step(network.shared(prefixes[:, -1])), layout.pad(states)[:, -1])


def test_alpha_travels_with_the_weights():
    trained, plain = small_network(), small_network(deepnorm=False)
    assert not torch.allclose(log_probs(plain), log_probs(trained), atol=1e-2)
    plain.load_state_dict(trained.state_dict())
    assert torch.equal(log_probs(plain), log_probs(trained))


def test_activation_checkpointing_gives_the_same_gradients_under_dropout():
    gradients = []
    for recompute in (False, True):
        network = small_network(dropout=0.2, attention_dropout=0.1, activation_dropout=0.1)
        network.encoder.checkpoint_activations = network.decoder.checkpoint_activations = recompute
        log_probs(network)[:, 7].sum().backward()
        gradients.append(gradients_by_name(network))
    assert_close(*gradients)


def test_compiled_layers_share_one_graph_and_change_nothing():
    graphs = []
    plain, compiled = small_network(layers=(4, 4)), small_network(layers=(4, 4))
    for stack in compiled.stacks:
        stack.compile_layers(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    for sources, previous in ((SOURCES, PREVIOUS), (SOURCES[:2] * 3, PREVIOUS[1:] * 3)):
        for network in (plain, compiled):
            log_probs(network, sources, previous)[:, 7].sum().backward()
        assert_close(gradients_by_name(plain), gradients_by_name(compiled))
    assert len(graphs) == 2  # one for each stack, whatever the batch


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_dropout_keeps_its_rate_and_the_mean(rate):
    torch.manual_seed(0)
    x = torch.ones(999, 333, requires_grad=True)
    y = Dropout(rate)(x)
    y.sum().backward()
    assert (y == 0).float().mean().item() == pytest.approx(rate, abs=0.003)
    assert y.max().item() == pytest.approx(1 / (1 - rate))
    assert torch.equal(x.grad, y)
    assert not torch.equal(Dropout(rate)(x), y)
    assert Dropout(rate).eval()(x) is x
