"""fairseq's generator under the rules of `translation/search.py`, for fairseq's commands and for a GPU."""

from math import inf
from typing import Any

import torch
from fairseq.ngram_repeat_block import NGramRepeatBlock
from fairseq.search import BeamSearch, Search
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor, nn

from fairseq_cmpt.models.cmpt import CMPTModel

_BLOCK = 64


class Generator(SequenceGenerator):
    """fairseq's generator, limited to a shortlist of pieces, and searching on until the best hypothesis has ended."""

    search: Search
    min_len: int
    repeat_ngram_blocker: nn.Module | None

    def __init__(self, models: list[CMPTModel], dictionary: Any, **options: Any) -> None:
        super().__init__(models, dictionary, **options | {"unk_penalty": inf})
        self._min_text_length = self.min_len
        self.repeat_ngram_blocker = _Renormalising(self.repeat_ngram_blocker)
        if type(self.search) is BeamSearch:
            self.search = BlockwiseBeamSearch(dictionary)

    def search_as_stock(self) -> None:
        """Switches to fairseq's own search: no renormalising over the allowed pieces, and its usual stopping rule."""
        if isinstance(self.repeat_ngram_blocker, _Renormalising):
            self.repeat_ngram_blocker = self.repeat_ngram_blocker.blocker
        if isinstance(self.search, BlockwiseBeamSearch):
            self.search = BeamSearch(self.tgt_dict)

    def block_repeats(self, size: int) -> None:
        """Blocks repeated n-grams of this size in later searches. 0 turns blocking off."""
        blocker = NGramRepeatBlock(size) if size else None
        shares_out = isinstance(self.repeat_ngram_blocker, _Renormalising)
        self.repeat_ngram_blocker = _Renormalising(blocker) if shares_out else blocker

    def limit_to(self, writable: Tensor, max_length: int, forced: int) -> None:
        """Sets the allowed ids and the maximum length for the next batch. The `forced` ids do not count as length."""
        is_suppressed = torch.ones(self.vocab_size, dtype=torch.bool, device=writable.device)
        is_suppressed[writable], is_suppressed[self.tgt_dict.tokenizer.banned_ids] = False, True
        self.token_indices_to_suppress = is_suppressed.nonzero().squeeze(1)
        self.min_len = self._min_text_length + forced
        self.max_len_a, self.max_len_b = 0, max(max_length + forced, self.min_len)

    def _generate(self, *arguments: Any, **options: Any) -> Any:
        self._best_has_ended: set[int] = set()
        return super()._generate(*arguments, **options)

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

        fairseq stops when `beam` hypotheses have ended. Beside one confident hypothesis, the poor ones end first, so it
        would return a truncated translation. We go on until the best candidate of some step has ended too.
        """
        if not isinstance(self.search, BlockwiseBeamSearch):
            return super().finalize_hypos(step, ending, totals, tokens, scores, finalized, finished, beam, *rest)
        written, running = tokens[ending, 1 : step + 2], scores[ending, : step + 1]
        written[:, step], running[:, step] = self.eos, totals
        by_position = running.diff(dim=1, prepend=running.new_zeros(len(running), 1))

        sentence_of = [sentence for sentence, is_done in enumerate(finished) if not is_done]
        rows = (ending // beam).tolist()
        for row, ids, score, positional in zip(rows, written, totals.cpu(), by_position, strict=True):
            hypothesis = {"tokens": ids, "score": score, "positional_scores": positional, "alignment": None}
            finalized[sentence_of[row]].append(hypothesis)

        done, best_ends, steps_left = [], self.search.best_ends.tolist(), rest[-1] - step
        for row in sorted(set(rows)):
            found = finalized[sentence_of[row]]
            if best_ends[row]:
                self._best_has_ended.add(sentence_of[row])
            found[:] = sorted(found, key=lambda hypothesis: -float(hypothesis["score"]))[:beam]
            # fairseq takes one more step to end the hypotheses at the length limit, and they must compete too.
            if not steps_left or (steps_left > 1 and len(found) == beam and sentence_of[row] in self._best_has_ended):
                finished[sentence_of[row]] = True
                done.append(row)
        return done


class _Renormalising(nn.Module):
    """Renormalises over the allowed pieces. It wraps the repeat blocker, fairseq's last hook before it chooses."""

    def __init__(self, blocker: nn.Module | None) -> None:
        super().__init__()
        self.blocker = blocker

    def forward(self, tokens: Tensor, lprobs: Tensor, *rest: int) -> Tensor:
        lprobs = lprobs if self.blocker is None else self.blocker(tokens, lprobs, *rest)
        return lprobs.log_softmax(1).nan_to_num_(-inf, neginf=-inf)


class BlockwiseBeamSearch(BeamSearch):
    """A faster beam search with the same result: the top k candidates lie in the k blocks with the best maxima."""

    best_ends: Tensor  # for each sentence, whether the last step's best candidate was </s>

    def step(self, step: int, lprobs: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
        totals, ids, parents = self._candidates(step, lprobs, scores)
        self.best_ends = ids[:, 0] == self.eos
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
