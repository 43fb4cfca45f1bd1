"""Replayed layers, with a stand-in for CUDA graphs. It also fails on a layer that a GPU could not record."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fairseq_cmpt.nn import cuda_graphs
from fairseq_cmpt.nn.kernels import library
from fairseq_cmpt.nn.packing import Packing
from helpers import PAD, PREVIOUS, SOURCES, padded, small_network

READ_BACK = (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.nonzero.default)


class Graph(TorchDispatchMode):
    """Replays operations on the very tensors that they were recorded with."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation not in READ_BACK
        self.calls.append((operation, args, kwargs or {}, result := operation(*args, **kwargs or {})))
        return result

    def replay(self):
        for operation, args, kwargs, result in self.calls:
            for old, new in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


class Recorder:
    generator = torch.default_generator

    def record(self, work):
        with torch.random.fork_rng([]), Graph() as graph:
            return graph.replay, work()


def in_turn(layers, x, *arguments):
    for layer in layers:
        x = layer(x, *arguments)
    return x


@pytest.mark.parametrize("frozen", ["nothing", "fc1"])
def test_replayed_layers_give_the_same_gradients_and_leave_the_same_random_state(monkeypatch, frozen):
    monkeypatch.setattr(cuda_graphs, "recorder_of", lambda _: Recorder())
    # As on a GPU: torch's own dropout, and none of our compiled kernels.
    monkeypatch.setattr(library, "library", lambda: None)

    def gradients(run):
        network = small_network((4, 4), dropout=0.2, attention_dropout=0.2)
        for name, weight in network.named_parameters():
            weight.requires_grad_(frozen not in name)
        source = []
        for stack, tokens in zip(network.stacks, map(padded, (SOURCES, PREVIOUS)), strict=True):
            layout = Packing(tokens != PAD)
            source = [run(list(stack.layers), network.shared(layout.pack(tokens)), 1.5, layout, *source), layout]
        source[0].sin().sum().backward()
        return {name: weight.grad for name, weight in network.named_parameters()}, torch.rand(3)

    assert_close(gradients(cuda_graphs.replay_layers), gradients(in_turn))
