"""The flags and the last step that all architectures share."""

from dataclasses import dataclass, replace
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag

ParentHead: Any = ChoiceEnum(["pointer", "pieces"])


@dataclass
class BuildConfig(FairseqDataclass):
    no_deepnorm: bool = flag(False, "alpha = beta = 1: a plain post-LayerNorm Transformer")
    parent_head: Optional[ParentHead] = flag(
        None, "pointer (the default) chooses among a sentence's pieces; the paper's has a class for each piece"
    )
    checkpoint_activations: bool = flag(False, "recompute each layer in the backward pass, to save memory")
    compile_layers: bool = flag(False, "torch.compile one layer and reuse it, for fewer kernel launches")
    cuda_graphs: bool = flag(False, "on a GPU, record one layer for each batch and replay it; for deep, narrow models")


def build_network(config: NetworkConfig, flags: BuildConfig, task: Any) -> Network:
    """With a head for each of the task's label sets."""
    if flags.cuda_graphs and flags.compile_layers:
        raise UserError("--cuda-graphs cannot record what --compile-layers compiles; drop one of them")
    classes = {head: len(labels) for head, labels in task.labels.items()}
    network = Network(replace(config, classes=classes, points_at_parents="parent" in classes and _points(flags, task)))
    for stack in network.stacks:
        stack.checkpoint_activations = flags.checkpoint_activations
        stack.cuda_graphs = flags.cuda_graphs
        if flags.compile_layers:
            stack.compile_layers()
    return network


def _points(flags: BuildConfig, task: Any) -> bool:
    if flags.parent_head is None and task.start and "parent" in task.start.labels:
        return task.start.config.points_at_parents
    return str(flags.parent_head) != "pieces"
