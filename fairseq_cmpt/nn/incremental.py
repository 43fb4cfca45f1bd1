"""Decoding one token at a time, for hypotheses that a search copies, reorders and drops."""

from typing import cast

import torch
from torch import Tensor

from fairseq_cmpt.nn.layers import DecoderLayer
from fairseq_cmpt.nn.stacks import Decoder, Encoded


class IncrementalDecoding:
    """What the decoder remembers between the steps of one search."""

    def __init__(self, decoder: Decoder, source: Encoded, sentence_of: Tensor) -> None:
        """`sentence_of` gives each hypothesis's source sentence."""
        self.decoder = decoder
        self.layers = cast(list[DecoderLayer], list(decoder.layers))
        self.steps = 0
        self._memory = [layer.encoder_attn.keys_and_values(*source) for layer in self.layers]
        self._bias = source.layout.attention_bias(False, self._memory[0][0].dtype)
        # A row of the memory serves a run of hypotheses, and all runs are equally long.
        self._row_of = sentence_of
        self._histories: list[Tensor] = []  # by layer, [steps, hypotheses, 2 * width]
        self._order = torch.arange(len(sentence_of), device=sentence_of.device)

    def reorder(self, order: Tensor) -> None:
        """Hypothesis i now continues what was hypothesis order[i]. Nothing is copied before the next step."""
        self._order, self._row_of = self._order[order], self._row_of[order]

    def step(self, embedded_tokens: Tensor) -> Tensor:
        """[hypotheses, width] -> [hypotheses, width]"""
        self._regroup_memory()
        self._grow_histories(embedded_tokens)
        x = self.decoder.embed(embedded_tokens, self._order.new_full((1,), self.steps))
        for layer, history, (key, value) in zip(self.layers, self._histories, self._memory, strict=True):
            x = layer.step(x, self.decoder.alpha, history, key, value, self._bias)
        self.steps += 1
        return x

    def _regroup_memory(self) -> None:
        rows, run_lengths = self._row_of.unique_consecutive(return_counts=True)
        if (run_lengths != run_lengths[0]).any():
            rows = self._row_of
        in_order = torch.arange(len(rows), device=rows.device)
        if len(rows) != len(self._bias) or not torch.equal(rows, in_order):
            self._memory = [(key[rows], value[rows]) for key, value in self._memory]
            self._bias = self._bias[rows]
        self._row_of = in_order.repeat_interleave(len(self._row_of) // len(rows))

    def _grow_histories(self, x: Tensor) -> None:
        """Reorders the past and makes room for this step, in one copy."""
        shape = (self.steps + 1, len(x), 2 * x.shape[1])
        for index in range(len(self.layers)):
            grown = self._bias.new_empty(shape)
            if self.steps:
                torch.index_select(self._histories[index], 1, self._order, out=grown[:-1])
            self._histories[index : index + 1] = [grown]
        self._order = torch.arange(len(x), device=x.device)
