"""Runs out of memory on over 30 sentences, in the backward pass, when some gradients are already summed."""

import torch

from fairseq_cmpt.nn.network import Network

encode = Network.encode


def run_out(_gradient):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def encode_few(network, tokens):
    encoded = encode(network, tokens)
    if len(tokens) > 30:
        encoded.states.register_hook(run_out)
    return encoded


Network.encode = encode_few
