"""The translating part of `nn.network.Network` in NumPy, for inference alone. Tests hold the two equal."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.translation.operations import Linear, Norm, Operations

_HIDDEN = np.float32(-1e30)  # the attention bias of a key that must not be seen
_COST_OF_PACKING = 16  # over the width, it is the share of padding that costs as much
_SPARE_STEPS = 6  # the history grows by room for this many at a time


class Sublayer(NamedTuple):
    """Attention or the feed-forward block, by what comes before and after its middle."""

    first: Linear
    last: Linear
    norm: Norm


class Stack:
    """The encoder or the decoder. Each list has an entry for each layer, and each method overwrites its `x`."""

    def __init__(
        self, config: NetworkConfig, weights: Mapping[str, ndarray], name: str, operations: Operations
    ) -> None:
        shape = config.stacks[name]

        def linear(*parts: str) -> Linear:
            """Of projections side by side. Queries come scaled."""
            pairs = [[weights[f"{part}.weight"], weights[f"{part}.bias"]] for part in parts]
            if parts[0].endswith("q_proj"):
                pairs[0] = [array * (config.width // shape.heads) ** -0.5 for array in pairs[0]]
            return operations.linear(*pairs[0] if len(parts) == 1 else map(np.concatenate, zip(*pairs, strict=True)))

        def norm(prefix: str) -> Norm:
            return Norm(weights[f"{prefix}.weight"], weights[f"{prefix}.bias"], config.epsilon)

        def attention(prefix: str, projections: str) -> Sublayer:
            first = linear(*(f"{prefix}.{part}_proj" for part in projections))
            return Sublayer(first, linear(f"{prefix}.out_proj"), norm(f"{prefix}_layer_norm"))

        layers = [f"{name}.layers.{index}" for index in range(shape.layers)]
        crossing = [f"{layer}.encoder_attn" for layer in layers if name == "decoder"]
        self.operations, self.heads, self.alpha = operations, shape.heads, float(weights[f"{name}.alpha"])
        self.positions = weights[f"{name}.embed_positions.weight"][config.position_offset :]
        self.embedding = weights["shared.weight" if name == "encoder" else config.target_table]
        self.embedding_scale, self.activate = config.embedding_scale, getattr(operations, config.activation)
        self.embedding_norm = norm(f"{name}.layernorm_embedding") if config.embedding_norm else None
        self.final_norm = norm(f"{name}.layer_norm") if shape.pre_norm else None
        self.self_attention = [attention(f"{layer}.self_attn", "qkv") for layer in layers]
        self.cross_attention = [attention(prefix, "q") for prefix in crossing]
        self.source_projections = [linear(f"{prefix}.k_proj", f"{prefix}.v_proj") for prefix in crossing]
        self.feed_forward = [
            Sublayer(linear(f"{layer}.fc1"), linear(f"{layer}.fc2"), norm(f"{layer}.final_layer_norm"))
            for layer in layers
        ]

    def embed(self, embedded_tokens: ndarray, positions: ndarray) -> ndarray:
        x, positions = embedded_tokens, self.positions[positions]
        if self.embedding_norm is None:
            return x * self.embedding_scale + positions
        return self.operations.add_and_normalise(x, self.embedding_scale, positions, self.embedding_norm)

    def begin(self, sublayer: Sublayer, x: ndarray) -> ndarray:
        """The sublayer's first product. It leaves `x` as it is."""
        return sublayer.first(x if self.final_norm is None else self._normalised(x, sublayer.norm))

    def end(self, x: ndarray) -> ndarray:
        return x if self.final_norm is None else self._normalised(x, self.final_norm)

    def attend(self, sublayer: Sublayer, x: ndarray, queries: ndarray, memory: ndarray, bias: ndarray) -> ndarray:
        return self.finish(sublayer, x, self.operations.attend(queries, memory, bias, self.heads))

    def feed(self, sublayer: Sublayer, x: ndarray) -> ndarray:
        return self.finish(sublayer, x, self.activate(self.begin(sublayer, x)))

    def finish(self, sublayer: Sublayer, x: ndarray, middle: ndarray) -> ndarray:
        if self.final_norm is not None:
            return np.add(x, sublayer.last(middle), out=x)
        return self.operations.add_and_normalise(x, self.alpha, sublayer.last(middle), sublayer.norm)

    def _normalised(self, x: ndarray, norm: Norm) -> ndarray:
        return self.operations.add_and_normalise(np.zeros_like(x), 0, x, norm)


