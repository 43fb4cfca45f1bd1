"""The generator of every search: in fairseq's commands, in validation and in `load`."""

from math import inf
from typing import Any

import torch
from fairseq.search import BeamSearch, Search
from fairseq.sequence_generator import SequenceGenerator

from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.text.vocabulary import UNK, Vocabulary

_BLOCK = 64


class Generator(SequenceGenerator):
    """fairseq's, but it never writes one of the vocabulary's banned ids."""

    search: Search

    def __init__(self, models: list[CMPTModel], dictionary: Any, **options: Any) -> None:
        vocabulary: Vocabulary = dictionary.vocabulary
        # `tokens_to_suppress` cannot name <unk>.
        banned = [vocabulary.symbols[index] for index in vocabulary.banned_ids if index != UNK]
        super().__init__(models, dictionary, **options | {"unk_penalty": inf, "tokens_to_suppress": banned})
        if type(self.search) is BeamSearch:
            self.search = BlockwiseBeamSearch(dictionary)


class BlockwiseBeamSearch(BeamSearch):
    """The same candidates, sooner: the k best lie in the k blocks with the best maxima, and maxima are cheap."""

    def step(
        self, step: int, lprobs: torch.Tensor, scores: torch.Tensor, *_: Any
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        sentences, beam, pieces = lprobs.shape
        wanted, blocks = 2 * beam, -(-pieces // _BLOCK)
        if blocks <= wanted:
            return super().step(step, lprobs, scores)
        # At the first step all of a sentence's hypotheses are the same one.
        so_far = scores[:, :, step - 1] if step else lprobs.new_zeros(sentences, 1)
        whole, rest = lprobs[:, : so_far.shape[1]].tensor_split([(blocks - 1) * _BLOCK], dim=2)
        maxima = torch.cat([whole.unflatten(2, (-1, _BLOCK)).amax(3), rest.amax(2, keepdim=True)], 2)
        chosen = (maxima + so_far[:, :, None]).flatten(1).topk(wanted).indices

        parents = (chosen // blocks).repeat_interleave(_BLOCK, 1)
        ids = (chosen[:, :, None] % blocks * _BLOCK + torch.arange(_BLOCK, device=chosen.device)).flatten(1)
        beyond_the_end, ids = ids >= pieces, ids.clamp(max=pieces - 1)
        totals = lprobs.flatten(1).gather(1, parents * pieces + ids) + so_far.gather(1, parents)
        best, places = totals.masked_fill_(beyond_the_end, -inf).topk(wanted)
        return best, ids.gather(1, places), parents.gather(1, places)
