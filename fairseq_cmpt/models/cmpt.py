"""The network behind fairseq's model, encoder and incremental decoder interfaces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from fairseq.models import BaseFairseqModel, FairseqEncoder, FairseqIncrementalDecoder
from torch import Tensor

from fairseq_cmpt.data.dictionaries import TextDictionary
from fairseq_cmpt.nn.incremental import IncrementalDecoding
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.nn.stacks import Encoded
from fairseq_cmpt.support.errors import UserError

_VOCABULARY_KEY = "vocabulary/"


class EncoderOutput(NamedTuple):
    source: Encoded
    sentence_of: Tensor  # for each hypothesis


class CMPTModel(BaseFairseqModel):
    def __init__(self, network: Network, dictionary: TextDictionary) -> None:
        super().__init__()
        self.model = network  # so that the weights get BART's names: model.encoder.layers.0...
        self.vocabulary = dictionary.vocabulary
        self.encoder = EncoderAdapter(network, dictionary)
        self.decoder = DecoderAdapter(network, dictionary)

    def forward(self, compute: Callable[[Network], Any] | None = None, **net_input: Tensor) -> Any:
        """Logits for a batch, as stock criterions expect.

        Or `compute(network)`, which lets a criterion work on packed states inside data-parallel's wrapper.
        """
        if compute is not None:
            return compute(self.model)
        return self.decoder(net_input["prev_output_tokens"], self.encoder(net_input["src_tokens"]))

    def max_positions(self) -> tuple[int, int]:
        return self.model.config.encoder.max_positions, self.model.config.decoder.max_positions

    def max_decoder_positions(self) -> int:
        return self.model.config.decoder.max_positions

    def set_num_updates(self, num_updates: int) -> None:
        """Nothing here depends on it, and fairseq would visit every module at every update."""

    def state_dict(self, *args: Any, prefix: str = "", **kwargs: Any) -> dict[str, Tensor]:
        # The trainer restores only weights, so they name their vocabulary: in a key, which averaging leaves alone.
        state = super().state_dict(*args, prefix=prefix, **kwargs)
        state[prefix + _VOCABULARY_KEY + self._vocabulary_name()] = torch.zeros(0)
        return state

    def load_state_dict(self, state_dict: dict[str, Tensor], strict: bool = True, **_: Any) -> Any:
        weights = {name: value for name, value in state_dict.items() if not name.startswith(_VOCABULARY_KEY)}
        for key in state_dict.keys() - weights.keys():
            self._check_vocabulary(key.removeprefix(_VOCABULARY_KEY))
        try:
            return torch.nn.Module.load_state_dict(self, weights, strict)
        except RuntimeError as error:
            cause = str(error).split("\n")[1].strip()[:160]
            raise UserError(
                f"the checkpoint has another shape ({cause}); repeat its --arch and size flags, "
                "or take what fits with --init-from"
            ) from None

    def _vocabulary_name(self) -> str:
        return f"{self.vocabulary.fingerprint}/{','.join(self.vocabulary.languages)}"

    def _check_vocabulary(self, theirs: str) -> None:
        ours = self._vocabulary_name()
        if theirs == ours:
            return
        only_languages_differ = theirs.startswith(self.vocabulary.fingerprint)
        remedy = "start from it with --init-from" if only_languages_differ else "prepare with --vocab its data"
        raise UserError(f"the checkpoint's vocabulary, {theirs}, is not the data folder's, {ours}; {remedy}")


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
            return network.logits(layout.pad(states)), None
        if not incremental_state:
            incremental_state["decoding"] = IncrementalDecoding(network.decoder, *encoder_out)
        states = incremental_state["decoding"].step(network.shared(prev_output_tokens[:, -1]))
        return network.logits(states)[:, None], None

    def reorder_incremental_state(self, incremental_state: dict, new_order: Tensor) -> None:
        incremental_state["decoding"].reorder(new_order)