class NumpyNetwork:
    def __init__(self, config: NetworkConfig, weights: Mapping[str, ndarray], operations: Operations) -> None:
        """`weights` is a `Network`'s state dict, in float32."""
        self.config, self.operations = config, operations
        self._output_weight, self._output_bias = weights[config.output_table], weights.get("output_bias")
        self._token_type = weights["token_types.weight"][0] if config.token_types else 0
        self.encoder, self.decoder = (Stack(config, weights, name, operations) for name in ("encoder", "decoder"))

    def output_layer(self, ids: ndarray) -> Linear:
        """From the decoder's states to the logits of these ids."""
        bias = None if self._output_bias is None else self._output_bias[ids]
        return self.operations.linear(self._output_weight[ids], bias)

    def start_decoding(self, batches: list[list[list[int]]]) -> "Decoding":
        """Encodes each batch of framed sources by itself, with little padding, to decode them all together."""
        lengths = np.array([len(ids) for sources in batches for ids in sources])
        shape = len(lengths), lengths.max(), 2 * self.config.width
        memories, first = [np.zeros(shape, np.float32) for _ in self.decoder.source_projections], 0
        for sources in batches:
            rows = slice(first, first := first + len(sources))
            packing = _Packing(lengths[rows], self.config.width)
            states = self._encode(sources, packing)
            for memory, project in zip(memories, self.decoder.source_projections, strict=True):
                memory[rows, : packing.length] = packing.padded(project(states)).reshape(len(sources), -1, shape[2])
        return Decoding(self, memories, _padding_bias(lengths))

    def _encode(self, sources: list[list[int]], packing: "_Packing") -> ndarray:
        stack, width, length = self.encoder, self.config.width, packing.length
        tokens = np.array([ids + [self.config.pad] * (length - len(ids)) for ids in sources]).ravel()
        tokens, positions = packing.packed(tokens), packing.packed(np.arange(len(tokens)) % length)
        x = stack.embed(stack.embedding[tokens] + self._token_type, positions)
        bias = _padding_bias(packing.lengths).repeat(length, 1)
        for attention, feed_forward in zip(stack.self_attention, stack.feed_forward, strict=True):
            projected = packing.padded(stack.begin(attention, x))
            memory = projected[:, width:].reshape(len(sources), length, -1)
            context = self.operations.attend(projected[:, :width], memory, bias, stack.heads)
            x = stack.feed(feed_forward, stack.finish(attention, x, packing.packed(context)))
        return stack.end(x)


class _Packing:
    """Keeps a batch's padding out of the encoder's products, where that saves more than moving the rows costs."""

    def __init__(self, lengths: ndarray, width: int) -> None:
        self.lengths, self.length = lengths, lengths.max()
        self._is_token = (np.arange(self.length) < lengths[:, None]).ravel()
        self._is_worth_it = 1 - self._is_token.mean() > _COST_OF_PACKING / width
        self._rows = self._is_token.cumsum() - 1  # the padding repeats its sentence's last token

    def packed(self, padded: ndarray) -> ndarray:
        return padded[self._is_token] if self._is_worth_it else padded

    def padded(self, packed: ndarray) -> ndarray:
        """[sentences * length, ...]"""
        return packed.take(self._rows, 0) if self._is_worth_it else packed


def _padding_bias(lengths: ndarray) -> ndarray:
    """[longest, sentences]"""
    return np.where(np.arange(lengths.max())[:, None] < lengths, np.float32(0), _HIDDEN)


class Decoding:
    """What the decoder remembers between the steps of one search, kept as in `nn.incremental.IncrementalDecoding`.

    Each sentence has one row of keys and values, and a bias shows each of its hypotheses only its own ancestors.
    """

    def __init__(self, network: NumpyNetwork, sources: list[ndarray], source_bias: ndarray) -> None:
        self._network, self._steps = network, 0
        self._sources, self._histories = sources, [memory[:, :0] for memory in sources]  # by layer
        self._source_bias = source_bias  # [source length, sentences]
        self._ancestors = source_bias[:0]  # [slots in use, hypotheses]

    def step(self, tokens: ndarray) -> ndarray:
        """From each hypothesis's newest token, [sentences, group], to the decoder's states, [hypotheses, width]."""
        stack, width, (rows, group) = self._network.decoder, self._network.config.width, tokens.shape
        if len(self._ancestors) + group > self._histories[0].shape[1]:
            self._make_room(rows, group)
        own_slot = np.where(np.arange(rows * group) % group == np.arange(group)[:, None], np.float32(0), _HIDDEN)
        self._ancestors = np.concatenate([self._ancestors, own_slot])
        slots, source_bias = len(self._ancestors), self._source_bias.repeat(group, 1)

        x = stack.embed(stack.embedding[tokens.ravel()], np.full(tokens.size, self._steps))
        for attention, cross, feed_forward, history, source in zip(
            stack.self_attention, stack.cross_attention, stack.feed_forward, self._histories, self._sources, strict=True
        ):
            projected = stack.begin(attention, x)
            history[:, slots - group : slots] = projected[:, width:].reshape(rows, group, -1)
            x = stack.attend(attention, x, projected[:, :width], history[:, :slots], self._ancestors)
            x = stack.attend(cross, x, stack.begin(cross, x), source, source_bias)
            x = stack.feed(feed_forward, x)
        self._steps += 1
        return stack.end(x)

    def go_on(self, rows: ndarray, parents: ndarray) -> None:
        """Keeps these sentences, in this order. `parents`, [len(rows), group], numbers the last step's hypotheses."""
        self._ancestors = self._ancestors.take(parents.ravel(), 1)
        moved = np.flatnonzero(rows != np.arange(len(rows)))
        if len(moved) or len(rows) < len(self._sources[0]):
            for memories in (self._sources, self._histories):
                for layer, memory in enumerate(memories):
                    memory[moved] = memory[rows[moved]]
                    memories[layer] = memory[: len(rows)]
            self._source_bias = self._source_bias[:, rows]

    def _make_room(self, rows: int, group: int) -> None:
        """Also drops the slots that no hypothesis descends from, which are most."""
        ancestors, each_row = self._ancestors.reshape(len(self._ancestors), rows, group), np.arange(rows)
        is_dead = ancestors.max(2) < 0
        kept = is_dead.argsort(0, kind="stable")[: len(is_dead) - is_dead.sum(0).min()]  # [slots, rows]
        self._ancestors = ancestors[kept, each_row].reshape(len(kept), rows * group)
        for layer, old in enumerate(self._histories):
            self._histories[layer] = np.empty((rows, len(kept) + _SPARE_STEPS * group, old.shape[2]), np.float32)
            self._histories[layer][:, : len(kept)] = old[each_row[:, None], kept.T]
