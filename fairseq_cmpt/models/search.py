"""The generator of every search: in fairseq's commands, in validation and in `load`."""

from math import inf
from typing import Any

import torch
from fairseq.search import BeamSearch, Search
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor

from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.text.tokenizer import Tokenizer

_BLOCK = 64


class Generator(SequenceGenerator):
    """fairseq's, but it never writes one of the vocabulary's banned ids, and it lets the best hypothesis end."""

    search: Search

    def __init__(self, models: list[CMPTModel], dictionary: Any, **options: Any) -> None:
        tokenizer: Tokenizer = dictionary.tokenizer
        # `tokens_to_suppress` cannot name <unk>.
        banned = [tokenizer.symbols[index] for index in tokenizer.banned_ids if index != tokenizer.unk]
        super().__init__(models, dictionary, **options | {"unk_penalty": inf, "tokens_to_suppress": banned})
        if type(self.search) is BeamSearch:
            self.search = BlockwiseBeamSearch(dictionary)

    def finalize_hypos(
        self,
        step: int,
        ending: Tensor,
        totals: Tensor,
        tokens: Tensor,
        scores: Tensor,
        finalized: list[list[dict[str, Any]]],
        finished: list[bool],
        beam: int,
        *rest: Any,
    ) -> list[int]:
        """Stores the hypotheses that end here, and returns the batch rows of the sentences that are now done.

        fairseq stops at the first `beam` that end. Beside one confident hypothesis the rest of the beam is junk that
        ends early, so it would return a stump. We go on while an open hypothesis beats the best finished one.
        """
        if not isinstance(self.search, BlockwiseBeamSearch):
            return super().finalize_hypos(step, ending, totals, tokens, scores, finalized, finished, beam, *rest)
        length = (step + 1) ** self.len_penalty if self.normalize_scores else 1
        written, running = tokens[ending, 1 : step + 2], scores[ending, : step + 1]
        written[:, step], running[:, step] = self.eos, totals
        by_position = running.diff(dim=1, prepend=running.new_zeros(len(running), 1))

        sentence_of = [sentence for sentence, is_done in enumerate(finished) if not is_done]
        rows = (ending // beam).tolist()
        for row, ids, score, positional in zip(rows, written, (totals / length).cpu(), by_position, strict=True):
            hypothesis = {"tokens": ids, "score": score, "positional_scores": positional, "alignment": None}
            finalized[sentence_of[row]].append(hypothesis)

        done, best_open, is_last_step = [], (self.search.best_open / length).tolist(), step == rest[-1]
        for row in sorted(set(rows)):
            found = finalized[sentence_of[row]]
            found[:] = sorted(found, key=lambda hypothesis: -float(hypothesis["score"]))[:beam]
            if is_last_step or (len(found) == beam and float(found[0]["score"]) >= best_open[row]):
                finished[sentence_of[row]] = True
                done.append(row)
        return done


class BlockwiseBeamSearch(BeamSearch):
    """The same candidates, sooner: the k best lie in the k blocks with the best maxima, and maxima are cheap."""

    best_open: Tensor  # of each sentence, the last step's best total that did not end

    def step(self, step: int, lprobs: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
        totals, ids, parents = self._candidates(step, lprobs, scores)
        self.best_open = totals.masked_fill(ids == self.eos, -inf).amax(1)
        return totals, ids, parents

    def _candidates(self, step: int, lprobs: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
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
