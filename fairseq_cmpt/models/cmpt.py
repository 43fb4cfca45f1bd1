"""The network behind fairseq's model, encoder and incremental decoder interfaces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from fairseq.models import BaseFairseqModel, FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor

from fairseq_cmpt.models.dictionaries import TextDictionary
from fairseq_cmpt.nn.incremental import IncrementalDecoding
from fairseq_cmpt.nn.lora import is_adapted, load_unfrozen_weights, unfrozen_weights
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.stacks import Encoded
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

_VOCABULARY_KEY = "vocabulary/"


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


class EncoderOutput(NamedTuple):
    source: Encoded
    sentence_of: Tensor  # the source sentence of each hypothesis


class CMPTModel(NetworkModel):
    def __init__(self, network: Network, dictionary: TextDictionary) -> None:
        super().__init__(network, dictionary.tokenizer)
        self.encoder = EncoderAdapter(network, dictionary)
        self.decoder = DecoderAdapter(network, dictionary)

    def forward(self, compute: Callable[[Network], Any] | None = None, **net_input: Tensor) -> Any:
        """Runs `compute` on the network, or without it returns a batch's logits, as stock criterions expect."""
        if compute is not None:
            return super().forward(compute)
        return self.decoder(net_input["prev_output_tokens"], self.encoder(net_input["src_tokens"]))

    def max_positions(self) -> tuple[int, int]:
        return self.model.config.encoder.max_positions, self.model.config.decoder.max_positions

    def max_decoder_positions(self) -> int:
        return self.model.config.decoder.max_positions


class EncoderAdapter(FairseqEncoder):
    def __init__(self, network: Network, dictionary: TextDictionary) -> None:
        super().__init__(dictionary)
        self.__dict__["network"] = network  # not as a submodule, which would store its weights again

    def forward(self, src_tokens: Tensor, **_: Any) -> EncoderOutput:
        return EncoderOutput(self.network.encode(src_tokens), torch.arange(len(src_tokens)).to(src_tokens))

    def reorder_encoder_out(self, encoder_out: EncoderOutput, new_order: Tensor) -> EncoderOutput:
        return EncoderOutput(encoder_out.source, encoder_out.sentence_of[new_order])


class DecoderAdapter(FairseqIncrementalDecoder):
    def __init__(self, network: Network, dictionary: TextDictionary) -> None:
        super().__init__(dictionary)
        self.__dict__["network"] = network

    def forward(
        self, prev_output_tokens: Tensor, encoder_out: EncoderOutput, incremental_state: dict | None = None
    ) -> tuple[Tensor, None]:
        """Logits: [sentences, length, vocabulary], or of the newest position alone during a search."""
        network: Network = self.network
        if incremental_state is None:
            states, layout = network.decode(prev_output_tokens, encoder_out.source)
            return self._logits(layout.pad(states)), None
        if not incremental_state:
            incremental_state["decoding"] = IncrementalDecoding(network.decoder, *encoder_out)
        states = incremental_state["decoding"].step(network.decoder_embedding(prev_output_tokens[:, -1]))
        return self._logits(states)[:, None], None

    def _logits(self, states: Tensor) -> Tensor:
        """Returns the logits, with -inf for the pieces that only an imported model's source vocabulary had."""
        logits = self.network.logits(states)
        if unwritten := self.dictionary.tokenizer.unwritten:
            logits[..., list(unwritten)] = -torch.inf
        return logits

    def reorder_incremental_state(self, incremental_state: dict, new_order: Tensor) -> None:
        incremental_state["decoding"].reorder(new_order)
