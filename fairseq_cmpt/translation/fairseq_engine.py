"""Searches with fairseq's generator, on our own incremental decoder."""

from collections.abc import Sequence
from typing import Any

import torch
from fairseq.search import Sampling

from fairseq_cmpt.data.dictionaries import TextDictionary
from fairseq_cmpt.data.padding import padded
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.search import Generator
from fairseq_cmpt.nn.hardware import chosen_device
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions

_BATCH_HYPOTHESES = {"cpu": 320, "cuda": 2560}


class FairseqEngine:
    def __init__(self, models: Sequence[CMPTModel]) -> None:
        """Several models are an ensemble."""
        self.models, self.tokenizer = list(models), models[0].tokenizer
        self.device = models[0].model.shared.weight.device
        self.batch_hypotheses = _BATCH_HYPOTHESES[self.device.type]

    @classmethod
    def of(cls, stored: StoredModel, device: str | None = None) -> "FairseqEngine":
        dictionary = TextDictionary(stored.card.translating_tokenizer())
        return cls([CMPTModel(stored.network().to(chosen_device(device)), dictionary)])

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        generator = self.generator(options)
        return [found[: options.nbest] for batch in batches for found in self._search(generator, batch)]

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def generator(self, options: SearchOptions) -> Generator:
        dictionary = self.models[0].decoder.dictionary
        top_k = min(options.top_k, len(dictionary)) or -1
        sampling = Sampling(dictionary, top_k, options.top_p if options.top_p < 1 else -1)
        return Generator(
            self.models,
            dictionary,
            beam_size=options.hypotheses,
            len_penalty=options.length_penalty,
            temperature=options.temperature,
            no_repeat_ngram_size=options.no_repeat_ngram,
            search_strategy=sampling if options.sampling else None,
        )

    def guidance(self, batch: Batch) -> dict[str, Any]:
        """The generator's `prefix_tokens` and `constraints`."""
        forced = batch.target_start[1:]
        return {"prefix_tokens": torch.tensor([forced] * len(batch.sources), device=self.device)} if forced else {}

    @torch.inference_mode()
    def _search(self, generator: Generator, batch: Batch) -> list[list[Candidate]]:
        start, *forced = batch.target_start
        generator.max_len_a, generator.max_len_b = 0, max(batch.max_length + len(forced), generator.min_len)
        sample = {"net_input": {"src_tokens": padded(batch.sources, self.tokenizer.pad).to(self.device)}}
        results = generator.generate(self.models, sample, bos_token=start, **self.guidance(batch))
        return [
            [
                Candidate(
                    one["tokens"].tolist()[len(forced) : -1], float(one["score"]), one["positional_scores"].tolist()
                )
                for one in hypotheses
            ]
            for hypotheses in results
        ]
