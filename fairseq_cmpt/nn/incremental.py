"""Decoding one token at a time, for hypotheses that a search copies, reorders and drops."""

from typing import cast

import torch
from torch import Tensor

from fairseq_cmpt.nn.layers import DecoderLayer
from fairseq_cmpt.nn.stacks import Decoder, Encoded

_STEPS_OF_ROOM = 16


class IncrementalDecoding:
    """The decoder's cache of keys and values between the steps of one search.

    A sentence's hypotheses form a group, which shares one row of keys and values: of the source, and of every token
    that any of them wrote. A mask shows each hypothesis only its own ancestors, so reordering a beam moves the mask
    and nothing else.
    """

    def __init__(self, decoder: Decoder, source: Encoded, sentence_of: Tensor) -> None:
        """`sentence_of` gives each hypothesis's source sentence."""
        self.decoder = decoder
        self.layers = cast(list[DecoderLayer], list(decoder.layers))
        self.steps = 0
        self._row_of = sentence_of
        # Both are by layer, [2, rows, heads, slots, head width]: keys, then values.
        self._sources = [torch.stack(layer.encoder_attn.keys_and_values(*source)) for layer in self.layers]
        self._histories = [memory[:, :, :, :0] for memory in self._sources]
        self._source_bias = source.layout.attention_bias(False, self._sources[0].dtype)
        self._ancestors = self._source_bias.new_empty(len(sentence_of), 0)  # a bias: [hypotheses, slots in use]

    def reorder(self, order: Tensor) -> None:
        """Hypothesis i now continues what was hypothesis order[i]."""
        self._row_of, self._ancestors = self._row_of[order], self._ancestors[order]

    def step(self, embedded_tokens: Tensor) -> Tensor:
        """[hypotheses, width] -> [hypotheses, width]"""
        rows = self._regroup()
        group = len(embedded_tokens) // rows
        own_slot = self._ancestors.new_full((group, group), -torch.inf).fill_diagonal_(0)
        self._ancestors = torch.cat([self._ancestors, own_slot.repeat(rows, 1)], 1)
        slots = self._ancestors.shape[1]
        if slots > self._histories[0].shape[3]:
            self._histories = [torch.nn.functional.pad(h, (0, 0, 0, _STEPS_OF_ROOM * group)) for h in self._histories]

        bias = self._ancestors.view(rows, 1, group, slots)
        x = self.decoder.embed(embedded_tokens, self._row_of.new_full((1,), self.steps))
        for layer, history, source in zip(self.layers, self._histories, self._sources, strict=True):
            x = layer.step(x, self.decoder.alpha, history[:, :, :, :slots], bias, source, self._source_bias)
        self.steps += 1
        return self.decoder.layer_norm(x)

    def _regroup(self) -> int:
        """Gives each group of hypotheses a cache row, and counts the rows. Groups must be of equal size."""
        rows, run_lengths = self._row_of.unique_consecutive(return_counts=True)
        if (run_lengths != run_lengths[0]).any():
            rows = self._row_of
        in_order = torch.arange(len(rows), device=rows.device)
        if len(rows) != len(self._source_bias) or not torch.equal(rows, in_order):
            self._sources = [memory.index_select(1, rows) for memory in self._sources]
            self._histories = [memory.index_select(1, rows) for memory in self._histories]
            self._source_bias = self._source_bias[rows]
        self._row_of = in_order.repeat_interleave(len(self._row_of) // len(rows))
        return len(rows)
