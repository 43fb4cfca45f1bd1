"""The network as a model that fairseq builds, trains, saves and restores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Optional

import torch
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.models import BaseFairseqModel
from torch import Tensor

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.nn.lora import is_adapted, load_unfrozen_weights, unfrozen_weights
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.text.tokenizer import Tokenizer

_VOCABULARY_KEY = "vocabulary/"
ParentHead: Any = ChoiceEnum(["pointer", "pieces"])


class NetworkModel(BaseFairseqModel):
    def __init__(self, network: Network, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.model = network  # so that the weights get BART's names: model.encoder.layers.0...
        self.tokenizer = tokenizer

    def forward(self, compute: Callable[[Network], Any]) -> Any:
        """Runs `compute` on the network, so that a criterion can use packed states inside data-parallel's wrapper."""
        return compute(self.model)

    def set_num_updates(self, num_updates: int) -> None:
        """Does nothing. fairseq's version would visit every module at every update."""

    def state_dict(self, *args: Any, prefix: str = "", **kwargs: Any) -> dict[str, Tensor]:
        # The trainer restores only weights, so the vocabulary's name is stored in a key, which averaging leaves alone.
        if is_adapted(self.model):
            state = kwargs.get("destination", {})
            state.update({f"{prefix}model.{name}": weight for name, weight in unfrozen_weights(self.model).items()})
        else:
            state = super().state_dict(*args, prefix=prefix, **kwargs)
        state[prefix + _VOCABULARY_KEY + self._vocabulary_name()] = torch.zeros(0)
        return state

    def load_state_dict(self, state_dict: dict[str, Tensor], strict: bool = True, **_: Any) -> Any:
        weights = {name: value for name, value in state_dict.items() if not name.startswith(_VOCABULARY_KEY)}
        for key in state_dict.keys() - weights.keys():
            self._check_vocabulary(key.removeprefix(_VOCABULARY_KEY))
        if is_adapted(self.model):
            return load_unfrozen_weights(self.model, {name.removeprefix("model."): w for name, w in weights.items()})
        try:
            return torch.nn.Module.load_state_dict(self, weights, strict)
        except RuntimeError as error:
            cause = str(error).split("\n")[1].strip()[:160]
            raise UserError(
                f"the checkpoint has another shape ({cause}); repeat its --arch and size flags, "
                "or take what fits with --init-from"
            ) from None

    def _vocabulary_name(self) -> str:
        return f"{self.tokenizer.fingerprint}/{','.join(self.tokenizer.languages)}"

    def _check_vocabulary(self, theirs: str) -> None:
        ours = self._vocabulary_name()
        if theirs == ours:
            return
        only_languages_differ = theirs.startswith(self.tokenizer.fingerprint)
        remedy = "start from it with --init-from" if only_languages_differ else "prepare with --vocab its data"
        raise UserError(f"the checkpoint's vocabulary, {theirs}, is not the data folder's, {ours}; {remedy}")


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
    """Builds the network, with a head for each of the task's label sets."""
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
