"""The flags and the last step that all architectures share."""

from dataclasses import dataclass, replace
from typing import Any

from fairseq.dataclass import FairseqDataclass

from fairseq_cmpt.models.flags import flag
from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError


@dataclass
class BuildConfig(FairseqDataclass):
    no_deepnorm: bool = flag(False, "alpha = beta = 1: a plain post-LayerNorm Transformer")
    checkpoint_activations: bool = flag(False, "recompute each layer in the backward pass, to save memory")
    compile_layers: bool = flag(False, "torch.compile one layer and reuse it, for fewer kernel launches")
    cuda_graphs: bool = flag(False, "on a GPU, record one layer for each batch and replay it; for deep, narrow models")


def build_network(config: NetworkConfig, flags: BuildConfig, task: Any) -> Network:
    """With a head for each of the task's label sets."""
    if flags.cuda_graphs and flags.compile_layers:
        raise UserError("--cuda-graphs cannot record what --compile-layers compiles; drop one of them")
    network = Network(replace(config, classes={head: len(labels) for head, labels in task.labels.items()}))
    for stack in network.stacks:
        stack.checkpoint_activations = flags.checkpoint_activations
        stack.cuda_graphs = flags.cuda_graphs
        if flags.compile_layers:
            stack.compile_layers()
    return network
