"""Trains a deep stack on a GPU by recording one layer as CUDA graphs, and replaying them with each layer's weights.

It is for layers so narrow that Python launches their kernels more slowly than a GPU runs them. With so little to
record, every batch can have graphs of its own shape, and nothing is padded. As under activation checkpointing, only
each layer's input is kept, and the backward pass recomputes the rest.
"""

import gc
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, compress
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call


def replay_layers(layers: Sequence[nn.Module], x: Tensor, *arguments: Any) -> Tensor:
    """`x = layer(x, *arguments)` for each layer. They must be alike, and never read a value back from the GPU."""
    x = layers[0](x, *arguments)  # fills the layout's caches and starts cuBLAS, which a recording cannot do
    try:
        recording = _RecordedLayer(layers[0], x, arguments)
    except torch.OutOfMemoryError:
        recording = None
    if recording is None:  # retry, as torch cannot free its cached memory during a recording
        free_cached_memory()
        recording = _RecordedLayer(layers[0], x, arguments)
    weights = [list(layer.parameters()) for layer in layers[1:]]
    return _Replay.apply(recording, weights, x, *_tensors_in(arguments), *chain(*weights))


def free_cached_memory() -> None:
    """Frees torch's cached GPU memory and the graphs' pool, which otherwise stays as large as the largest batch."""
    recorder_of.cache_clear()
    gc.collect()
    torch.cuda.empty_cache()


class Recorder:
    """Records a GPU's graphs into one memory pool, so a replay's outputs must be copied before the next replay."""

    def __init__(self, device: torch.device) -> None:
        self.generator = torch.cuda.default_generators[device.index]
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._anchor = self.record(lambda: torch.zeros(1, device=device))  # keeps the pool alive

    def record(self, work: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
        """Records `work`. Returns a function that replays it, and the tensors that a replay fills."""
        # Not torch.cuda.graph, which waits for the GPU and empties the memory cache each time.
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)  # starting a recording resets the random offset that queued replays read
        with torch.cuda.stream(self._stream):
            graph.capture_begin(self._pool, capture_error_mode="relaxed")  # loaders and NCCL use CUDA meanwhile
            try:
                result = work()
            finally:
                graph.capture_end()
                usual.wait_stream(self._stream)
        return graph.replay, result


@cache
def recorder_of(device: torch.device) -> Recorder:
    return Recorder(device)


class _RecordedLayer:
    """A layer's forward and backward graphs, with the tensors that they read and fill."""

    def __init__(self, layer: nn.Module, x: Tensor, arguments: Sequence[Any]) -> None:
        recorder, names = recorder_of(x.device), [name for name, _ in layer.named_parameters()]
        self.generator = recorder.generator
        self.weights = [torch.empty_like(weight, requires_grad=weight.requires_grad) for weight in layer.parameters()]
        self.is_trained = [weight.requires_grad for weight in self.weights]
        self.x, self.x_gradient = torch.empty_like(x, requires_grad=True), torch.empty_like(x)
        # Kept, because a graph holds only addresses.
        self._arguments = [one.detach().requires_grad_() if isinstance(one, Tensor) else one for one in arguments]
        self.argument_gradients = list(map(torch.empty_like, _tensors_in(self._arguments)))

        weights = dict(zip(names, self.weights, strict=True))
        self.forward, output = recorder.record(lambda: functional_call(layer, weights, (self.x, *self._arguments)))
        with torch.autocast(x.device.type, enabled=False), torch.autograd.set_multithreading_enabled(False):
            self.backward, self.weight_gradients = recorder.record(lambda: self._differentiate(output))
        self.output = output.detach()

    def run(self, weights: list[Tensor], x: Tensor) -> None:
        torch._foreach_copy_(self.weights, weights)
        self.x.copy_(x)
        self.forward()

    def _differentiate(self, output: Tensor) -> list[Tensor]:
        """Takes `x_gradient` one layer back, adds to `argument_gradients`, and returns the trained weights'."""
        inputs = [self.x, *_tensors_in(self._arguments), *compress(self.weights, self.is_trained)]
        of_x, *others = torch.autograd.grad(output, inputs, self.x_gradient)
        self.x_gradient.copy_(of_x)
        for total in self.argument_gradients:
            total += others.pop(0)
        return [gradient.contiguous() for gradient in others]


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: _RecordedLayer, weights: list[list[Tensor]], x: Tensor, *_: Tensor) -> Tensor:
        ctx.layer, ctx.steps = layer, []
        for own in weights:
            ctx.steps.append((own, x, layer.generator.get_state()))
            layer.run(own, x)
            x = layer.output.clone()
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        layer, count = ctx.layer, len(ctx.steps)
        stacked = [one.new_empty(count, *one.shape).unbind() for one in layer.weight_gradients]
        layer.x_gradient.copy_(gradient)
        for total in layer.argument_gradients:
            total.zero_()
        latest_state = layer.generator.get_state()
        while ctx.steps:
            weights, x, state = ctx.steps.pop()
            layer.generator.set_state(state)  # so that dropout repeats the forward pass's masks
            layer.run(weights, x)
            layer.backward()
            torch._foreach_copy_([rows[len(ctx.steps)] for rows in stacked], layer.weight_gradients)
        layer.generator.set_state(latest_state)
        in_order = chain(*zip(*stacked, strict=True))
        of_weights = [next(in_order) if is_trained else None for is_trained in layer.is_trained * count]
        del ctx.layer
        return None, None, layer.x_gradient, *layer.argument_gradients, *of_weights


def _tensors_in(arguments: Sequence[Any]) -> list[Tensor]:
    return [one for one in arguments if isinstance(one, Tensor)]
